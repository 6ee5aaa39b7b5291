import csv
import json
import random
import statistics

import npe
import pytest
from helpers import barrier, call, codes, dram_readers, grid, matmul, save, traced, zone
from npe import Change


def test_scaling_bytes_predicts_the_measured_twin(data):
    errors = []
    for small in sorted((data / "traces" / "single-core").glob("*-256")):
        (twin,) = npe.analyze(small.with_name(small.name.replace("256", "4096"))).ops
        (op,) = npe.whatif(small, Change(scale_bytes=16)).ops
        errors.append(abs(op.predicted_cycles / twin.measured_cycles - 1))
    assert len(errors) == 6
    assert statistics.fmean(errors) < 0.03


@pytest.mark.parametrize("chip", ["wormhole_b0", "blackhole"])
@pytest.mark.parametrize("pattern", ["All from All", "All to All"])
@pytest.mark.parametrize("noc", [0, 1])
def test_swapping_the_noc_predicts_the_other_silicon_row(data, tmp_path, chip, pattern, noc):
    table = data / "silicon" / chip / f"Noc Estimator - DRAM Interleaved {pattern}.csv"
    keys = ("Transaction Size (bytes)", "Number of Transactions", "NoC Index")
    (row,) = [
        r
        for r in csv.DictReader(table.open())
        if [int(r[key]) for key in keys] == [8192, 256, 1 - noc]
    ]
    costs = json.loads(npe._values.devices.describe(chip).kernel_costs)
    card = {key: value for key, value in costs.items() if key.startswith("harvested")}
    (tmp_path / "card.json").write_text(
        json.dumps({"format": "npe-device", "version": 1, "extends": chip} | card)
    )
    program = npe.Program(tmp_path / "card.json")
    for index, core in enumerate(grid(*costs["full_grid"])):
        kernel = program.kernel(core)
        for page in range(index, index + 256):
            (kernel.read if "from" in pattern else kernel.write)(
                npe.Bank(page % program.banks), 8192, noc=noc
            )
        kernel.read_barrier().write_barrier()
    op = program.simulate(changes=[Change(swap_noc=True)])
    assert op.predicted_cycles == pytest.approx(float(row["Latency (cycles)"]), rel=0.1)


@pytest.mark.parametrize(
    ("change", "rewritten"),
    [
        (Change(swap_noc=True), {"noc": 1}),
        (Change(noc=0), {}),
        (Change(scale_bytes=0.25), {"size": 512}),
        (Change(merge=4), {"size": 8192, "count": 4, "batch": 1}),
        (Change(remap="transpose"), {"cores": [(y, x) for x, y in grid(4, 2)]}),
        (Change(moves=[((1, 2), (13, 11))]), {"cores": [(10, 9), *grid(4, 2)[1:]]}),
    ],
)
def test_a_change_equals_the_kernel_written_that_way(change, rewritten):
    usual = {
        "cores": grid(4, 2),
        "count": 16,
        "size": 2048,
        "batch": 4,
        "compute": 50,
        "device": "blackhole",
    }
    changed = dram_readers(**usual).simulate(changes=[change])
    assert (
        changed.transfers.tolist()
        == dram_readers(**usual | rewritten).simulate().transfers.tolist()
    )
    assert changed.baseline_cycles == dram_readers(**usual).simulate().predicted_cycles


def two_kernels():
    program = npe.Program("N150")
    for core in ((0, 0), (1, 0)):
        with program.kernel(core).zone("load") as kernel:
            kernel.read(npe.Bank(0), 1).read(npe.Bank(1), 10).read_barrier()
        program.kernel(core, "BRISC").write(npe.Bank(1), 100).write((2, 2), 1000).write_barrier()
    return program


@pytest.mark.parametrize(
    ("selection", "dropped_bytes"),
    [
        ({}, 2222),
        ({"cores": [(2, 1)]}, 1111),
        ({"procs": "brisc"}, 2200),
        ({"zones": ["load"]}, 22),
        ({"types": ["write"], "cores": [(1, 1)]}, 1100),
        ({"banks": [1]}, 220),
        ({"chips": [1]}, 0),
    ],
)
def test_selections(selection, dropped_bytes):
    op = two_kernels().simulate(changes=[Change(drop=True, **selection)])
    assert op.transfer_bytes == 2222 - dropped_bytes
    assert codes(op) == ([] if dropped_bytes else ["nothing-selected"])


def test_a_barrier_follows_its_transfers_to_both_nocs():
    program = npe.Program("N150")
    program.kernel((0, 0)).read(npe.Bank(0), 64).read(npe.Bank(1), 8000).read_barrier()
    for bank in (0, 1):
        op = program.simulate(changes=[Change(swap_noc=True, banks=[bank])])
        assert op.transfers["noc"].tolist() == [1 - bank, bank]
        assert op.processors[0].predicted_end >= op.transfers["end"].max()


def test_splitting_keeps_the_bytes():
    op = dram_readers([(0, 0)], 1, 1000).simulate(changes=[Change(split=3)])
    assert op.transfers["bytes"].tolist() == [333, 333, 334]


def test_reads_in_flight_share_their_latency():
    op = dram_readers([(0, 0)], 200, 64, batch=1).simulate(changes=[Change(reads_in_flight=4)])
    assert op.speedup == pytest.approx(4, rel=0.2)
    assert op.processors[0].predicted_end >= op.transfers["end"].max()


