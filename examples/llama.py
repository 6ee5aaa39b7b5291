"""Llama 3.1 8B in ttnn, with the configs of tt-metal's performance mode and weights that are empty.

npe predict -- python examples/llama.py decode --position 128
npe predict -- python examples/llama.py prefill --tokens 128
npe predict --device T3K -- python examples/llama.py decode --chips 8
"""

import argparse
import math

import torch
import ttnn

DIM, HIDDEN, HEADS, KV_HEADS, HEAD_DIM, VOCABULARY = 4096, 14336, 32, 8, 128, 128256
USERS, BLOCK_TOKENS, TILE = 32, 32, 32
HEAD_COLUMNS = 16384  # The last matmul is cut into parts whose outputs fit into L1.
DRAM, L1 = ttnn.DRAM_MEMORY_CONFIG, ttnn.L1_MEMORY_CONFIG
LOFI, HIFI2, HIFI4 = ttnn.MathFidelity.LoFi, ttnn.MathFidelity.HiFi2, ttnn.MathFidelity.HiFi4

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("mode", choices=["decode", "prefill"])
parser.add_argument("--position", type=int, default=128, help="of each user's next token")
parser.add_argument("--tokens", type=int, default=128, help="of the prompt, a multiple of 128")
parser.add_argument("--layers", type=int, default=32)
parser.add_argument("--chips", type=int, default=1, choices=[1, 2, 4, 8])
given = parser.parse_args()

if given.chips > 1:
    ttnn.set_fabric_config(ttnn.FabricConfig.FABRIC_1D)
device = ttnn.open_mesh_device(ttnn.MeshShape(1, given.chips))
# Each chip has its share of the heads, of the MLP and of the vocabulary.
heads, kv_heads, hidden = HEADS // given.chips, KV_HEADS // given.chips, HIDDEN // given.chips


def empty(
    *shape: int,
    dtype: ttnn.DataType = ttnn.bfloat16,
    layout: ttnn.Layout = ttnn.TILE_LAYOUT,
    memory: ttnn.MemoryConfig = DRAM,
) -> ttnn.Tensor:
    return ttnn.allocate_tensor_on_device(ttnn.Shape(shape), dtype, layout, device, memory)


def integers(values: torch.Tensor) -> ttnn.Tensor:
    return ttnn.from_torch(values, ttnn.int32, layout=ttnn.ROW_MAJOR_LAYOUT, device=device)


def weights(rows: int, columns: int, dtype: ttnn.DataType) -> ttnn.Tensor:
    """With a shard in each DRAM bank."""
    banks = device.dram_grid_size().x
    cores = ttnn.CoreRangeSet([ttnn.CoreRange((0, 0), (banks - 1, 0))])
    width = math.ceil(columns / TILE / banks) * TILE
    shards = ttnn.ShardSpec(cores, (rows, width), ttnn.ShardOrientation.ROW_MAJOR)
    memory = ttnn.MemoryConfig(ttnn.TensorMemoryLayout.WIDTH_SHARDED, ttnn.BufferType.DRAM, shards)
    return empty(1, 1, rows, columns, dtype=dtype, memory=memory)


