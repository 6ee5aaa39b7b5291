"""The files that an analysis reads."""

import contextlib
import json
import mmap
import os
import re
from collections.abc import Iterable
from pathlib import Path

from .._core import builtin_devices, find_ops, find_report
from .._support.errors import InputError
from .._support.types import PathLike

DEVICE_LOG = "profile_log_device.csv"
SIDE_FILES = (
    "topology.json",
    "cluster_coordinates.json",
    "soc_descriptor.yaml",
    "sync_device_info.csv",
    "npe_graph.json",
    DEVICE_LOG,
)
# Files are searched and not parsed, since they may be huge, hold comments, or be damaged elsewhere.
_GAP = rb"(?:\s|//[^\n]*\n|/\*(?:[^*]|\*(?!/))*\*/)*"
_OBJECT_START = re.compile(rb"(?:\xef\xbb\xbf)?" + _GAP + rb"\{")
_REFERENCE = re.compile(
    rb'"(device|extends|to_device)"' + _GAP + b":" + _GAP + rb'("(?:[^"\\]|\\.)*")'
)


def input_files(path: PathLike) -> list[Path]:
    """The files of the ops under a path, their side files and their report."""
    try:
        folder, ops = find_ops(path, False)
        files = [file.path for op in ops for file in op.files]
        beside = [folder / name for name in SIDE_FILES]
    except InputError:  # It may still hold an ops report.
        if not os.path.isdir(path):
            return []
        files = list(Path(path).rglob("ops_perf_results*.csv"))
        beside = [Path(path, place, DEVICE_LOG) for place in ("", ".logs")]
    if report := find_report(path):
        beside += [report, *(report.parent / name for name in SIDE_FILES)]
    return list(dict.fromkeys(files + [file for file in beside if file.exists()]))


def _devices_named_in(file: PathLike) -> list[tuple[Path, str]]:
    """Each name, with the folder in which it is looked up."""
    named = []
    with (
        contextlib.suppress(OSError, ValueError),  # Whoever reads the file says what is wrong.
        open(file, "rb", buffering=0) as stream,
    ):
        if stream.read(1) == b"[":  # A run has thousands of traces, and mapping each is slow.
            return []
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as text:
            references = _REFERENCE.findall(text) if _OBJECT_START.match(text) else []
        for key, name in references:
            with contextlib.suppress(ValueError):
                folder = Path() if key == b"to_device" else Path(file).parent
                named.append((folder, json.loads(name)))
    return named


def referred_files(files: Iterable[PathLike]) -> list[Path]:
    """The configs and SoC descriptors that some files refer to, at any depth.

    They are an op's or a program's `device`, a change's `to_device`, and what a config `extends`.
    """
    builtin = {name.casefold() for name in builtin_devices()}
    waiting = [file for file in files if os.path.isfile(file)]
    found: dict[tuple[str, str], Path] = {}
    while waiting:
        for folder, name in _devices_named_in(waiting.pop()):
            file = folder / name
            if name.casefold() in builtin or not os.path.isfile(file):
                continue
            # A config's own references start from the folder of the link that led to it.
            place = os.path.realpath(file.parent), file.name
            if place not in found:
                found[place] = file
                waiting.append(file)
    return list(found.values())
