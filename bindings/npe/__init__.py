"""libnpe: why a Tenstorrent op is slow, from its NoC trace. Only the names here are public."""

from ._analyze import Optimum, analyze, optimize, whatif
from ._bench import BenchPoint, bench
from ._change import Change
from ._diff import OpDiff, diff
from ._sweep import sweep
from ._devices import devices
from ._errors import DeviceError, Error, InputError, OutputError, SimulationError
from ._program import Bank, Buffer, Kernel, Program, Tile
from ._results import (
    TRANSFER_KINDS,
    Advice,
    Findings,
    PathShare,
    Analysis,
    Bottleneck,
    Chip,
    DelaySummary,
    DramChannel,
    EthernetLink,
    Link,
    NocUsage,
    OpError,
    OpResult,
    OpWarning,
    Processor,
    ReportTimes,
    SizeCount,
    Zone,
    load_results,
)

__version__ = "0.1.0"

__all__ = [
    "TRANSFER_KINDS", "Advice", "Findings", "PathShare", "Change", "OpDiff", "diff", "sweep", "Optimum", "optimize", "whatif",
    "Analysis",
    "Bank",
    "BenchPoint",
    "Bottleneck",
    "Buffer",
    "Chip",
    "DelaySummary",
    "DeviceError",
    "DramChannel",
    "Error",
    "EthernetLink",
    "InputError",
    "Kernel",
    "Link",
    "NocUsage",
    "OpError",
    "OpResult",
    "OpWarning",
    "OutputError",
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
    "load_results",
]
