"""Fits the kernel costs from their documented starting values, and scores what was left out.

Each model is left out in turn, and so is each third of the attention sweeps, and each other sweep.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import correlation, fmean, median

import npe
import numpy as np
from npe import _core
from npe._calibration.measurements import find_measurements
from npe._calibration.op_fit import OpFit, model_of_each_file
from npe._calibration.op_rows import OpRow
from npe._values.devices import config_text

COSTS = Path(__file__).absolute().parent.parent / "configs" / "kernels"
Scored = list[tuple[OpRow, float]]  # Each with its predicted cycles.


def folds(rows: list[OpRow]) -> Iterator[list[OpRow]]:
    models = model_of_each_file(rows)
    groups: dict[object, list[OpRow]] = defaultdict(list)
    for row in rows:
        is_attention = row.file.startswith("sdpa")
        groups[row.line % 3 if is_attention else models.get(row.file, row.file)].append(row)
    yield from groups.values()


def grouped(scored: Scored, key: str) -> dict[str, Scored]:
    groups: dict[str, Scored] = defaultdict(list)
    for row, cycles in scored:
        name = row.file if key == "file" else _core.family_of(row.spec["op"])
        groups[name].append((row, cycles))
    return dict(sorted(groups.items()))


def measured(scored: Scored) -> float:
    return sum(row.calls * row.cycles for row, _ in scored)


def bias_pct(scored: Scored) -> float:
    return 100 * (sum(row.calls * cycles for row, cycles in scored) / measured(scored) - 1)


def weighted_pct(scored: Scored) -> float:
    return (
        100 * sum(row.calls * abs(cycles - row.cycles) for row, cycles in scored) / measured(scored)
    )


def summary(scored: Iterable[tuple[OpRow, float]]) -> str:
    errors = sorted(100 * abs(cycles / row.cycles - 1) for row, cycles in scored if row.is_judged)
    return (
        f"{len(errors):4} ops, mean {fmean(errors):5.1f}%, median {median(errors):5.1f}%, "
        f"p90 {errors[(9 * len(errors) - 1) // 10]:5.1f}%, worst {errors[-1]:5.1f}%"
    )


def report_on(scored: Scored) -> None:
    of_models = [one for one in scored if one[0].source == "reports"]
    files = grouped(of_models, "file")
    for file, own in files.items():
        biased = [
            f"{family} {bias_pct(part):+.0f}%"
            for family, part in grouped(own, "family").items()
            if measured(part) > measured(own) / 100 and abs(bias_pct(part)) > 15
        ]
        print(f"{file:40}sum {bias_pct(own):+5.1f}%, by time {weighted_pct(own):4.1f}%", *biased)
    sums = [abs(bias_pct(own)) for own in files.values()]
    by_time = fmean(map(weighted_pct, files.values()))
    print(f"Sums: mean {fmean(sums):.1f}%, worst {max(sums):.1f}%. By time: mean {by_time:.1f}%")
    for name, own in (grouped(of_models, "family") | {"all": of_models}).items():
        print(f"{name:40}{summary(own)}")
    for name, own in grouped([one for one in scored if one[0].source != "reports"], "file").items():
        ranks = np.array([(row.cycles, cycles) for row, cycles in own]).argsort(0).argsort(0)
        print(f"{name:40}{summary(own)}, rank correlation {correlation(*ranks.T.tolist()):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="of ops reports, sweeps and matmuls")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--write", action="store_true", help="save the fit in configs/kernels")
    parser.add_argument("--json", type=Path, help="each op's measured and held-out cycles")
    given = parser.parse_args()
    scored: Scored = []
    found = [find_measurements(folder).ops for folder in given.folders]
    for arch in sorted({arch for ops in found for arch in ops}):
        file = COSTS / f"{arch}.json"
        rows = [row for ops in found for row in ops.get(arch, [])]
        fit = OpFit(rows, None, json.loads(file.read_text()), anew=True)
        fit.run(given.rounds)
        if given.write:
            npe.files.write_file(file, config_text(fit.result()))
        for fold in folds(fit.rows):
            scored += zip(fold, fit.unseen_cycles(fold), strict=True)
    if given.json:
        cases = [[row.file, row.case, row.calls, row.cycles, cycles] for row, cycles in scored]
        given.json.write_text(json.dumps(cases))
    report_on(scored)


if __name__ == "__main__":
    main()
