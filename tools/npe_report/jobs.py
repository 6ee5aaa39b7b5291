"""Slow work for the server: done once, watched, given up when unwanted, and kept for a while."""

import ctypes
import itertools
import threading
import time
import traceback
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

Value = TypeVar("Value")
Progress = Callable[[float], None]

PATIENCE_S = 0.2  # Before a request is answered with the progress instead.
ABANDONED_AFTER_S = 10  # A closed tab says nothing; it only stops asking.
MOST_KEPT_BYTES = 64_000_000
FEWEST_KEPT = 8  # Whatever their size, since one answer may be made of several.


class _CancelledError(Exception):
    pass


def _give_back_free_memory() -> None:
    """glibc keeps what a thread has freed for that thread, which doubles a server's size."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


class Job:
    def __init__(self, number: int, title: str) -> None:
        self.number, self.title = number, title
        self.share_done: float | None = None  # None until its turn comes.
        self.asked_at_s = time.monotonic()
        self.is_cancelled = False  # Several threads set it, so none may write False back.
        self.size_bytes = 0
        self.future: Future[Any] = Future()

    def report(self, share_done: float) -> None:
        if time.monotonic() - self.asked_at_s > ABANDONED_AFTER_S:
            self.is_cancelled = True
        if self.is_cancelled:
            raise _CancelledError
        self.share_done = share_done


class PendingError(Exception):
    """The answer is not ready. Asking again is what keeps its job alive."""

    def __init__(self, job: Job) -> None:
        super().__init__(job.title)
        self.job = job


class Jobs:
    """The jobs of one lane run one after another, which bounds the memory in use."""

    def __init__(self) -> None:
        self._jobs: dict[Hashable, Job] = {}  # The one last asked for is last.
        self._lanes: dict[str, ThreadPoolExecutor] = {}
        self._numbers = itertools.count()
        self._lock = threading.Lock()

    def result(
        self,
        key: Hashable,
        title: str,
        work: Callable[[Progress], Value],
        *,
        lane: str = "main",
        size_bytes: Callable[[Any], int] = len,
    ) -> Value:
        """What `work` returns or raises, or else PendingError. The key must name all it reads."""

        def run(job: Job) -> Value:
            try:
                job.report(0)
                value = work(job.report)
                job.size_bytes = size_bytes(value)
            except Exception as error:
                traceback.clear_frames(error.__traceback__)  # They hold all that was loaded.
                raise
            finally:
                _give_back_free_memory()
            return value

        with self._lock:
            job = self._jobs.pop(key, None)
            if job is None or job.is_cancelled:
                job = Job(next(self._numbers), title)
                job.future = self._lanes.setdefault(lane, ThreadPoolExecutor(1)).submit(run, job)
            job.asked_at_s = time.monotonic()
            self._jobs[key] = job
            self._forget_oldest()
        if not wait([job.future], PATIENCE_S).done or job.is_cancelled:
            raise PendingError(job)
        if job.future.exception():
            job.is_cancelled = True  # Its cause may pass, so the next request tries again.
        value: Value = job.future.result()
        return value

    def cancel(self, number: int) -> None:
        with self._lock:
            for job in self._jobs.values():
                if job.number == number and not job.future.done():
                    job.is_cancelled = True

    def close(self) -> None:
        with self._lock:
            for job in self._jobs.values():
                job.is_cancelled = True

    def _forget_oldest(self) -> None:
        kept_bytes = 0
        for age, (key, job) in enumerate(reversed(list(self._jobs.items()))):
            if not job.future.done():
                continue
            kept_bytes += job.size_bytes
            if job.is_cancelled or (kept_bytes > MOST_KEPT_BYTES and age >= FEWEST_KEPT):
                del self._jobs[key]


def awaited(answer: Callable[[], Value]) -> Value:
    """Asks until the answer is there."""
    while True:
        try:
            return answer()
        except PendingError:
            continue
