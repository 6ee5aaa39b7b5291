"""A captured op's attributes, with the names and the configs that an ops report would show."""

import re
from typing import Any

from .._support.ttnn_names import CONFIG_CLASSES

Recorded = dict[str, Any]  # What `hook/recorder.py` writes of an op.

# The graph prints attributes in this order, without names. "_" marks one that changes no time.
_FIELDS = {
    "Matmul": "program_config bcast_batch _ _ compute_kernel_config untilize_out user_core_coord "
    "user_fused_activation user_run_batched transpose_a transpose_b output_tile global_cb "
    "sub_device_id prefetcher_sources further_option",
    "MinimalMatmul": "config fused_activation _ _ fused_ternary_scalar compute_kernel_config "
    "chunks dim further_option",
    "BinaryNg": "binary_op_type lhs_activations rhs_activations post_activations scalar _ _ _ _ "
    "compute_kernel_config sub_core_grids sub_device_id _ _ is_sfpu is_quant_op is_where_op"
    + " _"
    * 11,
    "Unary": "op_chain _ _ _ _ _ _ sub_core_grids",
    "Typecast": "_ _ _ _ _ _ sub_core_grids",
    "Clone": "_ _ _",
    "Copy": "_ _ backwards",
    "Move": "_ _ backwards",
    "LayerNorm": "norm_type distributed_norm_stage _ _ program_config compute_kernel_config _ "
    "fused_activation",
    "Softmax": "softmax_type dim _ _ _ program_config is_causal_mask compute_kernel_config "
    "is_scale_causal_mask_hw_dims_softmax _ further_option",
    "Transpose": "dim _ _ _",
    "Permute": "dims _ _",
    "Slice": "slice_start slice_end step _ use_tensor_args slice_dim num_devices sub_core_grids _",
    "Concat": "_ groups _ sub_core_grids",
    "Split": "num_splits dim _",
    "ReshapeView": "_ _ _ _ sub_core_grids",
    "Pad": "_ _ input_tensor_start _ _ use_multicore sub_core_grids",
    "FillPad": "_ _",
    "Repeat": "_ _ _ _ _ _ _ _",
    "RepeatCodegen": "rep_dim _ _",
    "Reduce": "math_op dim _ _ _ compute_kernel_config sub_core_grids negate _ _ _ _ "
    "use_sfpu_reduce num_h_slices _",
    "FastReduceNC": "_ _ compute_kernel_config sub_core_grids _ further_option",
    "Accumulation": "dim _ _ flip op _",
    "ArgMax": "_ dim keepdim sub_core_grids _ _",
    "ArgMaxNC": "dim _ compute_kernel_config sub_core_grids",
    "TopK": "_ _ _ _ _ _ _",
    "InterleavedToShardedPartial": "_ _ num_slices _ _ _",
    "ShardedToInterleavedPartial": "num_slices _ _ _",
    "Tilize": "_ _ use_multicore _ use_low_perf _ sub_core_grids",
    "TilizeWithValPadding": "_ _ _ _ use_multicore _ _ sub_core_grids",
    "Untilize": "_ use_multicore _ sub_core_grids _ _",
    "UntilizeCodegen": "_",
    "UntilizeWithUnpadding": "_ _ use_multicore _ _ sub_core_grids",
    "Embeddings": "_ tilized embeddings_type pad_token",
    "InterleavedToSharded": "_ _ keep_l1_aligned",
    "ShardedToInterleaved": "_ _ num_slices _",
    "Reshard": "_",
    "Halo": "config _ pad_val remote_read _ _ _ _ is_out_tiled config_tensors_in_dram _",
    "Conv2d": "sliding_window_config output_channels groups _ _ fused_activation _ block_config _ "
    "_ input_tensor_shape compute_kernel_config enable_act_double_buffer "
    "enable_weights_double_buffer full_inner_dim enable_activation_reuse config_tensors_in_dram _ "
    "force_split_reader",
    "Pool2D": "sliding_window_config_ pool_type_ _ _ _ _ count_include_pad_ divisor_override_ "
    "return_indices_ _ config_tensor_in_dram",
    "PaddedSlice": "padded_slice_start padded_slice_end step _",
    "SliceWrite": "slice_start slice_end step",
    "Fold": "stride_h stride_w _",
    "Upsample": "_ _ mode _ compute_kernel_config sliding_window_config",
    "GridSample": "mode padding_mode _ use_precomputed_grid batch_output_channels _ "
    "compute_kernel_config",
    "GroupNorm": "_ num_groups _ program_config compute_kernel_config use_welford "
    "synthesize_negative_mask",
    "AllGather": "_ _ cluster_axis _ axis_topology axis_num_links _ _ _ _ sub_device_id "
    "sub_core_grid",
    "ReduceScatterMinimalDirect": "_ _ cluster_axis _ axis_topology _ axis_num_links _ _ _ "
    "sub_device_id sub_core_grid",
    "Ternary": "ternary_op_type _ _ _ _ _ _ _ sub_core_grids _ _",
    "SDPA": "_ _ program_config is_causal chunk_start_idx chunk_start_idx_tensor "
    "compute_kernel_config use_mla _ sliding_window_size windowed_mode _ _ further_option",
    "SdpaDecode": "is_causal paged_attention cur_pos _ sliding_window_size _ program_config "
    "compute_kernel_config _ _ use_mla _ _ cache_position_modulo further_option",
    "NlpCreateHeads": "num_q_heads num_kv_heads _ transpose_k_heads kv_tied _ further_option",
    "CreateQKVHeads": "num_q_heads num_kv_heads _ transpose_k_heads _",
    "NLPCreateQKVHeadsDecode": "_ _ _ overlap_qk_coregrid _ slice_size _",
    "NLPConcatHeads": "_",
    "NLPConcatHeadsDecode": "_ _ _",
    "RotaryEmbedding": "_ token_idx _ compute_kernel_config",
    "RotaryEmbeddingHf": "is_decode_mode _ compute_kernel_config",
    "RotaryEmbeddingLlama": "is_decode_mode _ compute_kernel_config",
    "PagedUpdateCache": "_ _ compute_kernel_config _ _ _ _ _",
    "PagedFillCache": "_ _ _ _ _",
    "UpdateKVCache": "_ _ _ op_type compute_kernel_config",
    "ReduceScatter": "_ _ _ cluster_axis sub_device_id topology num_links chunks_per_sync "
    "num_workers_per_link num_buffers_per_channel _ _",
}
_MATMUL_CONFIGS = {
    "Mcast2D": CONFIG_CLASSES["2d"],
    "Mcast1D": CONFIG_CLASSES["1d"],
    "ReuseOptimized": CONFIG_CLASSES["reuse"],
}
_CONFIG_ARGUMENTS = {
    *("batch", "in0_block_w", "out_subblock_h", "out_subblock_w", "in0_num_subblocks"),
    *("in1_num_subblocks", "num_blocks_h_dim", "num_blocks_w_dim"),
}
# The function of the device op, where the name in Python is another.
_UNARY_FUNCTIONS = {"clip": "clamp"} | dict.fromkeys(
    ("zeros_like", "ones_like", "full_like"), "fill"
)
_UNSET = "std::nullopt"


