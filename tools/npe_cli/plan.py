"""Rank a run's ops by the time that can be won, each with its best set of changes."""

import argparse
import shlex

import npe
from npe.files import to_json, write_csv
from npe_report.sentences import (
    counted,
    op_label,
    plan_lines,
    range_text,
    selecting_words,
    whatif_flags,
)

from . import analyze, options
from .report import print_problems, print_taken
from .terminal import Ratio, print_table, printable, progress, say

EXAMPLES = """
  npe plan generated/profiler --execution 2
  npe plan ops_perf_results.csv --lower-precision --json plan.json
  npe whatif ops_perf_results.csv --changes plan.json"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    analyze.add_path(parser)
    parser.add_argument(
        "--lower-precision",
        action="store_true",
        help="matmuls may also get bfloat8_b weights and HiFi2",
    )
    parser.add_argument(
        "--most-ops",
        type=options.positive,
        metavar="N",
        help="search only the N longest groups of equal ops (default: all above 0.1%% of the time)",
    )
    analyze.add_input_options(parser)
    parser.add_argument(
        "--top", type=options.positive, default=10, metavar="N", help="entries to print (10)"
    )
    options.add_json(parser)
    parser.add_argument("--csv", metavar="FILE", help="a row for each entry")


def run(arguments: argparse.Namespace) -> int:
    ops = npe.OpSet(arguments.path, **analyze.input_options(arguments))
    with progress("analysing") as on_progress:
        analysis = ops.analyze(keep_transfers=False, most_links=0, on_progress=on_progress)
    with progress("planning") as on_progress:
        plan = ops.plan(
            analysis,
            most_ops=arguments.most_ops,
            lower_precision=arguments.lower_precision,
            on_progress=on_progress,
        )
    if arguments.json:
        options.write_text(arguments.json, to_json(plan.to_dict()) + "\n")
    if arguments.csv:
        rows = [op.to_dict() | {"steps": "; ".join(op.steps)} for op in plan.ops]
        flat = [
            {key: value for key, value in row.items() if not isinstance(value, list)}
            for row in rows
        ]
        write_csv(arguments.csv, flat)
    if arguments.json != "-" and (analysis.ops or not analysis.errors):
        print_taken(analysis.run)
        # These are ops of that stretch, which a what-if has to take too.
        stretch = argparse.Namespace(**vars(arguments) | {"op": [], "id": []})
        _print_plan(plan, arguments.top, analyze.reading_flags(stretch))
    print_problems(analysis)
    return analyze.exit_status(analysis)


def _print_plan(plan: npe.Plan, top: int, reading: list[str]) -> None:
    for line in plan_lines(plan):
        say(line)
    if not plan.ops:
        return
    say()
    shown = list(enumerate(plan.ops[:top], 1))
    print_table(
        [
            "",
            "\nOp",
            "\nCalls",
            "Measured\nus",
            "Time\nus",
            "Gain\nus",
            "Op\nalone",
            "\nRange",
            "Run then\nus",
        ],
        [
            (
                *(rank, op_label(op), op.calls, op.measured_ns and op.measured_ns / 1000),
                *(op.time_ns / 1000, op.gain_ns / 1000),
                *(Ratio(op.speedup), range_text(op.speedup_range), op.running_total_ns / 1000),
            )
            for rank, op in shown
        ],
    )
    if rest := plan.ops[top:]:
        gain_us = sum(op.gain_ns for op in rest) / 1000
        say(f"and {counted(len(rest), 'more op')}, with {gain_us:,.1f} us in all (see --top)")
    for rank, op in shown:
        say()
        say(f"{rank}. {op_label(op)}")
        for step in op.steps:
            say(f"- {step}", indent=2)
        for caution in op.cautions:
            say(f"Caution: {caution}.", indent=2)
        if op.conversion_ns:
            say(f"Its gain is after {op.conversion_ns / 1000:,.1f} us of conversions.", indent=2)
        which = shlex.join([*reading, *selecting_words(op)])
        print(printable(f"  whatif {which} {whatif_flags(op.changes)}"))
    if any(change.memory for op in plan.ops for change in op.changes):
        say()
        say("Where neighbours take the same new layout, no conversion between them is counted.")
