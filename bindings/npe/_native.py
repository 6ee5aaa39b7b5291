"""The one way into the C++ library."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from . import _core
from ._errors import InputError

PathLike = str | os.PathLike[str]
Progress = Callable[[float], None]


class Reply(NamedTuple):
    document: str
    extras: Any
    transfers: list[bytes]


def _plain(value: Any) -> object:
    """NumPy's numbers and arrays, ranges and sets, which users pass as readily as lists."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable):
        return dict(value) if isinstance(value, Mapping) else list(value)
    raise InputError(f"{value!r} is neither a number, a text nor a list")


def to_json(value: object, indent: int | None = None) -> str:
    try:
        return json.dumps(value, default=_plain, indent=indent, allow_nan=False)
    except ValueError:
        raise InputError("a value is not a finite number") from None


def call(
    service: str,
    paths: Iterable[PathLike | None],
    on_progress: Progress | None = None,
    /,
    **request: object,
) -> Reply:
    """Runs a service of `_core` with the GIL released. Ctrl-C interrupts it."""
    document, extras, transfers = getattr(_core, service)(
        to_json(request), [os.fsencode(path or "") for path in paths], on_progress
    )
    return Reply(document, json.loads(extras) if extras else None, transfers)
