"""The command and the package as part of a process: streams, signals, threads and file modes."""

import itertools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import npe
import numpy as np
import pytest
from helpers import call, codes, dram_readers, grid, only_op, reader, save, zone
from test_modelled_reports import RELU, row, write_report

NPE = str(Path(sys.executable).parent / "npe")


@pytest.fixture
def trace(tmp_path):
    return save(tmp_path / "run", [*reader(), *zone("étape", 10, 590)])


@pytest.fixture
def endless(tmp_path):
    program = npe.Program("N150")
    for x in range(8):
        program.kernel((x, 0)).write((x, 7), 5 * 10**10).write_barrier()
    (tmp_path / "endless").mkdir()
    for name in "ab":
        program.save(tmp_path / "endless" / f"{name}.json")
    return tmp_path / "endless"


def shell(text, folder):
    done = subprocess.run(text, shell=True, cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("threading.Thread(target=work, args=[0], daemon=True).start(); time.sleep(0.4)", 0),
        (
            "threading.Timer(0.5, os.kill, [os.getpid(), 2]).start(); ThreadPool(2).map(work, 'a')",
            -signal.SIGINT,
        ),
    ],
)
def test_python_ends_while_other_threads_simulate(endless, ending, status, jobs):
    script = f"""
import npe, os, sys, threading, time
from multiprocessing.pool import ThreadPool
work = lambda _: npe.analyze(sys.argv[1], jobs={jobs})
{ending}
"""
    done = subprocess.run([sys.executable, "-c", script, endless], capture_output=True, timeout=60)
    assert done.returncode == status
    assert b"terminate" not in done.stderr


