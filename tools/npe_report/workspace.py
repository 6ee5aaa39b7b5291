"""The runs under a folder. A request's name for one is looked up, and never opened as a path."""

import hashlib
import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import npe
from npe.files import input_files

SKIPPED_FOLDERS = {"node_modules", "npe_viz", "__pycache__", "site-packages"}
READ_SUFFIXES = (".json", ".yaml", ".csv")
OP_KEYS = (b'"sx"', b'"phases"', b'"npe-program"', b'"npe-op"')


@dataclass(frozen=True)
class RunFiles:
    """A run as it is now: the stamp changes with any file that it is read from."""

    name: str
    path: Path
    stamp: str


def _start_of(file: Path) -> bytes:
    try:
        if not file.is_file():
            return b""
        with file.open("rb") as stream:
            return stream.read(4096)
    except OSError:
        return b""


def _holds_ops(folder: Path, files: list[str]) -> bool:
    names = [name for name in files if name.endswith(".json")]
    if any(name.startswith("noc_trace") for name in names):
        return True
    starts = (_start_of(folder / name) for name in names)
    return any(key in start for start in starts for key in OP_KEYS)


def _is_report(file: Path) -> bool:
    start = _start_of(file).upper() if file.suffix.lower() == ".csv" else b""
    return b"OP CODE" in start and b"GLOBAL CALL COUNT" in start


def _is_graph(file: Path) -> bool:
    is_alone = file.suffix == ".json" and file.parent.name != ".logs"  # Else it goes with traces.
    return is_alone and b'"npe-graph"' in _start_of(file)


def _files_read_for(run: Path) -> Iterator[str]:
    """Its ops and side files, and each report and device log that might be joined to them."""
    folder = run if run.is_dir() else run.parent
    root = folder.parent if folder.name == ".logs" else folder
    places = {folder, folder / ".logs", root}
    places |= {Path(place) for place, _, _ in os.walk(root / "reports")}
    for place in sorted(places):
        if os.access(place, os.R_OK) and place.is_dir():
            suffixes = READ_SUFFIXES if place in (folder, folder / ".logs") else ".csv"
            names = sorted(name for name in os.listdir(place) if name.lower().endswith(suffixes))
            real_place = os.path.realpath(place)
            yield from (os.path.join(real_place, name) for name in names)


def _version_of(file: str) -> tuple[object, ...]:
    try:
        status = os.stat(file)
    except OSError:
        return (file,)
    return file, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Workspace:
    """`option_files` are those that every run is read with, such as a device's config."""

    def __init__(self, path: str | Path, option_files: Sequence[str] = ()) -> None:
        self._top = Path(path).resolve()
        self._root = self._top.parent if self._top.name == ".logs" else self._top
        self._option_files = option_files
        self._paths: dict[str, Path] = {}  # In the order in which they were first seen.
        self._lock = threading.Lock()
        if not self._top.is_dir():
            input_files(path)  # It says why, if there is no such file.
        if not self.find_runs():
            raise npe.InputError(
                f"there is no trace, ops report, op file, workload or program under {path}"
            )

    def find_runs(self) -> list[dict[str, object]]:
        """Each has its relative path as its key, and keeps its number when others appear."""
        found = {self._key(run): run for run in self._walk() if not self._way_out(run)}
        with self._lock:
            self._paths |= found
            numbers = {key: number for number, key in enumerate(self._paths)}
        return [
            {"id": numbers[key], "key": key, "name": self._root.name if key == "." else key}
            for key in found
        ]

    def id_and_stamp(self, key: str) -> dict[str, object]:
        """Either is None if the run has none. Only an unknown key costs a search."""
        if key not in self._paths:
            self.find_runs()
        if key not in self._paths:
            return {"id": None, "stamp": None}
        number = list(self._paths).index(key)
        try:
            return {"id": number, "stamp": self.run(number).stamp}
        except (npe.Error, OSError):
            return {"id": number, "stamp": None}  # Asking for the run itself says why.

    def run(self, number: int) -> RunFiles:
        """Raises IndexError for an unknown number."""
        with self._lock:
            name, path = list(self._paths.items())[number]
        if not path.exists():
            raise npe.InputError(f"there is no run '{name}' in {self._root}")
        if link := self._way_out(path):
            raise npe.InputError(f"{name} links to files outside the workspace: {link}")
        versions = [_version_of(file) for file in (*_files_read_for(path), *self._option_files)]
        stamp = hashlib.sha256(ascii(versions).encode()).hexdigest()[:16]
        return RunFiles(name, path.parent if path.name == ".logs" else path, stamp)

    def _walk(self) -> list[Path]:
        if self._top.is_file():
            return [self._top]
        folders, reports = list[Path](), list[Path]()
        for place, subfolders, files in os.walk(self._top):
            subfolders[:] = sorted(
                name
                for name in subfolders
                if name == ".logs" or not (name.startswith(".") or name in SKIPPED_FOLDERS)
            )
            folders += [Path(place)] * _holds_ops(Path(place), files)
            reports += filter(_is_report, (Path(place, name) for name in sorted(files)))
            reports += filter(_is_graph, (Path(place, name) for name in sorted(files)))
        return folders + reports

    def _key(self, run: Path) -> str:
        return (run.parent if run.name == ".logs" else run).relative_to(self._root).as_posix()

    def _way_out(self, run: Path) -> str | None:
        """A file that a symbolic link leads to from the run, outside the workspace."""
        if self._top.is_file():
            return None
        inside = os.path.join(self._root, "")
        for file in _files_read_for(run):
            target = os.path.realpath(file) if os.path.islink(file) else file
            if not target.startswith(inside) and os.path.exists(target):
                return os.path.basename(file)
        return None
