"""The flag with which `predict` and `capture` run a script under a plan."""

import argparse
import json
from pathlib import Path

import npe
from npe.files import write_file
from npe.recording import script_edits

from .changes import read_changes


def add_plan(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plan",
        metavar="FILE",
        help="apply what `npe plan --json` wrote to the running script, without editing it",
    )


def plan_variables(path: str | None, folder: Path) -> dict[str, str]:
    """Those that have the hook apply the plan. It writes the plan's edits to `folder`."""
    if path is None:
        return {}
    plan = read_changes(path)
    if not isinstance(plan, npe.Plan):
        raise npe.InputError(f"{path} is no plan; `npe plan --json` writes one")
    try:
        edits = script_edits(plan)
    except (KeyError, TypeError) as error:
        raise npe.InputError(f"{path}: an entry's `edits` are damaged ({error})") from None
    write_file(file := folder / "plan_edits.json", json.dumps(edits))
    return {"NPE_PLAN_FILE": str(file)}
