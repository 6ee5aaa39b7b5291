import csv
import json

import images_against_ttnn
import npe
import op_traffic
import pytest
from npe import Change, ops
from npe._calibration.conv_sweep import conv_op_document
from npe._calibration.silicon import Cells
from test_ops import dram_bytes

TILE = 2048
IMAGE = 32 * 32 * 64 * 2
HEIGHT = {"layout": "height", "core_ranges": [[0, 0, 7, 0]], "shard_shape": [128, 64]}
BLOCK = {"layout": "block", "core_ranges": [[0, 0, 1, 3]], "shard_shape": [256, 32]}
CONV = {
    **{"batch_size": 1, "input_height": 32, "input_width": 32},
    **{"in_channels": 64, "out_channels": 64},
    **{"kernel_size": [3, 3], "stride": [1, 1], "padding": [1, 1]},
}
POOL = {
    **{"batch_size": 1, "input_h": 32, "input_w": 32, "channels": 64},
    **{"kernel_size": [3, 3], "stride": [2, 2], "padding": [1, 1]},
}
PATCHES = {"kernel_size": [2, 2], "stride": [2, 2], "padding": [0, 0]}
TWO_SLICES = {"slice_type": "dram_height", "num_slices": 2}


def rows(*shape, memory="dram"):
    return ops.Tensor(shape, layout="row_major", memory=memory)


def conv(memory=HEIGHT, weights=(64, 64, 3, 3), **keywords):
    return ops.conv2d(rows(1, 32, 32, 64, memory=memory), list(weights), **CONV | keywords)


def pool(**keywords):
    return ops.max_pool2d(rows(1, 1, 1024, 64, memory=HEIGHT), **POOL | keywords)


@pytest.mark.parametrize(
    "name", ["conv2d_3x3_block", "conv2d_3x3_height", "max_pool2d", "upsample", "group_norm"]
)
def test_it_issues_what_ttnns_kernels_issue(data, name):
    assert op_traffic.differences(data.parent / "model-ops" / name) == []


@pytest.mark.parametrize(
    ("make", "read", "written"),
    [
        # One core reads the 9 x 2 x 2 tiles of weights and 2 of bias, and multicasts them.
        (lambda: conv(bias_tensor=[1, 1, 1, 64]), 38 * TILE, 0),
        # Blocks of a shard that is split by height keep the weights.
        (lambda: conv(conv_config={"act_block_h_override": 32}), 36 * TILE, 0),
        # In block shards, each of the 4 blocks reads them again.
        (lambda: conv(BLOCK, conv_config={"act_block_h_override": 64}), 4 * 36 * TILE, 0),
        # Each slice needs 17 rows, but fills all 16 shards of 64 pixels. It also reads the weights.
        (
            lambda: conv("dram", slice_config=TWO_SLICES, conv_config={"shard_layout": "height"}),
            2 * (16 * 64 * 128 + 36 * TILE),
            IMAGE,
        ),
        (lambda: ops.fold([1, 32, 32, 64], 4, 2), IMAGE, IMAGE),
        (lambda: ops.upsample(rows(1, 32, 32, 64), [2, 3]), IMAGE, 6 * IMAGE),
        # Each of 400 points reads its 4 neighbours. The output follows the grid into L1.
        (
            lambda: ops.grid_sample(rows(1, 32, 32, 64), rows(1, 20, 20, 2, memory="l1")),
            400 * 4 * 128,
            0,
        ),
        # One sweep each finds the mean, the variance and the result, which also reads the output.
        (lambda: ops.group_norm([1, 1, 1024, 64], num_groups=2, inplace=False), 4 * IMAGE, IMAGE),
    ],
)
def test_its_dram_traffic_by_hand(make, read, written):
    assert dram_bytes(make().simulate()) == (read, written)


def test_a_halo_holds_the_padded_rows_under_its_cores_windows():
    halo, *_, convolution = conv().device_ops
    # A core makes 4 rows of the output, from 6 rows of 34 pixels.
    assert halo.outputs[0].memory["shard_shape"] == [6 * 34, 64]
    assert convolution.outputs[0].shape == [1, 1, 1024, 64]
    # With a stride of 2, it makes 2 rows, and their last windows end on the last true pixel.
    assert pool().device_ops[0].outputs[0].memory["shard_shape"] == [5 * 34 - 1, 64]


@pytest.mark.parametrize(
    ("memory", "change"),
    [
        (BLOCK, Change(dtype="bfloat8_b")),
        (BLOCK, Change(fidelity="LoFi")),
        (BLOCK, Change(memory="height")),
        (HEIGHT, Change(core_grid=(8, 4))),
    ],
)
def test_what_ifs_apply_to_the_call_and_to_its_device_op(memory, change):
    call = conv(memory)
    for op in (call, ops.Op(call.device_ops[-1].to_dict())):
        assert op.estimate(change).time_ns < op.estimate().time_ns


