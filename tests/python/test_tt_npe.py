"""tt-npe's interfaces, called as its users call them."""

import functools
import json
import pickle
import shutil

import fabric_post_process
import npe
import npe_analyze_noc_trace_dir as trace_dir
import pytest
import tt_npe_pybind as tt
from helpers import barrier, call, reader, save, zone
from test_fabric import TARGET, line, send, write_topology


def workload_of(*transfers, golden=None):
    workload = tt.Workload()
    for index, transfer in enumerate(transfers):
        phase = tt.Phase()
        phase.addTransfer(transfer)
        assert workload.addPhase(phase) == index
    if golden:
        workload.setGoldenResultCycles(golden)
    return workload


def transfer(packets=10, start=0, row=1, rate=0.0, dst=None):
    dst = dst or tt.Coord(0, row, 4)
    return tt.Transfer(2048, packets, tt.Coord(0, row, 1), dst, rate, start, tt.NocType.NOC_0)


def run(workload, **settings):
    config = tt.Config()
    vars(config).update(settings)
    return tt.InitAPI(config).runNPE(workload)


def test_a_workload_built_in_python():
    result = run(
        workload_of(transfer(), transfer(row=2), golden={0: (0, 1000)}), device_name="N300"
    )
    assert type(result) is tt.Stats
    assert set(result.per_device_stats) == {-1, 0, 1}
    busy, idle, mesh = (result.per_device_stats[chip] for chip in (0, 1, -1))
    # The phases overlap: 650 flits at a little under one a cycle, and 3 hops.
    assert 650 + 37 < busy.estimated_cycles < 1.05 * 650 + 37
    assert busy.cycle_prediction_error == pytest.approx((busy.estimated_cycles - 1000) / 10)
    # In every timestep, 6 of the 480 links are offered what an L1 sends: about 95%.
    assert busy.overall_avg_link_util == pytest.approx(6 * 95 / 480, rel=0.02)
    assert busy.overall_avg_noc0_link_util == pytest.approx(2 * busy.overall_avg_link_util)
    assert (idle.golden_cycles, idle.overall_avg_link_util, idle.getCongestionImpact()) == (0, 0, 0)
    assert mesh.overall_avg_link_util == pytest.approx(busy.overall_avg_link_util / 2)
    assert f"estimated cycles: {busy.estimated_cycles}" in str(result)
    assert result.wallclock_runtime_us > 0

    pickled = pickle.dumps(result)
    assert pickle.loads(pickled).per_device_stats == result.per_device_stats
    assert b"npe_compat" not in pickled


def test_config_options_take_effect():
    def cycles(*transfers, **settings):
        return run(workload_of(*transfers), **settings).per_device_stats[0].estimated_cycles

    late = transfer(start=1000)
    assert cycles(late, scale_workload_schedule=3.0) == cycles(late) + 2000
    assert cycles(transfer(rate=2.0)) == cycles(transfer())
    assert cycles(transfer(rate=2.0), infer_injection_rate_from_src=False) == pytest.approx(
        10240, rel=0.01
    )
    rival = transfer(row=2, dst=tt.Coord(0, 1, 4))
    assert cycles(transfer(), rival) > 1.5 * cycles(transfer(), rival, congestion_model_name="none")
    area = tt.MulticastCoordSet(tt.Coord(0, 2, 2), tt.Coord(0, 3, 4))
    assert area.grid_size() == 6
    assert cycles(
        transfer(), transfer(dst=area), remove_localized_unicast_transfers=True
    ) == cycles(transfer())


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        (transfer(start=60_000_000_000), "EXCEEDED_SIM_CYCLE_LIMIT"),
        (transfer(packets=2**31), "EXCEEDED_SIM_CYCLE_LIMIT"),
        (transfer(packets=0), "WORKLOAD_VALIDATION_FAILED"),
        (transfer(row=40), "WORKLOAD_VALIDATION_FAILED"),
        (transfer(dst=tt.Coord(1, 1, 1)), "WORKLOAD_VALIDATION_FAILED"),
        (transfer(dst=tt.MulticastCoordSet()), "WORKLOAD_VALIDATION_FAILED"),
    ],
)
def test_failures_are_returned(bad, code):
    result = run(workload_of(bad))
    assert type(result) is tt.Exception
    assert not isinstance(result, BaseException)
    assert result.err() == str(result) == repr(result)
    assert result.err().startswith(f"{code} - ")


@pytest.mark.parametrize(
    "setting", [{"device_name": "x"}, {"congestion_model_name": "x"}, {"cycles_per_timestep": 0}]
)
def test_a_bad_config_gives_none(setting):
    assert tt.InitAPI(tt.Config(**setting)) is None


