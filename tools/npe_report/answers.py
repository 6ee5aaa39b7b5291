"""The data that the page draws, the same whether it is mailed or served."""

import json
import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import npe

from . import sentences
from .zone_sources import zone_sources

Data = dict[str, Any]


@dataclass(frozen=True)
class Commands:
    """Those that repeat a result in a shell. `reading` are the flags that the run is read with."""

    path: str | os.PathLike[str]
    reading: Sequence[str]

    def of_run(self, command: str, *before: str) -> str:
        return shlex.join(["npe", command, *before, os.fspath(self.path), *self.reading])

    def of_op(self, op: npe.OpResult, changes: Sequence[npe.Change]) -> str:
        words = sentences.selecting_words(op)
        # A second such flag would add to the selection, not narrow it.
        flag = words[0].partition("=")[0]
        reading = [word for word in self.reading if not word.startswith(f"{flag}=")]
        while flag in reading:
            del reading[reading.index(flag) : reading.index(flag) + 2]
        command = replace(self, reading=[*reading, *words])
        flags = sentences.whatif_flags(changes)
        return f"{command.of_run('whatif')} {flags}" if flags else command.of_run("analyze")


def _chip_row(op: npe.OpResult, chip: npe.Chip) -> Data:
    is_measured = chip.measured_cycles is not None and op.baseline_cycles is None
    cycles = (chip.measured_cycles or 0) if is_measured else chip.predicted_cycles
    lost_cycles = chip.predicted_cycles - chip.congestion_free_cycles
    return {
        "time_us": op.calls * cycles / op.clock_ghz / 1000,
        "congestion_impact_pct": 100 * lost_cycles / max(1, chip.predicted_cycles),
        "dram_util_pct": chip.dram_util_pct,
        "max_link_util_pct": max((noc.max_link_util_pct for noc in chip.nocs), default=None),
    }


def _op_row(op: npe.OpResult) -> Data:
    return op.row() | {
        "file": op.files[0],
        "label": sentences.op_label(op),
        "time_us": op.total_us,
        "chips": [chip.device for chip in op.chips],
        "by_chip": {chip.device: _chip_row(op, chip) for chip in op.chips if len(op.chips) > 1},
        "warnings": op.warnings,
        "system": {
            name: getattr(op, name) for name in ("clock_ghz", "grid_width", "grid_height", "model")
        },
    }


def run_data(
    commands: Commands, analysis: npe.Analysis, changes: Sequence[npe.Change] = ()
) -> Data:
    return {
        "title": Path(commands.path).resolve().name,
        "version": npe.__version__,
        "flags": sentences.whatif_flags(changes),
        "ops": [_op_row(op) for op in analysis.ops],
        "unmodelled": [
            {"name": op.name, "calls": op.calls, "time_us": op.total_us}
            for op in analysis.unmodelled or []
            if op.total_us
        ],
        "run": analysis.run and replace(analysis.run, calls=[]),
        "untraced_ns": analysis.run.untraced_ns if analysis.run else 0,
        "taken": sentences.taken_lines(analysis.run),
        "errors": analysis.errors,
        "zone_sources": zone_sources(commands.path),
    }


def op_data(
    commands: Commands,
    listed: npe.OpResult,
    changes: Sequence[npe.Change],
    run: npe.Run,
    on_progress: Callable[[float], None] | None = None,
) -> Data:
    """`listed` is the op's row, with what the whole run says of it."""
    # On one thread, since each further one would hold another copy of a changed op.
    op = run.statistics(keep_transfers=False, jobs=1, on_progress=on_progress)
    more_warnings = [warning for warning in listed.warnings if warning not in op.warnings]
    op = replace(
        op,
        findings=run.findings(advise=False),
        warnings=op.warnings + more_warnings,
        report=listed.report,
        measured_cycles=listed.measured_cycles,
    )
    return {
        "result": op,
        "detail": json.loads(run.page_data()),
        "bottleneck": sentences.bottleneck_sentence(op),
        "call": run.program.op,
        "flags": sentences.whatif_flags(changes),
        "command": commands.of_op(listed, changes),
    }


def advice_data(
    commands: Commands, op: npe.OpResult, changes: Sequence[npe.Change], findings: npe.Findings
) -> Data:
    """Each advice comes on top of the changes, so its command holds those too."""
    lines = sentences.advice_lines(findings, op)
    return {
        "findings": findings,
        "lines": lines,
        "notes": lines[len(findings.advice) :],
        "advice": [
            {
                "change": advice.change.to_dict(),
                "command": commands.of_op(op, [*changes, advice.change]),
            }
            | vars(advice)
            for advice in findings.advice
        ],
    }


def plan_data(commands: Commands, plan: "npe.Plan") -> Data:
    return plan.to_dict() | {
        "lines": sentences.plan_lines(plan),
        "command": commands.of_run("plan"),
    }


def comparison_data(
    commands: Commands, baseline_path: str, baseline: npe.Analysis, analysis: npe.Analysis
) -> Data:
    comparison = npe.diff(baseline, analysis)
    return {
        "baseline": baseline_path,
        "rows": [pair.row() for pair in comparison],
        "lines": sentences.comparison_lines(comparison),
        "command": commands.of_run("diff", baseline_path),
    }
