"""Microbenchmarks. docs/benchmarks.md describes the patterns."""

import itertools
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .._core import Testbed
from .._results.results import OpResult, warning_lines
from .._support.errors import InputError
from .._support.html import html_records
from .._support.types import Model, PathLike, Progress, part_of
from .._values.devices import describe
from .traffic_matrix import is_matrix_file, read_matrix

OPEN_LOOP = ("uniform", "transpose", "bit-complement", "hot-spot", "neighbour", "matrix")
LEAST_LOAD = 0.001
SATURATION_STEPS = 9  # They narrow three decades of load down to 1.4%.


@dataclass(frozen=True)
class BenchPoint:
    """One run of a pattern. `accepted_load` and the next two fields are of open-loop traffic.

    If that is `saturated`, its latency grows without end, and the figures are lower bounds.
    """

    parameters: dict[str, Any]
    cycles: float
    bytes_per_cycle: float
    latency_cycles: float
    result: OpResult
    accepted_load: float | None = None
    p99_latency_cycles: float | None = None
    saturated: bool | None = None
    cycles_range: list[float] | None = None  # Over the draws, where multicasts back off.

    def row(self) -> dict[str, Any]:
        kind, where = self.result.bottleneck._summary()
        least, most = self.cycles_range or (None, None)
        row = self.parameters | {
            "cycles": self.cycles,
            "bytes_per_cycle": self.bytes_per_cycle,
            "gb_per_s": self.bytes_per_cycle * self.result.clock_ghz,
            "latency_cycles": self.latency_cycles,
            "congestion_impact_pct": self.result.congestion_impact_pct,
            "bottleneck": kind,
            "bottleneck_where": where,
            "least_cycles": least,
            "most_cycles": most,
        }
        if self.saturated is not None:
            row |= {name: getattr(self, name) for name in ("accepted_load", "p99_latency_cycles")}
            row |= {"saturated": self.saturated, "congestion_impact_pct": None}
        if self.saturated is False:
            row |= {"bottleneck": "offered load", "bottleneck_where": ""}
        return row | {"warnings": warning_lines(self.result.warnings)}


class BenchPoints(list[BenchPoint]):
    """A list, which a notebook shows as a table."""

    def _repr_html_(self) -> str:
        return html_records([point.row() for point in self])


def grid_points(parameters: Mapping[str, object]) -> list[dict[str, Any]]:
    """Every combination of the parameters, each a value or a list of values."""
    axes = {
        name: list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        for name, value in parameters.items()
    }
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    if not points:
        raise InputError("a parameter's list of values is empty")
    return points


def _usual_parameters(pattern: str) -> dict[str, object]:
    if pattern in OPEN_LOOP:
        return {"bytes": 256}
    return {"count": 200} if pattern.startswith("fabric-") and pattern != "fabric-latency" else {}


def bench(
    pattern: object,
    *,
    device: PathLike = "wormhole_b0",
    model: Model = "fast",
    jobs: int | None = None,
    kernel_costs: PathLike | None = None,
    on_progress: Progress | None = None,
    **parameters: object,
) -> list[BenchPoint]:
    """Runs a pattern at every combination of its parameters, each a value or a list of values.

    For example `bench("dram-all-from-all", bytes=[512, 2048], noc=[0, 1])`. A device constant is
    a parameter too. `pattern` is a name, or a traffic matrix as an array or a file.
    """
    is_named = isinstance(pattern, str) and not is_matrix_file(pattern)
    name = str(pattern) if is_named else "matrix"
    traffic = {} if is_named else {"matrix": read_matrix(pattern)}
    card = describe(device)
    constants = json.loads(describe("N150").config)["constants"].keys()

    def spec_of(point: dict[str, Any]) -> dict[str, Any]:
        own = {key: point[key] for key in point if key not in constants}
        return own | traffic | {"constants": {key: point[key] for key in point.keys() & constants}}

    points = [{"pattern": name} | one for one in grid_points(_usual_parameters(name) | parameters)]
    done = Testbed(card, kernel_costs).run([*map(spec_of, points)], model, (jobs, on_progress))
    return BenchPoints(
        BenchPoint(point, *figures) for point, figures in zip(points, done, strict=True)
    )


@dataclass(frozen=True)
class Saturation:
    """The network saturates between two loads. One is None if no load tried was of that kind."""

    stable_load: float | None
    saturated_load: float | None
    points: list[BenchPoint]  # All that were tried, by load.


def find_saturation(
    pattern: object, *, on_progress: Progress | None = None, **options: Any
) -> Saturation:
    """Bisects the load of an open-loop pattern. Takes the options of `bench`, one value each."""
    if (
        "load" in options
        or len(grid_points({k: v for k, v in options.items() if k != "device"})) > 1
    ):
        raise InputError("the search for saturation takes no load, and one value of each parameter")
    low, high, points = LEAST_LOAD, 1.0, BenchPoints()
    for step in range(SATURATION_STEPS):
        load = round((low * high) ** 0.5, 5)
        progress = part_of(on_progress, step / SATURATION_STEPS, 1 / SATURATION_STEPS)
        (point,) = bench(pattern, load=load, on_progress=progress, **options)
        if point.saturated is None:
            raise InputError(f"only open-loop patterns saturate: {', '.join(OPEN_LOOP)}")
        points.append(point)
        low, high = (low, load) if point.saturated else (load, high)
    points.sort(key=lambda point: point.parameters["load"])
    return Saturation(low if low > LEAST_LOAD else None, high if high < 1 else None, points)
