"""Op models: their traffic against ttnn's own, their errors, and long ops."""

import json
import random

import npe
import op_traffic
import pytest
from helpers import codes, only_error, only_op
from npe import Change, ops

CONFIG = {"kind": "2d", "grid": [4, 4], "in0_block_w": 2, "per_core_m": 4, "per_core_n": 4}


def dram_bytes(result):
    return tuple(
        sum(getattr(channel, f"{way}_bytes") for channel in result.dram_channels)
        for way in ("read", "written")
    )


def test_every_real_op_issues_what_its_kernels_issue(ttnn_ops):
    folders = [file.parent for file in ttnn_ops.glob("*/op.json")]
    assert len(folders) == 28
    assert {f.name: found[:2] for f in folders if (found := op_traffic.differences(f))} == {}


def test_a_matmul_moves_each_tile_once_and_counts_its_l1():
    result = ops.matmul([512, 512], [512, 512], config=CONFIG).simulate()
    assert dram_bytes(result) == (2 * 256 * 2048, 256 * 2048)
    # Two buffers of 4 x 2 tiles for each operand, and a block of the output.
    assert result.l1_bytes == (2 * 8 + 2 * 8 + 16) * 2048
    assert result.tflops == pytest.approx(2 * 512**3 / result.predicted_us / 1e6, rel=1e-3)
    assert {p.proc for p in result.processors} == {"NCRISC", "BRISC", "TRISC_1"}


def test_each_fidelity_step_is_a_pass_of_16_cycles():
    config = CONFIG | {"grid": [8, 8], "per_core_m": 8, "per_core_n": 8}
    op = ops.matmul(*[ops.Tensor([2048, 2048], "bfloat4_b")] * 2, fidelity="HiFi3", config=config)
    slower = op.simulate(changes=[Change(fidelity="HiFi4")])
    products_per_core = 64**3 / 64
    added = slower.predicted_cycles - slower.baseline_cycles
    assert added == pytest.approx(16 * products_per_core, rel=0.06)
    assert slower.bottleneck.kind == "compute"


@pytest.mark.parametrize(
    ("op", "read", "written"),
    [
        (lambda: ops.add([100, 70], [1, 70]), 2 * 12 * 2048, 12 * 2048),
        (lambda: ops.multiply([64, 64], 0.5), 4 * 2048, 4 * 2048),
        (lambda: ops.typecast([64, 64], "float32"), 4 * 2048, 4 * 4096),
        (lambda: ops.concat([[64, 32], [64, 96]], 1), 8 * 2048, 8 * 2048),
        (lambda: ops.slice([128, 128], [32, 64], [96, 128]), 4 * 2048, 4 * 2048),
        (lambda: ops.transpose([2, 3, 64, 32], 0, 1), 12 * 2048, 12 * 2048),
        (lambda: ops.permute([1, 5, 40, 32], [0, 2, 1, 3]), 10 * 2048, 40 * 2048),
        (
            lambda: ops.tilize_with_zero_padding(ops.Tensor([40, 48], layout="row_major")),
            40 * 96,
            4 * 2048,
        ),
        (lambda: ops.untilize_with_unpadding([64, 64], shape=[40, 48]), 4 * 2048, 40 * 96),
        (
            lambda: ops.layer_norm([64, 96], weight=[1, 96], bias=[1, 96]),
            (6 + 2 * 6) * 2048,
            6 * 2048,
        ),
        (lambda: ops.linear([32, 64], [64, 96], bias=[1, 96]), (2 + 6 + 3) * 2048, 3 * 2048),
        (lambda: ops.minimal_matmul([64, 288], [288, 96]), (18 + 27) * 2048, 6 * 2048),
    ],
)
def test_dram_traffic_by_hand(op, read, written):
    assert dram_bytes(op().simulate()) == (read, written)


