"""Advice, the tuner and the plan are views of one search on ttnn ops."""

import csv
import json
import shlex

import npe
import pytest
from expert_matmuls import plain
from helpers import ROOT
from npe import Change, ops
from test_modelled_reports import row, write_report

EXAMPLE = ROOT / "examples" / "mlp.graph.json"


@pytest.fixture(scope="module")
def clip(data):
    return data / "ops-reports" / "more" / "bh_64_clip_encoder_1.csv"


@pytest.fixture(scope="module")
def clip_plan(clip):
    return npe.plan(clip)


@pytest.fixture(scope="module")
def decode_matmul():
    tensors = ops.Tensor([32, 4096], "bfloat8_b"), ops.Tensor([4096, 6144], "bfloat8_b")
    return ops.matmul(*tensors, fidelity="HiFi2", device="N150").tune(listed=1)[0]


def entry_for(plan, op_id):
    return next(entry for entry in plan.ops if op_id in entry.ids)


def total_ns(analysis):
    return analysis.run.predicted_ns + analysis.run.gaps_ns


@pytest.mark.parametrize("op_id", [6144, 7168, 18432], ids=["layer norm", "minimal", "batched"])
def test_one_op_has_one_best_change_whose_command_repeats_its_gain(cli, clip, op_id):
    advice = npe.analyze(clip, ids=[op_id], findings=True).ops[0].findings.advice[0]
    (entry,) = npe.plan(clip, ids=[op_id]).ops
    printed = cli("optimize", clip, "--id", op_id).stdout
    command = next(line for line in printed.splitlines() if line.startswith("npe whatif"))
    assert command == f"npe whatif {clip} --id {op_id} {advice.flags}"
    assert entry.changes[0].flags == advice.flags
    done = cli(*shlex.split(command)[1:], "--json", "-")
    (after,) = json.loads(done.stdout)["ops"]
    assert after["predicted_cycles"] == advice.predicted_cycles
    assert after["speedup"] == pytest.approx(advice.speedup, abs=0.006)
    assert entry.speedup == pytest.approx(advice.speedup, abs=0.006)
    assert advice.speedup > 1.8


def test_a_long_op_has_one_best_change_too(tmp_path):
    """Its candidates are compared by short samples, but the answer is timed exactly."""
    op = ops.matmul([1024, 8192], [8192, 1536], device="N150")
    op.save(tmp_path / "op.json")
    advice = npe.analyze(tmp_path / "op.json", findings=True).ops[0].findings.advice[0]
    best = npe.optimize(tmp_path / "op.json")
    assert best.changes[0].flags == advice.flags
    assert (
        best.result.predicted_cycles == advice.predicted_cycles == op.estimate(*best.changes).cycles
    )


def test_a_decode_matmul_gets_weights_sharded_in_dram(decode_matmul):
    assert decode_matmul.op["config"]["kind"] == "dram_sharded"
    # The weights are 4096 * 6144 * 17 / 16 bytes, or 93 us at the 288 GB/s of an N150.
    assert 93 < decode_matmul.result.predicted_us < 110


@pytest.mark.parametrize(
    ("device", "banks", "least_speedup"), [("P150", 8, 1.6), ("device-18-channels.json", 18, 0.99)]
)
def test_another_chip_gets_its_own_shards(decode_matmul, faults, device, banks, least_speedup):
    """The second chip's further channels share the same links, which are then the limit."""
    device = faults / "ops" / device if device.endswith(".json") else device
    moved = npe.apply(ops.Op(decode_matmul.op).freeze(), Change(to_device=device))
    assert moved.op["inputs"][1]["memory"]["grid"] == [banks, 1]
    assert npe.simulate(moved).statistics().speedup > least_speedup


def test_both_inputs_of_a_batched_matmul_are_sharded(faults):
    best = npe.optimize(faults / "ops" / "vit-attention.json").ranking[0]
    assert [one["memory"]["layout"] for one in best.op["inputs"]] == ["height", "height"]
    assert best.result.predicted_us < 10


def test_the_tuner_matches_an_experts_padded_shards(data):
    layer = npe.OpSet(data.parent / "models" / "layers" / "llama8b_decode_b32_wh.csv", position=0)
    matmuls = (one.op for one in layer.ops if one.op.function == "matmul")
    expert = next(op for op in matmuls if op.to_dict()["inputs"][1]["shape"][2:] == [4096, 4096])
    best = ops.Op(plain(expert.to_dict()), device=expert.target).tune(listed=1)[0]
    assert 1000 * best.result.predicted_us < 1.03 * expert.estimate().time_ns


def test_a_whole_report_keeps_the_gains_of_its_early_ops(clip_plan):
    first = clip_plan.ops[0]
    assert first.ids[0] == 7168
    assert "ttnn.linear(" in first.code
    assert entry_for(clip_plan, 6144).gain_ns > 400_000
    assert all(entry.steps for entry in clip_plan.ops)


