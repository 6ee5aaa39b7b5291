"""The files that an analysis reads."""

from pathlib import Path

from ._core import find_ops
from ._errors import InputError
from ._ops_report import find_report
from ._types import PathLike

SIDE_FILES = (
    "topology.json",
    "cluster_coordinates.json",
    "soc_descriptor.yaml",
    "sync_device_info.csv",
    "profile_log_device.csv",
)


def input_files(path: PathLike) -> list[Path]:
    """The files of the ops under a path, their side files and their report."""
    try:
        folder, ops = find_ops(path, False)
    except InputError:  # It may still hold an ops report.
        return list(Path(path).rglob("ops_perf_results*.csv"))
    files = [file.path for op in ops for file in op.files]
    beside = [*(folder / name for name in SIDE_FILES), find_report(path)]
    return files + [file for file in beside if file and file.exists() and file not in files[:1]]
