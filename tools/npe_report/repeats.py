"""Finds the layers of a model: runs of calls that repeat one after another."""

import heapq
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

FEWEST_FOLDED_CALLS = 3  # To hide fewer makes nothing clearer.
MOST_PERIODS_TRIED = 200


@dataclass(frozen=True)
class Repeat:
    """`times` rounds of `period` calls, from the call `first`."""

    first: int
    period: int
    times: int
    inner: list["Repeat"]  # Within each round, and counted from that round's first call.


def _likely_periods(codes: Sequence[int]) -> list[int]:
    """Some pair of neighbouring calls comes only once in each round."""
    latest: dict[tuple[int, int], int] = {}
    distances = Counter[int]()
    for position, pair in enumerate(pairwise(codes)):
        if pair in latest:
            distances[position - latest[pair]] += 1
        latest[pair] = position
    return [period for period, _ in distances.most_common(MOST_PERIODS_TRIED)]


def _periodic_stretches(codes: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """The period, the first call and the end of each that holds at least two rounds."""
    values = np.array(codes)
    for period in _likely_periods(codes):
        is_equal = np.concatenate(([False], values[period:] == values[:-period], [False]))
        edges = np.flatnonzero(is_equal[1:] != is_equal[:-1]).reshape(-1, 2)
        for first, end in edges[edges[:, 1] - edges[:, 0] >= period].tolist():
            yield period, first, end + period


def find_repeats(calls: Sequence[Hashable]) -> list[Repeat]:
    """In their order. Where two overlap, the one that folds more calls away has them."""
    numbers: dict[Hashable, int] = {}
    codes = [numbers.setdefault(call, len(numbers)) for call in calls]
    waiting: list[tuple[int, int, int, int]] = []

    def offer(period: int, first: int, end: int) -> None:
        folded = ((end - first) // period - 1) * period
        if folded >= FEWEST_FOLDED_CALLS:
            heapq.heappush(waiting, (-folded, period, first, end))

    for stretch in _periodic_stretches(codes):
        offer(*stretch)
    is_free, repeats = bytearray(b"\1" * len(codes)), []
    while waiting:
        _, period, first, end = heapq.heappop(waiting)
        if (taken := is_free.find(0, first, end)) >= 0:
            offer(period, first, taken)
            if (free_again := is_free.find(1, taken, end)) >= 0:
                offer(period, free_again, end)
            continue
        times = (end - first) // period
        is_free[first : first + times * period] = bytes(times * period)
        repeats.append(Repeat(first, period, times, find_repeats(codes[first : first + period])))
    return sorted(repeats, key=lambda repeat: repeat.first)
