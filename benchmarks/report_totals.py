"""Totals of ops reports beside tt-perf-report's, and the time and memory of long reports."""

import argparse
import csv
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

import npe
from tables import show
from timing import alternate

DISTINCT_OPS = 200


def their_total_us(tool: str, report: Path, flags: list[str], folder: Path) -> float:
    table = folder / "theirs.csv"
    words = [tool, str(report.resolve()), "--csv", str(table), "--no-summary", *flags]
    subprocess.run(words, check=True, capture_output=True, cwd=folder)
    with table.open() as stream:
        return sum(float(row["Device Time"] or 0) for row in csv.DictReader(stream))


def compare(tool: str, reports: list[Path], folder: Path) -> None:
    rows: list[list[object]] = []
    for report, ignores in itertools.product(reports, (False, True)):
        analysis = npe.OpSet(report, ignore_signposts=ignores).measured()
        run = analysis and analysis.run
        if not analysis or not run or not run.measured_ns or (ignores and rows[-1][1] == run.taken):
            continue
        lines = [2 + row for op in analysis.unmodelled or [] for row in op.report_rows]
        flags = ["--ignore-signposts", f"--id-range={min(lines)}-{max(lines)}"]
        theirs_us = their_total_us(tool, report, flags, folder)
        ours_us = run.measured_ns / 1000
        rows.append([report.name, run.taken, ours_us, theirs_us, 100 * (ours_us / theirs_us - 1)])
    show("Totals", ["Report", "Stretch", "libnpe (us)", "tt-perf-report (us)", "%"], rows)


def write_long_report(file: Path, model_row: dict[str, str], count: int) -> Path:
    """Synthetic: a real row of an elementwise op, at many heights."""
    with file.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(model_row))
        writer.writeheader()
        for number in range(count):
            height = 32 * (1 + number % DISTINCT_OPS)
            sides = [key for key, cell in model_row.items() if "_Y_PAD" in key and cell]
            cells = dict.fromkeys(sides, f"{height}[{height}]")
            writer.writerow(model_row | cells | {"GLOBAL CALL COUNT": str(1024 * (1 + number))})
    return file


def scale(reports: list[Path], folder: Path) -> None:
    model_row = next(
        row
        for report in reports
        for row in csv.DictReader(report.open())
        if row["OP CODE"] == "TypecastDeviceOperation" and "INPUT_0_Y_PAD[LOGICAL]" in row
    )
    counts = (10_000, 100_000)
    files = [write_long_report(folder / f"{count}.csv", model_row, count) for count in counts]
    command = str(Path(sys.executable).parent / "npe")
    rows: list[list[object]] = []
    for name, words in {
        "analyze": ["analyze"],
        "analyze --json": ["analyze", "--json", str(folder / "out.json")],
        "diff --fail-above": ["diff", "--fail-above", "2"],
    }.items():
        sides = 2 if words[0] == "diff" else 1
        short, long = alternate([[command, *words, *[str(file)] * sides] for file in files], 1)
        rows.append([name, long.seconds, long.seconds / short.seconds, round(long.megabytes)])
    title = f"{counts[1]:,} rows in {files[1].stat().st_size >> 20} MB"
    show(title, ["Command", "Seconds", f"Over {counts[0]:,} rows", "MB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="of ops reports")
    parser.add_argument("--tt-perf-report", metavar="COMMAND")
    arguments = parser.parse_args()
    reports = sorted(file for folder in arguments.folders for file in folder.rglob("*.csv"))
    with tempfile.TemporaryDirectory() as folder:
        if arguments.tt_perf_report:
            compare(arguments.tt_perf_report, reports, Path(folder))
        scale(reports, Path(folder))


if __name__ == "__main__":
    main()
