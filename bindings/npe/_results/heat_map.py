"""The load on a chip's links. It uses no window and no global state, so it works anywhere."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure, SubFigure

LOAD_COLOURS = "viridis_r"
STEPS = {"east": (1, 0), "south": (0, 1), "west": (-1, 0), "north": (0, -1)}


class _NotebookFigure(Figure):
    """A notebook shows it even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        content = io.BytesIO()
        self.savefig(content, format="png", dpi=110)
        return content.getvalue()


def _draw_links(axes: Axes, links: Sequence[Any], colours: ScalarMappable) -> None:
    # The busier of a tile's two ports is drawn last.
    for link in sorted(links, key=lambda link: link.util_pct):
        if link.port not in STEPS:
            axes.plot(link.x, link.y, "s", markersize=7, color=colours.cmap(link.util_pct / 100))
        else:
            dx, dy = STEPS[link.port]
            axes.arrow(
                *(link.x + 0.2 * dx, link.y + 0.2 * dy, 0.6 * dx, 0.6 * dy),
                width=0.03 + 0.12 * link.util_pct / 100,
                head_width=0.26,
                head_length=0.2,
                length_includes_head=True,
                linewidth=0,
                color=colours.cmap(link.util_pct / 100),
            )


def heat_map_figure(
    links: Sequence[Any], nocs: int, width: int, height: int, title: str, into: SubFigure | None
) -> Figure:
    """`links` are one chip's `npe.Link`s."""
    figure = into or _NotebookFigure(figsize=(11, 5.5), layout="constrained")
    colours = ScalarMappable(Normalize(0, 100), colormaps[LOAD_COLOURS])
    tiles = [(x, y) for x in range(width) for y in range(height)]
    panels = figure.subplots(1, nocs, squeeze=False)[0]
    for noc, axes in enumerate(panels):
        axes.scatter([x for x, _ in tiles], [y for _, y in tiles], 22, "#dddddd", marker="s")
        _draw_links(axes, [link for link in links if link.noc == noc], colours)
        axes.set(xlim=(-1, width), ylim=(height, -1), aspect="equal")
        axes.set(title=f"NoC{noc}", xlabel="x (tile)", ylabel="y (tile)")
    figure.colorbar(colours, ax=panels, label="link or port in use (% of the time)", shrink=0.8)
    figure.suptitle(title, parse_math=False)
    return figure.figure
