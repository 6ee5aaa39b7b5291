"""Simulate a built-in traffic pattern, for each combination of its parameters."""

import argparse
from collections.abc import Iterable
from typing import Any

import npe
from npe.files import to_json, write_csv

from . import changes, options
from .terminal import note, plain, print_table, progress, say

PATTERNS = """\
  L1           loopback one-to-one one-from-one one-to-all one-from-all all-to-all all-from-all
               one-to-row one-to-column row-to-row column-to-column multicast-scheme
  DRAM         dram-one-from-one dram-one-to-one dram-one-from-all dram-one-to-all
               dram-all-from-one dram-all-to-one dram-all-from-all dram-all-to-all
               dram-paged-read dram-paged-write dram-paged-copy
               dram-batched-read dram-batched-write dram-batched-copy dram-batched-relu
  open loop    uniform transpose bit-complement hot-spot neighbour
  collectives  all-gather reduce-scatter all-reduce
  fabric       fabric-neighbour-exchange fabric-line-multicast fabric-one-way-line-multicast
               fabric-one-sender-line-unicast fabric-one-sender-line-multicast
               fabric-full-ring-multicast fabric-full-ring-unicast fabric-half-ring-multicast
               fabric-mesh-multicast fabric-one-sender-mesh-unicast fabric-latency"""
EXAMPLES = f"""
  npe bench dram-all-from-all --noc 0,1 --plot dram.png
  npe bench uniform --load 0.02,0.05,0.1,0.2 --csv uniform.csv
  npe bench uniform --device mesh8x8 --model detailed --find-saturation
  npe bench traffic.csv --load 0.1,0.2 --set dynamic_channels=0,1 --plot matrix.png
  npe bench one-to-all --mechanism multicast,multicast_linked --grid 2,5 --device P150
  npe bench all-gather --shape ring,line,mesh --chips 8 --bytes 4096
  npe bench all-gather --device T3K --axis 1 --shape line,two-way-ring --links 1,2 --count 128
  npe bench fabric-line-multicast --device P150_X4 --delivery write,scatter,fused

patterns (docs/benchmarks.md describes them):
{PATTERNS}"""

OPEN_LOOP = ("uniform", "transpose", "bit-complement", "hot-spot", "neighbour")
OPEN_LOOP_HEADERS = [
    "Accepted\nload",
    "Bytes/\ncycle",
    "Latency\ncycles",
    "99%\ncycles",
    "Saturated\nat",
]
USUAL_SIZES = [64, 256, 1024, 4096, 8192]
USUAL_LOADS = [0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5]

SWEPT: dict[str, tuple[Any, str]] = {
    "bytes": (int, "the size of each transfer (default: 64 to 8192; open loop: 256)"),
    "count": (
        int,
        "transfers per peer (16; fabric: 200); open loop: the fewest packets to measure per core",
    ),
    "grid": (int, "the side of the square of cores (default: all workers)"),
    "peer_grid": (
        int,
        "all-to-all, all-from-all: the side of the square of peers (default: --grid)",
    ),
    "noc": (int, "which NoC, from 0 (default: the one that tt-metal's test uses)"),
    "load": (float, "open loop: flits that each core offers per cycle"),
    "warmup": (int, "open loop: cycles before the window (800 packet times)"),
    "window": (int, "open loop: cycles in which packets are measured (2,000 packet times)"),
    "mechanism": (str, "unicast, multicast or multicast_linked"),
    "scheme": (int, "multicast-scheme: where the sender stands, 1 to 10"),
    "timed": (str, "dram-paged-copy: reader or writer"),
    "place": (str, "dram-batched: the cores fill the grid, or a column, row or diagonal"),
    "batch": (int, "dram-batched: pages per barrier (16)"),
    "passes": (int, "dram-batched: times over the pages (1)"),
    "shape": (str, "collectives: line, ring, two-way-ring or mesh; fabric: also torus, neighbours"),
    "chips": (int, "collectives, fabric: how many (default: the device's, or 8)"),
    "links": (int, "collectives, fabric: links between neighbouring chips (1)"),
    "workers": (int, "collectives: cores for each link and direction; several share a mux (1)"),
    "axis": (int, "collectives: run along each column (0) or row (1) of the device's mesh"),
    "delivery": (str, "fabric: write, scatter or fused (with an increment)"),
    "senders": (str, "fabric: a sender core for each chip, dimension or direction"),
    "slot_bytes": (int, "fabric: the size of a router's slots (default: the device's)"),
    "seed": (int, "open loop: the seed of the random arrivals"),
}
SWITCHES = {
    "loopback": "multicasts reach their sender too",
    "stateful": "issue with the cheaper stateful calls",
    "same_axis": "one-to-one, one-from-one: the peer is in the same column",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "pattern", metavar="PATTERN", help="a name, or a traffic matrix as CSV or .npy"
    )
    options.add_engine(parser, "wormhole_b0")
    group = parser.add_argument_group("parameters (every combination of the lists is run)")
    for name, (kind, text) in SWEPT.items():
        group.add_argument(
            f"--{name.replace('_', '-')}", type=options.list_of(kind), metavar="A,B", help=text
        )
    for name, text in SWITCHES.items():
        group.add_argument(f"--{name.replace('_', '-')}", action="store_true", help=text)
    group.add_argument(
        "--set",
        type=changes.setting(options.list_of(float)),
        action="append",
        default=[],
        metavar="KEY=VALUE,...",
        help="change a device constant (see `npe devices NAME`)",
    )
    parser.add_argument(
        "--find-saturation", action="store_true", help="open loop: find the highest stable load"
    )
    parser.add_argument(
        "--kernel-costs", metavar="FILE", help="kernel costs that `npe calibrate` wrote"
    )
    options.add_json(parser)
    parser.add_argument("--csv", metavar="FILE", help="a row for each combination")
    parser.add_argument(
        "--plot", metavar="FILE", help="the curves and a link heat map, as PNG, SVG or PDF"
    )


