"""Widens the ranges of a modelled op's gains by what its model misses of its measured time."""

from .._results.results import OpResult


def _covering(speedups: list[float], speedup: float, miss: float) -> list[float]:
    """The op took `miss` times its model. That may remain after the change, or go with it."""
    low, high = speedups
    if miss < 1:
        return [low * miss if speedup > 1 else low, high]
    return [min(low, miss / (1 / low + miss - 1)), high * miss if speedup > 1 else high]


def cover_miss(op: OpResult) -> None:
    own_cycles = op.baseline_cycles or op.predicted_cycles
    if not op.measured_cycles or not own_cycles:
        return
    miss = op.measured_cycles / own_cycles
    if op.speedup_range and op.speedup and op.speedup != 1:
        op.speedup_range = _covering(op.speedup_range, op.speedup, miss)
    for advice in op.findings.advice if op.findings and not op.baseline_cycles else ():
        if advice.speedup_range:
            advice.speedup_range = _covering(advice.speedup_range, advice.speedup, miss)
