"""`npe.ops` follows ttnn's signatures, defaults and rules. Each was seen in ttnn 0.81.1."""

from types import SimpleNamespace

import npe
import pytest
from helpers import codes
from npe import Change, ops
from npe.ops import Tensor

X = [256, 256]
BATCHED = [2, 256, 256]
CONFIG = {"kind": "2d", "grid": [4, 4], "in0_block_w": 2, "per_core_m": 2, "per_core_n": 2}
REUSE = {"kind": "reuse", "in0_block_w": 8, "per_core_m": 8, "per_core_n": 8}
DRAM_SHARDED = {"kind": "dram_sharded", "in0_block_w": 2, "per_core_m": 1, "per_core_n": 4}
MINIMAL = {"kind": "minimal", "in0_block_w": 2, "out_block": [2, 2], "out_subblock": [2, 2]}


def sharded(shape, layout, grid, shard, **keys):
    return Tensor(shape, memory={"layout": layout, "grid": grid, "shard_shape": shard, **keys})


def dram_sharded(height=32, **keys):
    first = sharded([height, 1024], "width", [8, 1], [height, 128])
    weights = Tensor([1024, 1536], memory={"buffer": "dram", "layout": "width"})
    return ops.matmul(first, weights, config=DRAM_SHARDED | {"per_core_m": height // 32}, **keys)


def cycles(op):
    return op.simulate().predicted_cycles


@pytest.mark.parametrize(
    ("make", "rule"),
    [
        (lambda: ops.topk(X, 8, stable=True), "no model for a stable other than False"),
        (lambda: ops.gelu(X, True), "at most 1 by position"),
        (lambda: ops.matmul(X, X, False, True), "by position"),
        (lambda: ops.where(X, X), "three operands"),
        (
            lambda: ops.group_norm(
                Tensor([1, 1, 480, 256], layout="row_major"), num_groups=16, device="P150"
            ),
            "must be tiled",
        ),
        (lambda: ops.pad(Tensor(X, "bfloat4_b"), [[0, 32], [0, 0]], 0), "cannot pad bfloat4_b"),
        (lambda: ops.matmul([1, 256, 64], [4, 64, 64], core_grid=[5, 4]), "first input's batches"),
        (lambda: ops.softmax([512, 248], memory="block"), "rows of whole tiles"),
        (lambda: ops.typecast(X, "float32", "bfloat16"), "input_dtype must be the tensor's own"),
        (lambda: ops.untilize_with_unpadding([64, 64], shape=[4096, 4096]), "cannot make a tensor"),
        (lambda: ops.softmax([1024, 1024], mask=[32, 64]), "its mask differ in width"),
        (lambda: ops.clone(X, activation="gelu"), "clone takes no activations"),
        (lambda: ops.relu([140000, 140000]), "bytes of DRAM"),
        (lambda: ops.all_gather([32, 1024], 1, devices=8), "needs 8 chips, and N150 has 1"),
        (lambda: ops.matmul(X, X, core_grid=[8, 9]), "8 x 9 cores, and ttnn has 8 x 8"),
        (lambda: ops.matmul(X, X, config=CONFIG | {"grid": [8, 9]}), "ttnn has 8 x 8"),
        (lambda: ops.relu(X).changed(Change(core_grid=(8, 9))), "ttnn has 8 x 8"),
        (lambda: ops.matmul(X, X, core_grid=8), "core_grid"),
        (lambda: Tensor(1024), "a shape is a list"),
        (lambda: ops.matmul(X, X, config=CONFIG, core_grid=[4, 4]), "not both"),
        (lambda: ops.matmul(X, X, core_grid=[4, 4], activation="sqrt"), "cannot fuse sqrt"),
        (lambda: ops.matmul(Tensor(X, memory="block"), X, activation="relu"), "fused_activation"),
        (lambda: ops.matmul(X, X, activations=["relu(1); import os"]), "not of the form"),
        (lambda: ops.layer_norm(Tensor(X, memory="height")), "cannot be sharded by height"),
        (lambda: ops.rms_norm(sharded(X, "width", [8, 2], [256, 32])), "no more cores than shards"),
        (lambda: ops.matmul(sharded(X, "block", [8, 8], [64, 64]), X), "no more cores than shards"),
        (lambda: ops.matmul(X, X, config=REUSE | {"per_core_n": 4}), "per_core_n to be"),
        (lambda: ops.matmul(BATCHED, X, config=REUSE), "needs batched weights"),
        (
            lambda: ops.matmul(sharded(BATCHED, "height", [4, 1], X), BATCHED, config=REUSE),
            "divide evenly among the cores",
        ),
        (
            lambda: ops.matmul(BATCHED, BATCHED, config=CONFIG | {"fuse_batch": True}),
            "batched weights forbid fuse_batch",
        ),
        (
            lambda: ops.matmul(Tensor(X, memory="block"), X, config=CONFIG | {"fuse_batch": False}),
            "needs fuse_batch",
        ),
        (
            lambda: ops.matmul(
                Tensor(X, memory="block"), X, config=CONFIG | {"transpose_mcast": True}
            ),
            "col_major with transpose_mcast",
        ),
        (lambda: dram_sharded(64, memory="width"), "one tile high"),
        (dram_sharded, "needs an output sharded"),
        (lambda: ops.minimal_matmul(X, X, config=MINIMAL | {"grid": [8, 1]}), "at least 2 x 2"),
        (lambda: ops.minimal_matmul(*[Tensor(X, "float32")] * 2), "needs 1835008 bytes"),
    ],
)
def test_a_refusal_names_its_rule(make, rule):
    with pytest.raises(npe.InputError, match=rule):
        make()


def test_ttnns_arguments_are_accepted():
    assert ops.where(predicate=X, true_value=X, false_value=0.0) == ops.where(X, X, 0.0)
    assert ops.matmul(X, X, transpose_b=False) == ops.matmul(X, X)
    assert ops.typecast(X, "bfloat16", "float32") == ops.typecast(X, dtype="float32")
    assert ops.slice(X, [0, 32], [-32, -64], [1, 1]).outputs[0].shape == [224, 160]
    assert ops.untilize_with_unpadding(X, [39, 47]).outputs[0].shape == [40, 48]
    assert ops.minimal_matmul(X, X, bias_tensor=[1, 256]).inputs[2][0] == "bias"
    assert ops.add(X, X, input_tensor_a_activations=["silu"]).to_dict()["activations"] == ["silu"]
    assert ops.leaky_relu(X, 0.1) == ops.leaky_relu(X, negative_slope=0.1)
    assert cycles(ops.gelu(X, fast_and_approximate_mode=True)) < cycles(ops.gelu(X))
    along = [ops.all_gather(X, 1, cluster_axis=axis, device="T3K") for axis in (0, 1)]
    assert [op.outputs[0].shape for op in along] == [[256, 512], [256, 1024]]


def test_compute_defaults():
    def compute(op):
        return [op.to_dict()[key] for key in ("fidelity", "fp32_dest_acc")]

    wide = Tensor(X, "float32")
    assert compute(ops.matmul(wide, wide)) == ["HiFi3", True]
    assert compute(ops.matmul(wide, wide, device="P150")) == ["HiFi4", True]
    assert compute(ops.minimal_matmul(X, X)) == ["HiFi2", True]
    assert [compute(norm(X))[1] for norm in (ops.layer_norm, ops.rms_norm)] == [True, False]
    assert cycles(ops.softmax(X)) == cycles(ops.softmax(X, approximate=True))
    assert cycles(ops.softmax(X)) < cycles(ops.softmax(X, approximate=False))
    binaries = ops.multiply(X, X), ops.add(wide, wide), ops.add(X, X), ops.add(wide, X)
    assert [op.to_dict()["on_vector_engine"] for op in binaries] == [True, True, False, False]


def test_defaults_of_memory_and_hardware():
    in_l1 = Tensor(X, memory="l1")
    assert ops.concat([in_l1, in_l1]).outputs[0].memory["buffer"] == "dram"
    assert ops.minimal_matmul(in_l1, X).outputs[0].memory["buffer"] == "l1"
    assert ops.add(X, Tensor(X, memory="height")).outputs[0].memory["layout"] == "height"
    assert dram_sharded(memory="width").inputs[1][1].memory["grid"] == [12, 1]
    for system in ("N300", "T3K"):
        assert ops.relu(X, device=system).to_dict()["compute_grid"] == [8, 8]
    assert ops.all_gather(X, 1, device="N300").to_dict()["direct"]
    older = npe.Target("N300", ttnn_release="0.70")
    gathers = [ops.all_gather([n, n], 1, device=older).to_dict() for n in (32, 256, 1024)]
    assert [(one["links"], one["workers"]) for one in gathers] == [(1, 1), (1, 2), (1, 4)]


def test_an_older_release_keeps_its_default_config():
    targets = npe.Target("N150", ttnn_release="0.70"), npe.Target("N150")
    calls = [ops.matmul([512, 1024], [1024, 1024], device=one) for one in targets]
    assert [op.to_dict()["config"]["kind"] for op in calls] == ["1d", "2d"]


def test_a_change_chooses_the_defaults_again():
    shapes = [512, 1024], [1024, 1024]
    changed = ops.matmul(*shapes).changed(Change(dtype="float32"))
    assert cycles(changed) == cycles(ops.matmul(*(Tensor(one, "float32") for one in shapes)))


def test_what_ttnn_does_not_fuse_is_timed_as_its_own_op():
    op = ops.linear(BATCHED, BATCHED, bias=[1, 256], activation="gelu")
    parts = ops.matmul(BATCHED, BATCHED), ops.add(BATCHED, [1, 256]), ops.gelu(BATCHED)
    result = op.simulate(findings=True)
    assert result.predicted_cycles == sum(map(cycles, parts))
    assert result.transfer_bytes == sum(part.simulate().transfer_bytes for part in parts)
    assert sum(share.cycles for share in result.findings.critical_path) == result.predicted_cycles
    assert codes(result) == ["several-ops"]
    assert cycles(ops.Op(op.to_dict())) == result.predicted_cycles


def test_a_call_of_several_ops_has_a_trace_for_each(tmp_path):
    ops.matmul(X, X, activation="relu").freeze().save_trace(tmp_path)
    assert len(npe.analyze(tmp_path).ops) == 2


def test_an_activation_keeps_its_decimal_parameter():
    assert ops.add(X, X, activations=["leaky_relu(0.1)"]).to_dict()["activations"] == [
        "leaky_relu(0.1)"
    ]


def test_a_config_fuses_only_the_activation_within_it():
    assert codes(ops.matmul(X, X, config=CONFIG, activation="relu").simulate()) == ["several-ops"]
    assert codes(ops.matmul(X, X, config=CONFIG, activations=["relu"]).simulate()) == []
    best = ops.matmul(X, X, activation="relu").tune(change_layouts=False, tries=2)[0]
    assert (codes(best.result), best.code.count("RELU")) == ([], 1)


def test_code_keeps_the_mathematics_and_the_precision():
    slope = SimpleNamespace(op_type="UnaryOpType.LEAKY_RELU", params=[0.25])
    assert "LEAKY_RELU, 0.25)" in ops.matmul(X, X, activation=slope).code
    assert "GELU, 1.0)" in ops.matmul(X, X, activation="gelu_approx").code
    exact = ops.minimal_matmul(X, X, activation="gelu", approximate=True, dst_full_sync=True).code
    for part in ("GELU, 0.0)", "approx_mode=True", "acc_en=True", "sync_en=True", "ttnn.bfloat16"):
        assert exact.count(part) == 1
