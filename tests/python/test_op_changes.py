"""What-ifs on tensors, advice, tuning, and ttnn's own objects."""

import json
from types import SimpleNamespace

import npe
import pytest
from helpers import codes, only_error, reader, save
from npe import Change, ops


def test_a_change_gives_what_the_changed_call_gives():
    narrow = ops.Tensor([1024, 512], "bfloat8_b", memory="l1")
    wanted = ops.matmul([512, 1024], narrow, fidelity="LoFi").simulate()
    op = ops.matmul([512, 1024], [1024, 512])
    changes = [Change(dtype="bfloat8_b", memory="l1", tensors=[1]), Change(fidelity="LoFi")]
    for order in (changes, changes[::-1]):
        found = op.simulate(changes=order)
        assert found.predicted_cycles == wanted.predicted_cycles
        assert found.baseline_cycles == op.simulate().predicted_cycles


def test_changes_of_transfers_and_devices_work_on_an_op():
    op = ops.relu([1024, 1024])
    assert op.simulate(changes=[Change(drop=True, types=["write"])]).transfer_bytes == 1024 * 2048
    ported = op.simulate(changes=[Change(to_device="P150")])
    assert (
        ported.predicted_cycles == ops.relu([1024, 1024], device="P150").simulate().predicted_cycles
    )
    fewer = op.simulate(changes=[Change(core_grid=(2, 1))])
    assert len({(p.x, p.y) for p in fewer.processors}) == 2


def test_advice_is_what_its_flags_gain(cli, tmp_path):
    ops.add([1024, 1024], [1024, 1024]).save(tmp_path / "add.json")
    (op,) = json.loads(cli("analyze", "add.json", "--findings", "1", "--json", "-").stdout)["ops"]
    advice = op["findings"]["advice"][0]
    (after,) = json.loads(
        cli("whatif", "add.json", *advice["flags"].split(), "--json", "-").stdout
    )["ops"]
    assert after["predicted_cycles"] == advice["predicted_cycles"] < op["predicted_cycles"] / 2


def test_a_sweep_over_a_config(cli, tmp_path):
    ops.matmul([512, 512], [512, 512]).save(tmp_path / "m.json")
    done = cli("sweep", "m.json", "--config", "in0_block_w=1,4,3", "--json", "-", status=1)
    short, long, bad = json.loads(done.stdout)["points"]
    assert short["predicted_cycles"] > long["predicted_cycles"]
    assert "in0_block_w 3 does not divide" in bad["error"]


def test_a_trace_alone_has_no_tensors(tmp_path):
    message = only_error(save(tmp_path, reader()), changes=[Change(dtype="bfloat8_b")])
    assert "op file or an ops report" in message
    with pytest.raises(npe.InputError, match="did you mean 'bfloat8_b'"):
        npe.whatif(tmp_path, Change(dtype="bfloat8"))


def test_tuning_beats_a_poor_config_and_can_be_repeated(cli, tmp_path):
    poor = {"kind": "2d", "grid": [2, 2], "in0_block_w": 1, "per_core_m": 16, "per_core_n": 16}
    ops.matmul([1024, 512], [512, 1024], config=poor, fidelity="HiFi2").save(tmp_path / "m.json")
    done = cli("optimize", "m.json", "--json", "best.json")
    best = json.loads((tmp_path / "best.json").read_text())
    times = [row["predicted_cycles"] for row in best["ranking"]]
    assert times == sorted(times)
    assert times[0] == best["predicted_cycles"] < best["baseline_cycles"] / 4
    assert any(row["input_memory"] == row["output_memory"] == "dram" for row in best["ranking"])
    assert done.stdout.endswith(best["code"])
    assert "ttnn.MathFidelity.HiFi2" in best["code"]
    (again,) = json.loads(cli("whatif", "m.json", "--changes", "best.json", "--json", "-").stdout)[
        "ops"
    ]
    assert again["predicted_cycles"] == times[0]


def test_objects_shaped_like_ttnns_are_taken():
    """test_against_ttnn.py checks the real ones, which need another Python."""
    corner = SimpleNamespace(grid_size=lambda: SimpleNamespace(x=4, y=2))
    spec = SimpleNamespace(
        grid=SimpleNamespace(bounding_box=lambda: corner),
        shape=[128, 128],
        orientation="ShardOrientation.ROW_MAJOR",
    )
    memory = SimpleNamespace(
        memory_layout="TensorMemoryLayout.BLOCK_SHARDED",
        buffer_type="BufferType.L1",
        shard_spec=spec,
    )
    a = SimpleNamespace(
        shape=(256, 512),
        dtype="DataType.BFLOAT8_B",
        layout="Layout.TILE",
        memory_config=lambda: memory,
    )
    config = type("MatmulMultiCoreReuseMultiCastProgramConfig", (SimpleNamespace,), {})(
        compute_with_storage_grid_size=SimpleNamespace(x=4, y=2),
        **{
            "in0_block_w": 2,
            "per_core_M": 4,
            "per_core_N": 2,
            "out_subblock_h": 1,
            "out_subblock_w": 2,
        },
    )
    found = ops.matmul(a, [512, 256], program_config=config, memory_config=memory).to_dict()
    assert found["inputs"][0]["dtype"] == "bfloat8_b"
    assert found["inputs"][0]["memory"]["shard_shape"] == [128, 128]
    assert found["output"]["memory"]["shard_shape"] == [128, 64]
    assert (found["config"]["kind"], found["config"]["out_subblock"]) == ("2d", [1, 2])


def test_a_modelled_ops_gain_has_a_cards_error():
    swapped = ops.matmul([512, 1024], [1024, 1024]).simulate(changes=[Change(swap_noc=True)])
    low, high = swapped.speedup_range
    assert 1.04 * low < swapped.speedup < high / 1.04


def test_the_tuner_lists_each_layout_once():
    ranking = ops.add([256, 256], [256, 256]).tune(listed=24)
    layouts = {json.dumps([one.op["inputs"], one.op["output"]]) for one in ranking}
    assert len(layouts) == len(ranking) > 2
    assert ranking[0].op["inputs"][0]["memory"]["layout"] != "interleaved"


def test_the_reuse_config_that_gives_wrong_values_is_never_offered():
    """40 batches of M = 4 tiles: any per_core_M below 4 makes more blocks than the 64 cores."""
    operands = [40, 128, 64], [40, 64, 64]
    configs = [one.op["config"] for one in ops.matmul(*operands).tune(listed=99)]
    assert {config["per_core_m"] for config in configs if config["kind"] == "reuse"} == {4}
    reuse = {"kind": "reuse", "in0_block_w": 2, "per_core_n": 2}
    for per_core_m, warned in ((2, ["config-gives-wrong-values"]), (4, [])):
        op = ops.matmul(*operands, config=reuse | {"per_core_m": per_core_m})
        assert codes(op.simulate()) == warned
