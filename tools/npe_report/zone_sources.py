"""Where each zone stands in its kernel's source, from the profiler's `profile_log_device.csv`."""

import csv
import os
from collections.abc import Iterator
from pathlib import Path

from npe.files import find_report

LOG_NAME = "profile_log_device.csv"
COLUMNS = ("zone name", "source file", "source line")


def find_log(path: str | os.PathLike[str]) -> Path | None:
    folder = Path(path) if Path(path).is_dir() else Path(path).parent
    report = find_report(path)
    folders = [folder, folder / ".logs", *([report.parent] if report else [])]
    return next((log for place in folders if (log := place / LOG_NAME).is_file()), None)


def zone_sources(path: str | os.PathLike[str]) -> dict[str, list[str]]:
    """By zone name, since several kernels may use one. An unreadable log gives none."""
    log = find_log(path)
    if log is None:
        return {}
    try:
        # It can be gigabytes long, so it is not read at once.
        with log.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            places = set(_places(csv.reader(file, skipinitialspace=True)))
    except (OSError, csv.Error):
        return {}
    sources: dict[str, list[str]] = {}
    for zone, source, line in sorted(places):
        sources.setdefault(zone, []).append(f"{source}:{line}")
    return sources


def _places(rows: Iterator[list[str]]) -> Iterator[tuple[str, ...]]:
    for cells in rows:
        header = [cell.strip().lower() for cell in cells]
        if all(name in header for name in COLUMNS):
            columns = [header.index(name) for name in COLUMNS]
            yield from (
                tuple(row[i].strip() for i in columns) for row in rows if len(row) > max(columns)
            )
