"""tt-metal's `ops_perf_results` reports. Their columns vary by version, so all go by name."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from ._errors import InputError
from ._files import read_table, write_rows
from ._types import PathLike

CALL_COUNT = "GLOBAL CALL COUNT"
# The columns that are read hold whole numbers, so such a comma is no decimal one.
GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}([,\s]\d{3})+")
CALL_COLUMN = re.compile(r"(IN|OUT)PUT_\d|OP CODE|ATTRIBUTES|MATH FIDELITY|CORE COUNT")
# With a point between its thousands, a whole number reads as a fraction.
POINTED_DIGITS = re.compile(r"[1-9]\d{0,2}(\.\d{3})+")
KERNEL_NS = "DEVICE KERNEL DURATION [ns]"
HOST_NS = "HOST DURATION [ns]"
GAP_NS = "OP TO OP LATENCY [ns]"
DEVICE_REPORT = "cpp_device_perf_report.csv"
LOW_32_BITS = 0xFFFF_FFFF
HIGHEST = {
    **dict.fromkeys(("DEVICE ID", "CORE COUNT", "AVAILABLE WORKER CORE COUNT"), 128 * 128),
    **dict.fromkeys(("METAL TRACE ID", "METAL TRACE REPLAY SESSION ID"), LOW_32_BITS),
    **dict.fromkeys((CALL_COUNT, GAP_NS), 2**64),
}

# A program's run_host_id, its chip, and its Metal trace id if it was replayed.
RunKey = tuple[int | None, int, int | None]


class OpsReport:
    def __init__(self, path: PathLike) -> None:
        self.path = path
        self._header, self._rows = read_table(path, CALL_COUNT)
        self._columns = {name.casefold(): i for i, name in enumerate(self._header)}
        self._call_columns = [name for name in self._header if CALL_COLUMN.match(name.upper())]
        self.row_of: dict[RunKey, int] = {}
        for index in range(len(self._rows)):
            for column in (CALL_COUNT, KERNEL_NS, HOST_NS, GAP_NS):
                if POINTED_DIGITS.fullmatch(self.text(index, column)):
                    expected = "a whole number: its point may separate thousands"
                    raise InputError(self._problem(index, column, expected))
            key = self.key_of(index)
            if key is not None:
                self.row_of.setdefault(key, index)

    def __len__(self) -> int:
        return len(self._rows)

    def has(self, column: str) -> bool:
        return column.casefold() in self._columns

    def line_of(self, index: int) -> int:
        return self._rows[index][0]

    def tensor_names(self, side: str) -> list[str]:
        """Such as INPUT_0, in the order of their numbers."""
        found = (re.fullmatch(rf"{side}_(\d+)_LAYOUT", name.upper()) for name in self._header)
        return [f"{side}_{number}" for number in sorted(int(one[1]) for one in found if one)]

    def call_cells(self, index: int) -> tuple[str, ...]:
        """Those that say what was called, and so are equal in equal rows."""
        return tuple(self.text(index, name) for name in self._call_columns)

    def text(self, index: int, column: str) -> str:
        cells = self._rows[index][1]
        position = self._columns.get(column.casefold(), len(cells))
        return cells[position].strip() if position < len(cells) else ""

    def number(self, index: int, column: str) -> float | None:
        text = self.text(index, column)
        if text.lower() in ("", "-", "nan", "none"):
            return None
        try:
            value = float(re.sub(r"\D", "", text) if GROUPED_DIGITS.fullmatch(text) else text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError(self._problem(index, column, "a plain number"))
        highest = HIGHEST.get(column, 10**18)
        lowest = -highest if column == GAP_NS else 0  # Programs may overlap.
        if not lowest <= value <= highest:
            raise InputError(self._problem(index, column, f"a number from {lowest} to {highest}"))
        return value

    def _problem(self, index: int, column: str, expected: str) -> str:
        return (
            f"{self.path}: line {self._rows[index][0]}: '{column}' is "
            f"'{self.text(index, column):.40}', not {expected}; "
            "save the report without number formats"
        )

    def _id(self, index: int, column: str) -> int | None:
        value = self.number(index, column)
        if value is None:
            return None
        # A spreadsheet's 1.07E+09 has lost the digits that tell ops apart.
        mantissa, is_scientific, _ = self.text(index, column).lower().partition("e")
        lacks_digits = is_scientific and sum(map(str.isdigit, mantissa)) < len(f"{value:.0f}")
        if not value.is_integer() or lacks_digits:
            raise InputError(self._problem(index, column, "a whole number with all its digits"))
        return int(value)

    def key_of(self, index: int) -> RunKey | None:
        call_count = self._id(index, CALL_COUNT)
        chip = self._id(index, "DEVICE ID")
        if call_count is None or (chip is None and "device id" in self._columns):
            return None  # A signpost, or an op that ran on the host.
        trace = self._id(index, "METAL TRACE ID")
        replay = self._id(index, "METAL TRACE REPLAY SESSION ID")
        trace_id = None if trace is None or replay is None else trace << 32 | replay
        return call_count & LOW_32_BITS, chip or 0, trace_id

    def name_of(self, index: int) -> str:
        return self.text(index, "OP CODE") or self.text(index, "OP NAME")

    def rows_by_chip(self) -> dict[int, list[int]]:
        """Those that ran on a device."""
        rows: dict[int, list[int]] = {}
        for index in range(len(self)):
            if key := self.key_of(index):
                rows.setdefault(key[1], []).append(index)
        return rows

    def sum_ns(self, column: str, rows: Iterable[int]) -> float | None:
        """None if no row has a value."""
        values = [value for row in rows if (value := self.number(row, column)) is not None]
        return sum(values) if values else None

    def host_times_ns(self) -> Counter[str]:
        """By op name. An op on several chips has a row for each, with the same host time."""
        times: Counter[str] = Counter()
        calls = set()
        for row in range(len(self)):
            name, start = self.text(row, "OP CODE"), self.text(row, "HOST START TS")
            duration_ns = self.number(row, HOST_NS)
            if duration_ns is not None and (name, start or row) not in calls:
                calls.add((name, start or row))
                times[name] += round(duration_ns)
        return times

    def write_copy(self, path: PathLike, filled: Mapping[int, Mapping[str, object]]) -> None:
        """Writes the report with the given cells set, by row index, adding columns as needed."""
        header = list(self._header)
        columns = dict(self._columns)
        for name in dict.fromkeys(name for cells in filled.values() for name in cells):
            if columns.setdefault(name.casefold(), len(header)) == len(header):
                header.append(name)
        rows: list[list[object]] = [[*header]]
        for index, (_, cells) in enumerate(self._rows):
            rows.append([*cells, *[""] * (len(header) - len(cells))])
            for name, value in filled.get(index, {}).items():
                rows[-1][columns[name.casefold()]] = value
        write_rows(path, rows)


def find_report(path: PathLike) -> Path | None:
    """The newest report in a profiler output folder, given that folder, its `.logs`, or a trace.

    Without an `ops_perf_results` report, it is the device report that lies beside the traces.
    """
    start = Path(path).absolute()
    folder = start if start.is_dir() else start.parent
    root = folder.parent if folder.name == ".logs" else folder
    pattern = "ops_perf_results*.csv"
    reports = [*root.glob(pattern), *root.glob(f"reports/**/{pattern}")]
    reports = reports or [*folder.glob(DEVICE_REPORT), *root.glob(f".logs/{DEVICE_REPORT}")]
    return max(reports, key=lambda report: (report.stat().st_mtime, report.name), default=None)


def report_to_model(path: PathLike) -> Path | None:
    """The report that `path` is, or that a folder holds in place of traces."""
    given = Path(path)
    if not given.is_dir():
        return given if given.suffix.lower() == ".csv" else None
    has_ops = any(given.glob("*.json")) or any(given.glob(".logs/noc_trace*.json"))
    return None if has_ops else find_report(given)
