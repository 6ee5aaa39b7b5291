"""The cache on disk changes how long a command takes, and nothing else."""

import json
import os
import random
import shutil

import npe
import pytest
from helpers import ROOT
from test_modelled_reports import row, write_report

EXAMPLE = ROOT / "examples" / "mlp.graph.json"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NPE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def entries(cache):
    return sorted(cache.glob("*/*.npe-cache"))


def inodes(cache):
    """An entry that is made again is another file."""
    return {file: file.stat().st_ino for file in entries(cache)}


@pytest.mark.parametrize("words", [["analyze", "--findings", 1], ["plan"]])
def test_a_second_command_prints_the_same_and_works_nothing_out(cli, cache, words):
    first = cli(*words, EXAMPLE, "--json", "-").stdout
    made = inodes(cache)
    assert len(made) > 5
    assert cli(*words, EXAMPLE, "--json", "-").stdout == first
    assert inodes(cache) == made


def test_a_plan_from_the_cache_has_its_unsaved_parts_too(cache, tmp_path):
    report = write_report(tmp_path, [row(1), row(2)])
    first, second = npe.plan(report), npe.plan(report)
    assert (first, first.l1_uses, first.run) == (second, second.l1_uses, second.run)
    assert npe.plan(report, reserve_l1=4096).l1_bytes == first.l1_bytes - 4096


def test_a_measurement_is_never_taken_from_the_cache(cache, tmp_path):
    times = []
    for kernel_ns in (5000, 9000):
        rows = [row(number, nanoseconds=kernel_ns) for number in (1, 2)]
        report = write_report(tmp_path, rows)
        plan, analysis = npe.plan(report), npe.analyze(report, keep_transfers=False)
        times.append((plan.total_ns - plan.gaps_ns, analysis.ops[0].report.kernel_ns))
    assert times == [(10000, 5000), (18000, 9000)]


def test_an_edited_device_gets_its_own_entries(cli, cache, tmp_path):
    report = write_report(tmp_path, [row(1)])
    found = []
    for hop_cycles in (9, 40):
        config = {"format": "npe-device", "version": 1, "extends": "N150"}
        constants = {"constants": {"hop_cycles": hop_cycles}}
        (tmp_path / "chip.json").write_text(json.dumps(config | constants))
        done = cli("analyze", report, "--device", "chip.json", "--json", "-")
        found.append(json.loads(done.stdout)["ops"][0]["predicted_cycles"])
    assert found[1] > found[0]


def test_a_damaged_or_misplaced_entry_is_made_again(cli, cache, tmp_path):
    report = write_report(tmp_path, [row(1)])
    right = cli("analyze", report, "--json", "-").stdout
    files, draw = entries(cache), random.Random(1)
    whole = [file.read_bytes() for file in files]

    def flipped(content):
        at = draw.randrange(len(content) // 2, len(content))
        return content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :]

    for contents in (map(flipped, whole), (one[:-9] for one in whole), whole[::-1], [b""] * 2):
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content)
        assert cli("analyze", report, "--json", "-").stdout == right
        assert [file.read_bytes() for file in files] == whole


def test_it_keeps_to_its_limit_and_deletes_nothing_else(cache, monkeypatch):
    monkeypatch.setenv("NPE_CACHE_MB", "1")
    for folder in range(64):
        (cache / f"{folder:02}").mkdir(parents=True)
        (cache / f"{folder:02}" / "notes.txt").write_text("x" * 20000)
    for side in range(1, 300):
        npe.ops.relu([side, 32], device="N150").estimate()
    assert 100 < len(entries(cache)) <= 1_000_000 // 4096
    assert len(list(cache.glob("*/notes.txt"))) == 64


def test_it_can_be_turned_off_and_need_not_be_writable(cli, cache, tmp_path, monkeypatch):
    report = write_report(tmp_path, [row(1)])
    without = cli("analyze", report, "--json", "-", "--no-cache").stdout
    assert not cache.exists()
    assert cli("analyze", report, "--json", "-").stdout == without
    assert all(folder.stat().st_mode & 0o077 == 0 for folder in cache.iterdir())
    shutil.rmtree(cache)
    cache.write_text("a file")
    assert cli("analyze", report, "--json", "-").stdout == without
    environment = os.environ | {"NPE_CACHE_MB": "1 GB"}
    assert "NPE_CACHE_MB" in cli("plan", report, status=2, env=environment).stderr
