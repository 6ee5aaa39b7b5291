"""An op's choices as ttnn code to paste."""

from .._values.activations import activation_code
from .._values.ttnn_objects import CONFIG_CLASSES, Document, first_output


def _call(name: str, arguments: dict[str, object]) -> str:
    lines = "".join(f"    {key}={value},\n" for key, value in arguments.items())
    return f"ttnn.{name}(\n{lines})"


def _memory_code(memory: Document) -> str:
    buffer = memory["buffer"].upper()
    if memory["layout"] == "interleaved":
        return f"ttnn.{buffer}_MEMORY_CONFIG"
    ranges = memory.get("core_ranges") or [[0, 0, *(side - 1 for side in memory["grid"])]]
    corners = "ttnn.CoreRange(ttnn.CoreCoord({}, {}), ttnn.CoreCoord({}, {}))"
    cores = ", ".join(corners.format(*one) for one in ranges)
    return (
        f"ttnn.MemoryConfig(\n    ttnn.TensorMemoryLayout.{memory['layout'].upper()}_SHARDED,\n"
        f"    ttnn.BufferType.{buffer},\n    ttnn.ShardSpec(\n"
        f"        ttnn.CoreRangeSet([{cores}]),\n        {memory['shard_shape']},\n"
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


def _matmul_code(op: Document) -> str:
    """Its configs, and the whole call, so that no activation or type is lost or doubled."""
    kind, has_bias = op["config"]["kind"], len(op["inputs"]) > 2
    chain = [
        activation_code(one, op.get("approximate", False)) for one in op.get("activations", [])
    ]
    fuses = op.get("fuses_activation", True) and op.get("fuses_bias", True)
    fused = (
        chain.pop() if fuses and len(chain) == 1 and kind not in ("reuse", "multi_core") else None
    )
    function, config, bias = "linear" if has_bias else "matmul", "program_config", "bias"
    keywords = {"dtype": f"ttnn.{op['output']['dtype']}"}
    if kind == "minimal":
        function, config, bias = "experimental.minimal_matmul", "config", "bias_tensor"
        keywords |= {"fused_activation": fused} if fused else {}
    keywords |= {name: "True" for name in ("transpose_a", "transpose_b") if op.get(name)}
    keywords |= {name: name for name in (config, "compute_kernel_config", "memory_config")}
    arguments = ["input_0", "input_1", *[f"{bias}=input_2"] * has_bias]
    arguments += [f"{name}={value}" for name, value in keywords.items()]
    inputs = ", ".join(f"input_{index}" for index in range(len(op["inputs"])))
    lines = [
        f"{config} = {_config_code(op, fused)}",
        # A program config alone would lower ttnn's default fidelity.
        f"compute_kernel_config = {_compute_code(op)}",
        f"\ndef call({inputs}):",
        f"    {'product =' if chain else 'return'} ttnn.{function}(",
        *(f"        {argument}," for argument in arguments),
        "    )",
        *[f"    return ttnn.unary_chain(product, [{', '.join(chain)}])"] * bool(chain),
    ]
    return "".join(f"{line}\n" for line in lines)


def ttnn_code(op: Document) -> str:
    """`op` has all that ttnn would choose written out."""
    values = {
        f"input_{index}_memory_config": _memory_code(tensor["memory"])
        for index, tensor in enumerate(op["inputs"])
    }
    values["memory_config"] = _memory_code(first_output(op)["memory"])
    if "q_chunk_size" in op.get("program_config", {}) or "k_chunk_size" in op.get(
        "program_config", {}
    ):
        values["program_config"] = _attention_config_code(op)
    memories = "".join(f"{name} = {value}\n" for name, value in values.items())
    return memories + (_matmul_code(op) if "config" in op else "")
