"""Run a ttnn script on a mock device, and predict its time on a chip."""

import argparse
import tempfile
from pathlib import Path

import npe
from npe.files import input_files, read_text, write_file
from npe.recording import GraphBuilder, graph_text, mock_environment, mocked_system

from . import analyze
from .planning import add_plan, plan_variables
from .terminal import note

EXAMPLES = """
  npe predict -- python my_model.py
  npe predict --device T3K --out graph.json -- pytest tests/test_layer.py
  npe plan graph.json --json plan.json
  npe predict --device T3K --plan plan.json -- pytest tests/test_layer.py

exit status: as for analyze, and 1 if the command failed or ttnn refused a part of the plan."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "command", nargs="+", metavar="COMMAND", help="the command to run, after --"
    )
    parser.add_argument(
        "--out", metavar="FILE", help="save the recorded ops as a graph, for the other commands"
    )
    add_plan(parser)
    analyze.add_input_options(parser, with_report=False, default_device="N150")
    analyze.add_output_options(parser)


def _why_no_ops(records: Path, builder: GraphBuilder, problems: list[str], status: int) -> str:
    if problems:
        return f"{problems[0]}; libnpe follows ttnn 0.81"
    if not (records / "imported").exists():
        return (
            f"the command ended with status {status} and never imported ttnn. Its Python needs "
            "ttnn (pip install ttnn==0.81.1), and must not be started with -E, -I or -S"
        )
    if builder.ended_suddenly:
        return f"the command ended with status {status} before it could save its ops"
    return builder.last_error or f"the command ended with status {status} and launched no device op"


def _graph_of(arguments: argparse.Namespace, system: str, folder: Path) -> tuple[str, int]:
    """The graph's text, and 1 if the command or a part of its plan failed."""
    from .capture_process import run_watched

    environment = mock_environment(folder, system, records=True)
    environment |= plan_variables(arguments.plan, folder)
    keeps_stdout = "-" in vars(arguments).values() or "/dev/stdout" in vars(arguments).values()
    status = run_watched(arguments.command, environment, lambda _: None, keeps_stdout)
    records, reported = (Path(environment[n]) for n in ("NPE_RECORD_FOLDER", "NPE_HOOK_PROBLEMS"))
    builder = GraphBuilder(records)
    problems = [*dict.fromkeys(read_text(reported).splitlines())] if reported.exists() else []
    refusals = [one for one in problems if "the plan" in one] if arguments.plan else []
    problems = [one for one in problems if one not in refusals]
    for refusal in refusals:
        note(f"error: {refusal}")
    if not builder.has_device_ops:
        raise npe.InputError(_why_no_ops(records, builder, problems, status))
    if status != 0:
        problems.append(f"the command ended with status {status}, so ops may be missing")
    if status != 0 and builder.last_error and not refusals:
        note(f"error: {builder.last_error}")
    return graph_text(builder.document(system, problems)), int(status != 0 or bool(refusals))


def run(arguments: argparse.Namespace) -> int:
    # A slip in a flag must not show only after the script has run.
    system = mocked_system(arguments.device or "N150")
    npe.Target(system, arguments.kernel_costs, arguments.ttnn_release)
    if arguments.baseline:
        input_files(arguments.baseline)
    with tempfile.TemporaryDirectory(prefix="npe-") as folder:
        text, status = _graph_of(arguments, system, Path(folder))
        if arguments.out:
            write_file(arguments.out, text)
        arguments.path = arguments.out
        if not arguments.out or not Path(arguments.out).is_file():  # A pipe cannot be read back.
            arguments.path = Path(folder, "graph.json")
            arguments.path_is_temporary = True
            write_file(arguments.path, text)
        return max(analyze.run(arguments), status)
