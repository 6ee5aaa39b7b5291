"""The script behind a graph.

A graph may come from anyone, so the files that it names are not simply opened. One is shown only
if it is a Python file below a folder that the user has named, and still makes the graph's calls of
ttnn at the graph's lines. Otherwise the page has only those calls' text, which the graph holds.
"""

import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import npe
from npe import views

from .timeline import Timeline

MOST_FILE_BYTES = 1_000_000
Calls = dict[int, list[str]]  # Their texts, by line. Python 3.10 records none.


def _calls_by_file(sites: Iterable[tuple[str, str]]) -> dict[str, Calls]:
    files: dict[str, Calls] = {}
    for source, code in sites:
        name, _, line = source.rpartition(":")
        if line.isascii() and line.isdigit() and len(line) < 10:
            texts = files.setdefault(name, {}).setdefault(int(line), [])
            texts += [code] * bool(code and code not in texts)
    return files


def _lines_below(folder: Path, name: str) -> list[str] | None:
    with contextlib.suppress(OSError, ValueError, RuntimeError):
        file = (folder / name).resolve()
        is_hidden = any(part.startswith(".") for part in file.relative_to(folder.resolve()).parts)
        is_script = file.suffix == ".py" and not is_hidden and file.is_file()
        if is_script and file.stat().st_size <= MOST_FILE_BYTES:
            return file.read_text("utf-8-sig", errors="replace").removesuffix("\n").split("\n")
    return None


def _makes(lines: list[str], calls: Calls) -> bool:
    def holds(number: int, code: str) -> bool:
        further = code.count("\n")  # A call's line may be any of those that it spans.
        return code in "\n".join(lines[max(0, number - 1 - further) : number + further])

    return (
        all(1 <= number <= len(lines) for number in calls)
        and all(holds(number, code) for number, texts in calls.items() for code in texts)
        and any("ttnn." in lines[number - 1] for number in calls)
    )


def _file_data(name: str, calls: Calls, folders: Sequence[Path]) -> dict[str, Any]:
    # The script may have moved together with its graph.
    found = (
        _lines_below(folder, one) for folder in folders for one in (name, os.path.basename(name))
    )
    lines = next((lines for lines in found if lines and _makes(lines, calls)), None)
    # A call among the arguments of another is shown there.
    outermost = {
        number: [code for code in texts if not any(code in one for one in texts if one != code)]
        for number, texts in calls.items()
    }
    return {"name": name, "lines": lines, "calls": outermost}


def source_data(ops: npe.OpSet, timeline: Timeline, folders: Sequence[Path]) -> dict[str, Any]:
    """For each file that launches an op. Only files below `folders` are read."""
    sources = dict.fromkeys(call.source for lane in timeline.lanes for call in lane.calls)
    timed = [(source, "") for source in sources if source]
    calls = _calls_by_file([*timed, *views.script_of(ops).sites])
    files = [_file_data(name, calls[name], folders) for name in _calls_by_file(timed)]
    return {"files": files, "was_searched": bool(folders)}
