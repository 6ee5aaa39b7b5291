"""libnpe: why a Tenstorrent op is slow, from its NoC trace. Only the names here are public."""

from ._analyze import Optimum, analyze, optimize, whatif
from ._bench import BenchPoint, bench
from ._change import Change
from ._devices import devices
from ._diff import OpDiff, diff
from ._errors import DeviceError, Error, InputError, OutputError, SimulationError
from ._program import Bank, Buffer, Kernel, Program, Tile
from ._results import (
    TRANSFER_KINDS,
    Advice,
    Analysis,
    Bottleneck,
    Chip,
    DelaySummary,
    DramChannel,
    EthernetLink,
    Findings,
    Link,
    NocUsage,
    OpError,
    OpResult,
    OpWarning,
    PathShare,
    Processor,
    ReportTimes,
    SizeCount,
    Zone,
    load_results,
)
from ._sweep import sweep

__version__ = "0.1.0"

__all__ = [
    "TRANSFER_KINDS",
    "Advice",
    "Analysis",
    "Bank",
    "BenchPoint",
    "Bottleneck",
    "Buffer",
    "Change",
    "Chip",
    "DelaySummary",
    "DeviceError",
    "DramChannel",
    "Error",
    "EthernetLink",
    "Findings",
    "InputError",
    "Kernel",
    "Link",
    "NocUsage",
    "OpDiff",
    "OpError",
    "OpResult",
    "OpWarning",
    "Optimum",
    "OutputError",
    "PathShare",
    "Processor",
    "Program",
    "ReportTimes",
    "SimulationError",
    "SizeCount",
    "Tile",
    "Zone",
    "analyze",
    "bench",
    "devices",
    "diff",
    "load_results",
    "optimize",
    "sweep",
    "whatif",
]
