"""Finds programs that ran side by side on one chip, as sub-devices allow."""

from collections.abc import Sequence
from typing import NamedTuple

from .result_parts import OpWarning
from .results import OpResult

CODE = "programs-overlap"
# More than a chip has sub-devices. It also bounds the work for files whose times were made up.
MOST_RUNNING = 16


class _Stay(NamedTuple):
    chip: int
    start: int
    end: int
    op: OpResult

    def cores(self) -> set[tuple[int, int]]:
        return {(one.x, one.y) for one in self.op._glance("processors") if one.device == self.chip}


def warn_of_overlaps(ops: Sequence[OpResult]) -> None:
    """A core runs one program at a time, so ops that also share cores are not of one run."""
    stays = [
        _Stay(chip.device, chip.first_timestamp, chip.first_timestamp + chip.measured_cycles, op)
        for op in ops
        for chip in op._glance("chips")
        if op.id and chip.first_timestamp and chip.measured_cycles
    ]
    running: list[tuple[_Stay, set[tuple[int, int]]]] = []
    for stay in sorted(stays, key=lambda stay: stay[:3]):
        running = [
            one
            for one in running[-MOST_RUNNING:]
            if one[0].chip == stay.chip and one[0].end > stay.start
        ]
        cores = stay.cores()
        for other, other_cores in running:
            if cores.isdisjoint(other_cores):
                _warn(stay, other.op)
                _warn(other, stay.op)
        running.append((stay, cores))


def start_ns(op: OpResult) -> float | None:
    """On its chip's clock, if it ran beside another op."""
    if all(warning.code != CODE for warning in op.warnings):
        return None
    first_cycle = min(chip.first_timestamp or 0 for chip in op._glance("chips"))
    return float(first_cycle / (op.baseline_clock_ghz or op.clock_ghz))


def _warn(stay: _Stay, other: OpResult) -> None:
    if all(warning.code != CODE for warning in stay.op.warnings):
        message = (
            f"{other.name} #{other.id} ran on chip {stay.chip} at the same time. Each op is "
            "simulated alone, so congestion between the two is missing; capture them one after "
            "the other to see each op's own time"
        )
        stay.op.warnings.append(OpWarning(CODE, message))
