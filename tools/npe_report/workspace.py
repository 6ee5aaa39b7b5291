"""The runs under a folder. Requests name them by number, so none can name a path."""

import os
import threading
from pathlib import Path
from typing import Any

import npe
from npe.files import find_report, input_files

from .zone_sources import find_log

SKIPPED_FOLDERS = {"node_modules", "npe_viz", "__pycache__", "site-packages"}


def _holds_ops(folder: Path, files: list[str]) -> bool:
    names = [name for name in files if name.endswith(".json")]
    if any(name.startswith("noc_trace") for name in names):
        return True
    return any(_looks_like_op(folder / name) for name in names)


def _looks_like_op(file: Path) -> bool:
    if not file.is_file() or not os.access(file, os.R_OK):
        return False
    with file.open("rb") as stream:
        start = stream.read(4096)
    return any(key in start for key in (b'"sx"', b'"phases"', b'"npe-program"'))


class Workspace:
    def __init__(self, path: str | Path, engine: dict[str, Any]) -> None:
        self._top = Path(path).resolve()
        self._engine = engine
        self._runs: list[Path] = []
        self._analysed: dict[int, tuple[object, npe.OpSet, npe.Analysis]] = {}
        self._lock = threading.Lock()
        if not self._top.is_dir():
            input_files(path)  # It says why, if there is no such file.
        if not self.find_runs():
            raise npe.InputError(f"there is no trace, workload or program under {path}")

    def find_runs(self) -> list[dict[str, Any]]:
        """A run keeps its number when others appear."""
        found = [self._top] if self._top.is_file() else []
        for folder, subfolders, files in os.walk(self._top):
            subfolders[:] = sorted(
                name
                for name in subfolders
                if name == ".logs" or not (name.startswith(".") or name in SKIPPED_FOLDERS)
            )
            if _holds_ops(Path(folder), files) and self._stays_inside(Path(folder)):
                found.append(Path(folder))
        with self._lock:
            self._runs += [run for run in found if run not in self._runs]
            return [{"id": self._runs.index(run), "name": self._name(run)} for run in found]

    def _name(self, run: Path) -> str:
        shown = run.parent if run.name == ".logs" else run
        return (
            shown.name
            if shown in (self._top, self._top.parent)
            else str(shown.relative_to(self._top))
        )

    def _stays_inside(self, run: Path) -> bool:
        """A symbolic link may lead out of the workspace."""
        if self._top.is_file():
            return True
        top = self._top.parent if self._top.name == ".logs" else self._top
        read = [
            *run.glob("*.json"),
            *run.glob("*.yaml"),
            *run.glob(".logs"),
            *run.glob(".logs/*"),
            find_report(run),
            find_log(run),
        ]
        return all(file is None or file.resolve().is_relative_to(top) for file in read)

    def run(self, number: int) -> tuple[npe.OpSet, npe.Analysis]:
        """Analysed once, and again if its files change. Raises IndexError for an unknown number."""
        run = self._runs[number]
        if not self._stays_inside(run):
            raise npe.InputError(f"{self._name(run)} links to files outside the workspace")
        with self._lock:
            stamp = [
                (file, file.stat().st_mtime_ns)
                for file in sorted([run, *run.glob("*.json")])
                if file.exists()
            ]
            if number not in self._analysed or self._analysed[number][0] != stamp:
                ops = npe.OpSet(run, **self._engine)
                self._analysed[number] = (
                    stamp,
                    ops,
                    ops.analyze(keep_transfers=False, most_links=0),
                )
            return self._analysed[number][1:]
