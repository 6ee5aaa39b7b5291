"""The entry point. It imports nothing slow before the process is ready for signals."""

import os
import signal
import sys
from collections.abc import Sequence


def _prepare_streams() -> None:
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:  # Closed. A file would otherwise take its number.
            os.dup2(os.open(os.devnull, os.O_RDWR), number)
            setattr(sys, name, os.fdopen(number, "w" if number else "r"))
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may not fit the locale.


def main(argv: Sequence[str] | None = None) -> int:
    _prepare_streams()
    # While importing there is nothing to clean up, and Ctrl-C would surface as any error.
    on_interrupt = signal.getsignal(signal.SIGINT)
    if on_interrupt is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from .commands import run

    signal.signal(signal.SIGINT, on_interrupt)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # Unwinding removes unfinished files.
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    return run(sys.argv[1:] if argv is None else argv)
