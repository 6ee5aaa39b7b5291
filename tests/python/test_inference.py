import json
import statistics

import npe
import pytest
from helpers import call, dram_readers, grid, only_op, save, traced, without_waits, zone


def test_real_traces_without_their_barriers(multicore, tmp_path):
    for file in multicore.glob("*.json"):
        (tmp_path / file.name).write_text(json.dumps(without_waits(json.loads(file.read_text()))))
    complete, inferred = npe.analyze(multicore).ops, npe.analyze(tmp_path).ops
    assert {op.waits for op in inferred} == {"inferred"}
    gaps = [
        b.congestion_free_cycles / a.congestion_free_cycles - 1
        for a, b in zip(complete, inferred, strict=True)
    ]
    assert statistics.fmean(map(abs, gaps)) < 0.1
    assert statistics.fmean(abs(op.error_pct) for op in inferred) < 1.5
    unchanged = npe.whatif(tmp_path).ops
    assert [(op.baseline_cycles, op.predicted_cycles) for op in unchanged] == [
        (op.predicted_cycles,) * 2 for op in inferred
    ]


@pytest.mark.parametrize("device", ["N150", "P150"])
@pytest.mark.parametrize(
    ("cores", "batch"), [(grid(1, 1), 1), (grid(2, 2), 4), (grid(8, 4), 8), (grid(8, 8), 2)]
)
@pytest.mark.parametrize("compute", [700, 3000])
def test_known_computing_is_recovered(tmp_path, device, cores, batch, compute):
    program = dram_readers(cores, 12 * batch, 2048, device=device, batch=batch, compute=compute)
    op = only_op(traced(program, tmp_path, waits=False))
    assert statistics.fmean(p.computing_cycles for p in op.processors) == pytest.approx(
        12 * compute, rel=0.1
    )
    assert abs(op.error_pct) < 2


@pytest.mark.parametrize("constants", [(21, 110, 0.94), (23.3, 70, 1)])
@pytest.mark.parametrize("cores", [grid(1, 1), grid(8, 4)])
@pytest.mark.parametrize(("compute", "tolerance"), [(700, 0.2), (3000, 0.05)])
def test_computing_is_recovered_from_a_chip_unlike_the_model(
    tmp_path, constants, cores, compute, tolerance
):
    names = ("dram_bytes_per_cycle", "dram_read_cycles", "link_flits_per_cycle")
    card = {
        "format": "npe-device",
        "version": 1,
        "extends": "N150",
        "constants": dict(zip(names, constants, strict=True)),
    }
    (tmp_path / "card.json").write_text(json.dumps(card))
    program = dram_readers(cores, 96, 2048, device=tmp_path / "card.json", batch=8, compute=compute)
    op = only_op(traced(program, tmp_path / "run", waits=False), device="N150")
    assert statistics.fmean(p.computing_cycles for p in op.processors) == pytest.approx(
        12 * compute, rel=tolerance
    )


def test_computing_that_varies_is_not_taken_for_waiting(tmp_path):
    program, lengths = npe.Program("N150"), [500, 4000, 900, 7000, 600, 600]
    for cycles in lengths:
        program.kernel((0, 0)).write((4, 4), 4096).write_barrier().compute(cycles)
    (processor,) = only_op(traced(program, tmp_path, waits=False)).processors
    assert processor.computing_cycles == pytest.approx(sum(lengths), rel=0.05)


def test_a_gap_too_short_for_its_read_holds_no_barrier(tmp_path):
    program = npe.Program("N150")
    with program.kernel((0, 0)).repeat(30) as kernel:
        kernel.read(npe.Bank(0), 256).compute(120)
    kernel.read_barrier()
    (op,) = npe.whatif(
        traced(program, tmp_path, waits=False), npe.Change(constants={"dram_read_cycles": 1100})
    ).ops
    # Only the last read's longer latency shows, not that of all 30.
    assert op.predicted_cycles - op.baseline_cycles == pytest.approx(1000, abs=100)


def copy(read_bytes=8000, compute=0):
    program = npe.Program("N150", name="Copy", profiled=True)
    queue = program.queue("tiles", 2)
    with program.kernel((0, 0)).repeat(20) as kernel:
        kernel.reserve(queue).read(npe.Bank(0), read_bytes).read_barrier().push(queue)
    with program.kernel((0, 0), "BRISC").repeat(20) as kernel:
        kernel.wait_front(queue).compute(compute).write((1, 0), 64).write_barrier().pop(queue)
    return program


