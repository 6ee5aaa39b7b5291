"""Reading and writing whole files, with libnpe's errors."""

import contextlib
import csv
import gzip
import io
import json
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from .errors import InputError, OutputError
from .types import PathLike

MOST_TEXT_BYTES = 64 << 20
MOST_TABLE_BYTES = 256 << 20
MOST_CELL_CHARACTERS = 1 << 20
NUMBER = re.compile(r"[+-]?[\d.,]+([eE][+-]?\d+)?")
STREAM_NUMBERS = {"/dev/stdout": "1", "/dev/stderr": "2"}


@contextlib.contextmanager
def open_text(path: PathLike) -> Iterator[TextIO]:
    """UTF-8, with or without a byte-order mark. A name that ends in .gz is unpacked."""
    opener: Any = gzip.open if os.fspath(path).lower().endswith(".gz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None
    except UnicodeError as error:
        raise InputError(f"{path}: not UTF-8 ({error}); save it as UTF-8") from None


def read_text(path: PathLike, most_bytes: int = MOST_TEXT_BYTES) -> str:
    with open_text(path) as file:
        # A pipe and a packed file show their size only as they are read.
        text = "" if (size := os.stat(path).st_size) > most_bytes else file.read(most_bytes + 1)
    if max(size, len(text)) > most_bytes:
        raise InputError(f"{path}: such a file has at most {most_bytes >> 20} MiB")
    return text


def _open_stream(path: PathLike) -> BinaryIO | None:
    """A pipe or a device must not be replaced, nor a log that the shell has opened start afresh."""
    name = os.fspath(path)
    number = STREAM_NUMBERS.get(name) or re.sub(r"^/(dev|proc/self)/fd/", "", name, count=1)
    if number != name and number.isdecimal():
        if sys.stdout:
            sys.stdout.flush()
        return open(int(number), "wb", closefd=False)
    return open(path, "wb") if os.path.exists(path) and not os.path.isfile(path) else None


def write_file(path: PathLike, content: str | bytes | Iterable[bytes]) -> None:
    """The file appears whole or not at all. Missing folders are made."""
    data = content.encode() if isinstance(content, str) else content
    chunks = [data] if isinstance(data, bytes) else data
    target = Path(os.path.realpath(path))
    draft = target.parent / f".npe-{os.urandom(4).hex()}.part"
    try:
        if stream := _open_stream(path):
            with stream:
                stream.writelines(chunks)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(draft, "wb") as stream:
            if target.exists():  # A private file stays private.
                draft.chmod(target.stat().st_mode & 0o777)
            stream.writelines(chunks)
        draft.replace(target)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _check_whole(
    path: PathLike, text: str, columns: int, rows: list[tuple[int, list[str]]]
) -> None:
    """Some writers leave out empty cells at the end of a row, but then not only of the last."""
    widths = [len(cells) for _, cells in rows]
    if widths and widths[-1] < min([columns, *widths[:-1]]) and not text.endswith("\n"):
        raise InputError(f"{path}: line {rows[-1][0]} breaks off, so the file is incomplete")


def read_table(path: PathLike, key_column: str) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """A CSV file's header, which must name `key_column`, and its rows with their line numbers.

    Lines above the header and empty rows are skipped. The header shows the delimiter.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MOST_CELL_CHARACTERS))
    text = read_text(path, MOST_TABLE_BYTES)
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter)
        try:
            for cells in reader:
                header = [cell.strip() for cell in cells]
                if key_column.casefold() in map(str.casefold, header):
                    rows = [(reader.line_num, row) for row in reader if "".join(row).strip()]
                    _check_whole(path, text, len(header), rows)
                    return header, rows
        except csv.Error as error:
            raise InputError(f"{path}: line {reader.line_num}: {error}") from None
    raise InputError(f"{path}: no line names the column '{key_column}'")


def as_cell(value: object) -> object:
    """Keeps text from being run as a formula when a spreadsheet opens it."""
    risky = isinstance(value, str) and len(value) > 1 and value[0] in "=+-@\t\r"
    return f"'{value}" if risky and not NUMBER.fullmatch(str(value)) else value


def write_rows(path: PathLike, rows: Iterable[Iterable[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    write_file(path, text.getvalue())


def write_csv(path: PathLike, rows: Iterable[Mapping[str, object]]) -> None:
    """A column for each key. Text that a spreadsheet would run as a formula is escaped."""
    records = list(rows)
    columns = list(dict.fromkeys(key for row in records for key in row))
    write_rows(path, [columns, *([as_cell(row.get(key)) for key in columns] for row in records)])


def _plain(value: Any) -> object:
    if hasattr(value, "__dataclass_fields__"):
        return {name: part for name, part in vars(value).items() if not name.startswith("_")}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Iterable):
        return dict(value) if isinstance(value, Mapping) else list(value)
    raise InputError(f"{value!r} is neither a number, a text nor a list")


def to_json(value: object, indent: int | None = None) -> str:
    """In ASCII. Also takes dataclasses, paths, NumPy's numbers and arrays, ranges and sets."""
    try:
        return json.dumps(value, default=_plain, indent=indent, allow_nan=False)
    except ValueError:
        raise InputError("a value is not a finite number") from None


def is_saved_result(path: PathLike) -> bool:
    """Whether `npe.load_results` is for this file, and not `npe.analyze`."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    # Traces are JSON lists, and can be large; of the objects, only results have this key.
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        start, key = file.read(256), '"schema_version"'
        return start.lstrip().startswith("{") and (key in start or key in start + file.read())
