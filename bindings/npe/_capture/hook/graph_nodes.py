"""Turns the nodes of ttnn's graph capture into calls, with their buffers."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .script_steps import Step

Node = dict[str, Any]
Place = tuple[int, int | None]  # A kind of memory, and an address.
STEP_MARK = "npe step"  # A node of this name follows each of the script's calls.


@dataclass
class Launch:
    """One device op. Its tensors are each a buffer's number and what ttnn prints of the tensor."""

    name: str
    factory: str
    attributes: str
    inputs: list[tuple[int, tuple[str, ...]]]
    outputs: list[tuple[int, tuple[str, ...]]] = field(default_factory=list)
    made: list[int] = field(default_factory=list)  # Its tensors' nodes. ttnn lists no tuple's.
    id: int | None = None  # None if it was not dispatched.
    chips: list[int] = field(default_factory=list)
    workers: str = ""  # The cores that it could use.
    buffer_cores: list[str] = field(default_factory=list)  # Of its circular buffers.
    is_compiled_now: bool = False
    l1_bytes: int = 0  # Of all tensors on one core, at its fullest since the op before.
    freed_before: list[int] = field(default_factory=list)
    integer_inputs: list[tuple[int, str, int | None]] = field(default_factory=list)


def _on_device(nodes: list[Node], indices: list[int]) -> Iterator[tuple[Place, Node]]:
    for index in indices:
        own = nodes[index]["params"]
        if nodes[index]["node_type"] != "tensor" or "memory_config" not in own:
            continue
        address = own.get("address")
        if address is None and "device_tensors" in own:  # Only there does a view show it.
            address = json.loads(own["device_tensors"])[0]["address"]
        yield (own["buffer_type"], address), own


def _integer_inputs(nodes: list[Node], indices: list[int]) -> Iterator[tuple[int, str, int | None]]:
    for position, ((memory, address), own) in enumerate(_on_device(nodes, indices)):
        if "INT" in own["dtype"]:
            yield position, "L1" if memory else "DRAM", address


class Buffers:
    """Tensors' ids change as they move and are viewed, so they are known by their buffers."""

    def __init__(self) -> None:
        self._new_numbers = itertools.count()
        self._numbers: dict[Place, int] = {}
        self._l1_bytes: dict[int, int] = {}  # By address.
        self._used_bytes = self._most_bytes = 0
        self._freed: list[int] = []
        self._scripts: dict[int, int] = {}  # The bytes in L1 of each buffer that the script has.
        self._ended: list[tuple[Place, int]] = []  # Those of them freed since its last call,
        self._ended_before: int | None = None  # and how many before the next launched anything.
        self._small_bytes: dict[int, int] = {}
        self.steps: list[tuple[Step, dict[str, Any]]] = []

    def forget_all(self) -> None:
        self._numbers.clear()
        self._l1_bytes.clear()
        self._scripts.clear()
        self._small_bytes.clear()
        self._used_bytes = 0

    def _number_of(self, place: Place) -> int:
        if place not in self._numbers or place[1] is None:
            self._numbers[place] = next(self._new_numbers)
        return self._numbers[place]

    def _end_step(self, step: Step) -> None:
        ended = dict(reversed(self._ended))  # An input is the first buffer that its place had.
        places = [one.address for one in (*step.inputs, *step.outputs)]
        numbers = [
            ended[place] if place in ended and i < len(step.inputs) else self._number_of(place)
            for i, place in enumerate(places)
        ]
        new = {
            number: self._l1_bytes.get(place[1] or 0, 0) if place[0] else 0
            for number, place in zip(numbers, places, strict=True)
            if number not in self._scripts and self._numbers.get(place) == number
        }
        self._scripts |= new
        freed = [number for _, number in self._ended]
        split = len(freed) if self._ended_before is None else self._ended_before
        known_bytes = sum(self._scripts.values()) + sum(self._small_bytes.values())
        record = {"inputs": numbers[: len(step.inputs)], "outputs": numbers[len(step.inputs) :]}
        sizes = [[number, size] for number, size in new.items() if size]
        others = {"l1_bytes": sizes, "other_l1_bytes": max(0, self._used_bytes - known_bytes)}
        self.steps.append(
            (step, record | {"freed": freed[:split], "frees": freed[split:]} | others)
        )
        self._ended, self._ended_before = [], None

    def _tensors(self, nodes: list[Node], indices: list[int]) -> list[tuple[int, tuple[str, ...]]]:
        tensors: list[tuple[int, tuple[str, ...]]] = []
        for place, own in _on_device(nodes, indices):
            printed = own["shape"], own["dtype"], own["layout"], own["memory_config"]
            tensors.append((self._number_of(place), printed))
        return tensors

    def _change(self, buffer: Node, is_allocated: bool) -> None:
        place = buffer["buffer_type"], buffer["address"]
        if (number := self._numbers.pop(place, None)) is not None:
            self._freed.append(number)
            if self._scripts.pop(number, None) is not None:
                self._ended.append((place, number))
        if buffer["type"] == "DRAM":
            return
        if buffer["type"] == "L1_SMALL":
            self._small_bytes[buffer["address"]] = (
                buffer["max_size_per_bank"] if is_allocated else 0
            )
        self._used_bytes -= self._l1_bytes.pop(buffer["address"], 0)
        if is_allocated:
            self._l1_bytes[buffer["address"]] = buffer["max_size_per_bank"]
            self._used_bytes += buffer["max_size_per_bank"]
            self._most_bytes = max(self._most_bytes, self._used_bytes)

    def launches(self, nodes: list[Node], steps: Iterator[Step]) -> Iterator[Launch]:
        """Also fills `steps`, with each of the script's calls and its buffers."""
        running: list[Launch] = []
        for node in nodes:
            kind, own = node["node_type"], node["params"]
            if kind == "function_start" and "program_factory_type" in own:
                inputs = self._tensors(nodes, node["input_tensors"])
                factory = own["program_factory_type"]
                running.append(Launch(own["name"], factory, node["arguments"][0], inputs))
                running[-1].integer_inputs = list(_integer_inputs(nodes, node["input_tensors"]))
                running[-1].is_compiled_now = not own["program_cache_hit"]
                running[-1].freed_before, self._freed = self._freed, []
                if self._ended_before is None:
                    self._ended_before = len(self._ended)
            elif kind == "function_start" and own["name"] == STEP_MARK:
                if not (step := next(steps)).is_void:
                    self._end_step(step)
            elif kind in ("buffer_allocate", "buffer_deallocate"):
                self._change(own, kind == "buffer_allocate")
            elif not running:
                continue
            elif kind == "program_execution":
                running[-1].id, running[-1].workers = own["runtime_id"], own["worker_core_ranges"]
                running[-1].chips.append(own["physical_device_id"])
            elif kind == "circular_buffer_allocate":
                running[-1].buffer_cores.append(own["core_range_set"])
            elif kind == "function_end" and own["name"].endswith("create_device_tensor"):
                running[-1].made += node["connections"]
            elif kind == "function_end" and own["name"] == running[-1].name:
                launch = running.pop()
                launch.outputs = self._tensors(nodes, node["connections"])
                launch.outputs = launch.outputs or self._tensors(nodes, launch.made)
                launch.l1_bytes, self._most_bytes = self._most_bytes, self._used_bytes
                yield launch
