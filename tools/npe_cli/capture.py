"""Run a program under the profiler, then analyse the traces that it wrote."""

import argparse
import shutil
import time
from pathlib import Path

import npe
from npe.files import input_files, write_file
from npe.recording import GraphBuilder, graph_text

from . import analyze, options
from .capture_environment import RECORDS_NAME, profiling_environment
from .capture_problems import Problems
from .overwriting import refuse_to_overwrite
from .planning import add_plan, plan_variables
from .terminal import note

EXAMPLES = """
  npe capture -- python my_model.py
  npe capture --execution 2 --out run1 -- pytest tests/test_matmul.py"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "command", nargs="+", metavar="COMMAND", help="the command to run, after --"
    )
    parser.add_argument(
        "--out", metavar="DIR", help="a new folder for the traces (default: npe_runs/DATE-TIME)"
    )
    parser.add_argument(
        "--read-every",
        type=options.whole,
        default=20,
        metavar="N",
        help="read the profiler's buffer every N ops (default: 20), "
        "or with 0 only when a device closes",
    )
    add_plan(parser)
    analyze.add_input_options(parser)
    analyze.add_output_options(parser)


def _save_graph(records: Path, file: Path) -> None:
    try:
        builder = GraphBuilder(records)
        if builder.has_device_ops:
            write_file(file, graph_text(builder.document(None)))
    except npe.InputError as error:
        note(f"warning: there are no source lines, since {error}")
    finally:
        shutil.rmtree(records, ignore_errors=True)


def run(arguments: argparse.Namespace) -> int:
    from .capture_process import run_watched

    # A slip in a flag must not show only after the model has run.
    if arguments.device:
        npe.Device(arguments.device)
    if arguments.baseline:
        input_files(arguments.baseline)
    folder = Path(arguments.out or time.strftime("npe_runs/%Y%m%d-%H%M%S")).absolute()
    logs = folder / ".logs"
    if any(logs.glob("noc_trace*.json")):
        raise npe.InputError(f"{folder} holds another run's traces; name a new folder with --out")
    logs.mkdir(parents=True, exist_ok=True)
    (folder / RECORDS_NAME).mkdir(exist_ok=True)
    environment = profiling_environment(folder, arguments.read_every)
    environment |= plan_variables(arguments.plan, folder / RECORDS_NAME)
    problems = Problems()
    try:
        status = run_watched(arguments.command, environment, problems.watch, arguments.json == "-")
    finally:
        problems.collect_from_hook(folder)
        _save_graph(folder / RECORDS_NAME, logs / "npe_graph.json")
        if traces := list(logs.glob("noc_trace*.json")):
            note(f"traces are in {folder}")
    if not traces:
        causes = "; also, ".join(problems.found) or (
            "tt-metal must be built with its profiler, and the program must run an op on a device"
        )
        raise npe.InputError(
            f"the command ended with status {status} and wrote no traces to {logs}: {causes}"
        )
    problems.check_files(traces, environment["TT_METAL_PROFILER_CPP_POST_PROCESS"] == "1")
    for problem in problems.found:
        note(f"warning: {problem}")
    if status != 0:
        note(f"warning: the command ended with status {status}, so ops may be missing")
    arguments.path = folder
    refuse_to_overwrite(arguments)  # The run's files did not exist before.
    return max(analyze.run(arguments), int(status != 0))
