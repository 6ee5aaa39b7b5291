"""Scores the model against measurements."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._core import Testbed, time_ops
from .._results.results import OpResult
from .._runs.analyze import analyze
from .._support.types import Model, PathLike, Progress
from .._values.devices import describe
from .measurements import (
    Measurements,
    device_for,
    find_measurements,
    sample,
    split_by_size,
    stands_for,
)
from .op_rows import OpRow, for_core
from .silicon import SiliconRow

QUICK_STRIDE = 11


@dataclass(frozen=True)
class Score:
    """One measurement, and its prediction."""

    chip: str
    source: str  # "silicon", "traces", "experiments", "fabric", "matmul", "reports" or "sweeps"
    family: str
    case: str
    measured_cycles: float
    predicted_cycles: float
    finish_error_pct: float | None = None

    @property
    def error_pct(self) -> float:
        return 100 * (self.predicted_cycles / self.measured_cycles - 1)


@dataclass(frozen=True)
class ScoreSummary:
    """The absolute errors of a family of measurements."""

    chip: str
    source: str
    family: str
    count: int
    mean_pct: float
    median_pct: float
    p90_pct: float
    worst_pct: float
    bias_pct: float
    finish_error_pct: float | None


def summarise(family: str, scores: Sequence[Score]) -> ScoreSummary:
    errors = sorted(abs(score.error_pct) for score in scores)
    finishes = [s.finish_error_pct for s in scores if s.finish_error_pct is not None]
    return ScoreSummary(
        scores[0].chip,
        scores[0].source,
        family,
        len(errors),
        statistics.fmean(errors),
        statistics.median(errors),
        errors[(9 * len(errors) - 1) // 10],
        errors[-1],
        statistics.median(score.error_pct for score in scores),
        statistics.fmean(finishes) if finishes else None,
    )


def summaries(scores: Iterable[Score]) -> list[ScoreSummary]:
    """One for each chip and family, and one named "all" for its silicon rows and reports."""
    groups: dict[tuple[str, str, bool, str], list[Score]] = {}
    for score in scores:
        groups.setdefault((score.source, score.chip, False, score.family), []).append(score)
        if score.source in ("silicon", "reports"):
            groups.setdefault((score.source, score.chip, True, "all"), []).append(score)
    return [summarise(key[-1], group) for key, group in sorted(groups.items())]


@dataclass(frozen=True)
class Validation:
    """The scores, their summaries, and notes on what was left out."""

    scores: list[Score]
    summaries: list[ScoreSummary]
    notes: list[str]


def score_rows(
    rows: Sequence[SiliconRow],
    device: PathLike,
    kernel_costs: PathLike | None,
    jobs: int | None,
    model: Model = "fast",
    on_progress: Progress | None = None,
    source: str = "silicon",
) -> list[Score]:
    card = describe(device)
    times = Testbed(card, kernel_costs).time([row.spec for row in rows], model, (jobs, on_progress))
    return [
        Score(card.arch, source, row.file, _describe(row), row.cycles, cycles)
        for row, cycles in zip(rows, times, strict=True)
    ]


def score_ops(
    rows: list[OpRow],
    device: PathLike | None,
    kernel_costs: PathLike | None,
    jobs: int | None,
    model: Model = "fast",
    on_progress: Progress | None = None,
) -> list[Score]:
    """On `device`, or else each on its own card."""
    times = time_ops(for_core(rows), device, kernel_costs, model, (jobs, on_progress))
    return [
        Score(describe(row.spec["device"]).arch, row.source, row.file, row.case, row.cycles, cycles)
        for row, cycles in zip(rows, times, strict=True)
    ]


def _describe(row: SiliconRow) -> str:
    settings = " ".join(f"{key}={value}" for key, value in row.spec.items() if key != "pattern")
    is_mixed = row.spec["pattern"].startswith(("fabric", "dram-batched"))
    return f"line {row.line}: {row.spec['pattern'] + ' ' if is_mixed else ''}{settings}"


def is_evidence(op: OpResult) -> bool:
    """Only a closed-loop replay on one chip predicts anything: in the public multi-chip captures,
    nearly all the time is a stall that is kept as recorded."""
    return op.waits == "barriers" and bool(op.measured_cycles) and len(op.chips) == 1


def _is_multi_core(op: OpResult) -> bool:
    return len({(p.x, p.y) for p in op.processors if p.transfers}) > 1


def _score_op(op: OpResult, chip: str, folder: Path, family: str) -> Score:
    active = [p for p in op.processors if p.transfers and p.measured_end]
    finishes = [100 * abs(p.predicted_end / (p.measured_end or 1) - 1) for p in active]
    finish_error = statistics.fmean(finishes) if finishes else None
    case = f"{folder.name}/{op.files[0]}"
    return Score(
        chip, "traces", family, case, op.measured_cycles or 0, op.predicted_cycles, finish_error
    )


def traces_of(
    measurements: Measurements, device: PathLike | None, notes: list[str], model: Model = "none"
) -> list[tuple[Path, OpResult, str]]:
    """The ops that can be scored, on `device` or their own chips, with folder and chip."""
    wanted = device and describe(device).arch
    found = []
    for folder in measurements.trace_folders:
        analysis = analyze(folder, model="none" if device else model, keep_transfers=False)
        chips = {name: describe(name).arch for name in {op.device for op in analysis.ops}}
        if device and wanted not in chips.values():
            continue
        if device:
            analysis = analyze(folder, model=model, device=device, keep_transfers=False)
        notes += [error.message for error in analysis.errors]
        usable = [op for op in analysis.ops if is_evidence(op)]
        if len(usable) < len(analysis.ops):
            notes.append(f"{folder}: ops without barriers or on several chips are not scored")
        found += [(folder, op, str(wanted or chips[op.device])) for op in usable]
    return found


def validate(
    data: PathLike,
    *,
    device: PathLike | None = None,
    kernel_costs: PathLike | None = None,
    model: Model = "fast",
    rows: str = "standard",
    jobs: int | None = None,
    on_progress: Progress | None = None,
) -> Validation:
    """Scores the model on a folder of measurements.

    `rows` is "quick", "small", "standard" or "all".
    """
    measurements = find_measurements(data)
    notes = [f"{file}: holds no known test; ignored" for file in measurements.ignored]
    traces = traces_of(measurements, device, notes, model)
    multi_core = {folder for folder, op, _ in traces if _is_multi_core(op)}
    scores = [
        _score_op(op, chip, folder, "multi-core" if folder in multi_core else "single-core")
        for folder, op, chip in traces
    ]
    for folder, all_rows in measurements.silicon.items():
        card = device_for(folder, device)
        if card is None:
            notes.append(f"{folder}: its tables are of another chip; ignored")
            continue
        small, large = split_by_size(all_rows, Testbed(describe(card), kernel_costs))
        choices = {"quick": sample(small, QUICK_STRIDE), "small": small, "standard": small + large}
        chosen = all_rows if rows == "all" else choices[rows]
        if len(chosen) < len(all_rows):
            unscored = sorted({row.file for row in all_rows} - {row.file for row in chosen})
            notes.append(
                f"{folder}: {len(chosen):,} of {len(all_rows):,} rows are scored"
                + "".join(f", and none of {file}.csv" for file in unscored)
                + "; --rows all takes the larger ones too"
            )
        scores += score_rows(chosen, card, kernel_costs, jobs, model, on_progress)
    for source, tables in {
        "experiments": measurements.experiments,
        "fabric": measurements.fabric,
    }.items():
        for system, all_rows in tables.items():
            if device is None or stands_for(device, system):
                chosen = sample(all_rows, QUICK_STRIDE) if rows == "quick" else all_rows
                scores += score_rows(
                    chosen, device or system, kernel_costs, jobs, model, on_progress, source
                )
    for chip, op_rows in measurements.ops.items():
        if device is None or describe(device).arch == chip:
            judged = [row for row in op_rows if row.is_judged]
            judged = sample(judged, QUICK_STRIDE) if rows == "quick" else judged
            scores += score_ops(judged, device, kernel_costs, jobs, model, on_progress)
    if any(score.family == "eltwise" for score in scores):
        notes.append("eltwise.csv: only the elementwise functions of one kernel are scored")
    return Validation(scores, summaries(scores), notes)
