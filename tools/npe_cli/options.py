"""Flags that several commands share."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Iterable
from typing import TypeVar

from npe.files import write_file

Item = TypeVar("Item")


def positive(text: str) -> int:
    if not text.strip().isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 to {2**31 - 1}")
    return int(text)


def whole(text: str) -> int:
    if not text.strip().isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 0 to {2**31 - 1}")
    return int(text)


def list_of(kind: Callable[[str], Item]) -> Callable[[str], list[Item]]:
    def comma_separated_list(text: str) -> list[Item]:
        return [kind(part.strip()) for part in text.split(",")]

    return comma_separated_list


def name_patterns(text: str) -> list[str]:
    """A comma in brackets is part of a name, as in `a[,]b`."""
    return [part.strip() for part in re.findall(r"(?:\[[^\[\]]*\]|\[\[\]|[^,])+", text)] or [""]


def add_jobs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-j", "--jobs", type=positive, metavar="N", help="threads (default: one per core)"
    )


def add_engine(parser: argparse.ArgumentParser, default_device: str) -> None:
    parser.add_argument(
        "--model",
        choices=["fast", "detailed", "none"],
        default="fast",
        help="fast (the default) moves 16 flits at a time, detailed moves single flits, "
        "and none ignores congestion",
    )
    parser.add_argument(
        "--device",
        metavar="NAME|FILE",
        help=f"a built-in device (see `npe devices`) or a config file (default: {default_device})",
    )
    add_jobs(parser)
    parser.add_argument(
        "--no-cache",
        action=_NoCache,
        nargs=0,
        default=argparse.SUPPRESS,
        help="neither read nor write the cache of op models' results",
    )


class _NoCache(argparse.Action):
    def __call__(self, *_given: object, **_: object) -> None:
        os.environ["NPE_CACHE_MB"] = "0"


def add_scheduler(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on a Dask cluster that sees the same files"
    )


def add_lower_precision(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--lower-precision",
        action="store_true",
        help="also try bfloat8_b weights and HiFi2 for matmuls",
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json", metavar="FILE|-", help="write the results as JSON; with -, print nothing else"
    )


def data_folder(given: str | None) -> str:
    return given or os.environ.get("NPE_DATA", "../shared/data")


def write_text(target: str, text: str | Iterable[str]) -> None:
    parts = [text] if isinstance(text, str) else text
    if target == "-":
        sys.stdout.writelines(parts)
    else:
        write_file(target, map(str.encode, parts))
