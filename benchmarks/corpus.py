"""Seeded synthetic pipelines, and their traces as 0.81's profiler would record them on a card."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

import npe

CARD_ERROR = 0.05
JITTER_CYCLES = 4
RATES = ("dram_bytes_per_cycle", "l1_noc0_bytes_per_cycle", "l1_noc1_bytes_per_cycle")
LATENCIES = ("dram_read_cycles", "dram_write_cycles", "l1_read_cycles", "l1_write_cycles")

Core = tuple[int, int]


@dataclass
class Case:
    description: str
    device: str  # The built-in one, which is all that the analysis knows of the card.
    program: npe.Program


def save_card(draw: random.Random, device: str, file: Path) -> Path:
    """A card whose rates and latencies are each up to 5% off its config's."""
    nominal = npe.Device(device)
    constants = {
        name: nominal.constant(name) * draw.uniform(1 - CARD_ERROR, 1 + CARD_ERROR)
        for name in (*RATES, *LATENCIES, "link_flits_per_cycle")
    }
    constants["link_flits_per_cycle"] = min(1, constants["link_flits_per_cycle"])
    card = {"format": "npe-device", "version": 1, "extends": device, "constants": constants}
    file.write_text(json.dumps(card))
    return file


def some_cores(draw: random.Random) -> list[Core]:
    columns, rows = draw.choice(
        [(1, 1), (1, 2), (1, 4), (1, 8), (1, 8), (8, 1), (2, 2), (2, 8), (4, 4), (8, 4), (8, 8)]
    )
    return [(x, y) for y in range(rows) for x in range(columns)]


