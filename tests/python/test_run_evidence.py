"""What a run's files show beyond its transfers, and what they leave open."""

import json
import shutil

import npe
import pytest
from helpers import barrier, call, codes, multicast, only_error, only_op, reader, save, zone
from npe import Change
from test_pipelines_from_traces import pipeline, todays_trace


def test_only_the_large_matmul_loses_events(ttnn_ops):
    found = {
        str(run.relative_to(ttnn_ops)): only_op(run, findings=run.parent.name == "matmul_2d_8x8")
        for run in ttnn_ops.glob("*/*/")
        if run.is_dir()
    }
    lossy = sorted(name for name, op in found.items() if "events-lost" in codes(op))
    assert lossy == ["matmul_2d_8x8/current", "matmul_2d_8x8/with-barriers"]
    for name, op in found.items():
        assert (op.measured_cycles, op.predicted_cycles > 0) == (None, True)
        assert op.dram_util_pct < 100
        if name in lossy:
            assert (op.findings.advice, op.findings.advice_withheld) == ([], "events-lost")
        else:
            assert set(codes(op)) - {"size-saturated"} == {"simulator-timestamps"}


def test_compute_that_outlasts_the_trace_comes_from_the_report(faults):
    gelu, _ = npe.analyze(faults / "compute-outlasts-trace").ops
    assert (gelu.measured_cycles, gelu.predicted_cycles) == (90_000, 90_000)
    assert gelu.bottleneck.kind == "compute"


@pytest.fixture
def logged(tmp_path):
    """The engine goes on for 50,000 cycles after the last transfer."""
    program = pipeline([(0, 0)], 2, page_cycles=500)
    program.kernel((0, 0), "TRISC_1").compute(50_000)
    return program.simulate().predicted_cycles, todays_trace(program, tmp_path, device_log=True)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n",
        lambda text: text.replace(",", ", "),
    ],
)
def test_compute_that_outlasts_the_trace_comes_from_the_device_log(logged, resave):
    cycles, folder = logged
    log = folder / "profile_log_device.csv"
    log.write_bytes(resave(log.read_text()).encode())
    op = only_op(folder)
    assert (op.measured_cycles, op.warnings) == (cycles, [])
    assert op.predicted_cycles == pytest.approx(cycles, rel=0.02)


def test_the_device_log_gives_the_clock_and_a_damaged_one_is_named(logged):
    cycles, folder = logged
    log = folder / "profile_log_device.csv"
    log.write_text(log.read_text().replace("CHIP_FREQ[MHz]: 1000", "CHIP_FREQ[MHz]: 800"))
    assert only_op(folder).clock_ghz == 0.8
    log.write_text(log.read_text().replace("\n0,", "\n1E+3,", 1))
    op = only_op(folder)
    assert op.measured_cycles < cycles - 40_000
    assert "profile_log_device.csv: line 3: 'PCIe slot' is '1E+3'" in op.warnings[0].message


def test_the_size_cap_is_the_runs_own(faults, tmp_path):
    assert "above 131008 bytes" in only_op(faults / "size-131040").warnings[0].message
    assert "the cap is unknown" in only_op(faults / "size-8160").warnings[0].message
    run = shutil.copytree(faults / "size-8160", tmp_path / "run")
    save(run, reader(size=16384), "Large", 2)
    assert npe.analyze(run, ids=[1]).ops[0].warnings == []


def test_the_profilers_flushes_are_its_cost(faults):
    (op,) = npe.whatif(faults / "profiler-flush-zones", Change(no_profiler=True)).ops
    assert [zone.name for zone in op.zones] == ["NCRISC-KERNEL"]
    assert op.processors[0].issuing_cycles == 600 * npe.Device("N150").constant("issue_cycles")
    assert op.processors[0].computing_cycles == 100


def test_a_line_fabric_turns_the_corner_of_a_small_mesh(faults):
    op = only_op(faults / "fabric-turns-corner")
    assert [chip.device for chip in op.chips] == [0, 1, 3]


def test_another_card_of_the_same_kind_is_no_change(faults):
    run = faults / "p100-without-channel-3"
    (ported,) = npe.whatif(run, Change(to_device="P100")).ops
    assert (ported.speedup, ported.dram_channels) == (1, only_op(run).dram_channels)


