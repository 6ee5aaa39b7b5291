"""Findings in plain words, the same in the terminal, the summary and the page."""

import re
from collections.abc import Sequence

import npe

CAUSES = {
    "link": "a NoC link",
    "dram": "DRAM bandwidth",
    "endpoint": "a tile's NoC port",
    "ethernet": "an Ethernet link",
    "issue": "the cost of issuing transfers",
    "latency": "the latency of transfers",
    "compute": "computing",
}


UNEXPLAINED = {
    "events-lost": "the profiler lost part of its traffic",
    "processor-stops-early": "the profiler lost the end of its trace",
    "zero-bytes": "the profiler did not record the sizes of its transfers",
    "device-mismatch": "it ran on another device",
    "prediction-far-off": "the simulation is far from the measured time",
    "slower-than-model": "it ran far slower than its model",
}
HOST_BOUND = (
    "The device mostly waits for the host. If this run compiled its kernels, "
    "profile a later one. Otherwise, use a Metal trace to close the gaps."
)
NAMED_SOURCES = 4
NO_ADVICE = UNEXPLAINED | {"simulator-timestamps": "a simulator's trace hides its barriers"}


def why_unexplained(op: npe.OpResult) -> str | None:
    return next((UNEXPLAINED[one.code] for one in op.warnings if one.code in UNEXPLAINED), None)


def bound_by(op: npe.OpResult) -> str:
    kinds = filter(None, (op.bottleneck.kind, op.bottleneck.also_kind))
    return "unknown" if why_unexplained(op) else " + ".join(kinds)


def range_text(speedups: Sequence[float] | None) -> str:
    return "" if speedups is None else f"{speedups[0]:.2f}-{speedups[1]:.2f}x"


def op_label(op: "npe.OpResult | npe.PlannedOp") -> str:
    return op.name if op.id is None else f"{op.name} #{op.id}"


def entry_label(entry: "npe.PlannedOp") -> str:
    return entry.label or op_label(entry)


def entry_lines(entry: "npe.PlannedOp") -> list[str]:
    lines = [f"- {step}" for step in entry.steps]
    lines += [f"Caution: {caution}." for caution in entry.cautions]
    if entry.conversion_ns:
        lines.append(
            f"Its gain already counts {entry.conversion_ns / 1000:,.1f} us of conversions."
        )
    if entry.is_inferred:
        lines.append("Inferred: the report names no tensors, so check which op makes its input.")
    return lines


def rewrite_lines(plan: "npe.Plan") -> list[str]:
    lines = []
    for finding in plan.findings:
        where = f" (at {', '.join(finding.sources[:NAMED_SOURCES])})" * bool(finding.sources)
        then_us = (plan.planned_ns - finding.gain_ns) / 1000
        lines.append(
            f"Beyond the plan: {finding.text}{where}. That would gain another "
            f"{finding.gain_ns / 1000:,.1f} us, and leave {then_us:,.1f}."
        )
    return lines


def bottleneck_sentence(op: npe.OpResult) -> str:
    neck, findings = op.bottleneck, op.findings
    if reason := why_unexplained(op):
        return f"No verdict, because {reason}."
    text = f"Bound by {CAUSES[neck.kind]}"
    if neck.where:
        text += f" at {neck.where}"
    if neck.util_pct:
        text += f" ({neck.util_pct:.0f}% busy)"
    if findings and findings.start is not None:
        text += f", from cycle {findings.start:,} to {findings.end:,}"
    if findings and findings.zone:
        text += f", in zone {findings.zone}"
    if neck.also_kind:
        text += f", together with {CAUSES[neck.also_kind]} at {neck.also_where}"
    if op.ran_beside:
        text += f". It shares the chip with {', '.join(dict.fromkeys(op.ran_beside))}"
    if op.range_ns and op.l1_bytes is None:  # An op model's range has other causes too.
        least, most = (time_ns * op.clock_ghz for time_ns in op.range_ns)
        text += (
            f". Its multicasts back off at random, so it takes {least:,.0f} to {most:,.0f} cycles"
        )
    return text + "."


def path_sentence(findings: npe.Findings) -> str:
    total = sum(share.cycles for share in findings.critical_path)
    shares = [
        f"{100 * share.cycles / total:.0f}% {share.kind}"
        for share in findings.critical_path
        if 200 * share.cycles >= total
    ]
    return f"Critical path: {', '.join(shares) or 'empty'}."


def whatif_flags(changes: Sequence[npe.Change]) -> str:
    return " --then ".join(change.flags for change in changes if change.flags)


def flag_words(flag: str, value: str | None) -> list[str]:
    if value is None:
        return [flag]
    return [f"{flag}={value}"] if value.startswith("-") else [flag, value]


