"""libnpe: how long a Tenstorrent op takes, and why. Only the names here are public."""

import importlib
from typing import TYPE_CHECKING

from . import files
from ._analyze import Optimum, analyze, load, optimize, plan, whatif
from ._change import Change
from ._core import Device, FrozenProgram, Run, Trace, read_trace, reconstruct
from ._devices import config_text, devices
from ._errors import DeviceError, Error, InputError, OutputError, SimulationError
from ._op_set import OpSet
from ._pipeline import apply, simulate
from ._result_parts import (
    Advice,
    Bottleneck,
    CarriedRead,
    Chip,
    DelaySummary,
    DramChannel,
    EthernetLink,
    Findings,
    Link,
    NocUsage,
    OpError,
    OpWarning,
    PathShare,
    Processor,
    ReportTimes,
    SizeCount,
    UnmodelledOp,
    Zone,
)
from ._results import TRANSFER_KINDS, Analysis, OpResult
from ._saved_results import load_results

# Importing these only when they are used saves a short `npe analyze` a tenth of its time.
_LATER = {
    "_bench": ("BenchPoint", "Saturation", "bench", "find_saturation"),
    "_network": ("Completion", "Network", "Page"),
    "_calibrate": ("Calibrator", "Fit"),
    "_diff": ("Comparison", "OpDiff", "diff"),
    "_plan": ("Plan", "PlannedOp"),
    "_perfetto": ("write_perfetto",),
    "_program": ("Bank", "Buffer", "Kernel", "Program", "Tile"),
    "_sweep": ("sweep", "sweep_bench"),
    "_validate": ("Score", "ScoreSummary", "Validation", "validate"),
}
if TYPE_CHECKING:
    from . import ops
    from ._bench import BenchPoint, Saturation, bench, find_saturation
    from ._calibrate import Calibrator, Fit
    from ._diff import Comparison, OpDiff, diff
    from ._network import Completion, Network, Page
    from ._perfetto import write_perfetto
    from ._plan import Plan, PlannedOp
    from ._program import Bank, Buffer, Kernel, Program, Tile
    from ._sweep import sweep, sweep_bench
    from ._validate import Score, ScoreSummary, Validation, validate
else:

    def __getattr__(name):
        if name == "ops":
            return importlib.import_module(".ops", __name__)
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
    "Calibrator",
    "CarriedRead",
    "Change",
    "Chip",
    "Comparison",
    "Completion",
    "DelaySummary",
    "Device",
    "DeviceError",
    "DramChannel",
    "Error",
    "EthernetLink",
    "Findings",
    "Fit",
    "FrozenProgram",
    "InputError",
    "Kernel",
    "Link",
    "Network",
    "NocUsage",
    "OpDiff",
    "OpError",
    "OpResult",
    "OpSet",
    "OpWarning",
    "Optimum",
    "OutputError",
    "Page",
    "PathShare",
    "Plan",
    "PlannedOp",
    "Processor",
    "Program",
    "ReportTimes",
    "Run",
    "Saturation",
    "Score",
    "ScoreSummary",
    "SimulationError",
    "SizeCount",
    "Tile",
    "Trace",
    "UnmodelledOp",
    "Validation",
    "Zone",
    "analyze",
    "apply",
    "bench",
    "config_text",
    "devices",
    "diff",
    "files",
    "find_saturation",
    "load",
    "load_results",
    "ops",
    "optimize",
    "plan",
    "read_trace",
    "reconstruct",
    "simulate",
    "sweep",
    "sweep_bench",
    "validate",
    "whatif",
    "write_perfetto",
]
