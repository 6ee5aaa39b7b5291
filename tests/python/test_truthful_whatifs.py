"""Figures that once could not be true. Each test has the right result."""

import json

import npe
import pytest
from helpers import dram_readers, grid, matmul, only_op, traced
from npe import Change


def copy(pages=8, slots=2, batch=1, size=2048):
    program = npe.Program("N150")
    source, target = program.buffer("in", size), program.buffer("out", size)
    queue = program.queue("tiles", slots)
    with program.kernel((0, 0)).repeat(pages) as reader:
        reader.reserve(queue, batch).read(source).read_barrier().push(queue, batch)
    with program.kernel((0, 0), "BRISC").repeat(pages) as writer:
        writer.wait_front(queue, batch).write(target).write_barrier().pop(queue, batch)
    return program


def reads_and_writes(op):
    return [op.transfers[op.transfers["kind"] == kind] for kind in (0, 1)]


def test_reading_ahead_lets_no_write_overtake_its_read():
    reads, writes = reads_and_writes(copy().simulate(changes=[Change(reads_in_flight=4)]))
    assert all(writes["start"] >= reads["end"])
    assert reads["start"][3] < reads["end"][0]


def test_merged_reads_come_before_the_writes_of_their_loop():
    program = npe.Program("N150")
    with program.kernel((0, 0)).repeat(8) as kernel:
        kernel.read(npe.Bank(0), 512).read_barrier().write(npe.Bank(1), 512).write_barrier()
    reads, writes = reads_and_writes(program.simulate(changes=[Change(merge=4, types="read")]))
    assert all(writes["start"] >= reads["end"].repeat(4))


