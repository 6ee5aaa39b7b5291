import json

import npe
import pytest
from helpers import matmul, only_error, only_op


def sources_of(op):
    return op.transfers[["src_x", "src_y"]].tolist()


def test_logical_cores_and_pages_become_tiles():
    program = npe.Program("N150")
    interleaved = program.buffer("in", 64)
    sharded = program.buffer("shards", 64, shard_pages=2)
    kernel = program.kernel((0, 0)).read((4, 5), 64).read(interleaved.page(11))
    with kernel.repeat(2):
        kernel.read(interleaved)
    with kernel.repeat(3):
        kernel.read(sharded)
    assert sources_of(program.simulate()) == [
        (6, 7),
        (5, 7),
        (0, 11),
        (0, 1),
        (0, 11),
        (0, 11),
        (0, 1),
    ]


def test_blackhole_banks_have_a_tile_for_each_noc():
    program = npe.Program("P150")
    program.kernel((0, 0)).read(npe.Bank(1), 64, noc=0).read(npe.Bank(1), 64, noc=1)
    assert sources_of(program.simulate()) == [(0, 2), (0, 10)]


@pytest.mark.parametrize(("slots", "cycles"), [(1, 10 * (300 + 500)), (2, 300 + 10 * 500)])
def test_a_second_slot_overlaps_producer_and_consumer(slots, cycles):
    program = npe.Program()
    queue = program.queue("tiles", slots)
    with program.kernel((0, 0)).repeat(10) as producer:
        producer.reserve(queue).compute(300).push(queue)
    with program.kernel((0, 0), "TRISC_0").repeat(10) as consumer:
        consumer.wait_front(queue).compute(500).pop(queue)
    assert program.simulate().predicted_cycles == cycles


def test_a_deadlock_names_who_waits_on_what():
    program = npe.Program()
    program.kernel((0, 0)).wait("ready", 2).signal("go", (1, 0))
    program.kernel((1, 0), "BRISC").signal("ready", (0, 0)).wait("go")
    with pytest.raises(npe.SimulationError) as raised:
        program.simulate()
    assert "NCRISC on core (0,0)" in str(raised.value)
    assert "semaphore 'ready' (needs 2, has 1); BRISC on core (1,0)" in str(raised.value)


def test_a_saved_program_runs_the_same(tmp_path):
    matmul().save(tmp_path / "Matmul.json")
    op = only_op(tmp_path / "Matmul.json")
    assert op.predicted_cycles == matmul().simulate().predicted_cycles
    assert (op.measured_cycles, op.device) == (None, "N150")
    assert sum(channel.read_bytes for channel in op.dram_channels) == 2 * 8 * 8 * 4 * 2048


@pytest.mark.parametrize("device", ["N150", "P150"])
def test_a_saved_trace_replays_to_its_own_time(tmp_path, device):
    matmul(device).save_trace(tmp_path)
    op = only_op(tmp_path)
    assert (op.device, op.waits, op.warnings) == (device, "barriers", [])
    assert abs(op.error_pct) < 8


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"op": "raed"}, "did you mean 'read'"),
        ({"op": "read", "bank": 0, "byts": 64}, "did you mean 'bytes'"),
        ({"op": "read", "bank": 12, "bytes": 64}, "there is no bank 12"),
        ({"op": "write", "core": [8, 0], "bytes": 64}, "not among the 8x9 workers"),
        ({"op": "write", "core": [1, 0], "bank": 0, "bytes": 64}, "exactly one of"),
        ({"op": "push", "queue": "tile"}, "did you mean 'tiles'"),
        ({"op": "push", "queue": "tiles", "slots": 3}, "which has 2"),
        (
            {"op": "send", "chip": 1, "core": [0, 0], "bytes": 64},
            "no link leads from chip 0 to chip 1",
        ),
    ],
)
def test_mistakes_are_named_with_their_place(tmp_path, step, message):
    document = {"format": "npe-program", "version": 1, "device": "N150", "queues": {"tiles": 2}}
    file = tmp_path / "mine.json"
    file.write_text(json.dumps(document | {"kernels": [{"core": [0, 0], "steps": [step]}]}))
    error = only_error(file)
    assert error.startswith("mine.json: kernels[0].steps[0]")
    assert message in error