def _values_of(printed: str) -> list[str]:
    """ttnn leaves square and curly brackets open in a memory config, but never round ones."""
    flat = re.sub(r"MemoryConfig\([^()]*\)", "MemoryConfig", printed)
    values, depth = [""], 0
    for letter in flat[flat.find("(") + 1 : -1]:
        depth += (letter in "([{") - (letter in ")]}")
        if letter == "," and depth == 0:
            values.append("")
        else:
            values[-1] += letter
    return [value.strip() for value in values]


def corners_in(printed: str) -> list[list[int]]:
    """Each range of cores as [x0, y0, x1, y1], whichever of its ends ttnn prints first."""
    points = [(int(x), int(y)) for x, y in re.findall(r'"x":(\d+),"y":(\d+)', printed)]
    return [[*min(ends), *max(ends)] for ends in zip(points[::2], points[1::2], strict=True)]


def _grid_of(op: Recorded) -> str:
    """The cores that a matmul without a config was planned for."""
    if given := re.search(r"x=(\d+), y=(\d+)", op["arguments"].get("core_grid", "")):
        return f"{given[1]}-{given[2]}"
    shards = op["inputs"][0][3].partition("nd_shard_spec")[0]
    ranges = corners_in(shards if "BufferType::L1" in shards else "") or corners_in(op["workers"])
    return "-".join(str(1 + max(one[axis] for one in ranges)) for axis in (2, 3))


def _compiled_config(op: Recorded) -> str:
    """The config that ttnn chose, from the arguments that it compiled the kernels with."""
    own = op["matmul"]
    kind = next((name for part, name in _MATMUL_CONFIGS.items() if part in op["factory"]), None)
    if not kind or not own.keys() >= _CONFIG_ARGUMENTS:
        return _UNSET
    block_h = own["out_subblock_h"] * own["in0_num_subblocks"]
    block_w = own["out_subblock_w"] * own["in1_num_subblocks"]
    first_memory = op["inputs"][0][3]
    fields = {
        "compute_with_storage_grid_size": _grid_of(op),
        **{name: own[name] for name in ("in0_block_w", "out_subblock_h", "out_subblock_w")},
        "out_block_h": block_h,
        "out_block_w": block_w,
        "per_core_M": block_h * own["num_blocks_h_dim"],
        "per_core_N": block_w * own["num_blocks_w_dim"],
        "fuse_batch": int(own["batch"] == 1),
    }
    if "1D" in kind:
        is_by_rows = own.get("in1_mcast_num_cores") or "HEIGHT_SHARDED" in first_memory
        fields["mcast_in0"] = int(not is_by_rows)
    elif "MultiCast" in kind:
        fields["transpose_mcast"] = int("COL_MAJOR" in first_memory)
    return f"{kind}({','.join(f'{name}={value}' for name, value in fields.items())})"


