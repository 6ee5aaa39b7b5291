"""Run a grid of what-ifs, or of benchmark parameters, into one table."""

import argparse
import contextlib
import os
from typing import Any

import npe
from npe.files import to_json, write_csv
from npe_report.sentences import is_part

from . import analyze, changes, options
from .bench import PATTERNS, print_open_loop, print_warnings, say_fixed
from .terminal import Ratio, note, plain, print_table, progress, say

EXAMPLES = """
  npe sweep run --op Matmul --scale-bytes 0.5,1,2 --noc 0,1 --csv grid.csv
  npe sweep run --set dram_bytes_per_cycle=18,22,26 --set hop_cycles=5,9
  npe sweep graph.json --set flit_bytes=32,64,128 --plan --plot links.png
  npe sweep matmul.json --dtype bfloat16,bfloat8_b --config in0_block_w=2,4,8
  npe sweep dram-all-from-all --bench bytes=512,2048,8192 --bench noc=0,1
  npe sweep uniform --bench load=0.1,0.2,0.3 --set vc_buffer_flits=4,16 --plot curves.png
  npe sweep run --merge 1,2,4 --scheduler tcp://head:8786

An interrupted sweep goes on where it stopped when it is run again."""
WHATIF_COLUMNS = {
    "baseline_cycles": "Cycles before",
    "predicted_cycles": "Cycles after",
    "speedup": "Speed-up",
}
RUN_COLUMNS = {
    **{"baseline_us": "Before us", "predicted_us": "After us", "speedup": "Speed-up"},
    "unchanged_pct": "Could not change %",
}
BENCH_COLUMNS = {"cycles": "Cycles", "bytes_per_cycle": "Bytes/cycle", "latency_cycles": "Latency"}


def parameter(text: str) -> object:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH|PATTERN", help="a run, or a pattern of `npe bench`")
    parser.add_argument(
        "--bench",
        type=changes.setting(options.list_of(parameter)),
        action="append",
        default=[],
        metavar="KEY=VALUE,...",
        help="a parameter of the pattern",
    )
    changes.add_arguments(parser, swept=True)
    parser.add_argument(
        "--plan",
        dest="plans",
        action="store_true",
        help="plan the run anew for each --to-device and --set, and compare the planned times",
    )
    analyze.add_input_options(parser)
    options.add_scheduler(parser)
    options.add_json(parser)
    parser.add_argument("--csv", metavar="FILE")
    parser.add_argument("--plot", metavar="FILE", help="the curves, as PNG, SVG or PDF")


def run(arguments: argparse.Namespace) -> int:
    fields = changes.given_fields(arguments)
    axes = {name: fields.pop(name) for name in changes.VALUES if name in fields}
    constants = changes.axes_of(fields.pop("constants", []))
    axes |= changes.axes_of(fields.pop("config", []))
    fields["memories"] = dict(fields.get("memories", ()))
    base = npe.Change(**fields)
    is_named = arguments.path in PATTERNS.split() and not os.path.exists(arguments.path)
    is_pattern = bool(arguments.bench) or is_named
    if is_pattern and (axes or base.to_dict()):
        raise npe.InputError("a pattern takes --bench and --set; other changes are for a run")
    axes = changes.axes_of(arguments.bench) | axes | constants
    if not arguments.bench and not axes:
        raise npe.InputError(
            "nothing to sweep; give lists such as --scale-bytes 1,2 or --bench bytes=64,512"
        )
    with progress("sweeping") as on_progress:
        common: dict[str, Any] = {"scheduler": arguments.scheduler, "on_progress": on_progress}
        if is_pattern:
            names = ("device", "model", "jobs", "kernel_costs")
            engine = {name: getattr(arguments, name) for name in names}
            rows = npe.sweep_bench(arguments.path, axes, **engine, **common)
        else:
            rows = npe.sweep(
                arguments.path,
                axes,
                base=base,
                plans=arguments.plans,
                **analyze.input_options(arguments),
                **common,
            )
    if arguments.json:
        options.write_text(arguments.json, to_json({"schema_version": 1, "points": rows}) + "\n")
    if arguments.csv:
        write_csv(arguments.csv, rows)
    if arguments.plot:
        from npe_report.plots import save_figure, sweep_figure

        save_figure(sweep_figure(rows, list(axes), arguments.path), arguments.plot)
    if (
        arguments.json != "-"
        and not is_pattern
        and (is_part(rows[0]["taken"]) or rows[0]["ops"] > 1)
    ):
        say(f"Covers {rows[0]['taken']}.")
    if arguments.json != "-" and "saturated" in rows[0]:
        print_open_loop(rows, say_fixed(arguments.path, rows, axes))
    elif arguments.json != "-":
        is_run = not is_pattern and (arguments.plans or rows[0]["ops"] > 1)
        columns = BENCH_COLUMNS if is_pattern else RUN_COLUMNS if is_run else WHATIF_COLUMNS
        _print_rows(
            rows, list(axes), columns | ({} if arguments.plans else {"bottleneck": "Bound by"})
        )
        if any(row.get("error") and row["ops"] for row in rows):
            say("Where a change fails for some ops, both totals leave those out.")
    print_warnings(rows)
    failed = [row for row in rows if row.get("error")]
    for error in dict.fromkeys(row["error"] for row in failed):
        note(f"error: {error}")
    return 0 if not failed else 1 if any(row["ops"] for row in rows) else 2


def _print_rows(rows: list[dict[str, Any]], axes: list[str], columns: dict[str, str]) -> None:
    def shown(row: dict[str, Any], key: str) -> object:
        if key == "speedup":
            return Ratio(row[key]) if row[key] else None
        return round(row[key]) if key.endswith("cycles") and row[key] is not None else row[key]

    print_table(
        [*axes, *columns.values()],
        [
            (
                *(plain(row[axis]) for axis in axes),
                *(shown(row, key) for key in columns),
            )
            for row in rows
        ],
    )