def shards(strategy: ttnn.ShardStrategy, width: int, cores: int = 32) -> ttnn.MemoryConfig:
    grid = ttnn.CoreGrid(y=max(1, cores // 8), x=min(8, cores))
    return ttnn.create_sharded_memory_config(
        (TILE, width), grid, strategy, use_height_and_width_as_shard_shape=True
    )


def cores_for(columns: int) -> int:
    return next(cores for cores in (32, 16, 8) if columns // TILE % cores == 0)


def by_width(columns: int) -> ttnn.MemoryConfig:
    return shards(ttnn.ShardStrategy.WIDTH, columns // cores_for(columns), cores_for(columns))


def compute(fidelity: ttnn.MathFidelity, fp32: bool = False) -> ttnn.WormholeComputeKernelConfig:
    return ttnn.WormholeComputeKernelConfig(
        math_fidelity=fidelity, math_approx_mode=False, fp32_dest_acc_en=fp32, packer_l1_acc=True
    )


def largest_divisor(number: int, most: int) -> int:
    return max(one for one in range(1, most + 1) if number % one == 0)


def decode_linear(
    x: ttnn.Tensor, weight: ttnn.Tensor, precision: ttnn.WormholeComputeKernelConfig
) -> ttnn.Tensor:
    rows, columns = weight.shape[-2], weight.shape[-1]
    config = ttnn.MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig(
        in0_block_w=largest_divisor(rows // TILE // cores_for(rows), 8),
        per_core_M=1,
        per_core_N=math.ceil(columns / TILE / cores_for(rows)),
    )
    return ttnn.linear(
        ttnn.to_memory_config(x, by_width(rows)),
        weight,
        program_config=config,
        memory_config=ttnn.L1_WIDTH_SHARDED_MEMORY_CONFIG,
        compute_kernel_config=precision,
        dtype=ttnn.bfloat16,
    )


def prefill_linear(
    x: ttnn.Tensor,
    weight: ttnn.Tensor,
    precision: ttnn.WormholeComputeKernelConfig,
    in0_block_w: int,
) -> ttnn.Tensor:
    rows = min(x.shape[-2], 1024)  # Longer prompts go through in batches of that many tokens.
    per_core_n = math.ceil(weight.shape[-1] / TILE / 8)
    config = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
        compute_with_storage_grid_size=(8, 8),
        in0_block_w=largest_divisor(weight.shape[-2] // TILE, in0_block_w),
        out_subblock_h=1,
        out_subblock_w=largest_divisor(per_core_n, 4 if in0_block_w > 1 else 1),
        per_core_M=math.ceil(rows / TILE / 8),
        per_core_N=per_core_n,
        transpose_mcast=False,
        fuse_batch=False,
    )
    batches = ttnn.reshape(x, (1, -1, rows, x.shape[-1]))
    product = ttnn.linear(batches, weight, program_config=config, compute_kernel_config=precision)
    return ttnn.reshape(product, (1, 1, -1, weight.shape[-1]))


def norm(x: ttnn.Tensor) -> ttnn.Tensor:
    config = ttnn.LayerNormShardedMultiCoreProgramConfig(
        compute_with_storage_grid_size=(8, 4), subblock_w=4, block_h=1, block_w=4, inplace=False
    )
    return ttnn.rms_norm(
        x,
        weight=gamma,
        epsilon=1e-5,
        program_config=config if x.is_sharded() else None,
        compute_kernel_config=compute(HIFI2, fp32=True),
    )


def add_residual(x: ttnn.Tensor, part: ttnn.Tensor) -> ttnn.Tensor:
    if given.chips > 1:
        part = ttnn.all_reduce(ttnn.to_memory_config(part, DRAM), cluster_axis=1)
    return ttnn.add(x, ttnn.to_memory_config(part, x.memory_config()))


def gated(gate: ttnn.Tensor, up: ttnn.Tensor) -> ttnn.Tensor:
    silu = [ttnn.UnaryOpType.SILU]
    return ttnn.mul(gate, up, input_tensor_a_activations=silu, dtype=ttnn.bfloat8_b)


def decode_layer(x: ttnn.Tensor) -> ttnn.Tensor:
    qkv = ttnn.sharded_to_interleaved(decode_linear(norm(x), wqkv, compute(HIFI2, fp32=True)), L1)
    q, k, v = ttnn.experimental.nlp_create_qkv_heads_decode(
        qkv,
        num_heads=heads,
        num_kv_heads=kv_heads,
        memory_config=ttnn.L1_HEIGHT_SHARDED_MEMORY_CONFIG,
    )
    q = ttnn.experimental.rotary_embedding_llama(q, cos, sin, rotation, is_decode_mode=True)
    k = ttnn.experimental.rotary_embedding_llama(k, cos, sin, rotation, is_decode_mode=True)
    ttnn.experimental.paged_update_cache(keys, k, update_idxs_tensor=positions, page_table=pages)
    ttnn.experimental.paged_update_cache(values, v, update_idxs_tensor=positions, page_table=pages)
    config = ttnn.SDPAProgramConfig(
        compute_with_storage_grid_size=(8, 8), q_chunk_size=0, k_chunk_size=0, exp_approx_mode=False
    )
    attended = ttnn.transformer.paged_scaled_dot_product_attention_decode(
        *(q, keys, values),
        page_table_tensor=pages,
        cur_pos_tensor=positions,
        program_config=config,
        compute_kernel_config=compute(HIFI2, fp32=True),
    )
    attended = ttnn.to_memory_config(attended, shards(ttnn.ShardStrategy.HEIGHT, HEAD_DIM))
    joined = ttnn.experimental.nlp_concat_heads_decode(attended, num_heads=heads)
    x = add_residual(x, decode_linear(joined, wo, compute(HIFI2, fp32=True)))
    normed = norm(x)
    gate, up = decode_linear(normed, w1, compute(LOFI)), decode_linear(normed, w3, compute(LOFI))
    return add_residual(x, decode_linear(gated(gate, up), w2, compute(HIFI2)))


def prefill_layer(x: ttnn.Tensor) -> ttnn.Tensor:
    qkv = prefill_linear(norm(x), wqkv, compute(HIFI2, fp32=True), 1)
    q, k, v = ttnn.experimental.nlp_create_qkv_heads(
        qkv, num_heads=heads, num_kv_heads=kv_heads, transpose_k_heads=False
    )
    q = ttnn.experimental.rotary_embedding_llama(q, cos, sin, rotation)
    k = ttnn.experimental.rotary_embedding_llama(k, cos, sin, rotation)
    q, k, v = (ttnn.typecast(one, ttnn.bfloat8_b) for one in (q, k, v))
    ttnn.experimental.paged_fill_cache(keys, k, pages, batch_idx=0)
    ttnn.experimental.paged_fill_cache(values, v, pages, batch_idx=0)
    chunk = 256 if given.tokens >= 2048 else 64
    config = ttnn.SDPAProgramConfig(
        compute_with_storage_grid_size=(8, 8),
        q_chunk_size=chunk,
        k_chunk_size=chunk,
        exp_approx_mode=False,
    )
    attended = ttnn.transformer.scaled_dot_product_attention(
        q, k, v, program_config=config, compute_kernel_config=compute(HIFI4, fp32=True)
    )
    joined = ttnn.experimental.nlp_concat_heads(attended)
    x = add_residual(x, prefill_linear(joined, wo, compute(HIFI2), 1))
    normed = norm(x)
    gate, up = (prefill_linear(normed, one, compute(LOFI), 8) for one in (w1, w3))
    return add_residual(x, prefill_linear(gated(gate, up), w2, compute(HIFI2), 8))


def logits(x: ttnn.Tensor) -> ttnn.Tensor:
    normed = norm(ttnn.to_memory_config(x, by_width(DIM)))
    parts = (decode_linear(normed, part, compute(HIFI2)) for part in vocabulary_parts)
    return ttnn.concat([ttnn.sharded_to_interleaved(part, DRAM) for part in parts], dim=-1)


# Every layer takes as long with the same weights, and then any context fits into DRAM.
wqkv = weights(DIM, (heads + 2 * kv_heads) * HEAD_DIM, ttnn.bfloat8_b)
wo = weights(heads * HEAD_DIM, DIM, ttnn.bfloat8_b)
w1, w3 = weights(DIM, hidden, ttnn.bfloat4_b), weights(DIM, hidden, ttnn.bfloat4_b)
w2 = weights(hidden, DIM, ttnn.bfloat8_b)
gamma = empty(1, 1, DIM // TILE, TILE, layout=ttnn.ROW_MAJOR_LAYOUT)
own_vocabulary = VOCABULARY // given.chips
vocabulary_parts = [
    weights(DIM, min(HEAD_COLUMNS, own_vocabulary - first), ttnn.bfloat8_b)
    for first in range(0, own_vocabulary, HEAD_COLUMNS)
]
context = given.position + 1 if given.mode == "decode" else given.tokens
blocks = math.ceil(context / 256) * 256 // BLOCK_TOKENS
keys = empty(USERS * blocks, kv_heads, BLOCK_TOKENS, HEAD_DIM, dtype=ttnn.bfloat8_b)
values = empty(USERS * blocks, kv_heads, BLOCK_TOKENS, HEAD_DIM, dtype=ttnn.bfloat8_b)
pages = integers(torch.randperm(USERS * blocks, generator=torch.manual_seed(0)).reshape(USERS, -1))

if given.mode == "decode":
    by_user = shards(ttnn.ShardStrategy.HEIGHT, HEAD_DIM)
    cos, sin = (empty(1, USERS, 1, HEAD_DIM, memory=by_user) for _ in range(2))
    rotation = empty(1, 1, USERS * TILE, TILE, memory=shards(ttnn.ShardStrategy.HEIGHT, TILE))
    positions = integers(torch.full((USERS,), given.position))
    x = empty(1, 1, USERS, DIM, memory=by_width(DIM))
    for _ in range(given.layers):
        x = decode_layer(x)
else:
    cos, sin = (empty(1, 1, given.tokens, HEAD_DIM) for _ in range(2))
    rotation = empty(1, 1, TILE, TILE)
    x = empty(1, 1, given.tokens, DIM)
    for _ in range(given.layers):
        x = prefill_layer(x)
    x = x[:, :, given.tokens - TILE :, :]
logits(x)
ttnn.close_mesh_device(device)
