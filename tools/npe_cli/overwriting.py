"""A capture may have taken hours, and a slip of the tab key would replace it."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from npe import InputError
from npe.files import input_files, is_saved_result, referred_files

from .options import data_folder

OUTPUT_FLAGS = (
    "json",
    "csv",
    "html",
    "perfetto",
    "summary",
    "filled_csv",
    "markdown",
    "plot",
    "out",
    "kernel_costs_out",
)
# What each flag that names a folder may write into it.
FOLDER_FLAGS = {
    "timeline": ("manifest.json", "*.npeviz", "*.npeviz.zst"),
    "save_trace": ("topology.json", "sync_device_info.csv", "noc_trace_dev*.json"),
}
RUN_FLAGS = ("path", "a", "b", "baseline")
FILE_FLAGS = (
    "ops_csv",
    "device",
    "change_to_device",
    "changes",
    "plan",
    "kernel_costs",
    "command",
    "pattern",
)


def _identity(path: str | Path) -> object:
    """Equal for all names of one file, also before it exists."""
    if os.path.exists(path):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return os.path.realpath(path)


def _outputs(given: dict[str, Any]) -> Iterator[tuple[str, str]]:
    named = {name: given.get(name) for name in OUTPUT_FLAGS}
    if given.get("out") and "kernel_costs_out" in given and not named["kernel_costs_out"]:
        named["kernel_costs_out"] = Path(given["out"]).with_suffix(".kernels.json")
    outputs = list(named.items())
    for name, patterns in FOLDER_FLAGS.items():
        for pattern in patterns if given.get(name) else ():
            folder = Path(given[name])
            files = folder.glob(pattern) if "*" in pattern else [folder / pattern]
            outputs += ((name, file) for file in files)
    for name, path in outputs:
        # A pipe or a device loses nothing.
        if path and (path == "-" or os.path.isfile(path) or not os.path.exists(path)):
            yield f"--{name.replace('_', '-')}", str(path)


def _named_inputs(given: dict[str, Any]) -> list[Path]:
    values = [given.get(name) for name in (*RUN_FLAGS, *FILE_FLAGS)]
    values += [change.to_device for change in given.get("then", [])]
    values += [swept for _, swept in given.get("bench", [])]
    paths = [one for value in values for one in (value if isinstance(value, list) else [value])]
    return [Path(str(path)) for path in paths if path and os.path.isfile(str(path))]


def _found_inputs(given: dict[str, Any]) -> list[Path]:
    runs = [given[name] for name in RUN_FLAGS if os.path.exists(given.get(name) or "")]
    files = [file for run in runs for file in input_files(run)]
    if "data" in given:
        data = Path(data_folder(given["data"]))
        files += [data, *data.rglob("*")]
    return files


def refuse_to_overwrite(arguments: argparse.Namespace) -> None:
    """No output may replace an input, a file that an input refers to, or another output."""
    given = vars(arguments)
    flag_of: dict[object, str] = {}
    for flag, path in _outputs(given):
        if (other := flag_of.setdefault(_identity(path), flag)) != flag:
            raise InputError(f"{other} and {flag} both name {path}; give each its own file")
    existing = [path for _, path in _outputs(given) if os.path.isfile(path)]
    trace_folder = given.get("save_trace")
    if not existing and not trace_folder:
        return
    named, found = _named_inputs(given), _found_inputs(given)
    if trace_folder and Path(trace_folder).resolve() in {
        file.resolve().parent for file in found if file.suffix != ".csv"
    }:
        raise InputError(f"{trace_folder} holds the input; name another folder for the traces")
    named += referred_files([*named, *found])
    named_files, found_files = (set(map(_identity, files)) for files in (named, found))
    for path in existing:
        file = _identity(path)
        # An earlier result may lie among the traces.
        if file in named_files or (file in found_files and not is_saved_result(path)):
            raise InputError(f"{path} is part of the input; name another file to write")
