"""Tune a ttnn op's configs, or search a traced op's NoCs and places. Takes the longest op."""

import argparse
import shlex
import time
from typing import Any

import npe
from npe.files import to_json
from npe_report.sentences import op_label, selecting_words

from . import analyze, options
from .changes import CHANGES_VERSION
from .report import print_problems, print_taken
from .terminal import Ratio, print_code, print_table, printable, progress, say

EXAMPLES = """
  npe optimize matmul.json --keep-layouts
  npe optimize run --op Matmul --budget 30
  npe optimize trace.json --keep-places --json best.json
  npe whatif trace.json --changes best.json --html best.html"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    analyze.add_path(parser)
    parser.add_argument(
        "--budget", type=float, default=10, metavar="SECONDS", help="for the search (10)"
    )
    parser.add_argument(
        "--tries", type=options.positive, default=200, metavar="N", help="at most (200)"
    )
    parser.add_argument("--seed", type=options.whole, default=0, metavar="N")
    freedom = parser.add_mutually_exclusive_group()
    freedom.add_argument("--keep-places", action="store_true", help="search only the NoCs")
    freedom.add_argument("--keep-nocs", action="store_true", help="search only the places")
    parser.add_argument("--keep-layouts", action="store_true", help="tune only the program config")
    options.add_lower_precision(parser)
    analyze.add_input_options(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    started = time.monotonic()
    with progress("searching") as on_progress:
        best = npe.optimize(
            arguments.path,
            seed=arguments.seed,
            budget_seconds=arguments.budget,
            tries=arguments.tries,
            move=not arguments.keep_places,
            change_noc=not arguments.keep_nocs,
            change_layouts=not arguments.keep_layouts,
            lower_precision=arguments.lower_precision,
            on_progress=lambda _: on_progress(
                (time.monotonic() - started) / max(arguments.budget, 1)
            ),
            **analyze.input_options(arguments),
        )
    op = best.result
    if arguments.json:
        document = {
            "schema_version": CHANGES_VERSION,
            **{
                name: getattr(op, name)
                for name in ("name", "id", "baseline_cycles", "predicted_cycles")
            },
            "bytes_per_cycle": op.transfer_bytes / max(1, op.predicted_cycles),
            "seed": arguments.seed,
            "tries": best.tries,
            "changes": [change.to_dict() for change in best.changes],
        }
        if best.ranking:
            document["op"] = best.ranking[0].before
            document["code"] = best.ranking[0].code
            document["ranking"] = [
                one.row() | {"change": one.change.to_dict()} for one in best.ranking
            ]
        options.write_text(arguments.json, to_json(document) + "\n")
    if arguments.json != "-":
        print_taken(best.run)
    if arguments.json != "-" and best.ranking:
        _print_ranking(best.ranking, analyze.whatif_start(arguments))
    elif arguments.json != "-":
        _print_optimum(best, arguments.seed)
    print_problems(npe.Analysis([op], best.errors))
    return int(bool(best.errors))


def _print_ranking(ranking: "list[npe.ops.Tuned]", whatif: list[str]) -> None:
    def config_text(row: dict[str, Any]) -> str | None:
        if "kind" not in row:
            return None
        sizes = ([row["per_core_m"], row["per_core_n"]], row["out_block"], row["out_subblock"])
        flags = [name for name in ("mcast_in0", "transpose_mcast") if row[name]]
        return " ".join(
            [row["kind"], f"{row['in0_block_w']}", *(f"{h}x{w}" for h, w in sizes), *flags]
        )

    best = ranking[0]
    say(f"{op_label(best.result)} on {best.result.device} takes {best.result.baseline_us:,.1f} us")
    say()
    rows = [one.row() for one in ranking]
    columns = {
        "Time\nus": [row["predicted_us"] for row in rows],
        "\nSpeed-up": [row["speedup"] and Ratio(row["speedup"]) for row in rows],
        "\nTFLOPS": [row["tflops"] for row in rows],
        "L1\nbytes": [row["l1_bytes"] for row in rows],
        "First\ninput": [row["input_memory"] for row in rows],
        "\nOutput": [row["output_memory"] for row in rows],
        "Kind, in0_block_w,\nper core, block, subblock": [*map(config_text, rows)],
    }
    shown = {header: cells for header, cells in columns.items() if cells[0] is not None}
    settings = [
        ", ".join(
            f"{key}={value:g}" for key, value in one.change.config.items() if "grid" not in key
        )
        * ("config" not in one.op)
        for one in ranking
    ]
    print_table(list(shown), zip(*shown.values(), strict=True), below=settings)
    if best.change.memory or best.change.memories:
        say(
            "Other layouts gain only if the ops around this one can share them. `npe plan` counts "
            "the conversions, and --keep-layouts leaves the tensors where they are."
        )
    say()
    if best.change.flags:
        which = shlex.join([*whatif, *selecting_words(best.result)])
        print(printable(f"{which} {best.change.flags}"), end="\n\n")
    print_code(best.code)


def _print_optimum(best: npe.Optimum, seed: int) -> None:
    op = best.result
    say(f"{op_label(op)} on {op.device}; --seed {seed} --tries {best.tries} repeats this search")
    if not best.changes:
        say(f"No assignment that was tried beats the op's own, at {op.predicted_cycles:,} cycles.")
        return
    rate = op.transfer_bytes / op.predicted_cycles
    speedup = op.speedup or 1
    say(
        f"{speedup:.2f}x: {op.baseline_cycles:,} to {op.predicted_cycles:,} cycles, "
        f"{rate / speedup:.1f} to {rate:.1f} bytes per cycle; now bound by {op.bottleneck.kind}"
    )
    places = {tuple(old): tuple(new) for change in best.changes for old, new in change.moves}
    nocs: dict[tuple[int, ...], list[str]] = {}
    for change in best.changes:
        for core in change.cores:
            nocs.setdefault(tuple(core), []).append(
                f"{change.procs[0]} {change.types[0]}s on NoC{change.noc}"
            )
    say()
    print_table(
        ["Core at tile", "Moves to", "Changes NoC"],
        [
            (
                _tile(core),
                _tile(places[core]) if core in places else "stays",
                ", ".join(nocs.get(core, "-")),
            )
            for core in sorted(places.keys() | nocs.keys())
        ],
    )


def _tile(at: tuple[int, ...]) -> str:
    return f"({at[0]},{at[1]})"
