"""A synthetic capture of a model: one layer's ops again and again, each time with other jitter."""

import functools
import random
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import npe
from corpus import JITTER_CYCLES
from npe import ops

TOKENS, WIDTH, HEADS, HIDDEN = 128, 768, 12, 3072
CHIPS_PER_OP_ID = 1024
LAUNCH_CYCLES = 1000  # Between one op's end and the next one's start.
LOG = "profile_log_device.csv"
RECORD = re.compile(r'"proc":"(\w+)","sx":(\d+),"sy":(\d+),"timestamp":(\d+)')

Clock = Callable[[str, str, str, str], int]  # A processor, its x and y, and a recorded time.


def layer_ops() -> list[ops.Op]:
    """A transformer's block with a gated MLP, and attention that is not fused."""

    def weights(rows: int, columns: int) -> ops.Tensor:
        return ops.Tensor([rows, columns], "bfloat8_b")

    stream, hidden = [1, 1, TOKENS, WIDTH], [1, 1, TOKENS, HIDDEN]
    heads, scores = [1, HEADS, TOKENS, WIDTH // HEADS], [1, HEADS, TOKENS, TOKENS]
    return [
        ops.layer_norm(stream),
        ops.linear(stream, weights(WIDTH, 3 * WIDTH)),
        ops.nlp_create_qkv_heads([1, 1, TOKENS, 3 * WIDTH], num_heads=HEADS),
        ops.transpose(heads, 2, 3),
        ops.matmul(heads, [1, HEADS, WIDTH // HEADS, TOKENS]),
        ops.mul(scores, 0.125),
        ops.add(scores, scores),
        ops.softmax(scores),
        ops.matmul(scores, heads),
        ops.nlp_concat_heads(heads),
        ops.linear(stream, weights(WIDTH, WIDTH)),
        ops.add(stream, stream),
        ops.rms_norm(stream),
        ops.linear(stream, weights(WIDTH, 2 * HIDDEN)),
        ops.slice([1, 1, TOKENS, 2 * HIDDEN], [0, 0, 0, 0], hidden),
        ops.silu(hidden),
        ops.mul(hidden, hidden),
        ops.typecast(hidden, "bfloat8_b"),
        ops.linear(ops.Tensor(hidden, "bfloat8_b"), weights(HIDDEN, WIDTH)),
        ops.add(stream, ops.Tensor(stream, "bfloat8_b")),
    ]


def exact_clock(_proc: str, _x: str, _y: str, time: str) -> int:
    return int(time)


def jittered_clock(chance: random.Random, offset_cycles: int) -> Clock:
    """The trace and the log agree on each record, and no processor's clock runs backwards."""
    latest: dict[tuple[str, ...], int] = {}

    @functools.cache
    def clock(proc: str, x: str, y: str, time: str) -> int:
        stamp = int(time) + offset_cycles + chance.randint(-JITTER_CYCLES, JITTER_CYCLES)
        latest[proc, x, y] = max(stamp, latest.get((proc, x, y), 0))
        return latest[proc, x, y]

    return clock


class TracedOp:
    """An op's trace and log as 0.81's profiler would write them: without barriers."""

    def __init__(self, program: npe.FrozenProgram, folder: Path) -> None:
        with tempfile.TemporaryDirectory() as name:
            program.save_trace(name, 1, dialect="current")
            (file,) = Path(name).glob("noc_trace*")
            self.stem, self.trace = file.stem.rpartition("_ID")[0], file.read_text()
            lines = (Path(name) / LOG).read_text().splitlines(keepends=True)
            for side_file in ("topology.json", "sync_device_info.csv"):
                shutil.copy(Path(name) / side_file, folder)
        self.log_header, self.rows = "".join(lines[:2]), [line.split(",") for line in lines[2:]]
        times = [int(row[5]) for row in self.rows]
        self.cycles = max(times) - min(times)

    def write_call(self, folder: Path, op_id: int, clock: Clock) -> str:
        """Writes the trace of one call, and returns its rows of the log."""
        run_id = op_id * CHIPS_PER_OP_ID
        trace = RECORD.sub(
            lambda found: f"{found[0].removesuffix(found[4])}{clock(*found.groups())}", self.trace
        )
        trace = trace.replace(f'"run_host_id":{CHIPS_PER_OP_ID},', f'"run_host_id":{run_id},')
        (folder / f"{self.stem}_ID{run_id}.json").write_text(trace)
        return "".join(
            ",".join([chip, x, y, proc, timer, f"{clock(proc, x, y, time)},{data},{run_id}", *rest])
            for chip, x, y, proc, timer, time, data, _, *rest in self.rows
        )


def write_layers(folder: Path, layer: list[npe.FrozenProgram], count: int) -> None:
    folder.mkdir(parents=True)
    traced = [TracedOp(program, folder) for program in layer]
    chance, offset_cycles = random.Random(1), LAUNCH_CYCLES
    with (folder / LOG).open("w") as log:
        log.write(traced[0].log_header)
        for op_id, op in enumerate(traced * count, 1):
            log.write(op.write_call(folder, op_id, jittered_clock(chance, offset_cycles)))
            offset_cycles += op.cycles + LAUNCH_CYCLES


def layers(root: Path, count: int = 32) -> Path:
    if not (root / "layers").exists():
        write_layers(root / "layers" / ".logs", [op.freeze() for op in layer_ops()], count)
    return root / "layers"
