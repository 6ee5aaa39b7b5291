"""mlp.py with the code that `npe plan` prints for it, and names for the repeated configs."""

import torch
import ttnn

TOKENS, WIDTH, HIDDEN = 512, 1024, 4096
device = ttnn.open_device(device_id=0)


def random_tensor(*shape: int) -> ttnn.Tensor:
    values = torch.randn(shape)
    return ttnn.from_torch(values, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)


def block_sharded(*shard_shape: int) -> ttnn.MemoryConfig:
    cores = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(7, 7))])
    shards = ttnn.ShardSpec(cores, shard_shape, ttnn.ShardOrientation.ROW_MAJOR)
    return ttnn.MemoryConfig(ttnn.TensorMemoryLayout.BLOCK_SHARDED, ttnn.BufferType.L1, shards)


NARROW, WIDE = block_sharded(64, 128), block_sharded(64, 512)
HIFI2 = ttnn.WormholeComputeKernelConfig(
    math_fidelity=ttnn.MathFidelity.HiFi2,
    math_approx_mode=False,
    fp32_dest_acc_en=False,
    packer_l1_acc=True,
)
NORM = ttnn.LayerNormShardedMultiCoreProgramConfig(
    compute_with_storage_grid_size=[8, 8], subblock_w=4, block_h=2, block_w=4, inplace=False
)
UP = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
    compute_with_storage_grid_size=ttnn.CoreCoord(8, 8),
    in0_block_w=4,
    out_subblock_h=1,
    out_subblock_w=8,
    out_block_h=2,
    out_block_w=16,
    per_core_M=2,
    per_core_N=16,
    transpose_mcast=False,
    fuse_batch=True,
    fused_activation=ttnn.UnaryWithParam(ttnn.UnaryOpType.GELU, 0.0),
)
DOWN = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
    compute_with_storage_grid_size=ttnn.CoreCoord(8, 8),
    in0_block_w=8,
    out_subblock_h=2,
    out_subblock_w=4,
    out_block_h=2,
    out_block_w=4,
    per_core_M=2,
    per_core_N=4,
    transpose_mcast=False,
    fuse_batch=True,
    fused_activation=None,
)

x = random_tensor(TOKENS, WIDTH)
for _ in range(2):
    up, down = random_tensor(WIDTH, HIDDEN), random_tensor(HIDDEN, WIDTH)
    sharded_x = ttnn.to_memory_config(x, NARROW)
    normed = ttnn.layer_norm(sharded_x, program_config=NORM, memory_config=NARROW)
    hidden = ttnn.linear(
        normed, up, program_config=UP, compute_kernel_config=HIFI2, memory_config=WIDE
    )
    update = ttnn.linear(
        hidden, down, program_config=DOWN, compute_kernel_config=HIFI2, memory_config=NARROW
    )
    x = ttnn.add(ttnn.to_memory_config(x, NARROW), update, memory_config=NARROW)
ttnn.close_device(device)
