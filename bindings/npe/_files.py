"""Reading and writing whole files, with libnpe's errors."""

import contextlib
import csv
import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from ._errors import InputError, OutputError
from ._native import PathLike


def read_text(path: PathLike) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError as error:
        raise InputError(f"{path}: not UTF-8 ({error}); save it as UTF-8") from None


def write_file(path: PathLike, content: str | bytes | Iterable[bytes]) -> None:
    """The file appears whole or not at all. Missing folders are made."""
    data = content.encode() if isinstance(content, str) else content
    chunks = [data] if isinstance(data, bytes) else data
    target = Path(os.path.realpath(path))
    draft = target.parent / f".npe-{os.urandom(4).hex()}.part"
    try:
        if Path(path).exists() and not Path(path).is_file():
            with open(path, "wb") as stream:  # A pipe or a device must not be replaced.
                stream.writelines(chunks)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(draft, "wb") as stream:
            stream.writelines(chunks)
        draft.replace(target)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def read_table(path: PathLike, key_column: str) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """A CSV file's header, which must name `key_column`, and its rows with their line numbers.

    Lines above the header and empty rows are skipped. The header shows the delimiter.
    """
    text = read_text(path)
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter)
        try:
            for cells in reader:
                header = [cell.strip() for cell in cells]
                if key_column.casefold() in map(str.casefold, header):
                    return header, [
                        (reader.line_num, row) for row in reader if "".join(row).strip()
                    ]
        except csv.Error as error:
            raise InputError(f"{path}: line {reader.line_num}: {error}") from None
    raise InputError(f"{path}: no line names the column '{key_column}'")


def as_cell(value: object) -> object:
    """Keeps text from being run as a formula when a spreadsheet opens it."""
    risky = isinstance(value, str) and len(value) > 1 and value[0] in "=+-@\t\r"
    return f"'{value}" if risky else value


def write_rows(path: PathLike, rows: Iterable[Iterable[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    write_file(path, text.getvalue())


def write_csv(path: PathLike, rows: Iterable[Mapping[str, object]]) -> None:
    records = list(rows)
    columns = list(dict.fromkeys(key for row in records for key in row))
    write_rows(path, [columns, *([as_cell(row.get(key)) for key in columns] for row in records)])