def test_loading_traces_and_workloads(tmp_path, caplog):
    trace = save(tmp_path, reader())
    for is_trace in (True, False):
        stats = run(tt.createWorkloadFromJSON(str(trace), "N150", is_trace)).per_device_stats[0]
        assert stats.golden_cycles == 580
        assert stats.dram_bw_util == pytest.approx(100 * 2048 / (288 * 580), rel=1e-3)
        assert stats.getDramBwUtilPerControllerStr() == "c0:7.4%"  # 2048 / (48 x 580)
    assert tt.createWorkloadFromJSON(str(tmp_path / "missing.json"), "N150") is None

    good = {
        "packet_size": 64,
        "num_packets": 1,
        "src_x": 1,
        "src_y": 1,
        "dst_x": 2,
        "dst_y": 1,
        "noc_type": "NOC_0",
    }
    file = tmp_path / "workload.txt"
    file.write_text(
        json.dumps({"phases": [{"transfers": [good | {"note": "x"}, {"packet_size": 1}]}]})
    )
    assert run(tt.createWorkloadFromJSON(str(file), "N150")).estimated_cycles == 22
    assert "transfer 1 lacks 'num_packets'" in caplog.text


@pytest.fixture
def logs(tmp_path):
    folder = tmp_path / ".logs"
    save(folder, reader(), "Copy", 7)
    save(folder, reader(size=4096), "Copy", 7, suffix=f"_traceID{3 << 32 | 2}")
    save(folder, [], "Broken", 8)
    sender = {"core": (2, 3), "chip": 1}
    gather = [
        *zone("NCRISC-KERNEL", 0, 1020, **sender),
        send(10, 1, "E", **line(1)),
        *barrier(70, 400, "WRITE", **sender),
    ]
    save(folder, gather, "Gather", 9, chip=1)
    (folder / "noc_trace_dev0_ID0.json").write_text(json.dumps(reader()))
    write_topology(folder, "T3K", "FABRIC_1D", (1, 4))
    return folder


def test_the_call_that_tt_metal_makes(logs, capsys):
    stats = trace_dir.analyze_noc_traces_in_dir(
        noc_trace_dir=logs, emit_viz_timeline_files=True, quiet=True, compress_timeline_files=True
    )
    assert capsys.readouterr().out == ""
    plain, replayed = stats.getDatapointByID(7168, None, None), stats.getDatapointByID(7168, 3, 2)
    assert replayed.result.dram_bw_util == pytest.approx(2 * plain.result.dram_bw_util, rel=1e-3)
    assert (plain.op_name, plain.op_uid, plain.device_id) == ("Copy", trace_dir.OpUID(7, None), 0)
    assert stats.getDatapointByID(7168) is plain
    assert stats.getDatapointByID(7168 + 3, None, None).result.golden_cycles == 0
    # (1024 + 32 + 50) / 12.5 of 1000 cycles.
    assert (
        stats.getDatapointByID(9 << 10 | 1, None, None).result.getEthBwUtilPerCoreStr()
        == "(1,0,1):8.8%"
    )
    for unknown in [
        (8192, None, None),
        (0, None, None),
        (None,),
        ("x", "", float("nan")),
        (7168, 3, 9),
    ]:
        assert stats.getDatapointByID(*unknown) is None
    assert len(list(stats)) == 3 * 4
    assert stats.getCycles() == 580 + 580 + 1000
    assert stats.getSortedEvents()[0].op_name == "Gather"
    assert pickle.loads(pickle.dumps(stats)).getDatapointByID(7168) == plain
    assert sorted(file.name for file in (logs.parent / "npe_viz").iterdir()) == [
        "Copy_ID7.npeviz.zst",
        f"Copy_ID7_traceID{3 << 32 | 2}.npeviz.zst",
        "Gather_ID9.npeviz.zst",
        "manifest.json",
    ]


def test_older_call_forms_and_folders_without_traces(logs, tmp_path):
    analyze = functools.partial(trace_dir.analyze_noc_traces_in_dir, num_workers=1, quiet=True)
    assert (
        analyze(noc_trace_dir=str(logs), emit_stats_as_json=True, device_name="T3K").getCycles()
        == 2160
    )
    assert (tmp_path / "npe_viz" / "Copy_ID7.npeviz").exists()
    assert analyze(tmp_path / "npe_viz", False).getDatapointByID(7168) is None
    with pytest.raises(FileNotFoundError):
        analyze(tmp_path / "missing", False)


def test_unencoded_ids_are_found_too(data):
    stats = trace_dir.analyze_noc_traces_in_dir(
        data / "traces" / "t3k" / "line-4", False, quiet=True
    )
    assert [stats.getDatapointByID(id).device_id for id in (1, 2, 3, 4)] == [0, 3, 7, 4]


