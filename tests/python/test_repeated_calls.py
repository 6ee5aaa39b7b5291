"""Alike calls of a traced run share one simulation. All traces here are synthetic."""

import json
import shutil
import statistics
import sys

import npe
import pytest
from distributed import LocalCluster
from helpers import ROOT, call, codes, dram_readers, grid, only_op, reader, save, zone
from npe import Change
from test_pipelines_from_traces import pipeline

sys.path.append(str(ROOT / "benchmarks"))
from layers import write_layers

LAYERS = 6
HALF = Change(scale_bytes=0.5)


@pytest.fixture(scope="module")
def layered(tmp_path_factory):
    """Two ops of one name in each layer, without barriers, and with jitter on every timestamp."""
    folder = tmp_path_factory.mktemp("layers") / "run"
    layer = [pipeline(grid(2, 2), 4, page_cycles=500), pipeline(grid(1, 2), 2, rounds=40)]
    write_layers(folder, [program.freeze() for program in layer], LAYERS)
    return folder


def repeated(folder, programs, dialect="complete"):
    for op_id, program in enumerate(programs, 1):
        program.save_trace(folder, op_id, dialect=dialect)
    return folder


def edit_records(folder, op_id, change, chip=0):
    """The file keeps its size, or that alone would set the call apart."""
    (file,) = folder.glob(f"*_ID{op_id * 1024 + chip}.json")
    records = json.loads(file.read_text())
    change(records)
    lines = (json.dumps(one, separators=(",", ":")) for one in records)
    file.write_text("[\n" + ",\n".join(lines) + "\n]\n")


def alike_calls(folder, **options):
    return [op.alike_calls for op in npe.analyze(folder, **options).ops]


def measurements(op):
    return (
        *(op.name, op.id, op.files, op.measured_cycles, op.transfer_bytes),
        [(chip.first_timestamp, chip.measured_cycles) for chip in op.chips],
        [(one.proc, one.x, one.y, one.measured_end) for one in op.processors],
        sorted((one.name, one.measured_cycles) for one in op.zones),
    )


def test_each_call_keeps_its_own_measurements(layered):
    ops = npe.analyze(layered).ops
    assert [op.alike_calls for op in ops] == [LAYERS] * 2 * LAYERS
    assert len({op.measured_cycles for op in ops}) > 4
    for op in ops:
        alone = only_op(layered / op.files[0])
        assert alone.alike_calls is None
        assert measurements(op) == measurements(alone)


def test_each_chip_of_a_call_keeps_its_own_measurements(tmp_path):
    program = npe.Program("N300", name="Both")
    for chip in (0, 1):
        program.kernel((0, 0), chip=chip).read(npe.Bank(0), 64).read_barrier().compute(9000)
    run = repeated(tmp_path, [program] * 2)

    def delay(records):
        for index, one in enumerate(records):
            one["timestamp"] += 30 if index else 20

    edit_records(run, 2, delay, chip=1)
    first, second = npe.analyze(run).ops
    assert second.alike_calls == 2
    later = [
        b.measured_cycles - a.measured_cycles
        for a, b in zip(first.chips, second.chips, strict=True)
    ]
    assert later == [0, 30 - 20]


def test_alike_calls_are_predicted_as_the_typical_one_is_alone(layered):
    """Alone, jitter moves a few of them by more; `benchmarks/alike_calls.py` counts those."""
    ops = npe.analyze(layered).ops
    for calls in (ops[0::2], ops[1::2]):
        typical = statistics.median(only_op(layered / op.files[0]).predicted_cycles for op in calls)
        assert [op.predicted_cycles for op in calls] == pytest.approx([typical] * LAYERS, rel=0.005)


def test_a_calls_pipeline_shows_its_own_records(layered):
    ops, spans = npe.OpSet(layered), set()
    for index in range(0, len(ops), 2):
        run = ops.run(index)
        shown = json.loads(run.page_data(pipeline=([0], 0, 10**5, 4000)))["rows"][0]["measured"]
        end = shown["start"] + sum(stretch[0] for stretch in shown["stretches"])
        records = json.loads((layered / run.statistics().files[0]).read_text())
        origin = min(one["timestamp"] for one in records)
        own = run.statistics().processors[0]
        times = [
            one["timestamp"] - origin
            for one in records
            if (one["sx"], one["sy"], one["proc"]) == (own.x, own.y, own.proc)
        ]
        assert (shown["start"], end) == (times[0], times[-1])
        spans.add((shown["start"], end))
    assert len(spans) > 2


