import json

import npe
import op_traffic
import pytest
from npe import Change, ops
from test_ops import dram_bytes

TILE = 2048
EIGHT_SHARDS = {"layout": "height", "grid": [8, 1]}


def rows(*shape):
    return ops.Tensor(shape, layout="row_major")


def functions(op):
    return " ".join(part.function for part in op.device_ops)


@pytest.mark.parametrize(
    "names", ["reshape", "permute*", "pad*", "sum_*", "mean_*", "*tilize_with_*"]
)
def test_they_issue_what_ttnns_kernels_issue(data, names):
    folders = sorted((data.parent / "model-ops").glob(names))
    assert folders
    assert [op_traffic.differences(folder) for folder in folders] == [[]] * len(folders)


@pytest.mark.parametrize(
    ("make", "read", "written"),
    [
        # Each of 2 tiles takes rows from both tiles of the input, after a map of 64 x 16 bytes.
        (lambda: ops.reshape([32, 64], [64, 32]), 2 * (1024 + 2 * TILE), 2 * TILE),
        # Rows of 12 bytes are read as 128, and rows of 84 bytes are written as 96.
        (lambda: ops.reshape(rows(14, 6), [2, -1]), 14 * 128, 2 * 96),
        # Only the 3 x 8 x 32 elements are read. Each of 8 tiles is written whole, with its padding.
        (lambda: ops.permute([1, 3, 8, 32], [0, 2, 3, 1]), 3 * 8 * 64, 8 * TILE),
        # Of 2 x 3 tiles, 4 lie on the right or the bottom edge.
        (lambda: ops.fill_implicit_tile_padding([40, 70], 0), 4 * TILE, 4 * TILE),
        # Each of the 6 tiles of the output is read from its source.
        (lambda: ops.repeat([32, 64], [3, 1]), 6 * TILE, 6 * TILE),
        # Every second of 8 rows is read whole, and half of it is written.
        (lambda: ops.slice(rows(8, 64), [0, 0], [8, 64], [2, 2]), 4 * 128, 4 * 64),
        # 20 slices of one tile each give a row of 32 float32, and a second op adds those up.
        (lambda: ops.sum([640, 32], 0, True), 20 * (TILE + 128), 20 * 128 + TILE),
        (lambda: ops.cumsum([3, 1, 32, 64], 0), 6 * TILE, 6 * TILE),
        # Each batch gives one page of 4 indices.
        (lambda: ops.argmax(rows(3, 4, 2048), -1), 3 * 4 * 4096, 3 * 16),
        # Eight cores share each of 2 rows of tiles. Each gives a tile of values and of indices.
        (lambda: ops.topk([64, 1024], 32), 64 * TILE, 4 * TILE),
        (lambda: ops.concat([[32, 20], [32, 20]], 1), 2 * TILE, 2 * TILE),
        (lambda: ops.tilize(rows(64, 96), use_low_perf=True), 6 * TILE, 6 * TILE),
    ],
)
def test_dram_traffic_by_hand(make, read, written):
    assert dram_bytes(make().simulate()) == (read, written)


def test_a_view_takes_no_time_until_it_must_move():
    view = ops.reshape([4, 64, 128], [256, 128])
    assert view.estimate().time_ns == 0
    assert ops.permute([1, 1, 64, 64], [1, 0, 2, 3]).estimate().time_ns == 0
    assert view.estimate(Change(memory="l1", tensors=["out"])).time_ns > 0


def test_a_change_chooses_the_device_ops_again():
    total = ops.sum([1, 8, 64, 64], 1, True)
    assert functions(total) == "fast_reduce_nc"
    assert functions(total.changed(Change(dtype="float32"))) == "transpose reduce transpose"
    # Two columns of tiles are cut into slices only while that gives each a further core.
    tall = ops.max([2048, 64], 0, True)
    assert functions(tall) == "reduce reduce"
    assert functions(tall.changed(Change(core_grid=(3, 1)))) == "reduce"


def test_a_transposes_shards_follow_its_sides():
    turned = ops.transpose(ops.Tensor([1, 1, 256, 128], memory=EIGHT_SHARDS), 2, 3).outputs[0]
    assert (turned.memory["layout"], turned.memory["shard_shape"]) == ("width", [128, 32])
    # A shard of 32 x 64 would become one of 16 x 128, which is no whole tile.
    split = ops.transpose(ops.Tensor([1, 2, 128, 64], memory=EIGHT_SHARDS), 2, 3).outputs[0]
    assert split.memory == {"buffer": "l1", "layout": "interleaved"}


