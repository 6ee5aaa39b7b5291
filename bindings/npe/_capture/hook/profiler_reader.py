"""Calls ttnn.ReadDeviceProfiler for a program that does not.

Only that call gives ops their names, and empties the profiler's buffer on the chip. It waits on a
mesh's queues, and tt-metal refuses to close a mesh if a parent's or a child's are in use too. So
only a mesh that has run ops, or is about to close, is read.
"""

import atexit
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .observing import observe, report


class ProfilerReader:
    def __init__(self, extension: Any) -> None:
        self.extension = extension
        self.read_every_ops = int(os.environ["NPE_CAPTURE_READ_EVERY"])
        self.process = os.getpid()
        # By mesh id. Holding a mesh also keeps it open until it is read, if the program drops it.
        self.unread: dict[int, Any] = {}
        self.closed: set[int] = set()
        self.last_op_id = 0
        self.unread_ops = 0
        self.recordings = 0  # Metal traces being recorded, during which a read is an error.
        self.watches_ops = False

    def meshes_in(self, values: Iterable[Any]) -> Iterator[Any]:
        for value in values:
            if isinstance(value, self.extension.multi_device.MeshDevice):
                yield value
            elif isinstance(value, list | tuple | dict):
                yield from self.meshes_in(value.values() if isinstance(value, dict) else value)
            elif isinstance(value, self.extension.tensor.Tensor) and value.is_allocated():
                yield from self.meshes_in([value.device()])

    def mark_unread(self, values: list[Any]) -> None:
        for mesh in self.meshes_in(values):
            if mesh.id() not in self.closed:
                self.unread[mesh.id()] = mesh

    def read(self, _: object = None) -> None:
        meshes, self.unread, self.unread_ops = self.unread, {}, 0
        if os.getpid() != self.process:
            self.unread = meshes  # A fork's copies of its parent's meshes must not be touched.
            return
        for mesh in meshes.values():
            try:
                self.extension.device.ReadDeviceProfiler(mesh)
            except Exception as error:
                report(f"reading the profiler failed: {error}")

    def before_open(self, _: object) -> None:
        self.read()
        if self.watches_ops:
            return
        self.watches_ops = True
        self.process = os.getpid()
        if any(Path(os.environ["TT_METAL_PROFILER_DIR"]).glob(".logs/noc_trace*.json")):
            report(
                "several processes opened a device, and each numbers its ops from 1, so their "
                "results are mixed up; capture them one by one"
            )
        self.last_op_id = self.extension.get_device_operation_id()
        decorators = sys.modules["ttnn.decorators"]  # Not yet there when the extension loads.
        for kind in decorators.FastOperation, decorators.Operation:
            observe(kind, "__call__", self.before_op, self.after_op)

    def before_close(self, values: list[Any]) -> None:
        self.mark_unread(values)
        self.read()
        for mesh in self.meshes_in(values):
            if mesh.id() not in self.closed:
                self.closed.update(each.id() for each in (mesh, *mesh.get_submeshes()))

    def before_op(self, _: object) -> None:
        if 0 < self.read_every_ops <= self.unread_ops and not self.recordings:
            self.read()

    def after_op(self, values: list[Any]) -> None:
        op_id = self.extension.get_device_operation_id()
        if op_id != self.last_op_id:  # One call may launch several programs, or none.
            self.unread_ops += op_id - self.last_op_id
            self.last_op_id = op_id
            self.mark_unread(values)

    def before_replay(self, values: list[Any]) -> None:
        """A Metal trace may be a whole model, so it gets the buffer to itself."""
        self.unread_ops = self.read_every_ops
        self.before_op(values)
        self.unread_ops = self.read_every_ops
        self.mark_unread(values)

    def count_recordings(self, change: int) -> None:
        self.recordings += change

    def before_fabric_change(self, values: list[Any]) -> None:
        self.read()
        # tt-metal says so only as it aborts, when pytest loses the output.
        if any("FABRIC_2D" in str(value) for value in values):
            report("Fabric event profiling does not support 2D fabric packets")


def attach(extension: Any) -> None:
    reader = ProfilerReader(extension)
    device, meshes, trace = extension.device, extension.multi_device, extension.operations.trace
    observe(device, "open_device CreateDevice CreateDevices", reader.before_open)
    observe(meshes, "open_mesh_device", reader.before_open)
    observe(device, "close_device CloseDevice CloseDevices", reader.before_close)
    observe(meshes, "close_mesh_device", reader.before_close)
    observe(meshes.MeshDevice, "quiesce_devices", reader.read)
    observe(extension.fabric, "set_fabric_config", reader.before_fabric_change)
    observe(trace, "begin_trace_capture", after=lambda _: reader.count_recordings(1))
    observe(trace, "end_trace_capture", after=lambda _: reader.count_recordings(-1))
    observe(trace, "execute_trace", reader.before_replay)
    atexit.register(reader.read)
