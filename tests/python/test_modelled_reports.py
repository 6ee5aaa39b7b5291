"""An ops report as the input."""

import csv
import json

import npe
import pytest
from helpers import codes, reader, save
from npe import Change, ops

RELU = "{'op_chain': '{UnaryWithParam(op_type=UnaryOpType::RELU;param={})}'}"


def row(call, name="UnaryDeviceOperation", nanoseconds=20_000, width=1024, **cells):
    tensors = {
        f"{side}_0_{key}": value
        for side in ("INPUT", "OUTPUT")
        for key, value in {
            **{"W": 1, "Z": 1, "Y": 1024, "X": width},
            **{"LAYOUT": "TILE", "DATATYPE": "BFLOAT16", "MEMORY": "DEV_0_DRAM_INTERLEAVED"},
        }.items()
    }
    return {
        **{"OP CODE": name, "OP TYPE": "tt_dnn_device", "GLOBAL CALL COUNT": 1024 * call},
        **{"DEVICE ID": 0, "DEVICE ARCH": "wormhole_b0", "ATTRIBUTES": RELU, "CORE COUNT": 64},
        **{"DEVICE KERNEL DURATION [ns]": nanoseconds, "PROGRAM HASH": 7, "METAL TRACE ID": ""},
        **tensors,
        **cells,
    }


def write_report(folder, rows, **dialect):
    folder.mkdir(exist_ok=True)
    file = folder / "ops_perf_results.csv"
    with file.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, rows[0], **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return file


@pytest.mark.parametrize("delimiter", ",;\t")
def test_equal_rows_are_one_op_and_others_are_listed(cli, tmp_path, delimiter):
    rows = [row(1), row(2, "Conv3d", 60_000), row(3, nanoseconds=22_000), row(4, width=32)]
    file = write_report(tmp_path, rows, delimiter=delimiter)
    done = cli("analyze", file, "--json", "saved.json")
    analysis = npe.load_results(tmp_path / "saved.json")
    relu, thin = analysis.ops
    assert (relu.report_rows, relu.measured_cycles, thin.report_rows) == ([0, 2], 21_000, [3])
    assert relu.predicted_cycles == ops.relu([1024, 1024]).simulate().predicted_cycles
    assert (codes(relu), codes(thin)) == ([], ["slower-than-model"])
    # Its floor is 4 MiB at DRAM's peak of 288 bytes a nanosecond.
    floor_ns = 4 * 2**20 // 288
    assert analysis.unmodelled == [
        npe.UnmodelledOp("Conv3d", [1], "there is no model of this op", 60_000, floor_ns=floor_ns)
    ]
    assert "All rows: 122.0 us, of which 49.2% has no model" in done.stdout


def test_rows_with_a_cached_programs_shapes_are_called_out(tmp_path):
    (op,) = npe.analyze(
        write_report(tmp_path, [row(1), row(2, nanoseconds=3000), row(3, nanoseconds=3100)])
    ).ops
    assert (op.measured_cycles, op.total_us, codes(op)) == (
        20_000,
        pytest.approx(26.1),
        ["rows-differ"],
    )


def test_a_row_of_totals_is_no_op(tmp_path):
    rows = [row(1), row(2, width=512)]
    total = {"OP CODE": "Total", "CORE COUNT": 128, "DEVICE KERNEL DURATION [ns]": 40_000}
    clean = npe.analyze(write_report(tmp_path / "clean", rows))
    summed = npe.analyze(write_report(tmp_path / "summed", [*rows, total]))
    assert summed.unmodelled == []
    assert [op.predicted_cycles for op in summed.ops] == [op.predicted_cycles for op in clean.ops]


def test_a_damaged_row_is_never_guessed(tmp_path):
    rows = [row(1, INPUT_0_X="1e+"), row(2, INPUT_0_DATATYPE="FP8"), row(3, ATTRIBUTES="")]
    write_report(tmp_path / "run", rows)
    analysis = npe.analyze(tmp_path / "run")
    assert analysis.ops == analysis.errors == []
    for op, cause in zip(analysis.unmodelled, ("1e+", "fp8", "its function"), strict=True):
        assert cause in op.reason


def test_a_traced_op_takes_tensor_changes_from_its_row(tmp_path):
    save(tmp_path, reader())
    write_report(tmp_path, [row(1)])
    change = Change(dtype="bfloat8_b")
    (op,) = npe.whatif(tmp_path, change).ops
    assert op.speedup == ops.relu([1024, 1024]).simulate(changes=[change]).speedup > 1.3
    assert op.report.kernel_ns == 20_000
    assert npe.analyze(tmp_path).ops[0].transfer_count == 1


