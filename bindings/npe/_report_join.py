"""Joins a run's ops to the rows of its ops report."""

from dataclasses import replace
from typing import Any

from ._errors import InputError
from ._native import PathLike
from ._noc_columns import chip_figures, report_cells
from ._ops_report import OpsReport, find_report
from ._results import OpResult, OpWarning, ReportTimes


def _warn(op: OpResult, code: str, message: str) -> None:
    # A path need not be UTF-8, but a saved result must.
    op.warnings.append(OpWarning(code, message.encode(errors="replace").decode()))


class ReportJoin:
    """Gives each op of `listing` that has a row its `report_name`."""

    def __init__(
        self, run: PathLike, named: PathLike | None, listing: list[dict[str, Any]]
    ) -> None:
        self.report: OpsReport | None = None
        self._run = run
        self._problem: str | None = None
        self._rows: dict[str, tuple[int, int]] = {}  # The chip and the row of each trace file.
        path = named or find_report(run)
        try:
            self.report = OpsReport(path) if path else None
        except InputError as error:
            if named:
                raise
            self._problem = str(error)  # A report that nobody asked for must not sink the analysis.
        if self.report is not None:
            self._match(self.report, listing)

    def _match(self, report: OpsReport, listing: list[dict[str, Any]]) -> None:
        for op in listing:
            for file in op["files"]:
                row = report.row_of.get((file["run_host_id"], file["chip"], op["metal_trace_id"]))
                if row is not None:
                    self._rows[file["name"]] = (file["chip"], row)
                    op["report_name"] = report.text(row, "OP CODE") or None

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
            times = ReportTimes(
                longest("DEVICE KERNEL DURATION [ns]"), longest("HOST DURATION [ns]")
            )
        except InputError as error:
            _warn(op, "report-unreadable", f"{error}. This op's times were ignored")
            return op
        return replace(op, report=times)

    def write_filled_copy(
        self, ops: list[OpResult], extras: list[dict[str, Any]], path: PathLike
    ) -> None:
        filled = {}
        for op, op_extras in zip(ops, extras, strict=True):
            row_of_chip = self._row_of_chip(op)
            for chip, extra in zip(op.chips, op_extras["chips"], strict=True):
                if chip.device in row_of_chip:
                    filled[row_of_chip[chip.device]] = report_cells(chip_figures(op, chip, extra))
        self.required().write_copy(path, filled)
