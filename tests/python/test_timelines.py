import json

import npe
import pytest
import zstandard
from helpers import barrier, call, matmul, only_op, save, zone


def timeline_of(path, folder, **options):
    op = only_op(path, timeline_dir=folder, **options)
    return json.loads((folder / op.timeline_file).read_text())


def test_one_write_as_the_viewer_needs_it(tmp_path):
    records = [
        *zone("send", 0, 900),
        call(1, "WRITE_", (4, 2), 8000, core=(3, 2)),
        *barrier(60, 500, "WRITE", core=(3, 2)),
    ]
    records += zone("send", 0, 510, core=(3, 2))
    timeline = timeline_of(save(tmp_path / "run", records, "Send", 7), tmp_path / "out")
    info = timeline["common_info"]
    assert (info["version"], info["arch"], info["link_demand_unit"]) == (
        "1.0.0",
        "wormhole_b0",
        "percent",
    )
    assert timeline["chips"] == {"0": [0, 0, 0, 0]}
    (transfer,) = timeline["noc_transfers"]
    assert (transfer["src"], transfer["dst"], transfer["zones"]) == (
        [0, 2, 3],
        [[0, 2, 4]],
        "send[0]",
    )
    links = [[0, 2, 3, "NOC0_IN"], [0, 2, 3, "NOC0_EAST"], [0, 2, 4, "NOC0_OUT"]]
    assert transfer["route"][0]["links"] == links

    steps = timeline["timestep_data"]
    assert [step["start_cycle"] for step in steps] == list(range(0, 32 * len(steps), 32))
    assert [row[:4] for row in steps[5]["link_demand"]] == links
    assert all(93 <= row[4] <= 100 for row in steps[5]["link_demand"])
    manifest = json.loads((tmp_path / "out" / "manifest.json").read_text())
    assert manifest == [{"global_call_count": 7168, "file": "Send_ID7.npeviz"}]


def test_steps_add_up_to_the_ops_utilisation(tmp_path):
    matmul("P150").save_trace(tmp_path / "run")
    timeline = timeline_of(tmp_path / "run", tmp_path / "out")
    steps = timeline["timestep_data"]
    mean_util = sum(step["avg_link_util"] for step in steps) / len(steps)
    assert mean_util == pytest.approx(timeline["common_info"]["link_util"], rel=0.1)
    ids = {transfer["id"] for transfer in timeline["noc_transfers"]}
    assert {id for step in steps for id in step["active_transfers"]} == ids


def test_zstd_frames_state_their_size(tmp_path):
    matmul().save_trace(tmp_path / "run")
    plain = timeline_of(tmp_path / "run", tmp_path / "plain")
    npe.analyze(tmp_path / "run", timeline_dir=tmp_path / "packed", compress_timelines=True)
    packed = (tmp_path / "packed" / "Matmul_ID1.npeviz.zst").read_bytes()
    assert json.loads(zstandard.ZstdDecompressor().decompress(packed)) == plain


def test_a_long_op_gets_longer_steps(tmp_path):
    records = [call(0, "READ", (0, 1), 64), call(50_000_000, "READ", (0, 1), 64)]
    timeline = timeline_of(save(tmp_path / "run", records), tmp_path / "out")
    assert timeline["common_info"]["cycles_per_timestep"] == 8192
    assert len(timeline["timestep_data"]) == 50_000_000 // 8192 + 1
