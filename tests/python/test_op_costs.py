"""What the kernel costs promise, whatever their fitted values."""

import itertools
import json

import npe
import pytest
from helpers import ROOT
from npe import ops

COSTS = {
    arch: json.loads((ROOT / "configs" / "kernels" / f"{arch}.json").read_text())["constants"]
    for arch in ("wormhole_b0", "blackhole")
}
ON_ONE_CORE = {"layout": "height", "grid": [1, 1]}


def cycles(op):
    return op.estimate().cycles


def fitted(arch):
    return {name: entry for name, entry in COSTS[arch].items() if "ops" in entry}


@pytest.mark.parametrize("arch", COSTS)
def test_a_cost_leaves_its_start_only_on_three_ops_or_more(arch):
    moved = {k for k, v in COSTS[arch].items() if v["value"] != v.get("start", v["value"])}
    assert len(moved) > 20
    assert moved <= fitted(arch).keys()
    assert all(entry["ops"] >= 3 and entry["standard_error"] > 0 for entry in fitted(arch).values())


@pytest.mark.parametrize("device", ["N150", "P150"])
@pytest.mark.parametrize("function", ["add", "gelu", "softmax"])
def test_a_smaller_type_is_never_slower(device, function):
    def time_in(dtype):
        tensor = ops.Tensor([1024, 1024], dtype, memory={"layout": "height", "grid": [4, 4]})
        operands = [tensor] * (2 if function == "add" else 1)
        return cycles(getattr(ops, function)(*operands, device=device))

    types = ["bfloat4_b"] * (function != "softmax") + ["bfloat8_b", "bfloat16"]
    assert all(small <= large for small, large in itertools.pairwise(map(time_in, types)))


def test_a_vector_function_adds_its_cost_to_each_tile():
    def for_128_more_tiles(function):
        small, large = (ops.Tensor([rows, 32], memory=ON_ONE_CORE) for rows in (4096, 8192))
        return cycles(function(large, device="P150")) - cycles(function(small, device="P150"))

    gelu, exp = (COSTS["blackhole"][f"op.vector.{name}"]["value"] for name in ("gelu", "exp"))
    more = for_128_more_tiles(ops.gelu) - for_128_more_tiles(ops.exp)
    assert more == pytest.approx(128 * (gelu - exp), abs=2)
    assert for_128_more_tiles(ops.gelu) == pytest.approx(128 * 2849, rel=0.05)  # tt-metal 52407


def test_a_traced_op_pays_for_cores_that_start_apart():
    tensor = ops.Tensor([2048, 32], memory={"layout": "height", "grid": [8, 8]})
    eager, traced = (cycles(ops.relu(tensor, traced=it)) for it in (False, True))
    spread = COSTS["wormhole_b0"]["op.dispatch.spread"]["value"]
    assert spread / 2 < traced - eager <= spread + 1


def test_uneven_shards_are_read_by_pages_unless_both_inputs_have_them():
    shards = {"layout": "height", "grid": [3, 1], "shard_shape": [64, 64]}
    uneven, even = (ops.Tensor([rows, 64], memory=shards) for rows in (160, 192))
    moved = [op.simulate().transfer_bytes for op in (ops.add(even, 1), ops.add(uneven, uneven))]
    assert moved == [0, 0]
    assert ops.add(uneven, 1).simulate().transfer_bytes == 2 * 10 * 2048


def test_a_range_is_the_held_out_error_of_the_family():
    estimate = ops.matmul([256, 256], [256, 256]).estimate()
    share = COSTS["wormhole_b0"]["op.error.matmul"]["value"]
    low, high = estimate.range_ns
    assert low < estimate.time_ns < high == pytest.approx(estimate.time_ns * (1 + share), rel=1e-3)


@pytest.mark.parametrize("direct", [False, True])
@pytest.mark.parametrize(("links", "workers"), [(1, 1), (2, 2)])
def test_an_all_gather_of_two_chips_sends_the_tensor_once_each_way(direct, links, workers):
    tensor = ops.Tensor([1, 1, 32, 128], "bfloat8_b")
    keys = {"devices": 2, "links": links, "workers": workers, "direct": direct}
    result = ops.all_gather(tensor, 3, device="P150_X4", **keys).simulate()
    # The rest are increments of semaphores.
    assert 2 * 4 * 1088 <= sum(link.bytes for link in result.ethernet_links) < 2 * 4 * 1088 + 256


@pytest.mark.parametrize("device", ["N300", "T3K", "P150_X4"])
def test_an_all_reduce_is_the_sum_of_a_scatter_and_a_gather(device):
    op = ops.all_reduce([1, 4, 256, 256], device=device)
    assert [part.function for part in op.device_ops] == ["reduce_scatter", "all_gather"]

    def figures(one):
        result = one.simulate()
        return result.transfer_bytes, sum(link.bytes for link in result.ethernet_links)

    assert figures(op) == tuple(map(sum, zip(*map(figures, op.device_ops), strict=True)))


