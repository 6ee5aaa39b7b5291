"""Microbenchmarks. docs/benchmarks.md describes the patterns."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _native
from ._analyze import Model
from ._devices import describe
from ._errors import InputError
from ._files import read_text
from ._native import PathLike, Progress
from ._results import OpResult, from_reply

Spec = Mapping[str, Any]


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


def kernel_costs_text(device: PathLike, file: PathLike | None) -> str:
    if file is not None:
        return read_text(file)
    return describe(device).kernel_costs


def run_specs(
    specs: Sequence[Spec],
    device: PathLike,
    costs_text: str,
    on_progress: Progress | None = None,
    **request: object,
) -> _native.Reply:
    return _native.call(
        "run_patterns", [device], on_progress, specs=specs, kernel_costs=costs_text, **request
    )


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
    costs = kernel_costs_text(device, kernel_costs)
    reply = run_specs(specs, device, costs, on_progress, want="results", model=model, jobs=jobs)
    return [
        BenchPoint(spec, result=result, **figures)
        for spec, figures, result in zip(specs, reply.extras, from_reply(reply).ops, strict=True)
    ]
