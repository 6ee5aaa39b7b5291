"""A copy of an ops report with its NoC columns filled."""

from collections.abc import Mapping

from .._support.files import as_cell, read_table, write_rows
from .._support.types import PathLike


def write_filled_copy(
    report: PathLike, cells_by_row: Mapping[int, Mapping[str, object]], path: PathLike
) -> None:
    """Columns that the report lacks are added. No cell stays a formula."""
    header, lines = read_table(report, "GLOBAL CALL COUNT")
    columns = {name.casefold(): i for i, name in enumerate(header)}
    for name in dict.fromkeys(name for cells in cells_by_row.values() for name in cells):
        if columns.setdefault(name.casefold(), len(header)) == len(header):
            header.append(name)
    rows: list[list[object]] = [[*cells, *[""] * (len(header) - len(cells))] for _, cells in lines]
    for index, cells in cells_by_row.items():
        for name, value in cells.items():
            rows[index][columns[name.casefold()]] = value
    write_rows(path, [[*map(as_cell, header)], *([*map(as_cell, row)] for row in rows)])
