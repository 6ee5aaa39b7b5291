"""Standard input and output in place of files."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path

from npe import InputError

from .overwriting import RUN_FLAGS, refuse_to_overwrite

# --json and --markdown write to standard output themselves.
TEXT_FLAGS = ("csv", "html", "perfetto", "summary", "filled_csv")
INPUT_FLAGS = (*RUN_FLAGS, "changes")


def name_streams_alike(arguments: argparse.Namespace) -> None:
    """Afterwards standard output is `-`, and standard input has a name that shows its file."""
    given = vars(arguments)
    for name in (*TEXT_FLAGS, "json", "markdown"):
        if given.get(name) == "/dev/stdout":
            given[name] = "-"
    for name in INPUT_FLAGS:
        if given.get(name) == "-":
            given[name] = "/dev/stdin"
    for name in ("timeline", "save_trace", "out"):
        if given.get(name) == "-":
            raise InputError(f"--{name.replace('_', '-')} cannot go to standard output")


def _is_stream(path: str) -> bool:
    return path == "/dev/stdin" or Path(path).is_fifo()


def _spool(path: str, cleanup: ExitStack) -> str:
    """The readers go through a file more than once."""
    import shutil
    import tempfile

    file = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) / "stdin.json"
    source = sys.stdin.buffer if path == "/dev/stdin" else open(path, "rb")  # noqa: SIM115
    with source, file.open("wb") as copy:
        copy.write(start := source.read(1 << 16))
        if b"GLOBAL CALL COUNT" in start:
            raise InputError(f"{path}: an ops report must be a file, with a name that ends in .csv")
        shutil.copyfileobj(source, copy)
    return str(file)


@contextmanager
def standard_streams(arguments: argparse.Namespace) -> Iterator[None]:
    """An output named `-` has standard output to itself."""
    given = vars(arguments)
    with ExitStack() as cleanup:
        for name in INPUT_FLAGS:
            if given.get(name) and _is_stream(given[name]):
                given[name] = _spool(given[name], cleanup)
                arguments.path_is_temporary = name == "path" or given.get("path_is_temporary")
                refuse_to_overwrite(arguments)  # Only now can its references be read.
        for name in TEXT_FLAGS:
            if given.get(name) == "-":
                given[name] = "/dev/stdout"
                cleanup.enter_context(redirect_stdout(cleanup.enter_context(open(os.devnull, "w"))))
        yield
