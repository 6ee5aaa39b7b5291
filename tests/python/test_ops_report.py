import csv
import os

import npe
import npe_analyze_noc_trace_dir as trace_dir
import pytest
from helpers import codes, only_op, reader, save

REPORT = (
    "OP CODE,OP TYPE,GLOBAL CALL COUNT,DEVICE ID,HOST DURATION [ns],DEVICE KERNEL DURATION [ns]\n"
    "start,signpost,,,,\n"
    "Matmul,tt_dnn_device,2048,0,12500,640\n"
    "Other,tt_dnn_device,3072,0,1,2\n"
)


@pytest.fixture
def run(tmp_path):
    save(tmp_path / ".logs", reader(), "Op", 2)
    (tmp_path / "reports" / "today").mkdir(parents=True)
    return tmp_path


@pytest.mark.parametrize(
    "text",
    [
        REPORT,
        "\ufeff" + REPORT.replace("\n", "\r\n"),
        REPORT.replace(",", ";"),
        REPORT.replace("2048", "2.048E+03").replace("12500", '"12,500"'),
        REPORT.replace(",", "\t").lower().replace("matmul", "Matmul"),
        "Run of Tuesday\n\n" + REPORT.replace("2048,0", '"2048.0",0.0') + ",,,,,\n",
    ],
)
def test_the_report_is_found_unasked_however_it_was_saved(run, text):
    (run / "reports" / "today" / "ops_perf_results_1.csv").write_text(text, newline="")
    op = only_op(run)
    assert (op.name, op.report, op.warnings) == ("Matmul", npe.ReportTimes(640, 12500), [])


def test_a_filled_copy_holds_what_tt_metal_would_get(cli, run):
    (run / "report.csv").write_text(REPORT)
    cli("analyze", run, "--ops-csv", "report.csv", "--filled-csv", "filled.csv")
    signpost, matmul, other = csv.DictReader((run / "filled.csv").open())
    result = (
        trace_dir.analyze_noc_traces_in_dir(run / ".logs", False, quiet=True)
        .getDatapointByID(2048)
        .result
    )
    assert matmul["DRAM BW UTIL (%)"] == "1.2"  # 2048 / (288 x 580)
    assert float(matmul["NOC UTIL (%)"]) == round(result.overall_avg_link_util, 1)
    assert (signpost["OP CODE"], other["HOST DURATION [ns]"], other["NOC UTIL (%)"]) == (
        "start",
        "1",
        "",
    )


def test_lost_digits_and_wrong_reports_are_named(run):
    report = run / "ops_perf_results.csv"
    report.write_text(REPORT.replace("2048", "2.05E+03"))
    with pytest.raises(npe.InputError, match=r"line 3: 'GLOBAL CALL COUNT' is '2.05E.03'"):
        npe.analyze(run, ops_csv=report)
    assert codes(only_op(run)) == ["report-unreadable"]
    report.write_text(REPORT.replace("12500", "#####"))
    assert codes(only_op(run)) == ["report-unreadable"]
    report.write_text(REPORT.replace("2048", "4096"))
    assert codes(only_op(run)) == ["report-mismatch"]


def test_a_warning_about_a_path_that_is_not_utf8_can_be_saved(run):
    report = run / os.fsdecode(b"caf\xe9.csv")
    report.write_text(REPORT.replace("2048", "4096"))
    npe.analyze(run, ops_csv=report).save(run / "saved.json")
    assert (
        "caf\ufffd.csv has no row"
        in npe.load_results(run / "saved.json").ops[0].warnings[0].message
    )


def test_real_reports_of_every_age_join(data, tmp_path):
    files = sorted((data / "ops-reports").glob("*.csv"))
    assert len(files) == 3
    for index, file in enumerate(files):
        rows = [
            row
            for row in csv.DictReader(file.open())
            if row["DEVICE KERNEL DURATION [ns]"].strip("-")
        ]
        calls = [one for one in npe.OpSet(file).calls if one.id is not None]
        assert len(calls) == len(rows)
        count, chip = calls[-1].id, calls[-1].chip
        ids = [rows[-1].get(f"METAL TRACE {name}") for name in ("ID", "REPLAY SESSION ID")]
        trace = all(ids) and int(float(ids[0])) << 32 | int(float(ids[1]))
        name = f"noc_trace_dev{chip}_ID{count}{f'_traceID{trace}' if trace else ''}.json"
        device = "P150" if rows[-1].get("DEVICE ARCH") == "blackhole" else "N150"
        trace_file = save(tmp_path / str(index), reader((1, 2), chip=chip), device=device)
        op = only_op(trace_file.rename(trace_file.with_name(name)), ops_csv=file)
        assert (op.name, op.report.kernel_ns) == (
            rows[-1]["OP CODE"],
            float(rows[-1]["DEVICE KERNEL DURATION [ns]"]),
        )
