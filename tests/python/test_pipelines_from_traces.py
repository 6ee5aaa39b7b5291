"""A program is traced as 0.81's profiler would, and the trace must give the program's answers."""

import json
import statistics

import experiments
import npe
import pytest
import real_kernels
import reconstruction
from helpers import codes, dram_readers, grid, only_op
from npe import Change

COLUMN = [(0, y) for y in range(8)]
TRANSPOSE = Change(remap="transpose")


def pipeline(cores, batch, page_cycles=0, rounds=12, depth=2, inputs=1, flushes=False):
    """A copy, or with `page_cycles` an elementwise op."""
    program = npe.Program("N150", name="Op", profiled=True)
    source, target = program.buffer("in", 2048), program.buffer("out", 2048)
    read = program.queue("read", depth)
    done = program.queue("done", min(2, depth)) if page_cycles else read
    for core in cores:
        with program.kernel(core).repeat(rounds) as reader:
            with reader.reserve(read).repeat(inputs):
                with reader.repeat(batch):
                    reader.read(source)
                reader.read_barrier()
            reader.push(read)
        with program.kernel(core, "BRISC").repeat(rounds) as writer:
            with writer.wait_front(done).repeat(batch):
                writer.write(target)
            (writer.flush() if flushes else writer.write_barrier()).pop(done)
        if flushes:
            writer.write_barrier()
        if page_cycles:
            with program.kernel(core, "TRISC_1").repeat(rounds) as engine:
                engine.wait_front(read).reserve(done).compute(batch * page_cycles)
                engine.pop(read).push(done)
    return program


def todays_trace(program, folder, device_log=False):
    program.save_trace(folder, dialect="current")
    if not device_log:
        (folder / "profile_log_device.csv").unlink()
    return folder


def gains(program, folder, change):
    (found,) = npe.whatif(todays_trace(program, folder), change).ops
    return program.simulate(changes=[change]).speedup, found


MISJUDGED = pytest.mark.xfail(reason="this trace's pipeline gives a gain that is 10% too low")


@pytest.mark.parametrize(
    ("batch", "depth"), [(4, 2), (16, 2), pytest.param(4, 3, marks=MISJUDGED), (16, 3)]
)
def test_a_buffered_copy_gains_what_its_program_gains(tmp_path, batch, depth):
    true, found = gains(pipeline(COLUMN, batch, depth=depth), tmp_path, TRANSPOSE)
    assert true > 2
    assert found.speedup == pytest.approx(true, rel=0.07)
    assert found.speedup_range[0] <= true <= found.speedup_range[1]
    assert only_op(tmp_path).bottleneck.kind == "link"


@pytest.mark.parametrize(
    "shape",
    [
        {"batch": 4, "page_cycles": 12, "flushes": True},
        {"batch": 1, "page_cycles": 1000, "depth": 1},
        {"batch": 1, "page_cycles": 500, "inputs": 3},
        {"batch": 1, "page_cycles": 1000, "inputs": 2, "depth": 1},
    ],
)
def test_less_usual_kernels_gain_what_their_programs_gain(tmp_path, shape):
    program, change = pipeline([(0, 0)], rounds=24, **shape), Change(reads_in_flight=8)
    (found,) = npe.whatif(todays_trace(program, tmp_path, device_log=True), change).ops
    assert found.speedup == pytest.approx(program.simulate(changes=[change]).speedup, rel=0.07)


def test_a_reader_alone_leaves_its_computing_open(tmp_path):
    program = npe.Program("N150", profiled=True)
    with program.kernel((0, 0)).repeat(24) as reader:
        reader.read(npe.Bank(0), 2048).read_barrier()
    advice = only_op(todays_trace(program, tmp_path), findings=True).findings.advice
    assert "if any computing on the data keeps up" in advice[0].text


@pytest.mark.parametrize("device_log", [False, True])
def test_an_op_that_computes_gets_no_advice(tmp_path, device_log):
    todays_trace(pipeline(COLUMN, 4, page_cycles=3000, rounds=30), tmp_path, device_log)
    op = only_op(tmp_path, findings=True)
    assert (op.bottleneck.kind, op.findings.advice) == ("compute", [])
    assert ("baseline-fitted" in codes(op)) != device_log
    (changed,) = npe.whatif(tmp_path, Change(scale_bytes=0.1)).ops
    assert changed.predicted_cycles > 0.98 * 30 * 4 * 3000


def test_an_engine_takes_over_when_the_transfers_get_faster(tmp_path):
    program = pipeline(COLUMN, 4, page_cycles=250, rounds=20)
    true = program.simulate(changes=[TRANSPOSE])
    (found,) = npe.whatif(todays_trace(program, tmp_path, device_log=True), TRANSPOSE).ops
    assert found.bottleneck.kind == true.bottleneck.kind == "compute"
    assert found.speedup == pytest.approx(true.speedup, rel=0.05)


