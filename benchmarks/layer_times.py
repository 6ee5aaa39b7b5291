"""Traced layers' modelled gaps beside their measured ones, and their held-out times.

HELD_OUT is the file that `op_costs.py --json` writes.
"""

import argparse
import csv
import json
import tempfile
from pathlib import Path

import npe

GAP = "OP TO OP LATENCY [ns]"


def modelled_gaps_us(rows: list[dict[str, str]]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "ops_perf_results.csv"
        with file.open("w", newline="") as stream:
            writer = csv.DictWriter(stream, [*rows[0]])
            writer.writeheader()
            writer.writerows(row | {GAP: ""} for row in rows)
        analysis = npe.OpSet(file).measured()
    if not analysis or not analysis.run:
        raise SystemExit("a layer has no measured times")
    return analysis.run.gaps_ns / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("held_out", type=Path)
    parser.add_argument("layers", type=Path, nargs="+", help="ops reports of one replay each")
    given = parser.parse_args()
    cases = json.loads(given.held_out.read_text())
    for layer in given.layers:
        rows = list(csv.DictReader(layer.open()))
        device = npe.Device("N150" if layer.stem.endswith("_wh") else "P150")
        cycles_per_us = 1000 * device.constant("clock_ghz")
        gaps_us = modelled_gaps_us(rows)
        measured_us = sum(float(row[GAP] or 0) for row in rows[1:]) / 1000
        own = [(calls, cycles) for file, _, calls, _, cycles in cases if file == layer.stem]
        ops_us = sum(calls * cycles for calls, cycles in own) / cycles_per_us
        print(
            f"{layer.stem:40}gaps {gaps_us:5.1f} us, measured {measured_us:5.1f};"
            f" {sum(calls for calls, _ in own)} of {len(rows)} ops and the gaps"
            f" {ops_us + gaps_us:7.1f} us"
        )


if __name__ == "__main__":
    main()
