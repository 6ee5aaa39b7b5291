"""What went wrong in a capture and what to do next, from the command's output and its files."""

import re
from pathlib import Path

from .capture_environment import PROBLEMS_NAME

# By the words of tt-metal's message.
EXPLANATIONS = {
    b"TT_METAL_DEVICE_PROFILER requires a Tracy-enabled build": (
        "this tt-metal was built without its profiler, as the ttnn wheel on PyPI is. Build "
        "tt-metal from source with ENABLE_TRACY=ON, and capture with that build's Python"
    ),
    b"Fabric event profiling does not support 2D fabric packets": (
        "tt-metal cannot trace packets on a 2D fabric. Pass FABRIC_1D or FABRIC_1D_RING to "
        "ttnn.set_fabric_config, or capture a part of the model that sends nothing between chips"
    ),
    b"Profiler DRAM buffers were full": (
        "the profiler's buffer filled, and events were lost. Capture again with a lower "
        "--read-every or a higher TT_METAL_PROFILER_PROGRAM_SUPPORT_COUNT"
    ),
    b"Cannot dump data mid-run": (
        "the command turned on a profiler mode that cannot write traces as it runs. Capture again "
        "with TT_METAL_PROFILER_MID_RUN_DUMP=0"
    ),
}
UNNAMED_TRACE = re.compile(r"noc_trace_dev\d+_ID\d+(_traceID\d+)?\.json")


class Problems:
    def __init__(self) -> None:
        self.found: list[str] = []

    def watch(self, output: bytes) -> bool:
        """Whether `output` holds a message that has an explanation."""
        explained = [text for words, text in EXPLANATIONS.items() if words in output]
        self.found += [text for text in explained if text not in self.found]
        return bool(explained)

    def collect_from_hook(self, folder: Path) -> None:
        file = folder / PROBLEMS_NAME
        for line in dict.fromkeys(file.read_bytes().splitlines() if file.exists() else []):
            if not self.watch(line):
                self.found.append(line.decode(errors="replace"))
        file.unlink(missing_ok=True)

    def check_files(self, traces: list[Path], expects_report: bool) -> None:
        if all(UNNAMED_TRACE.fullmatch(trace.name) for trace in traces):
            self.found.append(
                "the ops have no names. They need a Python program that uses ttnn and keeps the "
                "PYTHONPATH that it is given (in a script, write PYTHONPATH=$PYTHONPATH:more, and "
                "do not pass -E, -I or -S), or else a call of ttnn.ReadDeviceProfiler(device) "
                "before the device closes"
            )
        if expects_report and not traces[0].with_name("cpp_device_perf_report.csv").exists():
            self.found.append(
                "tt-metal wrote no cpp_device_perf_report.csv; it may be too old to know "
                "TT_METAL_PROFILER_CPP_POST_PROCESS"
            )
