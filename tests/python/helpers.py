"""Small synthetic traces, in the profiler's current dialect."""

import json
import runpy
from pathlib import Path

import npe

ROOT = Path(__file__).resolve().parents[2]
EPOCH = 5_000_000_000


def record(time, core=(1, 1), proc="NCRISC", chip=0, **fields):
    where = {"src_device_id": chip, "sx": core[0], "sy": core[1], "proc": proc}
    return {"run_host_id": 1024 + chip, "op_name": "Op", "timestamp": EPOCH + time} | where | fields


def call(time, kind, to=None, size=0, noc=0, **fields):
    target = {"dx": to[0], "dy": to[1]} if to else {}
    return record(time, type=kind, noc=f"NOC_{noc}", num_bytes=size, **{"vc": -1} | target | fields)


def multicast(time, first, last, size=1024, **fields):
    corners = {"mcast_start_x": first[0], "mcast_start_y": first[1]}
    corners |= {"mcast_end_x": last[0], "mcast_end_y": last[1]}
    return call(time, "WRITE_MULTICAST", size=size, **corners, **fields)


def zone(name, start, end, **where):
    marks = [(start, "ZONE_START"), (end, "ZONE_END")]
    return [record(t, zone=name, zone_phase=phase, **where) for t, phase in marks if t is not None]


def barrier(start, end, kind="READ", **fields):
    return [
        call(t, f"{kind}_BARRIER_{mark}", **fields) for t, mark in [(start, "START"), (end, "END")]
    ]


def reader(core=(1, 1), source=(0, 1), size=2048, **where):
    """A kernel that reads once and waits for it."""
    where["core"] = core
    body = [call(50, "READ", source, size, **where), *barrier(150, 500, **where)]
    return [*zone("NCRISC-KERNEL", 0, 600, **where), *body]


def save(folder, records, name="Op", op_id=1, chip=0, device="N150", suffix=""):
    folder.mkdir(parents=True, exist_ok=True)
    if device:
        (folder / "topology.json").write_text(json.dumps({"cluster_type": device}))
    file = folder / f"noc_trace_dev{chip}_{name}_ID{op_id * 1024 + chip}{suffix}.json"
    file.write_text(json.dumps(records, indent=1))
    return file


def only_op(path, **options):
    analysis = npe.analyze(path, **options)
    assert analysis.errors == []
    (op,) = analysis.ops
    return op


def only_error(path, **options):
    (error,) = npe.analyze(path, **options).errors
    return error.message


def codes(op):
    return [warning.code for warning in op.warnings]


def without_waits(records):
    """As 0.81's profiler would have saved them. Each kernel ends at its last record."""
    ends = {}
    for one in sorted(records, key=lambda one: one["timestamp"]):
        if one["proc"]:
            ends[one.get("src_device_id", 0), one["sx"], one["sy"], one["proc"]] = one
    hidden = ("BARRIER", "FLUSH", "SEMAPHORE_WAIT", "SEMAPHORE_INC")
    kept = [one for one in records if not any(word in one.get("type", "") for word in hidden)]
    for last in ends.values():
        if "type" in last:
            where = {key: last[key] for key in ("sx", "sy", "proc", "timestamp")}
            kept.append(where | {"zone": f"{last['proc']}-KERNEL", "zone_phase": "end"})
    return kept


def traced(program, folder, waits=True):
    """The folder of a program's synthetic trace."""
    program.save_trace(folder)
    for file in [] if waits else folder.glob("noc_trace*.json"):
        file.write_text(json.dumps(without_waits(json.loads(file.read_text()))))
    return folder


def dram_readers(cores, count, size, noc=0, device="N150", batch=None, compute=0, **options):
    """Each core reads interleaved pages, and computes after each batch of them."""
    program = npe.Program(device, name="Read", **options)
    for index, core in enumerate(cores):
        kernel = program.kernel(core)
        for page in range(count):
            kernel.read(npe.Bank((index + page) % program.banks), size, noc=noc)
            if (page + 1) % (batch or count) == 0:
                kernel.read_barrier().compute(compute)
    return program


def grid(columns, rows):
    return [(x, y) for y in range(rows) for x in range(columns)]


def matmul(device="N150"):
    return runpy.run_path(ROOT / "examples" / "matmul.py")["matmul"](device)
