"""How files become ops, and which device they run on."""

import json

import npe
import pytest
from helpers import call, codes, only_error, only_op, reader, save

MESH = {
    "format": "npe-device",
    "version": 1,
    "extends": "wormhole_b0",
    "arch": "toy",
    "topology": "mesh",
    "floor_plan": ["DTT", "TTT"],
    "dram_channels": [{"tiles": [[0, 0]]}],
    "ethernet_channels": [],
}


def test_grouping_of_a_logs_folder(tmp_path):
    logs = tmp_path / ".logs"
    save(logs, reader(), "Add", 2, device="N300")
    save(logs, reader(chip=1), "Add", 2, chip=1, device="N300")
    save(logs, reader(), "My Op::x", 3, device=None)
    for replay in (1, 2):
        save(logs, reader(), "Add", 2, suffix=f"_traceID{7 << 32 | replay}", device=None)
    (logs / "noc_trace_dev0_ID0.json").write_text(json.dumps(reader()))
    (logs / "noc_trace_ID2_merged.json").write_text("not read")
    (logs / "notes.json").write_text("not read")
    before = sorted(tmp_path.rglob("*"))

    analysis = npe.analyze(tmp_path)
    assert analysis.errors == []
    assert [(op.name, op.id, op.metal_trace_id, len(op.chips)) for op in analysis.ops] == [
        ("Op", 0, None, 1),
        ("Add", 2, None, 2),
        ("My Op::x", 3, None, 1),
        ("Add", 2, 7 << 32 | 1, 1),
        ("Add", 2, 7 << 32 | 2, 1),
    ]
    assert {op.device for op in analysis.ops} == {"N300"}
    assert [call.op for call in analysis.run.calls] == [4]  # Only the last replay is added up.
    assert npe.analyze(tmp_path, ids=[3]).run.measured_ns == 600
    assert sorted(tmp_path.rglob("*")) == before


def test_filters(tmp_path):
    for op_id, name in enumerate(["Add", "Matmul", "Add", "Matmul"], start=1):
        save(tmp_path, reader(), name, op_id, device="N300")
    save(tmp_path, reader(chip=1), "Matmul", 4, chip=1, device="N300")

    def ids(**filters):
        return [op.id for op in npe.analyze(tmp_path, **filters).ops]

    assert ids(names="mat*") == [2, 4]
    assert ids(execution=2) == [3, 4]
    assert ids(ids=[1, 4], names=["Add"]) == [1]
    assert [chip.device for chip in only_op(tmp_path, chips=[1]).chips] == [1]
    with pytest.raises(npe.InputError, match="none of the 4 ops passes"):
        ids(ids=[5])


def test_the_device_comes_from_the_flag_then_side_files_then_coordinates(tmp_path):
    file = save(tmp_path, reader(core=(12, 3), source=(9, 3)), device=None)
    assert (only_op(file).device, codes(only_op(file))) == ("blackhole", [])
    (tmp_path / "topology.json").write_text('{"cluster_type": "P150_X4"}')
    assert only_op(file).device == "P150_X4"
    assert only_op(file, device="p100").device == "P100"
    assert "event 0: (12,3) is outside the 10x12 grid of N150" in only_error(file, device="N150")


def test_soc_descriptor_names_the_chip_or_asks_for_a_config(tmp_path):
    file = save(tmp_path, reader(core=(1, 2), source=(0, 2)), device="CUSTOM")
    descriptor = tmp_path / "soc_descriptor.yaml"
    descriptor.write_text("arch_name: BLACKHOLE\ngrid: {x_size: 17, y_size: 12}\n")
    assert only_op(file).device == "blackhole"
    descriptor.write_text("arch_name: QUASAR\ngrid: {x_size: 8, y_size: 4}\n")
    with pytest.raises(npe.DeviceError, match=r"no config for QUASAR with a 8x4 grid.*--device"):
        npe.analyze(file)


def test_a_users_own_mesh(tmp_path):
    config = tmp_path / "toy.json"
    config.write_text(json.dumps(MESH))
    file = save(tmp_path / "run", [call(0, "WRITE_", (1, 0), 64, core=(2, 1))], device=None)
    op = only_op(file, device=config)
    assert (op.device, op.grid_width, len(op.dram_channels)) == ("toy", 3, 1)
    assert [link.name for link in op.links[:2]] == ["NOC0 (1,1) north", "NOC0 (2,1) west"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"flor_plan": []}, "did you mean 'floor_plan'"),
        ({"constants": {"hop_cycle": 3}}, "did you mean 'hop_cycles'"),
        ({"constants": {"hop_cycles": {"value": 3, "unit": "ns"}}}, "hop_cycles.unit"),
        ({"floor_plan": ["DTT", "TT"]}, "has 2 tiles, but the first row has 3"),
        ({"floor_plan": ["T" * 129]}, "1 to 128 rows and columns"),
        ({"dram_channels": []}, r"\(0,0\) is in none of dram_channels"),
        ({"version": 2}, "upgrade libnpe"),
        ({"extends": "toy.json"}, "in a circle"),
    ],
)
def test_mistakes_in_a_config(tmp_path, change, message):
    (tmp_path / "toy.json").write_text(json.dumps(MESH | change))
    with pytest.raises(npe.DeviceError, match=message):
        npe.Program(tmp_path / "toy.json")


def test_a_printed_config_describes_the_same_device(cli, tmp_path):
    (tmp_path / "copy.json").write_text(cli("devices", "P100").stdout)
    file = save(tmp_path / "run", reader(core=(1, 2), source=(0, 2)))
    assert only_op(file, device=tmp_path / "copy.json") == only_op(file, device="P100")
