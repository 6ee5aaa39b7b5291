import csv
import fcntl
import json
import os
import pty
import struct
import subprocess
import sys
import termios
from pathlib import Path

import npe
import pandas as pd
import pytest
from helpers import reader, save, zone

CONTRACT_KEYS = {
    *("name", "id", "device", "measured_cycles", "predicted_cycles", "congestion_free_cycles"),
    *("waits", "dram_util_pct", "bottleneck", "processors", "warnings"),
}


def test_json_on_standard_output_is_the_document_alone(cli, tmp_path):
    file = save(tmp_path, reader(size=8160), "Copy", 5)
    done = cli("analyze", file, "--json", "-")
    document = json.loads(done.stdout)
    (op,) = document["ops"]
    assert (document["schema_version"], document["errors"]) == (1, [])
    assert op.keys() >= CONTRACT_KEYS
    assert (op["name"], op["id"], op["device"], op["measured_cycles"]) == ("Copy", 5, "N150", 600)
    assert op["processors"][0].items() >= {"device": 0, "x": 1, "y": 1, "measured_end": 600}.items()
    assert "size-saturated" in done.stderr


def test_bad_traces_are_named_and_do_not_sink_the_good_ones(cli, tmp_path):
    run = tmp_path / "run"
    files = [
        save(run, reader(), name, i + 1)
        for i, name in enumerate(["A", "Cut", "Empty", "Text", "B"])
    ]
    files[1].write_text(files[1].read_text()[:500])
    files[2].write_text("")
    files[3].write_text("Segmentation fault")
    done = cli("analyze", run, "--json", "out.json", status=1)
    document = json.loads((tmp_path / "out.json").read_text())
    assert [op["name"] for op in document["ops"]] == ["A", "B"]
    assert [error["file"] for error in document["errors"]] == [file.name for file in files[1:4]]
    for file, cause in zip(files[1:4], ["cut short", "is empty", "not a JSON"], strict=True):
        assert any(file.name in line and cause in line for line in done.stderr.splitlines())
    cli("analyze", files[2], status=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "cannot read missing"),
        (["."], "holds no traces"),
        (["run", "--device", "N15"], "did you mean 'N150'"),
        (["run", "-j", "0"], "not a whole number"),
        (["run", "--model", "slow"], "invalid choice"),
        (["run", "--json", "/dev/full"], "No space left"),
    ],
)
def test_wrong_usage(cli, tmp_path, arguments, message):
    save(tmp_path / "run", reader())
    assert message in cli("analyze", *arguments, status=2).stderr


def test_tables_fit_100_columns_and_names_stay_text(cli, tmp_path):
    name = "=1+1\x1b[31m" + "Long" * 40
    file = save(tmp_path / "run", [*reader(), *zone(name, 10, 4_000_000_000)], name)
    save(tmp_path / "run", reader(), "Short", 2)
    for path in (file, file.parent):
        text = cli("analyze", path, "--csv", "ops.csv").stdout
        assert max(map(len, text.splitlines())) <= 100
        assert "\x1b" not in text
        assert "=1+1\\x1b" in text
    assert next(csv.DictReader((tmp_path / "ops.csv").open()))["name"] == "'" + name


def test_json_is_ascii_whatever_the_names(cli, tmp_path):
    name = "caf\xe9\x9b31m\U0001f600"
    file = save(tmp_path, [*reader(), *zone(name, 10, 20)])
    text = cli("analyze", file, "--json", "-").stdout
    assert r'"caf\u00e9\u009b31m\ud83d\ude00"' in text
    assert text.isascii()


def test_every_command_has_help_with_examples(cli):
    listing = cli("--help").stdout.partition("COMMAND\n")[2].partition("examples:")[0]
    commands = [
        line.split()[0] for line in listing.splitlines() if line[:5].strip() and line[:4] == "    "
    ]
    assert {"analyze", "bench", "validate", "calibrate", "capture"} <= set(commands)
    for command in commands:
        assert f"examples:\n  npe {command}" in cli(command, "--help").stdout


def test_long_work_shows_progress_and_stops_at_ctrl_c(tmp_path):
    program = npe.Program()
    program.kernel((0, 0)).write((5, 5), 2**38)
    program.save(tmp_path / "endless.json")
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    command = [Path(sys.executable).parent / "npe", "analyze", tmp_path / "endless.json"]
    with subprocess.Popen(command, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while b"analysing" not in shown:
            shown += os.read(ours, 1000)
        process.send_signal(2)
        assert process.wait(timeout=60) == 130  # Finishing would take many minutes.
    os.close(ours)


def test_saved_results_load_whole_and_suit_pandas(cli, tmp_path):
    save(tmp_path / "run", reader())
    cli("analyze", "run", "--json", "out.json", "--all-links")
    analysis = npe.analyze(tmp_path / "run")
    assert npe.load_results(tmp_path / "out.json") == analysis
    assert pd.DataFrame(analysis.rows()).loc[0, "transfer_bytes"] == 2048
    assert pd.DataFrame(analysis.ops[0].transfers).loc[0, "src_y"] == 1
    assert pd.DataFrame(analysis.ops[0].links).loc[0, "port"] == "east"


def test_capture_sets_the_profilers_variables_and_analyses_the_result(cli, tmp_path):
    script = (
        "import os, npe; assert os.environ['TT_METAL_DEVICE_PROFILER_NOC_EVENTS'] == '1'\n"
        "print('noise')\n"
        "program = npe.Program('N150', name='Add'); program.kernel((0, 0)).read(npe.Bank(0), 64)\n"
        "folder = os.environ['TT_METAL_DEVICE_PROFILER_NOC_EVENTS_RPT_PATH']\n"
        "for i in (1, 2): program.save_trace(folder, i)"
    )
    options = ("capture", "--out", "run", "--execution", 2, "--json", "-", "--")
    done = cli(*options, sys.executable, "-c", script)
    assert [op["id"] for op in json.loads(done.stdout)["ops"]] == [2]
    assert "another run's traces" in cli(*options, "true", status=2).stderr
    over_its_own = ("capture", "--out", "new", "--json", "new/.logs/topology.json", "--")
    assert "part of the input" in cli(*over_its_own, sys.executable, "-c", script, status=2).stderr
    assert "status 1 and wrote no traces" in cli("capture", "--", "false", status=2).stderr


@pytest.mark.parametrize("command_name", ["analyze", "whatif", "optimize"])
def test_an_output_never_replaces_a_trace(cli, tmp_path, command_name):
    file = save(tmp_path / "run" / ".logs", reader())
    before = file.read_text()
    assert "part of the input" in cli(command_name, "run", "--json", file, status=2).stderr
    assert file.read_text() == before


def test_optimize_names_a_bad_trace_too(cli, tmp_path):
    save(tmp_path / "run", reader())
    save(tmp_path / "run", [], "Cut", 2).write_text("[{")
    assert "Cut_ID2048" in cli("optimize", "run", "--tries", 1, status=1).stderr


def test_a_map_of_links_needs_them_all(cli, tmp_path):
    file = save(tmp_path / "run", reader(source=(0, 5)))
    cli("analyze", file, "--json", "few.json")
    cli("analyze", file, "--json", "all.json", "--all-links")
    (few,), (whole,) = (npe.load_results(tmp_path / name).ops for name in ("few.json", "all.json"))
    assert (
        whole.link_util(0, "east") > 0
    ).sum() == 10  # Request and data go east ten times in all.
    with pytest.raises(npe.InputError, match="--all-links"):
        few.link_util(0, "east")
    with pytest.raises(npe.InputError, match="port one of"):
        whole.link_util(0, "up")
