"""Microbenchmarks. docs/benchmarks.md describes the patterns."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ._core import Testbed
from ._devices import describe
from ._errors import InputError
from ._html import html_records
from ._results import OpResult
from ._types import Model, PathLike, Progress


@dataclass(frozen=True)
class BenchPoint:
    """One run of a pattern."""

    parameters: dict[str, Any]
    cycles: float
    bytes_per_cycle: float
    latency_cycles: float
    result: OpResult

    def row(self) -> dict[str, Any]:
        return self.parameters | {
            "cycles": self.cycles,
            "bytes_per_cycle": self.bytes_per_cycle,
            "gb_per_s": self.bytes_per_cycle * self.result.clock_ghz,
            "latency_cycles": self.latency_cycles,
            "congestion_impact_pct": self.result.congestion_impact_pct,
            "bottleneck": self.result.bottleneck.kind,
            "bottleneck_where": self.result.bottleneck.where,
        }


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


def bench(
    pattern: str,
    *,
    device: PathLike = "wormhole_b0",
    model: Model = "fast",
    jobs: int | None = None,
    kernel_costs: PathLike | None = None,
    on_progress: Progress | None = None,
    **parameters: object,
) -> list[BenchPoint]:
    """Runs a pattern at every combination of its parameters, each a value or a list of values.

    For example `bench("dram-all-from-all", bytes=[512, 2048], noc=[0, 1])`.
    """
    specs = [{"pattern": pattern} | point for point in grid_points(parameters)]
    points = Testbed(describe(device), kernel_costs).run(specs, model, (jobs, on_progress))
    return BenchPoints(
        BenchPoint(spec, *figures) for spec, figures in zip(specs, points, strict=True)
    )
