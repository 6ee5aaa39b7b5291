"""A run in a few plain sentences, as JSON."""

import json
from collections import Counter
from typing import Any

import npe

from .sentences import (
    CAUSES,
    bottleneck_sentence,
    gain,
    op_label,
    path_sentence,
    plan_lines,
    range_text,
    taken_lines,
    untraced_gain,
    why_unexplained,
)

LISTED = 3
NEXT_STEPS = {
    "link": "Run `npe optimize` to search NoC choices and core placements.",
    "dram": "Move fewer bytes: a narrower data format, or keep the tensor in L1.",
    "endpoint": "Spread the data over more cores, or multicast what several of them read.",
    "ethernet": "Send fewer bytes between chips, or use more of the parallel links.",
    "issue": "Use fewer, larger transfers; `npe whatif --no-profiler` shows the profiler's part.",
    "latency": "Keep more transfers in flight before each barrier.",
    "compute": "The NoC is not the limit; add zones to the kernel, and profile its compute.",
}


def _overview(
    analysis: npe.Analysis, host_us: float | None, device_us: float, reported_ns: float | None
) -> dict[str, Any]:
    by_kind: Counter[str] = Counter()
    for op in analysis.ops:
        by_kind[op.bottleneck.kind] += 0 if why_unexplained(op) else round(1000 * op.total_us)
    kind, nanoseconds = by_kind.most_common(1)[0]
    device_verdict = (
        f"{nanoseconds / 10 / (device_us or 1):.0f}% of the analysed time "
        f"is in ops bound by {CAUSES[kind]}."
        if nanoseconds
        else "No op's bottleneck is known."
    )
    if host_us is None:
        host_pct = None
        text = (
            f"The ops take {device_us:,.1f} us on the device. "
            "Host time is unknown without an ops report that gives it."
        )
        verdict = device_verdict
    else:
        # The host's time is that of all ops, so the device's must be too.
        device_us = reported_ns / 1000 if reported_ns else device_us
        host_pct = round(100 * host_us / (host_us + device_us or 1), 1)
        text = (
            f"The host takes {host_us:,.1f} us ({host_pct:.0f}%) and the device "
            f"{device_us:,.1f} us ({100 - host_pct:.0f}%). The two may overlap."
        )
        verdict = (
            f"The {'host' if host_pct > 50 else 'device'} takes most of the time. {device_verdict}"
        )
    run = analysis.run
    return {
        "text": " ".join([*taken_lines(run), text]),
        "taken": run and run.taken,
        "gaps_us": run and round(run.gaps_ns / 1000, 3),
        "findings": [*run.findings, *run.problems] if run else [],
        "verdict": verdict,
        "host_us": host_us,
        "device_us": round(device_us, 3),
        "host_share_pct": host_pct,
        "device_share_pct": None if host_pct is None else round(100 - host_pct, 1),
        "ops": len(analysis.ops),
        "ops_not_analysed": len(analysis.errors),
    }


def _host(times_ns: Counter[str]) -> dict[str, Any]:
    total_ns = times_ns.total()
    consumers = [
        {"name": name, "time_us": ns / 1000, "share_pct": round(100 * ns / (total_ns or 1), 1)}
        for name, ns in times_ns.most_common(LISTED)
    ]
    listed = ", ".join(f"{one['name']} ({one['share_pct']}%)" for one in consumers)
    text = (
        f"The host spends most of its time in {listed}."
        if consumers
        else "Host time is unknown, as there is no ops report with it; name one with --ops-csv."
    )
    return {"text": text, "consumers": consumers}


def _look_next(op: npe.OpResult) -> str:
    if reason := why_unexplained(op):
        return f"Read its warnings first: {reason}."
    if not op.findings or not op.findings.advice:
        return NEXT_STEPS[op.bottleneck.kind]
    best = op.findings.advice[0]
    speedups = range_text(best.speedup_range)
    return (
        f"For {gain(best)}, {best.text} ({speedups}; npe whatif {best.flags}){untraced_gain(best)}."
    )


def _device_op(op: npe.OpResult, device_us: float) -> dict[str, Any]:
    time_us = op.time_us
    share_pct = 100 * op.total_us / (device_us or 1)
    each = f" in each of {op.calls:,} calls" * (op.calls > 1)
    dram_gb_per_s = sum(chip.dram_bytes for chip in op.chips) / (time_us or 1) / 1000
    analysis = [bottleneck_sentence(op), *([path_sentence(op.findings)] if op.findings else [])]
    if op.congestion_impact_pct is not None:
        analysis.append(f"Congestion costs {op.congestion_impact_pct:.0f}% of its time.")
    if op.waits == "inferred":
        analysis.append("Its waits are inferred, as the trace has no barriers.")
    return {
        "name": op.name,
        "id": op.id,
        "text": f"{op_label(op)} takes {time_us:,.1f} us{each}, "
        f"{share_pct:.0f}% of the device time, and moves {dram_gb_per_s:,.1f} GB/s of DRAM data.",
        "time_us": round(time_us, 3),
        "share_pct": round(share_pct, 1),
        "dram_gb_per_s": round(dram_gb_per_s, 1),
        "analysis": " ".join(analysis),
        "zones": [
            {
                "name": zone.name,
                "visits": zone.count,
                "total_us": round(zone.predicted_cycles / op.clock_ghz / 1000, 3),
            }
            for zone in op.zones[:LISTED]
        ],
        "look_next": _look_next(op),
        "warnings": [warning.message for warning in op.warnings],
    }


def _plan(plan: npe.Plan) -> dict[str, Any]:
    keys = "name id calls gain_ns running_total_ns speedup speedup_range steps flags"
    entries = [op.to_dict() for op in plan.ops[:LISTED]]
    first = [
        f"{op_label(op)} can win {op.gain_ns / 1000:,.1f} us: {'; '.join(op.steps)}."
        for op in plan.ops[:LISTED]
    ]
    return {
        "text": " ".join([*plan_lines(plan), *first]),
        "total_ns": plan.total_ns,
        "planned_ns": plan.planned_ns,
        "ops": [{key: entry[key] for key in keys.split()} for entry in entries],
    }


def summary_text(ops: npe.OpSet, analysis: npe.Analysis, plan: npe.Plan | None) -> str:
    host_ns = ops.host_times_ns()
    device_us = sum(op.total_us for op in analysis.ops)
    device_us += sum(op.total_us for op in analysis.unmodelled or [])
    device_us += analysis.run.untraced_ns / 1000 if analysis.run else 0
    longest = [_device_op(op, device_us) for op in analysis.longest(LISTED)]
    document = {
        "schema_version": 1,
        "overview": _overview(
            analysis, host_ns.total() / 1000 if host_ns else None, device_us, ops.device_time_ns()
        ),
        "host": _host(host_ns),
        "device": {"text": " ".join(op["text"] for op in longest), "ops": longest},
        "plan": plan and _plan(plan),
    }
    return json.dumps(document, indent=2) + "\n"
