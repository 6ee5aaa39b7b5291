"""A plan's total is what its changes give."""

import json

import npe
import pytest
from helpers import ROOT, dram_readers, grid, matmul
from npe import Change


def planned_and_applied_us(cli, tmp_path, path):
    cli("plan", path, "--json", "plan.json")
    cli("whatif", path, "--changes", "plan.json", "--json", "after.json")
    plan = json.loads((tmp_path / "plan.json").read_text())
    return plan, npe.load_results(tmp_path / "after.json").totals_us()[1]


def test_whatif_gives_the_planned_total_of_real_traces(cli, tmp_path, multicore):
    plan, applied_us = planned_and_applied_us(cli, tmp_path, multicore)
    assert applied_us == pytest.approx((plan["planned_ns"] - plan["gaps_ns"]) / 1000, rel=0.01)
    gains = [op["gain_ns"] for op in plan["ops"]]
    assert gains == sorted(gains, reverse=True)
    assert min(gains) > 0
    assert plan["total_ns"] - sum(gains) == pytest.approx(plan["planned_ns"])
    assert plan["planned_ns"] < 0.8 * plan["total_ns"]


def test_whatif_agrees_with_the_plan_of_a_real_report(cli, tmp_path, data):
    """The plan starts from measured times, and a what-if gives the models' own."""
    report = data / "ops-reports" / "more" / "bh_64_clip_encoder_1.csv"
    plan, _ = planned_and_applied_us(cli, tmp_path, report)
    after = npe.load_results(tmp_path / "after.json")
    assert after.run.predicted_ns < 0.6 * (plan["total_ns"] - plan["gaps_ns"])
    speedups = {op.id: op.speedup for op in after.ops}
    for entry in plan["ops"][:4]:
        assert speedups[entry["id"]] == pytest.approx(entry["speedup"], abs=0.01)
    assert plan["unmodelled_ns"] == 0


def test_a_batched_matmul_in_shards_can_be_planned(data):
    report = data / "ops-reports" / "ops_perf_results_2025_02_16_18_11_10.csv"
    assert npe.plan(report, ids=[909]).errors == []


def test_a_set_of_changes_beats_the_best_single_one(multicore):
    file = multicore / "DRAM_TO_8x1_HEIGHT.json"
    advice = npe.analyze(file, findings=True).ops[0].findings.advice
    (entry,) = npe.plan(file).ops
    assert len(advice) > 1
    assert entry.speedup >= advice[0].speedup * 0.999


def test_equal_ops_are_one_entry_and_others_are_not(tmp_path):
    column = [(0, y) for y in range(8)]
    for op_id, cores in enumerate([grid(8, 1), column, grid(8, 1)], 1):
        dram_readers(cores, 64, 2048, noc=1).freeze().save_trace(tmp_path, op_id)
    plan = npe.plan(tmp_path)
    assert plan.groups == 2
    assert sorted(len(entry.files) for entry in plan.ops)[-1] == 2


def test_a_lone_op_is_planned_without_conversions_and_says_so(cli, tmp_path):
    npe.ops.add([1024, 1024], [1024, 1024], device="N150").save(tmp_path / "add.json")
    plan = npe.plan(tmp_path / "add.json")
    assert plan.is_alone
    assert (plan.ops[0].conversion_ns, plan.ops[0].speedup > 2) == (0, True)
    assert "planned by itself" in cli("plan", "add.json").stdout


def test_the_summary_has_the_plan(cli, tmp_path):
    dram_readers(grid(8, 1), 64, 2048, noc=1).save_trace(tmp_path / "run")
    cli("analyze", "run", "--summary", "summary.json")
    summary = json.loads((tmp_path / "summary.json").read_text())["plan"]
    assert summary["planned_ns"] == pytest.approx(npe.plan(tmp_path / "run").planned_ns)
    assert summary["planned_ns"] < summary["total_ns"]


def test_a_stored_plan_applies_to_its_own_run_only(cli, tmp_path):
    stored = ROOT / "tests" / "python" / "stored" / "plan-1.json"
    dram_readers(grid(8, 1), 64, 2048, noc=1).save_trace(tmp_path / "run")
    done = cli("whatif", "run", "--changes", stored, "--json", "-")
    assert json.loads(done.stdout)["ops"][0]["speedup"] > 1.5
    matmul().save_trace(tmp_path / "other")
    assert "another run" in cli("whatif", "other", "--changes", stored, status=2).stderr


@pytest.mark.parametrize(
    "change",
    [
        Change(merge=4, types=["read"], procs=["NCRISC"], cores=[(1, 1), (2, 3)]),
        Change(noc=0, zones=["a b; $c"], constants={"hop_cycles": 5}),
        Change(tensors=["1"], dtype="bfloat8_b", config={"in0_block_w": 2}),
    ],
)
def test_flags_give_their_change_back(change):
    again = Change.from_flags(change.flags)
    assert json.loads(json.dumps(again.to_dict())) == json.loads(json.dumps(change.to_dict()))


def test_notebooks_show_tables(tmp_path):
    program = dram_readers(grid(8, 1), 64, 2048, noc=1)
    program.save_trace(tmp_path)
    analysis = npe.analyze(tmp_path, findings=True)
    analysis.ops[0].name = "<b>"
    flags = analysis.ops[0].findings.advice[0].flags
    shown = {
        flags: analysis.ops[0],
        "&lt;b&gt;": npe.diff(analysis, analysis),
        "gain_ns": npe.plan(tmp_path),
        "scale_bytes": npe.sweep(tmp_path, {"scale_bytes": [1, 2]}),
        "bytes_per_cycle": npe.bench("one-to-one", bytes=[64, 128]),
    }
    for text, value in shown.items():
        assert text in value._repr_html_()
        assert "<table" in value._repr_html_()