def test_double_buffers_hide_the_reads_and_take_l1():
    def estimate(doubles):
        buffers = {f"enable_{name}_double_buffer": doubles for name in ("act", "weights")}
        return conv(BLOCK, conv_config=buffers).device_ops[-1].estimate()

    single, double = estimate(False), estimate(True)
    assert double.time_ns < single.time_ns
    assert double.l1_bytes > single.l1_bytes


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: conv(stride=[0, 1]), "stride must be 1 to"),
        (lambda: conv(input_height=31), "the input must be"),
        (lambda: conv(weights=(64, 32, 3, 3)), "the weights must be"),
        (lambda: conv(groups=3), "multiples of groups"),
        (lambda: conv(conv_config={"act_block_h_override": 40}), "multiple of 32"),
        (lambda: conv(BLOCK, conv_config={"enable_activation_reuse": True}), "height sharding"),
        (lambda: conv().device_ops[0].changed(Change(memory="dram")), "sharded alike in L1"),
        (lambda: pool(padding=[2, 2]), "half"),
        (lambda: ops.upsample(rows(1, 8, 8, 32), 0), "above 0"),
        (lambda: ops.group_norm([1, 1, 64, 64], num_groups=3, inplace=False), "num_groups"),
        (lambda: ops.grid_sample(rows(1, 8, 8, 32), rows(1, 4, 4, 2), mode="nearest"), "no model"),
    ],
)
def test_what_cannot_be_names_the_cause(make, cause):
    with pytest.raises(npe.InputError, match=cause):
        make().simulate()


def test_tt_metals_own_timings_of_conv2d(data):
    path = data.parent / "models" / "sweeps" / "conv2d.csv"
    header, *lines = csv.reader(path.read_text().splitlines())
    assert lines
    for line in lines:
        op = ops.Op(conv_op_document(Cells(path, 1, header, line)))
        assert op.estimate().time_ns == pytest.approx(1000 * float(line[-1]), rel=0.25)


def call_of(function, shape, memory, layout="row_major", **keywords):
    image = {"shape": shape, "dtype": "bfloat16", "layout": layout, "memory": memory}
    tensors = {"input_tensor": image}
    if function == "conv2d":
        shape = [64, 64, *keywords["kernel_size"]]
        tensors["weight_tensor"] = {"shape": shape, "dtype": "bfloat16", "layout": "row_major"}
    return {"function": function, "tensors": tensors, "keywords": keywords}


FLAT, SQUARE = [1, 1, 1024, 64], [1, 32, 32, 64]
CALLS = [
    call_of("conv2d", FLAT, "l1", "tile", **CONV),
    call_of("conv2d", FLAT, BLOCK, **CONV, conv_config={"activation": "relu"}),
    call_of("conv2d", FLAT, HEIGHT, **CONV | {"kernel_size": [1, 1], "padding": [0, 0]}),
    call_of("conv2d", SQUARE, "dram", **CONV, slice_config=TWO_SLICES),
    call_of("conv2d", SQUARE, "dram", **CONV | PATCHES),
    call_of("conv2d", FLAT, HEIGHT, **CONV | PATCHES),
    call_of("max_pool2d", FLAT, HEIGHT, **POOL, dilation=[1, 1]),
    call_of("avg_pool2d", FLAT, "dram", "tile", **POOL, ceil_mode=True),
    call_of("upsample", SQUARE, HEIGHT, scale_factor=2, mode="bilinear"),
    call_of("group_norm", FLAT, "dram", "tile", num_groups=8, inplace=False),
]


def test_a_call_is_the_device_ops_that_ttnn_launches(ttnn_python, command, tmp_path):
    words = ["--out", "graph.json", "--findings", 0, "--", ttnn_python, images_against_ttnn.RUNNER]
    done = command("npe", "predict", *words, input=json.dumps(CALLS))
    theirs = images_against_ttnn.theirs_of(done.stdout + done.stderr)
    assert [images_against_ttnn.ours_of(call, "N150") for call in CALLS] == theirs

    run = npe.OpSet(tmp_path / "graph.json")
    captured = {call: distinct.op for distinct in run.ops for call in distinct.calls}
    launched = [captured[call].estimate().time_ns for call in range(len(run.calls))]
    planned = [
        op.estimate().time_ns
        for call in CALLS
        for op in images_against_ttnn.op_of(call, device="N150", traced=True).device_ops
    ]
    assert planned == pytest.approx(launched, rel=0.01)
