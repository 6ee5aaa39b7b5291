"""Input past a limit is refused in little memory. A refusal that is not quick would time out."""

import json
import os
import resource
import signal
import subprocess
import sys

import npe
import pytest
from helpers import call, reader, save, zone

MEMORY_CAP_BYTES = 1 << 30
DEVICE = {"format": "npe-device", "version": 1, "extends": "N150"}


def program(*steps):
    return json.dumps(
        {
            "format": "npe-program",
            "version": 1,
            "device": "N150",
            "kernels": [{"core": [0, 0], "steps": steps}],
        }
    )


def repeat(times, *steps):
    return {"op": "repeat", "times": times, "steps": steps}


def workload(**fields):
    transfer = {
        "src_x": 1,
        "src_y": 1,
        "dst_x": 2,
        "dst_y": 2,
        "noc_type": "NOC_0",
        "packet_size": 8192,
        "num_packets": 1,
    }
    return json.dumps({"phases": [{"transfers": [transfer | fields]}]})


WRITE = {"op": "write", "core": [1, 1], "bytes": 64}
PAST_A_LIMIT = {
    "trace nesting": (lambda: "[" * 100_000 + "]" * 100_000, "too deep"),
    "document nesting": (lambda: '{"a":' * 100_000 + "1" + "}" * 100_000, "nest"),
    "record size": (lambda: '[{"a":"' + "x" * (40 << 20), "16 MiB"),
    "traced size": (lambda: json.dumps([call(0, "READ", (0, 1), 2**40)]), "num_bytes"),
    "transfer size": (lambda: program(WRITE | {"bytes": 2**50}), "bytes"),
    "steps": (lambda: program(repeat(10**6, repeat(10**6, WRITE))), "steps"),
    "empty loops": (lambda: program(repeat(10**7, repeat(10**7))), "steps"),
    "packets of a send": (
        lambda: program({"op": "send", "chip": 1, "core": [0, 0], "bytes": 2**40}).replace(
            "N150", "N300"
        ),
        "steps",
    ),
    "work": (lambda: workload(num_packets=10**8), "simulated work"),
    "cycles": (lambda: workload(phase_cycle_offset=10**11), "cycles"),
}


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_an_op(cli, tmp_path, limit):
    text, word = PAST_A_LIMIT[limit]
    (tmp_path / "big.json").write_text(text())
    message = cli("analyze", "big.json", status=2, preexec_fn=capped, timeout=60).stderr
    assert "big.json" in message
    assert word in message


@pytest.mark.parametrize(("opening", "limit"), [("[", "64 GiB"), ("{", "MiB")])
def test_a_files_size(cli, tmp_path, opening, limit):
    (tmp_path / "big.json").write_text(opening)
    os.truncate(tmp_path / "big.json", 65 << 30)  # Sparse, so it takes no room.
    assert limit in cli("analyze", "big.json", status=2, preexec_fn=capped, timeout=60).stderr


def test_a_grids_size(cli, tmp_path):
    (tmp_path / "big.json").write_text(json.dumps(DEVICE | {"floor_plan": ["T" * 2000] * 2000}))
    assert "128" in cli("devices", "big.json", status=2, preexec_fn=capped, timeout=60).stderr


@pytest.mark.parametrize(
    "flag", ["--json", "--csv", "--html", "--perfetto", "--summary", "--timeline"]
)
def test_a_full_disk_is_named_and_leaves_the_old_file(cli, tmp_path, flag):
    def disk_fills_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    run = save(tmp_path / "run", [*reader(), *zone("load", 10, 590)])
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "old").write_text("kept")
    target = "out" if flag == "--timeline" else "out/old"
    assert (
        "cannot write"
        in cli("analyze", run, flag, target, status=2, preexec_fn=disk_fills_up).stderr
    )
    assert [(file.name, file.read_text()) for file in (tmp_path / "out").iterdir()] == [
        ("old", "kept")
    ]


@pytest.mark.parametrize(
    "call_text", ["analyze(path", "optimize(path", "sweep(path, {'merge': [1, 2]}"]
)
def test_ctrl_c_stops_python(tmp_path, call_text):
    endless = npe.Program("N150")
    for x in range(8):
        endless.kernel((x, 0)).write((x, 7), 5 * 10**10).write_barrier()
    endless.save(tmp_path / "endless.json")
    script = f"""
import npe, os, signal, sys, threading
path = sys.argv[1]
threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
npe.{call_text})
"""
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "endless.json"], capture_output=True, timeout=60
    )
    assert done.returncode == -signal.SIGINT
