"""Run a grid of what-ifs, or of benchmark parameters, into one table."""

import argparse
import contextlib
from typing import Any

import npe
from npe.files import to_json, write_csv

from . import analyze, changes, options
from .terminal import Ratio, note, print_table, progress

EXAMPLES = """
  npe sweep run --op Matmul --scale-bytes 0.5,1,2 --noc 0,1 --csv grid.csv
  npe sweep run --set dram_bytes_per_cycle=18,22,26 --set hop_cycles=5,9
  npe sweep matmul.json --dtype bfloat16,bfloat8_b --config in0_block_w=2,4,8
  npe sweep dram-all-from-all --bench bytes=512,2048,8192 --bench noc=0,1
  npe sweep run --merge 1,2,4 --scheduler tcp://head:8786

An interrupted sweep goes on where it stopped when it is run again."""
WHATIF_COLUMNS = {
    "baseline_cycles": "Cycles before",
    "predicted_cycles": "Cycles after",
    "speedup": "Speed-up",
}
BENCH_COLUMNS = {"cycles": "Cycles", "bytes_per_cycle": "Bytes/cycle", "latency_cycles": "Latency"}


def parameter(text: str) -> object:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", metavar="PATH|PATTERN", help="a run; with --bench, a pattern of `npe bench`"
    )
    parser.add_argument(
        "--bench",
        type=changes.setting(options.list_of(parameter)),
        action="append",
        default=[],
        metavar="KEY=VALUE,...",
        help="a parameter of the pattern",
    )
    changes.add_arguments(parser, swept=True)
    analyze.add_input_options(parser)
    options.add_scheduler(parser)
    options.add_json(parser)
    parser.add_argument("--csv", metavar="FILE")


def run(arguments: argparse.Namespace) -> int:
    fields = changes.given_fields(arguments)
    axes = {name: fields.pop(name) for name in changes.VALUES if name in fields}
    axes |= changes.axes_of([one for name in changes.SETTINGS for one in fields.pop(name, [])])
    base = npe.Change(**fields)
    if arguments.bench and (axes or base.to_dict()):
        raise npe.InputError(
            "sweep either a pattern's parameters with --bench, or changes to a run"
        )
    if not arguments.bench and not axes:
        raise npe.InputError(
            "nothing to sweep; give lists such as --scale-bytes 1,2 or --bench bytes=64,512"
        )
    with progress("sweeping") as on_progress:
        common: dict[str, Any] = {"scheduler": arguments.scheduler, "on_progress": on_progress}
        if arguments.bench:
            axes = changes.axes_of(arguments.bench)
            engine = {name: getattr(arguments, name) for name in ("device", "model", "jobs")}
            rows = npe.sweep_bench(arguments.path, axes, **engine, **common)
        else:
            rows = npe.sweep(
                arguments.path, axes, base=base, **analyze.input_options(arguments), **common
            )
    if arguments.json:
        options.write_text(arguments.json, to_json({"schema_version": 1, "points": rows}) + "\n")
    if arguments.csv:
        write_csv(arguments.csv, rows)
    if arguments.json != "-":
        _print_rows(rows, list(axes), BENCH_COLUMNS if arguments.bench else WHATIF_COLUMNS)
    warnings = [line for row in rows for line in (row.get("warnings") or "").splitlines()]
    for line in {line.partition(" ")[0]: line for line in reversed(warnings)}.values():
        note(f"warning {line}")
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
        [*axes, *columns.values(), "Bound by"],
        [
            (
                *(
                    f"{row[axis]:g}" if isinstance(row[axis], float) else str(row[axis])
                    for axis in axes
                ),
                *(shown(row, key) for key in columns),
                row["bottleneck"],
            )
            for row in rows
        ],
    )
