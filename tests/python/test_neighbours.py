"""Ops that run at the same time on one chip are simulated together."""

import pickle

import npe
import pytest
from helpers import barrier, call, save, zone
from synthetic_reports import GAP_NS, read_rows, write

BYTES = 100_000
ALONE_CYCLES = BYTES / npe.Device("N150").constant("dram_bytes_per_cycle")


def bank_reader(core, start, length=9_500):
    body = [call(start + 50, "READ", (0, 1), BYTES, core=core)]
    body += barrier(start + 150, start + length - 10, core=core)
    first, last = zone("NCRISC-KERNEL", start, start + length, core=core)
    return [first, *body, last]


@pytest.fixture
def side_by_side(tmp_path):
    """Two ops read one DRAM channel at once, and a third does so alone."""
    save(tmp_path, bank_reader((1, 1), 0, 5_000), "Add", 1)
    save(tmp_path, bank_reader((2, 2), 100), "Mul", 2)
    save(tmp_path, bank_reader((2, 2), 20_000, 5_000), "Sub", 3)
    return tmp_path


def test_traced_ops_share_a_dram_channel(side_by_side):
    analysis = npe.analyze(side_by_side)
    _, mul, sub = analysis.ops
    assert [op.ran_beside for op in analysis.ops] == [["Mul"], ["Add"], None]
    assert [op.warnings for op in analysis.ops] == [[]] * 3
    # The channel serves both in the time of two, and the second to ask is the last to end.
    assert 100 + mul.predicted_cycles - sub.predicted_cycles == pytest.approx(
        ALONE_CYCLES, rel=0.05
    )
    assert mul.congestion_free_cycles == pytest.approx(sub.predicted_cycles, rel=0.02)
    assert (mul.transfer_bytes, len(mul.processors)) == (BYTES, 1)
    assert analysis.run.measured_ns == 9_600 + 5_000


def test_an_op_keeps_its_neighbour_when_selected_changed_or_sent_away(side_by_side):
    together = npe.analyze(side_by_side).ops[1].predicted_cycles
    ops = npe.OpSet(side_by_side, names=["Mul"])
    assert ops.analyze().ops[0].predicted_cycles == together
    (changed,) = ops.analyze([npe.Change(swap_noc=True)]).ops
    assert (changed.ran_beside, changed.baseline_cycles) == (["Add"], together)
    part = pickle.loads(pickle.dumps(ops._set.part([0], False)))
    program = part.program(0, "closed", {"model": "fast", "keep_details": False}, (1, None))
    assert npe.simulate(program).predicted_cycles == together


def test_ops_on_the_same_core_are_of_different_runs(tmp_path):
    save(tmp_path, bank_reader((1, 1), 0), "Add", 1)
    save(tmp_path, bank_reader((1, 1), 100), "Mul", 2)
    assert [op.ran_beside for op in npe.analyze(tmp_path).ops] == [None, None]


def test_a_reports_equal_rows_differ_by_what_ran_beside_them(faults, tmp_path):
    add = read_rows(faults / "reports" / "overlapping-ops" / "overlap.csv")[0]
    add |= {"CORE COUNT": "40"}
    for key in add:
        if key.endswith("_Y_PAD[LOGICAL]") and add[key]:
            add[key] = "256[256]"
    rows = [
        add | {"GLOBAL CALL COUNT": str(1024 * number), GAP_NS: gap_ns}
        for number, gap_ns in enumerate(["0", "1000", "-100000"], 1)
    ]
    alone, beside = npe.analyze(write(tmp_path / "ops.csv", rows), device="P150").ops
    assert (alone.report_rows, beside.report_rows) == ([0], [1, 2])
    assert (alone.ran_beside, beside.ran_beside) == (None, [add["OP CODE"]])
    assert 1.3 < beside.predicted_cycles / alone.predicted_cycles < 2.2
