"""Run a ttnn script on a mock device, and predict its time on a chip."""

import argparse
import tempfile
from pathlib import Path

import npe
from npe.files import input_files, write_file
from npe.recording import (
    GraphBuilder,
    graph_text,
    mock_environment,
    mocked_system,
    recorded_events,
)

from . import analyze
from .terminal import note

EXAMPLES = """
  npe predict -- python my_model.py
  npe predict --device T3K --out graph.json -- pytest tests/test_layer.py
  npe plan graph.json

exit status: as for analyze, and 1 if the command failed."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="give it after --")
    parser.add_argument(
        "--out", metavar="FILE", help="save the graph, which every command takes as its PATH"
    )
    analyze.add_input_options(parser, with_report=False, default_device="N150, which is mocked")
    analyze.add_output_options(parser)


def _why_no_ops(folder: Path, builder: GraphBuilder, status: int) -> str:
    problems = folder / "problems.txt"
    if problems.exists():
        return problems.read_text(encoding="utf-8").split("\n")[0] + "; libnpe follows ttnn 0.81"
    if not (folder / "records" / "imported").exists():
        return (
            f"the command ended with status {status} and never imported ttnn. Its Python needs "
            "ttnn (pip install ttnn), and must not be started with -E, -I or -S"
        )
    if builder.ended_suddenly:
        return f"the command ended with status {status} before it could save its ops"
    return builder.last_error or f"the command ended with status {status} and launched no device op"


def _graph_of(arguments: argparse.Namespace, system: str, folder: Path) -> tuple[str, int]:
    """The graph's text, and the command's status."""
    from .capture_process import run_watched

    environment = mock_environment(folder, system, records=True)
    keeps_stdout = "-" in vars(arguments).values() or "/dev/stdout" in vars(arguments).values()
    status = run_watched(arguments.command, environment, lambda _: None, keeps_stdout)
    builder = GraphBuilder()
    builder.take(recorded_events(folder / "records"))
    if not any("op" in call for call in builder.calls):
        raise npe.InputError(_why_no_ops(folder, builder, status))
    problems: list[str] = []
    if (folder / "problems.txt").exists():
        problems += dict.fromkeys((folder / "problems.txt").read_text("utf-8").splitlines())
    if status != 0:
        problems.append(f"the command ended with status {status}, so ops may be missing")
    if status != 0 and builder.last_error:
        note(f"error: {builder.last_error}")
    return graph_text(builder.document(system, problems)), status


def run(arguments: argparse.Namespace) -> int:
    # A slip in a flag must not show only after the script has run.
    system = mocked_system(arguments.device or "N150")
    npe.Target(system, arguments.kernel_costs, arguments.ttnn_release)
    if arguments.baseline:
        input_files(arguments.baseline)
    with tempfile.TemporaryDirectory(prefix="npe-") as folder:
        text, status = _graph_of(arguments, system, Path(folder))
        arguments.path = Path(folder, "graph.json")
        write_file(arguments.path, text)
        if arguments.out:
            write_file(arguments.out, text)
            arguments.path = arguments.out if Path(arguments.out).is_file() else arguments.path
        return max(analyze.run(arguments), int(status != 0))
