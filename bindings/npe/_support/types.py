import os
from collections.abc import Callable
from typing import Literal

PathLike = str | os.PathLike[str]  # An npe.Device is one too.
Progress = Callable[[float], None]
Model = Literal["fast", "detailed", "none"]
Replay = Literal["closed", "recorded"]
Dialect = Literal["complete", "current"]


def part_of(on_progress: Progress | None, start: float, length: float) -> Progress | None:
    return on_progress and (lambda done: on_progress(start + length * done))
