"""Tables for notebooks. Text from an input stays text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

MOST_ROWS = 200


def _cell(value: object) -> str:
    from html import escape  # Its table of entities is large, and only notebooks need it.

    if isinstance(value, float):
        return f"{value:,.2f}"
    if isinstance(value, list | tuple):
        return "; ".join(map(_cell, value))
    return "-" if value is None else escape(str(value))


def html_table(rows: Iterable[Sequence[object]], headers: Sequence[str]) -> str:
    lines = [("th", headers), *(("td", row) for row in rows)]
    body = "".join(
        f"<tr>{''.join(f'<{tag}>{_cell(cell)}</{tag}>' for cell in row)}</tr>" for tag, row in lines
    )
    return f"<table>{body}</table>"


def html_records(records: Sequence[Mapping[str, Any]], columns: Sequence[str] = ()) -> str:
    """The first rows, without the columns that are empty in all."""
    names = columns or dict.fromkeys(name for record in records for name in record)
    shown = [name for name in names if any(one.get(name) not in (None, []) for one in records)]
    table = html_table(([one.get(name) for name in shown] for one in records[:MOST_ROWS]), shown)
    rest = len(records) - MOST_ROWS
    return table + (f"<p>and {rest:,} more rows</p>" if rest > 0 else "")


class Rows(list[dict[str, Any]]):
    """A list of flat rows, which a notebook shows as a table."""

    def _repr_html_(self) -> str:
        return html_records(self)
