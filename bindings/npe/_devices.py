"""What the C++ library knows about a device, and configs as text."""

import json
from typing import Any, NamedTuple

from . import _native
from ._native import PathLike


class DeviceFacts(NamedTuple):
    name: str
    arch: str
    chips: int
    columns: list[int]  # The physical x of each logical column.
    rows: list[int]
    banks: int
    config: str  # JSON, with what it inherits filled in.
    kernel_costs: str


def describe(device: PathLike) -> DeviceFacts:
    return DeviceFacts(**_native.call("describe_device", [device]).extras)


def devices() -> list[str]:
    """The names of the built-in devices."""
    return sorted(_native.call("describe_device", []).extras, key=str.casefold)


def config_text(config: dict[str, Any]) -> str:
    """JSON with a line for each constant, floor plan row and DRAM channel, to read and to diff."""

    def block(key: str, value: Any) -> str:
        if key == "constants":
            lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in value.items()]
            return "{\n    " + ",\n    ".join(lines) + "\n  }"
        if key in ("floor_plan", "dram_channels") and value:
            return "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]"
        return json.dumps(value)

    members = (f"  {json.dumps(key)}: {block(key, value)}" for key, value in config.items())
    return "{\n" + ",\n".join(members) + "\n}\n"
