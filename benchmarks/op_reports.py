"""Op models against the measured times in ops reports, beside tt-metal's own `PM IDEAL`."""

import argparse
import csv
import re
from collections import defaultdict
from pathlib import Path
from statistics import median

import npe

SHORTEST_JUDGED_NS = 2000
FAMILIES = {
    "matmul": "matmul",
    "eltwise": "unary|binary|typecast",
    "layout": "transpose|permute|tilize|^slice(dev|$)|^concat|move|copy",
    "sharding": "sharded|reshard",
    "embedding": "^embedding",
    "norm": "layernorm|softmax",
    "collective": "allgather|reducescatter",
}


def family_of(name: str) -> str | None:
    return next((key for key, names in FAMILIES.items() if re.search(names, name.lower())), None)


def summary(errors: list[float]) -> str:
    ranked = sorted(errors)
    p90 = ranked[(9 * len(ranked) - 1) // 10]
    return f"{len(ranked):4} ops, median {median(ranked):5.1f}%, p90 {p90:5.1f}%"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", type=Path)
    ours, theirs = defaultdict(list), defaultdict(list)
    for file in sorted(parser.parse_args().reports.rglob("*.csv")):
        rows = list(csv.DictReader(file.open()))
        analysis = npe.analyze(file, ignore_signposts=True, keep_transfers=False)
        errors = []
        for op in analysis.ops:
            measured_ns = (op.report and op.report.kernel_ns) or 0
            if measured_ns > SHORTEST_JUDGED_NS and op.report_rows and op.error_pct is not None:
                errors.append(abs(op.error_pct))
                ideal_ns = float(rows[op.report_rows[0]].get("PM IDEAL [ns]") or 0)
                for family in (family_of(op.name), "all"):
                    ours[family].append(errors[-1])
                    theirs[family].append(100 * abs(ideal_ns / measured_ns - 1))
        unmodelled = analysis.unmodelled or []
        modelled_us = sum(op.total_us for op in analysis.ops)
        share = modelled_us / (modelled_us + sum(op.total_us for op in unmodelled))
        covered = sum(len(op.report_rows or []) for op in analysis.ops)
        missed = sum(len(op.report_rows) for op in unmodelled if family_of(op.name))
        coverage = f"{covered} of {covered + missed} rows, {share:.0%} of the time"
        print(f"{file.stem:40}{summary(errors)}; {coverage}")
    for family in [*FAMILIES, "all"]:
        print(
            f"{family:12}{summary(ours[family])}; PM IDEAL's median {median(theirs[family]):.0f}%"
        )


if __name__ == "__main__":
    main()
