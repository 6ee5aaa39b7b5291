"""Two MLP blocks of a transformer, as a plain ttnn script: `npe predict -- python mlp.py`."""

import torch
import ttnn

TOKENS, WIDTH, HIDDEN = 512, 1024, 4096
device = ttnn.open_device(device_id=0)


def random_tensor(*shape: int) -> ttnn.Tensor:
    values = torch.randn(shape)
    return ttnn.from_torch(values, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)


x = random_tensor(TOKENS, WIDTH)
for _ in range(2):
    up, down = random_tensor(WIDTH, HIDDEN), random_tensor(HIDDEN, WIDTH)
    normed = ttnn.layer_norm(x)
    hidden = ttnn.linear(normed, up, activation="gelu")
    x = x + ttnn.linear(hidden, down)
ttnn.close_device(device)