def test_the_profilers_cost_and_constants_come_out_of_each_call(tmp_path):
    calls = [call(60 * i, "READ", (2, 1), 32) for i in range(10)]
    file = save(tmp_path, [*zone("NCRISC-KERNEL", 0, 900), *calls, *barrier(600, 890)])
    bare, cheaper = (
        npe.whatif(file, c).ops[0]
        for c in (Change(no_profiler=True), Change(constants={"traced_issue_cycles": 50}))
    )
    assert (bare.processors[0].issuing_cycles, cheaper.processors[0].issuing_cycles) == (
        10 * 22,
        10 * 50,
    )


def test_another_device_deals_the_pages_over_its_own_banks():
    op = dram_readers([(0, 0)], 24, 2048).simulate(changes=[Change(to_device="P150")])
    assert (
        op.transfers.tolist()
        == dram_readers([(0, 0)], 24, 2048, device="P150").simulate().transfers.tolist()
    )
    with pytest.raises(npe.InputError, match="no place among the 8x9 workers of N150"):
        dram_readers([(10, 0)], 1, 64, device="P150").simulate(changes=[Change(to_device="N150")])


@pytest.mark.parametrize("waits", [True, False])
def test_random_changes_keep_the_bytes_and_never_deadlock(tmp_path, waits):
    folder, chance = traced(matmul(), tmp_path, waits), random.Random(7)
    (before,) = npe.analyze(folder).ops
    choices = {
        "merge": [2, 3],
        "split": [2],
        "swap_noc": [True],
        "reads_in_flight": [9],
        "no_profiler": [True],
        "remap": ["flip-x", "flip-y"],
        "procs": ["BRISC"],
        "types": ["read", "multicast"],
        "to_device": ["P150"],
    }
    for _ in range(12):
        fields = {name: chance.choice(choices[name]) for name in chance.sample(sorted(choices), 4)}
        analysis = npe.whatif(folder, Change(**fields))
        assert (analysis.errors, analysis.ops[0].transfer_bytes) == ([], before.transfer_bytes), (
            fields
        )


def test_the_command_and_diff(cli, tmp_path):
    run = traced(dram_readers(grid(4, 4), 8, 2048, noc=1), tmp_path / "run")
    cli("analyze", run, "--json", "base.json")
    text = cli(
        "whatif",
        run,
        "--swap-noc",
        "--core",
        "1,1:4,4",
        "--set",
        "hop_cycles=5",
        "--json",
        "new.json",
    ).stdout
    (base,), (new,) = (npe.load_results(tmp_path / f"{name}.json").ops for name in ("base", "new"))
    assert new.baseline_cycles == base.predicted_cycles > 1.5 * new.predicted_cycles
    assert f"{new.speedup:.2f}x" in text
    (pair,) = json.loads(cli("diff", run, "new.json", "--json", "-").stdout)["pairs"]
    assert (pair["basis"], pair["speedup"]) == ("predicted", pytest.approx(new.speedup))
    assert "1.00x" in cli("diff", "base.json", run).stdout


def test_diff_pairs_executions_and_lists_the_rest(tmp_path):
    for side, lengths in {
        "a": [("Add", 900), ("Add", 600), ("Old", 50)],
        "b": [("Add", 300), ("Add", 600)],
    }.items():
        for index, (name, cycles) in enumerate(lengths, 1 if side == "a" else 8):
            save(tmp_path / side, zone("NCRISC-KERNEL", 0, cycles), name, index)
    rows = [
        pair.row() for pair in npe.diff(npe.analyze(tmp_path / "a"), npe.analyze(tmp_path / "b"))
    ]
    assert [(row["name"], row["b_cycles"], row["speedup"]) for row in rows] == [
        ("Add", 300, pytest.approx(3)),
        ("Add", 600, 1),
        ("Old", None, None),
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--set", "hop_cycle=3"], "did you mean 'hop_cycles'"),
        (["--set", "hop_cycles=0"], "from 1 to 1000"),
        (["--scale-bytes", "-1"], "scale_bytes"),
        (["--scale-bytes", "nan"], "not a finite number"),
        (["--move", "1,1:0,0"], "(0,0), which is no worker"),
        (["--type", "raed"], "did you mean 'read'"),
        (["--to-device", "P15"], "did you mean"),
        (["--noc", "1", "--swap-noc"], "not both"),
    ],
)
def test_mistakes(cli, tmp_path, flags, message):
    run = traced(dram_readers([(0, 0)], 1, 64), tmp_path / "run")
    assert message in cli("whatif", run, *flags, status=2).stderr


def test_a_change_that_leaves_no_transfers_gives_its_gain():
    sharded = npe.ops.gelu([2048, 256]).simulate(changes=[Change(memory="height")])
    faster_links = Change(no_profiler=True, constants={"hop_cycles": 1})
    dropped = two_kernels().simulate(changes=[Change(drop=True), faster_links])
    for op in (sharded, dropped):
        assert (op.transfer_count, "nothing-selected" in codes(op)) == (0, False)
    assert sharded.speedup > 1
    changes = [Change(drop=True), Change(swap_noc=True)]
    assert codes(two_kernels().simulate(changes=changes)) == ["nothing-selected"]


def test_moving_unused_cores_is_warned_of():
    assert codes(two_kernels().simulate(changes=[Change(moves=[((8, 8), (9, 9))])])) == [
        "nothing-selected"
    ]
