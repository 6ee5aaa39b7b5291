"""What a report's rows say is read rightly, or the row is left without a model, by name."""

import gzip
import json
import os
import shlex
import shutil

import npe
import pytest
from helpers import only_op, reader, save
from synthetic_reports import read_rows, write


@pytest.fixture(scope="module")
def reports(faults):
    return faults / "reports"


@pytest.fixture(scope="module")
def clean(reports):
    return reports / "missing-columns-silent" / "whole.csv"


def predictions(path, **options):
    analysis = npe.analyze(path, **options)
    return [(op.device, op.predicted_cycles, op.warnings) for op in analysis.ops]


def edited(source, target, old, new):
    text = source.read_text()
    assert old in text
    target.write_text(text.replace(old, new))
    return target


def test_a_sub_device_has_its_own_cores(reports):
    folder = reports / "sub-device-cores"
    last = npe.analyze(folder / "mixed.csv").ops[-1]
    assert last.predicted_cycles == only_op(folder / "alone.csv").predicted_cycles
    assert last.predicted_us == pytest.approx(256, rel=0.05)


def test_a_fifth_dimension_is_found_or_leaves_no_model(reports):
    analysis = npe.analyze(reports / "rank-five" / "report.csv")
    assert all(abs(op.error_pct) < 20 for op in analysis.ops)
    assert ["more than four dimensions" in op.reason for op in analysis.unmodelled] == [True] * 2


def test_the_chip_is_the_one_that_all_evidence_shows(reports, clean):
    assert predictions(reports / "known-wrong-chip" / "ops.csv") == predictions(clean)
    assert npe.Device(only_op(reports / "galaxy-70-cores.csv").device).arch == "wormhole_b0"
    assert any("P150 and a P100" in line for line in npe.analyze(clean).run.findings)
    assert npe.analyze(clean, device="P100").run.findings == []


@pytest.mark.parametrize("name", ["excel-false-mismatch/excel.csv", "filled-empty-cells/nan.csv"])
def test_a_spreadsheets_copy_is_like_the_clean_file(reports, clean, name):
    assert predictions(reports / name) == predictions(clean)


@pytest.mark.parametrize("column", ["ATTRIBUTES", "INPUT_2_LAYOUT"])
def test_a_missing_column_is_named(reports, column):
    analysis = npe.analyze(reports / "missing-columns-silent" / f"no_{column.lower()}.csv")
    assert f"the report has no column '{column}'" in [op.reason for op in analysis.unmodelled]


def test_the_release_is_read_from_evidence_and_can_be_given(cli, data, clean, tmp_path):
    rows = read_rows(data / "ops-reports" / "bh_8xp150_deepseek_v3_d_p.csv")
    rows = [one for one in rows if one["OP CODE"].startswith(("Slice", "Concat", "Typecast"))]
    whole = write(tmp_path / "whole.csv", rows)
    assert predictions(write(tmp_path / "r.csv", rows, ["PROGRAM HASH"])) == predictions(whole)
    assert "ttnn 0.65" in cli("analyze", clean, "--findings", 0).stdout.split("\n")[0]
    assert npe.analyze(clean, ttnn_release="0.81.1").run.target == "P150 and ttnn 0.81"
    assert predictions(clean, ttnn_release="0.81") != predictions(clean)
    assert "no release of ttnn" in cli("plan", clean, "--ttnn-release", "new", status=2).stderr


def test_a_preallocated_output_is_no_input(reports, data):
    (matmul,) = npe.OpSet(reports / "preallocated-output.csv").ops
    assert len(matmul.op.inputs) == 2
    oft = npe.OpSet(data.parent / "models" / "reports" / "oft_bh20.csv", ignore_signposts=True)
    relus = [one for one in oft.ops if one.op.function == "relu"]
    assert sum(len(one.calls) for one in relus) >= 25


def test_attributes_that_change_the_time_are_read(reports, data):
    assert only_op(reports / "all-gather-0.81.csv").predicted_us == pytest.approx(151, rel=0.05)
    one, two = (
        only_op(reports / "dram-readers" / f"{n}.csv") for n in ("one-reader", "two-readers")
    )
    assert 1.3 < one.predicted_us / two.predicted_us < 1.7
    assert npe.OpSet(reports / "full-sync.csv").ops[0].op.to_dict()["dst_full_sync"]
    assert npe.OpSet(reports / "activation-twice.csv").ops[0].op.to_dict()["activations"] == [
        "gelu(0)"
    ]
    distilbert = data.parent / "models" / "reports" / "distilbert_2024_wh.csv"
    single_core = npe.analyze(distilbert, names="*tilize*", keep_transfers=False).longest(1)[0]
    assert single_core.facts.cores == 1
    assert 0.5 < single_core.predicted_cycles / single_core.measured_cycles < 2


