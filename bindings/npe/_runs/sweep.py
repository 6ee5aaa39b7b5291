"""Grids of what-ifs, or of benchmark parameters."""

import contextlib
import functools
import hashlib
import json
import os
import shutil
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import _core
from .._results.results import Analysis, warning_lines
from .._support.errors import InputError, OutputError
from .._support.files import to_json, write_file
from .._support.html import Rows
from .._support.tasks import for_workers, run_tasks
from .._support.types import PathLike, Progress
from .._synthetic.bench import bench, grid_points
from .._synthetic.traffic_matrix import is_matrix_file, read_matrix
from .._values.change import Change
from .op_set import OpSet

if TYPE_CHECKING:
    from .._planning.plan import Plan

Point = dict[str, Any]
Row = dict[str, Any]
CONFIG_AXES = (
    *("grid_", "in0_", "per_core_", "out_", "mcast_", "transpose_", "fuse", "workers", "links"),
    *("q_chunk", "k_chunk", "max_cores", "act_block", "enable_", "full_inner", "reallocate_"),
)


def sweep(
    path: PathLike,
    axes: Mapping[str, object],
    *,
    base: Change | None = None,
    plans: bool = False,
    scheduler: str | None = None,
    jobs: int | None = None,
    on_progress: Progress | None = None,
    **options: Any,
) -> Rows:
    """Runs a what-if at every combination of the axes, and returns a row of totals for each.

    An axis is named after a field of `Change`, a key of its `config` or a device constant, as in
    `{"scale_bytes": [1, 2], "hop_cycles": [5, 9]}`. `base` gives the other fields, such as a
    selection. `options` are those of `analyze` that choose the ops and the device.
    With `plans`, the axes are of the chip, and each point is the run as planned for it.
    If a sweep is interrupted, the same call goes on where it stopped.
    """
    options["device"] = for_workers(options.get("device"))
    settings = (os.path.abspath(path), (base or Change()).to_dict(), options)
    task = (_PlanRows if plans else _WhatifRows)(*settings)
    points = grid_points(_flattened(axes))
    devices = [options["device"], *(one.get("to_device") for one in (settings[1], *points))]
    files = [path, _core.find_report(path), options.get("ops_csv"), options.get("kernel_costs")]
    return _run(
        task, points, _Journal((settings, plans), files, devices), scheduler, jobs, on_progress
    )


def _flattened(axes: Mapping[str, object]) -> dict[str, object]:
    """`{"constants": {"hop_cycles": [5, 9]}}` is the axis `hop_cycles`."""
    flat: dict[str, object] = {}
    for name, values in axes.items():
        for key, own in values.items() if isinstance(values, Mapping) else [(name, values)]:
            if flat.setdefault(key, own) is not own:
                raise InputError(f"the axis {key} is given twice")
    return flat


def sweep_bench(
    pattern: object,
    axes: Mapping[str, object],
    *,
    scheduler: str | None = None,
    jobs: int | None = None,
    on_progress: Progress | None = None,
    **options: Any,
) -> Rows:
    """As `sweep`, over a pattern's parameters and device constants.

    `options` are those of `bench`.
    """
    options["device"] = for_workers(options.get("device") or "wormhole_b0")
    if is_matrix_file(pattern):
        pattern = read_matrix(pattern)  # For workers elsewhere, and for the journal.
    task = functools.partial(_bench_row, pattern, options)
    points = grid_points(_flattened(axes))
    devices = [options["device"], *(point.get("device") for point in points)]
    journal = _Journal((pattern, options), [options.get("kernel_costs")], devices)
    return _run(task, points, journal, scheduler, jobs, on_progress)


class _WhatifRows:
    """Gives each point's row. The points that run in one process share the loaded ops."""

    def __init__(self, path: str, base: Point, options: dict[str, Any]) -> None:
        self._path, self._base, self._options = path, base, options
        self._ops: OpSet | None = None
        self._loading = threading.Lock()

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._path, self._base, self._options)

    def _change_at(self, point: Point) -> Change:
        fields = {name: point[name] for name in point.keys() & Change.__dataclass_fields__.keys()}
        if not all(isinstance(fields.get(name, {}), Mapping) for name in ("constants", "config")):
            raise InputError(
                'each value of `constants` or `config` is a dict, as {"hop_cycles": 5}'
            )
        constants = self._base.get("constants", {}) | fields.get("constants", {})
        config = self._base.get("config", {}) | fields.get("config", {})
        for name in point.keys() - fields.keys():
            (config if name.startswith(CONFIG_AXES) else constants)[name] = point[name]
        return Change.from_dict(self._base | fields | {"constants": constants, "config": config})

    def __call__(self, point: Point, on_progress: Progress) -> Row:
        changes = [self._change_at(point)]
        wanted: dict[str, Any] = {"keep_transfers": False, "most_links": 0}
        with self._loading:  # The first point loads the ops, and the others wait for that.
            ops = self._ops or OpSet(self._path, jobs=1, **self._options)
            first = None if self._ops else ops.analyze(changes, on_progress=on_progress, **wanted)
            self._ops = ops
        return point | _totals(first or ops.analyze(changes, on_progress=on_progress, **wanted))