def test_tiles_whose_rows_lie_on_other_cores_cross_the_noc():
    narrow = ops.Tensor([32, 768], layout="row_major", memory={"layout": "width", "grid": [4, 1]})
    # Its 24 tiles are read as rows from 4 cores, and written to 24.
    assert ops.tilize(narrow, memory={"layout": "width"}).simulate().transfer_bytes == 48 * TILE


def test_a_wide_tilize_gives_each_core_a_square():
    # Squares of 1 or 2 tiles would need all 64 cores or more. Those of 3 need 43, which each read
    # 32 rows and write their tiles.
    assert len(ops.tilize(rows(32, 4096)).simulate().transfers) == 43 * 32 + 128


def test_a_permutation_that_mostly_pads_is_sampled():
    result = ops.permute([2, 1, 1472, 916], [0, 2, 1, 3]).simulate()
    assert "extrapolated" in [warning.code for warning in result.warnings]
    assert dram_bytes(result)[1] == pytest.approx(2 * 1472 * 29 * TILE, rel=0.05)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ops.reshape([32, 64], [5, -1]), "different numbers of elements"),
        (lambda: ops.reshape([32, 64], [0, -1]), "sides are 1 to"),
        (lambda: ops.pad([32, 64], [[32, 0], [0, 0]], 0), "cannot be padded at the front"),
        (lambda: ops.repeat([32, 64], [0, 1]), "at least 1"),
        (lambda: ops.slice([32, 64], [0, 0], [32, 64], [0, 1]), "at least 1"),
        (lambda: ops.split([32, 64], [32, 16], 1), "must add up"),
        (lambda: ops.sum([32, 64], [1, -1]), "named twice"),
        (lambda: ops.cumsum(rows(32, 64), 0), "need tiles"),
        (lambda: ops.argmax([32, 64]), "needs one"),
        (lambda: ops.topk([32, 64], 65), "1 to the size"),
        (lambda: ops.topk([32, 16032], 32, device="P150"), "no model"),
    ],
)
def test_what_cannot_be_names_the_cause(make, cause):
    with pytest.raises(npe.InputError, match=cause):
        make().simulate()


# Each is a function, its input's shape, type and layout, and its further arguments.
CALLS = [
    ("reshape", [1, 1, 80, 128], "bfloat8_b", "tile", [[1, 4, 20, 128]]),
    ("permute", [2, 3, 2, 40, 64], "bfloat16", "tile", [[0, 4, 2, 1, 3]]),
    ("pad", [1, 2, 60, 100], "bfloat16", "tile", [[[0, 0], [0, 1], [0, 40], [0, 0]], 0]),
    ("repeat", [1, 2, 6, 100], "bfloat16", "row_major", [[2, 1, 3, 2]]),
    ("slice", [1, 2, 64, 64], "bfloat16", "tile", [[0, 0, 0, 0], [1, 2, 64, 64], [1, 1, 2, 2]]),
    ("sum", [2, 4, 64, 128], "bfloat16", "tile", [[1, 3]]),
    ("min", [1, 1, 2048, 64], "bfloat16", "tile", [2]),
    ("cumsum", [2, 4, 64, 64], "bfloat16", "tile", [1]),
    ("argmax", [1, 1, 32, 1024], "bfloat16", "row_major", [-1]),
    ("topk", [1, 1, 256, 128], "bfloat16", "tile", [8, 2]),
]
SCRIPT = """
import json, sys, ttnn
device = ttnn.open_device(device_id=0)
for function, shape, dtype, layout, arguments in json.loads(sys.argv[1]):
    kinds = getattr(ttnn, dtype), getattr(ttnn, layout.upper() + "_LAYOUT")
    tensor = ttnn.allocate_tensor_on_device(ttnn.Shape(shape), *kinds, device)
    getattr(ttnn, function)(tensor, *arguments)
"""


def test_a_call_takes_as_long_as_the_device_ops_that_ttnn_launches(ttnn_python, command, tmp_path):
    words = [ttnn_python, "-c", SCRIPT, json.dumps(CALLS)]
    command("npe", "predict", "--out", "graph.json", "--", *words)
    run = npe.OpSet(tmp_path / "graph.json")
    captured = {call: distinct.op for distinct in run.ops for call in distinct.calls}
    launched = [captured[call] for call in range(len(run.calls))]
    planned = []
    for function, shape, dtype, layout, arguments in CALLS:
        tensor = ops.Tensor(shape, dtype, layout)
        planned += getattr(ops, function)(tensor, *arguments, traced=True).device_ops
    assert [op.function for op in planned] == [op.function for op in launched]
    times = [[op.estimate().time_ns for op in one] for one in (planned, launched)]
    assert times[0] == pytest.approx(times[1], rel=0.01)
