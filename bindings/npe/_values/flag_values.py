"""How the fields of a change are spelt as flags of the command."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import Field, field
from itertools import count
from typing import Any

from .._support.errors import InputError

Tile = tuple[int, int]
LARGEST_COORDINATE = 127


def flag(
    text: str,
    read: Callable[[str], Any] | None = None,
    placeholder: str = "",
    *,
    write: Callable[[Any], str] = str,
    name: str | None = None,
    **default: Any,
) -> Any:
    """A field from which the command makes a flag. Without `read` it is a switch.

    A field with a `name` of its own has many values: its flag repeats, and `read` gives a list.
    """
    metadata = {"help": text, "type": read, "metavar": placeholder, "write": write, "name": name}
    return field(
        **default or {"default": () if name else None if read else False}, metadata=metadata
    )


def flag_of(one: Field[Any]) -> str:
    return "--" + (one.metadata["name"] or one.name.replace("_", "-"))


def names(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def numbers(text: str) -> list[int]:
    return [int(part) for part in text.split(",")]


def zone(text: str) -> list[str]:
    return [text]  # Its name may hold a comma.


def _tile(text: str) -> Tile:
    x, y = numbers(text.strip("() "))
    return x, y


def cores(text: str) -> list[Tile]:
    first, _, last = text.partition(":")
    (x0, y0), (x1, y1) = _tile(first), _tile(last or first)
    if max(x0, y0, x1, y1) > LARGEST_COORDINATE or min(x0, y0, x1, y1) < 0:
        raise ValueError
    columns, rows = range(min(x0, x1), max(x0, x1) + 1), range(min(y0, y1), max(y0, y1) + 1)
    return [(x, y) for x in columns for y in rows]


def move(text: str) -> list[tuple[Tile, Tile]]:
    source, target = text.split(":")
    return [(_tile(source), _tile(target))]


def columns_x_rows(text: str) -> Tile:
    columns, rows = text.lower().split("x")
    return int(columns), int(rows)


def key_and_value(text: str) -> list[tuple[str, float]]:
    """One setting, or several with commas between them."""
    pairs = (setting.split("=") for setting in text.split(","))
    return [(key.strip(), float(value)) for key, value in pairs]


def tensor_and_memory(text: str) -> list[tuple[str, str]]:
    tensor, memory = text.split("=")
    return [(tensor.strip(), memory.strip())]


def tile_text(tile: Tile) -> str:
    return f"{tile[0]},{tile[1]}"


def rectangle_texts(tiles: Sequence[Tile]) -> Iterator[str]:
    """The reverse of `cores`, for each run of tiles that is in a rectangle's order."""
    rest = [(x, y) for x, y in tiles]
    while rest:
        x, y = rest[0]
        height = next(dy for dy in count(1) if rest[dy : dy + 1] != [(x, y + dy)])
        columns = ([(x + dx, y + dy) for dy in range(height)] for dx in count())
        width = next(dx for dx, own in enumerate(columns) if rest[dx * height :][:height] != own)
        yield ":".join(dict.fromkeys(map(tile_text, (rest[0], rest[width * height - 1]))))
        del rest[: width * height]


def setting_text(setting: tuple[str, float]) -> str:
    return f"{setting[0]}={setting[1]:.15g}"


def to_flags(fields: Mapping[str, Field[Any]], values: Mapping[str, Any]) -> str:
    words = []
    for name, value in values.items():
        about = fields[name].metadata
        items = value.items() if isinstance(value, Mapping) else value if about["name"] else [value]
        texts = [*(rectangle_texts(value) if name == "cores" else map(about["write"], items))]
        is_joined = about["type"] in (names, numbers) or name == "config"
        for text in [",".join(texts)] if is_joined else texts:
            words += [flag_of(fields[name]), *([text] if about["type"] else [])]
    return shlex.join(words)


def from_flags(fields: Mapping[str, Field[Any]], text: str) -> dict[str, Any]:
    by_flag = {flag_of(one): one for one in fields.values()}
    values: dict[str, Any] = {}
    try:
        words = iter(shlex.split(text))
        for word in words:
            name, about = by_flag[word].name, by_flag[word].metadata
            value = about["type"](next(words)) if about["type"] else True
            values[name] = values.get(name, []) + value if about["name"] else value
    except (KeyError, ValueError, StopIteration):
        raise InputError(
            f"'{text}' are not the flags of a change; see `npe whatif --help`"
        ) from None
    return values
