"""What a result is made of. docs/results.md has the fields."""

from dataclasses import dataclass, field
from typing import Literal

from .._values.change import Change
from .run_total import RunShare

Port = Literal["in", "out", "east", "south", "west", "north"]


@dataclass
class NocUsage:
    """Means over one NoC's links and ports."""

    noc: int
    link_util_pct: float
    link_demand_pct: float
    max_link_util_pct: float
    multicast_link_util_pct: float
    niu_util_pct: float
    niu_demand_pct: float


@dataclass
class Link:
    """A link between routers, or one direction of a tile's NIU."""

    name: str
    device: int
    x: int
    y: int
    noc: int
    port: Port
    util_pct: float
    demand_pct: float
    contended_cycles: int


@dataclass
class DramChannel:
    """One channel's traffic, and its share of the peak rate."""

    device: int
    channel: int
    controller: int
    read_bytes: int
    written_bytes: int
    util_pct: float
    demand_pct: float
    reading_pct: float | None = None
    writing_pct: float | None = None
    turning_pct: float | None = None
    refreshing_pct: float | None = None
    idle_pct: float | None = None


@dataclass
class EthernetLink:
    """One direction of a link between two chips."""

    name: str
    device: int
    x: int
    y: int
    to_device: int
    to_x: int
    to_y: int
    packets: int
    bytes: int
    util_pct: float
    contended_cycles: int
    router_util_pct: float | None = None


@dataclass
class Processor:
    """Where one processor's time went."""

    device: int
    x: int
    y: int
    proc: str
    start: int
    measured_end: int | None
    predicted_end: int
    transfers: int
    bytes: int
    issuing_cycles: int
    waiting_cycles: int
    computing_cycles: int


@dataclass
class Zone:
    """Time in one profiler zone, summed over processors."""

    name: str
    count: int
    measured_cycles: int | None
    predicted_cycles: int
    issuing_cycles: int
    waiting_cycles: int
    computing_cycles: int


@dataclass
class Chip:
    """One chip's part of an op."""

    device: int
    first_timestamp: int | None
    start: int
    measured_cycles: int | None
    predicted_cycles: int
    congestion_free_cycles: int
    active_cycles: int
    dram_bytes: int
    dram_util_pct: float | None
    nocs: list[NocUsage]


@dataclass
class Bottleneck:
    """What limits an op."""

    kind: Literal["link", "dram", "endpoint", "ethernet", "issue", "latency", "compute"]
    where: str
    util_pct: float | None
    binds_alone: bool | None = None  # False if twice its speed would gain little.
    also_kind: str | None = None  # Then what binds together with it, if anything does.
    also_where: str | None = None

    def _summary(self) -> tuple[str, str]:
        """The kinds and the places, for a table."""
        if self.also_kind:
            return f"{self.kind} + {self.also_kind}", f"{self.where} + {self.also_where}"
        return ("nothing single", "") if self.binds_alone is False else (self.kind, self.where)


@dataclass
class SizeCount:
    """How many transfers have one size."""

    bytes: int
    count: int


@dataclass
class DelaySummary:
    """How much longer transfers took than alone on an idle chip."""

    mean_cycles: float
    median_cycles: int
    p99_cycles: int
    max_cycles: int


@dataclass
class OpWarning:
    """A fault of the input that may bear on the result."""

    code: str
    message: str


@dataclass
class OpError:
    """An op that could not be analysed."""

    file: str
    message: str


@dataclass
class TensorFacts:
    """A tensor of a report's row."""

    shape: list[int]
    dtype: str
    layout: str
    memory: str  # Such as "dram" or "l1 height".

    def __str__(self) -> str:
        shape = list(self.shape)
        while len(shape) > 2 and shape[0] == 1:
            del shape[0]
        layout = " row_major" * (self.layout != "tile")
        return f"[{'x'.join(map(str, shape))}] {self.dtype}{layout} {self.memory}"


@dataclass
class OpFacts:
    """What a report's rows say of an op, whether it has a model or not."""

    title: str
    inputs: list[TensorFacts]
    outputs: list[TensorFacts]
    fidelity: str | None
    cores: int | None
    dram_pct: float | None  # Of the peak, over the measured time where there is one.
    math_pct: float | None  # Likewise, of the peak of the cores that multiply.
    padding_pct: float  # Of its output.
    is_conversion: bool  # It changes only a layout, a memory or a type.


@dataclass
class UnmodelledOp:
    """Equal rows of an ops report, for which there is no model."""

    name: str
    report_rows: list[int]
    reason: str
    kernel_ns: float | None  # The mean of theirs.
    facts: OpFacts | None = field(default=None, compare=False)
    share: RunShare | None = field(default=None, compare=False)
    floor_ns: float | None = None  # It cannot move its tensors' bytes faster.

    @property
    def calls(self) -> int:
        return self.share.calls if self.share else len(self.report_rows)

    @property
    def total_us(self) -> float:
        """Its part in the run's total."""
        if self.share:
            floor_ns = self.share.weight * (self.floor_ns or 0)
            return (self.share.measured_ns or floor_ns) / 1000
        return self.calls * (self.kernel_ns or self.floor_ns or 0) / 1000


@dataclass
class ReportTimes:
    """An op's times in tt-metal's ops report: the longest among its chips."""

    kernel_ns: float | None
    host_ns: float | None
    all_rows_ns: float | None = None  # The kernel time of all equal rows.


@dataclass
class PathShare:
    """The critical path's cycles of one kind."""

    kind: str
    where: str
    cycles: int


@dataclass
class Advice:
    """A change, and what simulating it gained."""

    text: str
    flags: str
    predicted_cycles: int
    speedup: float
    is_lower_bound: bool
    speedup_range: list[float] | None = None
    untraced_speedup: float | None = None  # Without the profiler's cost, before and after.

    @property
    def change(self) -> Change:
        return Change.from_flags(self.flags)


@dataclass
class Findings:
    """When the bottleneck bites, the critical path, and what would help."""

    start: int | None
    end: int | None
    zone: str | None
    critical_path: list[PathShare]
    advice: list[Advice]
    changes_tried: int
    advice_withheld: str | None = None  # The code of the warning that is the reason.
    tried_on_pct: float | None = None  # Of a long op, if only its start was simulated for advice.


@dataclass
class CarriedRead:
    """A write, and the latest read whose data it carries, as rows of `OpResult.transfers`."""

    write: int
    read: int