@pytest.mark.parametrize(
    ("function", "topology", "slices"),
    [
        ("all_gather", "linear", 12),
        ("all_gather", "ring", 12),
        ("reduce_scatter", "linear", 12 / 4),
        ("reduce_scatter", "ring", 12 / 4),
    ],
)
def test_a_collective_sends_the_least_that_it_must(function, topology, slices):
    keys = {"devices": 4, "links": 2, "workers": 2, "topology": topology}
    op = getattr(ops, function)([256, 512], 1, device="T3K", **keys)
    sent = sum(link.bytes for link in op.simulate().ethernet_links)
    assert sent == pytest.approx(slices * 128 * 2048, rel=0.002)  # And 4 bytes for each signal.


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ops.matmul([64, 96], [64, 64]), "do not multiply: 96 columns meet 64 rows"),
        (lambda: ops.add([64, 96], [64, 64]), "differ in dimension -1"),
        (lambda: ops.matmul(ops.Tensor([64, 64], "int32"), [64, 64]), "inputs must be floats"),
        (lambda: ops.layer_norm([64, 128], weight=[1, 77]), "weight or bias differ in width"),
        (
            lambda: ops.matmul([512, 64], [64, 512], config=CONFIG, memory={"layout": "height"}),
            "must be sharded by 'block'",
        ),
        (
            lambda: ops.relu(
                ops.Tensor(
                    [512, 64], memory={"layout": "height", "grid": [2, 2], "shard_shape": [64, 64]}
                )
            ),
            "inputs.0.: shards of 64 x 64 on 2 x 2 cores do not cover the tensor's 512 x 64",
        ),
        (lambda: ops.matmul([64, 64], [64, 64], fidelty="LoFi"), "did you mean 'fidelity'"),
        (lambda: ops.matmul([512, 96], [96, 512], config=CONFIG), "in0_block_w 2 does not divide"),
        (
            lambda: ops.matmul([1024, 64], [64, 512], config=CONFIG),
            "do not cover the output's 32 x 16",
        ),
        (
            lambda: ops.matmul(
                [4096, 64], [64, 4096], config=CONFIG | {"per_core_m": 32, "per_core_n": 32}
            ),
            f"needs {(64 + 64 + 1024) * 2048} bytes",
        ),
        (lambda: ops.relu([64, 64], compute_grid=[9, 9]), "needs 9 x 9 cores"),
        (
            lambda: ops.relu(ops.Tensor([64, 64], "bfloat8_b", "row_major")),
            "only in the tile layout",
        ),
        (lambda: ops.slice([64, 64], [5, 0], [65, 64]), "is no part of the shape"),
    ],
)
def test_a_call_that_ttnn_would_refuse_names_the_cause(make, cause):
    with pytest.raises(npe.InputError, match=cause):
        make()


def test_a_folder_of_op_files_with_a_bad_one(cli, tmp_path):
    ops.relu([256, 256]).save(tmp_path / "ops" / "relu.json")
    bad = ops.exp([256, 256]).to_dict() | {"op": "conv3d"}
    (tmp_path / "ops" / "conv.json").write_text(json.dumps(bad))
    done = cli("analyze", "ops", "--html", "page.html", "--summary", "s.json", status=1)
    assert "conv.json: op: unknown value 'conv3d'" in done.stderr
    assert "predicted from ttnn's kernels" in done.stdout
    assert "op" in only_error(tmp_path / "ops" / "conv.json")
    assert only_op(tmp_path / "ops" / "relu.json", device="P150").device == "P150"


def random_op(rng, **keys):
    def tensor(*shape):
        return ops.Tensor(
            shape, rng.choice(["bfloat16", "bfloat8_b"]), memory=rng.choice(["dram", "l1"])
        )

    batch, m, k, n = rng.choice([1, 1, 3]), *(rng.randint(1, 400) for _ in range(3))
    keys |= {"device": rng.choice(["N150", "P150"]), "memory": rng.choice(["dram", "l1"])}
    return rng.choice(
        [
            lambda: ops.matmul(tensor(batch, m, k), tensor(rng.choice([1, batch]), k, n), **keys),
            lambda: ops.linear(tensor(m, k), tensor(k, n), tensor(1, n), core_grid=[4, 5], **keys),
            lambda: ops.add(
                tensor(batch, m, n), tensor(rng.choice([1, m]), rng.choice([1, n])), **keys
            ),
            lambda: ops.softmax(tensor(batch, m, n), **keys),
            lambda: ops.untilize(tensor(batch, m, n), **keys),
        ]
    )()


