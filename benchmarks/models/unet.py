"""A first port of a U-Net of two levels, with ttnn's defaults throughout."""

import torch
import ttnn

BATCH, SIDE = 2, 128
device = ttnn.open_device(device_id=0, l1_small_size=32768)


def conv(x: ttnn.Tensor, side: int, before: int, after: int, kernel: int = 3) -> ttnn.Tensor:
    return ttnn.conv2d(
        input_tensor=x,
        weight_tensor=ttnn.zeros([after, before, kernel, kernel], dtype=ttnn.bfloat16),
        bias_tensor=ttnn.zeros([1, 1, 1, after], dtype=ttnn.bfloat16),
        device=device,
        in_channels=before,
        out_channels=after,
        batch_size=BATCH,
        input_height=side,
        input_width=side,
        kernel_size=(kernel, kernel),
        padding=(kernel // 2, kernel // 2),
    )


def block(x: ttnn.Tensor, side: int, before: int, after: int) -> ttnn.Tensor:
    x = ttnn.relu(conv(x, side, before, after))
    return ttnn.relu(conv(x, side, after, after))


def down(x: ttnn.Tensor, side: int, channels: int) -> ttnn.Tensor:
    return ttnn.max_pool2d(x, BATCH, side, side, channels, [2, 2], [2, 2], [0, 0], [1, 1])


def up(x: ttnn.Tensor, skipped: ttnn.Tensor, side: int, channels: int) -> ttnn.Tensor:
    x = ttnn.to_layout(ttnn.to_memory_config(x, ttnn.DRAM_MEMORY_CONFIG), ttnn.ROW_MAJOR_LAYOUT)
    x = ttnn.upsample(ttnn.reshape(x, [BATCH, side, side, channels]), 2)
    x = ttnn.to_layout(ttnn.reshape(x, [1, 1, -1, channels]), ttnn.TILE_LAYOUT)
    return ttnn.concat([x, ttnn.to_memory_config(skipped, ttnn.DRAM_MEMORY_CONFIG)], dim=3)


image = ttnn.from_torch(torch.zeros(BATCH, SIDE, SIDE, 3, dtype=torch.bfloat16), device=device)
first = block(image, SIDE, 3, 32)
second = block(down(first, SIDE, 32), SIDE // 2, 32, 64)
x = block(down(second, SIDE // 2, 64), SIDE // 4, 64, 128)
x = block(up(x, second, SIDE // 4, 128), SIDE // 2, 192, 64)
x = block(up(x, first, SIDE // 2, 64), SIDE, 96, 32)
print(ttnn.to_torch(ttnn.sigmoid(conv(x, SIDE, 32, 1, kernel=1))).shape)
ttnn.close_device(device)
