"""The entries of a plan for ttnn calls, from what the search has found."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .. import _core
from .._ops.ttnn_code import marked, memory_code, ttnn_code
from .._values.change import Change
from .edits import Edit
from .found import PlanEntry, RunPlan
from .pasted_code import EditedSites, pasted_code, shape_text
from .plan import Plan, PlannedOp, with_running_totals

_FUSED = {
    "bias": "fuse the add that follows it, as its bias",
    "residual": "fuse the add before it, as its residual",
    "activation": "fuse the activation that follows it",
    "input_activation": "fuse the activation before it",
}
_MATMULS = ("matmul", "minimal_matmul")


@dataclass(frozen=True)
class KnownOp:
    """One of a run's distinct ops."""

    name: str
    id: int | None
    file: str
    source: str | None
    op: _core.Op | None


def _place_text(spec: _core.TensorSpec) -> str:
    memory = spec.memory
    is_interleaved = memory["layout"] == "interleaved"
    return str(memory["buffer"].upper() if is_interleaved else f"shards by {memory['layout']}")


def _label(entry: PlanEntry) -> str:
    site = next(call.site for call in entry.calls if call.role == "call")
    own = entry.before.function if entry.before else entry.name
    name = site.function.rpartition(".")[2] if site else own.removeprefix("prim_")
    tensors = entry.inputs[: 2 if own in _MATMULS else 1]
    return f"{name} {' x '.join(shape_text(one.before) for one in tensors)}"


def _steps(entry: PlanEntry) -> list[str]:
    if entry.is_conversion:
        (tensor, *_) = entry.inputs
        is_kept = tensor.arrival == "converted"
        return [
            f"convert to {_place_text(tensor.after)} instead"
            if is_kept
            else "remove this conversion"
        ]
    steps = [_FUSED[call.role] for call in entry.calls if call.role != "call" and entry.after]
    steps += entry.steps
    # Left open, the output would follow the input to its new place.
    if (
        entry.output
        and entry.after
        and not any("output" in step for step in steps)
        and entry.output.memory["buffer"] == "dram"
        and any(one.after.memory["buffer"] == "l1" for one in entry.inputs)
    ):
        steps.append("leave the output in DRAM")
    for index, tensor in enumerate(entry.inputs):
        name = f"input {index}" if len(entry.inputs) > 1 else "the input"
        if tensor.arrival == "converted":
            steps.append(f"convert {name} to {_place_text(tensor.after)} first")
        if tensor.is_freed:
            steps.append(f"deallocate {name} afterwards, to make room in L1")
    if entry.stored:
        steps.append(f"convert the output to {_place_text(entry.stored)}")
    return steps


def _code_without_script(entry: PlanEntry) -> str:
    if entry.after and entry.before:
        code = ttnn_code(entry.after.to_dict(), entry.before.to_dict())
    else:
        code = "# Remove this conversion.\npass\n" * (_steps(entry) == ["remove this conversion"])
    conversions = [
        (f"input_{index}", tensor.after)
        for index, tensor in enumerate(entry.inputs)
        if tensor.arrival == "converted"
    ]
    for name, spec in [*conversions, *([("output", entry.stored)] if entry.stored else [])]:
        memory = memory_code(spec.memory).replace("\n", "\n    ")
        code += f"\ndef convert_{name}(tensor):\n    "
        code += marked(f"return ttnn.to_memory_config(tensor, {memory})", True) + "\n"
    return code


def _device_ops(entry: PlanEntry, known: Sequence[KnownOp]) -> list[dict[str, Any]]:
    """Where a change cannot say it, the first becomes the new call, and the others nothing."""
    is_rewritten = entry.is_conversion or (entry.after and len(entry.replaced) > 1)
    if entry.after and entry.before and len(entry.replaced) == 1:
        is_rewritten = any(known[index].op != entry.before for index in entry.replaced[0])
    found = []
    for position, indices in enumerate(entry.replaced):
        for one in (known[index] for index in indices):
            own = {"source": one.source, "op": one.op and one.op.to_dict()}
            if is_rewritten:
                own["becomes"] = entry.after.to_dict() if entry.after and position == 0 else None
            found += [own] * (own not in found)
    return found


def _gain_ns(entry: PlanEntry) -> float:
    return entry.time_ns - entry.planned_ns - entry.conversion_ns - entry.added_gaps_ns


def planned_op(entry: PlanEntry, known: Sequence[KnownOp], edited: EditedSites = ()) -> PlannedOp:
    ops = [known[index] for index in dict.fromkeys(itertools.chain(*entry.replaced))]
    sites = [call.site for call in entry.calls if call.site]
    edit = Edit(entry, sites) if sites else None
    is_timed = entry.planned_ns > 0 and entry.time_ns > 0
    return PlannedOp(
        name=entry.name or sites[0].function,
        id=ops[0].id if ops else None,
        ids=[one.id for one in ops],
        files=[one.file for one in ops],
        calls=entry.count,
        time_ns=entry.time_ns,
        gain_ns=_gain_ns(entry),
        conversion_ns=entry.conversion_ns,
        running_total_ns=0,
        speedup=entry.time_ns / entry.planned_ns if is_timed else 1,
        speedup_range=[
            entry.time_ns / end if is_timed else 1 for end in entry.planned_range_ns[::-1]
        ],
        steps=_steps(entry),
        changes=[entry.change if entry.after else Change()],
        measured_ns=entry.time_ns if entry.is_measured else None,
        label=_label(entry),
        source=entry.source,
        caller=next((site.caller for site in sites if site.other_sites and site.caller), None),
        code=pasted_code(edit, edited) if edit else _code_without_script(entry),
        replaces=[site.code for site in sites if site.code],
        is_inferred=any(one.is_inferred for one in entry.inputs),
        added_gaps_ns=entry.added_gaps_ns,
        device_ops=_device_ops(entry, known),
        edits=edit.documents() if edit else [],
    )


def plan_of(found: RunPlan, known: Sequence[KnownOp], is_elsewhere: bool) -> Plan:
    order = sorted(range(len(found.entries)), key=lambda index: -_gain_ns(found.entries[index]))
    rank: dict[int | None, int] = {index: position for position, index in enumerate(order)}
    ranked = [found.entries[index] for index in order]
    edited = [
        (number, call.site)
        for number, entry in enumerate(ranked, 1)
        for call in entry.calls
        if call.site
    ]
    run, entries = found.run, [planned_op(entry, known, edited) for entry in ranked]
    if is_elsewhere:  # The rest of the run would need other configs there too.
        entries = [
            replace(one, edits=[], device_ops=[], files=[], measured_ns=None) for one in entries
        ]
    plan = Plan(
        found.total_ns,
        with_running_totals(entries, found.total_ns),
        found.unmodelled_ns,
        run.gaps_ns,
        run.chips,
        searched=found.searched,
        groups=found.sites,
        not_understood=found.not_understood,
        is_selection=run.is_selection,
        warnings=found.warnings,
        taken=run.taken,
        gaps_are_modelled=run.gaps_are_modelled,
        findings=found.rewrites,
        is_measured=run.measured_ns is not None and not is_elsewhere,
        is_for_another_chip=is_elsewhere,
        is_alone=found.is_alone,
        l1_bytes=found.l1_bytes,
        handovers=[
            replace(one, producer=rank.get(one.producer), consumer=rank.get(one.consumer))
            for one in found.handovers
        ],
        run=run,
        l1_uses=[replace(one, entry=rank.get(one.entry)) for one in found.l1_uses],
    )
    return replace(plan, peak_l1_bytes=max(plan.l1_by_call(), default=0))
