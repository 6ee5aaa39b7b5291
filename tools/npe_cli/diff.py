"""Compare two runs or saved results, op by op, and fail if the second is slower."""

import argparse
import heapq
import re
from html import escape
from typing import Any

import npe
from npe.files import to_json, write_csv
from npe_report.sentences import comparison_lines, counted

from . import analyze, options
from .report import print_problems
from .terminal import Ratio, cell, note, print_table, say

EXAMPLES = """
  npe diff before/profiler after/profiler
  npe diff main.json pr/profiler --fail-above 2 --markdown comment.md
  npe analyze run --json base.json; npe whatif run --swap-noc --json swapped.json
  npe diff base.json swapped.json

exit status: 3 if B is slower than --fail-above allows; else 1 if an op is damaged; else 0."""
SLOWER_STATUS = 3
HEADERS = ["Op", "A us", "B us", "B - A", "Speed-up", "Times", "Bound by"]


def percentage(text: str) -> float:
    value = float(text.removesuffix("%"))
    if not 0 <= value < float("inf"):
        raise ValueError
    return value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for side in "ab":
        parser.add_argument(side, metavar=side.upper(), help="a run, or a result saved with --json")
    parser.add_argument(
        "--fail-above",
        type=percentage,
        metavar="PCT",
        help="exit with 3 if all of B takes more than this much longer than all of A",
    )
    analyze.add_input_options(parser, with_report=False)
    parser.add_argument(
        "--top", type=options.positive, default=20, metavar="N", help="ops in the table (20)"
    )
    options.add_json(parser)
    parser.add_argument("--csv", metavar="FILE", help="a row for each op")
    parser.add_argument("--markdown", metavar="FILE|-", help="the table, for a pull request")


def run(arguments: argparse.Namespace) -> int:
    sides = [analyze.open_run(path, arguments) for path in (arguments.a, arguments.b)]
    comparison = npe.diff(*sides)
    total = comparison.total
    has_failed, verdict = _gate(total, arguments.fail_above)
    lines = comparison_lines(comparison)
    # Damaged ops come first, and then those that changed most.
    shown = heapq.nsmallest(
        arguments.top,
        (pair.row() for pair in comparison),
        key=lambda row: (not row["problem"], -abs(row["difference_us"] or 0)),
    )
    table = [*map(_table_row, shown)]
    rest = len(comparison) - len(table)
    if arguments.json:
        document = {"schema_version": 1, "total": total, "pairs": comparison.rows()}
        options.write_text(arguments.json, to_json(document) + "\n")
    if arguments.csv:
        write_csv(arguments.csv, comparison.rows())
    if arguments.markdown:
        options.write_text(arguments.markdown, _markdown([*verdict, *lines], table, rest))
    if "-" not in (arguments.json, arguments.markdown):
        for line in lines:
            say(line)
        say()
        print_table(HEADERS, table)
        if rest:
            say(f"and {counted(rest, 'op')} that changed less (see --top)")
    for side, analysis in zip("AB", sides, strict=True):
        print_problems(analysis, f"{side}: ")
    for line in verdict:
        note(line)
    status = max(bool(total["damaged"]), *map(analyze.exit_status, sides))
    return SLOWER_STATUS if has_failed else int(status)


def _gate(total: dict[str, Any], limit_pct: float | None) -> tuple[bool, list[str]]:
    slowdown_pct = total["slowdown_pct"]
    if limit_pct is None:
        return False, []
    if slowdown_pct is None:
        raise npe.InputError("--fail-above cannot judge, as no op of A has a time to compare with")
    has_failed = slowdown_pct > limit_pct
    word = "Failed" if has_failed else "Undecided" if total["damaged"] else "Passed"
    aside = ", damaged ops aside" if total["damaged"] else ""
    return has_failed, [
        f"{word}: B's time changes by {slowdown_pct:+.1f}%{aside}; the limit is +{limit_pct:g}%."
    ]


def _table_row(row: dict[str, Any]) -> tuple[object, ...]:
    causes = [row[f"{side}_bottleneck"] for side in "ab" if row[f"{side}_bottleneck"]]
    calls = dict.fromkeys(row[key] for key in ("a_calls", "b_calls") if row[key])
    return (
        row["name"]
        + f" ({row['execution']})" * (row["execution"] > 1)
        + f" x{' -> '.join(map(str, calls))}" * (max(calls) > 1),
        *(row["a_us"], row["b_us"], row["difference_us"]),
        row["speedup"] and Ratio(row["speedup"]),
        row["basis"] if row["status"] == "paired" else row["status"],
        " -> ".join(dict.fromkeys(causes)) or None,
    )


def _as_text(text: str) -> str:
    """A name must not become a link, a mention, a tag or another cell."""
    return (
        re.sub(r"[\\`*\[\]|~#$!]|\b_|_\b", r"\\\g<0>", escape(text, quote=False))
        .replace("@", "@&#8203;")
        .replace("://", ":&#8203;//")
    )


def _markdown(lines: list[str], table: list[tuple[object, ...]], rest: int) -> str:
    rule = ["---", *["--:"] * 4, "---", "---"]
    body = [[_as_text(cell(value)) for value in row] for row in table]
    rows = "\n".join(f"| {' | '.join(cells)} |" for cells in (HEADERS, rule, *body))
    more = [f"And {counted(rest, 'op')} that changed less."] if rest else []
    return "\n\n".join([*lines, rows, *more]) + "\n"
