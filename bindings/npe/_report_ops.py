"""An ops report as ops to simulate: equal rows together, each with its call or why it has none."""

import contextlib
import json
import math
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, median

from . import _core
from ._devices import describe
from ._errors import InputError
from ._ops_report import HOST_NS, KERNEL_NS, OpsReport
from ._report_calls import ReportedCall
from ._report_tensors import Grid, ReportedTensor, cores_in
from ._result_parts import OpWarning, ReportTimes, UnmodelledOp
from ._results import OpResult
from ._ttnn_terms import Document
from ._types import PathLike

# Nine modelled ops in ten are within a quarter of their measurement.
FAR_RATIO = 1.5
SHORTEST_JUDGED_NS = 2000
WORMHOLE_COLUMNS = 8
BLACKHOLE_ROWS = 10


@dataclass
class ReportedOp:
    name: str
    rows: list[int] = field(default_factory=list)
    document: Document | None = None
    reason: str = ""


def _op_rows(report: OpsReport) -> list[int]:
    """Leaves out the totals and notes that people add, which have no OP TYPE."""
    rows = range(len(report))
    return [row for row in rows if report.text(row, "OP TYPE")] or list(rows)


def _core_count(report: OpsReport) -> int:
    columns = ("AVAILABLE WORKER CORE COUNT", "CORE COUNT")
    return round(max(report.number(row, name) or 1 for row in _op_rows(report) for name in columns))


