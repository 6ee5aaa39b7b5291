"""The shortcuts for long ops and large runs give what the long way gives."""

import copy
import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import npe
import pytest
from helpers import (
    barrier,
    call,
    dram_readers,
    grid,
    multicast,
    only_error,
    only_op,
    save,
    traced,
    zone,
)
from test_pipelines_from_traces import pipeline, todays_trace

LOG = "profile_log_device.csv"


def looping_records(seed):
    chance = random.Random(seed)
    records = []
    for core in [(1, 1), (2, 1), (3, 2)]:
        time = 50
        for _ in range(500):
            bank, size = chance.choice([(0, 1), (5, 0), (5, 2)]), chance.choice([64, 2048])
            records += [call(time, "READ", bank, size, core=core)]
            records += barrier(time + 40, time + 500, core=core)
            time += chance.randrange(600, 9000)
        records += zone("NCRISC-KERNEL", 0, time, core=core)
    return records


@pytest.mark.parametrize("seed", range(3))
def test_repeated_records_read_as_parsed_ones(tmp_path, seed):
    """A key that differs in each record keeps any from repeating."""
    records = looping_records(seed)
    unique = [one | {"serial": number} for number, one in enumerate(records)]
    quick, parsed = (
        only_op(save(tmp_path / name, one)) for name, one in [("a", records), ("b", unique)]
    )
    assert quick == parsed
    assert quick.transfer_count == 1500
    assert (quick.transfers == parsed.transfers).all()


def test_numbers_that_a_records_type_overrides_stay_overridden_in_repeats(tmp_path):
    records = []
    for turn, size in enumerate([4, 64, 4096] * 3):
        time, to = 1000 * turn, (1 + turn % 3, 1)
        records += [call(time, "WRITE_INLINE", to, size)]
        records += [multicast(time + 100, (1, 1), (2, 2), size, dx=to[0], dy=to[1])]
    unique = [one | {"serial": number} for number, one in enumerate(records)]
    quick, parsed = (
        only_op(save(tmp_path / name, one)) for name, one in [("a", records), ("b", unique)]
    )
    assert quick.transfer_bytes == 9 * 4 + 3 * (4 + 64 + 4096)
    assert (quick.transfers == parsed.transfers).all()


@pytest.mark.parametrize(("key", "value"), [("dx", 2**16), ("sy", 2**16 + 1), ("num_bytes", 2**32)])
def test_too_large_a_number_among_repeats_is_named(tmp_path, key, value):
    records = looping_records(0)
    records[999][key] = value
    assert f"event 999: '{key}' must be a whole number" in only_error(save(tmp_path, records))


