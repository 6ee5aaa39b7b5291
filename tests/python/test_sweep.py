import csv
import os
import signal
import time

import npe
import pytest
from distributed import Client, LocalCluster
from helpers import dram_readers, grid

AXES = {"scale_bytes": [0.5, 1, 2], "hop_cycles": [5, 9]}


@pytest.fixture
def run(tmp_path):
    for op_id in range(1, 9):
        dram_readers(grid(op_id, 8), 64, 8000, batch=8).save_trace(tmp_path / "run", op_id)
    return tmp_path / "run"


def test_each_point_is_its_whatif(cli, run, tmp_path):
    cli(
        "sweep",
        run,
        "--id",
        2,
        "--scale-bytes",
        "0.5,2",
        "--set",
        "hop_cycles=5,9",
        "--csv",
        "grid.csv",
    )
    rows = list(csv.DictReader((tmp_path / "grid.csv").open()))
    assert [(float(row["scale_bytes"]), float(row["hop_cycles"])) for row in rows] == [
        (0.5, 5),
        (0.5, 9),
        (2, 5),
        (2, 9),
    ]
    (op,) = npe.whatif(run, npe.Change(scale_bytes=2, constants={"hop_cycles": 5}), ids=[2]).ops
    assert int(rows[2]["predicted_cycles"]) == op.predicted_cycles


def test_a_benchmarks_parameters(cli, tmp_path):
    cli(
        "sweep", "one-to-one", "--bench", "bytes=64,4096", "--bench", "count=4", "--csv", "grid.csv"
    )
    cycles = [float(row["cycles"]) for row in csv.DictReader((tmp_path / "grid.csv").open())]
    assert cycles == [point.cycles for point in npe.bench("one-to-one", bytes=[64, 4096], count=4)]


def test_an_interrupted_sweep_resumes_unless_its_input_changed(run):
    def interrupt(done):
        if done > 0.6:
            raise KeyboardInterrupt

    def points_run():
        calls = []
        assert npe.sweep(run, AXES, ids=[1], on_progress=calls.append) == expected
        return len(calls)

    expected = npe.sweep(run, AXES, ids=[1])
    with pytest.raises(KeyboardInterrupt):
        npe.sweep(run, AXES, ids=[1], on_progress=interrupt)
    assert (points_run(), points_run()) == (2, 6)
    with pytest.raises(KeyboardInterrupt):
        npe.sweep(run, AXES, ids=[1], on_progress=interrupt)
    os.utime(next(run.glob("noc_trace*")), (1, 1))
    assert points_run() == 6


def test_a_cluster_gives_the_local_result_even_if_a_worker_dies(cli, run):
    (run / "noc_trace_dev0_Broken_ID99328.json").write_text("[{")
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": "127.0.0.1:0",
        "host": "127.0.0.1",
    }
    with LocalCluster(**settings) as cluster, Client(cluster) as client:
        address = cluster.scheduler_address
        remote, local = (
            cli("analyze", run, "--json", "-", *more, status=1)
            for more in (["--scheduler", address], [])
        )
        assert remote.stdout == local.stdout

        victims = list(client.run(os.getpid).values())[:1]
        killed_at = []

        def kill_one(done):
            if victims:
                os.kill(victims.pop(), signal.SIGKILL)
                killed_at.append(done)
                time.sleep(0.1)

        assert npe.sweep(run, AXES, scheduler=address, on_progress=kill_one) == npe.sweep(run, AXES)
        assert 0 < killed_at[0] < 1
