"""Has a Dask cluster make the estimates that a search asks for."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from .. import _core
from .._support.types import Model, Progress


def _estimate(model: Model, is_rough: bool, op: _core.Op, on_progress: Progress) -> Any:
    control = (1, on_progress)
    return op.rough_estimate(model, control) if is_rough else op.estimate([], model, control)


@contextlib.contextmanager
def estimator_on(
    scheduler: str | None, model: Model
) -> Iterator[Callable[[list[_core.Op], bool], list[Any]] | None]:
    """None without a scheduler. The search asks in many rounds, so the connection stays open."""
    if scheduler is None:
        yield None
        return
    from .._support.tasks import cluster_client, on_client

    def estimate(ops: list[_core.Op], is_rough: bool) -> list[Any]:
        done = dict(on_client(functools.partial(_estimate, model, is_rough), ops, client))
        return [done[index] for index in range(len(ops))]

    with cluster_client(scheduler) as client:
        yield estimate
