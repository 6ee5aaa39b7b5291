"""Times mesh8x8's latency curves beside BookSim 2's. See docs/network.md."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tables import show

CURVES = {"uniform": [0.02, 0.1, 0.2, 0.3, 0.35, 0.38], "transpose": [0.02, 0.06, 0.1, 0.12]}
SETTINGS = """
topology = mesh; k = 8; n = 2; routing_function = dor;
num_vcs = 4; vc_buf_size = 16; wait_for_tail_credit = 0;
vc_allocator = islip; sw_allocator = islip; alloc_iters = 1;
credit_delay = 1; routing_delay = 0; vc_alloc_delay = 1; sw_alloc_delay = 1;
packet_size = 9; injection_rate_uses_flits = 1;
sim_type = latency; warmup_periods = 1; sample_period = 10000; max_samples = 3;
"""


def their_latencies(booksim: Path, pattern: str) -> list[float]:
    latencies = []
    for load in CURVES[pattern]:
        with tempfile.NamedTemporaryFile("w") as config:
            print(
                SETTINGS, f"traffic = {pattern}; injection_rate = {load};", file=config, flush=True
            )
            output = subprocess.run([booksim, config.name], capture_output=True, text=True).stdout
        latencies.append(float(re.findall(r"Packet latency average = (\S+)", output)[-1]))
    return latencies


def our_latencies(pattern: str) -> list[float]:
    loads = ",".join(map(str, CURVES[pattern]))
    flags = f"--device mesh8x8 --model detailed -j 1 --json - --load {loads}".split()
    output = subprocess.check_output(
        [Path(sys.executable).parent / "npe", "bench", pattern, *flags]
    )
    return [point["latency_cycles"] for point in json.loads(output)["points"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("booksim", type=Path, help="BookSim 2's program")
    booksim = parser.parse_args().booksim
    rows: list[list[object]] = []
    their_s = our_s = 0.0
    for pattern, loads in CURVES.items():
        start = time.perf_counter()
        theirs = their_latencies(booksim, pattern)
        middle = time.perf_counter()
        ours = our_latencies(pattern)
        their_s, our_s = their_s + middle - start, our_s + time.perf_counter() - middle
        rows += [[pattern, *point] for point in zip(loads, theirs, ours, strict=True)]
    show("Latency in cycles", ["Pattern", "Load", "BookSim", "libnpe"], rows)
    show(
        "One thread each",
        ["BookSim (s)", "libnpe (s)", "Ratio"],
        [[their_s, our_s, their_s / our_s]],
    )


if __name__ == "__main__":
    main()