@pytest.mark.parametrize("seed", range(30))
def test_random_ops_finish_in_every_layout_that_they_take(seed):
    op = random_op(random.Random(seed))
    base = op.simulate()
    assert op.simulate(changes=[Change()]).speedup == 1
    assert ops.Op(op.to_dict()).simulate().predicted_cycles == base.predicted_cycles
    for memory in ("height", "width", "block"):
        try:
            sharded = op.simulate(changes=[Change(memory=memory)])
        except npe.InputError:
            continue
        assert dram_bytes(sharded)[1] == 0
        assert sharded.speedup_range[0] <= sharded.speedup <= sharded.speedup_range[1]


@pytest.mark.parametrize(
    "make",
    [
        lambda **keys: ops.add([8192, 10240], [8192, 10240], **keys),
        lambda **keys: ops.matmul([4096, 8192], [8192, 4096], device="P150", **keys),
    ],
)
def test_a_long_op_is_extrapolated_and_says_so(make):
    short, whole = (make(extrapolate=wanted).simulate(findings=wanted) for wanted in (True, False))
    assert (codes(short), codes(whole)) == (["extrapolated"], [])
    assert short.predicted_cycles == pytest.approx(whole.predicted_cycles, rel=0.02)
    assert short.transfer_bytes == pytest.approx(whole.transfer_bytes, rel=0.002)
    assert short.dram_util_pct == pytest.approx(whole.dram_util_pct, rel=0.03)
    assert short.bottleneck.kind == whole.bottleneck.kind
    assert sum(share.cycles for share in short.findings.critical_path) == short.predicted_cycles
    assert short.congestion_free_cycles <= short.predicted_cycles


def test_a_program_can_use_a_tensors_pages():
    program = npe.Program("SIMULATOR_WORMHOLE_B0")
    in_l1 = program.tensor(ops.Tensor([64, 64], "bfloat8_b", memory="l1"))
    assert (in_l1.pages, in_l1.page_bytes) == (4, 1088)
    assert [in_l1.page(i) for i in range(3)] == [(1, 4), (4, 4), (3, 8)]  # As ttnn placed them.
    assert program.tensor(ops.Tensor([32, 512])).page(13) == npe.Bank(1)
    sharded = program.tensor(ops.Tensor([64, 128], memory={"layout": "block", "grid": [2, 2]}))
    assert sharded.page(6) == (1, 1)


def test_hardware_that_the_device_lacks_is_named():
    square = [320, 256], [256, 256]
    assert codes(ops.matmul(*square, device="N300", core_grid=[8, 8]).simulate()) == []
    assert codes(ops.matmul(*square, device="N300", compute_grid=[8, 10]).simulate()) == [
        "larger-device"
    ]
    for links, named in ((2, False), (4, True)):
        op = ops.all_gather([256, 256], dim=1, device="T3K", links=links)
        assert ("larger-device" in codes(op.simulate())) == named


def test_a_minimal_matmul_is_tuned_too():
    ranked = ops.Op(
        {
            "format": "npe-op",
            "version": 1,
            "op": "minimal_matmul",
            "inputs": [{"shape": [32, 768]}, {"shape": [768, 768]}],
        }
    ).tune(change_layouts=False, listed=24)
    assert "ttnn.matmul(" in ranked[0].code
    assert "\nconfig = ttnn.MinimalMatmulConfig(" in ranked[-1].code


def test_advice_names_a_better_config():
    op = ops.matmul([12, 32, 64], [12, 64, 32], device="P150")
    advice = op.simulate(findings=True).findings.advice
    assert any("--config-kind reuse" in one.flags for one in advice)
