"""Analyses a folder of traces, as tt-metal's profiler asks tt-npe to."""

import argparse
import contextlib
import json
import os
import time
from pathlib import Path
from typing import Any

import npe
from npe import _core
from npe._results.noc_columns import TIMESTEP_CYCLES
from npe._runs.batch import map_ops
from npe._support.types import Progress
from npe_cli.terminal import note, printable, table_text

from . import MOST_TIMELINE_STEPS, demand_in_bytes_by_default, log
from .run_stats import OpUID, Stats
from .stats import per_chip_stats
from .workload import device_for


def _listed_chips(folder: Path) -> list[int]:
    """Idle chips get datapoints too. The analysis itself reports a damaged topology."""
    try:
        topology = json.loads((folder / "topology.json").read_bytes())
        return [int(chip) for chip in topology["device_id_to_fabric_node_id"]]
    except (OSError, ValueError, LookupError, TypeError):
        return []


def _remove_timelines(folder: Path) -> None:
    """tt-metal copies the whole folder into its report, so an earlier run's must not stay."""
    for pattern in ("*.npeviz", "*.npeviz.zst", "manifest.json"):
        for file in folder.glob(pattern):
            with contextlib.suppress(OSError):  # Writing there then says what is wrong.
                file.unlink()


Analysed = tuple[npe.OpResult, list[dict[str, Any]]]  # With each chip's loads.


def _analyze(
    ops: list[_core.OpFiles],
    loader: _core.Loader,
    timelines: _core.TimelineFolder | None,
    jobs: int,
) -> list[Analysed | npe.OpError]:
    def work(index: int, own_jobs: int, on_progress: Progress) -> Analysed:
        options = {"model": "fast", "keep_details": True}
        program = loader.load(ops[index], "closed", options, (own_jobs, on_progress))
        run = npe.simulate(program, on_progress=on_progress)
        if timelines:
            timelines.write(index, run, on_progress)
        op = run.statistics(keep_transfers=False, most_links=0, on_progress=on_progress)
        return op, _core.chip_loads(run, TIMESTEP_CYCLES, on_progress)

    done = map_ops(ops, work, jobs, None)
    if timelines:
        timelines.write_manifest()
    return done


def _collect(
    done: list[Analysed | npe.OpError], listing: list[_core.OpFiles], folder: Path, elapsed_s: float
) -> Stats:
    for error in done:
        if isinstance(error, npe.OpError):
            log.error("%s", printable(error.message))
    analysed = [one for one in done if not isinstance(one, npe.OpError)]
    warnings = {warning.code: warning for op, _ in reversed(analysed) for warning in op.warnings}
    for warning in warnings.values():
        log.warning("%s: %s", warning.code, printable(warning.message))

    files = {file.name: file for op in listing for file in op.files}
    listed = _listed_chips(folder)
    chip_counts = {name: npe.Device(name).chips for name in {op.device for op, _ in analysed}}
    stats = Stats()
    for op, loads in analysed:
        uid = OpUID(op.id or 0, op.metal_trace_id)
        chips = listed or range(chip_counts[op.device])
        for chip, result in per_chip_stats(op, loads, chips, elapsed_s / len(analysed)).items():
            stats.addDatapoint(op.name, uid, chip, result)
        for file in (files[name] for name in op.files):
            stats._key_of_program[OpUID(file.run_host_id or 0, op.metal_trace_id)] = (
                uid,
                file.chip,
            )
    return stats


