"""Reads the tables of `experiments.md`: tt-metal's example ops, before and after a change."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._support.errors import InputError
from .._support.files import read_text
from .._values.devices import describe
from .silicon import SiliconRow

_PAGE_BYTES = 2048
_PLACED = {"grid": 8, "count": 256, "passes": 8, "batch": 16}
_RELU_ROWS = {"One core": {"grid": 1, "count": 256}, "64 cores": {"grid": 8, "count": 64}}
_FAMILIES = {"read": "reads", "write": "writes", "copy": "copies"}

_Cell = tuple[str, str, dict[str, Any], str]  # Its chip, family, pattern and text.


def _placement_cells(traffic: str, place: str, times: list[str]) -> Iterator[_Cell]:
    for column, text in enumerate(times):
        spec = {"pattern": f"dram-batched-{traffic}", "place": place, "noc": column % 2}
        yield ("wormhole_b0", "blackhole")[column // 2], _FAMILIES[traffic], spec | _PLACED, text


def _relu_cells(name: str, batches: list[int], times: list[str]) -> Iterator[_Cell]:
    family = "one core" if name == "One core" else "copies"
    for batch, text in zip(batches, times, strict=False):
        spec = {"pattern": "dram-batched-relu", "batch": batch} | _RELU_ROWS[name]
        yield "wormhole_b0", family, spec, text


def _nanoseconds(text: str, place: str) -> int:
    if not re.fullmatch(r"[1-9]\d*(,\d{3})*", text):
        raise InputError(f"{place}: '{text}' is not a whole number of nanoseconds")
    return int(text.replace(",", ""))


def read_experiments(path: Path) -> dict[str, list[SiliconRow]]:
    """The rows, by chip."""
    rows: dict[str, list[SiliconRow]] = {}
    traffic, batches = "", []
    for line, text in enumerate(read_text(path).splitlines(), 1):
        first, *rest = [cell.strip() for cell in text.strip().strip("|").split("|")]
        traffic = first.lower() or traffic
        if first == "Pages per barrier":
            batches = [int(cell) for cell in rest if cell.isdecimal()]
        if first in _RELU_ROWS:
            cells = _relu_cells(first, batches, rest)
        elif traffic in _FAMILIES and len(rest) == 5:
            cells = _placement_cells(traffic, rest[0], rest[1:])
        else:
            continue
        for chip, family, spec, cell in cells:
            if cell:
                cycles = _nanoseconds(cell, f"{path}: line {line}") * describe(chip).constant(
                    "clock_ghz"
                )
                row = SiliconRow(family, line, spec | {"bytes": _PAGE_BYTES}, cycles)
                rows.setdefault(chip, []).append(row)
    return rows
