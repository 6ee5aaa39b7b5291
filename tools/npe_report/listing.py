"""A run's ops as the page lists them, with the figures of the command's table."""

import hashlib
import json
from collections import Counter
from typing import Any

import npe
from npe import views

from . import sentences
from .timeline import Timeline, own_part

Data = dict[str, Any]
NO_MODEL = "no model"


def _simulated_figures(op: npe.OpResult, part: npe.OpResult | npe.Chip) -> Data:
    lost_cycles = part.predicted_cycles - part.congestion_free_cycles
    is_congested = op.congestion_impact_pct is not None
    return {
        "lost_ns": lost_cycles / op.clock_ghz if is_congested else None,  # In one call.
        "max_link_util_pct": max((noc.max_link_util_pct for noc in part.nocs), default=None),
    }


def _chip_figures(op: npe.OpResult, chip: npe.Chip) -> Data:
    lost_cycles = chip.predicted_cycles - chip.congestion_free_cycles
    return _simulated_figures(op, chip) | {
        "congestion_impact_pct": 100 * lost_cycles / max(1, chip.predicted_cycles),
        "dram_pct": chip.dram_util_pct,
    }


def op_figures(op: npe.OpResult | npe.UnmodelledOp) -> Data:
    """Its times are those of all its calls, as far as the run waits for them."""
    row = views.table_row(op)
    kept = ("name", "kind", "calls", "time_us", "measured_us", "predicted_us", "dram_pct")
    figures: Data = {key: row[key] for key in (*kept, "math_pct", "cores", "fidelity")} | {
        "title": op.facts.title if op.facts else op.name,
        "tensors": f"{row['inputs']} \N{RIGHTWARDS ARROW} {row['outputs']}"
        if row["inputs"]
        else None,
        "weight": op.share.weight if op.share else op.calls,
        "by_chip": {},
    }
    if isinstance(op, npe.UnmodelledOp):
        unknown = dict.fromkeys(("lost_ns", "max_link_util_pct"))
        return (
            figures
            | unknown
            | {
                "bound_by": NO_MODEL,
                "reason": op.reason,
                "floor_ns": None if op.kernel_ns else op.floor_ns,
            }
        )
    if op.baseline_cycles is not None:  # The rows' shares of the peaks are those before the change.
        figures["dram_pct"] = op.dram_util_pct
    by_chip = {one.device: _chip_figures(op, one) for one in op.chips if own_part(op, one.device)}
    return (
        figures
        | _simulated_figures(op, op)
        | {"bound_by": sentences.bound_by(op), "by_chip": by_chip}
    )


def _keys_of(ops: npe.OpSet, timeline: Timeline) -> list[str]:
    """For the page's address. A report's op goes by what it is, since its line may change."""
    models = {one.id: one.op for one in ops.ops} if ops.is_modelled else {}
    keys, seen = [], Counter[str]()
    for op in timeline.ops:
        if isinstance(op, npe.OpResult) and not op.report_rows:
            keys.append(op.files[0])
            continue
        model = models.get(op.id) if isinstance(op, npe.OpResult) else None
        tensors = op.facts and [*map(str, [*op.facts.inputs, *op.facts.outputs])]
        identity = json.dumps([op.name, tensors, model and model.to_dict()], sort_keys=True)
        key = f"{op.name}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
        seen[key] += 1
        keys.append(key if seen[key] == 1 else f"{key}-{seen[key]}")
    return keys


def _simulated_row(op: npe.OpResult) -> Data:
    return op.row() | {
        "file": op.files[0],
        "label": sentences.op_label(op),
        "chips": [chip.device for chip in op.chips],
        "warnings": op.warnings,
        "system": {
            name: getattr(op, name) for name in ("clock_ghz", "grid_width", "grid_height", "model")
        },
    }


def listed_ops(ops: npe.OpSet, timeline: Timeline) -> Data:
    """`ops` and then `unmodelled` are in the order of the timeline's."""
    rows: Data = {"ops": [], "unmodelled": []}
    for op, key in zip(timeline.ops, _keys_of(ops, timeline), strict=True):
        if isinstance(op, npe.OpResult):
            rows["ops"].append(_simulated_row(op) | op_figures(op) | {"key": key})
        else:
            rows["unmodelled"].append(op_figures(op) | {"key": key, "label": op.name})
    return rows
