"""Finds the measurements in a data folder, and chooses which silicon rows to simulate."""

import functools
import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from .._core import Testbed
from .._support.errors import InputError
from .._support.types import PathLike
from .._values.devices import describe
from .experiments import read_experiments
from .fabric_tables import SYSTEM_OF_FILE, read_fabric_file
from .op_rows import OpRow
from .op_tables import CARD_OF_FILE, read_matmul_file, read_report_rows
from .silicon import SiliconRow, is_silicon_file, read_silicon_file
from .sweeps import SWEEPS, read_sweep

Row = TypeVar("Row", SiliconRow, OpRow)
ARCHITECTURES = ("wormhole_b0", "blackhole")
SMALL_FLITS = 100_000
LARGEST_SAMPLED_FLITS = 2_000_000
LARGE_ROW_STRIDE = 7  # Shares no factor with the number of sizes or counts in any file.
AFFORDABLE_FLITS = 500_000_000  # A chip's tables with no more than this are scored whole.


@dataclass(frozen=True)
class Measurements:
    silicon: dict[Path, list[SiliconRow]]  # By folder.
    trace_folders: list[Path]
    ignored: list[Path]
    fabric: dict[str, list[SiliconRow]]  # By system.
    experiments: dict[str, list[SiliconRow]]  # By chip.
    ops: dict[str, list[OpRow]]  # Likewise.


@functools.cache
def _arch_of(card: str) -> str:
    return describe(card).arch


def _op_rows(file: Path, top: Path) -> list[OpRow]:
    if file.stem in SWEEPS:
        return read_sweep(file)
    if file.stem in CARD_OF_FILE:
        return read_matmul_file(file)
    folders = {top.resolve().name, *file.relative_to(top).parts}
    is_of_models = "reports" in folders and (file.parent.parent / "layers").is_dir()
    is_report = is_of_models or folders & {"ops-reports", "layers"}
    return read_report_rows(file) if is_report or file.name.startswith("ops_perf_results") else []


def find_measurements(root: PathLike) -> Measurements:
    """Silicon tables are CSV files, known by their columns or their tests' names. Traces are in
    folders below `traces`, or in folders with `noc_trace` files."""
    top = Path(root)
    if not top.is_dir():
        raise InputError(f"{top} is not a folder")
    silicon: dict[Path, list[SiliconRow]] = {}
    fabric: dict[str, list[SiliconRow]] = {}
    experiments: dict[str, list[SiliconRow]] = {}
    for file in sorted(top.rglob("experiments.md")):
        for chip, rows in read_experiments(file).items():
            experiments.setdefault(chip, []).extend(rows)
    ops: dict[str, list[OpRow]] = {}
    ignored = []
    for file in sorted(top.rglob("*.csv")):
        op_rows: list[OpRow] = []
        rows = []
        if file.stem in SYSTEM_OF_FILE:
            rows = read_fabric_file(file)
            fabric.setdefault(SYSTEM_OF_FILE[file.stem], []).extend(rows)
        elif is_silicon_file(file):
            if rows := read_silicon_file(file):
                silicon.setdefault(file.parent, []).extend(rows)
        else:
            op_rows = _op_rows(file, top)
            for row in op_rows:
                ops.setdefault(_arch_of(row.spec["device"]), []).append(row)
        # A device log belongs to its traces.
        if not rows and not op_rows and file.name != "profile_log_device.csv":
            ignored.append(file)
    has_tables = bool(silicon or fabric or experiments or ops)
    folders = {
        file.parent
        for file in top.rglob("*.json")
        if file.name.startswith("noc_trace")
        or "traces" in (top.resolve().name, *file.relative_to(top).parts)
        or (file.parent == top and not has_tables)
    }
    if not has_tables and not folders:
        skipped = "".join(f"; {file} is no known test" for file in ignored)
        raise InputError(
            f"{top} holds neither silicon tables nor traces{skipped}; see docs/accuracy.md"
        )
    return Measurements(silicon, sorted(folders), ignored, fabric, experiments, ops)


def device_for(folder: Path, device: PathLike | None) -> PathLike | None:
    """The device to score a folder of silicon tables with; None if it is another chip's."""
    arch = folder.resolve().name
    if device is None and arch not in ARCHITECTURES:
        raise InputError(
            f"{folder} is not named after a chip ({', '.join(ARCHITECTURES)}); name a device"
        )
    if device is None:
        return arch
    return device if arch not in ARCHITECTURES or describe(device).arch == arch else None


def stands_for(device: PathLike, system: str) -> bool:
    """Whether a device is of the measured system's chips and, if that has several, of its mesh."""

    def kind(name: PathLike) -> tuple[str, list[int]]:
        mesh = json.loads(describe(name).config).get("mesh", {})
        sides = sorted(mesh.get(side, 1) for side in ("rows", "columns"))
        return describe(name).arch, sides if describe(system).chips > 1 else []

    return kind(device) == kind(system)


def sample(rows: Sequence[Row], stride: int) -> list[Row]:
    """Every `stride`-th row of each file, from its first."""
    by_file = itertools.groupby(rows, key=lambda row: row.file)
    return [row for _, group in by_file for row in itertools.islice(group, 0, None, stride)]


def split_by_size(
    rows: Sequence[SiliconRow], testbed: Testbed
) -> tuple[list[SiliconRow], list[SiliconRow]]:
    """All the small rows, and the larger ones: a sample, unless all are affordable."""
    sized = list(zip(rows, testbed.count_flits([row.spec for row in rows]), strict=True))
    small = [row for row, flits in sized if flits < SMALL_FLITS]
    if sum(flits for _, flits in sized) <= AFFORDABLE_FLITS:
        return small, [row for row, flits in sized if flits >= SMALL_FLITS]
    larger = [row for row, flits in sized if SMALL_FLITS <= flits <= LARGEST_SAMPLED_FLITS]
    return small, sample(larger, LARGE_ROW_STRIDE)
