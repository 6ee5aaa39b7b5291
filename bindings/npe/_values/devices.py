"""Devices by name, and configs as text."""

import json
from typing import Any

from .._core import Device, builtin_devices
from .._support.types import PathLike


def describe(device: PathLike) -> Device:
    return device if isinstance(device, Device) else Device(device)


def devices() -> list[str]:
    """The names of the built-in devices."""
    return sorted(builtin_devices(), key=str.casefold)


def config_text(config: dict[str, Any]) -> str:
    """A config as JSON with a line for each constant, floor plan row and DRAM channel."""

    def block(key: str, value: Any) -> str:
        if key == "constants":
            lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in value.items()]
            return "{\n    " + ",\n    ".join(lines) + "\n  }"
        if key in ("floor_plan", "dram_channels") and value:
            return "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]"
        return json.dumps(value)

    members = (f"  {json.dumps(key)}: {block(key, value)}" for key, value in config.items())
    return "{\n" + ",\n".join(members) + "\n}\n"