def run(arguments: argparse.Namespace) -> int:
    given = {name: value for name in (*SWEPT, *SWITCHES) if (value := getattr(arguments, name))}
    given |= changes.axes_of(arguments.set)
    given |= {name: getattr(arguments, name) for name in ("model", "jobs", "kernel_costs")}
    given["device"] = arguments.device or "wormhole_b0"
    document: dict[str, Any] = {"schema_version": 1}
    with progress("simulating") as on_progress:
        if arguments.find_saturation:
            found = npe.find_saturation(arguments.pattern, on_progress=on_progress, **given)
            points = found.points
            document |= {"stable_load": found.stable_load, "saturated_load": found.saturated_load}
        else:
            is_open_loop = arguments.pattern in OPEN_LOOP or "." in arguments.pattern
            swept = {"load": USUAL_LOADS} if is_open_loop else {"bytes": USUAL_SIZES}
            points = npe.bench(arguments.pattern, on_progress=on_progress, **swept | given)
    rows = [point.row() for point in points]
    if arguments.json:
        options.write_text(arguments.json, to_json(document | {"points": rows}) + "\n")
    if arguments.csv:
        write_csv(arguments.csv, rows)
    if arguments.plot:
        from npe_report.plots import bench_figure, save_figure

        save_figure(bench_figure(points), arguments.plot)
    if arguments.json != "-":
        _print_points(points)
    if arguments.json != "-" and arguments.find_saturation:
        stable, saturated = found.stable_load or 0, found.saturated_load
        first = f"; it saturates at {saturated:g}" if saturated else ""
        say(f"The highest stable load is {stable:g}{first}.")
    print_warnings(rows)
    return 0


def print_warnings(rows: list[dict[str, Any]]) -> None:
    """The first of each code."""
    lines = [line for row in rows for line in (row.get("warnings") or "").splitlines()]
    for line in {line.partition(" ")[0]: line for line in reversed(lines)}.values():
        note(f"warning {line}")


def say_fixed(title: str, rows: list[dict[str, Any]], names: Iterable[str]) -> list[str]:
    """Prints the parameters that all rows share, and returns the others."""
    fixed = {name: rows[0][name] for name in names}
    varied = [name for name in fixed if any(row[name] != fixed[name] for row in rows)]
    say(", ".join([title, *(f"{n} {plain(v)}" for n, v in fixed.items() if n not in varied)]))
    say()
    return varied


def print_open_loop(rows: list[dict[str, Any]], varied: list[str]) -> None:
    def cells(row: dict[str, Any]) -> list[object]:
        latencies = [row["latency_cycles"], round(row["p99_latency_cycles"])]
        return [
            *(plain(row[name]) for name in varied),
            f"{row['accepted_load']:.3f}",
            row["bytes_per_cycle"],
            *([None, None, row["bottleneck_where"]] if row["saturated"] else [*latencies, None]),
        ]

    headers = [name.replace("_", "_\n", 1) if "_" in name else f"\n{name}" for name in varied]
    print_table([*headers, *OPEN_LOOP_HEADERS], map(cells, rows))
    if any(row["saturated"] for row in rows):
        say("A saturated point has no latency, because its queues keep growing.")


def _range_text(cycles: list[float] | None) -> str | None:
    return f"{cycles[0]:,.0f}-{cycles[1]:,.0f}" if cycles else None


def _print_points(points: list[npe.BenchPoint]) -> None:
    first, rows = points[0].parameters, [point.row() for point in points]
    title = f"{first['pattern']} on {points[0].result.device}"
    varied = say_fixed(title, rows, (name for name in first if name != "pattern"))
    if points[0].saturated is not None:
        print_open_loop(rows, varied)
        return
    has_ranges = any(point.cycles_range for point in points)
    print_table(
        [
            *(f"\n{name}" for name in varied),
            "\nCycles",
            *(["Range with\nbackoff"] if has_ranges else []),
            "Bytes/cycle\nof a link" if first["pattern"].startswith("fabric-") else "Bytes/\ncycle",
            "Latency\ncycles",
            "Cong.\n%",
            "\nBound by",
        ],
        [
            (
                *(plain(point.parameters[name]) for name in varied),
                round(point.cycles),
                *([_range_text(point.cycles_range)] if has_ranges else []),
                *(point.bytes_per_cycle, round(point.latency_cycles)),
                point.result.congestion_impact_pct,
                ": ".join(filter(None, (row["bottleneck"], row["bottleneck_where"]))),
            )
            for point, row in zip(points, rows, strict=True)
        ],
    )
