"""An analysis as text for the terminal."""

import shlex
from collections import Counter
from collections.abc import Callable, Sequence

import npe
from npe_report.sentences import (
    advice_line,
    advice_notes,
    bottleneck_sentence,
    bound_by,
    counted,
    from_to,
    op_label,
    path_sentence,
    range_text,
    taken_lines,
    why_unexplained,
)

from .run_table import print_run_table, print_total
from .terminal import Ratio, note, print_table, printable, say

DETAIL_ROWS = 5
WAITS_TEXT = {
    "barriers": "waits simulated",
    "inferred": "waits inferred, because the trace has no barriers",
    "modelled": "predicted from ttnn's kernels",
    "recorded": "transfers start at their recorded times",
}


def print_taken(run: npe.RunTotal | None) -> None:
    for line in taken_lines(run):
        print(printable(line))  # On one line, which is the first.


def print_analysis(
    analysis: npe.Analysis,
    top: int,
    whatif_words: Callable[[npe.OpResult], list[str]],
    other_us: float = 0,
    by: str | None = None,
) -> None:
    """`whatif_words` begins the command that tries an op's advice.

    `other_us` is the time of the run's ops that a what-if did not select.
    """
    ops = analysis.ops
    print_taken(analysis.run)
    if ops:
        _print_treatment(ops)
    is_changed = bool(ops) and ops[0].baseline_cycles is not None
    if is_changed and not by:
        _print_gains(analysis, top, other_us)
    elif by or analysis.unmodelled is not None:
        has_lines = analysis.run and any(call.source for call in analysis.run.calls)
        print_run_table(analysis, by or ("source" if has_lines else "time"), top)
    elif ops:
        _print_ops([op for op in analysis.longest() if op.calls], top)
    if not is_changed and (analysis.unmodelled is not None or len(ops) > 1):
        print_total(analysis)
    for finding in analysis.run.findings if analysis.run else []:
        say(f"Note: {finding}.")
    if by in ("order", "kind", "source"):
        return
    if not is_changed:
        _print_slow_ops(analysis)
    _print_unmodelled(analysis)
    calls = analysis.run.calls if analysis.run else []
    sources = {id(ops[call.op]): call.source for call in reversed(calls) if call.op is not None}
    for op in analysis.longest(top):
        if op.findings or len(ops) == 1:
            _print_findings(op, sources.get(id(op)), whatif_words(op))
    if len(ops) == 1 and not why_unexplained(ops[0]):
        _print_details(ops[0])


def _print_treatment(ops: list[npe.OpResult]) -> None:
    devices = ", ".join(dict.fromkeys(op.device for op in ops))
    waits = Counter(op.waits if op.l1_bytes is None else "modelled" for op in ops)
    treatment = "; ".join(
        WAITS_TEXT[kind] + (f" in {count}" if len(waits) > 1 else "")
        for kind, count in waits.items()
    )
    say(f"{counted(len(ops), 'op')} on {devices}; {ops[0].model} model; {treatment}")
    if outside := sum(not op.calls for op in ops):
        say(f"The table and the total leave out {counted(outside, 'op')} outside that part.")
    say()


def _print_gains(analysis: npe.Analysis, top: int, other_us: float) -> None:
    ops, failed = analysis.ops, len(analysis.errors)
    shown = sorted(ops, key=lambda op: -op.calls * abs((op.baseline_us or 0) - op.predicted_us))[
        :top
    ]
    print_table(
        [
            "\nOp",
            "Before\ncycles",
            "After\ncycles",
            "\nSpeed-up",
            "",
            "\nRange",
            "Cong.\n%",
            "DRAM\n%",
            "Then\nbound by",
        ],
        [
            (
                *(
                    op_label(op),
                    op.baseline_cycles,
                    op.predicted_cycles,
                    op.speedup and Ratio(op.speedup),
                ),
                *(
                    "+" if op.gain_is_lower_bound else "",
                    range_text(op.speedup_range),
                    *_if_explained(op, op.congestion_impact_pct, op.dram_util_pct),
                    bound_by(op),
                ),
            )
            for op in shown
        ],
    )
    if len(ops) > top:
        say(f"and {counted(len(ops) - top, 'op')} that changed less (see --top)")
    before_us, after_us = analysis.totals_us()
    if len(ops) > 1 or analysis.unmodelled:
        which = "These ops" if other_us else "All ops"
        which = f"Without the {counted(failed, 'op')} that failed" if failed else which
        say(f"{which}: {from_to(before_us, after_us)}")
    if analysis.unmodelled is not None and (unchanged_pct := analysis.unchanged_pct()):
        say(f"{unchanged_pct:.1f}% of the time could not be changed, and stays as it was.")
    if len(ops) > 1 and any(map(why_unexplained, ops)):
        say("Time that an op's model does not explain stays as it was measured.")
    if other_us:
        say(f"The whole run: {from_to(before_us + other_us, after_us + other_us)}")
    if other := next((op for op in ops if op.baseline_clock_ghz != op.clock_ghz), None):
        say(
            f"Speed-ups compare times: the clock goes from {other.baseline_clock_ghz:g} "
            f"to {other.clock_ghz:g} GHz."
        )
    if any(op.gain_is_lower_bound for op in shown):
        say(
            "+ The trace has long gaps that were counted as compute. If they hide waits, "
            "the true effect is larger."
        )


