"""Reports are joined only to their own run, totals are whole, and no input is lost or ignored."""

import json
import shutil

import npe
import pytest
from helpers import codes, dram_readers, grid, only_op, reader, save
from npe import Change

HEADER = "OP CODE,GLOBAL CALL COUNT,DEVICE ID,HOST DURATION [ns],DEVICE KERNEL DURATION [ns]\n"


@pytest.fixture
def run(tmp_path):
    for op_id, name in enumerate(["Matmul", "Add"], 1):
        save(tmp_path / "run", reader(), name, op_id)
    return tmp_path / "run"


def test_a_whatif_of_some_ops_gives_the_whole_runs_gain_too(cli, tmp_path):
    for op_id in (1, 2):
        dram_readers(grid(8, 1), 64, 2048, noc=1).freeze().save_trace(tmp_path / "run", op_id)
    own = npe.whatif(tmp_path / "run", Change(noc=0), ids=[1]).ops[0].speedup
    text = " ".join(cli("whatif", "run", "--id", 1, "--noc", 0).stdout.split())
    assert own > 1.5
    assert f"{2 / (1 + 1 / own):.2f}x" in text.partition("The whole run")[2]


def test_another_runs_report_is_not_joined(data, tmp_path):
    report = data / "ops-reports" / "bh_8xp150_deepseek_v3_d_p.csv"
    for op_id in range(1, 40):
        save(tmp_path, reader(), "DramCopy", op_id)
    ops = npe.analyze(tmp_path, ops_csv=report).ops
    assert len(ops) == 39
    assert {(op.name, op.report, *codes(op)) for op in ops} == {
        ("DramCopy", None, "report-mismatch")
    }


def test_the_summary_sets_all_host_time_against_all_device_time(cli, run, tmp_path):
    rows = "Matmul,1024,0,1000,600\nAdd,2048,0,1000,600\nUntraced,3072,0,1000,95800\n"
    (tmp_path / "ops.csv").write_text(HEADER + rows)
    cli("analyze", "run", "--ops-csv", "ops.csv", "--summary", "summary.json")
    overview = json.loads((tmp_path / "summary.json").read_text())["overview"]
    assert (overview["host_us"], overview["device_us"]) == (3, 97)
    assert overview["verdict"].startswith("The device takes most")


def test_points_between_thousands_are_refused(cli, faults):
    report = faults / "ops-thousands-points.csv"
    done = cli("analyze", faults / "two-ops", "--ops-csv", report, "--summary", "s.json", status=2)
    assert "'1.640'" in done.stderr
    assert "thousands" in done.stderr


def test_the_device_report_is_found_unasked(faults, tmp_path):
    ops = npe.analyze(faults / "unnamed-ops").ops
    assert ops[0].report.kernel_ns == 5000
    shutil.copytree(
        faults / "unnamed-ops", tmp_path / "bare", ignore=shutil.ignore_patterns("*.csv")
    )
    assert "ops-unnamed" in codes(only_op(tmp_path / "bare", execution=2))


@pytest.mark.parametrize(
    "words",
    [
        "analyze run --ops-csv ops.csv --csv ops.csv",
        "analyze run --baseline saved.json --html page.html --json saved.json",
        "analyze run --device card.json --json ./card.json",
        "whatif run --changes changes.json --summary changes.json",
        "whatif run --to-device card.json --then --swap-noc --json card.json",
        "validate ops.csv --csv ops.csv",
        "diff run saved.json --markdown saved.json",
        "plan run --json new.txt --csv new.txt",
    ],
)
def test_no_output_replaces_an_input_or_another_output(cli, run, tmp_path, words):
    (tmp_path / "ops.csv").write_text(HEADER)
    (tmp_path / "card.json").write_text(npe.Device("N150").config)
    (tmp_path / "changes.json").write_text('{"schema_version": 1, "changes": []}')
    npe.analyze(run).save(tmp_path / "saved.json")
    before = {file: file.read_bytes() for file in tmp_path.glob("*.*")}
    message = cli(*words.split(), status=2).stderr
    assert "part of the input" in message or "both name" in message
    assert {file: file.read_bytes() for file in tmp_path.glob("*.*")} == before


def test_a_sweep_shows_warnings(cli, run, faults):
    assert "nothing-selected" in cli("sweep", run, "--proc", "NCRSIC", "--noc", "0,1").stderr
    assert "size-saturated" in cli("sweep", faults / "size-131040", "--noc", "0,1").stderr


def test_an_interrupted_sweep_notices_an_edited_device(run, tmp_path):
    card, config = tmp_path / "card.json", json.loads(npe.Device("wormhole_b0").config)
    card.write_text(json.dumps(config))
    axes = {"to_device": [str(card), "N150", "N150", "P150"]}

    def interrupt(share_done):
        if share_done >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        npe.sweep(run, axes, jobs=1, on_progress=interrupt)
    config["constants"]["hop_cycles"] = 100
    card.write_text(json.dumps(config))
    edited, built_in, *_ = npe.sweep(run, axes, jobs=1)
    assert edited["predicted_cycles"] > built_in["predicted_cycles"] + 100


def test_no_given_value_is_ignored(cli, run):
    done = cli("sweep", run, "--set", "hop_cycles=1,2", "--set", "hop_cycles=3,4", "--json", "-")
    assert [row["hop_cycles"] for row in json.loads(done.stdout)["points"]] == [1, 2, 3, 4]
    near, far = npe.sweep(run, {"constants": [{"hop_cycles": 1}, {"hop_cycles": 90}]})
    assert near["predicted_cycles"] < far["predicted_cycles"]
    best = npe.optimize(run, changes=[Change(scale_bytes=4)], tries=1)
    assert best.result.transfer_bytes == 4 * 2048


def test_a_processors_name_has_no_case_and_no_misspelling(tmp_path):
    def noc_of(proc):
        program = npe.Program("N150")
        program.kernel((0, 0), proc).read(npe.Bank(0), 2048)
        return list(program.simulate().transfers["noc"])

    assert noc_of("brisc") == noc_of("BRISC") == [1]
    with pytest.raises(npe.InputError, match="NCRISC"):
        noc_of("NCRSIC")


def test_tt_npes_timelines_are_only_this_runs(run):
    from npe_analyze_noc_trace_dir import analyze_noc_traces_in_dir

    for left in (2, 1):
        analyze_noc_traces_in_dir(str(run), True, quiet=True)
        assert len(list((run.parent / "npe_viz").glob("*.npeviz*"))) == left
        next(run.glob("noc_trace*")).unlink()
