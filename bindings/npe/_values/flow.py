"""A run's calls, and the tensors between them. C++ makes them."""

from dataclasses import dataclass

from .._core import TensorSpec, register_dataclass


@dataclass(frozen=True)
class Edge:
    """One input of a call: its index in `OpSet.tensors`, and whether that is known or inferred."""

    tensor: int
    is_known: bool


@dataclass(frozen=True)
class Call:
    """One launch of an op on one chip, with what was measured of it."""

    name: str
    chip: int
    id: int | None  # The profiler's. A call on the host has none.
    report_row: int | None
    metal_trace_id: int | None  # Of a replay: its trace times 2^32, plus its session.
    inputs: list[Edge]
    outputs: list[int]
    kernel_ns: float | None
    gap_ns: float | None  # Since the call before it on its chip.
    host_ns: float | None
    host_start: float | None  # The calls of one launch on several chips share it.
    source: str | None  # As `file:line`, where a graph tells.
    l1_bytes: int | None  # Of all tensors on one core as it runs, likewise.


@dataclass(frozen=True)
class RunTensor:
    """A tensor of a run. It lives from its producer to its last user, which index `OpSet.calls`."""

    spec: TensorSpec
    producer: int | None  # None for weights, and for the run's inputs.
    users: list[int]
    alias_of: int | None  # The tensor that its producer updated in place.
    freed_before: int | None  # The first call after it is freed, where known.


for _class in (Edge, Call, RunTensor):
    register_dataclass(_class)