def test_a_huge_permutation_is_sampled(faults):
    (op,) = npe.analyze(faults / "ops" / "permute-blowup.json").ops
    assert "extrapolated" in {warning.code for warning in op.warnings}


def value(arch, name):
    return COSTS[arch][f"op.{name}"]["value"]


def test_a_scalar_is_first_stored_in_each_word_of_a_tile():
    tile = ops.Tensor([32, 32], memory=ON_ONE_CORE)
    scalar, tensor = (cycles(ops.add(tile, other, device="P150")) for other in (2, tile))
    start = {
        name: value("blackhole", f"launch{name}") for name in ("", ".beside_engine", ".engine")
    }
    # The compute kernel waits for the writer's launch and 512 words, and not for its own launch.
    filled = start[""] + start[".beside_engine"] + 512 * value("blackhole", "fill.word")
    assert scalar - tensor == pytest.approx(filled - start[".engine"], abs=100)


def test_tiles_in_place_are_added_eight_at_a_time():
    def for_64_more_tiles(target):
        tensors = (ops.Tensor([rows, 32], memory=ON_ONE_CORE) for rows in (2048, 4096))
        small, large = (cycles(ops.add(one, one, device=target)) for one in tensors)
        return large - small

    older = npe.Target("P150", ttnn_release="0.65")
    saved = for_64_more_tiles(older) - for_64_more_tiles("P150")
    assert saved == pytest.approx((64 - 8) * value("blackhole", "block"), abs=2)


@pytest.mark.parametrize(
    ("function", "then"), [("gelu", "gelu.older"), ("exp", "exp.older"), ("relu", "relu_min")]
)
def test_an_op_file_with_the_older_writers_has_that_releases_functions(function, then):
    tensor = ops.Tensor([4096, 32], memory=ON_ONE_CORE)
    call = getattr(ops, function)
    older = cycles(call(tensor, device=npe.Target("P150", ttnn_release="0.65")))
    assert cycles(call(tensor, device="P150", older_kernels=["barrier-per-write"])) == older
    more = value("blackhole", f"vector.{then}") - value("blackhole", f"vector.{function}")
    assert older - cycles(call(tensor, device="P150")) == pytest.approx(128 * more, abs=2)


def test_silu_takes_a_longer_exponential_in_float32():
    tensor = ops.Tensor([4096, 32], memory=ON_ONE_CORE)
    narrow, wide = (cycles(ops.silu(tensor, fp32_dest_acc=it)) for it in (False, True))
    assert wide - narrow == pytest.approx(128 * value("wormhole_b0", "vector.exp.float32"), abs=2)


@pytest.mark.parametrize(("release", "cores"), [("0.71", 48), ("0.72", 64)])
def test_older_attention_gives_each_core_whole_heads(release, cores):
    """48 heads of 4 chunks each leave no second core for a head, or give 3 chunks to all 64."""
    q, chunks = [1, 48, 128, 32], {"q_chunk_size": 32, "k_chunk_size": 128}
    target = npe.Target("N150", ttnn_release=release)
    op = ops.scaled_dot_product_attention(
        q, q, q, is_causal=False, program_config=chunks, device=target
    )
    assert sum(one.proc == "TRISC_1" for one in op.simulate().processors) == cores


def test_a_prime_width_beside_the_dram_banks_is_padded_to_whole_subblocks():
    def computing_cycles(tiles_per_bank):
        a = ops.Tensor([32, 1024], memory={"layout": "width", "grid": [8, 1]})
        b = ops.Tensor(
            [1024, 12 * 32 * tiles_per_bank], memory={"buffer": "dram", "layout": "width"}
        )
        config = {"kind": "dram_sharded", "in0_block_w": 4, "per_core_m": 1, "per_core_n": 18}
        result = ops.matmul(a, b, config=config, memory_config={"layout": "width"}).simulate()
        return max(one.computing_cycles for one in result.processors if one.proc == "TRISC_1")

    assert computing_cycles(11) == computing_cycles(12)  # Two subblocks of 6 tiles.


def test_a_sampled_reduce_scatter_signals_as_often_as_the_whole():
    sampled, whole = (
        ops.reduce_scatter([2, 8, 512, 1024], 3, links=1, device="T3K", extrapolate=it).simulate()
        for it in (True, False)
    )
    assert "extrapolated" in {warning.code for warning in sampled.warnings}
    assert sampled.ethernet_links[0].packets == pytest.approx(
        whole.ethernet_links[0].packets, rel=0.01
    )
    assert sampled.predicted_cycles == pytest.approx(whole.predicted_cycles, rel=0.02)


@pytest.mark.parametrize(
    ("name", "silicon_us", "within"),
    [
        ("reduce-scatter-large", 1384, 0.08),
        ("reduce-scatter-small", 42, 0.08),
        ("filled-row-broadcast", 8527, 0.05),
        ("softmax-vocabulary", 695, 0.15),
    ],
)
def test_times_that_tt_metals_issues_give(faults, name, silicon_us, within):
    (op,) = npe.analyze(faults / "ops" / f"{name}.json").ops
    assert op.predicted_us == pytest.approx(silicon_us, rel=within)
