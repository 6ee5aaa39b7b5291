"""Damaged captures give a warning with a stable code, and the right value where there is one."""

import re

import npe
import pytest
from helpers import barrier, call, codes, multicast, only_op, reader, save, zone

KERNEL = zone("NCRISC-KERNEL", 0, 600)
OTHERS = [one for y in (2, 3, 4) for x in (2, 3) for one in reader((x, y))]
HOUR = 3_600_000_000_000


def shifted(records, cycles):
    return [one | {"timestamp": one["timestamp"] + cycles} for one in records]


DAMAGE = {
    "size-saturated": reader(size=8160),
    "zero-bytes": reader(size=0),
    "zone-unpaired": [*reader(), *zone("open", 20, None)],
    "barrier-unpaired": [*KERNEL, call(50, "READ", (0, 1), 64), call(150, "READ_BARRIER_START")],
    "processor-stops-early": [
        *reader((2, 2)),
        *zone("NCRISC-KERNEL", 0, None),
        call(50, "READ", (0, 1), 64),
    ],
    "stale-core": [*OTHERS, *shifted(reader((2, 5)), HOUR)],
    "clock-offset": [*OTHERS, *shifted(reader((7, 2)) + reader((7, 3)), 15 * 10**12)],
    "barrier-without-transfers": [*KERNEL, *barrier(100, 590)],
    "state-missing": [*reader(), call(20, "WRITE_WITH_STATE")],
    "multicast-as-unicasts": [
        *KERNEL,
        *(call(50, "WRITE_", (x, 2), 64) for x in (2, 3, 4)),
        *barrier(150, 400, "WRITE"),
    ],
    "unknown-event": [*reader(), call(20, "TELEPORT", (2, 2), 64)],
    "unknown-processor": [*reader(), *zone("work", 0, 100, proc="QUANTUM")],
    "several-programs": [*reader(), *shifted(reader(), 5000)],
}


@pytest.mark.parametrize("code", DAMAGE)
def test_each_damage_has_its_warning(tmp_path, code):
    op = only_op(save(tmp_path, DAMAGE[code]))
    assert [found for found in codes(op) if found != "prediction-far-off"] == [code]


def test_a_healthy_trace_has_none(tmp_path):
    assert codes(only_op(save(tmp_path, reader()))) == []


@pytest.mark.parametrize(("code", "transfers"), [("stale-core", 6), ("clock-offset", 8)])
def test_bad_clocks_do_not_count_as_time(tmp_path, code, transfers):
    op = only_op(save(tmp_path, DAMAGE[code]))
    assert (op.measured_cycles, op.transfer_count) == (600, transfers)


def test_the_true_size_can_be_stated(tmp_path):
    op = only_op(save(tmp_path, reader(size=8160)), saturated_bytes=65536)
    assert op.transfer_bytes == 65536
    assert "size-saturated" not in codes(op)


def test_a_barrier_for_untraced_transfers_keeps_its_length(tmp_path):
    assert only_op(save(tmp_path, DAMAGE["barrier-without-transfers"])).predicted_cycles == 600


@pytest.mark.parametrize("noc", [0, 1])
def test_multicast_corners_in_any_order(tmp_path, noc):
    ops = [
        only_op(
            save(
                tmp_path, [multicast(0, first, last, noc=noc), *barrier(60, 600, "WRITE", noc=noc)]
            )
        )
        for first, last in [((2, 2), (4, 3)), ((4, 3), (2, 2)), ((2, 3), (4, 2))]
    ]
    assert ops[0] == ops[1] == ops[2]
    assert sum(port.port == "out" and port.util_pct > 2 for port in ops[0].nius) == 6


def test_files_of_two_runs_in_one_folder(cli, tmp_path):
    save(tmp_path, reader(), "Add", 1)
    save(tmp_path, reader(), "Mul", 1)
    analysis = npe.analyze(tmp_path)
    assert [codes(op) for op in analysis.ops] == [["mixed-runs"]] * 2
    assert "There is no total" in cli("analyze", tmp_path).stdout
    assert npe.diff(analysis, analysis).gate(2).outcome == "undecided"


@pytest.mark.parametrize("code", ["processor-stops-early", "zero-bytes"])
def test_a_trace_that_lacks_traffic_gets_no_verdict(cli, tmp_path, code):
    file = save(tmp_path, DAMAGE[code])
    assert only_op(file, findings=True).findings.advice_withheld == code
    text = cli("analyze", file).stdout
    assert re.search(r" -  +-  +-  unknown\n", text)
    assert "No verdict, because the profiler" in text
    assert "Critical path" not in text


def test_a_trace_that_is_cut_short_does_not_pass_the_gate(tmp_path):
    whole = npe.analyze(save(tmp_path / "a", [*reader((2, 2)), *reader()]))
    cut = npe.analyze(save(tmp_path / "b", DAMAGE["processor-stops-early"]))
    assert npe.diff(whole, cut).gate(2).outcome == "undecided"


@pytest.mark.parametrize("noc", [0, 1])
@pytest.mark.parametrize("corners", [((2, 2), (4, 3)), ((1, 1), (2, 2))])
def test_a_multicast_that_is_logged_as_unicasts_is_one_multicast(tmp_path, corners, noc):
    (left, top), (right, bottom) = corners
    tiles = {(x, y) for x in range(left, right + 1) for y in range(top, bottom + 1)} - {(1, 1)}
    wait = barrier(60, 600, "WRITE", noc=noc)
    sent = multicast(0, *corners, noc=noc)
    writes = [call(0, "WRITE_", tile, sent["num_bytes"], noc=noc) for tile in tiles]
    logged, true = (only_op(save(tmp_path, [*one, *wait])) for one in (writes, [sent]))
    assert logged.transfer_count == 1
    assert (logged.predicted_cycles, logged.links) == (true.predicted_cycles, true.links)


def test_writes_to_scattered_cores_stay_unicasts(tmp_path):
    writes = [call(50, "WRITE_", tile, 64) for tile in ((2, 2), (4, 4))]
    assert only_op(save(tmp_path, [*KERNEL, *writes])).transfer_count == 2