def streaming(draw: random.Random, program: npe.Program, computes: bool) -> str:
    """A reader and a writer on each core, and for an elementwise op a compute engine between."""
    cores, batch = some_cores(draw), draw.choice([1, 1, 2, 4, 8, 16, 32])
    write_batch = draw.choice([batch, batch, batch, 1, max(1, batch // 2)])
    depth = draw.choice([1, 2, 2, 2, 2, 3, 4])
    rounds = draw.randint(6, max(8, min(40, 6000 // (batch * len(cores)))))
    page_bytes = draw.choice([256, 1088, 2048, 2048, 2048, 4096])
    read_noc, write_noc = draw.choice([(0, 1), (0, 1), (1, 0), (0, 0), (1, 1)])
    names = ["a", "b"][: draw.choice([1, 2]) if computes else 1]
    page_cycles = draw.choice([40, 100, 250, 600, 1500, 4000]) if computes else 0
    step = draw.choice([1, batch])
    loop_cycles = draw.choice([0, 0, 20, 60])
    inputs = {
        program.queue(name, depth * batch): program.buffer(name, page_bytes) for name in names
    }
    output = program.buffer("out", page_bytes)
    results = program.queue("out", draw.choice([1, 2, 2, 2, 4]) * batch) if computes else "a"
    for index, core in enumerate(cores):
        reader, writer = program.kernel(core), program.kernel(core, "BRISC")
        pages = range(index * rounds * batch, (index + 1) * rounds * batch)
        for first in pages[::batch]:
            for queue in inputs:
                reader.reserve(queue, batch)
            reader.compute(loop_cycles)
            for page in range(first, first + batch):
                for source in inputs.values():
                    reader.read(source.page(page), noc=read_noc)
            reader.read_barrier()
            for queue in inputs:
                reader.push(queue, batch)
        for first in pages[::write_batch]:
            writer.wait_front(results, write_batch).compute(loop_cycles)
            for page in range(first, first + write_batch):
                writer.write(output.page(page), noc=write_noc)
            writer.write_barrier().pop(results, write_batch)
        if not computes:
            continue
        with program.kernel(core, "TRISC_1").repeat(len(pages) // step) as engine:
            for queue in inputs:
                engine.wait_front(queue, step)
            engine.reserve(results, step).compute(page_cycles * step).push(results, step)
            for queue in inputs:
                engine.pop(queue, step)
    return (
        f"{len(cores)} cores to {cores[-1]}, {len(names)} in, {rounds} x {batch}/{write_batch} x "
        f"{page_bytes} B, depth {depth}, NoCs {read_noc}{write_noc}, {page_cycles} cycles x {step}"
    )


def matmul(draw: random.Random, program: npe.Program) -> str:
    """The first core of each row reads and multicasts one input, and of each column the other."""
    columns, rows = draw.choice([(2, 2), (4, 2), (4, 4), (8, 4), (2, 8), (8, 8), (8, 1), (1, 8)])
    blocks, tiles = draw.randint(6, 20), draw.choice([1, 2, 4, 8, 16])
    tile_bytes = draw.choice([1088, 2048, 2048])
    block_cycles = tiles * draw.choice([30, 80, 200, 500, 1500])
    out_tiles, out_batch = draw.choice([(1, 1), (4, 4), (8, 2), (16, 4)])
    nocs = draw.choice([(1, 0), (0, 1), (0, 0), (1, 1)])
    a, b, out = (program.buffer(name, tile_bytes) for name in ("a", "b", "out"))
    for queue, slots in [("a", 2), ("b", 2), ("out", out_tiles)]:
        program.queue(queue, slots)
    for x, y in ((x, y) for x in range(columns) for y in range(rows)):
        feeds = [
            ("a", a, "NCRISC", nocs[0], y, (0, y), (columns - 1, y), columns - 1),
            ("b", b, "BRISC", nocs[1], x, (x, 0), (x, rows - 1), rows - 1),
        ]
        for queue, source, proc, noc, line, first, last, receivers in feeds:
            kernel = program.kernel((x, y), proc)
            for block in range(blocks):
                kernel.reserve(queue)
                if (x, y) != first:
                    kernel.signal(f"{queue} room", first, noc=noc).wait(f"{queue} sent").push(queue)
                    continue
                for tile in range(tiles):
                    kernel.read(source.page((line * blocks + block) * tiles + tile), noc=noc)
                kernel.read_barrier()
                if receivers:
                    kernel.wait(f"{queue} room", receivers)
                    kernel.multicast(first, last, tiles * tile_bytes, noc=noc, linked=True)
                    kernel.multicast(first, last, 4, noc=noc, signal=f"{queue} sent")
                kernel.push(queue)
        with program.kernel((x, y), "TRISC_1").repeat(blocks) as engine:
            engine.wait_front("a").wait_front("b").compute(block_cycles).pop("a").pop("b")
        engine.reserve("out", out_tiles).push("out", out_tiles)
        writer = program.kernel((x, y), "BRISC")
        for tile in range(0, out_tiles, out_batch):
            writer.wait_front("out", out_batch)
            for page in range(tile, tile + out_batch):
                writer.write(out.page((y * columns + x) * out_tiles + page), noc=nocs[1])
            writer.write_barrier().pop("out", out_batch)
    return (
        f"{columns}x{rows}, {blocks} x {tiles} x {tile_bytes} B, {block_cycles} cycles, "
        f"out {out_tiles}/{out_batch}, NoCs {nocs[0]}{nocs[1]}"
    )


def make_case(seed: int, folder: Path) -> Case:
    """Leaves only the program's NoC trace in `folder / "trace"`."""
    draw = random.Random(seed)
    device = draw.choice(["N150", "N150", "P150"])
    program = npe.Program(save_card(draw, device, folder / "card.json"), name="Op", profiled=True)
    kind = ("copy", "eltwise", "matmul")[seed % 3]
    shape = matmul(draw, program) if kind == "matmul" else streaming(draw, program, kind != "copy")
    program.save_trace(folder / "trace", dialect="current")
    for file in (folder / "trace").iterdir():
        if not file.name.startswith("noc_trace"):
            file.unlink()
            continue
        records = json.loads(file.read_text())
        for record in records:
            record["timestamp"] += draw.randint(0, 2 * JITTER_CYCLES)
        file.write_text(json.dumps(records))
    return Case(f"{kind} on {device}: {shape}", device, program)