def selecting_words(op: "npe.OpResult | npe.PlannedOp") -> list[str]:
    """The flag that selects this op and no other."""
    if op.id is not None:
        return flag_words("--id", str(op.id))
    return flag_words("--op", re.sub(r"[*?\[,]|^\s|\s$", r"[\g<0>]", op.name))


def gain(advice: npe.Advice) -> str:
    return f"{'about ' * advice.is_lower_bound}{advice.speedup:.2f}x"


def untraced_gain(advice: npe.Advice) -> str:
    """Empty unless the profiler's cost changes the gain visibly."""
    speedup = advice.untraced_speedup or advice.speedup
    is_same = f"{speedup:.2f}" == f"{advice.speedup:.2f}"
    return "" if is_same else f"; {speedup:.2f}x without the profiler"


def advice_line(rank: int, advice: npe.Advice) -> str:
    speedups = range_text(advice.speedup_range)
    return f"{rank}. {gain(advice)}: {advice.text} (range {speedups}{untraced_gain(advice)})"


def advice_notes(findings: npe.Findings, op: npe.OpResult | None = None) -> list[str]:
    """What follows the advice, or says why there is none."""
    if findings.advice_withheld:
        return [f"There is no advice, because {NO_ADVICE[findings.advice_withheld]}."]
    lines = []
    if len(findings.advice) > 1:
        lines.append("These are alternatives; `npe plan` finds the best combination.")
    if not findings.advice and findings.changes_tried:
        tried = counted(findings.changes_tried, "simulated change")
        lines.append(f"Nothing helps: of {tried}, none is sure to gain.")
    if findings.tried_on_pct:
        lines.append(
            f"The gains are estimated on the first {findings.tried_on_pct:.0f}% of the op; "
            "`npe whatif` simulates all of it."
        )
    if op and op.l1_bytes is not None:
        lines.append("`npe optimize` ranks more configs, and prints the best as ttnn code.")
    elif findings.changes_tried and findings.critical_path[0].kind == "link":
        lines.append("`npe optimize` searches for a better tile and NoC for each core.")
    if not lines and not findings.advice:
        lines.append("None of the changes that libnpe tries applies to this op's transfers.")
    return lines


def advice_lines(findings: npe.Findings, op: npe.OpResult | None = None) -> list[str]:
    ranked = enumerate(findings.advice, 1)
    return [*(advice_line(rank, one) for rank, one in ranked), *advice_notes(findings, op)]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def is_part(taken: str) -> bool:
    return taken != "the whole run"


def taken_line(run: npe.RunTotal) -> str:
    chips = f" on {run.chips} chips, side by side" * (run.chips > 1)
    target = f"; {run.target}" if run.target else ""
    return f"Covers {run.taken}: {counted(len(run.calls), 'call')}{chips}{target}."


def taken_lines(run: npe.RunTotal | None) -> list[str]:
    """None where there was nothing to choose from."""
    has_choice = run and (run.target or len(run.calls) > 1 or is_part(run.taken))
    return [taken_line(run)] if run and has_choice else []


def predicted_line(run: npe.RunTotal) -> str:
    untimed = len(run.untimed_calls)
    text = (
        f"The run takes {'at least ' * bool(untimed)}{(run.predicted_ns + run.gaps_ns) / 1000:,.1f}"
        f" us under a Metal trace: {run.predicted_ns / 1000:,.1f} us in ops and "
        f"{run.gaps_ns / 1000:,.1f} us between them."
    )
    if untimed:
        floor_us = run.floor_ns / 1000
        text += (
            f" That is a lower bound: {untimed:,} of its {len(run.calls):,} calls have no model"
            + f", and count only with the {floor_us:,.1f} us needed to move their tensors"
            * bool(floor_us)
            + "."
        )
    if run.range_ns:
        least_us, most_us = ((one + run.gaps_ns) / 1000 for one in run.range_ns)
        text += f" On a chip, expect {least_us:,.1f} to {most_us:,.1f} us."
    return text


def gap_lines(run: npe.RunTotal) -> list[str]:
    if run.gaps_are_modelled or not run.gaps_ns or not run.measured_ns:
        return []
    share_pct = 100 * run.gaps_ns / (run.gaps_ns + run.measured_ns)
    text = (
        f"Gaps between ops add {run.gaps_ns / 1000:,.1f} us, {share_pct:.1f}% of the elapsed time."
    )
    return [text, HOST_BOUND] if share_pct > 50 and not run.is_replay else [text]


def _compared_stretches(comparison: "npe.Comparison") -> list[str]:
    a, b = comparison.a.run, comparison.b.run
    if not a or not b or not (a.target or b.target or is_part(a.taken) or is_part(b.taken)):
        return []
    if a.taken == b.taken:
        return [f"Both sides cover {a.taken}."]
    return [f"A covers {a.taken}, and B covers {b.taken}."]


