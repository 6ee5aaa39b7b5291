"""Times whole processes."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str | Path]

SECONDS_PER_ROUND = 10  # Short commands are noisier, so they repeat for this long.


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # The peak of the largest single process.


def cost_of(command: Command) -> Cost:
    # A child of Python would inherit Python's own peak, so GNU time stands between them.
    with tempfile.NamedTemporaryFile("r") as report:
        started = time.perf_counter()
        done = subprocess.run(
            ["time", "-f", "%M", "-o", report.name, *command], capture_output=True, text=True
        )
        seconds = time.perf_counter() - started
        if done.returncode != 0:
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
        return Cost(seconds, int(report.read()) / 1024)


def alternate(commands: Sequence[Command], rounds: int) -> list[Cost]:
    """Each command's median. They take turns, so that a busy spell of the machine slows all."""
    runs: list[list[Cost]] = []
    enough = time.monotonic() + rounds * SECONDS_PER_ROUND
    while len(runs) < rounds or time.monotonic() < enough:
        runs.append([cost_of(command) for command in commands])
    return [
        Cost(*(statistics.median(figures) for figures in zip(*costs, strict=True)))
        for costs in zip(*runs, strict=True)
    ]
