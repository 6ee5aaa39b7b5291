"""Recognises a script's call of ttnn: by its place, and by what it is given."""

import functools
import hashlib
import itertools
import linecache
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

from .python_calls import users_file, users_frame

Arguments = dict[str, Any]  # By position, as a number, or by keyword.
# A convolution's first call takes these from the host, and later ones as ttnn has prepared them.
_PREPARED = ("weight_tensor", "bias_tensor")
_REFLECTED = ("__radd__", "__rmul__", "__rtruediv__")


@dataclass(frozen=True)
class Place:
    source: str | None
    name: str  # It does not depend on the working directory.
    code: str
    is_reflected: bool  # As in `2 * x`, which calls multiply(x, 2).


@functools.cache
def _place_of(code: CodeType, instruction: int, line: int, is_reflected: bool) -> Place:
    # Python 3.10 knows no columns.
    positions = code.co_positions() if hasattr(code, "co_positions") else iter(())
    span = next(itertools.islice(positions, instruction // 2, None), None)
    text, columns = "", str(instruction)
    if span and None not in span:
        first, last, column, end = (int(one or 0) for one in span)
        lines = [one.encode() for one in linecache.getlines(code.co_filename)[first - 1 : last]]
        beyond = len(b"".join(lines[:-1])) + end
        text, columns = b"".join(lines)[column:beyond].decode(errors="replace"), f"{column}-{end}"
    name = f"{os.path.basename(code.co_filename)}:{line}:{columns}"
    return Place(f"{users_file(code.co_filename)}:{line}", name, text, is_reflected)


def place_of_call() -> Place:
    frame, called = users_frame()
    if frame is None:
        return Place(None, "", "", False)
    tensor = sys.modules["ttnn"].Tensor
    operators = (getattr(getattr(tensor, name, None), "__code__", None) for name in _REFLECTED)
    return _place_of(frame.f_code, frame.f_lasti, frame.f_lineno, called.f_code in operators)


def by_key(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Arguments:
    return {str(position): value for position, value in enumerate(arguments)} | keywords


def is_tensor(value: Any) -> bool:
    kind = type(value)
    return kind.__name__ == "Tensor" and kind.__module__.startswith(("ttnn", __package__))


def tensors_in(values: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """At any depth of lists. An item has its index after a dot."""
    if is_tensor(values):
        yield key, values
    elif isinstance(values, dict | list | tuple):
        for name, value in values.items() if isinstance(values, dict) else enumerate(values):
            yield from tensors_in(value, f"{key}.{name}" if key else str(name))


def plain(value: Any) -> Any:
    """What JSON can hold of an argument. A member of an enum becomes its name."""
    if value is None or isinstance(value, int | str):
        return value
    if is_tensor(value):
        return [list(value.shape), str(value.dtype), str(value.layout)]
    if isinstance(value, list | tuple):
        return [plain(one) for one in value]
    kind = type(value)
    if not kind.__module__.startswith("ttnn") or kind.__name__ in ("MemoryConfig", "MeshDevice"):
        return kind.__name__
    if hasattr(value, "name"):
        return str(value.name).lower()
    if hasattr(value, "ranges"):
        return [[one.start.x, one.start.y, one.end.x, one.end.y] for one in value.ranges()]
    if kind.__name__.endswith("Config") and "Program" not in kind.__name__:
        fields = ((name, getattr(value, name)) for name in dir(value) if not name.startswith("_"))
        return {name: plain(one) for name, one in fields if not callable(one)}
    return kind.__name__ if " at 0x" in (text := repr(value)) else text


def site_key(function: str, place: Place, arguments: Arguments) -> str:
    """Equal for calls that one edit must serve. No plan changes it, so it holds no memory."""
    is_conv = function == "ttnn.conv2d"
    given = [
        (key, value is None if is_conv and key in _PREPARED else plain(value))
        for key, value in arguments.items()
    ]
    return f"{place.name}:{hashlib.sha256(repr((function, given)).encode()).hexdigest()[:12]}"
