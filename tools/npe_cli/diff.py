"""Compare two runs or saved results, op by op, and fail if the second is slower."""

import argparse
import heapq
import re
from html import escape
from typing import Any

import npe
from npe.files import is_saved_result, to_json, write_csv
from npe_report.sentences import comparison_lines, counted

from . import analyze, options
from .report import print_problems
from .terminal import Ratio, cell, note, print_table, say

EXAMPLES = """
  npe diff before/profiler after/profiler
  npe diff main.json pr/profiler --fail-above 2 --markdown comment.md
  npe analyze run --json base.json; npe whatif run --swap-noc --json swapped.json
  npe diff base.json swapped.json

exit status: 3 if B is slower than --fail-above allows; else 1 if that is undecided or an op
is damaged; else 0."""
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
        help="exit with status 3 if B's total is more than PCT percent above A's",
    )
    analyze.add_input_options(parser, with_report=False)
    parser.add_argument(
        "--top",
        type=options.positive,
        default=20,
        metavar="N",
        help="ops in the table (default: 20)",
    )
    options.add_json(parser)
    parser.add_argument("--csv", metavar="FILE", help="a row for each op")
    parser.add_argument("--markdown", metavar="FILE|-", help="the table, for a pull request")


def run(arguments: argparse.Namespace) -> int:
    paths = (arguments.a, arguments.b)
    limit_pct = arguments.fail_above
    try:
        sides = _measured_sides(paths, arguments) if limit_pct is not None else None
        sides = sides or [analyze.open_run(path, arguments) for path in paths]
    except npe.InputError as error:
        if limit_pct is None or not str(error).endswith("incomplete"):
            raise
        note(_verdict_line(npe.Verdict("undecided", [str(error)]), limit_pct))
        return 1
    comparison = npe.diff(*sides)
    total = comparison.total
    gate = None if limit_pct is None else comparison.gate(limit_pct)
    verdict = [] if gate is None else [_verdict_line(gate, limit_pct)]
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
        document |= {"gate": gate} if gate is not None else {}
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
    if gate is not None and gate.outcome == "failed":
        return SLOWER_STATUS
    is_undecided = total["damaged"] > 0 or (gate is not None and gate.outcome == "undecided")
    return int(max(is_undecided, *map(analyze.exit_status, sides)))


def _measured_sides(
    paths: tuple[str, str], arguments: argparse.Namespace
) -> list[npe.Analysis] | None:
    """If both are measured reports, or results of them, a gate needs no simulation."""
    if all(map(is_saved_result, paths)):
        return None
    sides = []
    for path in paths:
        if is_saved_result(path):
            side: npe.Analysis | None = analyze.open_run(path, arguments)
        else:
            side = npe.OpSet(path, **analyze.input_options(arguments)).measured()
        if not side or side.unmodelled is None or not (side.run and side.run.measured_ns):
            return None
        if any(op.baseline_cycles is not None for op in side.ops):
            return None
        sides.append(side)
    return sides


def _verdict_line(gate: npe.Verdict, limit_pct: float) -> str:
    return f"{gate.outcome.title()}: {'; '.join(gate.reasons)}; the limit is +{limit_pct:g}%."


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
    return "\n\n".join([*map(_as_text, lines), rows, *more]) + "\n"
