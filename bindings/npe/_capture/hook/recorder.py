"""Records each device op that a program launches, as lines of JSON for `_capture/graph.py`."""

import atexit
import contextlib
import functools
import gc
import importlib.metadata
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .call_sites import by_key
from .graph_nodes import STEP_MARK, Buffers, Launch
from .observing import observe, report
from .python_calls import CompiledKernels, opaque_arguments, source_line
from .script_steps import TENSOR_METHODS, Step, begin_step, end_step, site_of

# ttnn holds several kB for each op until its capture ends, so it is ended and begun again.
OPS_PER_CAPTURE = 64
MOST_VALUES = 1024
READING_FUNCTIONS = ("ttnn.to_torch",)
WRITING_FUNCTIONS = ("ttnn.from_torch", "ttnn.to_device", "ttnn.copy_host_to_device_tensor")


@dataclass
class PythonCall:
    function: str
    arguments: dict[str, str]
    source: str | None
    matmul_arguments: dict[str, int]
    ids: range
    site: str | None


def _mesh_ids(devices: Any) -> list[int]:
    """Of one mesh, or of the dict of them that CreateDevices gives."""
    return [mesh.id() for mesh in (devices.values() if isinstance(devices, dict) else [devices])]


class Recorder:
    def __init__(self, extension: Any, folder: str) -> None:
        self.extension, self.folder = extension, folder
        graph = extension.graph
        self._begin, self._end = graph.begin_graph_capture, graph.end_graph_capture
        self._next_id = extension.get_device_operation_id
        self.file: str | None = None
        self._owner = (os.getpid(), threading.get_ident())
        self._is_capturing = False
        self._open_meshes: set[int] = set()
        self.own_captures: list[bool] = []  # The program's, on top of ours: whether each is dry.
        self._depth = 0
        self._buffers, self._kernels = Buffers(), CompiledKernels()
        self._python_calls: dict[int, PythonCall] = {}  # By the ids of their device ops.
        self._events: list[tuple[int, list[Any]]] = []  # Each before the op of that id.
        self._known: dict[object, int] = {}
        self._steps: list[Step] = []
        self._known_sites: dict[object, int] = {}
        self._asked: tuple[Step, Any] | None = None  # The latest step, if it gave a memory config.

    def note(self, *event: object) -> None:
        self._events.append((self._next_id(), list(event)))

    def note_reading(self, _: object = None) -> None:
        if not self._depth:
            self.note("read", source_line())

    def note_signpost(self, values: list[Any]) -> None:
        if values[0].startswith("`TT_SIGNPOST: "):
            self.note("signpost", values[0].strip("`").split("\n")[0].partition(" ")[2])

    def _note_values(self, function: str, given: list[Any], result: Any) -> None:
        """Small tensors of integers, such as a decode position, steer kernels."""
        source, target = given[0], given[1] if function.endswith("tensor") else result
        is_small = "INT" in str(target.dtype) and target.logical_volume() <= MOST_VALUES
        if is_small and target.device() is not None:
            is_torch = hasattr(source, "tolist")
            if is_torch or (source.device() is None and target.device().get_num_devices() == 1):
                values = source.tolist() if is_torch else source.to_list()
                buffer = str(target.memory_config().buffer_type).rpartition(".")[2]
                self.note("values", buffer, target.buffer_address(), values)

    def _begin_step(self, function: str, operation: Any, given: dict[str, Any]) -> Step | None:
        """Only for the script's own calls, and not for those that ttnn makes within them."""
        can_mark = hasattr(self.extension.graph, "track_function_start")
        if self._depth != 1 or not (can_mark and self._is_capturing and self._may_cut()):
            return None
        try:
            step = begin_step(function, operation, given)
        except Exception as error:
            report(f"the hook into ttnn failed: {error!r}")
            return None
        # As in `add(x, y, memory_config=x.memory_config())`, which an edit replaces whole.
        asked, memory = self._asked or (None, None)
        if asked and any(memory is one for one in given.values()):
            is_own = asked.inputs[0].address in (one.address for one in step.inputs)
            asked.is_void = is_own and step.memory_key is not None
        self._asked = None
        return step

    def _end_step(self, step: Step, result: Any, ids: range) -> None:
        end_step(step, result, ids)
        if step.inputs or step.outputs or step.function == "end":
            self._steps.append(step)
            self.extension.graph.track_function_start(STEP_MARK)
            self.extension.graph.track_function_end()
        if step.inputs and step.function == "Tensor.memory_config":
            self._asked = step, result

    def watched(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def noted(tensor: Any, *arguments: Any, **keywords: Any) -> Any:
            if self._depth:
                return method(tensor, *arguments, **keywords)
            self._depth, first_id = 1, self._next_id()
            try:
                step = self._begin_step(f"Tensor.{name}", None, {"0": tensor})
                result = method(tensor, *arguments, **keywords)
                if step:
                    self._end_step(step, result, range(first_id, self._next_id()))
            finally:
                self._depth = 0
            return result

        return noted

    def _wrapped(self, call: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(call)
        def recorded(operation: Any, *arguments: Any, **keywords: Any) -> Any:
            function, first_id = operation.python_fully_qualified_name, self._next_id()
            if function in READING_FUNCTIONS:
                self.note_reading()
            self._depth += 1
            try:
                step = self._begin_step(function, operation, by_key(arguments, keywords))
                result = call(operation, *arguments, **keywords)
                self._after(function, arguments, keywords, first_id, result, step)
            except Exception as error:
                self.note("error", source_line(), function, str(error))
                self._kernels.new_matmul_arguments()
                raise
            finally:
                self._depth -= 1
            if len(self._python_calls) >= OPS_PER_CAPTURE and not self._depth:
                self.flush()
            return result

        return recorded

    def _after(
        self,
        function: str,
        arguments: tuple[Any, ...],
        keywords: dict[str, Any],
        first_id: int,
        result: Any,
        step: Step | None,
    ) -> None:
        try:
            if function in WRITING_FUNCTIONS:
                self._note_values(function, [*arguments, *keywords.values()], result)
            ids = range(first_id, self._next_id())
            if step:
                self._end_step(step, result, ids)
            if ids:
                opaque = opaque_arguments(arguments, keywords)
                compiled = self._kernels.new_matmul_arguments()
                site = step.key if step else None
                own = PythonCall(function, opaque, source_line(), compiled, ids, site)
                for one in ids:  # A call within this one has taken its own ops already.
                    self._python_calls.setdefault(one, own)
        except Exception as error:
            report(f"the hook into ttnn failed: {error!r}")

    def _start(self) -> None:
        self.file = os.path.join(self.folder, f"{time.time_ns()}-{os.getpid()}.jsonl")
        self._owner = (os.getpid(), threading.get_ident())
        try:
            self.note("release", importlib.metadata.version("ttnn"))
        except importlib.metadata.PackageNotFoundError:
            self.note("release", None)
        decorators = sys.modules["ttnn.decorators"]  # Not yet there when the extension loads.
        for kind in decorators.FastOperation, decorators.Operation:
            kind.__call__ = self._wrapped(kind.__call__)
        atexit.register(
            self._end_run
        )  # After ttnn's own clean-up was, so that it runs before that.

    def after_open(self, values: list[Any]) -> None:
        """Opening a device drops a capture that is under way, so ours begins only now."""
        if self.file is None:
            self._start()
        self._open_meshes.update(_mesh_ids(values[0]))
        with contextlib.suppress(AttributeError, TypeError):  # Then the chip's whole L1 counts.
            ttnn = sys.modules["ttnn"]
            view = ttnn.get_memory_view(values[0], ttnn.BufferType.L1)
            self.note("l1_bytes", view.total_bytes_per_bank)
        self._kernels.new_matmul_arguments()
        self.flush()

    def _end_run(self) -> None:
        """A last step shows which tensors the script has let go by itself."""
        self._depth += 1
        if step := self._begin_step("end", None, {}):
            self._end_step(step, None, range(0))
        self._depth -= 1
        self.stop()

    def before_close(self, values: list[Any]) -> None:
        self._end_run()
        self._open_meshes.difference_update(_mesh_ids(values[0]))
        if not self._open_meshes:
            self._buffers.forget_all()

    def _may_cut(self) -> bool:
        return not self.own_captures and self._owner == (os.getpid(), threading.get_ident())

    def resume(self, _: object = None) -> None:
        if self._open_meshes and not self._is_capturing and self._may_cut():
            self._begin(self.extension.graph.RunMode.NORMAL)
            self._is_capturing = True
            self._write([["capturing", True]])  # So that a sudden end shows.

    def flush(self) -> None:
        self.stop()
        self.resume()

    def stop(self, _: object = None) -> None:
        if self.file is None or not self._may_cut():
            return
        collects = gc.isenabled()
        gc.disable()  # The nodes are many, short-lived and without cycles.
        try:
            nodes = self._end() if self._is_capturing else []
            self._is_capturing = False
            lines = self._lines(list(self._buffers.launches(nodes, iter(self._steps))))
            lines += self._step_lines()
        except Exception as error:
            lines = [["unreadable", repr(error)]]
        nodes = []
        if collects:
            gc.enable()
        self._python_calls, self._events, self._steps, self._buffers.steps = {}, [], [], []
        self._write([*lines, ["capturing", False]])

    def _write(self, lines: list[list[Any]]) -> None:
        with open(str(self.file), "a", encoding="utf-8") as stream:
            stream.write(json.dumps(lines) + "\n")

    def _step_lines(self) -> list[list[Any]]:
        """A site is described before its first step."""
        lines: list[list[Any]] = []
        for step, buffers in self._buffers.steps:
            key = (step.key, *(one.printed for one in (*step.inputs, *step.outputs)))
            if key not in self._known_sites:
                self._known_sites[key] = len(self._known_sites)
                lines.append(["site", site_of(step)])
            lines.append(["step", self._known_sites[key], step.ids.start, step.ids.stop, buffers])
        return lines

    def _lines(self, launches: list[Launch]) -> list[list[Any]]:
        """The events and the calls in their order. An op is described before its first call."""
        name_of = {launch.id: launch.name for launch in launches}
        timed = [(before_id, 0, event) for before_id, event in self._events]
        for launch in launches:
            if launch.id is None:
                continue  # ttnn refused it.
            python = self._python_calls.get(launch.id)
            alike = python and sum(name_of.get(one) == launch.name for one in python.ids)
            timed += ((launch.id, 1, line) for line in self._lines_of(launch, python, alike or 0))
        lost = [call for one, call in self._python_calls.items() if one not in name_of]
        timed += ((call.ids[0], 1, ["lost", call.source]) for call in lost)
        return [line for *_, line in sorted(timed, key=lambda one: one[:2])]

    def _lines_of(self, launch: Launch, python: PythonCall | None, alike: int) -> list[list[Any]]:
        sides = launch.inputs, launch.outputs
        specs = [tuple(printed for _, printed in tensors) for tensors in sides]
        origin = python and (python.site, python.function, *python.arguments.items(), alike)
        key = (launch.name, launch.factory, launch.attributes, *specs, *launch.chips, origin)
        lines: list[list[Any]] = []
        if key not in self._known:
            self._known[key] = len(self._known)
            described = {
                name: getattr(launch, name)
                for name in ("name", "factory", "attributes", "chips", "workers", "buffer_cores")
            }
            described |= {"inputs": specs[0], "outputs": specs[1], "alike": alike}
            described |= {
                "function": python.function if python else "",
                "arguments": python.arguments if python else {},
                "matmul": python.matmul_arguments if python and launch.is_compiled_now else {},
            }
            lines.append(["op", described])
        buffers = [[number for number, _ in tensors] for tensors in sides]
        call: list[Any] = [self._known[key], launch.id, python and python.source, *buffers]
        call += [launch.freed_before, launch.l1_bytes, launch.integer_inputs]
        return [*lines, ["call", *call]]


def _hide_our_capture(recorder: Recorder, graph: Any) -> None:
    def begun(values: list[Any]) -> None:
        recorder.own_captures.append(graph.RunMode.NO_DISPATCH in values[1:])
        recorder.note("dry", any(recorder.own_captures))

    def ended(_: object) -> None:
        del recorder.own_captures[-1:]
        recorder.note("dry", any(recorder.own_captures))

    observe(graph, "begin_graph_capture", after=begun)
    observe(graph, "end_graph_capture end_graph_capture_to_file", after=ended)
    graph.is_graph_capture_active = lambda: bool(recorder.own_captures)


def attach(extension: Any, folder: str) -> Recorder:
    recorder = Recorder(extension, folder)
    device, meshes, trace = extension.device, extension.multi_device, extension.operations.trace
    for owner, opening, closing in (
        (device, "open_device CreateDevice CreateDevices", "close_device CloseDevice CloseDevices"),
        (meshes, "open_mesh_device", "close_mesh_device"),
    ):
        observe(owner, opening, recorder.stop, recorder.after_open)
        observe(owner, closing, recorder.before_close, recorder.resume)
    tensor = extension.tensor.Tensor
    for name in filter(functools.partial(hasattr, tensor), TENSOR_METHODS.split()):
        setattr(tensor, name, recorder.watched(name, getattr(tensor, name)))
    observe(tensor, "item to_list to_torch to_numpy", recorder.note_reading)
    observe(extension.profiler, "tracy_message", recorder.note_signpost)
    _hide_our_capture(recorder, extension.graph)

    def trace_of(values: list[Any]) -> str:
        return next(repr(one) for one in values if type(one).__name__ == "MeshTraceId")

    observe(trace, "begin_trace_capture", after=lambda own: recorder.note("record", trace_of(own)))
    observe(trace, "end_trace_capture", lambda own: recorder.note("recorded", trace_of(own)))
    observe(trace, "execute_trace", lambda own: recorder.note("replay", trace_of(own)))
    return recorder
