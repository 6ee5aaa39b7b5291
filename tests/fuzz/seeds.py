"""Writes small valid inputs for each reader, and a dictionary of their words, to a folder."""

import json
import re
import sys
import tempfile
from pathlib import Path

import npe
from npe._devices import describe

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
from helpers import barrier, call, multicast, reader, zone


def small_program():
    program = npe.Program("T3K")
    pages, queue = program.buffer("pages", 512), program.queue("queue", 2)
    with program.kernel((0, 0)).repeat(3) as kernel, kernel.zone("load"):
        kernel.reserve(queue).read(pages).read_barrier().push(queue).compute(400)
    with program.kernel((0, 0), "BRISC").repeat(3) as kernel:
        kernel.wait_front(queue).multicast((0, 1), (1, 1), 64, signal="go").flush().pop(queue)
    program.kernel((1, 1)).wait("go", 3).send(5, npe.Bank(1), 96).signal("done", (0, 0))
    return program


def seeds(scratch):
    small_program().save(scratch / "program.json")
    small_program().save_trace(scratch)
    saved = json.loads(next(scratch.glob("noc_trace_dev0*")).read_text())
    short = [
        {k: v for k, v in one.items() if k not in ("op_name", "run_host_id", "vc")} for one in saved
    ]
    kinds = [
        *("READ_SET_STATE", "READ_SET_TRID", "READ_WITH_STATE_AND_TRID", "READ_BARRIER_WITH_TRID"),
        *(
            "WRITE_SET_STATE",
            "WRITE_WITH_STATE",
            "WRITE_FLUSH_WITH_TRID",
            "SEMAPHORE_SET",
            "FULL_BARRIER",
        ),
    ]
    line = {
        "fabric_send": {
            "eth_chan": 0,
            "start_distance": 1,
            "range": 2,
            "fabric_mux": {"x": 3, "y": 1, "noc": "NOC_1"},
        }
    }
    targets = [{"dx": 0, "dy": 1, "noc": "NOC_1", "num_bytes": 32}] * 2
    transfer = {
        "packet_size": 64,
        "num_packets": 2,
        "src_x": 1,
        "src_y": 1,
        "noc_type": "NOC_0",
        "phase_cycle_offset": 5,
    }
    area = {
        "mcast_start_x": 2,
        "mcast_start_y": 2,
        "mcast_end_x": 3,
        "mcast_end_y": 3,
        "injection_rate": 20.5,
    }
    device = {"format": "npe-device", "version": 1, "extends": "N150"}
    whole = json.loads(describe("N300").config)
    yield "trace", reader()
    yield "trace", [one | {"run_id": 0} for one in reader()]
    yield "trace", short
    yield (
        "trace",
        [one for one in short if not re.search("BARRIER|SEMAPHORE|FLUSH", one.get("type", ""))],
    )
    yield "trace", [call(100 * i, kind, (2, 2), 64) for i, kind in enumerate(kinds)]
    yield "trace", [*zone("a", 0, 900), multicast(5, (2, 2), (3, 3)), *barrier(60, 500, "WRITE")]
    yield (
        "trace",
        [call(0, "FABRIC_UNICAST_SCATTER_WRITE", size=64, dst=targets, **line), *reader(chip=1)],
    )
    yield "program", json.loads((scratch / "program.json").read_text())
    yield (
        "program",
        {"phases": [{"transfers": [transfer | {"dst_x": 2, "dst_y": 3}, transfer | area]}]},
    )
    yield "topology", json.loads((scratch / "topology.json").read_text())
    yield (
        "config",
        whole | {"constants": {name: entry["value"] for name, entry in whole["constants"].items()}},
    )
    yield (
        "config",
        device | {"topology": "mesh", "constants": {"hop_cycles": 1, "vc_buffer_flits": 2}},
    )
    yield (
        "config",
        device
        | {
            "floor_plan": ["DT", "TT"],
            "dram_channels": [{"controller": 0, "tiles": [[0, 0]]}],
            "ethernet_channels": [],
            "harvested_rows": [],
        },
    )


if __name__ == "__main__":
    folder, words = Path(sys.argv[1]), set()
    with tempfile.TemporaryDirectory() as scratch:
        for index, (name, document) in enumerate(seeds(Path(scratch))):
            text = json.dumps(document, separators=(",", ":"))
            (folder / name).mkdir(parents=True, exist_ok=True)
            (folder / name / f"seed-{index}").write_text(text)
            words |= set(re.findall(r'"(\w+)"', text))
    extremes = [
        "-1",
        "0.0",
        "1e308",
        "32767",
        "2147483647",
        "4294967295",
        "1152921504606846976",
        "null",
    ]
    (folder / "words").write_text("".join(f'"{word}"\n' for word in sorted(words) + extremes))