@pytest.mark.parametrize(("value", "has_model"), [("true", False), ("std::nullopt", True)])
def test_an_unknown_attribute_leaves_no_model_unless_it_is_unset(
    reports, tmp_path, value, has_model
):
    source, new = reports / "preallocated-output.csv", f"'warp_drive': '{value}'; 'bcast_batch'"
    analysis = npe.analyze(edited(source, tmp_path / "r.csv", "'bcast_batch'", new))
    assert len(analysis.ops) == has_model
    assert all("warp_drive" in op.reason for op in analysis.unmodelled)


def test_a_report_is_found_beside_other_json(clean, tmp_path):
    shutil.copy(clean, tmp_path / "ops_perf_results.csv")
    (tmp_path / "notes.json").write_text('{"author": "me"}')
    assert predictions(tmp_path) == predictions(clean)


def test_packed_and_tab_separated_reports_are_read(clean, tmp_path):
    (tmp_path / "r.csv.gz").write_bytes(gzip.compress(clean.read_bytes()))
    rows = read_rows(clean)
    lines = [rows[0].keys(), *(one.values() for one in rows)]
    (tmp_path / "r.tsv").write_text("".join("\t".join(cells) + "\n" for cells in lines))
    assert (
        predictions(tmp_path / "r.csv.gz") == predictions(tmp_path / "r.tsv") == predictions(clean)
    )
    (tmp_path / "cut.csv.gz").write_bytes((tmp_path / "r.csv.gz").read_bytes()[:-200])
    with pytest.raises(npe.InputError, match=r"cut\.csv\.gz"):
        npe.analyze(tmp_path / "cut.csv.gz")


def test_other_tables_are_named_for_what_they_are(cli, reports, tmp_path):
    (tmp_path / "r.xlsx").write_bytes(b"PK\x03\x04")
    assert "workbook; save the report as CSV" in cli("analyze", "r.xlsx", status=2).stderr
    done = cli("analyze", reports / "tt-perf-report-output.csv", status=2)
    assert "is the output of tt-perf-report" in done.stderr


def test_a_filled_copy_holds_no_formula(clean, tmp_path):
    rows = read_rows(clean)
    rows[0] |= {"OP CODE": "=1+1", "OP TO OP LATENCY [ns]": "-500"}
    npe.analyze(write(tmp_path / "r.csv", rows), filled_csv=tmp_path / "filled.csv")
    first = read_rows(tmp_path / "filled.csv")[0]
    assert (first["OP CODE"], first["OP TO OP LATENCY [ns]"]) == ("'=1+1", "-500")


def test_a_printed_command_selects_its_op_alone(cli, tmp_path):
    names = ["a[0]", "a0", "a,b", "a", "a*", "-a", "a[1,2]?"]
    for name in names:
        npe.ops.matmul([256, 512], [512, 256]).save(tmp_path / f"{name}.json")
    selected = []
    for line in cli("plan", ".").stdout.split("\n"):
        if line.startswith("  npe whatif "):
            words = shlex.split(line)
            selected += [json.loads(cli(*words[1:], "--json", "-").stdout)["ops"]]
    assert sorted(op["name"] for (op,) in selected) == sorted(names)


def test_inputs_past_a_limit_are_refused_at_once(cli, faults, clean, tmp_path):
    import resource

    def with_400_mb():
        resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))

    late = tmp_path / "late.json"  # In bfloat4_b, so that its tensors fit in DRAM.
    text = (faults / "ops" / "late-step-limit.json").read_text()
    late.write_text(text.replace('"shape"', '"dtype":"bfloat4_b","shape"'))
    assert "steps" in cli("analyze", late, "-j1", status=2, preexec_fn=with_400_mb).stderr
    with open(tmp_path / "changes.json", "w") as file:
        file.truncate(540 << 20)
    done = cli("whatif", clean, "--changes", "changes.json", status=2, preexec_fn=with_400_mb)
    assert "changes.json: such a file has at most 64 MiB" in done.stderr


def test_odd_names_reach_no_traceback(cli, tmp_path):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    config = json.loads(npe.Device("N150").config) | {"name": "Ñ150"}
    (tmp_path / "device.json").write_text(json.dumps(config))
    trace = save(tmp_path / "run", [one | {"op_name": "a/b"} for one in reader()])
    trace = trace.rename(trace.with_name("noc_trace_dev0_ID1024.json"))
    for words in (["analyze", trace, "--device"], ["plan", trace, "--device"], ["devices"]):
        cli(*words, "device.json", env=ascii_only)
    cli("analyze", trace, "--device", "Ñ150", env=ascii_only, status=2)
    cli("analyze", trace, "--save-trace", "saved")
    assert only_op(tmp_path / "saved").name == "a_b"
