import npe
import op_traffic
import pytest
from npe import ops
from test_ops import dram_bytes

TABLE = ops.Tensor([1000, 512], layout="row_major")


def indices(*shape, layout="row_major"):
    return ops.Tensor(shape, "uint32", layout)


def test_it_issues_what_ttnns_kernels_issue(data):
    assert op_traffic.differences(data.parent / "model-ops" / "embedding") == []


@pytest.mark.parametrize(
    ("make", "read", "written"),
    [
        # Each of 4 cores reads 32 indices of 4 bytes, and their rows of 1,024 bytes.
        (lambda: ops.embedding(indices(2, 64), TABLE, layout="tile"), 128 * 1028, 128 * 1024),
        # Each of 5 cores reads an aligned 32 bytes of indices, for its one row.
        (lambda: ops.embedding(indices(5), weight=TABLE), 5 * (32 + 1024), 5 * 1024),
        # Two cores take 16 and 3 rows, and each reads the indices' tile.
        (lambda: ops.embedding(indices(1, 19, layout="tile"), TABLE), 8192 + 19 * 1024, 19 * 1024),
        # Both cores keep the padding row, and only one reads another.
        (
            lambda: ops.embedding(indices(2).to_dict() | {"values": [7, 9]}, TABLE, padding_idx=7),
            2 * 32 + 3 * 1024,
            2 * 1024,
        ),
        # Four shards of 32 x 256 read their indices and their halves of the rows.
        (
            lambda: ops.embedding(
                indices(1, 64), TABLE, layout="tile", memory={"layout": "block", "grid": [2, 2]}
            ),
            4 * 128 + 64 * 1024,
            0,
        ),
    ],
)
def test_its_dram_traffic_by_hand(make, read, written):
    assert dram_bytes(make().simulate()) == (read, written)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ops.embedding(indices(32), [1000, 512]), "untilizes in an op of its own"),
        (lambda: ops.embedding(indices(33), TABLE, layout="tile"), "tilizes or typecasts"),
        (lambda: ops.embedding(indices(1).to_dict() | {"values": [1000]}, TABLE), "must be a row"),
    ],
)
def test_what_it_cannot_be_names_the_cause(make, cause):
    with pytest.raises(npe.InputError, match=cause):
        make()


def test_a_real_reports_rows(data):
    report = data / "ops-reports" / "more" / "bh_64_clip_encoder_1.csv"
    errors = [op.error_pct for op in npe.analyze(report, names="Embeddings*").ops]
    assert errors == [pytest.approx(0, abs=10)] * 2