def _attention_config(printed: str, op: Recorded) -> str:
    """The graph hides its grid. Where the caller gave no config, that is the whole chip's."""
    if given := op["arguments"].get("program_config"):
        return str(given)
    names = ("sub_core_grids", "q_chunk_size", "k_chunk_size", "exp_approx_mode")
    fields = zip((*names, "max_cores_per_head_batch"), _values_of(printed)[1:], strict=False)
    return f"SDPAProgramConfig({','.join(f'{name}={value}' for name, value in fields)})"


def _functions_in(printed: str) -> str:
    """From "gelu_approx", or from ttnn's objects as Python prints them."""
    if re.fullmatch(r"\w+", printed):
        name = printed.removesuffix("_approx")
        printed = f"UnaryOpType::{name.upper()}" + ", params=[1]" * (name != printed)
    found = re.findall(r"UnaryOpType(?:::|\.)(\w+)(?:, params=\[([^\]]*)\])?", printed)
    return "{" + ";".join(f"(op_type=UnaryOpType::{n},param={{{p}}})" for n, p in found) + "}"


def _unary_chain(op: Recorded) -> str:
    given, function = op["arguments"], op["function"].rpartition(".")[2]
    if op["alike"] != 1:
        raise ValueError(f"ttnn does not show which step of {op['function'] or 'a call'} it is")
    if chain := given.get("activation") or (function == "unary_chain" and "".join(given.values())):
        return _functions_in(chain)
    is_fast = given.get("fast_and_approximate_mode", given.get("1")) == "True"
    is_fast |= "Fast" in given.get("variant", "")
    name = _UNARY_FUNCTIONS.get(function, function.rstrip("_"))
    return _functions_in(name + "_approx" * is_fast)


def _group_norm_config(op: Recorded) -> str:
    given = op["arguments"]
    fields = {"inplace": int(given.get("inplace", "True") == "True")}
    grid = f",compute_with_storage_grid_size={_grid_of(op)}" if "core_grid" in given else ""
    if grid and "num_out_blocks" in given:
        fields["num_out_blocks"] = int(given["num_out_blocks"])
    return f"Config({','.join(f'{name}={value}' for name, value in fields.items())}{grid})"


def _revealed(name: str, op: Recorded) -> str:
    """The value of an attribute that the graph only shows to be there."""
    given = op["arguments"]
    if op["name"].startswith("GroupNorm"):
        return _group_norm_config(op)
    if op["name"].startswith("Softmax") and "Sharded" not in op["factory"]:
        return "SoftmaxDefaultProgramConfig"
    if name in ("program_config", "config"):
        return str(given.get(name) or _compiled_config(op)).replace("params=[1]", "param={1}")
    if name == "op_chain":
        return _unary_chain(op)
    if name == "user_core_coord":
        return _grid_of(op)
    if name.endswith("fused_activation"):
        sources = ("activation", "fused_activation", "conv_config")
        return _functions_in(next((given[key] for key in sources if key in given), ""))
    return str(given.get(name, "given"))


def named_attributes(op: Recorded) -> str:
    """Raises ValueError with the reason if they cannot be told."""
    fields = _FIELDS.get(re.sub(r"(Device)?Operation$", "", op["name"]))
    if fields is None:
        return str(op["attributes"])
    names, values = fields.split(), _values_of(op["attributes"])
    if len(names) != len(values):
        raise ValueError(
            f"this release of ttnn gives it {len(values)} attributes, not {len(names)}"
        )
    named = {
        name: _revealed(name, op) if re.fullmatch(r"\{?<\w+>(, <\w+>)*\}?", value) else value
        for name, value in zip(names, values, strict=True)
        if name != "_"
    }
    if named.get("program_config", "").startswith("SDPAProgramConfig"):
        named["program_config"] = _attention_config(named["program_config"], op)
    if named.get("binary_op_type") == "BinaryOpType::POWER":
        named["binary_op_type"] = "BinaryOpType::POW"
    if "program_config" in named and "conv_config" in op["arguments"]:
        named["fused_activation"] = _revealed("fused_activation", op)
    return "{" + "; ".join(f"'{name}': '{value}'" for name, value in named.items()) + "}"
