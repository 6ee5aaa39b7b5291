"""Runs a command whose output reaches the user live, and is watched on its way."""

import os
import pty
import select
import subprocess
import termios
import tty
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from fcntl import ioctl

import npe

from .terminal import note

STDOUT, STDERR = 1, 2
POLL_S = 0.05
POLLS_AFTER_EXIT = 40  # A daemon that the command started may hold its output open for ever.
OVERLAP_BYTES = 200  # So that a message which arrives in two pieces is seen whole.


def _channel_to(destination: int) -> tuple[int, int]:
    """Ends to read and to write. A terminal stays one, so colours and line buffering survive."""
    if not os.isatty(destination):
        return os.pipe()
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    ioctl(theirs, termios.TIOCSWINSZ, ioctl(destination, termios.TIOCGWINSZ, bytes(8)))
    return ours, theirs


def _relay(
    process: subprocess.Popen[bytes], destinations: dict[int, int], watch: Callable[[bytes], object]
) -> None:
    """Until the process ends. Channels that close are taken out of `destinations`."""
    recent = dict.fromkeys(destinations, b"")
    polls_left = POLLS_AFTER_EXIT
    while destinations and polls_left:
        polls_left -= process.poll() is not None
        for source in select.select(list(destinations), [], [], POLL_S)[0]:
            data = b""
            with suppress(OSError):  # How a terminal ends.
                data = os.read(source, 1 << 16)
            if not data:
                del destinations[source]
            recent[source] = recent[source][-OVERLAP_BYTES:] + data
            watch(recent[source])
            while data:
                data = data[os.write(destinations[source], data) :]
    process.wait()


def run_watched(
    command: Sequence[str],
    environment: Mapping[str, str],
    watch: Callable[[bytes], object],
    keep_stdout_clear: bool,
) -> int:
    """The command's status. Ctrl-C is raised only once the command has ended."""
    # One channel for both streams keeps their order.
    output = STDERR if keep_stdout_clear or os.path.sameopenfile(STDOUT, STDERR) else STDOUT
    channels = {destination: _channel_to(destination) for destination in {output, STDERR}}
    with ExitStack() as cleanup:
        for ours, _ in channels.values():
            cleanup.callback(os.close, ours)
        try:
            process = subprocess.Popen(
                command, env=environment, stdout=channels[output][1], stderr=channels[STDERR][1]
            )
        except OSError as error:
            raise npe.InputError(f"cannot run {command[0]}: {error.strerror}") from None
        finally:
            for _, theirs in channels.values():
                os.close(theirs)
        destinations = {ours: destination for destination, (ours, _) in channels.items()}
        try:
            _relay(process, destinations, watch)
        except KeyboardInterrupt:
            # The terminal told the command too. Killing it now could leave the chip hung.
            try:
                note("waiting for the command to close its device; Ctrl-C again kills it")
                _relay(process, destinations, watch)
            finally:
                process.kill()
                process.wait()
            raise
        except SystemExit:  # Told to stop, which the command has yet to hear.
            process.terminate()
            _relay(process, destinations, watch)
            raise
    return process.returncode