@pytest.mark.parametrize("dialect", ["complete", "current"])
@pytest.mark.parametrize(
    "options",
    [
        {"findings": True},
        {"changes": [HALF, Change(to_device="P150")], "findings": True},
        {"model": "none"},
        {"replay": "recorded"},
    ],
    ids=["findings", "changes", "none", "recorded"],
)
def test_equal_calls_get_exactly_what_each_gets_alone(tmp_path, dialect, options):
    run = repeated(tmp_path, [pipeline(grid(1, 4), 1, page_cycles=40)] * 3, dialect)
    ops = npe.analyze(run, **options).ops
    assert [op.alike_calls for op in ops] == [3, 3, 3]
    for op in ops:
        alone = only_op(run / op.files[0], **options)
        assert op == alone
        assert (op.transfers == alone.transfers).all()


def test_calls_with_different_changes_do_not_take_each_others(layered):
    ops = npe.OpSet(layered)
    changes = [
        HALF,
        Change(scale_bytes=8),
        HALF,
        Change(to_device="P150"),
        Change(to_device="N150"),
    ]
    runs = [ops.run(2 * layer, change).statistics() for layer, change in enumerate(changes)]
    size = ops.run(0).statistics().transfer_bytes
    assert [op.transfer_bytes / size for op in runs] == [0.5, 8, 0.5, 1, 1]
    assert [op.device for op in runs[3:]] == ["P150", "N150"]


def test_neither_threads_nor_a_selection_change_a_call(layered):
    whole = npe.analyze(layered, jobs=1)
    assert npe.analyze(layered, jobs=5).to_json() == whole.to_json()
    for index in (0, 7):
        op = whole.ops[index]
        assert only_op(layered, ids=[op.id]) == op
        assert npe.OpSet(layered, keep=False).run(index).statistics() == op


