"""How a trace's events become transfers and waits."""

import npe
import pytest
from helpers import barrier, call, codes, multicast, only_op, reader, save, zone


def transfers_of(op):
    rows = op.transfers[["kind", "noc", "src_x", "src_y", "dst_x", "dst_y", "bytes"]].tolist()
    return [(npe.TRANSFER_KINDS[kind], *rest) for kind, *rest in rows]


def test_every_kind_of_transfer_reaches_its_endpoint(tmp_path):
    records = [
        call(0, "READ", (0, 1), 2048),
        call(100, "WRITE_", (2, 2), 64, noc=1),
        multicast(200, (2, 2), (3, 3)),
        call(300, "READ_SET_STATE", (5, 2), 512),
        call(350, "READ_SET_STATE", (5, 3), 0, noc=1),
        call(400, "READ_WITH_STATE"),
        call(500, "READ_WITH_STATE_AND_TRID"),
        call(600, "READ_WITH_STATE", size=96, noc=1),
        call(700, "WRITE_SET_STATE", (3, 1), 256),
        call(800, "WRITE_WITH_STATE"),
        call(900, "WRITE_WITH_TRID", (4, 1), 128),
        call(1000, "WRITE_WITH_TRID_SET_STATE", (6, 1)),
        call(1100, "WRITE_WITH_TRID_WITH_STATE", (0, 0), 32),
        call(1200, "WRITE_INLINE", (7, 1)),
        call(1300, "SEMAPHORE_INC", (8, 1)),
        call(1400, "SEMAPHORE_SET_REMOTE", (9, 1), 32),
        call(1500, "SEMAPHORE_SET_MULTICAST", (2, 2), 32),
        call(1600, "FULL_BARRIER"),
    ]
    op = only_op(save(tmp_path, records))
    assert transfers_of(op) == [
        ("read", 0, 0, 1, 1, 1, 2048),
        ("write", 1, 1, 1, 2, 2, 64),
        ("multicast", 0, 1, 1, 2, 2, 1024),
        ("read", 0, 5, 2, 1, 1, 512),
        ("read", 0, 5, 2, 1, 1, 512),
        ("read", 1, 5, 3, 1, 1, 96),
        ("write", 0, 1, 1, 3, 1, 256),
        ("write", 0, 1, 1, 4, 1, 128),
        ("write", 0, 1, 1, 6, 1, 32),
        ("write", 0, 1, 1, 7, 1, 4),
        ("write", 0, 1, 1, 8, 1, 4),
        ("write", 0, 1, 1, 9, 1, 4),
        ("multicast", 0, 1, 1, 2, 2, 4),
    ]
    assert set(codes(op)) <= {"prediction-far-off"}  # The timestamps are made up.


def test_state_belongs_to_one_processor(tmp_path):
    other = {"proc": "BRISC"}
    records = [
        call(0, "READ_SET_STATE", (0, 1), 64),
        call(10, "READ_SET_STATE", (5, 5), 128, **other),
        call(100, "READ_WITH_STATE"),
        call(110, "READ_WITH_STATE", **other),
    ]
    op = only_op(save(tmp_path, records))
    assert transfers_of(op) == [("read", 0, 5, 5, 1, 1, 128), ("read", 0, 0, 1, 1, 1, 64)]


def test_a_transaction_barrier_waits_only_for_its_own_reads(tmp_path):
    def end_with(wait):
        records = [
            call(0, "READ_SET_TRID"),
            call(10, "READ", (2, 1), 64),
            call(70, "READ_SET_TRID"),
            call(80, "READ", (0, 1), 64_000),
            call(140, wait),
            call(150, "SEMAPHORE_SET"),
        ]
        return only_op(save(tmp_path, records)).processors[0].predicted_end

    assert end_with("READ_BARRIER_WITH_TRID") < 300
    assert end_with("FULL_BARRIER") > 64_000 / 24


def test_a_flush_waits_for_departure_and_a_barrier_for_the_acknowledgement(tmp_path):
    def end_with(*waits):
        records = [call(0, "WRITE_", (2, 2), 4096), *waits, call(9000, "SEMAPHORE_SET")]
        return only_op(save(tmp_path, records)).processors[0].predicted_end

    flushed, acknowledged = end_with(call(60, "WRITE_FLUSH")), end_with(*barrier(60, 9000, "WRITE"))
    assert 60 + 129 < flushed < 60 + 129 + 70
    assert 60 + 129 + 22 * 9 < acknowledged < 60 + 129 + 22 * 9 + 50


@pytest.mark.parametrize("recorded_end", [1500, 50_000])
def test_a_semaphore_wait_ends_with_its_signal(tmp_path, recorded_end):
    waiter = {"core": (2, 1)}
    records = [
        *zone("NCRISC-KERNEL", 0, 1060),
        call(1000, "SEMAPHORE_INC", (2, 1)),
        *zone("NCRISC-KERNEL", 0, recorded_end, **waiter),
        call(10, "SEMAPHORE_WAIT", **waiter),
    ]
    # The call takes 60 cycles, one hop 20, and waking 98.
    assert only_op(save(tmp_path, records)).processors[1].predicted_end == 1000 + 60 + 20 + 98


def test_an_unmatched_semaphore_keeps_its_recorded_length(tmp_path):
    op = only_op(save(tmp_path, [*zone("NCRISC-KERNEL", 0, 7000), call(10, "SEMAPHORE_WAIT")]))
    assert (op.predicted_cycles, op.kept_cycles, codes(op)) == (7000, 7000, ["semaphore-unmatched"])


def test_nested_zones_split_their_time(tmp_path):
    records = [*reader(), *zone("load", 40, 570), *zone("inner", 570, 590)]
    op = only_op(save(tmp_path, records))
    zones = {zone.name: zone for zone in op.zones}
    assert [zones[name].measured_cycles for name in ("NCRISC-KERNEL", "load", "inner")] == [
        600,
        530,
        20,
    ]
    assert (zones["inner"].computing_cycles, zones["load"].issuing_cycles) == (20, 100)
    assert zones["load"].waiting_cycles == op.processors[0].waiting_cycles > 200
    assert zones["NCRISC-KERNEL"].predicted_cycles == op.predicted_cycles


def test_recorded_replay_starts_transfers_at_their_timestamps(tmp_path):
    records = [
        call(0, "READ", (0, 1), 64),
        *barrier(60, 5000),
        call(5100, "READ", (0, 1), 64),
        *barrier(5160, 5600),
    ]
    file = save(tmp_path, records)
    recorded = only_op(file, replay="recorded")
    assert (recorded.waits, recorded.transfers["start"].tolist()) == ("recorded", [0, 5100])
    assert only_op(file).transfers["start"][1] < 700


def test_link_statistics_follow_from_the_flits(tmp_path):
    op = only_op(save(tmp_path, reader()))
    busiest = op.links[0]
    assert (busiest.name, busiest.contended_cycles) == ("NOC0 (0,1) east", 0)
    assert busiest.util_pct == pytest.approx(100 * 65 / op.predicted_cycles, abs=1e-3)
    assert op.link_util(0, "east")[1, 0] == busiest.util_pct
    assert [c.read_bytes for c in op.dram_channels] == [0, 2048] + [0] * 10
    assert op.transfer_delay.max_cycles <= 2
