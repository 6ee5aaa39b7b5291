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
from .silicon import PATTERN_OF_FILE, SiliconRow, read_silicon_file
from .sweeps import SWEEPS, read_sweep

Row = TypeVar("Row", SiliconRow, OpRow)
ARCHITECTURES = ("wormhole_b0", "blackhole")
SMALL_FLITS = 100_000
LARGEST_SAMPLED_FLITS = 2_000_000
LARGE_ROW_STRIDE = 7  # Shares no factor with the number of sizes or counts in any file.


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
    """Silicon tables are CSV files with their tests' names. Traces are in folders below `traces`,
    or in folders with `noc_trace` files."""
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
    table_folders = set()
    for file in sorted(top.rglob("*.csv")):
        if file.stem in SYSTEM_OF_FILE:
            fabric.setdefault(SYSTEM_OF_FILE[file.stem], []).extend(read_fabric_file(file))
            table_folders.add(file.parent)
        if file.stem in PATTERN_OF_FILE:
            silicon.setdefault(file.parent, []).extend(read_silicon_file(file))
        for row in _op_rows(file, top):
            ops.setdefault(_arch_of(row.spec["device"]), []).append(row)
    ignored = [
        f
        for folder in sorted(table_folders | silicon.keys())
        for f in sorted(folder.glob("*.csv"))
        if f.stem not in PATTERN_OF_FILE and f.stem not in SYSTEM_OF_FILE
    ]
    has_tables = bool(silicon or fabric or experiments or ops)
    folders = {
        file.parent
        for file in top.rglob("*.json")
        if file.name.startswith("noc_trace")
        or "traces" in (top.resolve().name, *file.relative_to(top).parts)
        or (file.parent == top and not has_tables)
    }
    if not has_tables and not folders:
        raise InputError(f"{top} holds neither silicon tables nor traces; see docs/accuracy.md")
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
    """All the small rows, and the sample of the larger ones."""
    sized = list(zip(rows, testbed.count_flits([row.spec for row in rows]), strict=True))
    larger = [row for row, flits in sized if SMALL_FLITS <= flits <= LARGEST_SAMPLED_FLITS]
    return [row for row, flits in sized if flits < SMALL_FLITS], sample(larger, LARGE_ROW_STRIDE)
