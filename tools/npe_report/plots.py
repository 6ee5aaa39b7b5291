"""Still figures. They use no window and no global state, so they work anywhere."""

import io
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter
from npe import BenchPoint, InputError, Score
from npe.files import write_file

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")


def save_figure(figure: Figure, path: str) -> None:
    kind = Path(path).suffix[1:].lower()
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"{path}: a plot's name must end in .png, .svg or .pdf")
    content = io.BytesIO()
    figure.savefig(content, format=kind, dpi=110)
    write_file(path, content.getvalue())


def _plain(text: str) -> str:
    return text.replace("$", r"\$")  # Matplotlib would read it as a formula.


def _settings(point: BenchPoint, names: Sequence[str]) -> str:
    return ", ".join(f"{name} {point.parameters[name]}" for name in names)


def bench_figure(points: Sequence[BenchPoint]) -> Figure:
    """Bandwidth and latency against the swept parameter, and the most congested point's links."""
    first = points[0].parameters
    varied = [name for name in first if any(p.parameters[name] != first[name] for p in points)]
    across = next(
        name
        for name in ("load", "bytes", *varied, "pattern")
        if name in varied or name == "pattern"
    )
    curves: dict[str, list[BenchPoint]] = {}
    for point in points:
        curves.setdefault(_settings(point, [n for n in varied if n != across]), []).append(point)

    figure = Figure(figsize=(11, 9.5), layout="constrained")
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=(4, 5.5))[:, 0]
    top.suptitle(_plain(f"{first['pattern']} on {points[0].result.device}"))
    labels = {"load": "offered load (flits per core and cycle)", "bytes": "transfer size (bytes)"}
    panels = {
        "bytes_per_cycle": "bandwidth (bytes per cycle)",
        "latency_cycles": "mean latency (cycles)",
    }
    for axes, (field, label) in zip(top.subplots(1, 2), panels.items(), strict=True):
        for index, (name, curve) in enumerate(curves.items()):
            pairs = sorted((point.parameters[across], getattr(point, field)) for point in curve)
            colour = COLOURS[index % len(COLOURS)]
            axes.plot(*zip(*pairs, strict=True), "o-", color=colour, label=name or None)
        axes.set(xlabel=labels.get(across, across), ylabel=label)
        if across == "bytes":
            axes.set_xscale("log", base=2)
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:.0f}"))
        if field == "latency_cycles":
            axes.set_yscale("log")
        else:
            axes.set_ylim(bottom=0)
        axes.grid(alpha=0.3)
        if len(curves) > 1:
            axes.legend()
    worst = max(points, key=lambda p: max((link.util_pct for link in p.result.links), default=0))
    title = f"Where the links are busiest: {_settings(worst, varied or ['pattern'])}"
    worst.result.plot_heat_map(into=bottom)
    bottom.suptitle(title)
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
