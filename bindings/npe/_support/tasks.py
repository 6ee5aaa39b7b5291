"""Runs independent tasks on this machine's threads, or on a Dask cluster."""

import functools
import importlib
import os
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import closing
from typing import Any, TypeVar

from .errors import InputError
from .types import PathLike, Progress

Item = TypeVar("Item")
Result = TypeVar("Result")
Task = Callable[[Item, Progress], Result]
CONNECT_TIMEOUT_S = 10


def for_workers(device: PathLike | None) -> PathLike | None:
    """Workers have another working folder."""
    return os.path.abspath(device) if device and os.path.isfile(device) else device


def run_tasks(
    task: Task[Item, Result],
    items: Sequence[Item],
    *,
    scheduler: str | None = None,
    jobs: int | None = None,
    on_result: Callable[[Item, Result], None] | None = None,
    on_progress: Progress | None = None,
) -> list[Result]:
    """The results, in the items' order. A task must call its second argument now and then."""
    results: dict[int, Result] = {}
    finished = (
        _on_threads(task, items, jobs) if scheduler is None else _on_cluster(task, items, scheduler)
    )
    with closing(finished):
        for index, result in finished:
            results[index] = result
            if on_result:
                on_result(items[index], result)
            if on_progress:
                on_progress(len(results) / len(items))
    return [results[index] for index in range(len(items))]


def _on_threads(
    task: Task[Item, Result], items: Sequence[Item], jobs: int | None
) -> Generator[tuple[int, Result], None, None]:
    stopped = threading.Event()

    def check(_done: float) -> None:
        if stopped.is_set():
            raise CancelledError

    pool = ThreadPoolExecutor(jobs or os.cpu_count())
    try:
        futures = {pool.submit(task, item, check): index for index, item in enumerate(items)}
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)


def _ignore(_done: float) -> None:
    """On a cluster, progress is counted in whole tasks."""


def _run_on_worker(work: Callable[[Progress], Result]) -> Result:
    return work(_ignore)


def cluster_client(scheduler: str) -> Any:
    try:
        dask: Any = importlib.import_module("distributed")
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install distributed") from None
    try:
        return dask.Client(scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler at {scheduler}: {error}") from None


def on_client(
    task: Task[Item, Result], items: Sequence[Item], client: Any
) -> Generator[tuple[int, Result], None, None]:
    """Each result with its item's index, as it is finished."""
    dask: Any = importlib.import_module("distributed")
    futures = {
        client.submit(_run_on_worker, functools.partial(task, item), pure=False): index
        for index, item in enumerate(items)
    }
    # If a worker dies, Dask runs its tasks again elsewhere.
    for future in dask.as_completed(futures, loop=client.loop):
        try:
            yield futures[future], future.result()
        except (dask.KilledWorker, CancelledError) as error:
            address = client.scheduler.address
            raise InputError(f"the Dask cluster at {address} gave up: {error}") from None


def _on_cluster(
    task: Task[Item, Result], items: Sequence[Item], scheduler: str
) -> Generator[tuple[int, Result], None, None]:
    with cluster_client(scheduler) as client:
        yield from on_client(task, items, client)
