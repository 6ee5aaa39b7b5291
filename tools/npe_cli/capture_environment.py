"""The variables that turn tt-metal's profiler on, reconciled with those that the user set."""

import os
from pathlib import Path

from npe.recording import with_hook

from .terminal import note

RECORDS_NAME = ".records"
PROBLEMS_NAME = "capture_problems.txt"

# The user's own value of any of these wins.
DEFAULTS = {
    "TT_METAL_PROFILER_CPP_POST_PROCESS": "1",
    "TT_METAL_PROFILER_SUM": "1",
    "TT_METAL_PROFILER_SYNC": "1",
    "TT_METAL_PROFILER_TRACE_TRACKING": "1",
    # Otherwise every event stays in the host's memory until the device closes.
    "TT_METAL_PROFILER_MID_RUN_DUMP": "1",
    # 64 bytes each, and an event takes 16: room for 40,000 events a processor between reads.
    "TT_METAL_PROFILER_PROGRAM_SUPPORT_COUNT": "10000",
}
CONFLICTS = {
    "TT_METAL_DPRINT_CORES": "tt-metal cannot print from kernels and profile them at once",
    "TT_METAL_STREAMING_PROFILER": "it excludes the profiler that records NoC events",
    "TT_METAL_NOC_DEBUG_DUMP": "no traces are written with it",
    "TT_METAL_PROFILER_DISABLE_DUMP_TO_FILES": "no traces are written with it",
    "TT_METAL_PROFILER_ACCUMULATE": "ops are not told apart with it",
    "TT_METAL_TRACE_PROFILER": "ops are not told apart with it",
}


def profiling_environment(folder: Path, read_every_ops: int) -> dict[str, str]:
    """Ours, changed so that a program writes its traces to `folder`. Says what it overrules."""
    environment = DEFAULTS | dict(os.environ)
    for name, reason in CONFLICTS.items():
        if environment.pop(name, "") not in ("", "0"):
            note(f"note: {name} is unset for this run, since {reason}")
    required = {
        "TT_METAL_DEVICE_PROFILER": "1",
        "TT_METAL_DEVICE_PROFILER_NOC_EVENTS": "1",
        "TT_METAL_DEVICE_PROFILER_NOC_EVENTS_RPT_PATH": str(folder / ".logs"),
        "TT_METAL_PROFILER_DIR": str(folder),
        "TTNN_OP_PROFILER": "1",
    }
    for name, value in required.items():
        if environment.get(name, value) != value:
            note(f"note: {name} is {value} for this run, not {environment[name]}")
    if environment.get("TT_METAL_DEVICE_PROFILER_DISPATCH") == "1":
        required["TT_METAL_PROFILER_MID_RUN_DUMP"] = "0"
        note("note: TT_METAL_DEVICE_PROFILER_DISPATCH delays all traces until the device closes")
    for_hook = {
        "NPE_CAPTURE_READ_EVERY": str(read_every_ops),
        "NPE_RECORD_FOLDER": str(folder / RECORDS_NAME),
        "NPE_HOOK_PROBLEMS": str(folder / PROBLEMS_NAME),
    }
    return with_hook(environment | required | for_hook)
