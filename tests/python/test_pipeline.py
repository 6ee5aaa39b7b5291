"""The values of the pipeline, and the shape of the package."""

import ast
import graphlib
import pickle
import re
import shutil

import npe
import npe.recording
import pytest
from helpers import ROOT, dram_readers, grid, matmul, only_op, traced
from npe import Change, views


@pytest.fixture
def folder(tmp_path):
    return traced(dram_readers(grid(2, 2), 16, 2048, batch=4), tmp_path / "run")


def test_the_steps_give_what_analyze_does(folder):
    trace = npe.read_trace(folder, device=npe.Device("N150"))
    assert (trace.name, trace.event_count, trace.warnings) == ("Read", 4 * (16 + 8 + 2), [])
    run = npe.simulate(npe.apply(npe.reconstruct(trace), Change(swap_noc=True)))
    op = run.statistics()
    op.findings = run.findings()
    assert [op] == npe.whatif(folder, Change(swap_noc=True), findings=True).ops
    assert run.predicted_cycles == op.predicted_cycles


def test_a_change_leaves_its_program_as_it_was(folder):
    program = npe.load(folder)
    before = npe.simulate(program).statistics()
    changed = npe.apply(program, Change(scale_bytes=2), Change(merge=2))
    assert npe.simulate(changed).statistics().transfer_bytes == 2 * before.transfer_bytes
    assert (
        npe.simulate(changed.baseline).statistics() == npe.simulate(program).statistics() == before
    )
    with pytest.raises(AttributeError):
        program.name = "other"


def test_a_loaded_op_needs_its_file_no_more(folder, tmp_path):
    program, ops, expected = npe.load(folder), npe.OpSet(folder), only_op(folder)
    ops.analyze()
    shutil.rmtree(folder)
    for factor in range(1, 11):
        change = Change(scale_bytes=factor)
        op = npe.simulate(npe.apply(program, change)).statistics()
        assert op.baseline_cycles == expected.predicted_cycles
        assert ops.analyze([change]).ops == [op]
    npe.simulate(program).write_timeline(tmp_path / "op.npeviz")
    assert (tmp_path / "op.npeviz").stat().st_size > 1000


def test_a_sweep_reads_its_input_once(folder):
    rows = npe.sweep(
        folder,
        {"scale_bytes": range(1, 11)},
        jobs=1,
        on_progress=lambda _: shutil.rmtree(folder, ignore_errors=True),
    )
    assert [row["error"] for row in rows] == [None] * 10


def test_each_write_names_the_read_that_it_carries():
    program = npe.Program("N150")
    first, second = program.queue("in", 2), program.queue("out", 2)
    with program.kernel((0, 0)).repeat(4) as reader:  # Transfers 0 to 3.
        reader.reserve(first).read(npe.Bank(0), 64).read_barrier().push(first)
    with program.kernel((0, 0), "TRISC_1").repeat(2) as math:
        math.wait_front(first, 2).reserve(second).push(second).pop(first, 2)
    with program.kernel((0, 0), "BRISC").repeat(2) as writer:  # Transfers 4 and 5.
        writer.wait_front(second).write(npe.Bank(1), 64).write_barrier().pop(second)
    assert program.freeze().carried_reads() == [npe.CarriedRead(4, 1), npe.CarriedRead(5, 3)]


def test_a_device_serves_wherever_its_name_does():
    device = pickle.loads(pickle.dumps(npe.Device("p150")))
    assert (device.name, device.banks, device.constant("flit_bytes")) == ("P150", 8, 64)
    assert npe.simulate(matmul().freeze(), device).statistics().device == "P150"
    assert npe.Program(device).grid == (len(device.columns), len(device.rows))


def test_loading_one_of_several_ops_says_how_to_choose(folder):
    matmul().save_trace(folder, 2)
    with pytest.raises(npe.InputError, match="holds 2 ops"):
        npe.load(folder)
    assert npe.load(folder, names="mat*").name == "Matmul"


def modules():
    for top in (ROOT / "bindings", ROOT / "tools"):
        for file in top.glob("npe*/**/*.py"):
            yield (
                ".".join(file.relative_to(top).with_suffix("").parts).removesuffix(".__init__"),
                file,
            )


def imports_of(file):
    """Each import as its module and a name, those inside functions and for typing too."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            folders = file.parent.relative_to(ROOT).parts[1:]
            package = folders[: len(folders) + 1 - node.level] if node.level else ()
            module = ".".join(filter(None, [*package, node.module]))
            yield from ((module, alias.name) for alias in node.names)


def test_the_tools_use_only_public_names():
    public = {"npe": npe.__all__, "npe.files": npe.files.__all__}
    public["npe.recording"] = npe.recording.__all__
    public["npe"] = [*npe.__all__, "views"]
    files = list((ROOT / "tools").rglob("*.py"))
    assert len(files) > 20
    for file in files:
        used = [pair for pair in imports_of(file) if pair[0].split(".")[0] == "npe"]
        attributes = re.findall(r"\bnpe\.(?!__version__|recording )(\w+)", file.read_text())
        assert set(re.findall(r"\bviews\.(\w+)", file.read_text())) <= set(views.__all__)
        for module, name in [*used, *(("npe", name) for name in attributes)]:
            assert name in [None, *public[module]], file.name


def test_no_modules_import_each_other_in_a_circle():
    known = dict(modules())
    needs = {
        name: {
            f"{module}.{member}" if f"{module}.{member}" in known or member == "_core" else module
            for module, member in imports_of(file)
        }
        for name, file in known.items()
    }
    assert "npe._results.results" in needs["npe._runs.op_set"]
    graphlib.TopologicalSorter(needs).prepare()

    folders = {}
    for name, others in needs.items():
        own, *needed = (".".join(one.split(".")[:2]) for one in (name, *others))
        folders.setdefault(own, set()).update(set(needed) - {own})
    graphlib.TopologicalSorter(folders).prepare()
    assert len([name for name in folders if name.startswith("npe.")]) <= 20


def test_each_stage_includes_only_earlier_ones():
    table = (ROOT / "docs" / "architecture.md").read_text().split("| Stage |")[1].split("\n\n")[0]
    stages = [
        name for row in table.splitlines()[2:] for name in re.findall(r"`(\w+)`", row.split("|")[1])
    ]
    assert sorted(stages) == sorted(folder.name for folder in (ROOT / "libnpe" / "src").iterdir())
    for file in (ROOT / "libnpe" / "src").rglob("*.?pp"):
        stage = file.relative_to(ROOT / "libnpe" / "src").parts[0]
        allowed = ["npe", *stages[: stages.index(stage) + 1]]
        assert set(re.findall(r'#include "(\w+)/', file.read_text())) <= set(allowed), file.name
