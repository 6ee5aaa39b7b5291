"""A first port of ViT-Base, with ttnn's defaults throughout: two of its layers, and its head."""

import torch
import ttnn

BATCH, TOKENS, WIDTH, HEADS, PATCH_VALUES, CLASSES = 8, 197, 768, 12, 768, 1000
device = ttnn.open_device(device_id=0)


def load(*shape: int) -> ttnn.Tensor:
    values = torch.zeros(shape, dtype=torch.bfloat16)
    return ttnn.from_torch(values, layout=ttnn.TILE_LAYOUT, device=device)


class Layer:
    def __init__(self) -> None:
        self.gain_1, self.shift_1, self.gain_2, self.shift_2 = (load(1, WIDTH) for _ in range(4))
        self.qkv, self.qkv_bias = load(WIDTH, 3 * WIDTH), load(1, 3 * WIDTH)
        self.out, self.out_bias = load(WIDTH, WIDTH), load(1, WIDTH)
        self.up, self.up_bias = load(WIDTH, 4 * WIDTH), load(1, 4 * WIDTH)
        self.down, self.down_bias = load(4 * WIDTH, WIDTH), load(1, WIDTH)

    def attend(self, x: ttnn.Tensor) -> ttnn.Tensor:
        fused = ttnn.linear(x, self.qkv, bias=self.qkv_bias)
        q, k, v = ttnn.transformer.split_query_key_value_and_split_heads(fused, num_heads=HEADS)
        scores = (q @ k) * (WIDTH // HEADS) ** -0.5
        context = ttnn.softmax(scores, dim=-1) @ v
        return ttnn.transformer.concatenate_heads(context) @ self.out + self.out_bias

    def __call__(self, x: ttnn.Tensor) -> ttnn.Tensor:
        x = x + self.attend(ttnn.layer_norm(x, weight=self.gain_1, bias=self.shift_1))
        normed = ttnn.layer_norm(x, weight=self.gain_2, bias=self.shift_2)
        hidden = ttnn.gelu(ttnn.linear(normed, self.up, bias=self.up_bias))
        return x + ttnn.linear(hidden, self.down, bias=self.down_bias)


layers = [Layer(), Layer()]
embedding, positions, head = load(PATCH_VALUES, WIDTH), load(1, TOKENS, WIDTH), load(WIDTH, CLASSES)
x = load(BATCH, TOKENS, PATCH_VALUES) @ embedding + positions
for layer in layers:
    x = layer(x)
print(ttnn.to_torch(ttnn.layer_norm(x)[:, :1] @ head).shape)
ttnn.close_device(device)
