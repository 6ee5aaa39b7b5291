"""libnpe: how long a Tenstorrent op takes, and why. Only the names here are public."""

import importlib
from typing import TYPE_CHECKING

from . import files
from ._core import Device, FrozenProgram, Run, Target, TensorSpec, Trace, read_trace, reconstruct
from ._ops.op import Estimate, Op
from ._results.result_parts import (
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
    OpFacts,
    OpWarning,
    PathShare,
    Processor,
    ReportTimes,
    SizeCount,
    TensorFacts,
    UnmodelledOp,
    Zone,
)
from ._results.results import TRANSFER_KINDS, Analysis, OpResult
from ._results.run_total import ChipTime, RunCall, RunShare, RunTotal
from ._results.saved_results import load_results
from ._results.tables import op_table
from ._runs.analyze import Optimum, analyze, load, optimize, plan, whatif
from ._runs.op_set import DistinctOp, OpSet
from ._support.errors import DeviceError, Error, InputError, OutputError, SimulationError
from ._values.change import Change
from ._values.devices import config_text, devices
from ._values.flow import Call, Edge, RunTensor
from ._values.pipeline import apply, simulate

# Importing these only when they are used saves a short `npe analyze` a tenth of its time.
_LATER = {
    "_synthetic.bench": ("BenchPoint", "Saturation", "bench", "find_saturation"),
    "_synthetic.network": ("Completion", "Network", "Page"),
    "_capture.prediction": ("Prediction", "predict", "use_mock_device"),
    "_calibration.calibrate": ("Calibrator", "Fit"),
    "_results.diff": ("Comparison", "OpDiff", "diff"),
    "_results.gate": ("Verdict",),
    "_planning.plan": ("Handover", "L1Use", "Plan", "PlannedOp", "Rewrite"),
    "_results.perfetto": ("write_perfetto",),
    "_synthetic.program": ("Bank", "Buffer", "Kernel", "Program", "Tile"),
    "_runs.sweep": ("sweep", "sweep_bench"),
    "_calibration.validate": ("Score", "ScoreSummary", "Validation", "validate"),
}
if TYPE_CHECKING:
    from . import ops
    from ._calibration.calibrate import Calibrator, Fit
    from ._calibration.validate import Score, ScoreSummary, Validation, validate
    from ._capture.prediction import Prediction, predict, use_mock_device
    from ._planning.plan import Handover, L1Use, Plan, PlannedOp, Rewrite
    from ._results.diff import Comparison, OpDiff, diff
    from ._results.gate import Verdict
    from ._results.perfetto import write_perfetto
    from ._runs.sweep import sweep, sweep_bench
    from ._synthetic.bench import BenchPoint, Saturation, bench, find_saturation
    from ._synthetic.network import Completion, Network, Page
    from ._synthetic.program import Bank, Buffer, Kernel, Program, Tile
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
    "Call",
    "CarriedRead",
    "Change",
    "Chip",
    "ChipTime",
    "Comparison",
    "Completion",
    "DelaySummary",
    "Device",
    "DeviceError",
    "DistinctOp",
    "DramChannel",
    "Edge",
    "Error",
    "Estimate",
    "EthernetLink",
    "Findings",
    "Fit",
    "FrozenProgram",
    "Handover",
    "InputError",
    "Kernel",
    "L1Use",
    "Link",
    "Network",
    "NocUsage",
    "Op",
    "OpDiff",
    "OpError",
    "OpFacts",
    "OpResult",
    "OpSet",
    "OpWarning",
    "Optimum",
    "OutputError",
    "Page",
    "PathShare",
    "Plan",
    "PlannedOp",
    "Prediction",
    "Processor",
    "Program",
    "ReportTimes",
    "Rewrite",
    "Run",
    "RunCall",
    "RunShare",
    "RunTensor",
    "RunTotal",
    "Saturation",
    "Score",
    "ScoreSummary",
    "SimulationError",
    "SizeCount",
    "Target",
    "TensorFacts",
    "TensorSpec",
    "Tile",
    "Trace",
    "UnmodelledOp",
    "Validation",
    "Verdict",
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
    "op_table",
    "ops",
    "optimize",
    "plan",
    "predict",
    "read_trace",
    "reconstruct",
    "simulate",
    "sweep",
    "sweep_bench",
    "use_mock_device",
    "validate",
    "whatif",
    "write_perfetto",
]
