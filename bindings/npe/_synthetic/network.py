"""The engine of `simulate`, for another simulator to drive. docs/network.md is the guide."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from .. import _core
from .._support.errors import InputError
from .._support.types import Model, PathLike
from .._values.devices import describe
from .program import Bank, Core, Tile


class Completion(NamedTuple):
    """The data has arrived by `delivered`, and its issuer knows that by `completed`."""

    tag: Any
    issued: int
    delivered: int
    completed: int


@dataclass(frozen=True)
class Page:
    """A page of an interleaved DRAM buffer. Unlike a bank it has an address, so rows count."""

    index: int
    page_bytes: int


Place = Core | Tile | Bank | Page


def _place(place: Place) -> tuple[object, ...]:
    if isinstance(place, Tile):
        return "tile", (place.x, place.y)
    if isinstance(place, Page):
        return "page", place.index, place.page_bytes
    return ("bank", place.index) if isinstance(place, Bank) else ("core", place)


class Network:
    """One chip's NoCs, L1s and DRAM.

    A core, as `(column, row)`, issues each transfer of `size` bytes in the cycle `at`, by default
    now. Its `tag`, which may be anything, comes back with its completion. The other options are
    those of a `Kernel`'s transfers. `on_completion` may inject, but not advance.
    """

    def __init__(
        self,
        device: PathLike = "wormhole_b0",
        *,
        model: Model = "fast",
        on_completion: Callable[[Completion], object] | None = None,
    ) -> None:
        self._network = _core.Network(describe(device), model)
        self.on_completion = on_completion
        self._tags: dict[int, Any] = {}
        self._numbers = itertools.count()
        self._completions: list[Completion] = []
        self._is_advancing = False

    @property
    def now(self) -> int:
        return self._network.now

    @property
    def in_flight(self) -> int:
        """The transfers that were injected and have not completed."""
        return self._network.in_flight

    def read(self, core: Core, source: Place, size: int, **options: Any) -> None:
        self._inject("read", core, _place(source), size, **options)

    def write(self, core: Core, target: Place, size: int, **options: Any) -> None:
        self._inject("write", core, _place(target), size, **options)

    def multicast(self, core: Core, first: Core, last: Core, size: int, **options: Any) -> None:
        """To all cores between two corners."""
        self._inject("multicast", core, (first, last), size, **options)

    def advance_to(self, cycle: int) -> None:
        """Afterwards that cycle's completions are known, and transfers can still start in it."""
        self._advance(cycle)

    def advance_to_completion(self) -> bool:
        """To the next cycle in which a transfer completes. False if none is in flight."""
        return self._advance(None)

    def take_completions(self) -> list[Completion]:
        """Without `on_completion`: those since the last call, in order of time."""
        taken, self._completions = self._completions, []
        return taken

    def _inject(
        self,
        kind: str,
        core: Core,
        place: tuple[object, ...],
        size: int,
        *,
        at: int | None = None,
        tag: object = None,
        noc: int = 0,
        vc: int = 1,
        posted: bool = False,
        linked: bool = False,
        loopback: bool = False,
    ) -> None:
        number, flags = next(self._numbers), (noc, vc, posted, linked, loopback)
        self._network.inject(kind, self.now if at is None else at, core, place, size, number, flags)
        self._tags[number] = tag

    def _advance(self, cycle: int | None) -> bool:
        if self._is_advancing:
            raise InputError("a callback cannot advance the network")
        self._is_advancing = True
        try:
            return self._network.advance(cycle, self._complete)
        finally:
            self._is_advancing = False

    def _complete(self, times: tuple[int, int, int, int]) -> None:
        done = Completion(self._tags.pop(times[0]), *times[1:])
        (self.on_completion or self._completions.append)(done)
