"""Files as earlier releases stored them. Add to `stored/` with each format; never edit a file."""

import json
from pathlib import Path

import npe
import pytest
from helpers import codes, only_op, reader, save

STORED = Path(__file__).parent / "stored"


def test_results_open_whole():
    file = STORED / "results-1.json"

    def holds(found, stored):
        if isinstance(stored, dict):
            return all(holds(found[key], value) for key, value in stored.items())
        if isinstance(stored, list):
            return all(holds(*pair) for pair in zip(found, stored, strict=True))
        return found == stored

    assert holds(json.loads(npe.load_results(file).to_json()), json.loads(file.read_text()))


def test_a_program_runs_with_changes_on_a_device_with_kernel_costs(cli):
    program, device = STORED / "program-1.json", STORED / "device-1.json"
    op = only_op(program, device=device)
    assert (op.device, op.transfer_bytes, op.clock_ghz) == ("Stored", 4 * 512 + 4 * 64, 0.8)
    done = cli("whatif", program, "--changes", STORED / "changes-1.json", "--json", "-")
    assert json.loads(done.stdout)["ops"][0]["transfer_bytes"] == 4 * 1024 + 4 * 64
    (point,) = npe.bench(
        "loopback", device=device, kernel_costs=STORED / "kernel-costs-1.json", count=1, bytes=32
    )
    assert point.cycles > 1000


def test_retired_constants_load_and_say_that_they_do_nothing(tmp_path):
    trace = save(tmp_path, reader())
    assert "constant-retired" in codes(only_op(trace, device=STORED / "device-1.json"))
    for source in (trace, STORED / "op-1.json"):
        (op,) = npe.whatif(source, npe.Change(constants={"dram_write_buffer_bytes": 64})).ops
        assert op.speedup == 1
        assert "constant-retired" in codes(op)


def test_a_config_is_upgraded_when_it_is_read(tmp_path):
    child = tmp_path / "child.json"
    header = {"format": "npe-device", "version": 1}
    child.write_text(json.dumps({**header, "extends": str(STORED / "device-1.json")}))
    for file in (STORED / "device-1.json", child):
        device = npe.Device(str(file))
        assert "dram_read_buffer_bytes" not in json.loads(device.config)["constants"]
        assert device.constant("dram_queue_bytes") == npe.Device("N150").constant(
            "dram_queue_bytes"
        )
        assert "constant-retired" in codes(only_op(STORED / "program-1.json", device=file))
    with pytest.raises(npe.DeviceError, match="dram_queue_bytes has taken its place"):
        device.constant("dram_read_buffer_bytes")


def test_a_config_without_a_required_constant_is_refused(tmp_path):
    config = json.loads((STORED / "device-1.json").read_text())
    del config["constants"]["semaphore_wake_cycles"]
    file = tmp_path / "device.json"
    file.write_text(json.dumps(config))
    with pytest.raises(npe.DeviceError, match=r"constants.*semaphore_wake_cycles"):
        npe.Device(str(file))


def test_an_op_file_opens_whole():
    stored = json.loads((STORED / "op-1.json").read_text())
    found = npe.ops.Op(stored).to_dict()
    assert {key: found[key] for key in stored.keys() - {"inputs", "output"}} == {
        key: stored[key] for key in stored.keys() - {"inputs", "output"}
    }
    assert found["inputs"][:2] == stored["inputs"][:2]
    assert only_op(STORED / "op-1.json").chips[0].dram_bytes == 16 * 8 * 1088 + 8 * 2048


def test_a_synthetic_ops_report_is_predicted():
    op = only_op(STORED / "ops_perf_results.csv")
    assert (op.measured_cycles, op.chips[0].dram_bytes) == (20_000, 2 * 1024 * 2048)


def test_kernel_costs_of_version_1_are_converted(tmp_path):
    def cycles(version, constants):
        file = tmp_path / "costs.json"
        costs = {"format": "npe-kernel-costs", "version": version, "constants": constants}
        file.write_text(json.dumps(costs))
        return npe.ops.relu([256, 256], kernel_costs=file).estimate().cycles

    # A tile of bfloat16 has 2 KiB.
    assert cycles(1, {"op.unpack.bfloat16": 900}) == cycles(2, {"op.unpack.kib": 450})
    assert cycles(1, {"op.unpack.bfloat16": 900}) > cycles(1, {}) + 800
