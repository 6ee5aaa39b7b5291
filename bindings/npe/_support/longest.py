"""A cache that prefers long ops, since they cost most to load again."""

import heapq
import threading
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Longest(Generic[Item]):
    """Holds the items of the longest ops that fit into `room`, and always one. For any thread."""

    def __init__(self, room: int) -> None:
        self.items: dict[int, Item] = {}
        self._room = room
        self._heap: list[tuple[float, int, int]] = []
        self._lock = threading.Lock()

    def offer(self, index: int, item: Item, time_us: float, size: int = 1) -> None:
        with self._lock:
            if index in self.items:
                return
            self.items[index] = item
            self._room -= size
            heapq.heappush(self._heap, (time_us, -index, size))
            while self._room < 0 and len(self._heap) > 1:
                _, negated_index, freed = heapq.heappop(self._heap)
                del self.items[-negated_index]
                self._room += freed
