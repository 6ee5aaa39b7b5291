"""A run's time is what its user waits, in every command."""

import json

import npe
import pytest
from synthetic_reports import KERNEL_NS, read_rows, row, signpost, write


@pytest.fixture(scope="module")
def reports(faults):
    return faults / "reports"


def run_of(path, **options):
    return npe.OpSet(path, **options).measured().run


def test_chips_run_side_by_side(data):
    deepseek = data / "ops-reports" / "bh_8xp150_deepseek_v3_d_p.csv"
    run = run_of(deepseek)
    assert (run.chips, len(run.calls)) == (8, 26)
    assert run.measured_ns == pytest.approx(11_680_000, rel=0.001)
    times_us = [chip.time_ns / 1000 for chip in run.chip_times]
    assert times_us == pytest.approx([8250] * 4 + [11_600] * 4, rel=0.015)
    assert "out of balance" in run.findings[0]
    assert run_of(deepseek, chips=[1]).measured_ns == run.chip_times[1].time_ns


@pytest.mark.parametrize(("name", "time_us"), [("overlap", 100), ("serial", 200)])
def test_overlapping_ops_count_once(reports, name, time_us):
    path = reports / "overlapping-ops" / f"{name}.csv"
    assert run_of(path).measured_ns == 1000 * time_us
    assert npe.plan(path, most_ops=1).gaps_ns == {"overlap": 0, "serial": 600}[name]


def test_the_last_signposted_stretch_is_taken(cli, reports):
    path = reports / "signposts" / "report.csv"
    analysis = npe.analyze(path)
    assert (analysis.run.measured_ns, analysis.run.gaps_ns) == (160_000, 7 * 600)
    assert analysis.unmodelled == []
    assert [op.report_rows for op in analysis.ops] == [[6, 9, 10, 13], [7, 11], [8, 12]]
    assert [call.op for call in analysis.run.calls] == [0, 1, 2, 0] * 2
    assert npe.plan(path, most_ops=1).total_ns == pytest.approx(165_000, rel=0.1)
    assert run_of(path, ignore_signposts=True).measured_ns == 240_000
    assert run_of(path, start_signpost="compile", end_signpost="start").measured_ns == 80_000
    assert "no signpost 'strat'" in cli("plan", path, "--start-signpost=strat", status=2).stderr


@pytest.mark.parametrize(
    "words",
    [
        ["analyze", "--findings", 0],
        ["whatif", "--dtype", "bfloat8_b"],
        ["plan", "--most-ops", 1],
        ["sweep", "--set", "hop_cycles=5,9"],
        ["optimize", "--tries", 2],
    ],
)
def test_the_first_line_says_what_was_taken(cli, reports, words):
    first = cli(words[0], reports / "signposts" / "report.csv", *words[1:]).stdout.split("\n")[0]
    assert "the stretch from signpost 'start' to 'stop'" in first


def test_a_name_that_ends_in_stop_or_end_only_closes(tmp_path):
    rows = [signpost("a"), row("X", 1, 100), signpost("b"), row("X", 2, 20), signpost("B_End")]
    assert run_of(write(tmp_path / "r.csv", [*rows, row("X", 3, 3)])).measured_ns == 20