def _if_explained(op: npe.OpResult, *figures: float | None) -> Sequence[float | None]:
    """The simulated traffic of an op without a verdict is not the real op's."""
    return [None] * len(figures) if why_unexplained(op) else figures


def _print_findings(op: npe.OpResult, source: str | None, whatif_words: list[str]) -> None:
    name = f"{op.facts.title} (#{op.id})" if op.facts and op.id is not None else op_label(op)
    say()
    say(name + f", at {source}" * bool(source))
    say(bottleneck_sentence(op), indent=2)
    if not op.findings or (op.findings.advice_withheld and why_unexplained(op)):
        return
    if not why_unexplained(op):
        say(path_sentence(op.findings), indent=2)
    for rank, advice in enumerate(op.findings.advice, 1):
        say(advice_line(rank, advice), indent=2)
        # A command stays on one line, so that it can be pasted.
        print(printable(f"    {shlex.join(whatif_words)} {advice.flags}"))
    for line in advice_notes(op.findings, op):
        say(line, indent=2)


def _print_rest(times: list[float], total: float) -> None:
    if times:
        share = 100 * sum(times) / total
        say(f"and {counted(len(times), 'shorter op')}, {share:.1f}% of the time (see --top)")


def _print_ops(ops: list[npe.OpResult], top: int) -> None:
    total = sum(op.total_us for op in ops) or 1
    print_table(
        [
            *("\nOp", "Share\n%", "Measured\ncycles", "Predicted\ncycles"),
            *("Cong.\n%", "DRAM\n%", "Link\n%", "\nBound by"),
        ],
        [
            (
                op_label(op),
                100 * op.total_us / total,
                op.measured_cycles,
                op.predicted_cycles,
                *_if_explained(
                    op,
                    op.congestion_impact_pct,
                    op.dram_util_pct,
                    float(max(noc.max_link_util_pct for noc in op.nocs)),
                ),
                bound_by(op),
            )
            for op in ops[:top]
        ],
    )
    _print_rest([op.total_us for op in ops[top:]], total)
    say("Cong.: time lost to congestion. DRAM: share of peak bandwidth. Link: busiest link's use.")


def _print_slow_ops(analysis: npe.Analysis) -> None:
    ops = [op for op in analysis.longest() if op.report_rows]
    slow = [op for op in ops if any(warning.code == "slower-than-model" for warning in op.warnings)]
    _section(
        ["Far slower than its model", "Measured us", "Predicted us"],
        [(op_label(op), op.time_us, op.predicted_us) for op in slow[:DETAIL_ROWS]],
    )


def _print_unmodelled(analysis: npe.Analysis) -> None:
    groups: dict[tuple[str, str], list[npe.UnmodelledOp]] = {}
    for op in analysis.unmodelled or []:
        if op.calls:
            groups.setdefault((op.name, op.reason), []).append(op)
    rows = [
        (name, sum(op.calls for op in ops), sum(op.total_us for op in ops) or None, reason)
        for (name, reason), ops in groups.items()
    ]
    rows.sort(key=lambda row: -(row[2] or 0))
    # Without a time to rank them by, any may be the longest.
    shown = rows[:DETAIL_ROWS] if rows and rows[0][2] else rows
    if shown:
        say()
        reasons = [row[3] for row in shown]
        print_table(
            ["Not modelled", "Calls", "Total us"], [row[:3] for row in shown], below=reasons
        )
    if len(rows) > len(shown):
        say(f"and {len(rows) - len(shown)} more (see --json)")


