"""A run's ops as flat rows: by time, in run order, by kind or by line."""

import re
from collections.abc import Iterator
from typing import Any, Literal, get_args

from .._support.errors import InputError
from .._support.html import Rows
from .result_parts import OpFacts, UnmodelledOp
from .results import Analysis, OpResult

View = Literal["time", "order", "kind", "source"]
Row = dict[str, Any]
_SUMMED = ("floor_us", "calls", "time_us", "measured_us", "predicted_us", "gaps_us")


def _us(time_ns: float | None) -> float | None:
    return None if time_ns is None else time_ns / 1000


def _columns_of(facts: OpFacts | None) -> Row:
    names = ("fidelity", "cores", "dram_pct", "math_pct", "padding_pct", "is_conversion")
    return {
        "inputs": facts and ", ".join(map(str, facts.inputs)),
        "outputs": facts and ", ".join(map(str, facts.outputs)),
    } | {name: getattr(facts, name, None) for name in names}


def _row_of(op: OpResult | UnmodelledOp, first_id: int | None) -> Row:
    result = op if isinstance(op, OpResult) else None
    measured_us = (
        op._measured_total_us if isinstance(op, OpResult) else op.kernel_ns and op.total_us
    )
    row = {
        "name": op.name,
        "kind": re.split(r" (?:\d+ x )?\[", op.facts.title)[0] if op.facts else op.name,
        "id": result.id if result else first_id,
        "calls": op.calls,
        "time_us": op.total_us,
        "measured_us": measured_us,
        "predicted_us": result and result._weight * result.predicted_us,
        "gaps_us": op.share and _us(op.share.gaps_ns),
        **_columns_of(op.facts),
        "bottleneck": result and result.bottleneck.kind,
        "warnings": result and " ".join(dict.fromkeys(one.code for one in result.warnings)),
        "not_modelled": None if isinstance(op, OpResult) else op.reason,
        "floor_us": None if isinstance(op, OpResult) or measured_us else op.total_us or None,
    }
    return row if op.facts or not result else row | {"dram_pct": result.dram_util_pct}


def _in_order(analysis: Analysis, ops: list[Row], others: list[Row]) -> Iterator[Row]:
    if analysis.run is None:
        raise InputError("this result was saved without the order of its calls; analyse it again")
    untraced = _row_of(UnmodelledOp("", [], "it has no trace, or could not be read", None), None)
    for call in analysis.run.calls:
        if call.op is not None:
            row = ops[call.op]
        elif call.unmodelled is not None:
            row = others[call.unmodelled]
        else:
            row = untraced | {"name": call.name, "kind": call.name}
        is_changed = call.op is not None and analysis.ops[call.op].baseline_cycles is not None
        time_ns = call.predicted_ns if is_changed else call.measured_ns or call.predicted_ns
        floor_us = row["floor_us"] and row["floor_us"] / row["calls"]
        yield row | {
            "id": call.id,
            "source": call.source,
            "calls": 1,
            "time_us": _us(time_ns) or floor_us or 0.0,
            "measured_us": _us(call.measured_ns),
            "predicted_us": None if call.op is None else _us(call.predicted_ns),
            "gaps_us": _us(call.gap_ns),
            "floor_us": floor_us,
        }


def _of_group(rows: list[Row]) -> Row:
    def total(key: str) -> float | None:
        values = [row[key] for row in rows if row[key] is not None]
        return sum(values) if values else None

    def mean(key: str) -> float | None:
        known = [row for row in rows if row[key] is not None and row["time_us"]]
        time_us = sum(row["time_us"] for row in known)
        return sum(row[key] * row["time_us"] for row in known) / time_us if known else None

    time_us = total("time_us")
    modelled_us = sum(row["time_us"] for row in rows if not row["not_modelled"])
    return {
        "kind": ", ".join(dict.fromkeys(row["kind"] for row in rows)),
        **{key: total(key) for key in _SUMMED},
        **{key: mean(key) for key in ("dram_pct", "math_pct", "padding_pct")},
        "modelled_pct": 100 * modelled_us / time_us if total("measured_us") and time_us else None,
        "unmodelled_calls": sum(row["calls"] for row in rows if row["not_modelled"]),
        "is_conversion": all(row["is_conversion"] for row in rows),
    }


def op_table(analysis: Analysis, by: View = "time") -> Rows:
    """Every op, with a model or not: by `time`, in run `order`, by `kind`, or by `source` line."""
    if by not in get_args(View):
        raise InputError(f"a table is by {', '.join(get_args(View))}, not by {by!r}")
    first_ids = analysis.run._unmodelled_ids() if analysis.run else {}
    ops = [_row_of(op, None) for op in analysis.ops]
    others = [_row_of(op, first_ids.get(i)) for i, op in enumerate(analysis.unmodelled or [])]
    rows = [row for row in (*ops, *others) if row["calls"]]
    if by in ("order", "source"):
        rows = list(_in_order(analysis, ops, others))
    if by in ("kind", "source"):
        groups: dict[str | None, list[Row]] = {}
        for row in rows:
            groups.setdefault(row[by], []).append(row)
        rows = [{by: key} | _of_group(group) for key, group in groups.items()]
    if by != "order":
        rows.sort(key=lambda row: -row["time_us"])
    whole_us = sum(row["time_us"] for row in rows)
    for row in rows:
        row["share_pct"] = 100 * row["time_us"] / whole_us if whole_us else None
    return Rows(rows)
