"""What the page and the Perfetto trace of a whole run are made of. These names may change."""

from dataclasses import dataclass
from typing import Any

from . import _core
from ._core import Device, TensorSpec
from ._ops.ttnn_code import ttnn_code
from ._results.result_parts import UnmodelledOp
from ._results.results import Analysis, OpResult
from ._results.tables import _row_of
from ._runs.gain_ranges import cover_miss
from ._runs.op_set import OpSet, _times_of

__all__ = [
    "HeldTensor",
    "Lane",
    "LaneCall",
    "Script",
    "cover_miss",
    "held_tensors",
    "lanes_of",
    "script_of",
    "table_row",
    "ttnn_code",
]


@dataclass
class LaneCall:
    """One call, with what places it in time."""

    call: int  # An index into `OpSet.calls`.
    name: str
    id: int | None
    source: str | None
    node: int | None  # An index into `Analysis.ops`, which goes on into `Analysis.unmodelled`.
    measured_ns: float | None
    predicted_ns: float | None
    gap_ns: float  # Before it: measured, or modelled where the total's gaps are.
    overlap_ns: float  # By how much it starts before the earlier calls have ended.
    visible: float  # The share of it that no earlier call overlaps.
    l1_bytes: int | None


@dataclass
class Lane:
    """The calls of one chip in their order, or those of the run as its total counts them."""

    chip: int | None
    calls: list[LaneCall]
    signposts: list[tuple[int, str]]  # Each with the position of the call that follows it.


@dataclass
class HeldTensor:
    """A buffer in L1 or DRAM. Its calls are indices into `OpSet.calls`."""

    spec: TensorSpec
    chip: int
    bytes: int  # Of its fullest core in L1, or of all the banks in DRAM.
    first: int
    last: int
    producer: int | None
    first_user: int | None
    name: str | None  # The script's own for it.
    source: str | None  # Where it is made.


@dataclass
class Script:
    """What a run's graph tells of its script."""

    sites: list[tuple[str, str]]  # The `file:line` and the text of each call of ttnn.
    l1_bytes: int | None  # What its device offers of each core.


for _class in (LaneCall, Lane, HeldTensor):
    _core.register_dataclass(_class)


def lanes_of(ops: OpSet, analysis: Analysis) -> list[Lane]:
    """The run's lane, and then one for each chip. `analysis` is that of `ops`."""
    position_of = {ops._index(op): position for position, op in enumerate(analysis.ops)}
    results = {node: analysis.ops[position] for node, position in position_of.items()}
    lanes: list[Lane] = ops._set.lanes([_times_of(results.get(node)) for node in range(len(ops))])
    failed = len(ops) - len(analysis.ops)
    for call in (call for lane in lanes for call in lane.calls if failed):
        if call.node is not None:
            call.node = position_of.get(call.node) if call.node < len(ops) else call.node - failed
    return lanes


def held_tensors(ops: OpSet, device: Device) -> list[HeldTensor]:
    """Those of the part of the run that was taken. In a report, each lives while it is in use."""
    return ops._set.held_tensors(device)


def script_of(ops: OpSet) -> Script:
    return Script(*ops._set.script_facts())


def table_row(op: OpResult | UnmodelledOp) -> dict[str, Any]:
    """As in `npe.op_table`, which leaves out the ops that the run does not wait for."""
    return _row_of(op, None)
