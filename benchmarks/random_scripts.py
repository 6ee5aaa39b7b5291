"""Writes a synthetic ttnn script of seeded blocks, to try plans on code that nobody tuned them for.

benchmarks/random_scripts.py SEED [--blocks N] [--l1-small BYTES] > script.py

The blocks use ttnn in the ways that get in a plan's way: loops, views, lists of tensors, updates
in place, `deallocate`, conversions, and questions about a tensor's memory.
"""

import argparse
import random

OPENING = """import torch, ttnn
device = ttnn.open_device(device_id=0, l1_small_size={l1_small})
L1, DRAM = ttnn.L1_MEMORY_CONFIG, ttnn.DRAM_MEMORY_CONFIG
def load(*shape, dtype=ttnn.bfloat16):
    values = torch.zeros(shape, dtype=torch.bfloat16)
    return ttnn.from_torch(values, dtype=dtype, layout=ttnn.TILE_LAYOUT, device=device)
def run(block):
    try:
        block()
    except RuntimeError as error:
        print(block.__name__, "failed:", str(error)[:300])
"""


class Block:
    def __init__(self, draw: random.Random) -> None:
        self.draw = draw
        self.setup: list[str] = []
        self.batch, self.rows = draw.choice(
            [
                (1, 32),
                (1, 32),
                (1, 1),
                (1, 77),
                (1, 256),
                (1, 512),
                (4, 50),
                (2, 128),
                (8, 64),
                (16, 1),
            ]
        )
        self.width = self.first_width = draw.choice([128, 256, 320, 512, 768, 1024])
        self.dtype = draw.choice(["bfloat16", "bfloat16", "bfloat8_b", "float32"])

    def weight(self, *shape: int, dtype: str | None = None) -> str:
        kind = dtype or self.draw.choice(["bfloat16", "bfloat8_b"])
        self.setup.append(f"w{len(self.setup)} = load{(*shape,)}"[:-1] + f", dtype=ttnn.{kind})")
        return f"w{len(self.setup) - 1}"

    def linear(self, width: int | None = None) -> str:
        before, self.width = self.width, width or self.draw.choice([64, 256, 384, 1000, 1024, 2048])
        weights, bias = (
            self.weight(before, self.width),
            self.weight(1, self.width, dtype="bfloat16"),
        )
        return self.draw.choice(
            [
                f"x = x @ {weights}",
                f"x = x @ {weights} + {bias}",
                f"x = ttnn.relu(ttnn.matmul(x, {weights}) + {bias})",
                f"x = ttnn.linear(x, {weights}, bias={bias}, activation='gelu')",
                f"x = ttnn.silu(ttnn.linear(x, {weights}, memory_config=L1))",
                f"x = ttnn.linear(x, {weights}, bias={bias}, core_grid=ttnn.CoreGrid(x=4, y=4))",
                f"x = ttnn.linear(x, {self.weight(self.width, before)}, transpose_b=True)",
                f"x = ttnn.silu(x @ {weights}) * (x @ {self.weight(before, self.width)})",
                f"x = ttnn.experimental.minimal_matmul(x, {weights})",
            ]
        )

    def attention(self) -> str:
        if self.width % 64 or self.rows % 32 or self.dtype == "float32":
            return "x = ttnn.exp(x)"
        heads, weights = self.width // 64, self.weight(self.width, 3 * self.width)
        split = "ttnn.transformer.split_query_key_value_and_split_heads"
        split += f"(x @ {weights}, num_heads={heads}"
        return (
            self.draw.choice(
                [
                    f"q, k, v = {split}); y = ttnn.softmax(q @ k, dim=-1) @ v",
                    f"q, k, v = {split}, transpose_key=False); "
                    "y = ttnn.transformer.scaled_dot_product_attention(q, k, v)",
                ]
            )
            + "; x = ttnn.transformer.concatenate_heads(y)"
        )

    def other(self) -> str:
        gain = self.weight(1, self.width, dtype="bfloat16")
        shape = [self.batch, self.rows, self.width]
        return self.draw.choice(
            [
                f"x = ttnn.layer_norm(x, weight={gain}, bias={gain})",
                f"x = ttnn.rms_norm(x + ttnn.tanh(x), weight={gain})",
                "x = ttnn.softmax(x, dim=-1)",
                f"x = 0.5 * x * {gain}",
                "x += ttnn.gelu(x)",
                "y = ttnn.sigmoid(x); z = ttnn.mul(x, y); ttnn.deallocate(y); x = z",
                "y = ttnn.relu(x); x = ttnn.add(x, y, memory_config=y.memory_config())",
                "y = ttnn.neg(x); ttnn.add_(y, x); x = y",
                "x = ttnn.to_memory_config(x, L1)",
                "x = ttnn.to_layout(ttnn.to_layout(x, ttnn.ROW_MAJOR_LAYOUT), ttnn.TILE_LAYOUT)",
                "y = ttnn.to_memory_config(ttnn.abs(x), DRAM); x = y - x",
                f"x = ttnn.reshape(ttnn.neg(ttnn.unsqueeze(x, 0)), {shape})",
                "x = ttnn.transpose(ttnn.transpose(x, -2, -1), -2, -1)",
                f"x = ttnn.concat([x, ttnn.relu(x)], dim=-1)[..., :{self.width}]",
                "x = x - ttnn.mean(x, dim=-1, keepdim=True)",
                "x = ttnn.where(ttnn.gtz(x), x, ttnn.neg(x))",
                f"x = ttnn.typecast(ttnn.typecast(x, ttnn.bfloat8_b), ttnn.{self.dtype})",
            ]
        )

    def text(self) -> list[str]:
        kinds = [self.linear] * 4 + [self.other] * 5 + [self.attention]
        body = [self.draw.choice(kinds)() for _ in range(self.draw.randint(2, 4))]
        if self.draw.random() < 0.5:
            body = ["kept = x", *body, self.linear(self.first_width), "x = x + kept"]
            body = ["for _ in range(3):", *(f"    {line}" for line in body)]
        first = f"x = load({self.batch}, {self.rows}, {self.first_width}, dtype=ttnn.{self.dtype})"
        return [*self.setup, first, *body, "ttnn.to_torch(x)"]


