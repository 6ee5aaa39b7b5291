"""Watches calls into ttnn, without changing them."""

import functools
import os
from collections.abc import Callable
from typing import Any

Observer = Callable[[list[Any]], object]


def report(problem: str) -> None:
    """Through a file, since pytest hides what is printed."""
    with open(os.environ["NPE_HOOK_PROBLEMS"], "a", encoding="utf-8") as file:
        print(" ".join(problem.partition("backtrace:")[0].split()), file=file)


def observe(
    owner: Any, names: str, before: Observer | None = None, after: Observer | None = None
) -> None:
    """Shows `before` the arguments of each call, and `after` its result and then the arguments.

    Their failures are reported, and never reach the program. Names that ttnn lacks are skipped.
    """

    def notify(observer: Observer | None, values: list[Any]) -> None:
        try:
            if observer:
                observer(values)
        except Exception as error:
            report(f"the hook into ttnn failed: {error!r}")

    def observed(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            values = [*arguments, *keywords.values()]
            notify(before, values)
            result = function(*arguments, **keywords)
            notify(after, [result, *values])
            return result

        return call

    for name in names.split():
        if hasattr(owner, name):
            setattr(owner, name, observed(getattr(owner, name)))
