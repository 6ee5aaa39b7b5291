"""What holds for every program after every sequence of changes. All programs are synthetic."""

import random

import npe
import numpy as np
import pytest
from helpers import grid, traced
from npe import Change

READ, WRITE = 0, 1


def add_copy(program, chance, core):
    """A reader feeds a writer: directly, through a compute engine, or on one processor."""
    batch, rounds = chance.choice([1, 2, 3]), chance.randint(2, 9)
    size = 64 * chance.randint(1, 40)
    source, target = (
        chance.choice([program.buffer(f"{name}{core}", size), (7, chance.randrange(4))])
        for name in "ab"
    )
    style = chance.choice(["direct", "computed", "alone"])
    first, second = (program.queue(f"{n}{core}", batch * chance.randint(1, 3)) for n in "qr")

    def read(kernel):
        for _ in range(batch):
            kernel.read(source, size, noc=chance.randrange(2))
        return kernel.read_barrier()

    def write(kernel):
        for _ in range(batch):
            kernel.write(target, size)
        return chance.choice([kernel.flush, kernel.write_barrier])()

    with program.kernel(core).repeat(rounds) as reader, reader.zone("load"):
        if style == "alone":
            write(read(reader))
            return
        read(reader.reserve(first, batch)).push(first, batch)
    if style == "computed":
        with program.kernel(core, "TRISC_1").repeat(rounds * batch) as math:
            math.wait_front(first).reserve(second).compute(chance.randint(0, 900))
            math.push(second).pop(first)
    queue = second if style == "computed" else first
    with program.kernel(core, "BRISC").repeat(rounds) as writer:
        write(writer.wait_front(queue, batch)).pop(queue, batch)


def add_multicast(program, chance):
    """A sender shares what it reads with the row below the copies, after a handshake."""
    rounds, linked = chance.randint(2, 5), chance.random() < 0.5
    with program.kernel((0, 4)).repeat(rounds) as sender:
        sender.read(npe.Bank(3), 1024).read_barrier().wait("room", 2)
        sender.multicast((1, 4), (2, 4), 512, linked=linked)
        sender.multicast((1, 4), (2, 4), 512, signal="sent")
    for x in (1, 2):
        with program.kernel((x, 4)).repeat(rounds) as receiver:
            receiver.signal("room", (0, 4)).wait("sent").compute(chance.randint(0, 300))


def random_program(chance):
    program = npe.Program("N150", profiled=chance.random() < 0.5)
    for core in chance.sample(grid(4, 4), chance.randint(1, 5)):
        add_copy(program, chance, core)
    if chance.random() < 0.5:
        add_multicast(program, chance)
    return program


KEEPING_BYTES = {
    "merge": [2, 3, 4, 7],
    "split": [2, 3],
    "swap_noc": [True],
    "reads_in_flight": [2, 4, 9],
    "no_profiler": [True],
    "stagger_banks": [True],
    "both_nocs": [True],
    "rotate_vcs": [True],
    "remap": ["flip-x", "flip-y"],
    "constants": [
        {"dram_bytes_per_cycle": 30},
        {"issue_cycles": 5},
        {"l1_total_bytes_per_cycle": 32},
    ],
    "procs": ["BRISC", "NCRISC"],
    "types": ["read", "write", "multicast"],
    "banks": [[0, 3, 5]],
    "zones": ["load"],
}


def random_changes(chance, choices):
    return [
        Change(**{name: chance.choice(choices[name]) for name in chance.sample(sorted(choices), 3)})
        for _ in range(chance.randint(1, 4))
    ]


def assert_no_write_overtakes_its_data(op):
    """Each core writes what it reads, so it can never have sent more than has arrived."""
    cores = np.array([100 * one.x + one.y for one in op.processors])[op.transfers["processor"]]
    for core in set(cores):
        own = op.transfers[(cores == core) & (op.transfers["bytes"] > 4)]
        reads, writes = own[own["kind"] == READ], own[own["kind"] != READ]
        for start in writes["start"]:
            sent = writes["bytes"][writes["start"] <= start].sum()
            assert sent <= reads["bytes"][reads["end"] <= start].sum()


def assert_no_use_above_100(op):
    parts = [*op.links, *op.nius, *op.dram_channels, op.bottleneck]
    assert max(op.dram_util_pct or 0, *(part.util_pct or 0 for part in parts)) <= 100


@pytest.mark.parametrize("seed", range(150))
def test_changes_keep_bytes_dependencies_and_one_verdict(seed):
    chance = random.Random(seed)
    program = random_program(chance)
    before = program.simulate()
    changes = random_changes(chance, KEEPING_BYTES)
    run = npe.simulate(npe.apply(program.freeze(), *changes))
    op, path = run.statistics(), run.findings(advise=False).critical_path
    assert op.transfer_bytes == before.transfer_bytes
    assert_no_write_overtakes_its_data(op)
    assert_no_use_above_100(op)
    # With contention, the figures need no cap.
    channel_peak = max(c.constants.get("dram_bytes_per_cycle", 24) for c in changes)
    assert max(c.read_bytes for c in op.dram_channels) <= channel_peak * op.predicted_cycles
    assert (op.bottleneck.kind, op.bottleneck.where) == (path[0].kind, path[0].where)
    assert sum(share.cycles for share in path) == op.predicted_cycles
    for pair in run.program.carried_reads():
        assert op.transfers["end"][pair.read] <= op.transfers["start"][pair.write]


@pytest.mark.parametrize("seed", range(60))
def test_whatever_is_dropped_or_scaled_a_program_or_its_trace_still_finishes(seed, tmp_path):
    chance = random.Random(seed)
    written = random_program(chance)
    program = (
        written.freeze() if seed % 3 == 0 else npe.load(traced(written, tmp_path, seed % 3 == 1))
    )
    choices = KEEPING_BYTES | {"drop": [True], "scale_bytes": [0.3, 5], "to_device": ["P150"]}
    changed = npe.apply(program, *random_changes(chance, choices))
    for model in ("fast", "none"):
        assert_no_use_above_100(npe.simulate(changed, model=model).statistics())


@pytest.mark.parametrize("seed", range(40))
def test_a_processor_that_shares_nothing_adds_no_congestion(seed):
    chance = random.Random(seed)
    program = random_program(chance)
    alone = program.simulate()
    program.kernel((5, 8)).write((5, 8), 32)  # To itself, so over no link.
    both = program.simulate()
    assert (both.predicted_cycles, both.congestion_free_cycles) == (
        alone.predicted_cycles,
        alone.congestion_free_cycles,
    )