def _compute_grid(report: OpsReport) -> Grid | None:
    """None if no op is large enough to show it."""
    count = _core_count(report)
    named = {
        (corners[1][0] + 1, corners[1][1] + 1)
        for row in range(len(report))
        for text in re.findall(r"'worker_grid': '([^']*)'", report.text(row, "ATTRIBUTES"))
        if len(corners := cores_in(text)) == 2
    }
    for columns, rows in sorted(named):
        if columns * rows == count:
            return columns, rows
    if count > WORMHOLE_COLUMNS * BLACKHOLE_ROWS and count % BLACKHOLE_ROWS == 0:
        return count // BLACKHOLE_ROWS, BLACKHOLE_ROWS
    if count % WORMHOLE_COLUMNS == 0 and count // WORMHOLE_COLUMNS <= BLACKHOLE_ROWS:
        return WORMHOLE_COLUMNS, count // WORMHOLE_COLUMNS
    rows = next(side for side in range(math.isqrt(count), 0, -1) if count % side == 0)
    return (count // rows, rows) if count // rows <= 2 * rows else None


def clocked_arch(report: OpsReport) -> str | None:
    """The chip that the measured clock points to. Never for a prediction, which reads no time."""
    columns = ("DEVICE FW START CYCLE", "DEVICE FW END CYCLE", "DEVICE FW DURATION [ns]")
    clocks_ghz = []
    for row in range(len(report)):
        with contextlib.suppress(InputError):
            start, end, nanoseconds = (report.number(row, name) for name in columns)
            if start and end and nanoseconds:
                clocks_ghz.append((end - start) / nanoseconds)
    if not clocks_ghz:
        return None
    return "blackhole" if median(clocks_ghz) > 1.25 else "wormhole_b0"


class ReportOps:
    def __init__(
        self, report: OpsReport, device: PathLike | None, execution: int | None = None
    ) -> None:
        if not len(report) or not report.has("OP CODE") or not report.tensor_names("INPUT"):
            raise InputError(
                f"{report.path}: an ops_perf_results report has rows, with an OP CODE and tensors"
            )
        self.report = report
        self._warnings: list[OpWarning] = []
        grid = _compute_grid(report)
        self.device = describe(device or self._own_device(grid))
        self._grid = grid or (len(self.device.columns), len(self.device.rows) - 1)
        clocked = clocked_arch(report)
        if clocked and clocked != self.device.arch:
            name = {"blackhole": "P150", "wormhole_b0": "N150"}[clocked]
            message = f"the report's clock is not that of {self.device.name}; give --device {name}"
            self._warnings = [OpWarning("device-mismatch", message)]
        self._made: dict[tuple[object, ...], Document] = {}
        by_call: dict[tuple[str, ...], ReportedOp] = {}
        self._outputs: dict[tuple[str, ...], ReportedTensor] = {}
        executions: Counter[tuple[str, str]] = Counter()
        for row in _op_rows(report):
            call = report.call_cells(row)
            if call not in by_call:
                by_call[call] = self._read(row, call)
            name_and_chip = by_call[call].name, report.text(row, "DEVICE ID")
            executions[name_and_chip] += 1
            if execution in (None, executions[name_and_chip]):
                by_call[call].rows.append(row)
            if (output := self._outputs.get(call)) and "shard_shape" in output.memory:
                self._made[output.size, output.layout, output.sharding] = output.memory
        self.ops = [op for op in by_call.values() if op.rows]

    def _own_device(self, grid: Grid | None) -> str:
        named = {self.report.text(row, "DEVICE ARCH").lower() for row in _op_rows(self.report)} - {
            ""
        }
        if named - {"blackhole", "wormhole_b0"}:
            raise InputError(f"{self.report.path} is of a {max(named)}; name a device for it")
        if "blackhole" in named or (grid and grid[0] > WORMHOLE_COLUMNS):
            return "P150"
        if not named:
            message = "the report does not name its chip, so a Wormhole is assumed; give --device"
            self._warnings.append(OpWarning("device-guessed", message))
        return "N300" if grid == (8, 7) else "N150"

    def _read(self, row: int, call: tuple[str, ...]) -> ReportedOp:
        op = ReportedOp(self.report.text(row, "OP CODE") or "UnknownOP")
        if "device" not in (self.report.text(row, "OP TYPE") or "device"):
            op.reason = "it does not run on the device"
            return op
        try:
            reported = ReportedCall(self.report, row, self._grid, self.device.banks)
            output = self._outputs[call] = reported.output
            document = reported.document(
                lambda tensor: self._made.get((tensor.size, tensor.layout, tensor.sharding)),
                self.device.arch,
            )
            output.memory = json.loads(_core.check_op(document, self.device))["output"]["memory"]
            op.document = document
        except InputError as error:
            op.reason = str(error).removeprefix("the op: ")
        return op

    def files_of(self, op: ReportedOp) -> _core.OpFiles:
        """Its file is named with the line of its first row."""
        call_count, chip, _ = self.report.key_of(op.rows[0]) or (None, 0, None)
        place = f"{Path(self.report.path)}:{self.report.line_of(op.rows[0])}"
        return _core.OpFiles(op.name, call_count, place, chip)

    def _values(self, op: ReportedOp, column: str) -> list[float]:
        return [value for row in op.rows if (value := self.report.number(row, column)) is not None]

    def trusted_ns(self, op: ReportedOp) -> float | None:
        """The median time of the rows that take about as long as the first.

        The profiler repeats a cached program's first shapes for later calls with other ones.
        """
        times = self._values(op, KERNEL_NS)
        alike = [ns for ns in times if times[0] / FAR_RATIO <= ns <= times[0] * FAR_RATIO]
        return median(alike) if alike else None

    def unmodelled(self, op: ReportedOp) -> UnmodelledOp:
        times = self._values(op, KERNEL_NS)
        return UnmodelledOp(op.name, op.rows, op.reason, fmean(times) if times else None)

    def add_measurements(self, op: ReportedOp, result: OpResult) -> None:
        times, host_times = (self._values(op, name) for name in (KERNEL_NS, HOST_NS))
        kernel_ns = self.trusted_ns(op)
        all_rows_ns = fmean(times) * len(op.rows) if times else None
        result.report_rows = op.rows
        result.report = ReportTimes(
            kernel_ns, median(host_times) if host_times else None, all_rows_ns
        )
        result.warnings += self._warnings
        if not kernel_ns:
            return
        result.measured_cycles = round(kernel_ns * (result.baseline_clock_ghz or result.clock_ghz))
        if max(times) < SHORTEST_JUDGED_NS or any(
            w.code == "device-mismatch" for w in self._warnings
        ):
            return
        ratio = kernel_ns / 1000 / (result.baseline_us or result.predicted_us)
        if max(times) > FAR_RATIO**2 * min(times):
            message = (
                f"its equal rows took {min(times):,.0f} to {max(times):,.0f} ns. The profiler "
                "repeats a cached program's first shapes, so the model stands only for rows like "
                "the first"
            )
            result.warnings.append(OpWarning("rows-differ", message))
        if ratio > FAR_RATIO:
            message = (
                f"it took {ratio:.1f} times as long as its model; something that the model lacks "
                "holds it up, such as a wait for another chip or a slower kernel. Trace this op"
            )
            result.warnings.append(OpWarning("slower-than-model", message))
        if ratio < 1 / FAR_RATIO:
            message = f"it took {ratio:.2f} of its model's time, so it must run other kernels"
            result.warnings.append(OpWarning("prediction-far-off", message))
