import json

import npe
import op_traffic
import pytest
from npe import Change, ops
from test_ops import dram_bytes

TILE = 2048
CHUNKS = {"compute_with_storage_grid_size": [8, 8], "q_chunk_size": 64, "k_chunk_size": 64}
CACHE = [4, 2, 1024, 64]


def prefill(tokens=256, **keys):
    q = [1, 1, tokens, 64]
    return ops.scaled_dot_product_attention(q, q, q, **{"program_config": CHUNKS} | keys)


def decode(*positions, **keys):
    config = CHUNKS | {"k_chunk_size": 128}
    return ops.scaled_dot_product_attention_decode(
        [1, 4, 8, 64], CACHE, CACHE, cur_pos=list(positions), program_config=config, **keys
    )


@pytest.mark.parametrize(
    "names", ["*sdpa_*", "nlp_*", "split_query*", "rotary_*", "*update_cache*", "*_norm_[bw][li]*"]
)
def test_they_issue_what_ttnns_kernels_issue(data, names):
    folders = sorted((data.parent / "model-ops").glob(names))
    assert folders
    found = [op_traffic.differences(folder, op_traffic.TOLERANCE) for folder in folders]
    assert found == [[]] * len(folders)


@pytest.mark.parametrize(
    ("make", "read_tiles", "written_tiles"),
    [
        # Q has 4 chunks of 4 tiles. They see 1, 2, 3 and 4 chunks of K, and as many of V.
        (prefill, 16 + 2 * 10 * 4, 16),
        # Without the causal mask, one core reads K and V, and passes them on to the other three.
        (lambda: prefill(is_causal=False), 16 + 2 * 16, 16),
        # With a window of one chunk, each sees its own chunk and the one before.
        (lambda: prefill(sliding_window_size=64), 16 + 2 * 7 * 4, 16),
        (lambda: ops.nlp_create_qkv_heads([1, 1, 64, 512], num_heads=4, num_kv_heads=2), 32, 32),
        (lambda: ops.nlp_concat_heads([1, 4, 64, 64]), 16, 16),
        # Only the 2 heads x 2 x 2 new tiles move, whatever the cache's size.
        (lambda: ops.fill_cache(CACHE, [1, 2, 64, 64], batch_idx=1), 8, 8),
    ],
)
def test_dram_traffic_by_hand(make, read_tiles, written_tiles):
    assert dram_bytes(make().simulate()) == (read_tiles * TILE, written_tiles * TILE)


def test_a_decode_reads_each_users_cache_up_to_the_chunk_of_its_position():
    def read(*positions):
        return dram_bytes(decode(*positions).simulate())[0]

    chunk_of_both_heads = 2 * 2 * (4 * 2) * TILE  # K and V.
    assert read(127, 127, 127, 127) == read(0, 0, 0, 0)
    assert read(128, 127, 127, 127) - read(0, 0, 0, 0) == pytest.approx(
        chunk_of_both_heads,
        abs=2 * 2 * TILE,  # A further core of each head reads Q too.
    )
    assert read(*[1023] * 4) >= 4 * 8 * chunk_of_both_heads


def test_a_decodes_time_grows_with_its_context():
    times = [decode(*[position] * 4).estimate().time_ns for position in (100, 500, 1000)]
    assert times == sorted(set(times))


def test_chunks_are_a_what_if():
    op = prefill(1024)
    changed = op.changed(Change(config={"q_chunk_size": 128}))
    assert changed == prefill(1024, program_config=CHUNKS | {"q_chunk_size": 128})
    assert dram_bytes(changed.simulate())[0] < dram_bytes(op.simulate())[0]


def test_a_mask_is_scaled_by_an_op_of_its_own():
    op = prefill(is_causal=False, attn_mask=[1, 1, 256, 256])
    assert [part.function for part in op.device_ops] == ["multiply", op.function]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: prefill(attn_mask=[1, 1, 256, 256]), "is_causal=False"),
        (
            lambda: prefill(is_causal=False, attn_mask=ops.Tensor([1, 1, 256, 256], memory="l1")),
            "mask must be in DRAM",
        ),
        (lambda: decode(), "position"),
        (
            lambda: ops.nlp_create_qkv_heads(
                ops.Tensor([1, 1, 256, 256], memory="block"), num_heads=8, num_kv_heads=0
            ),
            "sharded by block",
        ),
        (lambda: ops.rotary_embedding([1, 1, 64, 64], *[[1, 1, 32, 64]] * 2), "row for each token"),
        (lambda: ops.fill_cache(CACHE, [1, 2, 64, 64], batch_idx=4), "one of the cache's batches"),
        (
            lambda: ops.scaled_dot_product_attention_decode(
                [1, 1, 2, 64], *[[1, 1, 1024, 64]] * 2, cur_pos=[7], device="P150"
            ),
            "at most 64 cores",
        ),
        (
            lambda: ops.nlp_create_qkv_heads_decode([1, 1, 8, 320], num_heads=1, num_kv_heads=2),
            "at least num_kv_heads",
        ),
    ],
)
def test_what_it_cannot_be_names_the_cause(make, cause):
    with pytest.raises(npe.InputError, match=cause):
        make()


@pytest.mark.parametrize("make", [prefill, lambda: decode(5, 6, 7, 300)])
def test_it_is_saved_whole(make, tmp_path):
    make().save(tmp_path / "op.json")
    assert ops.Op(json.loads((tmp_path / "op.json").read_text())).estimate().cycles == (
        make().estimate().cycles
    )


def test_a_reports_decode_needs_its_position(data):
    report = data.parent / "models" / "layers" / "llama8b_decode_b32_wh.csv"
    (row,) = npe.analyze(report, names="*Sdpa*").unmodelled
    assert "--position" in row.reason
    near, far = (npe.analyze(report, names="*Sdpa*", position=at).ops[0] for at in (5, 63))
    assert far.predicted_cycles > near.predicted_cycles
    (row,) = npe.analyze(report, names="*Sdpa*", position=64).unmodelled  # Its cache ends there.
    assert "position" in row.reason


@pytest.mark.parametrize(
    "make",
    [
        lambda: ops.nlp_create_qkv_heads([1, 1, 64, 512], num_heads=4, num_kv_heads=2),
        lambda: ops.Op(ops.relu([64, 64]).to_dict() | {"output": {"input": 0}}),
    ],
)
def test_several_outputs_or_one_in_place_can_be_tuned_and_planned(make, cli, tmp_path):
    make().save(tmp_path / "op.json")
    assert "memory_config" in cli("optimize", "op.json").stdout
    assert "Times are predicted." in cli("plan", "op.json").stdout
