"""libnpe: why a Tenstorrent op is slow, from its NoC trace. Only the names here are public."""

import importlib
from typing import TYPE_CHECKING

from ._analyze import Optimum, analyze, optimize, whatif
from ._change import Change
from ._devices import devices
from ._errors import DeviceError, Error, InputError, OutputError, SimulationError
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

# Importing these only when they are used saves a short `npe analyze` a tenth of its time.
_LATER = {
    "_bench": ("BenchPoint", "bench"),
    "_diff": ("OpDiff", "diff"),
    "_program": ("Bank", "Buffer", "Kernel", "Program", "Tile"),
    "_sweep": ("sweep",),
}
if TYPE_CHECKING:
    from ._bench import BenchPoint, bench
    from ._diff import OpDiff, diff
    from ._program import Bank, Buffer, Kernel, Program, Tile
    from ._sweep import sweep
else:

    def __getattr__(name):
        for module, names in _LATER.items():
            if name in names:
                return getattr(importlib.import_module(f".{module}", __name__), name)
        raise AttributeError(f"module 'npe' has no attribute '{name}'")

    def __dir__():
        return __all__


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
