"""A run's calls in their order, chip by chip, with the times that the command gives them."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

import npe
from npe import views

from .repeats import Repeat, find_repeats
from .wording import lane_name

# Over all chips. Each takes about a kilobyte here, and as much again in the browser.
MOST_CALLS = 300_000


@dataclass(frozen=True)
class TimedCall:
    """Equal for two chips that do the same at the same time."""

    op: int  # An index into `Timeline.ops`.
    source: str | None
    time_ns: float
    is_measured: bool
    gap_ns: float  # Before it.
    overlap_ns: float  # By how much it starts before the earlier calls have ended.
    visible: float  # The share of it that no earlier call overlaps.
    recorded: views.LaneCall = field(compare=False)


@dataclass
class Lane:
    chips: list[int]
    calls: list[TimedCall]
    signposts: list[tuple[int, str]]  # Each with the position of the call that follows it.
    repeats: list[Repeat] = field(default_factory=list)

    def starts_ns(self) -> Iterator[float]:
        busy_until_ns = 0.0
        for call in self.calls:
            yield busy_until_ns + call.gap_ns - call.overlap_ns
            busy_until_ns += call.gap_ns + call.visible * call.time_ns


class Timeline:
    """`run` has the calls as the total counts them. Chips that do the same share a lane in
    `chips`, and if all of them do what the run does, that lane is `run` itself. A run that is too
    long has no calls here."""

    def __init__(self, ops: npe.OpSet, analysis: npe.Analysis) -> None:
        # Those that the analysis lacks follow it, one for each name.
        self.ops: list[npe.OpResult | npe.UnmodelledOp]
        self.ops = [*analysis.ops, *(analysis.unmodelled or [])]
        self._is_changed = any(op.baseline_cycles is not None for op in analysis.ops)
        self._unlisted: dict[str, int] = {}
        chip_times = analysis.run.chip_times if analysis.run else []
        is_too_long = sum(chip.calls for chip in chip_times) > MOST_CALLS
        lanes = [views.Lane(None, [], [])] if is_too_long else views.lanes_of(ops, analysis)
        self.run, *each = map(self._lane, lanes)
        by_calls: dict[tuple[TimedCall, ...], Lane] = {}
        for lane in each:
            first = by_calls.setdefault(tuple(lane.calls), lane)
            first.chips += lane.chips if first is not lane else []
        self.chips = list(by_calls.values())
        self.run.chips = sorted(chip for lane in self.chips for chip in lane.chips)
        if [lane.calls for lane in self.chips] == [self.run.calls]:
            self.run = self.chips[0]
        likenesses = [*map(_likeness, self.ops)]
        for lane in self.lanes:
            lane.repeats = find_repeats([(likenesses[one.op], one.source) for one in lane.calls])

    @property
    def lanes(self) -> list[Lane]:
        return [self.run, *(lane for lane in self.chips if lane is not self.run)]

    def _lane(self, lane: views.Lane) -> Lane:
        calls = [self._timed(call, lane.chip) for call in lane.calls]
        return Lane([] if lane.chip is None else [lane.chip], calls, lane.signposts)

    def _position_of(self, call: views.LaneCall) -> int:
        if call.node is not None:
            return call.node
        if call.name not in self._unlisted:
            self._unlisted[call.name] = len(self.ops)
            reason = "it has no trace, or could not be read"
            self.ops.append(npe.UnmodelledOp(call.name, [], reason, None))
        return self._unlisted[call.name]

    def _timed(self, call: views.LaneCall, chip: int | None) -> TimedCall:
        position = self._position_of(call)
        op = self.ops[position]
        if isinstance(op, npe.OpResult):
            is_measured = call.measured_ns is not None and not self._is_changed
            time_ns = call.measured_ns if is_measured else call.predicted_ns
            if not is_measured and chip is not None and (own := own_part(op, chip)):
                time_ns = own.predicted_cycles / op.clock_ghz
        else:
            is_measured = call.measured_ns is not None
            time_ns = call.measured_ns if is_measured else op.floor_ns
        placing = call.gap_ns, call.overlap_ns, call.visible
        return TimedCall(position, call.source, time_ns or 0, is_measured, *placing, call)


def own_part(op: npe.OpResult, chip: int) -> npe.Chip | None:
    """Of an op that was traced on several chips. A model's chips are not those of the run."""
    is_traced_on_several = len(op.files) > 1 and not op.report_rows
    return (
        next((one for one in op.chips if one.device == chip), None)
        if is_traced_on_several
        else None
    )


def _likeness(op: npe.OpResult | npe.UnmodelledOp) -> Hashable:
    """Equal for the same call of two layers, though each traced call is an op of its own."""
    if op.facts:
        return op.facts.title, *map(str, [*op.facts.inputs, *op.facts.outputs])
    return op.name, getattr(op, "transfer_bytes", None)


def timeline_data(timeline: Timeline) -> dict[str, Any]:
    """In columns, which are half as long as rows. The first lane is the run's."""
    sources = dict.fromkeys(call.source for lane in timeline.lanes for call in lane.calls)
    numbers = {source: number for number, source in enumerate(sources)}

    def lane_data(lane: Lane) -> dict[str, Any]:
        names = ("op", "time_ns", "is_measured", "gap_ns", "overlap_ns", "visible")
        columns = {name: [getattr(call, name) for call in lane.calls] for name in names}
        columns["id"] = [call.recorded.id for call in lane.calls]
        columns["source"] = [numbers[call.source] for call in lane.calls]
        return vars(lane) | {"name": lane_name(lane.chips), "calls": columns}

    return {"sources": list(sources), "lanes": [*map(lane_data, timeline.lanes)]}
