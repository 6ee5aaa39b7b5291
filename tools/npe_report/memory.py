"""What holds L1 and DRAM at each call of a run."""

import functools
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import npe
from npe import views

from .timeline import Lane, Timeline

UNNAMED = "Buffers that ttnn keeps for itself"


@dataclass(frozen=True)
class Holder:
    """Tensors that are alike, such as the same weights of each layer."""

    label: str
    name: str | None = None
    source: str | None = None
    made_by: int | None = None  # These two index `Timeline.ops`.
    read_by: int | None = None


class Use(NamedTuple):
    holder: int
    bytes: int
    first: int  # The positions of two calls of its lane, which both count.
    last: int


@dataclass
class LaneMemory:
    l1: list[Use] = field(default_factory=list)  # Of the fullest core.
    dram: list[Use] = field(default_factory=list)


def bytes_by_call(uses: list[Use], calls: int) -> list[int]:
    changes = [0] * (calls + 1)
    for use in uses:
        changes[use.first] += use.bytes
        changes[use.last + 1] -= use.bytes
    return [*accumulate(changes[:-1])]


def _label(spec: npe.TensorSpec) -> str:
    memory = spec.memory
    sharding = f" {memory['layout']}" * (memory["layout"] != "interleaved")
    return str(npe.TensorFacts(spec.shape, spec.dtype, spec.layout, memory["buffer"] + sharding))


def _device_of(ops: npe.OpSet, analysis: npe.Analysis) -> npe.Device | None:
    if model := ops.is_modelled and next((one.op for one in ops.ops if one.op), None):
        return model.target.device
    target = analysis.run and analysis.run.target
    name = analysis.ops[0].device if analysis.ops else (target or "").partition(" ")[0]
    return npe.Device(name) if name in npe.devices() else None


def _unnamed_l1_bytes(lane: Lane, uses: list[Use]) -> Iterator[int]:
    """For each call, what ttnn's allocator held beyond the tensors that the graph names."""
    unnamed = held = 0
    for call, named in zip(lane.calls, bytes_by_call(uses, len(lane.calls)), strict=True):
        # A call's figure is the most since the call before, so it may be only that call's again.
        counted = call.recorded.l1_bytes or 0
        rest = max(0, counted - named)
        unnamed = min(unnamed, rest) if counted <= held else rest
        held = named + unnamed
        yield unnamed


class RunMemory:
    """`lanes` go with `timeline.chips`."""

    def __init__(self, ops: npe.OpSet, analysis: npe.Analysis, timeline: Timeline) -> None:
        self._holders: dict[Holder, int] = {}
        self._label = functools.cache(_label)
        device = _device_of(ops, analysis)
        tensors = views.held_tensors(ops, device) if device and timeline.chips else []
        self.l1_bytes = views.script_of(ops).l1_bytes or (device and device.constant("l1_op_bytes"))
        # Only a graph tells which tensor is which, and when it is freed.
        self.is_known = bool(analysis.run and analysis.run.peak_l1_bytes is not None)
        self.lanes = [self._of_lane(lane, tensors) for lane in timeline.chips] if tensors else []

    @property
    def holders(self) -> list[Holder]:
        return list(self._holders)

    def _number_of(self, holder: Holder) -> int:
        return self._holders.setdefault(holder, len(self._holders))

    def _of_lane(self, lane: Lane, tensors: list[views.HeldTensor]) -> LaneMemory:
        memory, calls = LaneMemory(), [call.recorded.call for call in lane.calls]
        op_of: dict[int | None, int] = {call.recorded.call: call.op for call in lane.calls}
        for one in (one for one in tensors if one.chip == lane.chips[0] and one.bytes):
            first, last = bisect_left(calls, one.first), bisect_right(calls, one.last) - 1
            if first > last:
                continue
            users = op_of.get(one.producer), op_of.get(one.first_user)
            holder = self._number_of(Holder(self._label(one.spec), one.name, one.source, *users))
            is_l1 = one.spec.memory["buffer"] == "l1"
            (memory.l1 if is_l1 else memory.dram).append(Use(holder, one.bytes, first, last))
        position = 0
        for size, equal in groupby(list(_unnamed_l1_bytes(lane, memory.l1))):
            first, position = position, position + len(list(equal))
            if size:
                memory.l1.append(Use(self._number_of(Holder(UNNAMED)), size, first, position - 1))
        return memory

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("is_known", "l1_bytes", "holders", "lanes")}
