"""What the search in C++ gives. libnpe/include/npe/plan.hpp describes each field."""

from dataclasses import dataclass

from .._core import Op, TensorSpec, register_dataclass
from .._results.result_parts import OpWarning
from .._results.run_total import RunTotal
from .._values.change import Change
from .plan import Handover, L1Use, Rewrite


@dataclass(frozen=True)
class CallArgument:
    key: str
    text: str


@dataclass(frozen=True)
class CallSite:
    key: str
    function: str
    source: str
    code: str
    target: str
    arguments: list[CallArgument]
    memory_key: str | None
    caller: str
    other_sites: int


@dataclass(frozen=True)
class PlannedCall:
    role: str
    site: CallSite | None
    result: TensorSpec | None
    chained_key: str


@dataclass(frozen=True)
class PlannedInput:
    before: TensorSpec
    after: TensorSpec
    call: int
    key: str
    arrival: str
    is_freed: bool
    is_inferred: bool


@dataclass(frozen=True)
class PlanEntry:
    name: str
    source: str | None
    calls: list[PlannedCall]
    replaced: list[list[int]]
    count: int
    before: Op | None
    after: Op | None
    change: Change
    steps: list[str]
    is_conversion: bool
    inputs: list[PlannedInput]
    output: TensorSpec | None
    stored: TensorSpec | None
    time_ns: float
    is_measured: bool
    planned_ns: float
    planned_range_ns: list[float]
    conversion_ns: float
    added_gaps_ns: float


@dataclass(frozen=True)
class RunPlan:
    run: RunTotal
    total_ns: float
    unmodelled_ns: float
    entries: list[PlanEntry]
    rewrites: list[Rewrite]
    warnings: list[OpWarning]
    sites: int
    searched: int
    not_understood: int
    handovers: list[Handover]
    l1_uses: list[L1Use]
    l1_bytes: int
    is_alone: bool


for _class in (CallArgument, CallSite, PlannedCall, PlannedInput, PlanEntry, RunPlan):
    register_dataclass(_class)
