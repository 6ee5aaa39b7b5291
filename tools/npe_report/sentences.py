"""Findings in plain words, the same in the terminal, the summary and the page."""

from collections.abc import Sequence

import npe

CAUSES = {
    "link": "a NoC link",
    "dram": "DRAM bandwidth",
    "endpoint": "one tile's port",
    "ethernet": "an Ethernet link",
    "issue": "the cost of issuing transfers",
    "latency": "the latency of transfers",
    "compute": "computing",
}


UNEXPLAINED = {
    "events-lost": "the profiler lost part of its traffic",
    "device-mismatch": "it ran on another device",
    "prediction-far-off": "the simulation is far from the measured time",
    "slower-than-model": "it ran far slower than its model",
}
NO_ADVICE = UNEXPLAINED | {"simulator-timestamps": "a simulator's trace hides its barriers"}


def why_unexplained(op: npe.OpResult) -> str | None:
    return next((UNEXPLAINED[one.code] for one in op.warnings if one.code in UNEXPLAINED), None)


def bound_by(op: npe.OpResult) -> str:
    return op.bottleneck.kind + "?" * bool(why_unexplained(op))


def range_text(speedups: Sequence[float] | None) -> str:
    return "" if speedups is None else f"{speedups[0]:.2f}-{speedups[1]:.2f}x"


def op_label(op: npe.OpResult) -> str:
    return op.name if op.id is None else f"{op.name} #{op.id}"


def bottleneck_sentence(op: npe.OpResult) -> str:
    neck, findings = op.bottleneck, op.findings
    text = f"Bound by {CAUSES[neck.kind]}"
    if reason := why_unexplained(op):
        text = f"No verdict, as {reason}. What was simulated is bound by {CAUSES[neck.kind]}"
    if neck.where:
        text += f" at {neck.where}"
    if neck.util_pct:
        text += f" ({neck.util_pct:.0f}% busy)"
    if findings and findings.start is not None:
        text += f", from cycle {findings.start:,} to {findings.end:,}"
    if findings and findings.zone:
        text += f", in zone {findings.zone}"
    return text + "."


def path_sentence(findings: npe.Findings) -> str:
    total = sum(share.cycles for share in findings.critical_path)
    shares = [
        f"{100 * share.cycles / total:.0f}% {share.kind}"
        for share in findings.critical_path
        if 200 * share.cycles >= total
    ]
    return f"Critical path: {', '.join(shares) or 'empty'}."


def gain(advice: npe.Advice) -> str:
    return f"{'about ' * advice.is_lower_bound}{advice.speedup:.2f}x"


def advice_lines(findings: npe.Findings, op: npe.OpResult | None = None) -> list[str]:
    if findings.advice_withheld:
        return [f"No advice is given, as {NO_ADVICE[findings.advice_withheld]}."]
    lines = [
        f"{rank}. {gain(one)}: {one.text} ({range_text(one.speedup_range)}; whatif {one.flags})"
        for rank, one in enumerate(findings.advice, 1)
    ]
    if len(lines) > 1:
        lines.append("These are alternatives: together they may gain less than one alone.")
    if not lines and findings.changes_tried:
        lines.append(
            f"Nothing helps: of the changes simulated ({findings.changes_tried}), "
            "none is sure to gain."
        )
    if op and op.l1_bytes is not None:
        lines.append(
            "`npe optimize` ranks its "
            + "program configs and " * bool(op.tflops)
            + "memory layouts."
        )
    elif findings.changes_tried and findings.critical_path[0].kind == "link":
        lines.append("`npe optimize` searches further, core by core, over tiles and NoCs.")
    return lines or ["No change to its transfers was found to try."]
