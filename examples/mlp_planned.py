"""mlp.py, with the code that `npe plan` prints for it pasted in."""

import torch
import ttnn

TOKENS, WIDTH, HIDDEN = 512, 1024, 4096
device = ttnn.open_device(device_id=0)


def random_tensor(*shape: int) -> ttnn.Tensor:
    values = torch.randn(shape)
    return ttnn.from_torch(values, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)


block_8x8_64x512 = ttnn.MemoryConfig(
    ttnn.TensorMemoryLayout.BLOCK_SHARDED,
    ttnn.BufferType.L1,
    ttnn.ShardSpec(
        ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(7, 7))]),
        [64, 512],
        ttnn.ShardOrientation.ROW_MAJOR,
    ),
)
block_8x8_64x128 = ttnn.MemoryConfig(
    ttnn.TensorMemoryLayout.BLOCK_SHARDED,
    ttnn.BufferType.L1,
    ttnn.ShardSpec(
        ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(7, 7))]),
        [64, 128],
        ttnn.ShardOrientation.ROW_MAJOR,
    ),
)

x = random_tensor(TOKENS, WIDTH)
for _ in range(2):
    up, down = random_tensor(WIDTH, HIDDEN), random_tensor(HIDDEN, WIDTH)
    normed = ttnn.layer_norm(
        ttnn.to_memory_config(x, block_8x8_64x128),  # changed
        program_config=ttnn.LayerNormShardedMultiCoreProgramConfig(  # changed
            compute_with_storage_grid_size=[8, 8],
            subblock_w=4,
            block_h=2,
            block_w=4,
            inplace=False,
        ),
        memory_config=block_8x8_64x128,  # changed
    )
    hidden = ttnn.linear(
        normed,
        up,
        program_config=ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(  # changed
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
        ),
        compute_kernel_config=ttnn.WormholeComputeKernelConfig(  # changed
            math_fidelity=ttnn.MathFidelity.HiFi2,
            math_approx_mode=False,
            fp32_dest_acc_en=False,
            packer_l1_acc=True,
        ),
        memory_config=block_8x8_64x512,  # changed
    )
    x = ttnn.add(
        ttnn.to_memory_config(x, block_8x8_64x128),  # changed
        ttnn.linear(
            hidden,
            down,
            program_config=ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(  # changed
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
            ),
            compute_kernel_config=ttnn.WormholeComputeKernelConfig(  # changed
                math_fidelity=ttnn.MathFidelity.HiFi2,
                math_approx_mode=False,
                fp32_dest_acc_en=False,
                packer_l1_acc=True,
            ),
            memory_config=block_8x8_64x128,  # changed
        ),
        memory_config=block_8x8_64x128,  # changed
    )
ttnn.close_device(device)
