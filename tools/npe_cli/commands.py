"""Finds the subcommand, runs it, and turns errors into an exit status."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

import npe

from .overwriting import refuse_to_overwrite
from .streams import name_streams_alike, standard_streams
from .terminal import note

COMMANDS = (
    *("predict", "analyze", "plan", "whatif", "view", "diff", "sweep", "optimize"),
    *("capture", "bench", "validate", "calibrate", "devices"),
)
READER_LEFT_STATUS = 141  # As after SIGPIPE.
EXAMPLES = """examples:
  npe predict -- python my_model.py     time a ttnn script without a chip
  npe analyze generated/profiler        rank a run's ops and name each bottleneck
  npe plan graph.json                   find the changes that make a run fastest
  npe whatif run --swap-noc             simulate a change, and print its gain
  npe view generated/profiler           explore it in the browser
  npe capture -- python my_model.py     profile a program, then analyse it
  npe bench dram-all-from-all --noc 0,1 study congestion without a chip

`npe COMMAND --help` lists a command's options."""


def _help_formatter(prog: str) -> argparse.HelpFormatter:
    """argparse would import shutil for the width, and with it a megabyte of compressors."""
    columns = os.environ.get("COLUMNS", "")
    width = int(columns) if columns.isdecimal() else 0
    if not width and os.isatty(1):
        width = os.get_terminal_size(1).columns
    return argparse.RawDescriptionHelpFormatter(prog, width=(width or 80) - 2)


def build_parser(asked: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="npe",
        description="How long a model or an op takes on Tenstorrent chips, and what to change.",
        epilog=EXAMPLES,
        formatter_class=_help_formatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"libnpe {npe.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    # Only the command that is asked for is imported, unless all must be listed.
    for name in [asked] if asked in COMMANDS else COMMANDS:
        module = importlib.import_module(f".{name}", __package__)
        command = commands.add_parser(
            name,
            help=module.__doc__,
            description=module.__doc__,
            epilog=f"examples:{module.EXAMPLES}",
            formatter_class=_help_formatter,
            allow_abbrev=False,
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def run(words: Sequence[str]) -> int:
    try:
        arguments = build_parser("".join(words[:1])).parse_args(words)
        name_streams_alike(arguments)
        refuse_to_overwrite(arguments)
        with standard_streams(arguments):
            status: int = arguments.run(arguments)
        sys.stdout.flush()
    except npe.Error as error:
        if isinstance(error.__context__, BrokenPipeError):
            return READER_LEFT_STATUS
        note(f"error: {error}")
        return 2
    except MemoryError:
        note("error: not enough memory; use fewer threads (-j), or select fewer ops")
        return 2
    except KeyboardInterrupt:
        note("interrupted")
        return 130
    except OSError as error:
        # Python would otherwise try the same flush again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return READER_LEFT_STATUS
        note(f"error: {error}")
        return 2
    return status
