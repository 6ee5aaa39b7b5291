"""Seeded long ops, timed from samples and simulated whole."""

import argparse
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import npe
from npe import ops
from npe._ops.op import Op


def random_op(rng: random.Random) -> Op:
    device = rng.choice(["N150", "P150"])

    def side(least: int, most: int) -> int:
        return 32 * rng.randint(least, most)

    def tensor(*shape: int) -> ops.Tensor:
        return ops.Tensor(shape, rng.choice(["bfloat16", "bfloat16", "bfloat8_b"]))

    plane = tensor(side(190, 330), side(190, 330))
    batches = [rng.randint(6, 12), rng.randint(6, 12), side(20, 36), side(20, 36)]
    m, k, n = side(40, 130), side(40, 130), side(40, 130)
    q = tensor(1, rng.choice([8, 12, 16]), 256 * rng.randint(7, 12), 128)
    chunks = {"q_chunk_size": rng.choice([128, 256]), "k_chunk_size": rng.choice([128, 256])}
    cache = tensor(32, 8, 2048, 128)
    calls = [
        lambda: ops.relu(plane, device=device),
        lambda: ops.gelu(plane, device=device),
        lambda: ops.add(plane, plane, device=device),
        lambda: ops.transpose(batches, 2, 3, device=device),
        lambda: ops.permute(batches, [1, 0, 2, 3], device=device),
        lambda: ops.layer_norm(tensor(side(1200, 2400), side(24, 48)), device=device),
        lambda: ops.softmax(batches, device=device),
        lambda: ops.matmul(tensor(m, k), tensor(k, n), device=device),
        lambda: ops.matmul(tensor(rng.randint(16, 32), 32, k), tensor(k, n), device=device),
        lambda: ops.minimal_matmul(tensor(m, k), tensor(k, n), device=device),
        lambda: ops.scaled_dot_product_attention(
            q, q, q, is_causal=rng.random() < 0.5, program_config=chunks, device=device
        ),
        lambda: ops.scaled_dot_product_attention_decode(
            [1, 32, 32, 128], cache, cache, cur_pos=[rng.randint(1500, 2047)], device=device
        ),
    ]
    return rng.choice(calls)()


def long_ops(seed: int, count: int) -> Iterator[Op]:
    rng = random.Random(seed)
    while count > 0:
        try:
            op = random_op(rng)
        except npe.InputError:
            continue
        if any(one.code == "extrapolated" for one in op.simulate("none").warnings):
            count -= 1
            yield op


def compare(op: Op) -> tuple[float, float, str]:
    """The error in percent, how many times as fast the samples were, and what the op is."""
    start = time.thread_time()
    sampled = op.estimate().cycles
    middle = time.thread_time()
    whole = Op(op.to_dict() | {"extrapolate": False}).estimate().cycles
    gain = (time.thread_time() - middle) / (middle - start)
    return 100 * (sampled / whole - 1), gain, f"{op} on {op.target.device.name}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    with ThreadPoolExecutor(given.jobs) as pool:
        results = list(pool.map(compare, long_ops(given.seed, given.count)))
    misses = [one for one in results if abs(one[0]) > 2]
    for error_pct, _, text in misses:
        print(f"{error_pct:+6.1f}% {text}")
    errors = [abs(one[0]) for one in results]
    gains = [one[1] for one in results]
    print(
        f"{len(results) - len(misses)} of {len(results)} ops within 2%;"
        f" median {median(errors):.2f}%, worst {max(errors):.1f}%;"
        f" {errors.count(0)} equal; samples {median(gains):.1f} times as fast in the median,"
        f" and {max(gains):.0f} times at best"
    )


if __name__ == "__main__":
    main()