def test_a_skipped_row_is_harvested(faults):
    run = faults / "n150-without-row-3"
    (transposed,) = npe.whatif(run, Change(remap="transpose")).ops
    assert {one.y for one in transposed.processors} == {1, 2, 4, 5}
    (moved,) = npe.whatif(run, Change(moves=[((1, 1), (1, 11))])).ops
    assert "tile-not-known-live" in codes(moved)
    assert "harvested" in npe.whatif(run, Change(moves=[((1, 1), (1, 3))])).errors[0].message
    found = npe.optimize(run, tries=50)
    assert 3 not in {to[1] for _, to in found.changes[-1].moves}


def test_a_multicast_wraps_round_the_torus(tmp_path):
    records = [multicast(0, (14, 2), (2, 2), core=(5, 3)), *barrier(100, 900, "WRITE", core=(5, 3))]
    op = only_op(save(tmp_path, records, device="P150"))
    assert sorted(niu.x for niu in op.nius if niu.port == "out" and niu.y == 2) == [1, 2, 14]


def test_a_trace_of_another_chip_points_to_the_what_if(multicore):
    op = only_op(multicore / "DRAM_TO_8x8_HEIGHT.json", device="P150", findings=True)
    assert "--to-device P150" in op.warnings[0].message
    assert op.findings.advice_withheld == "device-mismatch"


def test_equal_writes_to_neighbours_get_a_hint(tmp_path):
    records = zone("NCRISC-KERNEL", 0, 3000)
    for start in (10, 1010, 2010):
        records += [call(start + 100 * i, "WRITE_", (2 + i, 1), 1024) for i in range(2)]
        records += barrier(start + 200, start + 520, "WRITE")
    op = only_op(save(tmp_path, records))
    assert (codes(op), op.transfer_count) == (["multicast-would-do"], 6)


@pytest.mark.parametrize("name", ["one-send.json", "round-trip-t3k.json"])
def test_packets_in_flight_are_in_no_measured_span(faults, tmp_path, name):
    npe.load(faults / name).save_trace(tmp_path)
    assert "prediction-far-off" not in codes(only_op(tmp_path))


def test_a_timeline_is_named_and_a_merged_trace_needs_only_a_device(faults, tmp_path):
    npe.simulate(npe.load(faults / "one-bank.json")).write_timeline(tmp_path / "op.npeviz.json")
    assert "a timeline for ttnn-visualizer" in only_error(tmp_path / "op.npeviz.json")

    import fabric_post_process

    run = tmp_path / "run"
    npe.load(faults / "round-trip-t3k.json").save_trace(run)
    merged = tmp_path / "merged.json"
    topology = fabric_post_process.TopologyGraph(str(run / "topology.json"))
    files = sorted(map(str, run.glob("noc_trace*")))
    fabric_post_process.process_traces(topology, files, str(merged), False, True)
    assert any("fabric_send" in record for record in json.loads(merged.read_text()))
    assert only_op(merged, device="T3K").predicted_cycles == only_op(run).predicted_cycles


def test_saved_traces_do_not_replace_their_inputs(cli, tmp_path):
    before = save(tmp_path / "run", reader()).read_bytes()
    assert "input" in cli("analyze", "run", "--save-trace", "run", status=2).stderr
    assert next((tmp_path / "run").glob("noc*")).read_bytes() == before
    cli("analyze", "run", "--save-trace", "copy")
    assert only_op(tmp_path / "copy").transfer_bytes == 2048


def test_an_all_gather_has_no_compute_kernel(data):
    for folder in ("line-4", "ring-4dev"):
        (op,) = npe.analyze(data / "traces" / "t3k" / folder).ops
        assert {one.proc for one in op.processors} == {"BRISC", "NCRISC"}


@pytest.mark.parametrize("keeps_end", [False, True])
def test_a_sender_whose_records_stop_before_its_peers(ttnn_ops, tmp_path, keeps_end):
    (file,) = (ttnn_ops / "matmul_2d" / "current" / ".logs").glob("noc_trace*")
    records = json.loads(file.read_text())
    own = [one for one in records if (one["sx"], one["sy"], one["proc"]) == (1, 2, "NCRISC")]
    lost = set(map(id, own[len(own) // 2 : -1 if keeps_end else None]))
    save(tmp_path, [one for one in records if id(one) not in lost])
    (op,) = npe.analyze(tmp_path).ops
    (warning,) = [one for one in op.warnings if one.code == "events-lost"]
    assert "NCRISC at (1,2)" in warning.message
