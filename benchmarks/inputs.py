"""Synthetic inputs that stress what the repeated real traces do not."""

import random
from collections.abc import Callable
from pathlib import Path

import npe
from layers import LOG, TracedOp, exact_clock
from npe import ops

SIDE = 8
CORES = [(x, y) for x in range(SIDE) for y in range(SIDE)]


def hot_spot() -> npe.Program:
    program = npe.Program("N150", name="HotSpot")
    for core in CORES[1:]:
        with program.kernel(core).repeat(200) as kernel:
            with kernel.repeat(8):
                kernel.write(CORES[0], 2048)
            kernel.write_barrier()
    return program


def multicast() -> npe.Program:
    program = npe.Program("N150", name="Multicast")
    for row in range(SIDE):
        with program.kernel((0, row)).repeat(1500) as kernel:
            with kernel.repeat(4):
                kernel.multicast((1, row), (SIDE - 1, row), 4096)
            kernel.write_barrier()
    return program


def small_packets() -> npe.Program:
    program = npe.Program("N150", name="SmallPackets")
    pages = program.buffer("pages", 32)
    for core in CORES:
        with program.kernel(core).repeat(100) as kernel:
            with kernel.repeat(32):
                kernel.read(pages)
            kernel.read_barrier()
    return program


def many_chips() -> npe.Program:
    program = npe.Program("T3K", name="ManyChips")
    ring = [0, 1, 2, 3, 7, 6, 5, 4]
    pages = program.buffer("pages", 4096)
    for chip, neighbour in zip(ring, [*ring[1:], ring[0]], strict=True):
        with program.kernel((0, 0), chip=chip).repeat(2000) as kernel:
            kernel.read(pages).read_barrier().send(neighbour, pages).write_barrier()
    return program


def idle_gaps(idle_cycles: int) -> npe.Program:
    program = npe.Program("N150", name="Idle")
    with program.kernel((0, 0)).repeat(40_000) as kernel:
        kernel.write((5, 5), 2048).write_barrier().compute(idle_cycles)
    return program


def one_busy_chip(device: str) -> npe.Program:
    program = npe.Program(device, name="OneBusyChip")
    pages = program.buffer("pages", 2048)
    for core in CORES:
        with program.kernel(core).repeat(4000) as kernel:
            kernel.read(pages).read_barrier()
    return program


TRACES: dict[str, Callable[[], npe.Program]] = {
    "hot-spot": hot_spot,
    "multicast": multicast,
    "32-bytes": small_packets,
    "many-chips": many_chips,
}


def trace_folder(root: Path, name: str) -> Path:
    if not (root / name).exists():
        TRACES[name]().save_trace(root / name / ".logs")
    return root / name


def random_op(chance: random.Random) -> ops.Op:
    rows, columns, depth = (32 * chance.randint(1, most) for most in (16, 24, 16))
    dtype = chance.choice(["bfloat16", "bfloat8_b"])
    tensor = ops.Tensor([rows, columns], dtype, memory=chance.choice(["dram", "dram", "l1"]))
    calls: list[Callable[[], ops.Op]] = [
        lambda: ops.matmul(tensor, ops.Tensor([columns, depth], dtype)),
        lambda: ops.add(tensor, tensor),
        lambda: ops.mul(tensor, tensor),
        lambda: ops.gelu(tensor),
        lambda: ops.softmax(tensor),
        lambda: ops.layer_norm(tensor),
        lambda: ops.transpose(tensor, 0, 1),
        lambda: ops.untilize(tensor),
    ]
    return chance.choice(calls)()


def network(root: Path, count: int = 2000) -> Path:
    """Different ttnn ops, traced as 0.81's profiler would: without barriers or semaphores."""
    folder = root / "network"
    if folder.exists():
        return folder
    (logs := folder / ".logs").mkdir(parents=True)
    chance = random.Random(1)
    seen: set[str] = set()
    # Saving each op into the folder itself would rewrite the whole log every time.
    with (logs / LOG).open("w") as log:
        while len(seen) < count:
            op = random_op(chance)
            if (text := str(op.to_dict())) in seen:
                continue
            seen.add(text)
            traced = TracedOp(op.freeze(), logs)
            log.write(traced.log_header * (len(seen) == 1))
            log.write(traced.write_call(logs, len(seen), exact_clock))
    return folder


def four_core_ops(root: Path, count: int) -> Path:
    folder = root / f"ops-{count}"
    for number in range(0 if folder.exists() else count):
        program = npe.Program("N150", name=f"Op{number % 37}")
        pages = program.buffer("pages", 2048)
        for core in CORES[:4]:
            with program.kernel(core, "NCRISC").repeat(2 + number % 5) as kernel:
                kernel.read(pages).read_barrier()
            program.kernel(core, "BRISC").write(pages).write_barrier()
        program.freeze().save_trace(folder / ".logs", number + 1)
    return folder


def program_file(root: Path, name: str, program: npe.Program) -> Path:
    program.save(root / f"{name}.json")
    return root / f"{name}.json"
