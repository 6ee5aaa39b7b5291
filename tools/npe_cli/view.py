"""Explore the runs under a folder in the browser, and try what-ifs there."""

import argparse

from . import options
from .terminal import note

EXAMPLES = """
  npe view generated/profiler
  npe view ~/runs --port 8080

It listens on this machine only. From another, first: ssh -L 8080:localhost:8080 HOST"""
USUAL_PORT = 8765


def port(text: str) -> int:
    if not 0 <= int(text) < 2**16:
        raise ValueError
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a run, or a folder with runs below it")
    parser.add_argument(
        "--port",
        type=port,
        default=USUAL_PORT,
        metavar="N",
        help=f"0 picks a free one (default: {USUAL_PORT})",
    )
    options.add_engine(parser, "each run's own")


def run(arguments: argparse.Namespace) -> int:
    from npe_report.server import make_server

    engine = {name: getattr(arguments, name) for name in ("model", "device", "jobs")}
    server = make_server(arguments.path, arguments.port, engine)
    print(f"http://127.0.0.1:{server.port}/", flush=True)
    note("Open that address in a browser. Ctrl-C stops the server.")
    server.serve_forever()
    return 0
