import json
import shlex

import npe
import pytest
from helpers import dram_readers, grid, matmul, traced


def writes(pairs, size=8192, count=40, device="N150", **options):
    program = npe.Program(device)
    for source, target in pairs:
        with program.kernel(source).repeat(count) as kernel:
            kernel.write(target, size, **options)
        kernel.write_barrier()
    return program


def between_chips():
    program = npe.Program("N300")
    program.kernel((0, 0)).send(1, (0, 0), 1 << 20).write_barrier()
    return program


CASES = {
    "link": lambda: writes([((x, 0), (4 + x, 1 + x)) for x in range(4)]),
    "dram": lambda: writes([(core, npe.Bank(0)) for core in grid(2, 2)]),
    "endpoint": lambda: writes([((2, 3), (3, 3)), ((3, 2), (3, 3))]),
    "ethernet": between_chips,
    "issue": lambda: writes([((0, 0), (1, 1))], size=32, count=400),
    "latency": lambda: dram_readers([(0, 0)], 50, 64, batch=1),
    "compute": lambda: dram_readers(grid(2, 2), 10, 2048, batch=1, compute=5000),
}


@pytest.mark.parametrize("kind", CASES)
def test_each_kind_is_named_and_leads_the_critical_path(kind):
    op = CASES[kind]().simulate(findings=True)
    assert op.bottleneck.kind == op.findings.critical_path[0].kind == kind
    assert sum(share.cycles for share in op.findings.critical_path) == op.predicted_cycles


def test_the_path_crosses_to_the_processor_that_was_waited_for():
    program = npe.Program("N150")
    with program.kernel((0, 0)).compute(1000).zone("prepare") as first:
        first.compute(9000)
    first.signal("go", (1, 0))
    program.kernel((1, 0)).compute(3000).wait("go").compute(500)
    findings = program.simulate(findings=True).findings
    shares = {share.kind: (share.cycles, share.where) for share in findings.critical_path}
    # The waiter's first 3000 cycles are off the path. Leaving its wait takes 5.
    assert shares["compute"] == (1000 + 9000 + 5 + 500, "NCRISC (1,1)")
    assert shares["issue"] == (22, "NCRISC (1,1)")
    assert (findings.zone, findings.start, findings.end) == ("prepare", 0, 10_000)


def test_shares_sum_to_the_time_of_real_and_inferred_ops(data, multicore, tmp_path):
    for folder in (
        multicore,
        data / "traces" / "t3k" / "line-4",
        traced(matmul(), tmp_path, waits=False),
    ):
        for op in npe.analyze(folder, findings=True).ops:
            assert sum(share.cycles for share in op.findings.critical_path) == op.predicted_cycles


def test_reads_on_noc1_are_told_to_use_noc0():
    best = dram_readers(grid(8, 8), 256, 8192, noc=1).simulate(findings=True).findings.advice[0]
    assert best.text.startswith("use NoC0")
    assert best.speedup == pytest.approx(2.2, rel=0.1)


def test_the_flags_of_each_advice_give_its_gain(cli, tmp_path):
    run = traced(dram_readers(grid(1, 6), 32, 512, noc=1, batch=2), tmp_path / "run")
    advice = npe.analyze(run, findings=1).ops[0].findings.advice
    assert len(advice) > 1
    text = " ".join(cli("analyze", run).stdout.split())
    for one in advice:
        (op,) = json.loads(cli("whatif", run, *shlex.split(one.flags), "--json", "-").stdout)["ops"]
        assert (op["predicted_cycles"], op["speedup"]) == (
            one.predicted_cycles,
            pytest.approx(one.speedup, abs=1e-4),
        )
        assert f"{one.speedup:.2f}x: {one.text}" in text


