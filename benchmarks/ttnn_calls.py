"""Makes op files' calls in real ttnn, and prints what came of each. Run it with ttnn's Python."""

import json
import os
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ttnn

Document = dict[str, Any]

MATMULS = ("matmul", "linear", "minimal_matmul")
FACTORIES = {"Mcast2D": "2d", "Mcast1D": "1d", "Optimized": "reuse", "DRAMSharded": "dram_sharded"}
MODEL_OPS = re.compile("attention|heads|rotary|cache|fast_reduce|^(sum|mean|max|reshape|pad)$")
POSITIONAL_KEYS = ("shape", "update_idx", "batch_idx")
OUR_KEYS = {
    *("format", "version", "op", "device", "inputs", "output", "outputs", "compute_grid", "traced"),
    *("fidelity", "fp32_dest_acc", "packer_l1_acc", "older_kernels", "scales_mask"),
    "on_both_processors",
}
KERNELS = Path(os.environ["TT_METAL_CACHE"])


def memory_of(memory: Document) -> Any:
    buffer = getattr(ttnn.BufferType, memory["buffer"].upper())
    if memory["layout"] == "interleaved":
        return ttnn.MemoryConfig(ttnn.TensorMemoryLayout.INTERLEAVED, buffer)
    layout = getattr(ttnn.TensorMemoryLayout, f"{memory['layout'].upper()}_SHARDED")
    if "shard_shape" not in memory:
        return ttnn.MemoryConfig(layout, buffer)
    corners = memory.get("core_ranges") or [[0, 0, *(side - 1 for side in memory["grid"])]]
    cores = [ttnn.CoreRange(ttnn.CoreCoord(*one[:2]), ttnn.CoreCoord(*one[2:])) for one in corners]
    order = getattr(ttnn.ShardOrientation, memory.get("orientation", "row_major").upper())
    shards = ttnn.ShardSpec(ttnn.CoreRangeSet(cores), memory["shard_shape"], order)
    return ttnn.MemoryConfig(layout, buffer, shards)


def tensor_of(spec: Document, memory: Any, device: Any) -> Any:
    layout = getattr(ttnn, f"{spec['layout'].upper()}_LAYOUT")
    shape, dtype = ttnn.Shape(spec["shape"]), getattr(ttnn, spec["dtype"])
    return ttnn.allocate_tensor_on_device(shape, dtype, layout, device, memory)


def program_config_of(config: Document) -> Any:
    kind = config["kind"]
    fields = {"per_core_M": config.get("per_core_m"), "per_core_N": config.get("per_core_n")}
    fields["in0_block_w"] = config["in0_block_w"]
    if kind == "dram_sharded":
        return ttnn.MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig(**fields)
    grid = {"compute_with_storage_grid_size": ttnn.CoreCoord(*config["grid"])}
    (block_h, block_w), (subblock_h, subblock_w) = config["out_block"], config["out_subblock"]
    if kind == "minimal":
        sizes = {"M_block_size": block_h, "K_block_size": config["in0_block_w"]}
        sizes |= {"N_block_size": block_w, "subblock_h": subblock_h, "subblock_w": subblock_w}
        return ttnn.MinimalMatmulConfig(**sizes, **grid)
    fields |= grid | {"out_subblock_h": subblock_h, "out_subblock_w": subblock_w}
    if kind == "reuse":
        return ttnn.MatmulMultiCoreReuseProgramConfig(**fields)
    fields |= {"out_block_h": block_h, "out_block_w": block_w, "fuse_batch": config["fuse_batch"]}
    if kind == "2d":
        fields["transpose_mcast"] = config["transpose_mcast"]
        return ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(**fields)
    return ttnn.MatmulMultiCoreReuseMultiCast1DProgramConfig(
        **fields, mcast_in0=config["mcast_in0"]
    )


