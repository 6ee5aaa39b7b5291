"""Find the changes that make a whole run fastest, each with its gain and its ttnn code."""

import argparse
import shlex
import textwrap

import npe
from npe.files import to_json, write_csv
from npe_report.sentences import (
    entry_label,
    entry_lines,
    plan_lines,
    range_text,
    rewrite_lines,
    selecting_words,
    whatif_flags,
)

from . import analyze, changes, options
from .report import print_problems, print_taken
from .terminal import Ratio, note, print_code, print_table, printable, progress, say

EXAMPLES = """
  npe plan graph.json --json plan.json
  npe predict --plan plan.json -- python my_model.py    have ttnn run the script with it
  npe plan ops_perf_results.csv --lower-precision
  npe plan graph.json --to-device P150 --set dram_bytes_per_cycle=64
  npe plan generated/profiler --execution 2"""
USUAL_TOP = 10
CSV_COLUMNS = (
    *("name", "id", "calls", "time_ns", "gain_ns", "conversion_ns", "running_total_ns"),
    *("speedup", "steps", "measured_ns", "flags", "label", "source", "caller", "is_inferred"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    analyze.add_path(parser)
    options.add_lower_precision(parser)
    parser.add_argument(
        "--reserve-l1",
        type=options.whole,
        default=0,
        metavar="BYTES",
        help="leave this much of each core's L1 free, for tensors that the run does not show",
    )
    parser.add_argument(
        "--most-ops",
        type=options.positive,
        metavar="N",
        help="search only the N longest groups of equal ops",
    )
    changes.add_chip_arguments(parser)
    analyze.add_input_options(parser)
    parser.add_argument(
        "--top",
        type=options.positive,
        metavar="N",
        help=f"entries to print (default: all of a script's, else {USUAL_TOP})",
    )
    options.add_scheduler(parser)
    options.add_json(parser)
    parser.add_argument("--csv", metavar="FILE", help="a row for each entry")


def run(arguments: argparse.Namespace) -> int:
    ops = npe.OpSet(arguments.path, **analyze.input_options(arguments))
    analysis = None
    if not ops.is_modelled:
        with progress("analysing") as on_progress:
            analysis = ops.analyze(
                keep_transfers=False,
                most_links=0,
                scheduler=arguments.scheduler,
                on_progress=on_progress,
            )
    with progress("planning") as on_progress:
        plan = ops.plan(
            analysis,
            most_ops=arguments.most_ops,
            lower_precision=arguments.lower_precision,
            reserve_l1=arguments.reserve_l1,
            chip=changes.change_of(arguments),
            scheduler=arguments.scheduler,
            on_progress=on_progress,
        )
    if arguments.json:
        options.write_text(arguments.json, to_json(plan.to_dict()) + "\n")
    if arguments.csv:
        rows = [op.to_dict() | {"steps": "; ".join(op.steps)} for op in plan.ops]
        write_csv(arguments.csv, [{key: row[key] for key in CSV_COLUMNS} for row in rows])
    if arguments.json != "-" and not (analysis and analysis.errors and not analysis.ops):
        print_taken(plan.run)
        # A script's entries only work together.
        is_script = any(op.edits for op in plan.ops)
        top = arguments.top or (len(plan.ops) if is_script else USUAL_TOP)
        _print_plan(plan, top, analyze.whatif_start(arguments))
    for warning in [] if analysis else plan.warnings:
        note(f"warning [{warning.code}]: {warning.message}")
    analysis = analysis or npe.Analysis([], [], None, plan.run)
    print_problems(analysis)
    return analyze.exit_status(analysis)


def _print_table(shown: list[npe.PlannedOp]) -> None:
    columns: dict[str, list[object]] = {
        "": list(range(1, len(shown) + 1)),
        "\nOp": [entry_label(op) for op in shown],
        "\nLine": [op.source and op.source.rpartition("/")[2] for op in shown],
        "\nCalls": [op.calls for op in shown],
        "Measured\nus": [
            None if op.label else op.measured_ns and op.measured_ns / 1000 for op in shown
        ],
        "Time\nus": [op.time_ns / 1000 for op in shown],
        "Gain\nus": [op.gain_ns / 1000 for op in shown],
        "Op's\nspeed-up": [Ratio(op.speedup) if op.speedup != 1 else None for op in shown],
        "\nRange": [range_text(op.speedup_range) if op.speedup != 1 else None for op in shown],
        "Run after\nus": [op.running_total_ns / 1000 for op in shown],
    }
    filled = {
        head: cells for head, cells in columns.items() if any(one is not None for one in cells)
    }
    print_table(list(filled), zip(*filled.values(), strict=True))


def _print_plan(plan: npe.Plan, top: int, whatif: list[str]) -> None:
    for line in (*plan_lines(plan), *rewrite_lines(plan)):
        say(line)
    if not plan.ops:
        return
    say()
    _print_table(plan.ops[:top])
    if rest := plan.ops[top:]:
        gain_us = sum(op.gain_ns for op in rest) / 1000
        needed = ", and the entries above may need them" * bool(plan.handovers)
        say(f"Not shown: {len(rest):,} more, which gain {gain_us:,.1f} us in all{needed}.")
        say(f"--top {len(plan.ops)} prints them all.")
    for rank, op in enumerate(plan.ops[:top], 1):
        say()
        say(
            f"{rank}. {entry_label(op)}"
            + f", at {op.source}" * bool(op.source)
            + f", called from {op.caller}" * bool(op.caller)
        )
        for line in entry_lines(op):
            say(line, indent=2)
        if op.code:
            print_code(textwrap.indent(op.code, "    "))
        is_rewritten = any("becomes" in one for one in op.device_ops)
        if whatif_flags(op.changes) and op.files and not op.edits and not is_rewritten:
            which = shlex.join([*whatif, *selecting_words(op)])
            print(printable(f"  {which} {whatif_flags(op.changes)}"))