def analyze_noc_traces_in_dir(
    noc_trace_dir: str | os.PathLike[str],
    emit_viz_timeline_files: bool = False,
    compress_timeline_files: bool = False,
    group_as_metal_traces: bool = False,
    quiet: bool = False,
    show_accuracy_stats: bool = False,
    max_rows_in_summary_table: int = 40,
    timeline_split_threshold: int = 10000,
    num_workers: int = 16,
    *,
    timeline_demand_in_bytes: bool | None = None,
    device_name: str | None = None,
    emit_stats_as_json: bool = False,
) -> Stats:
    """The last two parameters are those of earlier tt-metal releases. An op that fails is logged
    and left out; only a missing folder raises."""
    folder = Path(noc_trace_dir).absolute()
    if not folder.is_dir():
        raise FileNotFoundError(f"the folder {noc_trace_dir} does not exist")
    if (folder / ".logs").is_dir():
        folder /= ".logs"
    emit = emit_viz_timeline_files or emit_stats_as_json
    timelines = Path(os.path.normpath(folder)).parent / "npe_viz" if emit else None
    if timeline_demand_in_bytes is None:
        timeline_demand_in_bytes = demand_in_bytes_by_default()
    # Old tt-metal names a default chip whatever it ran on, so the run's own topology comes first.
    device = None if _listed_chips(folder) or not device_name else device_for(device_name)
    started = time.perf_counter()
    if timelines:
        _remove_timelines(timelines)
    try:
        listing = [op for op in _core.find_ops(folder, bool(group_as_metal_traces))[1] if op.id]
        if not listing:
            raise npe.InputError(
                f"no trace in {folder} has an op id; `npe analyze` reads those too"
            )
        loader = _core.Loader(folder, device, None, None)
        options = {
            "step_cycles": TIMESTEP_CYCLES,
            "most_steps": MOST_TIMELINE_STEPS,
            "split_steps": timeline_split_threshold,
            "compress": bool(compress_timeline_files),
            "demand_in_bytes": bool(timeline_demand_in_bytes),
        }
        written = _core.TimelineFolder(timelines, listing, options) if timelines else None
        done = _analyze(listing, loader, written, max(1, min(num_workers, os.cpu_count() or 1)))
    except npe.Error as error:
        log.error("%s", error)
        return Stats()
    stats = _collect(done, listing, folder, time.perf_counter() - started)
    if not quiet:
        _print_summary(stats, show_accuracy_stats, max_rows_in_summary_table)
        if timelines:
            print(f"\nttnn-visualizer files located in: '{timelines}'")
    return stats


def _print_summary(stats: Stats, show_accuracy: bool, most_rows: int) -> None:
    points = [point for point in stats.getSortedEvents() if point.result.golden_cycles]
    rows = []
    for point in points[:most_rows]:
        result = point.result
        percentages = (
            result.overall_avg_link_util,
            result.overall_avg_mcast_write_link_util,
            result.dram_bw_util,
            result.getCongestionImpact(),
            100 * result.golden_cycles / stats.getCycles(),
        )
        ids = (point.op_uid.ttnn_op_id, point.op_uid.metal_trace_id)
        cells = (f"{value:.2f}%" for value in percentages)
        rows.append(
            [printable(point.op_name), *map(str, ids), *cells, result.getEthBwUtilPerCoreStr()]
        )
    headers = [
        *("Opname", "Op ID", "Metal Trace ID", "NoC Util", "McastWr NoC Util", "DRAM BW Util"),
        *("Cong Impact", "% Overall Cycles", "ETH BW Util (per core)"),
    ]
    print(table_text(headers, rows, [True, *[False] * 7, True]))
    if len(points) > most_rows:
        print(f"... {len(points) - most_rows} operations omitted; -m shows more")
    print()
    if show_accuracy:
        print(f"average cycle prediction error   : {stats.getAvgError():.2f}")
        print("error percentiles :")
        for name, error in stats.getErrorPercentiles().items():
            print(f"  {name:15} : {error:4.1f}%")
    print(f"average link util                : {stats.getAvgLinkUtil():.1f}%")
    print(f"cycle-weighted overall link util : {stats.getWeightedAvgLinkUtil():.1f}%")
    print(f"cycle-weighted dram bw util      : {stats.getWeightedAvgDramBWUtil():.1f}%")
    print(f"cycle-weighted eth bw util       : {stats.getWeightedAvgEthBWUtil():.1f}%")


def main() -> int:
    parser = argparse.ArgumentParser(
        description="Analyse a folder of NoC traces, with tt-npe's flags."
    )
    parser.add_argument("noc_trace_dir")
    for flags, text in [
        (("-e", "--emit_viz_timeline_files"), "write timelines to npe_viz, beside the folder"),
        (("--compress_timeline_files",), "as zstd"),
        (("--group_as_metal_traces",), "each chip's n-th program forms one op"),
        (("-q", "--quiet"), "print no table"),
        (("-s", "--show_accuracy_stats"), "print the prediction errors"),
        (("--timeline_demand_in_bytes",), "link demand in bytes per cycle, not in percent"),
    ]:
        parser.add_argument(*flags, action="store_true", default=None, help=text)
    parser.add_argument("-m", "--max_rows_in_summary_table", type=int, default=40)
    parser.add_argument("--timeline_split_threshold", type=int, default=10000, help="in timesteps")
    parser.add_argument("-j", "--num_workers", type=int, default=16)
    try:
        return 0 if analyze_noc_traces_in_dir(**vars(parser.parse_args())).datapoints else 1
    except FileNotFoundError as error:
        note(f"error: {error}")
        return 1