def test_a_report_is_not_written_over(cli, tmp_path):
    file = write_report(tmp_path / "run", [row(1)])
    for path in (file, file.parent):
        assert "part of the input" in cli("analyze", path, "--csv", file, status=2).stderr


@pytest.mark.parametrize(
    ("name", "device"),
    [("ops_perf_results_2025_02_16_18_11_10.csv", "N150"), ("more/bh_64_clip_encoder_1.csv", None)],
)
def test_a_real_report_is_predicted_without_its_measurements(data, tmp_path, name, device):
    file = data / "ops-reports" / name
    rows = list(csv.DictReader(file.open()))
    measured = [
        key for key in rows[0] if any(word in key for word in ("[ns]", "CYCLE", " TS", "%"))
    ]
    blank = write_report(tmp_path, [one | dict.fromkeys(measured, "") for one in rows])
    real, blanked = (
        npe.analyze(path, device=device, keep_transfers=False) for path in (file, blank)
    )
    assert [op.predicted_cycles for op in real.ops] == [op.predicted_cycles for op in blanked.ops]
    listed = [index for op in real.ops + real.unmodelled for index in op.report_rows]
    assert sorted(listed) == list(range(len(rows)))
    errors = sorted(abs(op.error_pct) for op in real.ops if op.time_us > 2)
    assert errors[len(errors) // 2] < (8 if device else 20)


def test_an_old_blackhole_report_shows_its_chip(data):
    file = data / "ops-reports" / "bh20_oft_integral_image_trace.csv"
    (guessed,), (told,) = (
        npe.analyze(file, names="Move*", execution=1, device=d).ops for d in (None, "N150")
    )
    assert (guessed.device, codes(guessed)) == ("P150", [])
    assert "device-mismatch" in codes(told)


def test_published_matmuls(cli, data):
    groups = json.loads(cli("validate", data / "matmul", "--json", "-").stdout)["groups"]
    assert [group["count"] for group in groups] == [45, 45]
    assert max(group["median_pct"] for group in groups) <= 5
    assert max(group["p90_pct"] for group in groups) <= 12


def test_calibration_finds_a_slower_kernel(cli, tmp_path):
    """Synthetic measurements of a ReLU that takes 900 cycles a tile lead back to that cost."""
    costs = json.loads(npe.Device("N150").kernel_costs)
    costs["constants"]["op.launch"]["value"] = 1200
    (tmp_path / "slow.json").write_text(json.dumps(costs))
    rows = [
        row(
            width,
            width=width,
            nanoseconds=ops.relu([1024, width], kernel_costs=tmp_path / "slow.json")
            .simulate()
            .predicted_cycles,
        )
        for width in (64, 96, 128, 192, 256)
    ]
    file = write_report(tmp_path / "measured", rows)
    cli("calibrate", "measured", "--device", "N150", "--out", "fit.json")
    errors = [
        op.error_pct for op in npe.analyze(file, kernel_costs=tmp_path / "fit.kernels.json").ops
    ]
    assert max(map(abs, errors)) < 4 < min(abs(op.error_pct) for op in npe.analyze(file).ops)


@pytest.mark.parametrize(
    "cells",
    [{"DEVICE ID": 10**30}, {"CORE COUNT": 10**17}],
)
def test_a_number_out_of_range_is_named(tmp_path, cells):
    with pytest.raises(npe.InputError, match=r"line 2: .* not a number from 0 to"):
        npe.analyze(write_report(tmp_path, [row(1, **cells)]))


def test_a_config_without_its_sizes_has_no_model(tmp_path):
    cells = {
        "ATTRIBUTES": "{'program_config': 'MatmulMultiCoreReuseProgramConfig(per_core_N=0)'}",
        "INPUT_0_MEMORY": "DEV_0_L1_WIDTH_SHARDED",
    }
    (op,) = npe.analyze(write_report(tmp_path, [row(1, "Matmul", **cells)])).unmodelled
    assert "lacks the sizes" in op.reason


def test_an_id_may_be_spelt_none(tmp_path):
    report = write_report(tmp_path, [row(1, **{"METAL TRACE ID": "None"})])
    assert [op.id for op in npe.analyze(report).ops] == [1024]
