"""Doubles what each pattern's verdict names, and prints the gains. See docs/accuracy.md."""

import argparse
from collections import Counter
from typing import Any

import npe
from npe_cli.bench import OPEN_LOOP, PATTERNS
from tables import show

SIZES = [64, 1024, 4096]
LEAST_SPEEDUP = 1.05
ROUTER_COSTS = ("send", "receive", "deliver", "forward", "ring", "2d", "credit")
LATENCIES = ("hop", "niu", "l1_read", "l1_write", "dram_read", "dram_write", "ethernet_latency")


def doubled(device: npe.Device, neck: npe.Bottleneck) -> dict[str, Any] | None:
    """The constants that double a resource's speed. A kernel's own time is none of the device's."""
    if neck.kind == "latency" or neck.where.startswith("the routers"):
        names = LATENCIES if neck.kind == "latency" else [f"fabric_{n}" for n in ROUTER_COSTS]
        return {f"{name}_cycles": -(-device.constant(f"{name}_cycles") // 2) for name in names}
    if neck.kind in ("issue", "compute"):
        return None
    name = "flit_bytes" if neck.kind in ("link", "endpoint") else f"{neck.kind}_bytes_per_cycle"
    return {name: 2 * device.constant(name)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="wormhole_b0")
    name = parser.parse_args().device
    patterns = [word for line in PATTERNS.splitlines() for word in line[15:].split()]
    outcomes: Counter[str] = Counter()
    misses: list[list[object]] = []
    for pattern in patterns:
        for size in SIZES:
            options: dict[str, Any] = {"device": name, "bytes": size, "count": 4, "jobs": 1}
            if pattern in OPEN_LOOP:
                options["bytes"] = min(size // 2, 1024)  # Their windows grow with the packets.
            (point,) = npe.bench(pattern, **options)
            neck = point.result.bottleneck
            constants = doubled(npe.Device(name), neck)
            if neck.binds_alone is False:
                outcomes["Two are named" if neck.also_kind else "Nothing single binds"] += 1
            elif constants is None:
                outcomes["A kernel's calls or computing"] += 1
            else:
                (faster,) = npe.bench(pattern, **options | constants)
                speedup = faster.bytes_per_cycle / point.bytes_per_cycle
                outcomes["Gains" if speedup >= LEAST_SPEEDUP else "Does not gain"] += 1
                if speedup < LEAST_SPEEDUP:
                    misses.append([pattern, size, neck.kind, speedup])
    show("Verdicts", ["Outcome", "Points"], [[*pair] for pair in outcomes.most_common()])
    if misses:
        show("Misses", ["Pattern", "Bytes", "Verdict", "Speedup"], misses)


if __name__ == "__main__":
    main()
