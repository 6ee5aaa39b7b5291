"""Applies a plan: to a run's ops for a what-if, or to a running script."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import _core
from .._results.run_total import RunTotal
from .._support.errors import InputError
from .._values.change import Change, checked
from .._values.ttnn_objects import Document
from .call_entries import KnownOp
from .plan import Plan, PlannedOp

# A view, for which ttnn launches nothing.
_NOTHING = {
    **{"format": "npe-op", "version": 1, "op": "reshape"},
    **{"inputs": [{"shape": [32, 32]}], "shape": [32, 32]},
}


@dataclass
class Applied:
    """Ops go by their files."""

    changes: dict[str, list[Change]] = field(default_factory=dict)
    ops: dict[str, _core.Op] = field(default_factory=dict)  # Those that become other calls.
    entries: list[PlannedOp] = field(default_factory=list)  # Those that met an op.
    unmet: list[PlannedOp] = field(default_factory=list)
    handovers_ns: float = 0

    def add_conversions(self, run: RunTotal) -> None:
        """They belong to no op of the run, but the user waits for them."""
        conversions_ns = self.handovers_ns + sum(entry.conversion_ns for entry in self.entries)
        run.predicted_ns += conversions_ns
        run.gaps_ns = max(0, run.gaps_ns + sum(entry.added_gaps_ns for entry in self.entries))
        run.range_ns = run.range_ns and [end + conversions_ns for end in run.range_ns]
        if conversions_ns:
            run.findings.append(f"the plan's conversions add {conversions_ns / 1000:,.1f} us")
        run.findings += [
            f"the run has no op like the plan's {entry.label or entry.name}" for entry in self.unmet
        ]


def identity_of(op: Document, source: str | None) -> str:
    """What an op is, wherever its row or its script lies."""
    own = {key: value for key, value in op.items() if key != "device"}
    return json.dumps([own, source and os.path.basename(source)], sort_keys=True)


def _refuse_other_chip(plan: Plan) -> None:
    if plan.is_for_another_chip:
        raise InputError(
            "that plan is an estimate for another chip, and cannot be applied. For one that can, "
            "plan the graph that `npe predict --device` saves for that chip"
        )


def applied_to(plan: Plan, ops: Sequence[KnownOp]) -> Applied:
    """An entry without changes is skipped. A traced op is known only by its file."""
    _refuse_other_chip(plan)
    by_identity: dict[str, list[KnownOp]] = {}
    for one in ops if any(entry.device_ops for entry in plan.ops) else ():
        if one.op:
            by_identity.setdefault(identity_of(one.op.to_dict(), one.source), []).append(one)
    files = {one.file for one in ops}
    applied = Applied(handovers_ns=plan.handovers_ns)
    for entry in (one for one in plan.ops if one.changes):
        changes = [*map(checked, entry.changes)]
        met = [] if by_identity else [file for file in entry.files if file in files]
        for wanted in entry.device_ops if by_identity else ():
            alike = by_identity.get(identity_of(wanted["op"] or {}, wanted["source"]), [])
            # One line may make two equal calls, which the plan then tells apart by their rows.
            own = [one for one in alike if one.file in entry.files and wanted["source"]] or alike
            met += [one.file for one in own]
            for one in own if "becomes" in wanted else ():
                target = one.op.target if one.op else _core.Target()
                applied.ops[one.file] = _core.Op(wanted["becomes"] or _NOTHING, target)
        applied.changes |= dict.fromkeys(met, changes)
        (applied.entries if met or not entry.files else applied.unmet).append(entry)
    return applied


def script_edits(plan: Plan) -> list[dict[str, Any]]:
    """As `_capture/hook/planned_calls.py` takes them."""
    _refuse_other_chip(plan)
    if lacking := next((entry for entry in plan.ops if not entry.edits), None):
        raise InputError(
            f"the plan does not know which call of the script its entry for "
            f"{lacking.label or lacking.name} is. Make it from the whole graph that "
            "`npe predict --out` saves"
        )
    is_whole = all(entry.changes for entry in plan.ops)
    edits = []
    for number, entry in enumerate(plan.ops, 1):
        for edit in entry.edits:
            own = {"entry": number, "placed": {} if is_whole else edit["expected"]}
            skipped = {"code": edit["skipped"], "laid_out": {}, "placed": {}}
            edits.append(edit | own | ({} if entry.changes else skipped))
    return edits
