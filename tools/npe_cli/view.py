"""Explore the runs under a folder in the browser, and try what-ifs there."""

import argparse
from pathlib import Path

import npe

from . import analyze
from .terminal import note

EXAMPLES = """
  npe view generated/profiler
  npe view ops_perf_results.csv --device P150
  npe view ~/runs --port 8080

It answers only those who have the token in the address that it prints.
It listens on this machine only. From another, first: ssh -L 8080:localhost:8080 HOST"""
USUAL_PORT = 8765


def port(text: str) -> int:
    if not 0 <= int(text) < 2**16:
        raise ValueError
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", metavar="PATH", help="a run, an ops report or an op file, or a folder above them"
    )
    parser.add_argument(
        "--port",
        type=port,
        default=USUAL_PORT,
        metavar="N",
        help=f"0 picks a free one (default: {USUAL_PORT})",
    )
    parser.add_argument(
        "--source",
        type=analyze.folder,
        default=Path(),
        metavar="DIR",
        help="show a graph's script from the files below this folder (default: the current one)",
    )
    analyze.add_input_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from npe_report.explorer import Explorer
    from npe_report.server import make_server
    from npe_report.workspace import Workspace

    if arguments.device:
        npe.Device(arguments.device)  # An unknown one is refused now, and not for each run.
    files = [arguments.device, arguments.ops_csv, arguments.kernel_costs]
    workspace = Workspace(arguments.path, [file for file in files if file])
    reading = analyze.input_options(arguments), analyze.reading_flags(arguments)
    explorer = Explorer(*reading, arguments.source)
    server, address = make_server(workspace, explorer, arguments.port)
    print(address, flush=True)
    note("Open that address in a browser, and keep its token to yourself. Ctrl-C stops the server.")
    try:
        server.serve_forever()
    finally:
        explorer.jobs.close()
    return 0
