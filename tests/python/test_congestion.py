"""Crowded links, rival multicasts, and the verdicts on them."""

import npe
import pytest
from helpers import dram_readers, grid

HEADER = "Transaction Size (bytes),Number of Transactions,Memory type,Mechanism,Pattern,Same axis,"
HEADER += "Stateful,Loopback,Number of subordinates,NoC Index,Latency (cycles)"


def test_reads_between_all_cores_stall_each_other():
    """Silicon takes 35,781 cycles for this row."""
    shared, private = npe.bench(
        "all-from-all", grid=8, count=4, bytes=128, shared_buffer_flits=[45, 1000]
    )
    assert shared.cycles == pytest.approx(35_781, rel=0.3)
    assert private.cycles < 0.6 * shared.cycles


def test_only_rival_multicasts_have_a_range():
    options = {"mechanism": "multicast", "count": 1, "bytes": 64}
    (rivals,), (alone,) = npe.bench("row-to-row", **options), npe.bench("one-to-row", **options)
    least, most = rivals.cycles_range
    assert least < rivals.cycles < most
    assert least < 2_614 < most  # On silicon.
    assert rivals.result.range_ns[0] <= rivals.result.predicted_cycles <= rivals.result.range_ns[1]
    assert (alone.cycles_range, alone.result.range_ns) == (None, None)


@pytest.mark.parametrize(
    ("pattern", "kind", "faster"),
    [
        ("dram-all-from-all", "link", {"flit_bytes": 64}),
        ("dram-one-from-one", "dram", {"dram_bytes_per_cycle": 45}),
        ("one-to-one", "endpoint", {"flit_bytes": 64}),
    ],
)
def test_doubling_what_a_verdict_names_gains(pattern, kind, faster):
    (point,), (doubled,) = npe.bench(pattern), npe.bench(pattern, **faster)
    assert (point.result.bottleneck.kind, point.result.bottleneck.binds_alone) == (kind, True)
    assert point.cycles / doubled.cycles > 1.05


def test_wider_flits_widen_the_ports_unless_those_are_given():
    def cycles(**constants):
        return npe.bench("one-to-one", bytes=8192, count=64, **constants)[0].cycles

    assert cycles() / cycles(flit_bytes=64) == pytest.approx(2, rel=0.03)
    narrow = cycles(flit_bytes=64, l1_noc0_bytes_per_cycle=16)
    assert narrow == pytest.approx(64 * 8192 / 16, rel=0.02)


def test_two_resources_that_bind_together_are_both_named():
    """A call takes 22.4 cycles, and its 21 flits as long."""
    (point,) = npe.bench("one-to-one", bytes=640, count=1000)
    assert set(point.row()["bottleneck"].split(" + ")) == {"issue", "endpoint"}
    program = npe.Program("N150")
    kernel = program.kernel((0, 0))
    with kernel.repeat(1000):
        kernel.write((1, 1), 640)
    neck = program.simulate().bottleneck
    assert (neck.kind, neck.binds_alone) == ("issue", False)
    assert neck.also_kind in ("link", "endpoint")


def test_dram_that_waits_for_crowded_links_is_not_blamed():
    assert dram_readers(grid(8, 8), 16, 2048).simulate().bottleneck.kind == "link"


def test_tables_are_known_by_their_columns(tmp_path):
    tests = {
        "columns": "L1,multicast,column_to_column,True,False,True,8",
        "reads": "DRAM Sharded,unicast,all_from_all,False,False,False,0",
        "writes": "DRAM Sharded,unicast,all_to_all,False,False,False,0",
        "unknown": "L1,unicast,zigzag,True,False,False,8",
    }
    for name, cells in tests.items():
        (tmp_path / f"{name}.csv").write_text(f"{HEADER}\n8192,8,{cells},0,1000\n")
    validation = npe.validate(tmp_path, device="wormhole_b0")
    cycles = {score.family: score.predicted_cycles for score in validation.scores}
    assert cycles.keys() == {"columns", "reads", "writes"}
    assert ["unknown.csv" in note for note in validation.notes] == [True]
    # Four of the 12 banks each serve six of the 64 cores, and half of the senders go in turn.
    assert min(cycles["reads"], cycles["writes"]) > 6 * 8 * 8192 / 24
    assert 4 * 8 * 257 < cycles["columns"] < 8 * 8 * 2 * 257
