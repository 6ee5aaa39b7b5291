"""A run's total, and each op's part in it. docs/runs.md defines them."""

from dataclasses import dataclass, replace

WHOLE_RUN = "the whole run"
SELECTED = ", and only the selected ops"


@dataclass
class RunShare:
    """An op's part in its run's total, in which chips and overlapping ops run side by side."""

    calls: int  # One launch on several chips is one call.
    weight: float  # The calls, less the parts of them that nobody waits for.
    measured_ns: float | None
    gaps_ns: float | None  # Before its calls.
    unmeasured_calls: int


@dataclass
class RunCall:
    """One launch of a device op, on all its chips."""

    name: str
    op: int | None  # An index into `Analysis.ops`.
    unmodelled: int | None  # Or into `Analysis.unmodelled`.
    id: int | None
    measured_ns: float | None
    predicted_ns: float | None
    gap_ns: float | None
    source: str | None  # As `file:line`, where a graph tells.


@dataclass
class ChipTime:
    """How long one chip is busy."""

    chip: int
    calls: int
    time_ns: float
    gaps_ns: float  # The measured ones.


@dataclass
class RunTotal:
    """The time that a run's user waits."""

    taken: str  # Which part of the run, in words.
    target: str | None  # A report's chip and release of ttnn.
    measured_ns: float | None
    predicted_ns: float
    gaps_ns: float
    gaps_are_modelled: bool
    is_replay: bool  # All its calls are of Metal traces.
    modelled_pct: float
    other_ns: float  # Of the calls that belong to no listed op.
    left_out_ns: float  # Of calls outside the part that was taken, which may be no warm-up.
    peak_l1_bytes: int | None  # Of all tensors on one core, where a graph tells.
    peak_l1_source: str | None
    chips: int
    chip_times: list[ChipTime]
    findings: list[str]
    problems: list[str]  # Why the total may be too short.
    calls: list[RunCall]
    range_ns: list[float] | None = None  # Of `predicted_ns`, unless that is only a floor.
    floor_ns: float = 0  # Within it, of the calls with neither a model nor a measurement.

    @property
    def is_selection(self) -> bool:
        return self.taken.endswith(SELECTED)

    @property
    def untimed_calls(self) -> list[RunCall]:
        """Those with neither a model nor a measurement. If there are any, the total is a floor."""
        return [call for call in self.calls if call.predicted_ns is None]

    @property
    def untraced_ns(self) -> float:
        """Within the total: the rows of a traced run's report that have no trace."""
        return 0 if self.is_selection else self.other_ns

    def _unmodelled_ids(self) -> dict[int | None, int | None]:
        """The id of each unmodelled op's first call, by the op's index."""
        return {call.unmodelled: call.id for call in reversed(self.calls)}

    def _calls_of(self, ops: list[int], unmodelled: list[int]) -> list[RunCall]:
        """Those of the kept ops, by their new indices."""
        new: list[dict[int | None, int]] = [
            {old: index for index, old in enumerate(kept)} for kept in (ops, unmodelled)
        ]
        return [
            replace(call, op=new[0].get(call.op), unmodelled=new[1].get(call.unmodelled))
            for call in self.calls
            if call.op in new[0] or call.unmodelled in new[1]
        ]
