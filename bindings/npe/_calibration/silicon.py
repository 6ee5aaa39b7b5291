"""Reads the measurements of tt-metal's data-movement tests, and names the pattern of each row."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._support.errors import InputError
from .._support.files import read_table

PATTERN_OF_FILE = {
    "Loopback Packet Sizes": "loopback",
    "Multi Interleaved Grid Sweep Sizes": "dram-paged-copy",
    "Multi Interleaved Sizes": "dram-paged-copy",
    "Multi Interleaved Read Sizes": "dram-paged-read",
    "Multi Interleaved Write Sizes": "dram-paged-write",
    "Multicast Schemes (Loopback Disabled)": "multicast-scheme",
    "Noc Estimator - DRAM Interleaved All from All": "dram-all-from-all",
    "Noc Estimator - DRAM Interleaved All to All": "dram-all-to-all",
    "Noc Estimator - DRAM Interleaved One from All": "dram-one-from-all",
    "Noc Estimator - DRAM Interleaved One to All": "dram-one-to-all",
    "Noc Estimator - DRAM Sharded One from One": "dram-one-from-one",
    "Noc Estimator - DRAM Sharded One to One": "dram-one-to-one",
    "Noc Estimator - L1 All from All": "all-from-all",
    "Noc Estimator - L1 All to All": "all-to-all",
    "Noc Estimator - L1 One from All": "one-from-all",
    "Noc Estimator - L1 One from One": "one-from-one",
    "Noc Estimator - L1 One to All": "one-to-all",
    "Noc Estimator - L1 One to Column": "one-to-column",
    "Noc Estimator - L1 One to One": "one-to-one",
    "Noc Estimator - L1 One to Row": "one-to-row",
    "Noc Estimator - L1 Row to Row": "row-to-row",
}


@dataclass(frozen=True)
class SiliconRow:
    file: str
    line: int
    spec: dict[str, Any]
    cycles: float
    test: str = ""  # Where a file holds several.


def _letters(heading: str) -> str:
    return "".join(filter(str.isalnum, heading.casefold()))


class Cells:
    """A row's cells by their headings, in lower case."""

    def __init__(self, path: Path, line: int, header: list[str], cells: list[str]) -> None:
        self._place = f"{path}: line {line}"
        self._cells = {
            _letters(name): cell.strip() for name, cell in zip(header, cells, strict=False)
        }

    def has(self, column: str) -> bool:
        return _letters(column) in self._cells

    def text(self, column: str) -> str:
        if not self.has(column):
            raise InputError(f"{self._place}: there is no '{column}'")
        return self._cells[_letters(column)].lower()

    def reject(self, column: str, expected: str) -> InputError:
        return InputError(f"{self._place}: '{column}' is '{self.text(column)}', not {expected}")

    def number(self, column: str, lowest: int = 1) -> float:
        try:
            value = float(self.text(column))
        except ValueError:
            value = math.nan
        if not lowest <= value < math.inf:
            raise self.reject(column, f"a plain number of at least {lowest}")
        return value

    def integer(self, column: str, lowest: int = 1) -> int:
        if not self.number(column, lowest).is_integer():
            raise self.reject(column, "a whole number")
        return int(self.number(column, lowest))

    def choice(self, column: str, *choices: str) -> str:
        if self.text(column) not in choices:
            raise self.reject(column, " or ".join(choices))
        return self.text(column)

    def grid(self, column: str) -> list[int]:
        sides = self.text(column).split("x")
        if len(sides) != 2 or not all(side.strip().isdecimal() for side in sides):
            raise self.reject(column, "columns x rows, such as 8x8")
        return [int(side) for side in sides]

    def flag(self, column: str) -> bool:
        return self.choice(column, "true", "false") == "true"


def _square_side(cores: int) -> int:
    """0, meaning the full grid, where the cores form no square."""
    side = math.isqrt(cores)
    return side if side * side == cores else 0


def _l1_fields(pattern: str, cells: Cells, count: int) -> dict[str, Any]:
    peers = cells.integer("Number of subordinates", 0)
    mechanism = cells.choice("Mechanism", "unicast", "multicast", "multicast_linked")
    return {
        "count": count // peers if mechanism == "unicast" and peers else count,
        "grid": _square_side(peers) if pattern.endswith("-all") else 0,
        "mechanism": mechanism,
        "loopback": cells.flag("Loopback"),
        "stateful": cells.flag("Stateful"),
        "same_axis": cells.flag("Same axis"),
    }


def _spec(pattern: str, cells: Cells) -> dict[str, Any]:
    spec: dict[str, Any] = {
        "pattern": pattern,
        "bytes": cells.integer("Transaction Size (bytes)"),
        "count": cells.integer("Number of Transactions"),
    }
    if cells.has("NoC Index"):
        spec["noc"] = cells.integer("NoC Index", 0)
    if pattern == "multicast-scheme":
        spec["scheme"] = cells.integer("Multicast Scheme Type")
        spec["grid"] = cells.integer("Subordinate Grid Size X")
    elif pattern.startswith("dram-paged"):
        spec["grid"] = _square_side(cells.integer("Number of Cores"))
        is_reader = cells.choice("RISC-V Processor", "riscv_0", "riscv_1") == "riscv_0"
        spec["timed"] = "reader" if is_reader else "writer"
    elif not pattern.startswith(("dram", "loopback")):
        spec |= _l1_fields(pattern, cells, spec["count"])
    return spec


def read_silicon_file(path: Path) -> list[SiliconRow]:
    """The file's name says which test it holds."""
    header, lines = read_table(path, "Latency (cycles)")
    rows = []
    for line, values in lines:
        cells = Cells(path, line, header, values)
        spec = _spec(PATTERN_OF_FILE[path.stem], cells)
        rows.append(SiliconRow(path.stem, line, spec, cells.number("Latency (cycles)")))
    return rows