def _print_details(op: npe.OpResult) -> None:
    say()
    if op.l1_bytes is not None:
        rate = f", {op.tflops:,.1f} TFLOPS" if op.tflops else ""
        say(
            f"Predicted: {op.predicted_us:,.1f} us{rate}, "
            f"using {op.l1_bytes:,} bytes of each core's L1."
        )
    if op.range_ns and op.baseline_cycles is None and not op.measured_cycles:
        say("On a chip, expect {:,.1f} to {:,.1f} us.".format(*(ns / 1000 for ns in op.range_ns)))
    say(
        f"The last processor to finish waits for {counted(op.simulated_cycles, 'cycle')} and works "
        f"for {op.kept_cycles:,}. Without congestion, the op would take "
        f"{counted(op.congestion_free_cycles, 'cycle')}."
    )
    if op.unexplained_pct:
        say(f"No transfer explains {op.unexplained_pct:.1f}% of the time, which is as measured.")
    if op.report and op.report.kernel_ns is not None:
        say(f"The ops report gives a kernel duration of {op.report.kernel_ns:,.0f} ns.")
    if op.transfer_delay:
        usual = max(op.transfer_sizes, key=lambda size: size.count)
        say(
            f"It makes {counted(op.transfer_count, 'transfer')} of {op.transfer_bytes:,} bytes in "
            f"all, most often of {usual.bytes:,} bytes. Congestion delays a transfer by "
            f"{op.transfer_delay.mean_cycles:,.0f} cycles on average, and by "
            f"{op.transfer_delay.max_cycles:,} at most."
        )
    if len(op.chips) > 1:
        _section(
            ["Chip", "Start", "Measured", "Predicted", "Without congestion", "DRAM %"],
            [
                (
                    *(chip.device, chip.start, chip.measured_cycles, chip.predicted_cycles),
                    *(chip.congestion_free_cycles, chip.dram_util_pct),
                )
                for chip in op.chips
            ],
        )
    _section(
        ["Busiest Ethernet links", "Used %", "Bytes", "Contended cycles"],
        [(e.name, e.util_pct, e.bytes, e.contended_cycles) for e in op.ethernet_links][
            :DETAIL_ROWS
        ],
    )
    links = sorted([*op.links, *op.nius], key=lambda link: -link.util_pct)[:DETAIL_ROWS]
    _section(
        ["Busiest links and ports", "Used %", "Demand %", "Contended cycles"],
        [(link.name, link.util_pct, link.demand_pct, link.contended_cycles) for link in links],
    )
    last = sorted(op.processors, key=lambda processor: -processor.predicted_end)[:DETAIL_ROWS]
    _section(
        ["Last to finish", "Measured", "Predicted", "Issuing", "Waiting", "Computing"],
        [
            (
                f"chip {p.device} " * (len(op.chips) > 1) + f"{p.proc} ({p.x},{p.y})",
                *(p.measured_end, p.predicted_end),
                *(p.issuing_cycles, p.waiting_cycles, p.computing_cycles),
            )
            for p in last
        ],
    )
    _section(
        ["Zones (all processors)", "Visits", "Measured", "Issuing", "Waiting", "Computing"],
        [
            (
                z.name,
                z.count,
                z.measured_cycles,
                z.issuing_cycles,
                z.waiting_cycles,
                z.computing_cycles,
            )
            for z in op.zones[:DETAIL_ROWS]
        ],
    )


def _section(headers: list[str], rows: Sequence[tuple[object, ...]]) -> None:
    if rows:
        say()
        print_table(headers, rows)


def print_problems(analysis: npe.Analysis, prefix: str = "") -> None:
    """Each kind of warning once, since a fault of the capture repeats in every op."""
    by_code: dict[str, list[tuple[npe.OpResult, str]]] = {}
    for op in analysis.ops:
        for warning in op.warnings:
            by_code.setdefault(warning.code, []).append((op, warning.message))
    for code, [(op, message), *others] in by_code.items():
        more = f" and {counted(len(others), 'more op')}" if others else ""
        note(f"{prefix}warning [{code}] in {op_label(op)}{more}: {message}")
    for problem in analysis.run.problems if analysis.run else []:
        note(f"{prefix}warning [run-incomplete]: {problem}")
    for error in analysis.errors:
        note(f"{prefix}error: {error.message}")
