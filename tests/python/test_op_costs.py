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