def multiply(op: Document, tensors: list[Any], keywords: dict[str, Any]) -> Any:
    is_minimal = op["op"] == "minimal_matmul"
    if "config" in op:
        keywords["config" if is_minimal else "program_config"] = program_config_of(op["config"])
    if "core_grid" in op:
        keywords["core_grid"] = ttnn.CoreGrid(x=op["core_grid"][0], y=op["core_grid"][1])
    if "activations" in op:
        keywords["activation"] = op["activations"][0]
    if tensors[2:]:
        keywords["bias_tensor" if is_minimal else "bias"] = tensors[2]
    function = ttnn.experimental.minimal_matmul if is_minimal else getattr(ttnn, op["op"])
    return function(*tensors[:2], **keywords)


def arguments_of(op: Document, tensors: list[Any], keywords: dict[str, Any]) -> list[Any]:
    """The positional ones. It takes those that it uses out of `keywords`."""
    name, shape = op["op"], op["output"].get("shape")
    dtype = keywords.pop("dtype", None)
    if name in ("layer_norm", "rms_norm"):
        free = ["weight", "bias"]
        for spec, tensor in zip(op["inputs"][1:], tensors[1:], strict=True):
            is_residual = spec["shape"] == op["inputs"][0]["shape"]
            usual = "residual_input_tensor" if is_residual else free.pop(0)
            keywords[spec.get("name", usual)] = tensor
        return tensors[:1]
    if name in ("interleaved_to_sharded", "reshard"):
        return [tensors[0], keywords.pop("memory_config")]
    if name == "embedding" and "layout" in op:
        keywords["layout"] = getattr(ttnn, f"{op['layout'].upper()}_LAYOUT")
    if name == "group_norm":
        names = ["input_mask", "weight", "bias"][4 - len(tensors) :]
        keywords |= dict(zip(names, tensors[1:], strict=True))
        keywords |= {"num_groups": op["num_groups"], "inplace": False}
        return tensors[:1]
    if name == "concat":
        return [tensors, op["dim"]]
    if name == "copy":
        memory, device = keywords.pop("memory_config"), tensors[0].device()
        return [tensors[0], tensor_of(op["inputs"][0] | op["output"], memory, device)]
    if name == "softmax":
        return tensors[:1]
    is_scalar = len(tensors) == 1 and name in ("add", "sub", "mul", "div", "multiply", "subtract")
    further: dict[str, Callable[[], list[Any]]] = {
        "cumsum": lambda: [op["dim"]],
        "typecast": lambda: [dtype],
        "transpose": lambda: op["dims"],
        "permute": lambda: [op["dims"]],
        "slice": lambda: [op["start"], op["end"]],
        "tilize_with_val_padding": lambda: [[*shape[:-2], *(n + -n % 32 for n in shape[-2:])], 0],
        "untilize_with_unpadding": lambda: [ttnn.Shape([side - 1 for side in shape])],
    }
    return [*tensors, *further.get(name, lambda: [2.0] if is_scalar else [])()]


def model_call(op: Document, tensors: list[Any], keywords: dict[str, Any]) -> Any:
    """Of the ops whose keys are all ttnn's own. An input with a name is given by that."""
    keywords.pop("dtype", None)  # They keep their input's.
    keywords |= {key: value for key, value in op.items() if key not in OUR_KEYS}
    if isinstance(config := keywords.get("program_config"), dict):
        grid = tuple(config.pop("compute_with_storage_grid_size"))
        keywords["program_config"] = ttnn.SDPAProgramConfig(
            compute_with_storage_grid_size=grid, **config
        )
    pairs = list(zip(op["inputs"], tensors, strict=True))
    keywords |= {spec["name"]: tensor for spec, tensor in pairs if "name" in spec}
    arguments = [tensor for spec, tensor in pairs if "name" not in spec]
    arguments += [keywords.pop(key) for key in POSITIONAL_KEYS if key in keywords]
    modules = ttnn, ttnn.transformer, ttnn.experimental
    made = getattr(next(one for one in modules if hasattr(one, op["op"])), op["op"])(
        *arguments, **keywords
    )
    return made[0] if isinstance(made, tuple | list) else made


