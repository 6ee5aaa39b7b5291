"""Reads the measurements of tt-metal's data-movement tests, and names the pattern of each row."""

import math
import re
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
}
_L1_PATTERNS = (
    *("one-to-one", "one-from-one", "one-to-all", "one-from-all", "all-to-all", "all-from-all"),
    *("one-to-row", "row-to-row", "one-to-column", "column-to-column"),
)
# By the letters of a memory type and a pattern. A core of a sharded test keeps to one bank.
_PATTERN_OF_TEST = {
    **{f"l1{name.replace('-', '')}": name for name in _L1_PATTERNS},
    "dramshardedonefromone": "dram-one-from-one",
    "dramshardedonetoone": "dram-one-to-one",
    "dramshardedallfromall": "dram-all-from-one",
    "dramshardedalltoall": "dram-all-to-one",
    "draminterleavedonefromall": "dram-one-from-all",
    "draminterleavedonetoall": "dram-one-to-all",
    "draminterleavedallfromall": "dram-all-from-all",
    "draminterleavedalltoall": "dram-all-to-all",
}
_ESTIMATOR = "Noc Estimator - "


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
        sides = re.fullmatch(r"([1-9]\d{0,3}) *x *([1-9]\d{0,3})", self.text(column))
        if not sides:
            raise self.reject(column, "a grid such as 4x4")
        return [int(side) for side in sides.groups()]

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


def _grid_sweep_fields(cells: Cells, count: int) -> dict[str, Any]:
    peers = math.prod(cells.grid("Subordinate Grid Dimensions"))
    grid = _square_side(math.prod(cells.grid("Master Grid Dimensions")))
    return {"count": count // peers, "grid": grid, "peer_grid": _square_side(peers)}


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
    elif pattern.startswith("all-") and cells.has("Master Grid Dimensions"):
        spec |= _grid_sweep_fields(cells, spec["count"])
    elif not pattern.startswith(("dram", "loopback")):
        spec |= _l1_fields(pattern, cells, spec["count"])
    return spec


def _pattern_of(path: Path, cells: Cells) -> str | None:
    if path.stem in PATTERN_OF_FILE:
        return PATTERN_OF_FILE[path.stem]
    has_test = cells.has("Memory type") and cells.has("Pattern")
    test = cells.text("Memory type") + cells.text("Pattern") if has_test else path.stem
    return _PATTERN_OF_TEST.get(_letters(test.removeprefix(_ESTIMATOR)))


def is_silicon_file(path: Path) -> bool:
    """Other tests have a pattern's name in a column too, but loop in other ways."""
    if path.stem in PATTERN_OF_FILE or path.stem.startswith(_ESTIMATOR):
        return True
    try:
        with path.open(errors="replace") as file:
            header = set(map(_letters, file.readline(4096).split(",")))
    except OSError:
        return False
    has_peers = {"numberofsubordinates", "subordinategriddimensions"} & header
    return {"memorytype", "pattern", "latencycycles"} <= header and bool(has_peers)


def read_silicon_file(path: Path) -> list[SiliconRow]:
    """Each row's columns say which test it is, or else the file's name. Unknown tests give none."""
    header, lines = read_table(path, "Latency (cycles)")
    rows = []
    for line, values in lines:
        cells = Cells(path, line, header, values)
        if (pattern := _pattern_of(path, cells)) is None:
            return []
        spec = _spec(pattern, cells)
        rows.append(SiliconRow(path.stem, line, spec, cells.number("Latency (cycles)")))
    return rows
