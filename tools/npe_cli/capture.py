"""Run a program under the profiler, then analyse the traces that it wrote."""

import argparse
import os
import sys
import time
from pathlib import Path

import npe

from . import analyze
from .terminal import note

EXAMPLES = """
  npe capture -- python my_model.py
  npe capture --execution 2 --out run1 -- pytest tests/test_matmul.py"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="give it after --")
    parser.add_argument(
        "--out", metavar="DIR", help="a new folder for the traces (default: npe_runs/DATE-TIME)"
    )
    analyze.add_input_options(parser)
    analyze.add_output_options(parser)


def run(arguments: argparse.Namespace) -> int:
    import subprocess

    folder = Path(arguments.out or time.strftime("npe_runs/%Y%m%d-%H%M%S")).absolute()
    logs = folder / ".logs"
    if any(logs.glob("noc_trace*.json")):
        raise npe.InputError(f"{folder} holds another run's traces; name a new folder with --out")
    logs.mkdir(parents=True, exist_ok=True)
    variables = {
        "TT_METAL_DEVICE_PROFILER": "1",
        "TT_METAL_DEVICE_PROFILER_NOC_EVENTS": "1",
        "TT_METAL_DEVICE_PROFILER_NOC_EVENTS_RPT_PATH": str(logs),
        "TT_METAL_PROFILER_DIR": str(folder),
        "TTNN_OP_PROFILER": "1",
    }
    try:
        status = subprocess.call(
            arguments.command,
            env=os.environ | variables,
            stdout=sys.stderr if arguments.json == "-" else None,
        )
    except OSError as error:
        raise npe.InputError(f"cannot run {arguments.command[0]}: {error.strerror}") from None
    if not any(logs.glob("noc_trace*.json")):
        raise npe.InputError(
            f"the command ended with status {status} and wrote no traces to {logs}. tt-metal must "
            "be built with its profiler, and the program must close its device"
        )
    note(f"traces are in {folder}")
    if status != 0:
        note(f"warning: the command ended with status {status}, so ops may be missing")
    arguments.path = folder
    return max(analyze.run(arguments), int(status != 0))