def test_ctrl_c_during_start_up_leaves_no_traceback():
    script = """
import os, sys
interrupt = lambda: os.kill(os.getpid(), 2)
sys.addaudithook(lambda event, about: event == "import" and about[0] == "npe" and interrupt())
from npe_cli.main import main
main(["devices"])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert (done.returncode, done.stderr) == (-signal.SIGINT, b"")


def test_sigterm_leaves_no_file(tmp_path):
    dram_readers(grid(8, 8), 1000, 64, batch=1).save(tmp_path / "long.json")
    out = tmp_path / "out"
    out.mkdir()
    words = [NPE, "analyze", tmp_path / "long.json", "--perfetto", out / "trace.json"]
    with subprocess.Popen(words, env=os.environ | {"TMPDIR": str(out)}) as process:
        while process.poll() is None and len(list(out.rglob("*.part"))) < 2:
            time.sleep(0.002)
        process.terminate()
    assert (process.returncode, list(out.iterdir())) == (128 + signal.SIGTERM, [])


def test_a_name_that_the_locale_lacks_is_spelt_out(cli, trace):
    done = cli("analyze", trace, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert r"\xe9tape" in done.stdout


def test_standard_output_may_be_closed(trace, tmp_path):
    shell(f"{NPE} analyze {trace} --csv ops.csv >&-", tmp_path)
    assert len((tmp_path / "ops.csv").read_text().splitlines()) == 2


def test_a_dash_is_standard_output(cli, trace, tmp_path):
    header, line = cli("analyze", trace, "--csv", "-").stdout.splitlines()
    assert (header[:8], line[:5]) == ("name,id,", "Op,1,")
    assert json.loads(cli("analyze", trace, "--summary", "-").stdout)["schema_version"] == 1
    assert not (tmp_path / "-").exists()


def test_dev_stdout_adds_to_a_log(trace, tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    shell(f"{NPE} analyze {trace} --csv /dev/stdout >> log", tmp_path)
    text = (tmp_path / "log").read_text()
    assert text.startswith("earlier\nname,id,")
    assert len(text.splitlines()) == 3


def test_a_reader_may_leave_early(trace, tmp_path):
    assert shell(f"{NPE} analyze {trace} --html - | head -c 9", tmp_path).lower() == "<!doctype"


def test_streams_are_guarded_as_files_are(cli, trace):
    with trace.open() as source:
        done = cli("analyze", "-", "--json", trace, stdin=source, status=2)
    assert "is part of the input" in done.stderr
    assert "both" in cli("analyze", trace, "--json", "-", "--csv", "/dev/stdout", status=2).stderr
    assert "standard output" in cli("analyze", trace, "--timeline", "-", status=2).stderr
    assert "must be a file" in cli("analyze", "-", input="GLOBAL CALL COUNT\n", status=2).stderr


def test_an_empty_device_log_is_named(trace):
    (trace.parent / "profile_log_device.csv").touch()
    assert "side-file-unreadable" in codes(only_op(trace))


@pytest.mark.parametrize("line", ["cat {} | {} -", "cat {} | {} /dev/stdin", "<{} {} /dev/stdin"])
def test_a_trace_comes_from_standard_input(trace, tmp_path, line):
    text = shell(line.format(trace, f"{NPE} analyze --device N150 --json -"), tmp_path)
    assert json.loads(text)["ops"][0]["predicted_cycles"] == only_op(trace).predicted_cycles


def test_a_private_output_stays_private(cli, trace, tmp_path):
    files = [tmp_path / "out.json", tmp_path / "viz" / "manifest.json"]
    for _ in range(2):
        cli("analyze", trace, "--json", files[0], "--timeline", "viz")
        modes = [file.stat().st_mode & 0o777 for file in files]
        for file in files:
            file.chmod(0o600)
    assert modes == [0o600, 0o600]


def test_outputs_among_the_inputs_are_no_ops(cli, tmp_path):
    (tmp_path / "first.json").write_text(json.dumps(reader()))
    for _ in range(2):
        cli("plan", ".", "--json", "plan.json")
        cli("analyze", ".", "--json", "out.json", "--summary", "summary.json")
        cli("analyze", ".", "--perfetto", "perfetto.json", "--timeline", ".")
    analysis = npe.load_results(tmp_path / "out.json")
    assert ([op.name for op in analysis.ops], analysis.errors) == (["first"], [])


@pytest.mark.parametrize("clock", ["null", "0"])
def test_a_result_without_a_clock_is_refused(cli, trace, tmp_path, clock):
    text = npe.analyze(trace).to_json().replace('"clock_ghz":1.0', f'"clock_ghz":{clock}')
    (tmp_path / "a.json").write_text(text)
    assert "clock" in cli("diff", "a.json", trace, status=2).stderr


def test_filters_take_one_value_or_an_array(tmp_path):
    for number in (1, 2, 3):
        save(tmp_path, reader(), name=f"Op{number}", op_id=number)
    whole = npe.analyze(tmp_path)
    for filters, ids in [
        ({"ids": 2}, [2]),
        ({"ids": np.array(2)}, [2]),
        ({"ids": np.array([1, 3])}, [1, 3]),
        ({"names": np.array(["Op1", "Op2"])}, [1, 2]),
    ]:
        assert [op.id for op in npe.analyze(tmp_path, chips=np.int64(0), **filters).ops] == ids
        assert [op.id for op in whole.selected(**filters).ops] == ids
    with pytest.raises(npe.InputError, match="names are texts, not 5"):
        npe.analyze(tmp_path, names=5)


def test_unclosed_zones_keep_a_timeline_small(tmp_path):
    records = zone("NCRISC-KERNEL", 0, 2_000_000)
    for turn in range(16_000):
        records += [*zone("step", 100 * turn + 1, None), call(100 * turn + 9, "READ", (0, 1), 32)]
    op = only_op(save(tmp_path, records), timeline_dir=tmp_path / "viz")
    assert {"zones-too-deep", "zone-unpaired"} <= set(codes(op))
    assert (tmp_path / "viz" / op.timeline_file).stat().st_size < 2000 * 16_000


def test_perfetto_counters_have_only_their_changes(tmp_path):
    npe.write_perfetto(
        tmp_path / "t.json", [npe.simulate(dram_readers([(0, 0)], 4, 2048).freeze())]
    )
    samples = {}
    for event in json.loads((tmp_path / "t.json").read_text())["traceEvents"]:
        if event["ph"] == "C":
            samples.setdefault(event["name"], []).append(event["args"]["%"])
    assert max(samples["DRAM"]) > 0
    for values in samples.values():
        assert values[-1] == 0
        assert all(a != b for a, b in itertools.pairwise(values))


@pytest.mark.parametrize("filler", ["x", "9", "'", "L1", "x=1;"])
def test_a_report_may_have_a_long_cell(tmp_path, filler):
    text = filler * (140_000 // len(filler))
    attributes = RELU[:-1] + f"; 'output_mem_config': '{text}'}}"
    cells = {"ATTRIBUTES": attributes, "COMPUTE KERNEL SOURCE": text}
    op = only_op(write_report(tmp_path, [row(1, **cells)]))
    assert op.predicted_cycles == npe.ops.relu([1024, 1024]).simulate().predicted_cycles


def test_validating_nothing_is_an_error(cli, data):
    done = cli("validate", data / "traces" / "t3k" / "line-4", status=2)
    assert "could be scored" in done.stderr
