"""Random ttnn calls as op files. Many of them break one of ttnn's rules."""

import math
import random
from typing import Any

Document = dict[str, Any]

GRIDS = {"N150": (8, 8), "P150": (11, 10)}
DRAM_BANKS = {"N150": 12, "P150": 8}
SIDES = (1, 1, 2, 3, 4, 5, 6, 8, 8, 12, 16, 16, 24, 32, 32, 43, 48, 64, 96, 128, 160, 256)
FLOATS = ("bfloat16",) * 5 + ("bfloat8_b", "bfloat8_b", "bfloat4_b", "float32")
OTHER_OPS = (
    *("relu", "gelu", "exp", "add", "multiply", "typecast", "clone", "transpose", "permute"),
    *("slice", "concat", "tilize", "untilize", "untilize_with_unpadding"),
    *("interleaved_to_sharded", "sharded_to_interleaved", "reshard", "layer_norm", "layer_norm"),
    *("rms_norm", "softmax", "embedding"),
)
SHARDINGS = ("height", "width", "block")


def tiles(elements: int) -> int:
    return math.ceil(elements / 32)


class RandomCalls:
    def __init__(self, seed: int, system: str) -> None:
        self.rng = random.Random(seed)
        self.pick = self.rng.choice
        self.system = system

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def side(self, most_tiles: int) -> int:
        whole = 32 * self.pick([one for one in SIDES if one <= most_tiles])
        return whole - self.rng.randint(1, 31) if self.chance(0.1) else whole

    def divisor(self, number: int, most: int = 16) -> int:
        return self.pick([one for one in range(1, most + 1) if number % one == 0])

    def grid(self) -> list[int]:
        whole = GRIDS[self.system]
        return list(whole) if self.chance(0.4) else [self.rng.randint(1, one) for one in whole]

    def interleaved(self, l1_share: float = 0.3) -> Document:
        return {"buffer": "l1" if self.chance(l1_share) else "dram", "layout": "interleaved"}

    def shards(self, shape: list[int], layout: str, grid: list[int]) -> Document:
        """Even ones, mostly on just the cores that they need."""
        height, width = math.prod(shape[:-2]) * tiles(shape[-2]), tiles(shape[-1])
        cores, by_columns = math.prod(grid), self.chance(0.15)
        blocks = grid if by_columns else grid[::-1]
        down, across = {"height": (cores, 1), "width": (1, cores), "block": blocks}[layout]
        shard = [math.ceil(height / down), math.ceil(width / across)]
        used = [math.ceil(height / shard[0]), math.ceil(width / shard[1])]
        if layout == "block" and self.chance(0.8):
            grid = used if by_columns else used[::-1]
        elif layout != "block" and self.chance(0.8):
            columns = min(grid[0], max(used))
            grid = [columns, math.ceil(max(used) / columns)]
        return {
            "buffer": "l1",
            "layout": layout,
            "grid": grid,
            "shard_shape": [32 * side for side in shard],
            "orientation": "col_major" if by_columns else "row_major",
        }

    def memory(self, shape: list[int], sharded_share: float = 0.35) -> Document:
        if self.chance(sharded_share):
            return self.shards(shape, self.pick(SHARDINGS), self.grid())
        return self.interleaved()

    def tensor(self, shape: list[int], memory: Document, **keys: Any) -> Document:
        dtype = "bfloat16" if keys.get("layout") == "row_major" else self.pick(FLOATS)
        return {"shape": shape, "dtype": dtype, "layout": "tile", "memory": memory} | keys

    def document(self, name: str, inputs: list[Document], **keys: Any) -> Document:
        head = {"format": "npe-op", "version": 1, "op": name, "device": self.system}
        return head | {"inputs": inputs, "output": {}} | keys

    def default_matmul(self, most_tiles: int = 256) -> Document:
        """One whose config is left to ttnn."""
        batch = self.pick([1, 1, 1, 2, 8, 12])
        m, k, n = (self.side(most_tiles if batch == 1 else most_tiles // 4) for _ in range(3))
        shapes = [[batch, m, k], [batch if self.chance(0.4) else 1, k, n]]
        if self.chance(0.05):
            shapes[0][0] = 1
        l1_share = self.pick([0, 0.5])
        inputs = [self.tensor(shape, self.interleaved(l1_share)) for shape in shapes]
        if self.chance(0.35):
            inputs.append(self.tensor([1, n], self.interleaved(l1_share)))
        op = self.document("linear" if inputs[2:] else "matmul", inputs)
        op["output"] = {"memory": self.interleaved(l1_share)}
        if self.chance(0.2):
            op["output"]["dtype"] = self.pick(FLOATS)
        return op | ({"core_grid": self.grid()} if self.chance(0.4) else {})

    def config(self, op: Document, kind: str, grid: list[int]) -> Document:
        (batch, *sides), (batches, _, columns) = (one["shape"] for one in op["inputs"][:2])
        m, k, n = map(tiles, (*sides, columns))
        fuses = self.chance(0.85 if batches == 1 else 0.15)
        mcast_in0, transposes, cores = self.chance(0.5), self.chance(0.2), math.prod(grid)
        rows = m * batch if fuses else m
        splits = grid if transposes else grid[::-1]
        if kind == "1d":
            splits = [1, cores] if mcast_in0 else [cores, 1]
        part = [math.ceil(rows / splits[0]), math.ceil(n / splits[1])]
        if kind == "reuse":
            part = [self.pick([m, self.divisor(m)]), self.pick([n, n, n, self.divisor(n)])]
        memory, step = op["inputs"][0]["memory"], self.divisor(k)
        if "shard_shape" in memory and self.chance(0.9):
            part[0], width = map(tiles, memory["shard_shape"])
            step = self.pick([width, self.divisor(width)])
        block = part if kind == "reuse" or self.chance(0.6) else [*map(self.divisor, part)]
        return {
            "kind": kind,
            "grid": grid,
            "in0_block_w": step,
            "per_core_m": part[0],
            "per_core_n": part[1],
            "out_block": block,
            "out_subblock": [self.divisor(block[0], 2), self.divisor(block[1], 4)],
            "mcast_in0": kind == "1d" and mcast_in0,
            "transpose_mcast": kind == "2d" and transposes,
            "fuse_batch": fuses,
        }

    def matmul(self) -> Document:
        op, grid = self.default_matmul(48), self.grid()
        first, layout = op["inputs"][0], self.pick(SHARDINGS)
        if self.chance(0.4):
            first["memory"] = self.shards(first["shape"], layout, grid)
        if self.chance(0.3):
            op["output"]["memory"] = {"buffer": "l1", "layout": layout}
        if self.chance(0.6):
            if self.chance(0.95):
                op.pop("core_grid", None)
            op["config"] = self.config(op, self.pick(["2d", "2d", "1d", "1d", "reuse"]), grid)
        elif "shard_shape" not in first["memory"] and self.chance(0.3):
            op["activations"] = [self.pick(["relu", "gelu", "silu", "sigmoid", "sqrt", "tanh"])]
        return op

    def dram_sharded_matmul(self) -> Document:
        shapes = [[1, self.pick([1, 32, 32, 64]), self.side(128)], [1, 0, self.side(128)]]
        shapes[1][1], banks = shapes[0][2], DRAM_BANKS[self.system]
        grid = self.pick([[8, 1], [8, 2], [8, 4]])
        memories = [
            self.shards(shapes[0], "width", grid),
            self.shards(shapes[1], "width", [banks, 1]),
        ]
        memories[1] |= {"buffer": "dram", "grid": [banks, 1], "orientation": "row_major"}
        op = self.document("matmul", [*map(self.tensor, shapes, memories)])
        op["output"]["memory"] = {
            "buffer": "l1",
            "layout": self.pick(["width"] * 9 + ["interleaved"]),
        }
        part = [tiles(shapes[0][1]), math.ceil(tiles(shapes[1][2]) / math.prod(grid))]
        step = self.divisor(tiles(memories[0]["shard_shape"][1]))
        sizes = {"in0_block_w": step, "per_core_m": part[0], "per_core_n": part[1]}
        return op | {"config": {"kind": "dram_sharded", **sizes}}

    def minimal_matmul(self) -> Document:
        op = self.default_matmul(64) | {"op": "minimal_matmul"}
        op.pop("core_grid", None)
        if self.chance(0.7):
            block = [self.pick([1, 2, 4, 8, 16]) for _ in range(2)]
            op["config"] = {
                "kind": "minimal",
                "grid": self.grid(),
                "in0_block_w": self.pick([1, 2, 4, 8, 16]),
                "out_block": block,
                "out_subblock": [self.divisor(block[0], 2), self.divisor(block[1], 4)],
            }
        return op

    def other(self) -> Document:
        shape = [self.pick([1, 1, 2]), self.pick([1, 1, 3]), self.side(32), self.side(32)]
        name = self.pick(OTHER_OPS)
        sharded_share = {"interleaved_to_sharded": 0, "sharded_to_interleaved": 1, "reshard": 1}
        layout = "row_major" if name == "tilize" else "tile"
        first = self.tensor(shape, self.memory(shape, sharded_share.get(name, 0.35)), layout=layout)
        op = self.document(name, [first])
        if name in ("interleaved_to_sharded", "reshard"):
            op["output"]["memory"] = self.memory(shape, 1)
        elif self.chance(0.4):
            keeps_shape = name not in ("transpose", "permute", "slice", "concat", "embedding")
            choices = [first["memory"], self.memory(shape)] * keeps_shape
            op["output"]["memory"] = self.pick([self.interleaved(), *choices])
        self.add_arguments(op, shape)
        return op

    def add_arguments(self, op: Document, shape: list[int]) -> None:
        name, inputs = op["op"], op["inputs"]
        if name in ("add", "multiply"):
            other = self.pick([shape, shape, [1, 1, 1, shape[3]], [*shape[:3], 1]])
            inputs.append(self.tensor(other, self.memory(other, 0.2)))
        elif name in ("layer_norm", "rms_norm") and self.chance(0.5):
            inputs.append(self.tensor([1, shape[3]], self.interleaved()))
        elif name == "typecast":
            op["output"]["dtype"] = self.pick(FLOATS)
        elif name in ("transpose", "permute"):
            op["dims"] = self.pick([[2, 3], [1, 2], [0, 1]])
            if name == "permute":
                op["dims"] = self.pick([[0, 1, 3, 2], [0, 2, 1, 3], [1, 0, 2, 3]])
        elif name == "slice":
            op["start"] = [0, 0, *(32 * self.rng.randrange(tiles(side)) for side in shape[2:])]
            op["end"] = shape
        elif name == "concat":
            op |= {"dim": self.rng.randrange(4), "inputs": inputs * 2}
        elif name == "untilize_with_unpadding":
            op["output"]["shape"] = [*shape[:2], *(self.rng.randint(1, n) for n in shape[2:])]
        elif name == "embedding":
            rows = {"layout": "row_major"}
            op["layout"] = self.pick(["tile", "row_major"])
            op["inputs"] = [
                self.tensor([shape[0], shape[2]], self.interleaved(), dtype="uint32", **rows),
                self.tensor([1000, shape[3]], self.interleaved(), **rows),
            ]

    def any_call(self) -> Document:
        kinds = [self.matmul, self.dram_sharded_matmul, self.minimal_matmul, self.other]
        (make,) = self.rng.choices(kinds, [7, 1, 1, 11])
        return make()