def test_the_folder_command(command, tmp_path):
    logs = tmp_path / ".logs"
    save(logs, reader(), "Add", 1, device="N300")
    save(logs, reader(chip=1), "Add", 2, chip=1, device="N300")
    flags = (
        "-e",
        "-s",
        "--group_as_metal_traces",
        "--timeline_split_threshold",
        10,
        "--timeline_demand_in_bytes",
    )
    text = command("npe_analyze_noc_trace_dir.py", logs, *flags, "-m", 1, "-j", 2).stdout
    assert "McastWr NoC Util" in text
    assert "1 operations omitted" in text
    assert "75th_percentile" in text
    names = sorted(file.name for file in (tmp_path / "npe_viz").iterdir())
    assert names == [
        "Add_ID2.npeviz",
        "Add_ID2_split_0.npeviz",
        "Add_ID2_split_1.npeviz",
        "manifest.json",
    ]
    timeline = json.loads((tmp_path / "npe_viz" / names[0]).read_text())
    assert (
        21 < max(row[4] for step in timeline["timestep_data"] for row in step["link_demand"]) < 24
    )
    piece = json.loads((tmp_path / "npe_viz" / names[2]).read_text())
    assert piece["common_info"]["split_info"]["start_cycle"] == 320
    command("npe_analyze_noc_trace_dir.py", tmp_path / "npe_viz", status=1)


def test_the_workload_command(command, tmp_path):
    trace = save(tmp_path, reader())
    text = command(
        "tt_npe.py", "-t", "-w", trace, "-d", "N150", "-e", "--use-legacy-timeline-format", "-v"
    ).stdout
    assert "golden cycles: 580" in text
    assert "avg NIU  demand:" in text
    legacy = json.loads((tmp_path / "npe_timeline.json").read_text())
    assert "version" not in legacy["common_info"]
    assert legacy["noc_transfers"][0]["route"] == [
        [1, 0, "NOC0_IN"],
        [1, 0, "NOC0_EAST"],
        [1, 1, "NOC0_OUT"],
    ]
    command("tt_npe.py", status=1)
    command("tt_npe.py", "-w", "missing.json", status=1)


def test_merging(command, tmp_path):
    mux = {"x": 3, "y": 1, "noc": "NOC_1"}
    records = [
        send(0, 0, "E", fabric_mux=mux, **line(1, 2)),
        call(20_000_000_000, "READ", (0, 1), 64),
    ]
    trace = save(tmp_path / "run", records)
    write_topology(trace.parent, "T3K", "FABRIC_1D", (1, 4))
    topology = trace.parent / "topology.json"
    fabric_post_process.process_traces(
        fabric_post_process.TopologyGraph(topology), [trace], tmp_path / "m.json", True, True
    )
    (merged,) = json.loads((tmp_path / "m.json").read_text())
    keys = (
        "device",
        "noc",
        "segment_start_x",
        "segment_start_y",
        "forward_x",
        "forward_y",
        "parent_id",
        "local_writes",
    )
    assert [tuple(map(segment.get, keys)) for segment in merged["fabric_send"]["path"]] == [
        (0, "NOC_0", 2, 3, 3, 1, -1, None),
        (0, "NOC_1", 3, 1, 1, 0, 0, None),
        (1, "NOC_1", 2, 0, 1, 0, 1, [TARGET]),
        (2, "NOC_1", 2, 0, None, None, 2, [TARGET]),
    ]
    assert merged["dst_device_id"] == 2
    command("fabric_post_process.py", topology, "all.json", "--", trace)
    assert len(json.loads((tmp_path / "all.json").read_text())) == 2
    shutil.copy(topology, tmp_path)
    assert len(npe.analyze(tmp_path / "m.json").ops[0].ethernet_links) == 2


def test_link_utilisation_is_offered_load_capped_per_link(tmp_path):
    """Two cores send through one link, so each is under way twice as long as it would be alone."""
    program = npe.Program("N150", name="Shared")
    for source, target in [((0, 0), (2, 0)), ((1, 0), (3, 0))]:
        program.kernel(source).write(target, 1 << 20).write_barrier()
    program.save_trace(tmp_path)
    stats = trace_dir.analyze_noc_traces_in_dir(tmp_path, quiet=True)
    result = stats.getDatapointByID(1024).result
    # Of the 480 links, two are offered about 95% and the shared one twice that.
    assert result.overall_avg_link_demand == pytest.approx(4 * 95 / 480, rel=0.03)
    assert result.overall_avg_link_util == pytest.approx((2 * 95 + 100) / 480, rel=0.03)
