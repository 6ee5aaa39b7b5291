"""Sweep a congestion microbenchmark."""

import argparse
from typing import Any

import npe
from npe.files import to_json, write_csv

from . import options
from .terminal import print_table, progress, say

EXAMPLES = """
  npe bench dram-all-from-all --noc 0,1 --plot dram.png
  npe bench uniform --load 0.02,0.05,0.1,0.2 --csv uniform.csv
  npe bench one-to-all --mechanism multicast,multicast_linked --grid 2,5 --device P150
  npe bench all-gather --shape ring,line,mesh --chips 8 --bytes 4096
  npe bench all-gather --device T3K --axis 1 --shape line,two-way-ring --links 1,2 --count 128
  npe bench fabric-line-multicast --device P150_X4 --delivery write,scatter,fused

patterns (docs/benchmarks.md describes them):
  L1           loopback one-to-one one-from-one one-to-all one-from-all all-to-all all-from-all
               one-to-row one-to-column row-to-row multicast-scheme
  DRAM         dram-one-from-one dram-one-to-one dram-one-from-all dram-one-to-all
               dram-all-from-all dram-all-to-all dram-paged-read dram-paged-write dram-paged-copy
               dram-batched-read dram-batched-write dram-batched-copy dram-batched-relu
  open loop    uniform transpose bit-complement hot-spot neighbour
  collectives  all-gather reduce-scatter all-reduce
  fabric       fabric-neighbour-exchange fabric-line-multicast fabric-one-way-line-multicast
               fabric-one-sender-line-unicast fabric-one-sender-line-multicast
               fabric-full-ring-multicast fabric-full-ring-unicast fabric-half-ring-multicast
               fabric-mesh-multicast fabric-one-sender-mesh-unicast fabric-latency"""

OPEN_LOOP = ("uniform", "transpose", "bit-complement", "hot-spot", "neighbour")
USUAL_SIZES = [64, 256, 1024, 4096, 8192]
USUAL_LOADS = [0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5]

SWEPT: dict[str, tuple[Any, str]] = {
    "bytes": (int, "of each transfer (default: 64 to 8192; open loop: 256)"),
    "count": (int, "transfers per peer (16; open loop and fabric: 200)"),
    "grid": (int, "the side of the square of cores (default: all workers)"),
    "noc": (int, "0 or 1 (default: as on silicon)"),
    "load": (float, "open loop: flits that each core offers per cycle"),
    "mechanism": (str, "unicast, multicast or multicast_linked"),
    "scheme": (int, "multicast-scheme: where the sender stands, 1 to 10"),
    "timed": (str, "dram-paged-copy: reader or writer"),
    "place": (str, "dram-batched: the cores fill the grid, or a column, row or diagonal"),
    "batch": (int, "dram-batched: pages per barrier (16)"),
    "passes": (int, "dram-batched: times over the pages (1)"),
    "shape": (str, "collectives: line, ring, two-way-ring or mesh; fabric: also torus, neighbours"),
    "chips": (int, "collectives, fabric: how many (default: the device's, or 8)"),
    "links": (int, "collectives, fabric: between neighbouring chips (1)"),
    "workers": (int, "collectives: for each link and direction; several share a mux (1)"),
    "axis": (int, "collectives: run along each column (0) or row (1) of the device's mesh"),
    "delivery": (str, "fabric: write, scatter or fused (with an increment)"),
    "senders": (str, "fabric: a sender core for each chip, dimension or direction"),
    "slot_bytes": (int, "fabric: the size of a router's slots (default: the device's)"),
    "seed": (int, "open loop: of the random arrivals"),
}
SWITCHES = {
    "loopback": "multicasts reach their sender too",
    "stateful": "issue with the cheaper stateful calls",
    "same_axis": "one-to-one, one-from-one: the peer is in the same column",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pattern", metavar="PATTERN")
    options.add_engine(parser, "wormhole_b0")
    group = parser.add_argument_group("parameters (every combination of the lists is run)")
    for name, (kind, text) in SWEPT.items():
        group.add_argument(
            f"--{name.replace('_', '-')}", type=options.list_of(kind), metavar="A,B", help=text
        )
    for name, text in SWITCHES.items():
        group.add_argument(f"--{name.replace('_', '-')}", action="store_true", help=text)
    parser.add_argument("--kernel-costs", metavar="FILE", help="as `npe calibrate` writes them")
    options.add_json(parser)
    parser.add_argument("--csv", metavar="FILE")
    parser.add_argument(
        "--plot", metavar="FILE", help="the curves and a link heat map, as PNG, SVG or PDF"
    )


def run(arguments: argparse.Namespace) -> int:
    given = {name: value for name in (*SWEPT, *SWITCHES) if (value := getattr(arguments, name))}
    open_loop = arguments.pattern in OPEN_LOOP
    usual: dict[str, Any] = (
        {"bytes": 256, "count": 200, "load": USUAL_LOADS} if open_loop else {"bytes": USUAL_SIZES}
    )
    if arguments.pattern.startswith("fabric-") and arguments.pattern != "fabric-latency":
        usual["count"] = 200
    with progress("simulating") as on_progress:
        points = npe.bench(
            arguments.pattern,
            device=arguments.device or "wormhole_b0",
            model=arguments.model,
            jobs=arguments.jobs,
            kernel_costs=arguments.kernel_costs,
            on_progress=on_progress,
            **usual | given,
        )
    rows = [point.row() for point in points]
    if arguments.json:
        options.write_text(arguments.json, to_json({"schema_version": 1, "points": rows}) + "\n")
    if arguments.csv:
        write_csv(arguments.csv, rows)
    if arguments.plot:
        from npe_report.plots import bench_figure, save_figure

        save_figure(bench_figure(points), arguments.plot)
    if arguments.json != "-":
        _print_points(points)
    return 0


def _bound_by(point: npe.BenchPoint) -> str:
    neck = point.result.bottleneck
    is_idling = neck.kind == "compute" and point.parameters["pattern"] in OPEN_LOOP
    return "the offered load" if is_idling else f"{neck.kind}: {neck.where}"


def _print_points(points: list[npe.BenchPoint]) -> None:
    first = points[0].parameters
    varied = [name for name in first if any(p.parameters[name] != first[name] for p in points)]
    fixed = [f"{name} {first[name]}" for name in first if name not in (*varied, "pattern")]
    say(", ".join([f"{first['pattern']} on {points[0].result.device}", *fixed]))
    say()
    print_table(
        [
            *(f"\n{name}" for name in varied),
            "\nCycles",
            "Bytes/cycle\nof a link" if first["pattern"].startswith("fabric-") else "Bytes/\ncycle",
            "Latency\ncycles",
            "Cong.\n%",
            "\nBound by",
        ],
        [
            (
                *(str(point.parameters[name]) for name in varied),
                *(round(point.cycles), point.bytes_per_cycle, round(point.latency_cycles)),
                point.result.congestion_impact_pct,
                _bound_by(point),
            )
            for point in points
        ],
    )
