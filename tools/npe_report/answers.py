"""The data that the page draws, the same whether it is mailed or served."""

import json
import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import npe
from npe import views

from . import sentences, wording
from .listing import listed_ops
from .timeline import Timeline, timeline_data
from .zone_sources import zone_sources

Data = dict[str, Any]


@dataclass(frozen=True)
class Commands:
    """Those that repeat a result in a shell. `reading` are the flags that the run is read with."""

    path: str | os.PathLike[str]
    reading: Sequence[str]

    def of_run(self, command: str, *before: str) -> str:
        return shlex.join(["npe", command, *before, os.fspath(self.path), *self.reading])

    def of_changes(self, changes: Sequence[npe.Change]) -> str:
        flags = sentences.whatif_flags(changes)
        return f"{self.of_run('whatif')} {flags}" if flags else self.of_run("analyze")

    def of_op(self, op: "npe.OpResult | npe.PlannedOp", changes: Sequence[npe.Change]) -> str:
        words = sentences.selecting_words(op)
        # A second such flag would add to the selection, not narrow it.
        flag = words[0].partition("=")[0]
        reading = [word for word in self.reading if not word.startswith(f"{flag}=")]
        while flag in reading:
            del reading[reading.index(flag) : reading.index(flag) + 2]
        return replace(self, reading=[*reading, *words]).of_changes(changes)


def run_data(
    commands: Commands,
    ops: npe.OpSet,
    analysis: npe.Analysis,
    timeline: Timeline,
    changes: Sequence[npe.Change] = (),
) -> Data:
    run = analysis.run
    is_changed = any(op.baseline_cycles is not None for op in analysis.ops)
    return {
        "title": Path(commands.path).resolve().name,
        "version": npe.__version__,
        "flags": sentences.whatif_flags(changes),
        **listed_ops(ops, timeline),
        "is_modelled": ops.is_modelled,
        "run": run and replace(run, calls=[]),
        "call_count": len(run.calls) if run else 0,
        "basis": "measured" if run and run.measured_ns and not is_changed else "predicted",
        "ops_ns": wording.ops_time_ns(analysis),
        "untraced_ns": run.untraced_ns if run else 0,
        "taken": sentences.taken_lines(run),
        "lines": wording.total_lines(analysis),
        "timeline": timeline_data(timeline),
        "errors": analysis.errors,
        "zone_sources": zone_sources(commands.path),
    }


def _code_data(program: npe.FrozenProgram) -> Data | None:
    if program.op is None:
        return None
    before = program.baseline and program.baseline.op
    return {"now": views.ttnn_code(program.op), "before": before and views.ttnn_code(before)}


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
        report_rows=listed.report_rows,
        measured_cycles=listed.measured_cycles,
    )
    if listed.report_rows:
        views.cover_miss(op)
    detail = json.loads(run.page_data())
    # A traced op's prediction may be stretched to its measurement, but all of it is simulated.
    is_sampled = op.l1_bytes is not None or any(one.code == "extrapolated" for one in op.warnings)
    return {
        "result": op,
        "detail": detail,
        "is_sampled": is_sampled and detail["cycles"] != op.predicted_cycles,
        "code": _code_data(run.program),
        "bottleneck": sentences.bottleneck_sentence(op),
        "call": run.program.op,
        "flags": sentences.whatif_flags(changes),
        "command": commands.of_op(listed, changes),
    }


def advice_data(
    commands: Commands,
    op: npe.OpResult,
    changes: Sequence[npe.Change],
    run: npe.Run,
    findings: npe.Findings,
) -> Data:
    """Each advice comes on top of the changes, so its command holds those too."""

    def code_with(change: npe.Change) -> str | None:
        changed = run.program.op and npe.apply(run.program, change).op
        return views.ttnn_code(changed) if changed else None

    lines = sentences.advice_lines(findings, op)
    return {
        "findings": findings,
        "lines": lines,
        "notes": lines[len(findings.advice) :],
        "advice": [
            {
                "change": advice.change.to_dict(),
                "code": code_with(advice.change),
                "command": commands.of_op(op, [*changes, advice.change]),
            }
            | vars(advice)
            for advice in findings.advice
        ],
    }


def is_whatif(entry: "npe.PlannedOp") -> bool:
    """An entry that fuses or removes ops is no change to one of them."""
    is_rewritten = any("becomes" in one for one in entry.device_ops)
    return bool(sentences.whatif_flags(entry.changes) and entry.files) and not is_rewritten


def _entry_data(commands: Commands, entry: "npe.PlannedOp") -> Data:
    replaced = next((one["op"] for one in entry.device_ops if one["op"]), None)
    # A report has no script, so the op's own code stands in for it.
    has_call = entry.code and not entry.edits and entry.speedup != 1
    return {
        "title": sentences.entry_label(entry),
        "lines": sentences.entry_lines(entry),
        "code_before": views.ttnn_code(replaced) if replaced and has_call else None,
        "is_whatif": is_whatif(entry),
        "command": commands.of_op(entry, entry.changes) if is_whatif(entry) else None,
    }


def plan_data(commands: Commands, plan: "npe.Plan") -> Data:
    """The plan's file, with the `page`'s own parts beside it."""
    return plan.to_dict() | {
        "lines": sentences.plan_lines(plan),
        "page": {
            "entries": [_entry_data(commands, entry) for entry in plan.ops],
            "rewrite_lines": sentences.rewrite_lines(plan),
            "l1_uses": plan.l1_uses,
            "whatif": commands.of_run("whatif"),
        },
        "command": commands.of_run("plan"),
    }


def _title_of(pair: "npe.OpDiff") -> str:
    op = pair.b or pair.a
    if op and op.facts:
        return op.facts.title
    return pair.name + f" ({pair.execution})" * (pair.execution > 1)


def comparison_data(
    commands: Commands, baseline_path: str, baseline: npe.Analysis, analysis: npe.Analysis
) -> Data:
    comparison = npe.diff(baseline, analysis)
    return {
        "baseline": baseline_path,
        "rows": [pair.row() | {"title": _title_of(pair)} for pair in comparison],
        "lines": sentences.comparison_lines(comparison),
        "command": commands.of_run("diff", baseline_path),
    }
