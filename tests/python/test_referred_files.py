"""No output replaces a file that an input refers to."""

import json
import os
from pathlib import Path

import npe
import pytest
from helpers import dram_readers
from npe.files import referred_files
from npe_cli.commands import run
from test_modelled_reports import row, write_report


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text if isinstance(text, str) else json.dumps(text))


def config(parent):
    return {"format": "npe-device", "version": 1, "extends": parent}


def contents():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    """All of them lead to cards/card.json, from there to base.json, and on to topology.json."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NPE_DATA", "ops")
    write("cards/card.json", config("deep/base.json"))
    write("cards/deep/base.json", config("topology.json"))
    write("cards/deep/topology.json", config("N150"))
    write("ops/relu.json", npe.ops.relu([64, 64]).to_dict() | {"device": "../cards/card.json"})
    dram_readers([(0, 0)], 1, 64, device=tmp_path / "cards/card.json").save("program.json")
    dram_readers([(0, 0)], 1, 64).save_trace("run")
    write("changes.json", {"schema_version": 1, "changes": [{"to_device": "cards/card.json"}]})
    write("model/reports/profile_log_device.csv", "ARCH: wormhole_b0")
    write_report(tmp_path / "model" / "reports", [row(1)])


@pytest.mark.parametrize(
    "words",
    [
        "analyze ops/relu.json --json cards/card.json",
        "analyze ops --html cards/deep/base.json",
        "analyze program.json --csv cards/deep/topology.json",
        "analyze program.json --save-trace cards/deep",
        "analyze ops --device N150 --perfetto cards/card.json",
        "analyze run --device cards/card.json --summary cards/deep/base.json",
        "analyze run --baseline ops --html cards/card.json",
        "analyze model --html model/reports/profile_log_device.csv",
        "whatif run --to-device cards/card.json --then --swap-noc --json cards/deep/base.json",
        "whatif run --changes changes.json --json cards/deep/base.json",
        "plan ops --csv cards/card.json",
        "optimize ops --json cards/card.json",
        "diff run program.json --markdown cards/card.json",
        "sweep run --to-device N150,cards/card.json --csv cards/deep/base.json",
        "sweep one-to-one --bench device=N150,cards/card.json --csv cards/card.json",
        "bench one-to-one --device cards/card.json --json cards/deep/base.json",
        "validate --json ops/relu.json",
        "validate --csv cards/card.json",
        "calibrate run --device cards/card.json --out cards/deep/base.json",
        "calibrate run --device cards/card.json --out new --kernel-costs-out cards/deep/base.json",
        "capture --device cards/card.json --json cards/deep/base.json -- true",
    ],
)
def test_no_output_replaces_what_an_input_refers_to(words, capsys):
    before = contents()
    assert run(words.split()) == 2
    assert "is part of the input" in capsys.readouterr().err
    assert contents() == before


def test_a_piped_op_guards_its_config(cli, tmp_path):
    op = npe.ops.relu([64, 64]).to_dict() | {"device": str(tmp_path / "cards/card.json")}
    done = cli("analyze", "-", "--json", "cards/deep/base.json", input=json.dumps(op), status=2)
    assert "is part of the input" in done.stderr


def test_other_files_are_still_replaced():
    write("cards/deep/N150", "The built-in device of this name comes first.")
    for _ in range(2):
        assert run(["analyze", "ops", "--json", "cards/deep/N150", "--save-trace", "cards"]) == 0
    assert len(npe.load_results("cards/deep/N150").ops) == 1


def test_references_are_found_as_the_readers_find_them():
    # It has a byte-order mark, comments and an escape, and its parent lies beside the link to it.
    text = '\ufeff// Mine\n{"format": "npe-device", "version": 1, "extends" /**/ : "\\u00e9.json"}'
    write("elsewhere/real.json", text)
    os.symlink("../elsewhere/real.json", "cards/link.json")
    write("cards/é.json", config("P150"))
    assert npe.Device("cards/link.json").arch == "blackhole"
    assert referred_files(["cards/link.json"]) == [Path("cards/é.json")]


def test_damaged_and_circular_inputs_still_guard_their_references():
    write("cut.json", '{"device": "a.json", "kernels": [{')
    write("a.json", config("cards/../b.json"))
    write("b.json", '{"extends": "a.json", "device": "\\x", "to_device": "soc.yaml"}')
    write("soc.yaml", "")
    os.mkfifo("pipe")
    found = referred_files(["cut.json", "pipe", "missing.json"])
    assert sorted(file.name for file in found) == ["a.json", "b.json", "soc.yaml"]