def image_block(draw: random.Random) -> list[str]:
    batch, side = draw.choice([1, 2]), draw.choice([16, 28, 56, 64])
    channels = draw.choice([3, 16, 64])
    lines = [f"x = ttnn.zeros([{batch}, {side}, {side}, {channels}], ttnn.bfloat16, device=device)"]
    for _ in range(draw.randint(2, 4)):
        after, kernel, stride = (
            draw.choice([32, 48, 128, 256]),
            draw.choice([1, 3, 3]),
            draw.choice([1, 1, 2]),
        )
        call = (
            f"ttnn.conv2d(input_tensor=x, weight_tensor=ttnn.zeros([{after}, {channels}, {kernel}, "
            f"{kernel}]), bias_tensor=ttnn.zeros([1, 1, 1, {after}]), device=device, "
            f"in_channels={channels}, out_channels={after}, batch_size={batch}, "
            f"input_height={side}, input_width={side}, kernel_size=({kernel}, {kernel}), "
            f"stride=({stride}, {stride}), padding=({kernel // 2}, {kernel // 2}))"
        )
        lines.append(
            draw.choice(["x = {}", "x = ttnn.relu({})", "y = {}; x = y + ttnn.silu(y)"]).format(
                call
            )
        )
        side, channels = (side - 1) // stride + 1, after
        if side % 2 == 0 and draw.random() < 0.3:
            window = "[2, 2], [2, 2], [0, 0], [1, 1]"
            lines.append(f"x = ttnn.max_pool2d(x, {batch}, {side}, {side}, {channels}, {window})")
            side //= 2
    return [*lines, "ttnn.to_torch(x)"]


def script(seed: int, blocks: int, l1_small: int = 32768) -> str:
    draw, text = random.Random(seed), OPENING.format(l1_small=l1_small)
    for number in range(blocks):
        lines = image_block(draw) if draw.random() < 0.2 else Block(draw).text()
        text += f"@run\ndef block_{number}():\n" + "".join(f"    {line}\n" for line in lines)
    return text + "ttnn.close_device(device)\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--blocks", type=int, default=12)
    parser.add_argument("--l1-small", type=int, default=32768, help="a large one makes L1 scarce")
    given = parser.parse_args()
    print(script(given.seed, given.blocks, given.l1_small), end="")