def test_dask_workers_give_the_same_results(layered):
    settings = {"n_workers": 1, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with LocalCluster(**settings) as cluster:
        for options in ({}, {"ids": [3], "changes": [HALF]}):
            remote = npe.analyze(layered, scheduler=cluster.scheduler_address, **options)
            assert remote.to_json() == npe.analyze(layered, **options).to_json()
            assert remote.ops[0].alike_calls == LAYERS


def readers(compute=300):
    return dram_readers(grid(2, 2), 40, 2048, batch=4, compute=compute)


@pytest.mark.parametrize(("field", "value"), [("num_bytes", 4096), ("noc", "NOC_1"), ("vc", 2)])
def test_a_call_with_one_other_transfer_is_not_merged(tmp_path, field, value):
    run = repeated(tmp_path, [readers()] * 4)

    def change_one(records):
        reads = [one for one in records if one.get("type") == "READ"]
        reads[len(reads) // 2][field] = value

    edit_records(run, 1, lambda records: None)
    edit_records(run, 2, change_one)
    assert alike_calls(run) == [3, None, 3, 3]


def test_a_core_that_stalls_is_not_merged_though_the_op_ends_on_time(tmp_path):
    program = readers()
    program.kernel((5, 5)).compute(50_000)
    run = repeated(tmp_path, [program] * 3)

    def stall(records):
        own = [one for one in records if (one["sx"], one["sy"]) == (1, 1)]
        for one in own[len(own) // 2 :]:
            one["timestamp"] += 400

    edit_records(run, 1, stall)
    ops = npe.analyze(run).ops
    assert len({op.measured_cycles for op in ops}) == 1
    assert [op.alike_calls for op in ops] == [None, 2, 2]


@pytest.mark.parametrize("dialect", ["complete", "current"])
@pytest.mark.parametrize("slow_layer", [0, 2])
def test_one_slow_layer_stays_apart_and_fails_the_gate(cli, tmp_path, dialect, slow_layer):
    programs = [readers()] * 4
    repeated(tmp_path / "before", programs, dialect)
    programs[slow_layer] = readers(compute=450)
    after = repeated(tmp_path / "after", programs, dialect)
    ops = npe.analyze(after).ops
    slow = ops.pop(slow_layer)
    assert (slow.alike_calls, [op.alike_calls for op in ops]) == (None, [3, 3, 3])
    assert slow == only_op(after / slow.files[0])
    assert slow.predicted_cycles > 1.1 * ops[0].predicted_cycles

    rows = npe.diff(npe.analyze(tmp_path / "before"), npe.analyze(after)).rows()
    assert [row["difference_us"] > 0 for row in rows] == [i == slow_layer for i in range(4)]
    assert "Failed" in cli("diff", "before", "after", "--fail-above", "2", status=3).stderr
    assert "Passed" in cli("diff", "before", "before", "--fail-above", "0").stderr


def ending_later(folder, delays):
    """Equal calls, but that each one's kernels end so many cycles later."""
    repeated(folder, [readers()] * len(delays))
    for op_id, cycles in enumerate(delays, 1):

        def delay(records, cycles=cycles):
            for one in records:
                one["timestamp"] += cycles * (one.get("zone_phase") == "ZONE_END")

        edit_records(folder, op_id, delay)
    return npe.analyze(folder)


def test_the_gate_sees_a_slowdown_that_is_small_enough_to_merge(tmp_path):
    before, after = (
        ending_later(tmp_path / "a", [0, 0, 0]),
        ending_later(tmp_path / "b", [0, 40, 0]),
    )
    assert [op.alike_calls for op in after.ops] == [3, 3, 3]
    rows = npe.diff(before, after).rows()
    assert [row["difference_us"] for row in rows] == pytest.approx([0, 0.04, 0])
    assert npe.diff(before, after).gate(0.05).outcome == "failed"


def test_calls_that_grow_slower_bit_by_bit_do_not_all_merge(tmp_path):
    # Jitter explains 60 cycles, so each is alike to its neighbour and not to the next but one.
    analysis = ending_later(tmp_path, [0, 40, 80, 120, 160])
    assert [op.alike_calls for op in analysis.ops] == [2, 2, 2, 2, None]


def test_a_damaged_call_fails_alone(tmp_path):
    run = repeated(tmp_path, [readers()] * 3)
    edit_records(run, 1, lambda records: records[len(records) // 2].update(sx=77))
    analysis = npe.analyze(run)
    assert [error.file for error in analysis.errors] == ["noc_trace_dev0_Read_ID1024.json"]
    assert [op.alike_calls for op in analysis.ops] == [2, 2]


def test_each_calls_warnings_name_its_own_file(tmp_path):
    records = [*reader(size=0), call(520, "SEMAPHORE_WAIT"), *zone("Other", 560, 590)]
    files = [save(tmp_path, records, op_id=op_id) for op_id in (1, 2)]
    for op, file in zip(npe.analyze(tmp_path).ops, files, strict=True):
        assert (op.alike_calls, codes(op)[:2]) == (2, ["zero-bytes", "semaphore-unmatched"])
        assert op.warnings == only_op(file).warnings


def test_long_calls_that_all_differ_are_not_all_held(tmp_path):
    """Each has 45,000 events, so the first are given up and read again."""
    programs = [
        dram_readers(grid(1, 1), 15_000, 32, batch=1, compute=compute)
        for compute in (0, 10, 20, 30, 30)
    ]
    ops = npe.analyze(repeated(tmp_path, programs), keep_transfers=False).ops
    assert [op.alike_calls for op in ops] == [None, None, None, 2, 2]
    assert ops[0] == only_op(tmp_path / ops[0].files[0])


def test_a_simulators_calls_get_no_measured_time(ttnn_ops, tmp_path):
    run = shutil.copytree(ttnn_ops / "softmax" / "current" / ".logs", tmp_path / "run")
    (file,) = run.glob("noc_trace*")
    (run / "profile_log_device.csv").write_text("ARCH: wormhole_b0, CHIP_FREQ[MHz]: 0\n")
    shutil.copy(file, run / f"{file.stem.rpartition('_ID')[0]}_ID{999 * 1024}.json")
    ops = npe.analyze(run).ops
    assert [(op.alike_calls, op.measured_cycles) for op in ops] == [(2, None)] * 2
