"""Weights from each core to each core, from an array or a file."""

import csv
import io
import math
import os
import re
from pathlib import Path
from typing import Any

from .._support.errors import InputError
from .._support.files import read_text

MOST_CORES = 1024
MOST_FILE_BYTES = 32 << 20
SUFFIXES = (".csv", ".tsv", ".txt", ".npy", ".npz")
SQUARE = "a traffic matrix has a row and a column for each core"
Matrix = list[list[float]]


def is_matrix_file(pattern: object) -> bool:
    return isinstance(pattern, str | os.PathLike) and Path(pattern).suffix.lower() in SUFFIXES


def _without_labels(path: Path, rows: list[list[str]]) -> list[list[str]]:
    """Drops what pandas or a spreadsheet puts above and before the weights.

    Labels that number the cores give their order, since pandas sorts text as 0, 1, 10, 11.
    """
    count = len(rows)
    firsts = [row[0] for row in rows]
    if count > 2 and not firsts[0][:1].isdigit() and len(rows[0]) == count:
        if not firsts[0] and sorted(rows[0][1:]) != sorted(firsts[1:]):
            return rows  # An empty cell is a weight of 0.
        above, before, body = rows[0][1:], firsts[1:], [row[1:] for row in rows[1:]]
    elif count == len(rows[0]) + 1:
        above, before, body = rows[0], rows[0], rows[1:]
    elif count > 1 and len(rows[0]) == count + 1 and len(set(firsts)) == count:
        above, before, body = firsts, firsts, [row[1:] for row in rows]
    else:
        return rows
    if any(len(row) != len(body) for row in body):
        return body
    if sorted(above) != sorted(before):
        raise InputError(f"{path}: the rows and the columns have different labels")
    is_numbered = len(set(before)) == len(before) and all(map(str.isdecimal, before))
    if not is_numbered and above == before:
        return body
    order = sorted(before, key=int) if is_numbered else before
    columns = [*map(above.index, order)]
    return [[body[row][column] for column in columns] for row in map(before.index, order)]


def _cells(path: Path) -> list[list[str]]:
    text = re.sub(r"(?m)^ *#.*|\A\"?sep=.\"?$", "", read_text(path))
    delimiter = next((one for one in ";\t," if one in text), " ")
    if delimiter == ";" and "," in text and (pointed := re.search(r"\d{1,18}\.\d{1,18}", text)):
        line = text.count("\n", 0, pointed.start()) + 1
        raise InputError(
            f"{path}: line {line}: '{pointed[0]}' has a point where other weights have a comma; "
            "save the file without thousands separators"
        )
    if delimiter == ";":
        text = text.replace(",", ".")  # Where semicolons part the cells, commas are decimal.
    try:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = [[cell.strip() for cell in row] for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from None
    while rows and len(rows[0]) > len(rows) and not any(row[-1] for row in rows):
        rows = [row[:-1] for row in rows]
    return _without_labels(path, rows) if rows else rows


def _rows_of(source: Any) -> Any:
    import numpy as np

    if not is_matrix_file(source):
        return np.atleast_2d(np.asarray(source, dtype=object))
    path = Path(source)
    if path.is_file() and path.stat().st_size > MOST_FILE_BYTES:
        raise InputError(f"{path}: a traffic matrix has at most {MOST_FILE_BYTES >> 20} MiB")
    if path.suffix.lower() == ".npz":
        raise InputError(f"{path}: an archive can hold many arrays; save one with numpy.save")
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
        raise InputError(f"{origin}: expected 1 to {MOST_CORES} rows, not {len(rows)}: {SQUARE}")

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
            raise InputError(
                f"{origin}: row {number} has {len(row)} weights, not {len(rows)}: {SQUARE}"
            )
    return [[weight(row, column) for column in range(len(rows))] for row in range(len(rows))]
