"""Pairs the ops of two runs, in their order, so that as much as possible is alike."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# Only ops of one name pair up. One pair of a higher kind is worth more than two of a lower one.
NAME_SCORE = 100.0
TRAFFIC_SCORE = 200.0
RECORDING_SCORE = 100_000.0
# These two only break ties.
TIME_SCORE = 10.0
ID_SCORE = 1.0
FIRST_SLACK = 64
MOST_CELLS = 50_000_000  # A byte each.
PAIR, SKIP_A, SKIP_B = range(3)


@dataclass(frozen=True, slots=True)
class Marks:
    """What an op is known by. Whatever is None is unknown."""

    name: str | None
    id: int | None = None
    traffic: Hashable = None
    recording: Hashable = None  # Equal only if both runs hold the very same measurement.
    time_us: float | None = None


def _columns(marks: Sequence[Marks], codes: dict[Hashable, int]) -> NDArray[np.float64]:
    """Five rows of numbers. NaN stands for the unknown, since it equals nothing."""

    def code(value: Hashable) -> float:
        return np.nan if value is None else codes.setdefault(value, len(codes))

    rows = [
        (*map(code, (one.name, one.id, one.traffic, one.recording)), one.time_us or np.nan)
        for one in marks
    ]
    return np.array(rows, dtype=float).reshape(-1, 5).T


def _scores(one: NDArray[np.float64], others: NDArray[np.float64]) -> NDArray[np.float64]:
    name, op_id, traffic, recording = others[:4] == one[:4, None]
    likeness = np.nan_to_num(np.minimum(others[4] / one[4], one[4] / others[4]))
    score = NAME_SCORE + TRAFFIC_SCORE * traffic + RECORDING_SCORE * recording
    may_pair = name | np.isnan(others[0]) | np.isnan(one[0])
    return np.where(may_pair, score + TIME_SCORE * likeness + ID_SCORE * op_id, -np.inf)


def _best_in_band(
    a: NDArray[np.float64], b: NDArray[np.float64], slack: int
) -> list[tuple[int, int]]:
    """Needleman and Wunsch's alignment, among those that stray at most `slack` ops."""
    count_a, count_b = a.shape[1], b.shape[1]
    behind, ahead = slack + max(0, count_a - count_b), slack + max(0, count_b - count_a)
    best = np.zeros(count_b + 1)  # For the ops of A so far, against the first j of B.
    moves = []
    for i in range(count_a):
        first, end = max(0, i - behind), min(count_b, i + ahead + 1)
        paired = best[first:end] + _scores(a[:, i], b[:, first:end])
        skipped = best[first + 1 : end + 1]
        row = np.maximum.accumulate(np.maximum(paired, skipped))
        move = np.where(row == skipped, SKIP_A, np.where(row == paired, PAIR, SKIP_B))
        moves.append((first, move.astype(np.int8)))
        best[first + 1 : end + 1] = row
    pairs = []
    i, j = count_a - 1, count_b - 1
    while i >= 0 and j >= 0:
        first, move = moves[i]
        step = SKIP_A if j < first else move[j - first] if j - first < len(move) else SKIP_B
        if step == PAIR:
            pairs.append((i, j))
        i, j = i - int(step != SKIP_B), j - int(step != SKIP_A)
    return pairs[::-1]


def align(a: Sequence[Marks], b: Sequence[Marks]) -> list[tuple[int | None, int | None]]:
    """Every op once, by index, in the order of the runs. An op that only moved keeps its pair."""
    codes: dict[Hashable, int] = {}
    columns = _columns(a, codes), _columns(b, codes)
    pairs = _best_in_band(*columns, FIRST_SLACK)
    # A better alignment cannot stray further than this one has ops without their like.
    stray = min(len(a), len(b)) - sum(a[i].traffic == b[j].traffic for i, j in pairs)
    if (slack := min(stray, MOST_CELLS // (2 * len(a) + 1))) > FIRST_SLACK:
        pairs = _best_in_band(*columns, slack)

    partner = dict(pairs)
    unpaired: dict[Hashable, list[int]] = {}
    for j in sorted(set(range(len(b))) - set(partner.values()), reverse=True):
        unpaired.setdefault((b[j].name, b[j].traffic), []).append(j)
    for i, one in enumerate(a):
        if i not in partner and one.traffic is not None and unpaired.get((one.name, one.traffic)):
            partner[i] = unpaired[one.name, one.traffic].pop()
    added = sorted((j for indices in unpaired.values() for j in indices), reverse=True)
    in_order = dict(pairs)
    aligned: list[tuple[int | None, int | None]] = []
    for i in range(len(a)):
        while added and added[-1] < in_order.get(i, 0):
            aligned.append((None, added.pop()))
        aligned.append((i, partner.get(i)))
    return aligned + [(None, j) for j in reversed(added)]
