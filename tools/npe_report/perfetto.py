"""A whole run for Perfetto: the page's timeline, with each op's simulated kernels below it."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import npe

from .listing import op_figures
from .memory import LaneMemory, RunMemory, bytes_by_call
from .repeats import Repeat
from .timeline import Lane, Timeline
from .wording import lane_name

Event = dict[str, Any]
# The simulated kernels' chips and processors have lower numbers.
FIRST_PROCESS, FIRST_THREAD = 2048, 1 << 30


class _LaneEvents:
    """`figures` are those of the timeline's ops, as the lane's chip has them."""

    def __init__(self, process: int, lane: Lane, figures: list[dict[str, Any]]) -> None:
        self._process, self._lane, self._figures = process, lane, figures
        self._tracks: dict[str, int] = {}
        # Whole nanoseconds, so that rounding cannot make slices overlap.
        self._spans_ns = [
            (round(start_ns), round(start_ns + call.time_ns))
            for start_ns, call in zip(lane.starts_ns(), lane.calls, strict=True)
        ]

    def _on_track(self, track: str, event: Event) -> Iterator[Event]:
        is_new = track not in self._tracks
        number = self._tracks.setdefault(track, len(self._tracks))
        place = {"pid": self._process, "tid": FIRST_THREAD + (self._process << 10) + number}
        if is_new:
            yield {"ph": "M", "name": "thread_name", "args": {"name": track}} | place
        yield event | place

    def _slice(
        self, track: str, kind: str, name: str, span_ns: tuple[int, int], **facts: object
    ) -> Iterator[Event]:
        times = {"ts": span_ns[0] / 1000, "dur": (span_ns[1] - span_ns[0]) / 1000}
        facts = {key: value for key, value in facts.items() if value is not None}
        return self._on_track(track, {"ph": "X", "cat": kind, "name": name, "args": facts} | times)

    def signposts(self) -> Iterator[Event]:
        starts_ns = [*(start for start, _ in self._spans_ns), max(e for _, e in self._spans_ns)]
        for position, name in self._lane.signposts:
            mark = {"ph": "i", "s": "t", "cat": "signpost", "name": name}
            yield from self._on_track("signposts", mark | {"ts": starts_ns[position] / 1000})

    def repeats(self, repeats: list[Repeat], offset: int = 0) -> Iterator[Event]:
        for repeat in repeats:
            for turn in range(repeat.times if repeat.period > 1 else 0):
                first = offset + repeat.first + turn * repeat.period
                span_ns = self._spans_ns[first][0], self._spans_ns[first + repeat.period - 1][1]
                name = f"round {turn + 1} of {repeat.times}"
                yield from self._slice("repeats", "repeat", name, span_ns, calls=repeat.period)
                yield from self.repeats(repeat.inner, first)

    def calls(self) -> Iterator[Event]:
        busy_until_ns: list[int] = []  # Calls that overlap each take the first track that is free.
        for call, span_ns in zip(self._lane.calls, self._spans_ns, strict=True):
            figures = self._figures[call.op]
            if call.gap_ns and busy_until_ns:
                yield from self._slice("calls", "gap", "gap", (max(busy_until_ns), span_ns[0]))
            free = (row for row, end_ns in enumerate(busy_until_ns) if end_ns <= span_ns[0])
            row = next(free, len(busy_until_ns))
            busy_until_ns[row : row + 1] = [span_ns[1]]
            facts = {key: figures[key] for key in ("tensors", "bound_by", "dram_pct", "math_pct")}
            facts |= {"id": call.recorded.id, "source": call.source}
            facts["time"] = "measured" if call.is_measured else "predicted"
            beside = f", overlapping ({row})" * bool(row)
            yield from self._slice(f"calls{beside}", "call", figures["title"], span_ns, **facts)
            # Perfetto chooses a slice's colour by its name.
            yield from self._slice(f"bound by{beside}", "bound", figures["bound_by"], span_ns)

    def _counter(self, name: str, unit: str, values: dict[int, float]) -> Iterator[Event]:
        shown = None
        for time_ns, value in sorted(values.items()):
            if value != shown:
                event = {"ph": "C", "name": name, "pid": self._process, "ts": time_ns / 1000}
                yield event | {"args": {unit: (shown := value)}}

    def loads(self) -> Iterator[Event]:
        for name, key in (("DRAM use", "dram_pct"), ("Busiest link", "max_link_util_pct")):
            values: dict[int, float] = {end_ns: 0 for _, end_ns in self._spans_ns}
            for call, (start_ns, _) in zip(self._lane.calls, self._spans_ns, strict=True):
                values[start_ns] = self._figures[call.op][key] or 0
            yield from self._counter(name, "%", values)

    def memory(self, memory: LaneMemory, is_known: bool) -> Iterator[Event]:
        starts_ns = [start_ns for start_ns, _ in self._spans_ns]
        for name, uses in (("L1 of a core", memory.l1), ("DRAM held", memory.dram)):
            values = zip(starts_ns, bytes_by_call(uses, len(starts_ns)), strict=True)
            yield from self._counter(name + ", inferred" * (not is_known), "bytes", dict(values))


def _run_events(timeline: Timeline, memory: RunMemory) -> Iterator[Event]:
    figures = [*map(op_figures, timeline.ops)]
    for number, lane in enumerate(lane for lane in timeline.lanes if lane.calls):
        process = FIRST_PROCESS + number
        name = "run" if lane is timeline.run else f"run, {lane_name(lane.chips)}"
        yield {"ph": "M", "name": "process_name", "pid": process, "args": {"name": name}}
        order = {"sort_index": number - len(timeline.lanes)}
        yield {"ph": "M", "name": "process_sort_index", "pid": process, "args": order}
        chip = None if lane is timeline.run else lane.chips[0]
        events = _LaneEvents(process, lane, [one | one["by_chip"].get(chip, {}) for one in figures])
        for part in (
            events.signposts(),
            events.repeats(lane.repeats),
            events.calls(),
            events.loads(),
        ):
            yield from part
        for own, held in zip(timeline.chips, memory.lanes, strict=False):
            yield from events.memory(held, memory.is_known) if own is lane else ()


def write_run_trace(
    path: str,
    ops: npe.OpSet,
    analysis: npe.Analysis,
    run_of: Callable[[int, npe.OpResult], npe.Run],
) -> None:
    """Each op's kernels come once, at its first call. `run_of` also gets how many are done."""
    timeline = Timeline(ops, analysis)
    first_ns: dict[int, float] = {}
    for lane in timeline.lanes:
        for call, start_ns in zip(lane.calls, lane.starts_ns(), strict=True):
            first_ns.setdefault(call.op, start_ns)
    order = sorted(range(len(analysis.ops)), key=lambda op: first_ns.get(op, math.inf))
    npe.write_perfetto(
        path,
        (run_of(done, analysis.ops[op]) for done, op in enumerate(order)),
        earliest_ns=[first_ns.get(op, 0) for op in order],
        events=_run_events(timeline, RunMemory(ops, analysis, timeline)),
    )
