"""Takes many ops through the pipeline, each on a thread."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from .. import _core
from .._results.result_parts import OpError
from .._support.errors import Error, OutputError
from .._support.types import Progress

Result = TypeVar("Result")
Work = Callable[[int, int, Progress], Result]  # Takes an op's index, its threads and its progress.


def attempt(
    op: _core.OpFiles, work: Work[Result], index: int, jobs: int, on_progress: Progress
) -> Result | OpError:
    try:
        return work(index, jobs, on_progress)
    except OutputError:
        raise  # A full disk is no fault of this op, and would fail the rest too.
    except Error as error:
        return op.error(str(error))
    except MemoryError:
        return op.error("not enough memory; try fewer jobs")


def map_ops(
    ops: Sequence[_core.OpFiles], work: Work[Result], jobs: int | None, on_progress: Progress | None
) -> list[Result | OpError]:
    results: dict[int, Result | OpError] = {}

    def keep(index: int, own_jobs: int, own_progress: Progress) -> None:
        results[index] = attempt(ops[index], work, index, own_jobs, own_progress)

    _core.for_each_op(ops, keep, (jobs, on_progress))
    if on_progress:
        on_progress(1.0)
    return [results[index] for index in range(len(ops))]
