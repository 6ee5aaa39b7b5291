"""Standard input and output in place of files."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path

from .overwriting import RUN_FLAGS

# --json and --markdown write to standard output themselves.
TEXT_FLAGS = ("csv", "html", "perfetto", "summary", "filled_csv")


def _is_stream(path: str) -> bool:
    return path in ("-", "/dev/stdin") or Path(path).is_fifo()


def _spool(path: str, cleanup: ExitStack) -> str:
    """The readers go through a file more than once."""
    import shutil
    import tempfile

    file = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) / "stdin.json"
    source = sys.stdin.buffer if path in ("-", "/dev/stdin") else open(path, "rb")  # noqa: SIM115
    with source, file.open("wb") as copy:
        shutil.copyfileobj(source, copy)
    return str(file)


@contextmanager
def standard_streams(arguments: argparse.Namespace) -> Iterator[None]:
    """An output named `-` has standard output to itself."""
    given = vars(arguments)
    with ExitStack() as cleanup:
        for name in RUN_FLAGS:
            if given.get(name) and _is_stream(given[name]):
                given[name] = _spool(given[name], cleanup)
        for name in TEXT_FLAGS:
            if given.get(name) == "-":
                given[name] = "/dev/stdout"
                cleanup.enter_context(redirect_stdout(cleanup.enter_context(open(os.devnull, "w"))))
        yield