def comparison_lines(comparison: "npe.Comparison") -> list[str]:
    total = comparison.total
    text = f"All ops take {total['a_us']:,.1f} us in A and {total['b_us']:,.1f} us in B"
    if total["speedup"] and not total["damaged"]:
        text += f", a speed-up of {total['speedup']:.2f}x"
        text += f": B is {total['slowdown_pct']:.1f}% slower" * (total["slowdown_pct"] >= 0.05)
    counts = [
        f"{total[one]:,} {one}" for one in ("paired", "added", "removed", "damaged") if total[one]
    ]
    lines = [*_compared_stretches(comparison), f"{text}.", f"Ops: {', '.join(counts) or 'none'}."]
    runs = [run for run in (comparison.a.run, comparison.b.run) if run and run.target]
    if len(runs) == 2 and not any(run.gaps_are_modelled for run in runs):
        a_us, b_us = (run.gaps_ns / 1000 for run in runs)
        lines += [f"Gaps between ops add {a_us:,.1f} us in A and {b_us:,.1f} us in B."] * bool(
            a_us or b_us
        )
    if total["damaged"]:
        lines.append("A damaged op has no time, so these totals are not comparable.")
    if total["damaged"] and total["speedup"]:
        lines[-1] += f" Without those ops on either side, the speed-up is {total['speedup']:.2f}x."
    if one_sided := sum(
        (pair.a.measured_cycles is None) != (pair.b.measured_cycles is None)
        for pair in comparison
        if pair.a and pair.b
    ):
        lines.append(
            f"Predictions are used for {counted(one_sided, 'op')} that one side did not measure."
        )
    return lines


def from_to(before_us: float, after_us: float) -> str:
    speedup = before_us / after_us if after_us else 1
    return f"{before_us:,.1f} to {after_us:,.1f} us, a speed-up of {speedup:.2f}x"


def plan_lines(plan: "npe.Plan") -> list[str]:
    total_us, planned_us = plan.total_ns / 1000, plan.planned_ns / 1000
    gaps_us = (plan.gaps_ns or 0) / 1000
    whole = "the selected ops" if plan.is_selection else "the run"
    lines = [
        f"The plan takes {whole} from {from_to(total_us, planned_us)}."
        if plan.ops
        else f"No change is sure to gain on the {total_us:,.1f} us of {whole}."
    ]
    if gaps_us:
        modelled = ", modelled as under a Metal trace," * plan.gaps_are_modelled
        lines.append(
            f"Gaps between ops{modelled} are {100 * gaps_us / total_us:.1f}% of the time before."
        )
    if gaps_us and plan.ops:
        ops_us = total_us - gaps_us, planned_us - plan.planned_gaps_ns / 1000
        alone = f"The ops alone go from {from_to(*ops_us)}."
        lines.insert(0 if 2 * gaps_us > total_us else 2, alone)
    if 2 * gaps_us > total_us and not plan.gaps_are_modelled:
        lines.append(HOST_BOUND)
    if plan.is_for_another_chip:
        lines.append(
            f"Both times are on the chip that you asked for. "
            f"{100 * plan.unmodelled_ns / plan.total_ns:.1f}% of the first could not be moved "
            "there, and stays as it was."
        )
    elif plan.unmodelled_ns:
        lines.append(
            f"Ops with no model or trace keep their {plan.unmodelled_ns / 1000:,.1f} us."
            + " That is only the least that they can take." * bool(plan.run and plan.run.floor_ns)
        )
    lines.append(
        "Times are predicted for a run without the profiler; a what-if starts with its cost."
        if plan.is_traced
        else "Each measured time is scaled by its op's predicted speed-up."
        if plan.is_measured
        else "Times are predicted."
    )
    if plan.ops and plan.is_alone:
        lines.append(
            "An op is planned by itself here, so its tensors are taken to lie where it wants them. "
            "The plan of a whole run counts the conversions."
        )
    elif plan.ops and plan.l1_bytes:
        lines.append(
            f"It takes up to {plan.peak_l1_bytes:,} of the {plan.l1_bytes:,} bytes of a core's L1."
            + " Calls that it leaves as they are need that much already."
            * ((plan.peak_l1_bytes or 0) > plan.l1_bytes)
        )
    if len(plan.ops) > 1 and plan.l1_bytes:
        lines.append("The entries count on each other's layouts, so take them together.")
    if plan.not_understood:
        lines.append(
            f"{counted(plan.not_understood, 'group')} of ops got no advice; see the warnings."
        )
    if plan.searched < plan.groups:
        lines.append(
            f"The {plan.searched:,} longest of {plan.groups:,} groups of equal ops were searched."
        )
    if plan.errors:
        lines.append(
            f"The total lacks {counted(len(plan.errors), 'op')} that could not be analysed."
        )
    return lines