def test_a_gain_starts_from_the_measurement_and_its_range_covers_the_miss(clip_plan, faults):
    assert entry_for(clip_plan, 31744).time_ns == pytest.approx(912_400, abs=100)
    folder = faults / "reports" / "range-ignores-miss"
    ok, slow = (npe.plan(folder / f"{name}.csv").ops[0] for name in ("ok", "slow"))
    assert slow.time_ns == pytest.approx(2 * ok.time_ns, rel=0.3)
    assert slow.speedup_range[0] < ok.speedup_range[0] < ok.speedup_range[1] < slow.speedup_range[1]


def test_the_conversions_beside_an_untilize_are_removed(data):
    report = data / "ops-reports" / "ops_perf_results_2025_02_16_18_11_10.csv"
    plan = npe.plan(report, ids=[1127, 1128, 1129])
    assert [entry_for(plan, op_id).steps for op_id in (1127, 1129)] == [
        ["remove this conversion"]
    ] * 2
    assert entry_for(plan, 1128).conversion_ns == 0


def test_folding_explains_what_an_expert_gained(data):
    """On silicon, this layer became 28 times as fast."""
    layer = data.parent / "models" / "layers" / "north_mini_decode_b32_functional_bh.csv"
    plan = npe.plan(layer, position=31, lower_precision=True)
    (finding,) = plan.findings
    assert "31 of every 32 rows" in finding.text
    assert 15 < plan.total_ns / (plan.planned_ns - finding.gain_ns) < 40


def test_changes_find_their_ops_in_a_report_with_one_row_fewer(cli, clip, clip_plan, tmp_path):
    with clip.open(newline="") as stream:
        rows = list(csv.DictReader(stream))
    shorter = write_report(tmp_path, rows[1:])

    def speedups(analysis):
        return {op.id: op.speedup for op in analysis.ops if op.id in (6144, 7168, 20480)}

    expected = speedups(npe.whatif(clip, clip_plan))
    assert speedups(npe.whatif(shorter, clip_plan)) == expected
    assert expected[20480] == 1 < expected[6144]
    cli("optimize", clip, "--id", 7168, "--json", "best.json")
    done = cli("whatif", shorter, "--changes", "best.json", "--json", "-")
    assert [op["id"] for op in json.loads(done.stdout)["ops"]] == [7168]


def test_skipped_entries_cost_their_conversions(cli, tmp_path):
    plan = npe.plan(EXAMPLE)
    assert plan.without(*range(len(plan.ops))).planned_ns == plan.total_ns
    partial = plan.without(1)
    assert partial.planned_ns > plan.planned_ns + plan.ops[1].gain_ns
    (tmp_path / "plan.json").write_text(json.dumps(partial.to_dict()))
    cli("whatif", EXAMPLE, "--changes", "plan.json", "--json", "after.json")
    assert total_ns(npe.load_results(tmp_path / "after.json")) == pytest.approx(
        partial.planned_ns, rel=0.001
    )
    with pytest.raises(npe.InputError, match="0 to 3, and not 9"):
        plan.without(9)


def test_a_reserve_of_l1_is_left_free():
    roomy, tight = npe.plan(EXAMPLE), npe.plan(EXAMPLE, reserve_l1=1_050_000)
    assert tight.l1_bytes == roomy.l1_bytes - 1_050_000
    assert roomy.peak_l1_bytes > tight.l1_bytes >= tight.peak_l1_bytes
    assert roomy.planned_ns < tight.planned_ns < tight.total_ns


def test_precision_changes_only_when_it_may():
    def lowers(plan):
        return any(change.dtype for entry in plan.ops for change in entry.changes)

    assert not lowers(npe.plan(EXAMPLE))
    assert lowers(npe.plan(EXAMPLE, lower_precision=True))


def test_thousands_of_small_ops_are_all_searched(tmp_path):
    rows = [row(call, nanoseconds=3000, width=32 * (1 + call % 3)) for call in range(1, 7501)]
    plan = npe.plan(write_report(tmp_path, rows))
    assert plan.searched == plan.groups == 3
    assert plan.planned_ns < plan.total_ns


def test_progress_only_rises():
    shares = []
    npe.plan(EXAMPLE, on_progress=shares.append, jobs=1)
    assert shares == sorted(shares)
    assert len(set(shares)) > 2


def test_a_sweep_plans_the_run_for_each_chip(cli, tmp_path):
    flags = ["--set", "flit_bytes=32,64", "--plan", "--plot", "links.png", "--json", "-"]
    same, wider = json.loads(cli("sweep", EXAMPLE, *flags).stdout)["points"]
    assert (same["speedup"], same["unchanged_pct"]) == (pytest.approx(1), 0)
    assert wider["speedup"] > 1.05
    assert (tmp_path / "links.png").stat().st_size > 10_000


def test_a_plans_numbers_may_have_points_but_must_be_numbers(clip_plan):
    document = json.loads(json.dumps(clip_plan.to_dict()))
    document["handovers"][0]["producer"] = float(document["handovers"][0]["producer"])
    assert npe.Plan.from_dict(document).without(0).planned_ns == clip_plan.without(0).planned_ns
    document["ops"][0]["gain_ns"] = "n/a"
    with pytest.raises(npe.InputError, match="`gain_ns` must be a number, not 'n/a'"):
        npe.Plan.from_dict(document)
