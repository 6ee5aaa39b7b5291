"""Compare two runs or saved results, op by op."""

import argparse
from typing import Any

import npe
from npe.files import to_json, write_csv

from . import analyze, options
from .report import print_problems
from .terminal import Ratio, counted, print_table, say

EXAMPLES = """
  npe diff before/profiler after/profiler
  npe analyze run --json base.json; npe whatif run --swap-noc --json swapped.json
  npe diff base.json swapped.json"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for side in "ab":
        parser.add_argument(side, metavar=side.upper(), help="a run, or a result saved with --json")
    options.add_engine(parser, "each run's own")
    parser.add_argument(
        "--top", type=options.positive, default=20, metavar="N", help="ops in the table (20)"
    )
    options.add_json(parser)
    parser.add_argument("--csv", metavar="FILE")


def run(arguments: argparse.Namespace) -> int:
    engine = {name: getattr(arguments, name) for name in ("model", "device", "jobs")}
    sides = [analyze.open_run(path, **engine) for path in (arguments.a, arguments.b)]
    rows = [pair.row() for pair in npe.diff(*sides)]
    if arguments.json:
        options.write_json(arguments.json, to_json({"schema_version": 1, "pairs": rows}) + "\n")
    if arguments.csv:
        write_csv(arguments.csv, rows)
    if arguments.json != "-" and rows:
        _print_pairs(rows, arguments.top)
    for side in sides:
        print_problems(side)
    return max(map(analyze.exit_status, sides))


def _print_pairs(rows: list[dict[str, Any]], top: int) -> None:
    both = [row for row in rows if row["speedup"]]
    if both:
        before, after = (sum(row[f"{side}_us"] for row in both) for side in "ab")
        say(
            f"{counted(len(both), 'op')} in both: {before:,.1f} us in A "
            f"and {after:,.1f} us in B, a speed-up of {before / after:.2f}x"
        )
    else:
        say("No op takes time in both runs.")
    say()
    by_change = sorted(rows, key=lambda row: -abs((row["a_us"] or 0) - (row["b_us"] or 0)))
    print_table(
        ["Op", "A cycles", "B cycles", "Speed-up", "Times", "Bound by"],
        [
            (
                row["name"] + f" ({row['execution']})" * (row["execution"] > 1),
                *(
                    row["a_cycles"],
                    row["b_cycles"],
                    row["speedup"] and Ratio(row["speedup"]),
                    row["basis"],
                ),
                " -> ".join(dict.fromkeys(row[f"{side}_bottleneck"] or "absent" for side in "ab")),
            )
            for row in by_change[:top]
        ],
    )
    if len(rows) > top:
        say(f"and {counted(len(rows) - top, 'op')} that changed less (see --top)")
