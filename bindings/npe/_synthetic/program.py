"""Programs by hand. The builder records the JSON form; the C++ library checks and runs it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import _core
from .._results.results import OpResult
from .._support.errors import InputError
from .._support.files import to_json, write_file
from .._support.types import Dialect, Model, PathLike
from .._values.change import Change
from .._values.devices import describe
from .._values.pipeline import apply, simulate

Core = tuple[int, int]
Step = dict[str, Any]


@dataclass(frozen=True)
class Tile:
    """Any tile, by its physical NoC0 coordinates."""

    x: int
    y: int


@dataclass(frozen=True)
class Bank:
    """A DRAM bank, reached through the tile that kernels use on the transfer's NoC."""

    index: int


@dataclass(frozen=True)
class Buffer:
    """A DRAM buffer. As a place it means the page after the kernel's last one in it."""

    name: str
    _page: int | None = None

    def page(self, index: int) -> Buffer:
        return Buffer(self.name, index)


class PlacedTensor:
    """A tensor's `pages`, each of `page_bytes`, where ttnn would put them."""

    def __init__(self, tensor: _core.TensorSpec, device: _core.Device) -> None:
        self._spec, self._device = tensor, device
        self.pages, self.page_bytes, _ = _core.tensor_pages(self._spec, device, 0, 0)

    def page(self, index: int) -> Core | Bank:
        if not 0 <= index < self.pages:
            raise InputError(f"the tensor has pages 0 to {self.pages - 1}, not {index}")
        (place,) = _core.tensor_pages(self._spec, self._device, index, 1)[2]
        return Bank(place) if isinstance(place, int) else place


Place = Core | Tile | Bank | Buffer


def _place(place: Place) -> Step:
    if isinstance(place, Tile):
        return {"tile": [place.x, place.y]}
    if isinstance(place, Bank):
        return {"bank": place.index}
    if isinstance(place, Buffer):
        return {"buffer": place.name, "page": place._page}
    return {"core": place}


class Kernel:
    """One processor's steps, in the order of the calls. Each call returns the kernel.

    Cores are logical `(column, row)` pairs. Transfers take these options:

    noc: 0 or 1; by default 1 on BRISC and 0 elsewhere, as in ttnn.
    vc: the static virtual channel, 0 to 3; by default 1.
    issue_cycles: the processor's time for the call; by default the device's.
    posted: for writes; ask for no acknowledgement.
    signal: for writes; a semaphore to raise on each core that the data reaches.
    """

    def __init__(self, steps: list[Step]) -> None:
        self._open = [steps]

    def _add(self, op: str, **fields: object) -> Kernel:
        self._open[-1].append({"op": op} | {k: v for k, v in fields.items() if v is not None})
        return self

    def read(self, source: Place, size: int | None = None, **options: object) -> Kernel:
        """`size` is in bytes, and for a buffer by default one page."""
        return self._add("read", **_place(source), **{"bytes": size} | options)

    def write(self, target: Place, size: int | None = None, **options: object) -> Kernel:
        return self._add("write", **_place(target), **{"bytes": size} | options)

    def multicast(self, first: Core, last: Core, size: int, **options: object) -> Kernel:
        """To all cores between two corners. Also takes `linked` and `loopback`."""
        return self._add("multicast", first=first, last=last, bytes=size, **options)

    def send(self, chip: int, target: Place, size: int | None = None, **options: object) -> Kernel:
        """A write to another chip. Also takes `link`, to choose among parallel links."""
        return self._add("send", chip=chip, **_place(target), **{"bytes": size} | options)

    def read_barrier(self) -> Kernel:
        return self._add("read_barrier")

    def write_barrier(self) -> Kernel:
        return self._add("write_barrier")

    def flush(self) -> Kernel:
        """Waits until the writes have left, not until they are acknowledged."""
        return self._add("flush")

    def signal(self, semaphore: str, core: Core, **options: object) -> Kernel:
        """Adds 1 to a core's semaphore."""
        return self._add("signal", semaphore=semaphore, core=core, **options)

    def wait(self, semaphore: str, count: int = 1) -> Kernel:
        """Waits until this core's semaphore reaches `count`, and subtracts that."""
        return self._add("wait", semaphore=semaphore, count=count)

    def reserve(self, queue: str, slots: int = 1) -> Kernel:
        return self._add("reserve", queue=queue, slots=slots)

    def push(self, queue: str, slots: int = 1) -> Kernel:
        return self._add("push", queue=queue, slots=slots)

    def wait_front(self, queue: str, slots: int = 1) -> Kernel:
        return self._add("wait_front", queue=queue, slots=slots)

    def pop(self, queue: str, slots: int = 1) -> Kernel:
        return self._add("pop", queue=queue, slots=slots)

    def compute(self, cycles: int) -> Kernel:
        return self._add("compute", cycles=cycles)

    def repeat(self, times: int) -> AbstractContextManager[Kernel]:
        """`with kernel.repeat(n):` runs the block's steps n times."""
        return self._nested("repeat", times=times)

    def zone(self, name: str) -> AbstractContextManager[Kernel]:
        """`with kernel.zone(name):` reports the block's time under that name."""
        return self._nested("zone", name=name)

    @contextmanager
    def _nested(self, op: str, **fields: object) -> Iterator[Kernel]:
        steps: list[Step] = []
        self._add(op, **fields, steps=steps)
        self._open.append(steps)
        try:
            yield self
        finally:
            self._open.pop()


