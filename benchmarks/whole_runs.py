"""`analyze`, `plan` and `optimize` on real reports, against tt-perf-report."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import npe
from tables import show
from timing import Command, cost_of

NPE = Path(sys.executable).with_name("npe")
PARTS = ("reports", "tuning", "layers", "dask")


def median_seconds(commands: Sequence[Command], rounds: int) -> list[float]:
    runs = [[cost_of(command).seconds for command in commands] for _ in range(rounds)]
    return [statistics.median(seconds) for seconds in zip(*runs, strict=True)]


def cold(*words: str | Path, jobs: int = 2) -> Command:
    return [NPE, *words, "-j", str(jobs), "--no-cache"]


def peer(program: str, report: Path, folder: Path) -> Command:
    return ["env", "-C", folder, program, report.absolute()]


def reports(program: str, files: list[Path], folder: Path, rounds: int) -> None:
    rows: list[list[object]] = []
    for file in files:
        runs = []
        for _ in range(rounds):
            commands = [peer(program, file, folder)]
            for words in (["analyze", "--json", f"{folder}/out.json"], ["analyze"], ["plan"]):
                cache = f"NPE_CACHE_DIR={tempfile.mkdtemp(dir=folder)}"
                command: Command = ["env", cache, NPE, words[0], file, *words[1:], "-j", "2"]
                commands += [command, command]
            runs.append(median_seconds(commands, 1))
        own, *others = (statistics.median(seconds) for seconds in zip(*runs, strict=True))
        rows.append([file.stem, f"{own:.2f}", *(f"{one / own:.2f}" for one in others)])
    heads = [
        f"{name}, {state}" for name in ("--json", "analyze", "plan") for state in ("cold", "warm")
    ]
    show("Times as long as tt-perf-report", ["Report", "Its seconds", *heads], rows)


def tuning(program: str, clip: Path, folder: Path, rounds: int) -> None:
    npe.ops.matmul([4096, 4096], [4096, 4096], device="N150").save(folder / "matmul.json")
    commands = [cold("optimize", folder / "matmul.json"), peer(program, clip, folder)]
    own, other = median_seconds(commands, rounds)
    print(f"Tuning 4096^3 takes {own:.2f} s, {own / other:.2f} times tt-perf-report on CLIP")


def layers(python: str, folder: Path, rounds: int) -> None:
    script = Path(__file__).parents[1] / "examples" / "llama.py"
    graphs = {count: folder / f"llama-{count}.json" for count in (1, 32)}
    for count, graph in graphs.items():
        cost_of(
            [
                NPE,
                "predict",
                "--out",
                graph,
                "--findings",
                "0",
                "--",
                python,
                script,
                "decode",
                "--layers",
                str(count),
            ]
        )
    one, all_ = median_seconds([cold("plan", graph) for graph in graphs.values()], rounds)
    print(f"The plan of 32 Llama layers takes {all_:.2f} s, {all_ / one:.2f} times that of one")


def dask(report: Path, folder: Path, rounds: int) -> None:
    address_file, program = folder / "scheduler.json", NPE.with_name("dask")
    shared: Command = ["--scheduler-file", address_file, "--host", "127.0.0.1", "--no-dashboard"]
    worker: Command = ["env", "NPE_CACHE_MB=0", program, "worker", "--nthreads", "1", *shared]
    commands = [[program, "scheduler", "--port", "0", *shared], worker, worker]
    cluster = [subprocess.Popen(one, stderr=subprocess.DEVNULL) for one in commands]
    try:
        from distributed import Client

        with Client(scheduler_file=str(address_file)) as client:  # type: ignore[no-untyped-call]
            client.wait_for_workers(2)
        address = json.loads(address_file.read_text())["address"]
        plans = [folder / "alone.json", folder / "spread.json"]
        alone, spread = median_seconds(
            [
                cold("plan", report, "--json", plans[0], jobs=1),
                cold("plan", report, "--json", plans[1], "--scheduler", address),
            ],
            rounds,
        )
    finally:
        for process in cluster:
            process.terminate()
    likeness = "identical" if plans[0].read_text() == plans[1].read_text() else "DIFFERENT"
    print(f"{report.stem}: two workers are {alone / spread:.2f} times as fast; {likeness}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that has data/ and models/")
    parser.add_argument("--tt-perf-report", default="tt-perf-report", metavar="PROGRAM")
    parser.add_argument("--ttnn-python", default="build/ttnn/bin/python", metavar="PROGRAM")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    patterns = ("data/ops-reports/**/*.csv", "models/layers/*.csv", "models/reports/*.csv")
    files: list[Path] = [
        file for pattern in patterns for file in sorted(given.shared.glob(pattern))
    ]

    def named(part: str) -> Path:
        return next(file for file in files if part in file.name)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "reports" in given.only:
            reports(given.tt_perf_report, files, folder, given.rounds)
        if "tuning" in given.only:
            tuning(given.tt_perf_report, named("clip"), folder, given.rounds)
        if "layers" in given.only:
            layers(given.ttnn_python, folder, given.rounds)
        for part in ("deepseek", "pairformer") if "dask" in given.only else ():
            dask(named(part), Path(tempfile.mkdtemp(dir=folder)), given.rounds)


if __name__ == "__main__":
    main()