def test_a_baseline_on_a_much_faster_device_is_called_fitted(tmp_path):
    todays_trace(pipeline(COLUMN, 16), tmp_path / "run")
    assert only_op(tmp_path / "run").unexplained_pct < 5
    card = {"format": "npe-device", "version": 1, "extends": "N150"}
    rates = ["flit_bytes", "dram_bytes_per_cycle", "l1_total_bytes_per_cycle"]
    rates += ["l1_noc0_bytes_per_cycle", "l1_noc1_bytes_per_cycle"]
    constants = {name: 8 * npe.Device("N150").constant(name) for name in rates}
    (tmp_path / "fast.json").write_text(json.dumps(card | {"constants": constants}))
    op = only_op(tmp_path / "run", device=tmp_path / "fast.json")
    assert "baseline-fitted" in codes(op)
    assert op.unexplained_pct > 60


@pytest.mark.parametrize(("batch", "in_flight"), [(1, 2), (2, 3), (4, 9), (8, 9)])
def test_reads_with_transaction_ids_keep_their_overlap(tmp_path, batch, in_flight):
    readers = dram_readers([(0, 0)], 64, 2048, batch=batch, profiled=True)
    program = npe.apply(readers.freeze(), Change(reads_in_flight=in_flight))
    program.save_trace(tmp_path / "a", dialect="current")
    program.save_trace(tmp_path / "b")
    slower = Change(constants={"dram_read_cycles": 1000})
    found, true = (npe.whatif(tmp_path / name, slower).ops[0].speedup for name in "ab")
    assert true < 0.6
    assert found == pytest.approx(true, rel=0.1)


def test_advice_is_priced_without_the_profiler(multicore):
    file = multicore / "DRAM_TO_1x1_BLOCK.json"
    (advice,) = (a for a in only_op(file, findings=True).findings.advice if "merge" in a.flags)
    before, after = (
        npe.whatif(file, Change(no_profiler=True, merge=factor)).ops[0].predicted_cycles
        for factor in (1, 4)
    )
    assert advice.untraced_speedup == pytest.approx(before / after, abs=0.01)
    low, high = (end * advice.untraced_speedup / advice.speedup for end in advice.speedup_range)
    assert low < advice.untraced_speedup < high < 1.5
    assert "needs pages 4 times as large" in advice.text


def test_chaos_alone_is_no_advice(multicore):
    nudge = Change(constants={"link_flits_per_cycle": 0.998})
    for op in npe.whatif(multicore, nudge).ops:
        assert op.speedup_range[0] < 1.02


def test_each_spreading_change_removes_the_limit_that_it_is_for():
    def speedup(program, **change):
        return program.simulate(changes=[Change(**change)]).speedup

    one_port = npe.Program("N150")
    in_step = npe.Program("N150")
    own_banks = npe.Program("N150")
    with one_port.kernel((0, 0)).repeat(32) as kernel:
        kernel.read((3, 3), 8192).read((5, 5), 8192)
    kernel.read_barrier()
    for index, core in enumerate(grid(6, 2)):
        for bank in range(12):
            with in_step.kernel(core).repeat(4) as kernel:
                kernel.read(npe.Bank(bank), 8192)
            kernel.read_barrier()
        with own_banks.kernel((0, 0) if index == 0 else (index // 8, index % 8)).repeat(
            32
        ) as kernel:
            kernel.read(npe.Bank(index), 8192)
        kernel.read_barrier()
    assert speedup(one_port, both_nocs=True) > 1.4
    assert speedup(in_step, stagger_banks=True) > 1.2
    assert speedup(own_banks, remap="beside-banks") > 2
    flags = [one.flags for one in own_banks.simulate(findings=True).findings.advice]
    assert "--remap beside-banks" in flags


def test_a_sample_of_the_corpus():
    scores = [reconstruction.score(seed) for seed in range(18)]
    gains = [gain for score in scores for gain in score.gains]
    assert statistics.median(gain.error_pct for gain in gains if gain.true >= 1.2) < 5
    assert statistics.fmean(gain.low <= gain.true <= gain.high for gain in gains) > 0.85


@pytest.mark.parametrize("traffic", ["write", "copy"])
def test_gains_from_a_trace_are_those_of_silicon(data, traffic):
    times = experiments.read_times(data / "experiments.md")["wormhole_b0", traffic]
    assert max(experiments.gain_errors("wormhole_b0", traffic, times, ("row", 0))) < 15


@pytest.mark.parametrize("op", ["add", "matmul_2d", "matmul_1d_in0", "layer_norm"])
def test_the_waits_of_real_kernels_are_recovered(ttnn_ops, op):
    waited, lost = real_kernels.waited_and_lost_cycles(ttnn_ops / op / "with-barriers")
    assert lost < 0.1 * waited