class _PlanRows(_WhatifRows):
    """Both sides of a point's speed-up are planned, so that it shows only what the chip gains."""

    _own: "Plan | None" = None

    def __call__(self, point: Point, on_progress: Progress) -> Row:
        with self._loading:
            ops = self._ops = self._ops or OpSet(self._path, jobs=1, **self._options)
            if self._own is None:  # As for another chip, so that it starts from models too.
                devices = (one.op.target.device for one in ops.ops if one.op)
                same = Change(to_device=next(devices, None))
                self._own = ops.plan(chip=same, on_progress=on_progress)
        plan = ops.plan(chip=self._change_at(point), on_progress=on_progress)
        return point | {
            "ops": len(ops),
            "baseline_us": self._own.planned_ns / 1000,
            "predicted_us": plan.planned_ns / 1000,
            "speedup": self._own.planned_ns / plan.planned_ns,
            "unchanged_pct": 100 * plan.unmodelled_ns / plan.total_ns,
            "error": None,
            "warnings": warning_lines([]),
            "taken": plan.taken,
        }


def _totals(analysis: Analysis) -> Row:
    ops = analysis.ops
    before_us, after_us = analysis.totals_us()
    clocks_ghz = (ops[0].baseline_clock_ghz or ops[0].clock_ghz, ops[0].clock_ghz) if ops else None
    return {
        "ops": len(ops),
        "baseline_cycles": clocks_ghz and round(1000 * before_us * clocks_ghz[0]),
        "predicted_cycles": clocks_ghz and round(1000 * after_us * clocks_ghz[1]),
        "baseline_us": before_us,
        "predicted_us": after_us,
        "unchanged_pct": analysis.unchanged_pct(),
        "speedup": before_us / after_us if ops and before_us and after_us else None,
        "bottleneck": next((op.bottleneck.kind for op in analysis.longest(1)), None),
        "error": "; ".join(error.message for error in analysis.errors) or None,
        "warnings": warning_lines([one for op in ops for one in op.warnings]),
        "taken": analysis.run and analysis.run.taken,
    }


def _bench_row(
    pattern: object, options: dict[str, Any], point: Point, on_progress: Progress
) -> Row:
    return point | bench(pattern, jobs=1, on_progress=on_progress, **options | point)[0].row()


class _Journal:
    """The finished points of one sweep. Its name changes with the settings and the input files."""

    def __init__(
        self, settings: object, inputs: list[PathLike | None], devices: list[PathLike | None]
    ) -> None:
        configs = [_core.Device(device).config for device in dict.fromkeys(devices) if device]
        tops = [Path(path) for path in (_core.__file__, *inputs) if path]
        files = [
            f for top in tops for f in (top, *top.glob("*"), *top.glob(".logs/*")) if f.is_file()
        ]
        stamps = sorted((str(f.absolute()), f.stat().st_size, f.stat().st_mtime_ns) for f in files)
        digest = hashlib.sha256(to_json([settings, stamps, configs]).encode()).hexdigest()
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self._folder = cache / "libnpe" / f"sweep-{digest[:16]}"

    def _file(self, point: Point) -> Path:
        return self._folder / hashlib.sha256(to_json(point).encode()).hexdigest()[:16]

    def find(self, point: Point) -> Row | None:
        with contextlib.suppress(OSError, ValueError):
            row: Row = json.loads(self._file(point).read_text())
            return row
        return None

    def add(self, point: Point, row: Row) -> None:
        with contextlib.suppress(OutputError):  # Without a cache, the sweep still runs.
            write_file(self._file(point), to_json(row))

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def _run(
    task: Callable[[Point, Progress], Row],
    points: list[Point],
    journal: _Journal,
    scheduler: str | None,
    jobs: int | None,
    on_progress: Progress | None,
) -> Rows:
    known = [journal.find(point) for point in points]
    missing = [point for point, row in zip(points, known, strict=True) if row is None]
    fresh = iter(
        run_tasks(
            task,
            missing,
            scheduler=scheduler,
            jobs=jobs,
            on_result=journal.add,
            on_progress=on_progress,
        )
    )
    rows = Rows(row or next(fresh) for row in known)
    journal.remove()
    return rows
