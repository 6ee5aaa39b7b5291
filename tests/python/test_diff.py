"""Two runs are compared whole, and each op with itself."""

import base64
import gzip
import json
import random
import re

import npe
import pytest
from helpers import barrier, call, save, zone


def op_records(size, cycles):
    body = [call(50, "READ", (0, 1), size), *barrier(150, 500)]
    return [*zone("NCRISC-KERNEL", 0, cycles), *body]


def write_run(folder, ops):
    """Each op is a name, a transfer size and its cycles, which are None if its file is damaged."""
    files = []
    for op_id, (name, size, cycles) in enumerate(ops, 1):
        files.append(save(folder, op_records(size, cycles or 600), name, op_id))
        if cycles is None:
            files[-1].write_text(files[-1].read_text()[:99])
    return [file.name for file in files]


@pytest.mark.parametrize("seed", range(25))
def test_untouched_ops_pair_with_themselves(tmp_path, seed):
    chance = random.Random(seed)
    cycles = iter(chance.sample(range(600, 9000), 200))

    def new_op():
        return chance.choice(["Add", "Matmul"]), chance.choice([64, 2048]), next(cycles)

    a, b, untouched = [], [], []
    for _ in range(30):
        name, size, _ = op = new_op()
        fate = chance.choice([*["kept"] * 6, "inserted", "removed", "damaged", "slowed"])
        if fate == "kept":
            untouched.append((len(a), len(b)))
        sides = {"inserted": [None, op], "removed": [op, None], "kept": [op, op]}
        sides["slowed"] = [op, (name, size, 9000 + op[2])]
        sides["damaged"] = chance.sample([op, (name, size, None)], 2)
        for run, one in zip((a, b), sides[fate], strict=True):
            run += [one] if one else []
    a_files, b_files = write_run(tmp_path / "a", a), write_run(tmp_path / "b", b)

    comparison = npe.diff(npe.analyze(tmp_path / "a"), npe.analyze(tmp_path / "b"))
    rows = comparison.rows()
    assert {(a_files[i], b_files[j]) for i, j in untouched} <= {
        (row["a_file"], row["b_file"]) for row in rows
    }
    for side, ops, files in [("a", a, a_files), ("b", b, b_files)]:
        assert sorted(filter(None, (row[f"{side}_file"] for row in rows))) == sorted(files)
        whole_us = sum(op[2] or 0 for op in ops) / 1000
        assert comparison.total[f"{side}_us"] == pytest.approx(whole_us)


@pytest.fixture
def slower(tmp_path):
    """B has two more ops, and takes 85 us for 33."""
    write_run(tmp_path / "a", [("Matmul", 2048, 30_000), ("Add", 64, 3000)])
    added = [("Matmul", 512, 16_000), ("Copy", 64, 36_000)]
    write_run(tmp_path / "b", [*added, ("Matmul", 2048, 30_000), ("Add", 64, 3000)])


@pytest.mark.usefixtures("slower")
def test_added_ops_count(cli):
    document = json.loads(cli("diff", "a", "b", "--json", "-").stdout)
    total = document["total"]
    assert (total["a_us"], total["b_us"], round(total["speedup"], 2)) == (33, 85, 0.39)
    assert [row["status"] for row in document["pairs"]] == ["added", "added", "paired", "paired"]
    assert "2 paired, 2 removed" in cli("diff", "b", "a").stdout


@pytest.mark.usefixtures("slower")
def test_the_gate(cli):
    assert "+157.6%" in cli("diff", "a", "b", "--fail-above", "157", status=3).stderr
    assert "Passed" in cli("diff", "a", "b", "--fail-above", "158%").stderr
    assert "Passed" in cli("diff", "b", "a", "--fail-above", "0").stderr


def test_a_name_stays_text_in_markdown(cli, tmp_path):
    write_run(tmp_path / "a", [("[x](y)|<b>@me", 64, 1000)])
    lines = cli("diff", "a", "a", "--markdown", "-").stdout.splitlines()
    assert lines[-1].startswith(r"| \[x\](y)\|&lt;b&gt;@&#8203;me | 1.0")


@pytest.mark.parametrize("damaged_side", "ab")
def test_a_damaged_op_is_named_and_never_passes_for_a_gain(cli, tmp_path, damaged_side):
    ops = [("Add", 64, cycles) for cycles in (1000, 2000, 3000)]
    for side in "ab":
        write_run(tmp_path / side, [("Add", 64, None), *ops[1:]] if side == damaged_side else ops)
    done = cli("diff", "a", "b", "--fail-above", "1", "--json", "-", status=1)
    assert [row["speedup"] for row in json.loads(done.stdout)["pairs"]] == [None, 1, 1]
    assert json.loads(done.stdout)["total"]["speedup"] == 1
    assert "Undecided" in done.stderr
    assert "noc_trace_dev0_Add_ID1024.json" in done.stderr


def test_a_damaged_report_does_not_pass_the_gate(cli, tmp_path):
    header = "OP CODE,GLOBAL CALL COUNT,DEVICE KERNEL DURATION [ns],INPUT_0_LAYOUT\n"
    ends = {"whole": "900,TILE\n", "blank": ",TILE\n", "cut": "9"}
    for name, end in ends.items():
        (tmp_path / f"{name}.csv").write_text(f"{header}Conv,1,500,TILE\nPool,2,{end}")
    assert "Undecided" in cli("diff", "whole.csv", "blank.csv", "--fail-above", 1, status=1).stderr
    assert "line 3 breaks off" in cli("diff", "whole.csv", "cut.csv", status=2).stderr


def embedded_overview(page):
    packed = re.search(r'"overview": "([^"]+)"', page.read_text())[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


@pytest.mark.parametrize("flags", ["--execution 2", "--id 2", "--model none"])
def test_a_run_is_as_fast_as_itself(cli, tmp_path, flags):
    write_run(tmp_path / "a", [("Add", 64, 3000), ("Add", 64, 1000)])
    cli("analyze", "a", "--json", "saved.json", *flags.split()[: 2 * ("model" in flags)])
    for other in ("a", "saved.json"):
        done = cli("diff", other, "a", "--json", "-", *flags.split())
        assert json.loads(done.stdout)["total"]["speedup"] == 1
    cli("analyze", "a", "--baseline", "a", "--html", "page.html", *flags.split())
    assert "of 1.00x" in embedded_overview(tmp_path / "page.html")["comparison"]["lines"][-2]
