"""Findings in plain words, the same in the terminal, the summary and the page."""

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


def op_label(op: npe.OpResult) -> str:
    return op.name if op.id is None else f"{op.name} #{op.id}"


def bottleneck_sentence(op: npe.OpResult) -> str:
    neck, findings = op.bottleneck, op.findings
    text = f"Bound by {CAUSES[neck.kind]}"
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
    return f"{'at least ' * advice.is_lower_bound}{advice.speedup:.2f}x"


def advice_lines(findings: npe.Findings) -> list[str]:
    if findings.advice:
        return [
            f"{rank}. {gain(advice)}: {advice.text} (whatif {advice.flags})"
            for rank, advice in enumerate(findings.advice, 1)
        ]
    if findings.changes_tried:
        return [
            f"Nothing helps: of the changes simulated ({findings.changes_tried}), none gains 4%."
        ]
    return ["No change to its transfers was found to try."]
