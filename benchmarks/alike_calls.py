"""Compares each call of a run with its analysis alone, which is what naming its file gives."""

import argparse
import statistics
from collections import defaultdict
from pathlib import Path

import layers
import npe
from tables import show

LIMIT_PCT = 2
ROOT = Path(__file__).resolve().parents[1]


def alone_cycles(folder: Path, op: npe.OpResult) -> int:
    (alone,) = npe.analyze(folder / op.files[0], keep_transfers=False, most_links=0).ops
    return alone.predicted_cycles


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=ROOT / "build" / "benchmarks", metavar="DIR")
    arguments = parser.parse_args()
    folder = layers.layers(arguments.work) / ".logs"
    ops_per_layer = len(layers.layer_ops())
    by_op: dict[int, list[tuple[npe.OpResult, int]]] = defaultdict(list)
    for index, op in enumerate(npe.analyze(folder, keep_transfers=False, most_links=0).ops):
        by_op[index % ops_per_layer].append((op, alone_cycles(folder, op)))
    rows: list[list[object]] = []
    all_pct: list[float] = []
    for calls in by_op.values():
        first = calls[0][0]
        apart_pct = [100 * abs(op.predicted_cycles / alone - 1) for op, alone in calls]
        alones = [alone for _, alone in calls]
        all_pct += apart_pct
        rows.append(
            [
                *(first.name, first.measured_cycles, sum(bool(op.alike_calls) for op, _ in calls)),
                *(sum(pct > LIMIT_PCT for pct in apart_pct), max(apart_pct)),
                100 * (max(alones) / min(alones) - 1),
            ]
        )
    headers = ["Op", "Cycles", "Merged", f"Over {LIMIT_PCT}%", "Worst (%)", "Spread alone (%)"]
    show("Calls against their analysis alone", headers, rows)
    totals = [
        sum(op.predicted_cycles for calls in by_op.values() for op, _ in calls),
        sum(alone for calls in by_op.values() for _, alone in calls),
    ]
    print(
        f"{sum(pct <= LIMIT_PCT for pct in all_pct)} of {len(all_pct)} calls are within "
        f"{LIMIT_PCT}%. The median is {statistics.median(all_pct):.2f}% apart, the worst "
        f"{max(all_pct):.1f}%, and the run's total {100 * (totals[0] / totals[1] - 1):+.2f}%."
    )


if __name__ == "__main__":
    main()
