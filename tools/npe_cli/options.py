"""Flags that several commands share."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from npe import InputError
from npe.files import input_files, is_saved_result, write_file

Item = TypeVar("Item")
OUTPUT_FLAGS = ("json", "csv", "html", "perfetto", "summary", "filled_csv")


def positive(text: str) -> int:
    if not text.strip().isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 to {2**31 - 1}")
    return int(text)


def whole(text: str) -> int:
    return 0 if text.strip() == "0" else positive(text)


def list_of(kind: Callable[[str], Item]) -> Callable[[str], list[Item]]:
    def comma_separated_list(text: str) -> list[Item]:
        return [kind(part.strip()) for part in text.split(",")]

    return comma_separated_list


def add_jobs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-j", "--jobs", type=positive, metavar="N", help="threads (default: one per core)"
    )


def add_engine(parser: argparse.ArgumentParser, default_device: str) -> None:
    parser.add_argument(
        "--model",
        choices=["fast", "detailed", "none"],
        default="fast",
        help="fast moves several flits as one, detailed every flit, and none has no contention",
    )
    parser.add_argument(
        "--device",
        metavar="NAME|FILE",
        help=f"a built-in device (see `npe devices`) or a config file (default: {default_device})",
    )
    add_jobs(parser)


def add_scheduler(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on a Dask cluster that sees the same files"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json", metavar="FILE|-", help="write the results as JSON; with -, print nothing else"
    )


def refuse_to_overwrite_input(arguments: argparse.Namespace) -> None:
    """A capture may have taken hours, and a slip of the tab key would replace it."""
    given = vars(arguments)
    outputs = [
        given[name] for name in OUTPUT_FLAGS if given.get(name) and os.path.isfile(given[name])
    ]
    trace_folder = given.get("save_trace")
    if not outputs and not trace_folder:
        return
    paths = [given[name] for name in ("path", "a", "b") if os.path.exists(given.get(name) or "")]
    inputs = [file for path in paths for file in input_files(path)]
    if trace_folder and Path(trace_folder).resolve() in {file.resolve().parent for file in inputs}:
        raise InputError(f"{trace_folder} holds the input; name another folder for the traces")
    for output in outputs:
        is_input = any(os.path.samefile(file, output) for file in inputs)
        if is_input and not is_saved_result(output):
            raise InputError(f"{output} is part of the input; name another file to write")


def write_json(target: str, text: str) -> None:
    if target == "-":
        sys.stdout.write(text)
    else:
        write_file(target, text)
