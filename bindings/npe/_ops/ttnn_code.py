"""An op's choices as ttnn code to paste."""

from collections.abc import Mapping

from .._support.ttnn_names import CONFIG_CLASSES
from .._values.activations import activation_code
from .._values.ttnn_objects import Document, first_output

TILE_SIDE = 32
_USUAL_CONV_CONFIG = {
    **{"reallocate_halo_output": True, "act_block_w_div": 1, "output_layout": "tile"},
    **{"padding_mode": "zeros", "enable_kernel_stride_folding": None, "force_split_reader": None},
}


def _call(name: str, arguments: Mapping[str, object]) -> str:
    lines = "".join(f"    {key}={value},\n" for key, value in arguments.items())
    return f"ttnn.{name}(\n{lines})"


def _core_ranges(memory: Document) -> list[list[int]]:
    return memory.get("core_ranges") or [[0, 0, *(side - 1 for side in memory["grid"])]]


def _cores_code(ranges: list[list[int]]) -> str:
    corners = "ttnn.CoreRange(ttnn.CoreCoord({}, {}), ttnn.CoreCoord({}, {}))"
    return f"ttnn.CoreRangeSet([{', '.join(corners.format(*one) for one in ranges)}])"


def memory_code(memory: Document) -> str:
    buffer = memory["buffer"].upper()
    if memory["layout"] == "interleaved":
        return f"ttnn.{buffer}_MEMORY_CONFIG"
    return (
        f"ttnn.MemoryConfig(\n    ttnn.TensorMemoryLayout.{memory['layout'].upper()}_SHARDED,\n"
        f"    ttnn.BufferType.{buffer},\n    ttnn.ShardSpec(\n"
        f"        {_cores_code(_core_ranges(memory))},\n        {memory['shard_shape']},\n"
        f"        ttnn.ShardOrientation.{memory['orientation'].upper()},\n    ),\n)"
    )


def _config_code(op: Document, fused_activation: str | None) -> str:
    config = op["config"]
    kind = config["kind"]
    if kind == "multi_core":
        return "None"  # ttnn falls back on it by itself.
    (block_h, block_w), (subblock_h, subblock_w) = config["out_block"], config["out_subblock"]
    fields: dict[str, object] = {}
    if kind != "dram_sharded":
        fields["compute_with_storage_grid_size"] = "ttnn.CoreCoord({}, {})".format(*config["grid"])
    if kind == "minimal":
        fields |= {"M_block_size": block_h, "K_block_size": config["in0_block_w"]}
        fields |= {"N_block_size": block_w, "subblock_h": subblock_h, "subblock_w": subblock_w}
        return _call(CONFIG_CLASSES[kind], fields)
    fields["in0_block_w"] = config["in0_block_w"]
    if kind != "dram_sharded":
        fields |= {"out_subblock_h": subblock_h, "out_subblock_w": subblock_w}
    if kind in ("2d", "1d"):
        fields |= {"out_block_h": block_h, "out_block_w": block_w}
    fields |= {"per_core_M": config["per_core_m"], "per_core_N": config["per_core_n"]}
    if kind in ("2d", "1d"):
        direction = "transpose_mcast" if kind == "2d" else "mcast_in0"
        fields |= {direction: config[direction], "fuse_batch": config["fuse_batch"]}
    if config.get("workers_per_bank"):
        fields["num_workers_per_dram_bank"] = config["workers_per_bank"]
    if kind != "reuse":
        fields["fused_activation"] = fused_activation
    return _call(CONFIG_CLASSES[kind], fields)


def _attention_config_code(op: Document) -> str:
    chunk = 0 if op["op"].endswith("decode") else 32
    usual = {"compute_with_storage_grid_size": op["compute_grid"]}
    fields = usual | {"q_chunk_size": chunk, "k_chunk_size": chunk} | op["program_config"]
    return _call(
        "SDPAProgramConfig",
        {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()},
    )


def _compute_code(op: Document) -> str:
    return _call(
        "WormholeComputeKernelConfig",
        {
            "math_fidelity": f"ttnn.MathFidelity.{op['fidelity']}",
            "math_approx_mode": op.get("approximate", False),
            "fp32_dest_acc_en": op["fp32_dest_acc"],
            "packer_l1_acc": op["packer_l1_acc"],
            **({"dst_full_sync_en": True} if op.get("dst_full_sync") else {}),
        },
    )