@pytest.mark.parametrize("first_change", [[], ["--scale-bytes", 2]])
def test_the_command_below_an_advice_can_be_pasted(cli, tmp_path, first_change):
    for op_id in (1, 2):
        program = dram_readers(grid(1, 3 * op_id), 16, 512, noc=1, batch=2)
        program.save_trace(tmp_path / "my run", op_id)
    words = ["whatif" if first_change else "analyze", "my run", *first_change, "--findings", 1]
    (op,) = [op for op in json.loads(cli(*words, "--json", "-").stdout)["ops"] if op["findings"]]
    line = next(one for one in cli(*words).stdout.splitlines() if one.startswith("    npe whatif "))
    (after,) = json.loads(cli(*shlex.split(line)[1:], "--json", "-").stdout)["ops"]
    advice = op["findings"]["advice"][0]
    assert (after["id"], after["predicted_cycles"]) == (op["id"], advice["predicted_cycles"])


def test_an_advices_ratio_cycles_and_command_agree_under_the_profiler(cli, multicore):
    file = multicore / "DRAM_TO_8x1_BLOCK.json"
    op = npe.analyze(file, findings=True).ops[0]
    best = op.findings.advice[0]
    (after,) = json.loads(cli("whatif", file, *shlex.split(best.flags), "--json", "-").stdout)[
        "ops"
    ]
    assert after["predicted_cycles"] == best.predicted_cycles
    assert best.speedup == pytest.approx(op.predicted_cycles / best.predicted_cycles, abs=1e-4)
    assert best.speedup == pytest.approx(after["speedup"], abs=1e-4)
    assert best.speedup_range[0] < best.speedup < best.speedup_range[1] < best.untraced_speedup
    text = " ".join(cli("analyze", file).stdout.split())
    assert f"1. {best.speedup:.2f}x: {best.text}" in text
    assert f"; {best.untraced_speedup:.2f}x without the profiler) npe whatif {file} " in text


def test_a_reader_and_a_writer_are_told_to_merge_together():
    program = npe.Program("N150")
    pages, queue = program.buffer("pages", 512), program.queue("tiles", 2)
    with program.kernel((0, 0)).repeat(64) as kernel:
        kernel.reserve(queue).read(pages).read_barrier().push(queue)
    with program.kernel((0, 0), "BRISC").repeat(64) as kernel:
        kernel.wait_front(queue).write(pages).write_barrier().pop(queue)
    best = program.simulate(findings=True).findings.advice[0]
    assert (best.flags, best.speedup > 2.5) == ("--merge 4", True)


def test_only_the_longest_ops_get_findings_and_plain_json_none(cli, tmp_path):
    for op_id, compute in enumerate([5000, 90_000, 6000], 1):
        dram_readers([(0, 0)], 1, 64, compute=compute).save_trace(tmp_path / "run", op_id)
    assert [op.findings is not None for op in npe.analyze(tmp_path / "run", findings=1).ops] == [
        False,
        True,
        False,
    ]
    assert [
        op["findings"] for op in json.loads(cli("analyze", "run", "--json", "-").stdout)["ops"]
    ] == [None] * 3
    assert cli("analyze", "run").stdout.count("Nothing helps") == 3


def test_optimize_places_twelve_dram_readers(cli, tmp_path):
    program = npe.Program("N150")
    for bank, core in enumerate(grid(2, 6)):
        with program.kernel(core).repeat(128) as kernel:
            kernel.read(npe.Bank(bank), 8192)
        kernel.read_barrier()
    program.save(tmp_path / "readers.json")
    search = ("optimize", "readers.json", "--seed", 3, "--tries", 8, "--budget", 600)
    assert "Moves to" in cli(*search, "--json", "best.json", "-j", 2).stdout
    best = json.loads((tmp_path / "best.json").read_text())
    assert 12 * 128 * 8192 / best["baseline_cycles"] < 100
    assert best["bytes_per_cycle"] >= 250
    assert json.loads(cli(*search, "--json", "-", "-j", 1).stdout) == best
    (op,) = json.loads(
        cli("whatif", "readers.json", "--changes", "best.json", "--json", "-").stdout
    )["ops"]
    assert op["predicted_cycles"] == best["predicted_cycles"]
