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


def op_file(shape):
    return json.dumps(
        {"format": "npe-op", "version": 1, "op": "relu", "inputs": [{"shape": shape}]}
    )


WRITE = {"op": "write", "core": [1, 1], "bytes": 64}
PAST_A_LIMIT = {
    "trace nesting": (lambda: "[" * 100_000 + "]" * 100_000, "too deep"),
    "document nesting": (lambda: '{"a":' * 100_000 + "1" + "}" * 100_000, "nest"),
    "record size": (lambda: '[{"a":"' + "x" * (40 << 20), "16 MiB"),
    "whole record": (lambda: json.dumps([{"a": "x" * (17 << 20)}, {}]), "16 MiB"),
    "zone name": (lambda: json.dumps(zone("x" * 2000, 0, 9)), "1024 bytes"),
    "tensor": (lambda: op_file([10**7, 10**7]), "elements"),
    "dimensions": (lambda: op_file([2] * 9), "8"),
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


def test_a_read_that_would_take_too_many_cycles(cli, tmp_path):
    slow = npe.Program("N150")
    slow.kernel((0, 0)).read(npe.Bank(0), 3 * 10**11).read_barrier()
    slow.save(tmp_path / "slow.json")
    (tmp_path / "chip.json").write_text(
        json.dumps(DEVICE | {"constants": {"dram_bytes_per_cycle": 5}})
    )
    done = cli(
        "analyze", "slow.json", "--device", "chip.json", status=2, preexec_fn=capped, timeout=60
    )
    assert "limit of 50000000000 cycles" in done.stderr


@pytest.mark.parametrize(
    "words",
    [
        "all-to-all --count 20000000",
        "dram-batched-copy --count 4000 --passes 4000",
        "all-gather --count 2000000",
        "fabric-line-multicast --count 20000000",
        "uniform --window 1000000000",
    ],
)
def test_a_benchmarks_size(cli, words):
    assert (
        "past the limit"
        in cli("bench", *words.split(), status=2, preexec_fn=capped, timeout=60).stderr
    )


@pytest.mark.parametrize(
    ("command_name", "text", "size", "limit"),
    [
        ("analyze", "GLOBAL CALL COUNT\n", 300 << 20, "line 2 is in a row of more than 4 MiB"),
        ("analyze", 'GLOBAL CALL COUNT\n"1\n2\n', None, "line 3 breaks off"),
        ("bench", "1,2\n", 33 << 20, "32 MiB"),
        ("bench", "1\n" * 2000, None, "1024 rows"),
    ],
    ids=["report", "quote", "matrix", "cores"],
)
def test_a_tables_size(cli, tmp_path, command_name, text, size, limit):
    (tmp_path / "big.csv").write_text(text)
    os.truncate(tmp_path / "big.csv", size or len(text))
    assert limit in cli(command_name, "big.csv", status=2, preexec_fn=capped, timeout=60).stderr


@pytest.mark.parametrize(("size", "limit"), [(2 << 30, "64 KiB"), (65 << 30, "64 GiB")])
def test_a_device_logs_size(cli, tmp_path, size, limit):
    trace = save(tmp_path, reader())
    (tmp_path / "profile_log_device.csv").touch()
    os.truncate(tmp_path / "profile_log_device.csv", size)
    assert limit in cli("analyze", trace, preexec_fn=capped, timeout=60).stderr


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
