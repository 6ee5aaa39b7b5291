"""Runs in ttnn's Python, on a mock device: makes each call of a JSON list on standard input.

For each it prints a line with ttnn's refusal, or with the device ops that it launched.
"""

import json
import re
import sys
from collections.abc import Callable
from typing import Any

import ttnn

MARK = "outcome: "
L1_SMALL_BYTES = 32768
_SLICE_TYPES = {
    "l1_full": ttnn.Conv2dL1Full,
    "dram_height": ttnn.Conv2dDRAMSliceHeight,
    "dram_width": ttnn.Conv2dDRAMSliceWidth,
}


def layout_of(name: str) -> Any:
    return getattr(ttnn, f"{name.upper()}_LAYOUT")


def sharding_of(name: str) -> Any:
    return getattr(ttnn.TensorMemoryLayout, f"{name.upper()}_SHARDED")


def cores_of(ranges: list[list[int]]) -> Any:
    return ttnn.CoreRangeSet([ttnn.CoreRange(tuple(one[:2]), tuple(one[2:])) for one in ranges])


def memory_of(memory: Any) -> Any:
    if isinstance(memory, str):
        return getattr(ttnn, f"{memory.upper()}_MEMORY_CONFIG")
    orientation = getattr(ttnn.ShardOrientation, memory.get("orientation", "row_major").upper())
    shards = ttnn.ShardSpec(cores_of(memory["core_ranges"]), memory["shard_shape"], orientation)
    return ttnn.MemoryConfig(sharding_of(memory["layout"]), ttnn.BufferType.L1, shards)


def slices_of(config: dict[str, Any]) -> Any:
    kind = _SLICE_TYPES[config["slice_type"]]
    return ttnn.Conv2dSliceConfig(slice_type=kind, num_slices=config.get("num_slices", 0))


def converted(keywords: dict[str, Any]) -> dict[str, Any]:
    readers: dict[str, Callable[[Any], Any]] = {
        **dict.fromkeys(["dtype", "weights_dtype"], lambda name: getattr(ttnn, name)),
        **dict.fromkeys(["shard_layout", "applied_shard_scheme"], sharding_of),
        **dict.fromkeys(["slice_config", "dram_slice_config"], slices_of),
        "output_layout": layout_of,
        "memory_config": memory_of,
        "core_grid": lambda size: ttnn.CoreGrid(x=size[0], y=size[1]),
        "activation": lambda name: ttnn.UnaryWithParam(getattr(ttnn.UnaryOpType, name.upper())),
        "conv_config": lambda config: ttnn.Conv2dConfig(**converted(config)),
    }
    return {name: readers.get(name, lambda same: same)(one) for name, one in keywords.items()}


def tensor_of(spec: dict[str, Any], device: Any) -> Any:
    dtype, layout = getattr(ttnn, spec["dtype"]), layout_of(spec["layout"])
    if "memory" not in spec:
        return ttnn.zeros(spec["shape"], dtype=dtype, layout=layout)
    shape, memory = ttnn.Shape(spec["shape"]), memory_of(spec["memory"])
    return ttnn.allocate_tensor_on_device(shape, dtype, layout, device, memory)


def launched(nodes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each device op's name, and what it prints of its blocks and of its first input's shards."""
    found = []
    for node in nodes:
        if node["node_type"] == "function_start" and "program_factory_type" in node["params"]:
            memory = nodes[node["input_tensors"][0]]["params"]["memory_config"]
            shards = re.search(r"shape=\[(\d+), (\d+)\]", memory)
            blocks = re.search(r"Conv2dBlockConfig\(([^)]*)\)", node["arguments"][0])
            found.append(
                {
                    "name": node["params"]["name"],
                    "shards": shards and [*map(int, shards.groups())],
                    "blocks": blocks and [*map(int, blocks[1].split(","))],
                }
            )
    return found


def outcome_of(call: dict[str, Any], device: Any) -> dict[str, Any]:
    keywords = converted(call["keywords"])
    keywords |= {"device": device} if call["function"] == "conv2d" else {}
    ttnn.graph.begin_graph_capture(ttnn.graph.RunMode.NORMAL)
    try:
        tensors = {name: tensor_of(spec, device) for name, spec in call["tensors"].items()}
        result = getattr(ttnn, call["function"])(**tensors, **keywords)
    except RuntimeError as error:
        ttnn.graph.end_graph_capture()
        return {"refusal": str(error).partition("backtrace")[0][-300:]}
    result = result[0] if isinstance(result, list) else result
    shards = result.memory_config().shard_spec
    return {
        "ops": launched(ttnn.graph.end_graph_capture()),
        "shape": list(result.shape),
        "shards": shards and [*shards.shape, shards.num_cores()],
    }


def main() -> None:
    device = ttnn.open_device(device_id=0, l1_small_size=L1_SMALL_BYTES)
    for call in json.load(sys.stdin):
        print(f"\n{MARK}{json.dumps(outcome_of(call, device))}", flush=True)
        device.clear_program_cache()  # Frees the windows' tables.
    ttnn.close_device(device)


if __name__ == "__main__":
    main()