def test_a_recording_is_not_a_run_and_the_last_replay_is(reports, tmp_path):
    run = run_of(reports / "capture-then-replay.csv")
    assert (run.measured_ns // 1000, run.problems) == (354, [])
    rows = [row("X", 1, 9000), row("X", 2, ""), row("X", 2, 50, replay=1), row("X", 2, 7, replay=2)]
    run = run_of(write(tmp_path / "r.csv", rows))
    assert (run.measured_ns, run.is_replay) == (7, True)


def test_execution_takes_a_whole_pass(data):
    clip = data / "ops-reports" / "more" / "bh_64_clip_encoder_1.csv"
    times_ns = [int(one[KERNEL_NS]) for one in read_rows(clip)]
    assert run_of(clip, execution=1).measured_ns == sum(times_ns[:330])
    assert run_of(clip, execution=2).measured_ns == sum(times_ns[330:])
    with pytest.raises(npe.InputError, match="2 passes, not 3"):
        run_of(clip, execution=3)


def test_stale_start_stamps_are_recovered(reports):
    stale, true = (run_of(reports / "stale-start-times" / f"{n}.csv") for n in ("stale", "true"))
    assert [call.measured_ns for call in stale.calls] == [call.measured_ns for call in true.calls]
    assert any("stale start stamp" in finding for finding in stale.findings)


@pytest.mark.parametrize(
    ("name", "named", "time_ns"),
    [("blank", "lines 4, 5, 6, 7, 8, 9: ", 28_000), ("negative", "line 2: ", 112_000)],
)
def test_rows_without_a_time_are_named_and_the_rest_is_used(cli, reports, name, named, time_ns):
    done = cli("analyze", reports / "blank-or-negative-times" / f"{name}.csv", "--json", "-")
    assert named in done.stderr
    assert json.loads(done.stdout)["run"]["measured_ns"] == time_ns


def test_every_command_has_one_basis(reports):
    path = reports / "range-ignores-miss" / "slow.csv"  # Its ops took twice their models' times.
    analysis, plan = npe.analyze(path), npe.plan(path, most_ops=1)
    before_us, _ = npe.whatif(path, npe.Change(constants={"hop_cycles": 5})).totals_us()
    (point,) = npe.sweep(path, {"hop_cycles": [5]})
    assert 1000 * before_us == pytest.approx(analysis.run.measured_ns)
    assert point["baseline_cycles"] / 1.35 == pytest.approx(1000 * before_us, abs=1)
    assert plan.total_ns - plan.gaps_ns == pytest.approx(1000 * before_us)
    assert npe.diff(analysis, analysis).total["a_us"] == pytest.approx(before_us)


def test_the_table_ranks_every_op_with_what_an_engineer_needs(cli, reports, tmp_path):
    path = reports / "chips-summed" / "base.csv"
    analysis = npe.analyze(path)
    sdpa, add, cast = npe.op_table(analysis)
    assert "no model" in sdpa["not_modelled"]
    assert sdpa["measured_us"] == 100
    assert (add["kind"], add["calls"], add["measured_us"]) == ("BinaryNg add", 1, 18)
    assert add["inputs"] == "[1024x1024] bfloat16 dram, [1024x1024] bfloat16 dram"
    assert add["dram_pct"] == pytest.approx(100 * 3 * 2 * 1024**2 / 18_000 / 512, rel=0.01)
    assert [one["kind"] for one in npe.op_table(analysis, "order")] == [
        one["kind"] for one in sorted((sdpa, add, cast), key=lambda one: one["id"])
    ]
    assert sum(one["share_pct"] for one in npe.op_table(analysis, "kind")) == pytest.approx(100)
    text = cli("analyze", path, "--by", "order", "--csv", "calls.csv").stdout
    assert "[1024x1024] bfloat16 dram -> [1024x1024] bfloat8_b dram" in text
    assert "Layout conversions take 9.2% of the time" in text  # 12 of 130 us.
    assert len(read_rows(tmp_path / "calls.csv")) == 3


def test_a_matmuls_share_of_the_math_peak(reports):
    (matmul,) = npe.op_table(npe.analyze(reports / "preallocated-output.csv"))
    cycles = 100 * 56 * 48 * 2 * 16 / matmul["cores"]  # Products of tiles, in HiFi2's two phases.
    assert matmul["math_pct"] == pytest.approx(100 * cycles / 1.35 / 93_885, rel=1e-3)


def test_a_saved_result_keeps_its_run(reports, tmp_path):
    analysis = npe.analyze(reports / "chips-summed" / "straggler.csv")
    analysis.save(tmp_path / "saved.json")
    saved = npe.load_results(tmp_path / "saved.json")
    assert (saved.run.measured_ns, saved.run.chips) == (208_000, 4)
    assert [one["time_us"] for one in npe.op_table(saved)] == [
        one["time_us"] for one in npe.op_table(analysis)
    ]


def test_stretches_of_one_name_are_passes_whatever_their_shapes(data):
    run = run_of(data / "ops-reports" / "bh20_oft_integral_image_trace.csv", execution=2)
    assert (run.taken, len(run.calls), run.calls[0].measured_ns) == ("pass 2 of 3", 7, 14_884)


def test_one_more_call_on_one_chip_keeps_the_chips_in_step(tmp_path):
    times_ns = {0: [9000, 1000, 9000, 1000, 500], 1: [1000, 9000, 1000, 9000]}
    rows = [row("ABCDE"[i], i + 1, ns, chip=c) for c in (0, 1) for i, ns in enumerate(times_ns[c])]
    assert run_of(write(tmp_path / "r.csv", rows)).measured_ns == 4 * 9000 + 500
