"""Turns the nodes of ttnn's graph capture into calls, with their buffers."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Node = dict[str, Any]
Place = tuple[int, int | None]  # A kind of memory, and an address.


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

    def forget_all(self) -> None:
        self._numbers.clear()
        self._l1_bytes.clear()
        self._used_bytes = 0

    def _tensors(self, nodes: list[Node], indices: list[int]) -> list[tuple[int, tuple[str, ...]]]:
        tensors: list[tuple[int, tuple[str, ...]]] = []
        for place, own in _on_device(nodes, indices):
            if place not in self._numbers or place[1] is None:
                self._numbers[place] = next(self._new_numbers)
            printed = own["shape"], own["dtype"], own["layout"], own["memory_config"]
            tensors.append((self._numbers[place], printed))
        return tensors

    def _change(self, buffer: Node, is_allocated: bool) -> None:
        place = buffer["buffer_type"], buffer["address"]
        if (number := self._numbers.pop(place, None)) is not None:
            self._freed.append(number)
        if buffer["type"] == "DRAM":
            return
        self._used_bytes -= self._l1_bytes.pop(buffer["address"], 0)
        if is_allocated:
            self._l1_bytes[buffer["address"]] = buffer["max_size_per_bank"]
            self._used_bytes += buffer["max_size_per_bank"]
            self._most_bytes = max(self._most_bytes, self._used_bytes)

    def launches(self, nodes: list[Node]) -> Iterator[Launch]:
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
