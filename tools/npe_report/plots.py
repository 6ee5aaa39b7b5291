"""Still figures. They use no window and no global state, so they work anywhere."""

import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import NullFormatter, StrMethodFormatter
from npe import BenchPoint, InputError, Score
from npe.files import write_file

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
MARKERS = "os^Dv"
LABELS = {
    "load": "offered load (flits per core and cycle)",
    "accepted_load": "accepted load (flits per core and cycle)",
    "bytes": "transfer size (bytes)",
    "bytes_per_cycle": "bandwidth (bytes per cycle)",
    "latency_cycles": "mean latency (cycles)",
    "predicted_us": "predicted time (µs)",
    "speedup": "speed-up",
}
Row = dict[str, Any]


def save_figure(figure: Figure, path: str) -> None:
    kind = Path(path).suffix[1:].lower()
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"{path}: a plot's name must end in .png, .svg or .pdf")
    content = io.BytesIO()
    figure.savefig(content, format=kind, dpi=110)
    write_file(path, content.getvalue())


def _plain(text: str) -> str:
    return text.replace("$", r"\$")  # Matplotlib would read it as a formula.


def _settings(row: Row, names: Sequence[str]) -> str:
    values = (f"{row[name]:g}" if isinstance(row[name], float) else row[name] for name in names)
    return _plain(", ".join(f"{name} {value}" for name, value in zip(names, values, strict=True)))


def _height(row: Row, field: str) -> float:
    is_unbounded = field == "latency_cycles" and row.get("saturated")
    return math.nan if is_unbounded or row[field] is None else float(row[field])


def _draw_panel(axes: Axes, curves: dict[str, list[Row]], across: str, field: str) -> None:
    for index, (name, curve) in enumerate(curves.items()):
        colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)]
        heights = [_height(row, field) for row in curve]
        axes.plot([row[across] for row in curve], heights, marker=marker, color=colour, label=name)
        saturated = [row[across] for row in curve if row.get("saturated")]
        if saturated and field == "accepted_load":
            accepted = [row[field] for row in curve if row["saturated"]]
            axes.scatter(saturated, accepted, marker=marker, c="white", edgecolors=colour, zorder=3)
            axes.set_title("hollow: saturated", fontsize="small")
        if saturated and across == "load" and field == "latency_cycles":
            axes.axvline(saturated[0], color=colour, linestyle=":")
            axes.set_title("dotted: the first load that saturates", fontsize="small")
    axes.set(xlabel=LABELS.get(across, across), ylabel=LABELS[field])
    if across == "bytes":
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:.0f}"))
    if across == "bytes" and field == "latency_cycles":
        axes.set_yscale("log")
    else:
        axes.set_ylim(0, 1.05 * abs(axes.get_ylim()[1]))
    axes.grid(alpha=0.3)


def _varied(rows: Sequence[Row], names: Sequence[str]) -> list[str]:
    return [name for name in names if any(row[name] != rows[0][name] for row in rows)]


def _draw_curves(figure: Figure | SubFigure, rows: Sequence[Row], names: Sequence[str]) -> None:
    """Against one parameter, with a curve for each combination of the others."""
    varied = _varied(rows, names) or [names[0]]
    across = next(name for name in ("load", "bytes", *varied) if name in varied)
    curves: dict[str, list[Row]] = {}
    for row in sorted(rows, key=lambda row: row[across]):
        curves.setdefault(_settings(row, [n for n in varied if n != across]), []).append(row)
    fields = ["accepted_load" if "saturated" in rows[0] else "bytes_per_cycle", "latency_cycles"]
    fields = ["speedup", "predicted_us"] if "speedup" in rows[0] else fields
    for axes, field in zip(figure.subplots(1, 2), fields, strict=True):
        _draw_panel(axes, curves, across, field)
    if len(curves) > 1:
        axes.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))


def _title(name: str, rows: Sequence[Row], names: Sequence[str]) -> str:
    fixed = [one for one in names if one not in (*_varied(rows, names), "pattern")]
    return ", ".join(filter(None, [_plain(name), _settings(rows[0], fixed)]))


def sweep_figure(rows: Sequence[Row], names: Sequence[str], title: str) -> Figure:
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    figure.suptitle(_title(title, rows, names))
    _draw_curves(figure, rows, names)
    return figure


def bench_figure(points: Sequence[BenchPoint]) -> Figure:
    """The curves, and the most congested point's links."""
    rows, names = [point.row() for point in points], list(points[0].parameters)
    figure = Figure(figsize=(11, 9.5), layout="constrained")
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=(4, 5.5))[:, 0]
    top.suptitle(_title(f"{rows[0]['pattern']} on {points[0].result.device}", rows, names))
    _draw_curves(top, rows, names)
    worst = max(points, key=lambda p: max((link.util_pct for link in p.result.links), default=0))
    title = _settings(worst.parameters, _varied(rows, names) or names[:1])
    worst.result.plot_heat_map(into=bottom)
    bottom.suptitle(f"Where the links are busiest: {title}")
    return figure


def _kind_of(score: Score) -> str:
    if score.source == "traces":
        return "real traces"
    if score.source != "silicon":
        return {"fabric": "fabric", "experiments": "DRAM"}.get(score.source, "ttnn ops")
    if "multicast" in (score.family + score.case).lower():
        return "multicast"
    return "DRAM" if "DRAM" in score.family or "Interleaved" in score.family else "L1 unicast"


def accuracy_figure(scores: Sequence[Score]) -> Figure:
    chips = sorted({score.chip for score in scores}, reverse=True)
    figure = Figure(figsize=(5.5 * len(chips), 8), layout="constrained")
    grid = figure.subplots(2, len(chips), squeeze=False, sharex=True, height_ratios=(5, 3))
    for chip, direct, relative in zip(chips, *grid, strict=True):
        for kind, colour in zip(
            ("L1 unicast", "multicast", "DRAM", "real traces", "fabric", "ttnn ops"),
            COLOURS,
            strict=False,
        ):
            shown = [s for s in scores if s.chip == chip and _kind_of(s) == kind]
            measured = [s.measured_cycles for s in shown]
            size = 14 if kind == "real traces" else 4
            predicted = [s.predicted_cycles for s in shown]
            direct.scatter(measured, predicted, size, colour, label=f"{kind} ({len(shown)})")
            relative.scatter(measured, [s.error_pct for s in shown], size, colour, alpha=0.6)
        direct.axline((1000, 1000), (2000, 2000), color="black", linewidth=0.5)
        direct.set(title=_plain(chip), xscale="log", yscale="log", ylabel="predicted (cycles)")
        direct.xaxis.set_minor_formatter(NullFormatter())
        direct.legend()
        relative.axhspan(-5, 5, color="#eeeeee", zorder=0)
        relative.set(xlabel="measured (cycles)", ylabel="error (%); shaded: within 5")
    return figure