def _norm_config_code(op: Document) -> str:
    """It only repeats the input's shards."""
    memory = op["inputs"][0]["memory"]
    if memory["layout"] == "interleaved":
        return "None"
    ranges = _core_ranges(memory)
    grid = [1 + max(one[i + 2] for one in ranges) - min(one[i] for one in ranges) for i in (0, 1)]
    block_h, block_w = (side // TILE_SIDE for side in memory["shard_shape"])
    subblock_w = max(width for width in (1, 2, 3, 4) if block_w % width == 0)
    fields = {"compute_with_storage_grid_size": grid, "subblock_w": subblock_w}
    fields |= {"block_h": block_h, "block_w": block_w, "inplace": False}
    return _call("LayerNormShardedMultiCoreProgramConfig", fields)


def _conv_config_code(op: Document, activation: str | None) -> str:
    """With the fields that are not at ttnn's defaults."""
    given = op.get("conv_config") or op["options"] | {
        "weights_dtype": op["inputs"][1]["dtype"],
        "shard_layout": op["inputs"][0]["memory"]["layout"],
        "act_block_h_override": TILE_SIDE * op["block_config"]["act_block_h_ntiles"],
        "transpose_shards": op["inputs"][0]["memory"]["orientation"] == "col_major",
        "output_layout": "row_major" if op["untilize_out"] else "tile",
    }
    spelt = {
        "weights_dtype": lambda name: f"ttnn.{name}",
        "shard_layout": lambda name: f"ttnn.TensorMemoryLayout.{name.upper()}_SHARDED",
        "output_layout": lambda name: f"ttnn.{name.upper()}_LAYOUT",
        "padding_mode": lambda name: f"ttnn.PaddingMode.{name.title()}",
        "core_grid": _cores_code,
    }
    fields = {
        name: spelt.get(name, str)(value)
        for name, value in given.items()
        if value != _USUAL_CONV_CONFIG.get(name, False) and name != "activation"
    }
    return _call("Conv2dConfig", fields | ({"activation": activation} if activation else {}))


def activation_codes(op: Document) -> list[str]:
    names = op.get("activations") or [*filter(None, [op.get("conv_config", {}).get("activation")])]
    return [activation_code(one, op.get("approximate", False)) for one in names]


def unfused_activations(op: Document) -> list[str]:
    """Those of a matmul that an op of their own must apply."""
    chain = activation_codes(op)
    fuses = op.get("fuses_activation", True) and op.get("fuses_bias", True) and len(chain) == 1
    return [] if fuses and op["config"]["kind"] not in ("reuse", "multi_core") else chain


def config_arguments(op: Document, activation: str | None = None) -> dict[str, str]:
    """The code of each keyword that sets how ttnn runs the op, but for its memory config.

    `op` has all that ttnn would choose written out. `activation` outranks a convolution's own.
    """
    function, first_activation = op["op"], next(iter(activation_codes(op)), None)
    if "config" in op:
        is_minimal = op["config"]["kind"] == "minimal"
        fused = None if unfused_activations(op) else first_activation
        return {
            "config" if is_minimal else "program_config": _config_code(op, fused),
            **({"fused_activation": fused} if fused and is_minimal else {}),
            # A program config alone would lower ttnn's default fidelity.
            "compute_kernel_config": _compute_code(op),
        }
    if function in ("layer_norm", "rms_norm"):
        return {"program_config": _norm_config_code(op)}
    if {"q_chunk_size", "k_chunk_size"} & op.get("program_config", {}).keys():
        return {"program_config": _attention_config_code(op)}
    if function in ("conv2d", "prim_conv2d"):
        stays = op.get("slice_config", {}).get("slice_type") == "l1_full"
        return {"conv_config": _conv_config_code(op, activation or first_activation)} | (
            {"slice_config": "ttnn.Conv2dL1FullSliceConfig"} if stays else {}
        )
    if function.endswith("_pool2d") and not op.get("reallocate_halo_output", True):
        return {"reallocate_halo_output": "False"}
    if function in ("all_gather", "reduce_scatter", "all_reduce"):
        named = {"num_links": op.get("links"), "num_workers_per_link": op.get("workers")}
        return {name: str(count) for name, count in named.items() if count}
    return {}


def _matmul_call(op: Document, configs: dict[str, str]) -> str:
    """The whole call, so that no activation or type is lost or doubled."""
    has_bias, chain = len(op["inputs"]) > 2, unfused_activations(op)
    function, bias = "linear" if has_bias else "matmul", "bias"
    if "config" in configs:
        function, bias = "experimental.minimal_matmul", "bias_tensor"
    keywords = {"dtype": f"ttnn.{op['output']['dtype']}"}
    keywords |= {name: "True" for name in ("transpose_a", "transpose_b") if op.get(name)}
    keywords |= {name: name for name in (*configs, "memory_config")}
    arguments = ["input_0", "input_1", *[f"{bias}=input_2"] * has_bias]
    arguments += [f"{name}={value}" for name, value in keywords.items()]
    inputs = ", ".join(f"input_{index}" for index in range(len(op["inputs"])))
    lines = [
        f"\ndef call({inputs}):",
        f"    {'product =' if chain else 'return'} ttnn.{function}(",
        *(f"        {argument}," for argument in arguments),
        "    )",
        *[f"    return ttnn.unary_chain(product, [{', '.join(chain)}])"] * bool(chain),
    ]
    return "".join(f"{line}\n" for line in lines)


def _assignments(op: Document) -> dict[str, str]:
    if op["op"] == "halo":  # It is a part of a convolution or a pooling, which shard as a whole.
        layout = op["inputs"][0]["memory"]["layout"].upper()
        return {"shard_layout": f"ttnn.TensorMemoryLayout.{layout}_SHARDED"}
    memories = {
        f"input_{index}_memory_config": memory_code(tensor["memory"])
        for index, tensor in enumerate(op["inputs"])
    }
    memories["memory_config"] = memory_code(first_output(op)["memory"])
    # The input of a convolution's device op is a halo, which ttnn makes by itself.
    return ({} if op["op"] == "prim_conv2d" else memories) | config_arguments(op)


def ttnn_code(op: Document, before: Document | None = None) -> str:
    """`op` has all that ttnn would choose written out. What differs from `before` is marked."""
    old = _assignments(before or op)
    code = "".join(
        marked(f"{name} = {value}", value != old.get(name)) + "\n"
        for name, value in _assignments(op).items()
    )
    return code + (_matmul_call(op, config_arguments(op)) if "config" in op else "")


def marked(code: str, is_changed: bool) -> str:
    first, newline, rest = code.partition("\n")
    return f"{first}  # changed{newline}{rest}" if is_changed else code
