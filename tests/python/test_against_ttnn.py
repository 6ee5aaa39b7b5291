"""A quick sample of benchmarks/against_ttnn.py, and printed code, in real ttnn on a mock device."""

import against_ttnn
from npe import Change, ops


def run_code(python, pairs):
    outcomes = against_ttnn.ask_ttnn(python, "N150", [{"op": op, "code": c} for op, c in pairs])
    assert [one["refusal"] for one in outcomes if "refusal" in one] == []
    return outcomes


def test_default_configs_are_ttnns(ttnn_python):
    for system in ("N150", "P150"):
        ran = against_ttnn.default_configs(ttnn_python, system, 40, seed=1)
        assert len(ran) > 35
        assert [one for one in ran if not one.has_equal_config] == []


def test_libnpe_refuses_what_ttnn_refuses_and_no_more(ttnn_python):
    compared = against_ttnn.rules(ttnn_python, "N150", 150, seed=1)
    modelled = [one for one in compared if not one.is_unmodelled]
    assert 20 < sum("refusal" in one.theirs for one in modelled) < 80
    assert [one for one in modelled if ("refusal" in one.theirs) != ("refusal" in one.ours)] == []


def test_the_tuners_code_runs(ttnn_python):
    calls = [ops.matmul([2, 1024, 512], [2, 512, 1024]), ops.layer_norm([4096, 160])]
    tuned = [one for op in calls for one in op.tune(tries=5)]
    assert len(run_code(ttnn_python, [(one.op, one.code) for one in tuned])) > 6


def test_code_runs_as_many_ops_as_are_timed_and_keeps_the_outputs_type(ttnn_python):
    square, batched, bias = [256, 256], [2, 256, 256], [1, 256]
    reuse = Change(config_kind="reuse", config={"per_core_m": 8, "per_core_n": 8})
    calls = [
        (ops.matmul(square, square, activation="gelu_approx", dtype="bfloat8_b"), 2),
        (ops.linear(square, square, bias=bias, activation="silu", core_grid=[4, 4]), 1),
        (ops.linear(batched, batched, bias=bias, activations=["leaky_relu(0.1)"]), 3),
        (ops.matmul(batched, batched, activation="reciprocal").changed(reuse), 2),
        (ops.minimal_matmul(square, square, bias_tensor=bias, fused_activation="swish"), 1),
    ]
    outcomes = run_code(ttnn_python, [(op.to_dict(), op.code) for op, _ in calls])
    for (op, count), outcome in zip(calls, outcomes, strict=True):
        several = [one.message for one in op.simulate().warnings if one.code == "several-ops"]
        assert len(outcome["ops"]) == count
        assert f"{count} device ops" in several[0] if count > 1 else not several
        assert outcome["dtype"] == op.outputs[0].dtype
