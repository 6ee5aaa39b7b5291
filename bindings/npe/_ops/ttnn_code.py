"""An op's choices as ttnn code to paste."""

from .._values.ttnn_objects import CONFIG_CLASSES, Document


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


def _config_code(op: Document) -> str:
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
        fused = op.get("activations", [])[:1]
        fields["fused_activation"] = next(
            (f"ttnn.UnaryWithParam(ttnn.UnaryOpType.{name.upper()})" for name in fused), None
        )
    return _call(CONFIG_CLASSES[kind], fields)


def ttnn_code(op: Document) -> str:
    """`op` has all that ttnn would choose written out."""
    values = {
        f"input_{index}_memory_config": _memory_code(tensor["memory"])
        for index, tensor in enumerate(op["inputs"])
    }
    values["memory_config"] = _memory_code(op["output"]["memory"])
    if "config" in op:
        keyword = "config" if op["config"]["kind"] == "minimal" else "program_config"
        values[keyword] = _config_code(op)
        # A program config alone would lower ttnn's default fidelity.
        values["compute_kernel_config"] = _call(
            "WormholeComputeKernelConfig",
            {
                "math_fidelity": f"ttnn.MathFidelity.{op['fidelity']}",
                "math_approx_mode": op.get("approximate", False),
                "fp32_dest_acc_en": op["fp32_dest_acc"],
                "packer_l1_acc": op["packer_l1_acc"],
                **({"dst_full_sync_en": True} if op.get("dst_full_sync") else {}),
            },
        )
    return "".join(f"{name} = {value}\n" for name, value in values.items())