def test_a_queue_grows_to_match_merged_writes():
    def pipeline(slots, batch):
        program = npe.Program("N150")
        queue = program.queue("out", slots)
        with program.kernel((0, 0), "TRISC_1").repeat(8) as math:
            math.reserve(queue).compute(100).push(queue)
        with program.kernel((0, 0), "BRISC").repeat(8 // batch) as writer:
            writer.wait_front(queue, batch).write((3, 3), 512 * batch).write_barrier()
            writer.pop(queue, batch)
        return program

    merged = pipeline(2, 1).simulate(changes=[Change(merge=4)])
    assert merged.transfers.tolist() == pipeline(8, 4).simulate().transfers.tolist()


def test_a_merged_copy_is_the_copy_written_that_way():
    merged = copy(pages=32, size=512).simulate(changes=[Change(merge=4)])
    written = copy(pages=8, slots=8, batch=4).simulate()
    assert merged.transfers.tolist() == written.transfers.tolist()


def test_splitting_after_reading_ahead_keeps_the_same_bytes_in_flight():
    program = dram_readers([(0, 0)], 100, 2048, batch=1)
    ahead = program.simulate(changes=[Change(reads_in_flight=4)])
    split = program.simulate(changes=[Change(reads_in_flight=4), Change(split=4)])
    assert split.predicted_cycles < 1.35 * ahead.predicted_cycles  # Four calls for one.


def test_the_profiler_comes_out_once_and_the_constant_applies(tmp_path):
    program = npe.load(traced(dram_readers([(0, 0)], 100, 64), tmp_path))
    bare, cheap = Change(no_profiler=True), Change(constants={"issue_cycles": 5})

    def issuing(*changes):
        return npe.simulate(npe.apply(program, *changes)).statistics().processors[0].issuing_cycles

    assert (issuing(), issuing(bare), issuing(bare, bare)) == (6000, 2200, 2200)
    assert issuing(bare, cheap) == issuing(cheap, bare) == 500
    assert issuing(Change(no_profiler=True, constants={"issue_cycles": 5})) == 500


def test_a_trace_without_the_profiler_is_its_program(tmp_path):
    program = dram_readers(grid(2, 2), 32, 1024, batch=4, compute=200)
    (op,) = npe.whatif(traced(program, tmp_path), Change(no_profiler=True)).ops
    assert op.predicted_cycles == program.simulate().predicted_cycles


def test_a_speed_up_compares_times(cli, tmp_path):
    program = npe.Program("N150")
    program.kernel((0, 0)).compute(10_000)
    program.save(tmp_path / "op.json")
    done = cli("whatif", "op.json", "--to-device", "P150", "--json", "out.json")
    (op,) = npe.load_results(tmp_path / "out.json").ops
    (row,) = npe.sweep(tmp_path / "op.json", {"to_device": ["P150"]})
    assert op.baseline_cycles == op.predicted_cycles
    assert [op.speedup, row["speedup"]] == pytest.approx([1.35, 1.35])  # Blackhole's clock.
    assert "1.35x" in done.stdout


@pytest.mark.parametrize(("neighbour", "most_pct"), [((5, 8), 0), ((0, 0), 5)])
def test_one_processor_on_both_nocs_is_not_congested(neighbour, most_pct):
    program = npe.Program("N150")
    with program.kernel((0, 0)).repeat(50) as kernel:
        for noc in (0, 1):
            kernel.read((1 + noc, 1), 8192, noc=noc).write((3 + noc, 2), 8192, noc=noc)
    kernel.read_barrier().write_barrier()
    program.kernel((5, 8)).write(neighbour, 32)
    assert program.simulate().congestion_impact_pct <= most_pct


@pytest.mark.parametrize("pushed", [False, True])
def test_an_l1_takes_no_more_than_its_rate(pushed):
    program = npe.Program("N150")
    for noc, (proc, peer) in enumerate([("NCRISC", (1, 2)), ("BRISC", (3, 2))]):
        with program.kernel(peer if pushed else (2, 2), proc).repeat(40) as kernel:
            kernel.write((2, 2), 8192, noc=noc) if pushed else kernel.read(peer, 8192, noc=noc)
        kernel.read_barrier().write_barrier()
    op = program.simulate(changes=[Change(constants={"l1_total_bytes_per_cycle": 32})])
    assert 31 < op.transfer_bytes / op.predicted_cycles <= 32


def test_a_faster_dram_is_at_most_fully_busy():
    program = npe.Program("N150")
    program.kernel((0, 0)).read(npe.Bank(0), 1 << 20).read_barrier()
    op = program.simulate(changes=[Change(constants={"dram_bytes_per_cycle": 30})])
    assert op.dram_channels[0].util_pct == pytest.approx(100 * 2**20 / 30 / op.predicted_cycles)


def test_without_contention_the_excess_is_demand(multicore):
    op = only_op(multicore / "DRAM_TO_8x8_HEIGHT.json", model="none")
    assert max(part.util_pct for part in op.links + op.nius + op.dram_channels) == 100
    assert max(channel.demand_pct for channel in op.dram_channels) > 150


def test_the_verdict_is_the_paths_largest_share(multicore, tmp_path):
    for folder in (multicore, traced(matmul(), tmp_path)):
        for op in npe.analyze(folder).ops:
            run = npe.OpSet(folder).run(op)
            top = run.findings(advise=False).critical_path[0]
            assert (op.bottleneck.kind, op.bottleneck.where) == (top.kind, top.where)
    assert only_op(multicore / "2x2_BLOCK_TO_4x8_BLOCK.json").bottleneck.kind == "endpoint"


def test_readers_of_all_banks_blame_no_single_channel():
    program = npe.Program("N150")
    pages = program.buffer("pages", 2048)
    for core in grid(2, 6):
        with program.kernel(core).repeat(96) as kernel:
            kernel.read(pages)
        kernel.read_barrier()
    op = program.simulate(findings=True)
    assert op.bottleneck.kind == "link"
    assert all("channel " not in share.where for share in op.findings.critical_path)


def test_a_real_matmuls_place_has_its_own_zone(data):
    folders = (data.parent / "ttnn-ops").glob("matmul*/current")
    runs = [npe.simulate(npe.load(folder)) for folder in folders]
    found = [run.findings(advise=False) for run in runs]
    pairs = [(one.critical_path[0].where.split()[0], one.zone) for one in found]
    on_processors = [(proc, zone) for proc, zone in pairs if proc.endswith("RISC")]
    assert on_processors
    assert [zone for _, zone in on_processors] == [f"{proc}-KERNEL" for proc, _ in on_processors]


def test_padding_is_stated_and_keeps_its_share_after_a_change(tmp_path):
    card = {"format": "npe-device", "version": 1, "extends": "N150"}
    (tmp_path / "slow.json").write_text(
        json.dumps(card | {"constants": {"link_flits_per_cycle": 0.9}})
    )
    program = dram_readers(grid(1, 8), 64, 8000, batch=2, device=tmp_path / "slow.json")
    op = only_op(folder := traced(program, tmp_path / "run", waits=False), device="N150")
    (changed,) = npe.whatif(folder, Change(scale_bytes=0.5), device="N150").ops
    assert op.predicted_cycles == op.measured_cycles == changed.baseline_cycles
    assert changed.unexplained_pct >= op.unexplained_pct > 0
