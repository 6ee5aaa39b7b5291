"""Which of a run's ops the filters keep."""

import fnmatch
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from numbers import Integral
from typing import Any, Protocol, TypeVar

from ._errors import InputError


class Named(Protocol):
    name: str
    id: int | None


Op = TypeVar("Op", bound=Named)


def listed(items: object) -> list[Any]:
    """One value stands for a list of it."""
    items = items.tolist() if hasattr(items, "tolist") else items  # NumPy's.
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


def checked_filters(
    names: object, ids: object, chips: object = ()
) -> tuple[list[str], list[int], list[int]]:
    found = {"names": names, "ids": ids, "chips": chips}
    lists = {key: listed(() if value is None else value) for key, value in found.items()}
    for key, items in lists.items():
        kind, word = (str, "texts") if key == "names" else (Integral, "whole numbers")
        for item in items:
            if not isinstance(item, kind):
                raise InputError(f"{key} are {word}, not {item!r}")
    return lists["names"], [*map(int, lists["ids"])], [*map(int, lists["chips"])]


def matches(name: str, globs: Collection[str]) -> bool:
    return not globs or any(fnmatch.fnmatchcase(name.lower(), glob.lower()) for glob in globs)


def select(
    listing: Sequence[Op], names: Collection[str], ids: Collection[int], execution: int | None
) -> list[Op]:
    executions: Counter[str] = Counter()
    selection = []
    for op in listing:
        executions[op.name] += 1
        if (
            matches(op.name, names)
            and (not ids or op.id in ids)
            and execution in (None, executions[op.name])
        ):
            selection.append(op)
    return selection


def none_selected(listing: Sequence[Named]) -> InputError:
    examples = ", ".join(f"{op.name} (id {op.id})" for op in listing[:4])
    return InputError(
        f"none of the {len(listing)} ops passes the filters; the first are {examples}"
    )
