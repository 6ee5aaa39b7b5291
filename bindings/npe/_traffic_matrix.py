"""Weights from each core to each core, from an array or a file."""

import csv
import io
import math
import os
from pathlib import Path
from typing import Any

from ._errors import InputError
from ._files import read_text

MOST_CORES = 1024
MOST_FILE_BYTES = 32 << 20
SUFFIXES = (".csv", ".tsv", ".txt", ".npy")
Matrix = list[list[float]]


def is_matrix_file(pattern: object) -> bool:
    return isinstance(pattern, str | os.PathLike) and Path(pattern).suffix.lower() in SUFFIXES


def _cells(path: Path) -> list[list[str]]:
    """Without the labels that pandas or a spreadsheet puts above and before them."""
    text = read_text(path)
    delimiter = next((one for one in ";\t," if one in text), " ")
    if delimiter == ";":
        text = text.replace(",", ".")  # Where semicolons part the cells, commas are decimal.
    try:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = [[cell.strip() for cell in row] for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from None
    while rows and len(rows[0]) > len(rows) and not any(row[-1] for row in rows):
        rows = [row[:-1] for row in rows]
    if len(rows) > 2 and not rows[0][0][:1].isdigit() and rows[0][1:] == [r[0] for r in rows[1:]]:
        return [row[1:] for row in rows[1:]]
    return rows[1:] if rows and len(rows) == len(rows[0]) + 1 else rows


def _rows_of(source: Any) -> Any:
    import numpy as np

    if not is_matrix_file(source):
        return np.atleast_2d(np.asarray(source, dtype=object))
    path = Path(source)
    if path.is_file() and path.stat().st_size > MOST_FILE_BYTES:
        raise InputError(f"{path}: a traffic matrix has at most {MOST_FILE_BYTES >> 20} MiB")
    if path.suffix.lower() != ".npy":
        return _cells(path)
    try:
        return np.atleast_2d(np.load(path, mmap_mode="r"))
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path}: not a NumPy array of numbers ({error})") from None


def read_matrix(source: object) -> Matrix:
    origin = source if is_matrix_file(source) else "the traffic matrix"
    rows = _rows_of(source)
    if not 0 < len(rows) <= MOST_CORES:
        raise InputError(f"{origin}: expected 1 to {MOST_CORES} rows, not {len(rows)}")

    def weight(row: int, column: int) -> float:
        cell = rows[row][column]
        try:
            value = 0 if isinstance(cell, str) and not cell else float(cell)
        except (TypeError, ValueError):
            value = math.nan
        if not 0 <= value < math.inf:
            place = f"row {row + 1}, column {column + 1}"
            raise InputError(f"{origin}: {place}: '{cell!s:.40}' is not a weight of 0 or more")
        return value

    for number, row in enumerate(rows, 1):
        if len(row) != len(rows):
            raise InputError(f"{origin}: row {number} has {len(row)} weights, not {len(rows)}")
    return [[weight(row, column) for column in range(len(rows))] for row in range(len(rows))]
