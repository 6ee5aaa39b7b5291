"""What the commands print. Text from files passes through `printable` on its way."""

import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import Any

WIDTH = 100
PROGRESS_DELAY_S = 0.5


def printable(text: str) -> str:
    """Spells out control characters, so that a name cannot move the cursor or recolour text."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def clipped(text: str, width: int) -> str:
    """Keeps both ends, since op names often differ only at the end."""
    text = printable(text)
    tail = (width - 2) // 2
    return text if len(text) <= width else f"{text[: width - 2 - tail]}..{text[-tail:]}"


def say(text: str = "", indent: int = 0) -> None:
    first = " " * indent
    print(
        textwrap.fill(
            printable(text),
            WIDTH,
            initial_indent=first,
            subsequent_indent=first + "  ",
            break_on_hyphens=False,
        )
    )


def print_code(code: str) -> None:
    for line in code.splitlines():
        print(printable(line))


def note(text: str) -> None:
    """To standard error, and on one line, so that file names can be searched for."""
    sys.stdout.flush()
    print(printable(text), file=sys.stderr)


class Ratio(float):
    """A speed-up, which tables show with two decimals."""


def cell(value: object) -> str:
    if isinstance(value, Ratio):
        return f"{value:.2f}x"
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:,.1f}"
    return f"{value:,}" if type(value) is int else printable(str(value))


def plain(setting: object) -> str:
    """A parameter as it was typed."""
    return f"{setting:g}" if isinstance(setting, float) else str(setting)


def print_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[object]],
    indent: int = 0,
    below: Sequence[str] = (),
) -> None:
    """Columns of text shrink, the widest first, until it fits. `below` has a text for each row."""
    values = list(rows)
    cells = [[cell(value) for value in row] for row in values]
    columns = range(len(headers))
    is_text = [any(isinstance(row[i], str) for row in values) for i in columns]
    least = [max(map(len, header.split("\n"))) for header in headers]
    widths = [max([least[i], *(len(row[i]) for row in cells)]) for i in columns]
    while sum(widths) + 2 * (len(widths) - 1) > WIDTH - indent:
        shrinkable = [i for i in columns if is_text[i] and widths[i] > max(least[i], 8)]
        if not shrinkable:
            break
        widths[max(shrinkable, key=widths.__getitem__)] -= 1
    body = [[clipped(row[i], widths[i]) for i in columns] for row in cells]
    lines = textwrap.indent(table_text(headers, body, is_text), " " * indent).split("\n")
    for number, line in enumerate(lines, len(body) - len(lines)):
        print(line)
        if below and number >= 0 and below[number]:
            say(below[number], indent + 4)


def table_text(
    headers: Sequence[str], rows: Sequence[Sequence[str]], is_text: Sequence[bool]
) -> str:
    from terminaltables3.ascii_table import AsciiTable  # Others are far slower to import.

    table = AsciiTable([headers, *rows])
    table.CHAR_INNER_VERTICAL = table.CHAR_H_INNER_VERTICAL = table.CHAR_H_INNER_INTERSECT = "  "
    table.outer_border = False
    table.padding_left = table.padding_right = 0
    table.justify_columns = {i: "left" if text else "right" for i, text in enumerate(is_text)}
    return "\n".join(line.rstrip() for line in table.table.split("\n"))


@contextmanager
def progress(label: str, total: float | None = 1) -> Iterator[Callable[[float], None]]:
    """A bar on standard error, if that is a terminal. Short work never pays for importing it."""
    started = monotonic()
    bar: Any = None

    def update(done: float) -> None:
        nonlocal bar
        if bar is None and monotonic() - started > PROGRESS_DELAY_S and sys.stderr.isatty():
            from tqdm import tqdm

            layout = "{l_bar}{bar}| {elapsed}<{remaining}" if total else "{desc}: {n:.0f} {elapsed}"
            bar = tqdm(desc=label, total=total, initial=done, leave=False, bar_format=layout)
        if bar is not None:
            bar.update(min(done, total or done) - bar.n)

    try:
        yield update
    finally:
        if bar is not None:
            bar.close()
