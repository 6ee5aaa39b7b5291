"""One decode layer of Llama 3.1 8B for 32 users, with interleaved tensors and default configs.

Only the ops on heads keep their shards, since ttnn has no other form of them.
"""

import torch
import ttnn

WIDTH, HIDDEN, HEADS, KV_HEADS, HEAD, USERS, CONTEXT = 4096, 14336, 32, 8, 128, 32, 1024
BLOCKS = USERS * CONTEXT // 32
device = ttnn.open_device(device_id=0)


def load(
    shape: tuple[int, ...],
    dtype: ttnn.DataType = ttnn.bfloat16,
    layout: ttnn.Layout = ttnn.TILE_LAYOUT,
    memory: ttnn.MemoryConfig | None = None,
    value: int = 0,
) -> ttnn.Tensor:
    values = torch.full(shape, value, dtype=torch.int32 if dtype == ttnn.int32 else torch.bfloat16)
    return ttnn.from_torch(values, dtype=dtype, layout=layout, device=device, memory_config=memory)


def by_user(width: int) -> ttnn.MemoryConfig:
    grid, strategy = ttnn.CoreGrid(y=4, x=8), ttnn.ShardStrategy.HEIGHT
    return ttnn.create_sharded_memory_config(
        (32, width), grid, strategy, use_height_and_width_as_shard_shape=True
    )


def project(
    x: ttnn.Tensor, weights: ttnn.Tensor, fidelity: ttnn.MathFidelity = ttnn.MathFidelity.HiFi2
) -> ttnn.Tensor:
    precision = ttnn.init_device_compute_kernel_config(
        device.arch(), math_fidelity=fidelity, packer_l1_acc=True
    )
    return ttnn.linear(x, weights, dtype=ttnn.bfloat16, compute_kernel_config=precision)


qkv = load((1, 1, WIDTH, (HEADS + 2 * KV_HEADS) * HEAD), ttnn.bfloat8_b)
out, down = load((1, 1, WIDTH, WIDTH), ttnn.bfloat8_b), load((1, 1, HIDDEN, WIDTH), ttnn.bfloat8_b)
gate, up = (load((1, 1, WIDTH, HIDDEN), ttnn.bfloat4_b) for _ in range(2))
gains = [load((1, 1, WIDTH // 32, 32), layout=ttnn.ROW_MAJOR_LAYOUT) for _ in range(2)]
caches = [load((BLOCKS, KV_HEADS, 32, HEAD), ttnn.bfloat8_b) for _ in range(2)]
blocks = torch.arange(BLOCKS, dtype=torch.int32).reshape(USERS, -1)
pages = ttnn.from_torch(blocks, dtype=ttnn.int32, device=device)
positions = load((USERS,), ttnn.int32, ttnn.ROW_MAJOR_LAYOUT, value=511)
angles = [load((1, USERS, 1, HEAD), memory=by_user(HEAD)) for _ in range(2)]
rotation = load((1, 1, USERS * 32, 32), memory=by_user(32))


def attend(x: ttnn.Tensor) -> ttnn.Tensor:
    q, k, v = ttnn.experimental.nlp_create_qkv_heads_decode(
        project(x, qkv),
        num_heads=HEADS,
        num_kv_heads=KV_HEADS,
        memory_config=ttnn.L1_HEIGHT_SHARDED_MEMORY_CONFIG,
    )
    q = ttnn.experimental.rotary_embedding_llama(q, *angles, rotation, is_decode_mode=True)
    k = ttnn.experimental.rotary_embedding_llama(k, *angles, rotation, is_decode_mode=True)
    for cache, new in zip(caches, (k, v), strict=True):
        ttnn.experimental.paged_update_cache(
            cache, new, update_idxs_tensor=positions, page_table=pages
        )
    heads = ttnn.transformer.paged_scaled_dot_product_attention_decode(
        q, *caches, cur_pos_tensor=positions, page_table_tensor=pages
    )
    heads = ttnn.to_memory_config(heads, by_user(HEAD))
    joined = ttnn.experimental.nlp_concat_heads_decode(heads, num_heads=HEADS)
    return project(ttnn.to_memory_config(joined, ttnn.DRAM_MEMORY_CONFIG), out)


def layer(x: ttnn.Tensor) -> ttnn.Tensor:
    x = x + attend(ttnn.rms_norm(x, weight=gains[0]))
    normed = ttnn.rms_norm(x, weight=gains[1])
    hidden = ttnn.multiply(
        project(normed, gate, ttnn.MathFidelity.LoFi),
        project(normed, up, ttnn.MathFidelity.LoFi),
        input_tensor_a_activations=[ttnn.UnaryOpType.SILU],
        dtype=ttnn.bfloat8_b,
    )
    return x + project(hidden, down)


print(ttnn.to_torch(layer(load((1, 1, USERS, WIDTH)))).shape)
ttnn.close_device(device)