@pytest.mark.parametrize("waits", [True, False])
@pytest.mark.parametrize("factor", [0.1, 3])
def test_a_writer_follows_its_reader_through_a_circular_buffer(tmp_path, waits, factor):
    change = npe.Change(scale_bytes=factor, types="read")
    (op,) = npe.whatif(traced(copy(), tmp_path, waits), change).ops
    assert op.predicted_cycles == pytest.approx(
        copy(round(8000 * factor)).simulate().predicted_cycles, rel=0.05
    )
    assert not op.gain_is_lower_bound


@pytest.mark.parametrize("waits", [True, False])
def test_faster_reads_do_not_help_a_slow_consumer(tmp_path, waits):
    change = npe.Change(scale_bytes=0.1, types="read")
    (op,) = npe.whatif(traced(copy(compute=2000), tmp_path, waits), change).ops
    assert 1 <= op.speedup < 1.02
    assert op.gain_is_lower_bound


def test_a_receiver_waits_for_arriving_data(tmp_path):
    def relay(size):
        program = npe.Program("N150", profiled=True)
        with program.kernel((0, 0)).repeat(10) as sender:
            sender.read(npe.Bank(0), size).read_barrier().write(
                (3, 3), size, signal="data"
            ).write_barrier()
        with program.kernel((3, 3)).repeat(10) as receiver:
            receiver.wait("data").write(npe.Bank(5), 64).write_barrier()
        return program

    (op,) = npe.whatif(
        traced(relay(8000), tmp_path, waits=False), npe.Change(scale_bytes=0.125)
    ).ops
    assert op.predicted_cycles == pytest.approx(relay(1000).simulate().predicted_cycles, rel=0.1)


def test_the_model_without_contention_leaves_inferred_congestion_out(tmp_path):
    folder = traced(dram_readers(grid(8, 4), 32, 2048, batch=8), tmp_path, waits=False)
    assert only_op(folder, model="none").predicted_cycles == only_op(folder).congestion_free_cycles


def paced_by_its_engine(folder):
    """A tile is read, computed on for most of 5000 cycles, and written. There are no barriers."""
    records = [*zone("NCRISC-KERNEL", 0, 95_800), *zone("BRISC-KERNEL", 0, 100_800, proc="BRISC")]
    for start in range(0, 100_000, 5000):
        records.append(call(start + 100, "READ", (0, 1), 2048))
        records += zone("MATH", start + 800, start + 5100, proc="TRISC_1")
        records.append(call(start + 5150, "WRITE_", (5, 2), 2048, noc=1, proc="BRISC"))
    return save(folder, records)


def test_a_write_never_overtakes_its_read(tmp_path):
    (op,) = npe.whatif(paced_by_its_engine(tmp_path), npe.Change(scale_bytes=32, types="read")).ops
    reads, writes = (op.transfers[op.transfers["kind"] == kind] for kind in (0, 1))
    assert op.speedup < 0.7
    assert all(writes["start"] >= reads["end"])


def test_the_compute_engine_is_named_for_the_gaps_that_it_fills(tmp_path):
    op = only_op(paced_by_its_engine(tmp_path), findings=True)
    assert (op.bottleneck.kind, op.bottleneck.where, op.findings.zone) == (
        "compute",
        "TRISC_1 (1,1)",
        "MATH",
    )
    assert op.findings.advice == []


def test_every_processor_of_a_receiving_core_follows_the_sender(tmp_path):
    records = zone("NCRISC-KERNEL", 0, 9900)
    for start in range(0, 10_000, 1000):
        records += [call(start + 10, "READ", (0, 1), 8000), call(start + 750, "WRITE_", (2, 1), 64)]
    records += [
        *zone("NCRISC-KERNEL", 0, 9900, core=(2, 1)),
        *zone("BRISC-KERNEL", 0, 10_600, core=(2, 1), proc="BRISC"),
    ]
    records.append(call(10_100, "WRITE_", (5, 2), 64, core=(2, 1), proc="BRISC"))
    (op,) = npe.whatif(save(tmp_path, records), npe.Change(scale_bytes=0.01, types="read")).ops
    # Each of ten reads is shorter by 7920 bytes at about 22 a cycle.
    assert op.baseline_cycles - op.predicted_cycles == pytest.approx(10 * 7920 / 22, rel=0.1)
