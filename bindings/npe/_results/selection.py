"""The filters that choose among a run's ops."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

from .._support.errors import InputError


def listed(items: object) -> list[Any]:
    """One value stands for a list of it."""
    items = items.tolist() if hasattr(items, "tolist") else items  # NumPy's.
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


def checked_filters(
    names: object, ids: object, chips: object, execution: int | None
) -> dict[str, Any]:
    """As the fields of C++'s Selection."""
    found = {"names": names, "ids": ids, "chips": chips}
    lists = {key: listed(() if value is None else value) for key, value in found.items()}
    for key, items in lists.items():
        kind, word = (str, "texts") if key == "names" else (Integral, "whole numbers")
        for item in items:
            if not isinstance(item, kind):
                raise InputError(f"{key} are {word}, not {item!r}")
    return {**lists, "execution": execution}
