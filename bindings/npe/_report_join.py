"""Joins a run's ops to the rows of its ops report."""

import contextlib
import re
from typing import Any

from ._core import OpFiles
from ._errors import InputError
from ._noc_columns import chip_figures, report_cells
from ._ops_report import HOST_NS, KERNEL_NS, OpsReport, find_report
from ._result_parts import OpWarning, ReportTimes
from ._results import OpResult
from ._types import PathLike


def _warn(op: OpResult, code: str, message: str) -> None:
    op.warnings.append(OpWarning(code, message))


def _may_be_same(traced: str, reported: str) -> bool:
    """Releases add namespaces and endings to an op's name, and a trace may have none."""
    first, second = (
        re.sub(r"^(unknown)?op$|[\W_]", "", name.lower()) for name in (traced, reported)
    )
    return first in second or second in first


class ReportJoin:
    def __init__(
        self,
        run: PathLike,
        named: PathLike | None,
        listing: list[OpFiles],
        arch: str | None,
        own: OpsReport | None = None,
    ) -> None:
        """`arch` is the run's, if known. With `own`, the ops are that report's rows already."""
        self.report = own
        self._run = run
        self._problem: str | None = None
        self._rows: dict[str, tuple[int, int]] = {}  # The chip and the row of each trace file.
        if own is not None:
            return
        path = named or find_report(run)
        try:
            self.report = OpsReport(path) if path else None
        except InputError as error:
            if named:
                raise
            self._problem = str(error)  # A report that nobody asked for must not sink the analysis.
        if self.report is not None:
            self._match(self.report, listing, arch)

    def _match(self, report: OpsReport, listing: list[OpFiles], arch: str | None) -> None:
        """Every run counts its ops alike, so an equal id alone proves nothing."""
        for op in listing:
            for file in op.files:
                row = report.row_of.get((file.run_host_id, file.chip, op.metal_trace_id))
                if row is None or not _may_be_same(op.name, report.name_of(row)):
                    continue
                if not arch or report.text(row, "DEVICE ARCH").lower() in ("", arch):
                    self._rows[file.name] = (file.chip, row)

    def rows_of(self, ops: list[OpFiles]) -> list[int]:
        return [
            self._rows[file.name][1] for op in ops for file in op.files if file.name in self._rows
        ]

    def name_of(self, op: OpFiles) -> str | None:
        rows = self.rows_of([op])
        return (self.required().name_of(rows[-1]) or None) if rows else None

    def row_of(self, op: OpFiles) -> int | None:
        return next(iter(self.rows_of([op])), None)

    def with_durations(self, op: OpFiles) -> OpFiles:
        """A trace has no records of compute threads, which may run long after its last."""
        durations = {}
        for name in (file.name for file in op.files if file.name in self._rows):
            with contextlib.suppress(InputError):  # `with_times` warns of it.
                kernel_ns, *threads_ns = (
                    self.required().number(self._rows[name][1], f"DEVICE {who}KERNEL DURATION [ns]")
                    or 0
                    for who in ("", "TRISC0 ", "TRISC1 ", "TRISC2 ")
                )
                durations[name] = (kernel_ns, max(threads_ns))
        return op.with_durations(durations) if durations else op

    def required(self) -> OpsReport:
        if self.report is None:
            raise InputError(
                self._problem or f"no ops_perf_results report was found for {self._run}; name one"
            )
        return self.report

    def _row_of_chip(self, op: OpResult) -> dict[int, int]:
        return dict(self._rows[name] for name in op.files if name in self._rows)

    def with_times(self, op: OpResult) -> OpResult:
        report, rows = self.report, self._row_of_chip(op).values()
        if self._problem:
            _warn(op, "report-unreadable", f"{self._problem}. The report was ignored")
        if report is None:
            return op
        if not rows:
            message = f"{report.path} has no row for this op; is it the report of the same run?"
            _warn(op, "report-mismatch", message)
            return op

        def longest(column: str) -> float | None:
            values = (report.number(row, column) for row in rows)
            return max((value for value in values if value is not None), default=None)

        try:
            op.report = ReportTimes(longest(KERNEL_NS), longest(HOST_NS))
        except InputError as error:
            _warn(op, "report-unreadable", f"{error}. This op's times were ignored")
        return op

    def write_filled_copy(
        self, ops: list[tuple[OpResult, list[dict[str, Any]]]], path: PathLike
    ) -> None:
        filled = {}
        for op, loads in ops:
            row_of_chip = self._row_of_chip(op)
            for chip, load in zip(op.chips, loads, strict=True):
                if chip.device in row_of_chip:
                    filled[row_of_chip[chip.device]] = report_cells(chip_figures(op, chip, load))
        self.required().write_copy(path, filled)