def with_long_log(folder):
    """The op's own rows lie far apart among 3 MB of other ops', and so in different blocks."""
    log = todays_trace(pipeline(grid(2, 2), 2, page_cycles=900), folder, True) / LOG
    first, second, *rows = log.read_text().splitlines(keepends=True)
    others = "0,1,1,BRISC,0,1000000,0,2048,,,BRISC-KERNEL,ZONE_START,0,,\n" * (50_000 // len(rows))
    expected = only_op(folder)
    log.write_text(first + second + others.join(rows))
    return expected, log


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_device_log_reads_alike_in_blocks(tmp_path, jobs):
    expected, log = with_long_log(tmp_path)
    assert only_op(tmp_path, jobs=jobs) == expected
    assert any(one.proc == "TRISC" and one.measured_end for one in expected.processors)

    lines = log.read_text().splitlines(keepends=True)
    lines[30_000] = lines[45_000] = lines[30_000].replace("1000000", "1E+6")
    log.write_text("".join(lines))
    assert f"{LOG}: line 30001: " in only_op(tmp_path, jobs=jobs).warnings[0].message


def on_every_chip(multicasts_meet, last_differs=False):
    program = npe.Program("T3K")
    pages, queue = program.buffer("pages", 2048), program.queue("blocks", 2)
    for core in grid(3, 2):
        for chip in range(8):
            with program.kernel(core, chip=chip).repeat(6) as kernel, kernel.zone("load"):
                kernel.reserve(queue).read(pages).read_barrier().push(queue)
            with program.kernel(core, "BRISC", chip=chip).repeat(6) as kernel:
                kernel.wait_front(queue).write(pages)
                if multicasts_meet or core == (0, 0):
                    kernel.multicast((4, 0), (5, 3), 2048, signal="sent")
                kernel.write_barrier().pop(queue)
    for chip in range(8):
        program.kernel((4, 0), chip=chip).wait("sent", 6)
        # Computing in two halves changes the steps, and nothing that they do.
        with program.kernel((7, 7), chip=chip).repeat(
            2 if last_differs and chip == 7 else 1
        ) as idle:
            idle.compute(5 if last_differs and chip == 7 else 10)
    return program


@pytest.mark.parametrize("model", ["fast", "none"])
@pytest.mark.parametrize("multicasts_meet", [False, True])
def test_equal_chips_get_what_simulating_each_gives(model, multicasts_meet):
    once, each = (
        on_every_chip(multicasts_meet, last_differs).simulate(model=model, findings=True)
        for last_differs in (False, True)
    )
    assert once == each
    assert (once.transfers == each.transfers).all()
    has_own_luck = multicasts_meet and model == "fast"
    assert (len({chip.predicted_cycles for chip in once.chips}) > 1) == has_own_luck


def test_a_simulation_takes_nothing_from_the_one_before_on_its_thread():
    def cycles(last, **constants):
        program = npe.Program("N150")
        program.kernel((0, 0)).multicast((1, 0), last, 64).write((6, 6), 64).write_barrier()
        return program.simulate(changes=[npe.Change(constants=constants)]).transfers["end"]

    def cases():
        yield cycles((1, 1))
        yield cycles((7, 7))
        yield cycles((7, 7), hop_cycles=30)

    in_turn = [list(ends) for ends in cases()]
    one_by_one, steps = [], cases()
    for _ in in_turn:
        with ThreadPoolExecutor(1) as new_thread:
            one_by_one.append(list(new_thread.submit(next, steps).result()))
    assert in_turn == one_by_one
    assert in_turn[0][0] < in_turn[1][0] < in_turn[2][0]


@pytest.mark.parametrize("stamp", ["05", "5e999", "-5", "5.5", "9" * 19, ""])
def test_a_bad_timestamp_among_repeats_is_named(tmp_path, stamp):
    records = looping_records(0)
    records[2000]["timestamp"] = "here"
    file = save(tmp_path, records)
    file.write_text(file.read_text().replace('"here"', stamp))
    assert "event 2000" in only_error(file)


def test_a_second_thread_changes_nothing_in_a_long_trace(tmp_path):
    run = traced(dram_readers(grid(4, 4), 3000, 512, batch=8, compute=90), tmp_path)
    one, two = (only_op(run, jobs=jobs) for jobs in (1, 2))
    assert one == two
    assert one.congestion_free_cycles < one.predicted_cycles


def pipelines(*phases):
    program = npe.Program("N150")
    pages = program.buffer("pages", 512)
    program.queue("in", 2)
    for core in grid(2, 4):
        reader, writer = program.kernel(core, "NCRISC"), program.kernel(core, "BRISC")
        for rounds, noc in phases:
            with reader.repeat(rounds):
                reader.reserve("in").read(pages, noc=noc).read_barrier().push("in")
            with writer.repeat(rounds):
                writer.wait_front("in").write(pages).write_barrier().pop("in")
    return program


def test_advice_for_a_long_op_is_estimated_on_its_start():
    program = pipelines((2500, 0))
    op = program.simulate(findings=True)
    assert op.findings.tried_on_pct == pytest.approx(10, abs=0.2)
    assert op.findings.advice
    for advice in op.findings.advice:
        whole = program.simulate(changes=[advice.change])
        assert advice.predicted_cycles == pytest.approx(whole.predicted_cycles, rel=0.1)
        assert advice.speedup_range[0] < whole.speedup < advice.speedup_range[1]


def test_an_op_that_changes_its_ways_is_simulated_whole():
    program = pipelines((800, 0), (800, 1))
    findings = program.simulate(findings=True).findings
    assert findings.tried_on_pct is None
    after = program.simulate(changes=[findings.advice[0].change])
    assert findings.advice[0].predicted_cycles == after.predicted_cycles


@pytest.mark.parametrize("later", ["readers", "another processor"])
def test_computing_after_the_start_limits_the_advice(later):
    """The pace is the same throughout, but only the start waits for reads."""
    program = npe.Program("N150")
    pages = program.buffer("pages", 256)
    for core in grid(2, 4):
        with program.kernel(core).repeat(800 if later == "readers" else 3200) as kernel:
            kernel.read(pages).read_barrier()
        if later == "readers":
            with kernel.repeat(2400):
                kernel.read(pages, bytes=256).compute(320)
    if later != "readers":
        program.kernel((0, 0), "BRISC").write(pages).compute(1_000_000).write(pages)
    findings = program.simulate(findings=True).findings
    assert findings.tried_on_pct is None
    assert all(advice.predicted_cycles > 2400 * 320 for advice in findings.advice)


def test_a_compact_result_is_the_same_result(data, tmp_path):
    run = data / "traces" / "t3k" / "line-4"
    whole = npe.analyze(run)

    def compact():
        return npe.analyze(run, compact=True)

    packed = compact()
    assert (packed.to_json(), packed.rows()) == (whole.to_json(), whole.rows())
    assert npe.diff(packed, packed).rows() == npe.diff(whole, whole).rows()
    assert "processors" not in vars(packed.ops[0])
    assert packed == pickle.loads(pickle.dumps(compact())) == copy.deepcopy(compact()) == whole
    edited = compact()
    edited.ops[0].links = []
    edited.save(tmp_path / "edited.json")
    (op, *_) = npe.load_results(tmp_path / "edited.json", compact=True).ops
    assert (op.links, op.nius) == ([], whole.ops[0].nius)


def test_results_open_however_they_were_laid_out(multicore, tmp_path):
    analysis = npe.analyze(multicore, names=["DRAM_TO_1x*"], keep_transfers=False)
    text = analysis.to_json()
    file = tmp_path / "results.json"
    for layout in (text, text.replace("\n", "\r\n"), json.dumps(json.loads(text), indent=1)):
        file.write_text(layout, newline="")
        assert npe.load_results(file) == analysis
    file.write_text(text[: text.index("\n]")])
    with pytest.raises(npe.InputError, match="not a libnpe result"):
        npe.load_results(file)
