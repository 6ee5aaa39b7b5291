"""A file as users really save it gives the same result as a clean one."""

import json
import random
from dataclasses import replace

import npe
import pytest
from helpers import call, matmul, only_error, only_op, reader, save, traced


def with_floats(value):
    return {key: float(field) if type(field) is int else field for key, field in value.items()}


def shuffled(items):
    return random.Random(1).sample(items, len(items))


RECORDS = [one for x in (1, 2, 3) for one in reader((x, 1))]
TEXTS = {
    "byte-order mark": "\ufeff" + json.dumps(RECORDS),
    "CRLF and tabs": json.dumps(RECORDS, indent="\t").replace("\n", "\r\n") + "\r\n",
    "reordered keys": json.dumps([dict(shuffled(list(one.items()))) for one in RECORDS]),
    "reordered events": json.dumps(shuffled(RECORDS)),
    "extra keys": json.dumps([one | {"note": {"list": [{"a": "},{"}, {}]}} for one in RECORDS]),
    "2048.0 for 2048": json.dumps(list(map(with_floats, RECORDS))),
}


@pytest.mark.parametrize("variation", TEXTS)
def test_a_trace(tmp_path, variation):
    file = save(tmp_path, RECORDS)
    clean = only_op(file)
    file.write_bytes(TEXTS[variation].encode())
    assert only_op(file) == clean


def test_a_program_typed_by_hand(tmp_path):
    file = tmp_path / "program.json"
    matmul().save(file)
    clean = only_op(file)
    text = file.read_text().replace("2048", "2048.0").replace("N150", "n150").replace("\n", "\r\n")
    file.write_bytes(f"\ufeff// my kernel\r\n{text}".encode())
    assert only_op(file) == clean


def test_names_and_folders(cli, tmp_path):
    clean = only_op(save(tmp_path / "plain", RECORDS))
    folder = tmp_path / "mes mesures \xe9t\xe9 [1]"
    save(folder, RECORDS, device="n150")
    before = sorted(folder.iterdir())
    folder.chmod(0o555)
    cli(
        "analyze",
        folder,
        "--device",
        "n150",
        "--json",
        "r\xe9sultat 1.json",
        "--timeline",
        "vue \xe9",
    )
    assert replace(only_op(folder), links=[], nius=[]) == replace(clean, links=[], nius=[])
    assert (
        npe.load_results(tmp_path / "r\xe9sultat 1.json").ops[0].predicted_cycles
        == clean.predicted_cycles
    )
    assert sorted(folder.iterdir()) == before


def test_a_large_file_reads_the_same_in_parts(tmp_path):
    program = npe.Program("N300")
    for x in range(3):
        with program.kernel((x, 0)).repeat(1500) as kernel, kernel.zone(f"zone {x}"):
            kernel.read(npe.Bank(x), 64).read_barrier().send(1, (x, 1), 64).write_barrier()
    (file,) = traced(program, tmp_path).glob("noc_trace_dev0*")
    assert file.stat().st_size > 4 << 20
    assert only_op(tmp_path, jobs=4) == only_op(tmp_path, jobs=1)
    records = json.loads(file.read_text())
    for bad in (call(0, "READ", (99, 1), 64), call(0, "READ", (1, 1), "many")):
        file.write_text(json.dumps([*records, bad]))
        assert f"event {len(records)}:" in only_error(tmp_path, jobs=4)