def make_call(op: Document, code: str | None, device: Any) -> Any:
    """With `code`, which libnpe printed, its configs and its call take the place of the op's."""
    printed: dict[str, Any] = {"ttnn": ttnn}
    exec(code or "", printed)
    tensors = [
        tensor_of(one, printed.get(f"input_{i}_memory_config") or memory_of(one["memory"]), device)
        for i, one in enumerate(op["inputs"])
    ]
    if "call" in printed:
        return printed["call"](*tensors)
    keywords = {}
    if "memory" in op["output"]:
        keywords["memory_config"] = printed.get("memory_config") or memory_of(
            op["output"]["memory"]
        )
    if "dtype" in op["output"]:
        keywords["dtype"] = getattr(ttnn, op["output"]["dtype"])
    if op["op"] in MATMULS:
        return multiply(op, tensors, keywords)
    if MODEL_OPS.search(op["op"]):
        return model_call(
            op | {k: printed[k] for k in ["program_config"] if k in printed}, tensors, keywords
        )
    arguments = arguments_of(op, tensors, keywords)
    return getattr(ttnn, "reciprocal" if op["op"] == "recip" else op["op"])(*arguments, **keywords)


def compiled_config(factory: str) -> Document:
    """The config that ttnn chose, from its kernels' compile-time arguments."""
    kind = next((kind for part, kind in FACTORIES.items() if part in factory), "multi_core")
    if kind == "multi_core":
        return {"kind": kind}
    # Cores with fewer batches have a kernel of their own, with the same sizes.
    file = min(KERNELS.glob("*/kernels/bmm_large*/*/named_ct_arg_map_generated.h"))
    sizes = {name: int(value) for name, value in re.findall(r'"(\w+)",(\d+)', file.read_text())}
    subblock = [sizes["out_subblock_h"], sizes["out_subblock_w"]]
    block = [subblock[0] * sizes["in0_num_subblocks"], subblock[1] * sizes["in1_num_subblocks"]]
    config = {"kind": kind, "in0_block_w": sizes["in0_block_w"], "out_subblock": subblock}
    if kind == "reuse":
        return config
    return config | {
        "out_block": block,
        "per_core_m": block[0] * sizes["num_blocks_h_dim"],
        "per_core_n": block[1] * sizes["num_blocks_w_dim"],
    }


def outcome_of(request: Document, device: Any) -> Document:
    op = request["op"]
    if request.get("reads_config"):
        ttnn.device.ClearKernelCache()
        for folder in KERNELS.glob("*/kernels/bmm_large*"):
            shutil.rmtree(folder)
    device.clear_program_cache()  # A cached program would skip ttnn's checks.
    ttnn.graph.begin_graph_capture(ttnn.graph.RunMode.NORMAL)
    try:
        output = make_call(op, request.get("code"), device)
    except (RuntimeError, TypeError, ValueError, AttributeError, IndexError) as error:
        return {"refusal": " ".join(str(error).split("backtrace")[0].split())[:600]}
    finally:
        graph = ttnn.graph.end_graph_capture()
    ran = [node["params"] for node in graph if "program_factory_type" in (node["params"] or {})]
    outcome = {
        "ops": [one["name"] for one in ran],
        "shape": list(output.shape),
        "dtype": output.dtype.name.lower(),
        "buffer": output.memory_config().buffer_type.name.lower(),
        "layout": output.memory_config().memory_layout.name.lower().removesuffix("_sharded"),
    }
    if request.get("reads_config"):
        outcome["config"] = compiled_config(ran[0]["program_factory_type"])
    return outcome


def main() -> None:
    device = ttnn.open_device(device_id=0)
    for request in json.load(sys.stdin):
        print("\noutcome", json.dumps(outcome_of(request, device)), flush=True)
    ttnn.close_device(device)


if __name__ == "__main__":
    main()
