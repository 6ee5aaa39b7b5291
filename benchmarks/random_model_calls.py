"""Random calls of attention, its neighbours, reductions and reshapes. Many break a rule of ttnn."""

import math
from collections.abc import Callable
from typing import Any

from random_calls import Document, RandomCalls


class RandomModelCalls(RandomCalls):
    def mostly(self, usual: Any, *others: Any) -> Any:
        return self.pick(others) if self.chance(0.06) else usual

    def plain(self, shape: list[int], **keys: Any) -> Document:
        dtype = self.mostly("bfloat16", "bfloat8_b", "float32")
        return self.tensor(shape, self.interleaved(0.06), dtype=dtype) | keys

    def table(self, name: str, *shape: int) -> Document:
        keys = {"dtype": "int32", "layout": "row_major", "name": name}
        return self.tensor(list(shape), self.interleaved(0), **keys)

    def by_user(self, shape: list[int], users: int) -> Document:
        grid = [min(8, users), math.ceil(users / 8)]
        shards = {"buffer": "l1", "layout": "height", "grid": grid, "shard_shape": [32, shape[-1]]}
        return self.plain(shape, memory=self.mostly(shards, self.interleaved()))

    def chunks(self) -> Document:
        sizes = {name: self.pick([32, 64, 128, 256]) for name in ("q_chunk_size", "k_chunk_size")}
        config = {"compute_with_storage_grid_size": self.mostly([8, 8], [2, 2], [12, 12]), **sizes}
        return {"program_config": config} if self.chance(0.7) else {}

    def prefill(self, heads: int, kv_heads: int, size: int) -> Document:
        batch, tokens, is_causal = self.pick([1, 2]), self.side(16), self.chance(0.5)
        keys = self.mostly(tokens, self.side(16))
        inputs = [self.plain([batch, heads, tokens, size])]
        inputs += [self.plain([batch, kv_heads, keys, size]) for _ in range(2)]
        if self.chance(0.05 if is_causal else 0.4):
            inputs.append(self.plain([1, self.pick([1, heads]), tokens, keys], name="attn_mask"))
        name = "scaled_dot_product_attention"
        return self.document(name, inputs, is_causal=is_causal, **self.chunks())

    def decode(self, heads: int, kv_heads: int, size: int) -> Document:
        users, tokens = self.pick([1, 2, 8, 32]), self.pick([128, 256, 1024, 96])
        shape, is_paged = [1, users, heads, size], self.chance(0.5)
        cache = (
            [users * tokens // 32, kv_heads, 32, size]
            if is_paged
            else [users, kv_heads, tokens, size]
        )
        inputs = [self.by_user(shape, users) if self.chance(0.5) else self.plain(shape)]
        inputs += [self.plain(cache) for _ in range(2)]
        inputs += [self.table("page_table_tensor", users, tokens // 32)] * is_paged
        inputs.append(self.table("cur_pos_tensor", users) | {"values": [7] * users})
        name = "paged_" * is_paged + "scaled_dot_product_attention_decode"
        return self.document(name, inputs, **self.chunks())

    def heads(self, heads: int, kv_heads: int, size: int) -> Document:
        users, tokens = self.pick([1, 8, 32]), self.side(8)
        counts = {"num_heads": heads, "num_kv_heads": kv_heads}
        width = (heads + 2 * kv_heads) * size
        name, tensor, keys = self.pick(
            [
                ("nlp_create_qkv_heads", self.plain([2, 1, tokens, width]), counts),
                ("nlp_create_qkv_heads_decode", self.plain([1, 1, users, width]), counts),
                ("nlp_concat_heads", self.plain([2, heads, tokens, size]), {}),
                (
                    "nlp_concat_heads_decode",
                    self.by_user([1, users, 32, size], users),
                    {"num_heads": heads},
                ),
            ]
        )
        return self.document(name, [tensor], **keys)

    def rotary(self, heads: int, _: int, size: int) -> Document:
        name, tokens = "rotary_embedding" + self.pick(["", "_hf", "_llama"]), self.side(8)
        inputs = [self.plain([1, heads, tokens, size]), *[self.plain([1, 1, tokens, size])] * 2]
        return self.document(name, inputs + [self.plain([1, 1, 32, 32])] * name.endswith("llama"))

    def cache(self, _: int, kv_heads: int, size: int) -> Document:
        users = self.pick([1, 8, 32])
        cache = self.plain([users, kv_heads, 128, size])
        keys: Any
        name, tensor, keys = self.pick(
            [
                ("update_cache", self.plain([1, kv_heads, 32, size]), {"update_idx": 5}),
                (
                    "fill_cache",
                    self.plain([1, kv_heads, self.mostly(64, 256), size]),
                    {"batch_idx": 0},
                ),
                (
                    "paged_update_cache",
                    self.by_user([1, users, kv_heads, size], users),
                    {"update_idxs": [5] * users},
                ),
            ]
        )
        return self.document(name, [cache, tensor], **keys)

    def reshaping(self, *_: int) -> Document:
        shape = [self.pick([1, 2]), self.pick([1, 3]), self.side(8), self.side(8)]
        tensor = self.tensor(
            shape, self.interleaved(), layout=self.pick(["tile"] * 3 + ["row_major"])
        )
        along = {"dim": self.rng.randrange(4), "keepdim": True}
        keys: Any
        name, keys = self.pick(
            [
                *((name, along) for name in ("sum", "mean", "max")),
                ("reshape", {"shape": [shape[0], shape[1], shape[3], shape[2]]}),
                (
                    "pad",
                    {"padding": [[0, 0], [0, 0], [0, 32], [0, self.pick([0, 5, 64])]], "value": 0},
                ),
            ]
        )
        return self.document(name, [tensor], **keys)

    def any_call(self) -> Document:
        if self.chance(0.7):
            return super().any_call()
        kv_heads = self.pick([1, 2, 4])
        heads = self.mostly(kv_heads * self.pick([1, 2, 4]), 3)
        kinds: list[Callable[[int, int, int], Document]]
        kinds = [self.prefill, self.decode, self.heads, self.rotary, self.cache, self.reshaping]
        return self.pick(kinds)(heads, kv_heads, self.pick([64, 64, 128, 32]))
