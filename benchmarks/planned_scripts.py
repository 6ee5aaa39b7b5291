"""Plans each script, has ttnn run it with its plan, and compares the two times.

benchmarks/planned_scripts.py TTNN_PYTHON SCRIPT[:DEVICE]...
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def npe(*words: object) -> subprocess.CompletedProcess[str]:
    command = [*map(str, (Path(sys.executable).with_name("npe"), *words))]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def run_us(done: subprocess.CompletedProcess[str]) -> float:
    run = json.loads(done.stdout)["run"]
    return float(run["predicted_ns"] + run["gaps_ns"]) / 1000


def compare(python: str, script: str, device: str, folder: Path, flags: list[str]) -> str:
    name = f"{Path(script).stem}-{device}"
    graph, plan, after = (folder / f"{name}.{kind}.json" for kind in ("graph", "plan", "after"))
    predict = ("predict", "--device", device, "--json", "-")
    if (
        not graph.exists()
        and (done := npe(*predict, "--out", graph, "--", python, script)).returncode
    ):
        return f"{name}: the script itself fails: {done.stderr[-600:]}"
    started = time.monotonic()
    if (done := npe("plan", graph, "--json", plan, *flags)).returncode:
        return f"{name}: no plan: {done.stderr[-600:]}"
    seconds, planned = time.monotonic() - started, json.loads(plan.read_text())
    total_us, planned_us = planned["total_ns"] / 1000, planned["planned_ns"] / 1000
    text = f"{name}: {total_us:,.1f} to {planned_us:,.1f} us ({total_us / planned_us:.2f}x)"
    text += f", {len(planned['ops'])} entries in {seconds:.1f} s"
    done = npe(*predict, "--plan", plan, "--out", after, "--", python, script)
    if done.returncode:
        return f"{text}; REFUSED: {[one for one in done.stderr.splitlines() if 'error' in one]}"
    return f"{text}; ttnn runs it in {run_us(done):,.1f} us ({run_us(done) / planned_us - 1:+.2%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ttnn_python")
    parser.add_argument("scripts", nargs="+")
    parser.add_argument(
        "--keep", type=Path, help="a folder for the files; its graphs are used again"
    )
    parser.add_argument("--lower-precision", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for named in arguments.scripts:
            script, _, device = named.partition(":")
            flags = ["--lower-precision"] * arguments.lower_precision
            place = arguments.keep or Path(folder)
            print(
                compare(arguments.ttnn_python, script, device or "N150", place, flags), flush=True
            )


if __name__ == "__main__":
    main()