class Program:
    """Kernels for the processors of a device. Mistakes are reported when it is run or saved.

    With `profiled`, calls cost what they do while the profiler records them.
    """

    def __init__(
        self, device: PathLike = "wormhole_b0", *, name: str = "program", profiled: bool = False
    ) -> None:
        self._device = describe(device)
        self.name = name
        self.grid: Core = (len(self._device.columns), len(self._device.rows))
        self.banks: int = self._device.banks
        self.chips: int = self._device.chips
        self._profiled = profiled
        self._buffers: dict[str, dict[str, int]] = {}
        self._queues: dict[str, int] = {}
        self._kernels: dict[tuple[Core, str, int], Kernel] = {}

    def buffer(self, name: str, page_bytes: int, *, shard_pages: int = 1) -> Buffer:
        """Runs of `shard_pages` pages lie in consecutive banks, so 1 makes it interleaved."""
        if name in self._buffers:
            raise InputError(f"the buffer '{name}' is declared twice")
        self._buffers[name] = {"page_bytes": page_bytes, "shard_pages": shard_pages}
        return Buffer(name)

    def tensor(self, tensor: _core.TensorSpec) -> PlacedTensor:
        """For `kernel.read(placed.page(i), placed.page_bytes)`."""
        return PlacedTensor(tensor, self._device)

    def queue(self, name: str, slots: int) -> str:
        """Declares a bounded queue (a circular buffer) that every core has."""
        if name in self._queues:
            raise InputError(f"the queue '{name}' is declared twice")
        self._queues[name] = slots
        return name

    def kernel(self, core: Core, proc: str = "NCRISC", *, chip: int = 0) -> Kernel:
        """Asking again for the same processor continues its kernel."""
        return self._kernels.setdefault(((core[0], core[1]), proc, chip), Kernel([]))

    def _document(self, device: str) -> dict[str, object]:
        return {
            "format": "npe-program",
            "version": 1,
            "device": device,
            "profiled": self._profiled,
            "buffers": self._buffers,
            "queues": self._queues,
            "kernels": [
                {"core": core, "proc": proc, "chip": chip, "steps": kernel._open[0]}
                for (core, proc, chip), kernel in self._kernels.items()
            ],
        }

    def _frozen(self, profiled: bool) -> _core.FrozenProgram:
        document = self._document(self._device.name)
        return _core.read_program(document, self._device, self.name, profiled)

    def freeze(self) -> _core.FrozenProgram:
        """The program so far, checked, for `npe.apply` and `npe.simulate`."""
        return self._frozen(self._profiled)

    def simulate(
        self, model: Model = "fast", *, changes: Sequence[Change] = (), findings: bool = False
    ) -> OpResult:
        """Raises SimulationError, naming who waits on what, if the program can never finish."""
        run = simulate(apply(self.freeze(), *changes), model=model)
        result = run.statistics()
        result.findings = run.findings() if findings else None
        return result

    def save(self, path: PathLike) -> None:
        """Writes the program as JSON, which `npe analyze` reads."""
        self.freeze()
        device = os.fspath(self._device)
        if os.path.isabs(device):
            device = os.path.relpath(device, Path(path).absolute().parent)
        write_file(path, to_json(self._document(device), indent=1) + "\n")

    def save_trace(
        self, folder: PathLike, op_id: int = 1, *, dialect: Dialect = "complete"
    ) -> None:
        """Simulates the program under the profiler, and writes its synthetic trace.

        dialect: "current" writes as ttnn 0.81's profiler does: no waits or increments, capped
            sizes, and a device log.
        """
        self._frozen(True).save_trace(folder, op_id, dialect=dialect)
