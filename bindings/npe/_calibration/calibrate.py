"""Fits a device's constants, and the benchmark kernels' costs, to measurements."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

from .. import _core
from .._runs.analyze import analyze
from .._support.errors import InputError
from .._support.files import read_text
from .._support.types import PathLike, Progress
from .._values.devices import config_text, describe
from .measurements import (
    device_for,
    find_measurements,
    sample,
    split_by_size,
    stands_for,
)
from .neutral import neutral_constants, neutral_kernel_costs
from .op_fit import OpFit, model_of_each_file
from .silicon import SiliconRow
from .validate import score_ops, score_rows, traces_of

SIGNIFICANT_DIGITS = 4
MOST_OP_ROUNDS = 3


@dataclass(frozen=True)
class Fit:
    """A fitted config and kernel costs, as the text of their files."""

    config_text: str
    kernel_costs_text: str
    changes: list[tuple[str, float, float]]  # Each device constant, before and after.


def _with_values(config: dict[str, Any], values: dict[str, float], source: str) -> dict[str, Any]:
    constants = dict(config["constants"])
    for name, value in values.items():
        entry = constants[name] if isinstance(constants.get(name), dict) else {}
        rounded = float(f"{value:.{SIGNIFICANT_DIGITS}g}")
        constants[name] = entry | {"value": rounded, "source": source}
    return config | {"constants": constants}


def _costs_of(device: _core.Device, file: PathLike | None) -> dict[str, Any]:
    return dict(json.loads(read_text(file) if file else device.kernel_costs))


def _fit_of(
    device: _core.Device,
    costs_file: PathLike | None,
    constants: dict[str, float],
    costs: dict[str, float],
    source: str,
) -> Fit:
    config = _with_values(json.loads(device.config), constants, source)
    return Fit(
        config_text(config),
        config_text(_with_values(_costs_of(device, costs_file), costs, source)),
        [(name, device.constant(name), config["constants"][name]["value"]) for name in constants],
    )


@contextmanager
def _saved(fit: Fit) -> Iterator[tuple[_core.Device, Path]]:
    with tempfile.TemporaryDirectory() as folder:
        config, costs = Path(folder) / "fitted.json", Path(folder) / "costs.json"
        config.write_text(fit.config_text)
        costs.write_text(fit.kernel_costs_text)
        yield describe(config), costs


@dataclass(frozen=True)
class _Cases:
    rows: Sequence[SiliconRow]
    traces: Sequence[Path] = ()


_Errors = dict[str, list[tuple[float, float]]]  # By label: each case's, before and after.


class Calibrator:
    """Fits `device` to every `stride`-th row of the measurements in the folder `data`."""

    def __init__(
        self,
        data: PathLike,
        device: PathLike,
        *,
        kernel_costs: PathLike | None = None,
        stride: int = 1,
        rounds: int = 6,
        jobs: int | None = None,
        on_progress: Progress | None = None,
    ) -> None:
        measurements = find_measurements(data)
        self._device = describe(device)
        self._costs = kernel_costs
        self._stride, self._rounds, self._jobs = stride, rounds, jobs
        self._on_progress = on_progress
        self._rows = [
            row
            for folder, rows in measurements.silicon.items()
            if device_for(folder, device)
            for row in split_by_size(rows, _core.Testbed(self._device, kernel_costs))[0]
        ]
        self._rows += measurements.experiments.get(self._device.arch, [])
        self._fabric_rows = [
            row
            for system, rows in measurements.fabric.items()
            if stands_for(device, system)
            for row in rows
        ]
        self._traces = [
            folder / op.files[0] for folder, op, _ in traces_of(measurements, device, [])
        ]
        self._op_rows = measurements.ops.get(self._device.arch, [])
        if not (self._rows or self._fabric_rows or self._traces or self._op_rows):
            raise InputError(
                f"none of the measurements is of {self._device.name}, a {self._device.arch}"
            )

    def fit(self) -> Fit:
        cases = _Cases(self._rows + self._fabric_rows, self._traces)
        fit = self._fit(cases, self._device, self._costs)
        if not self._op_rows:
            return fit
        with _saved(fit) as fitted:
            costs = self._fit_ops(*fitted, anew=False).result()
        return replace(fit, kernel_costs_text=config_text(costs))

    def _fit_ops(self, device: _core.Device, costs: PathLike | None, *, anew: bool) -> OpFit:
        """The costs of ttnn's kernels, on a device whose constants are settled."""
        rows = sample(self._op_rows, self._stride)
        document = _costs_of(device, costs)
        own = _costs_of(device, None)["constants"]
        for name in filter(lambda name: name.startswith("op."), own):
            given = document["constants"].get(name, {})
            value = (
                given if isinstance(given, int | float) else given.get("value", own[name]["value"])
            )
            document["constants"][name] = own[name] | {"value": value}
        fit = OpFit(rows, device, document, anew=anew, control=(self._jobs, self._on_progress))
        fit.run(min(self._rounds, MOST_OP_ROUNDS))
        return fit

    def _fit(self, cases: _Cases, device: _core.Device, costs: PathLike | None) -> Fit:
        rows = sample(cases.rows, self._stride)
        if not rows and not cases.traces:
            return _fit_of(device, costs, {}, {}, "")
        constants, new_costs = _core.calibrate(
            *(device, costs, [row.spec for row in rows], [row.cycles for row in rows]),
            *(cases.traces, self._rounds, (self._jobs, self._on_progress)),
        )
        source = f"npe calibrate, on {len(rows)} silicon rows and {len(cases.traces)} traces"
        return _fit_of(device, costs, constants, new_costs, source)

    def hold_out(self) -> list[tuple[str, int, float, float]]:
        """Scores measurements with fits that never saw them, and that start from neutral values.

        Tables and traced workloads alternate between two halves, in the order of their names. A
        system's fabric tests, and the models of ops reports, are left out one at a time. For each
        group: its cases, and their median error with the device as it is, and after the fit to the
        others.
        """
        files = sorted({row.file for row in self._rows})
        tests = sorted({row.test for row in self._fabric_rows})
        reports = model_of_each_file([row for row in self._op_rows if row.is_fitted])
        if len(files) < 2 and len(tests) < 2 and not reports:
            raise InputError(
                "a holdout needs two silicon tables, two fabric tests or an ops report"
            )
        errors: _Errors = self._unseen_report_errors(reports) if reports else {}
        if len(files) > 1:
            workloads = sorted({trace.name for trace in self._traces})
            halves = [
                _Cases(
                    [row for row in self._rows if row.file in files[i::2]],
                    [trace for trace in self._traces if trace.name in workloads[i::2]],
                )
                for i in (0, 1)
            ]
            errors["odd files"], odd_traces = self._unseen_errors(*halves)
            errors["even files"], even_traces = self._unseen_errors(*halves[::-1])
            errors["both"] = errors["odd files"] + errors["even files"]
            errors["traces"] = odd_traces + even_traces
        for test in tests if len(tests) > 1 else []:
            scored = [row for row in self._fabric_rows if row.test == test]
            seen = [row for row in self._fabric_rows if row.test != test]
            errors[test] = self._unseen_errors(_Cases(scored), _Cases(seen))[0]
        return [
            (label, len(pairs), median(p[0] for p in pairs), median(p[1] for p in pairs))
            for label, pairs in errors.items()
            if pairs
        ]

    def _unseen_report_errors(self, models: dict[str, str]) -> _Errors:
        """By file. The fit is drawn toward the costs' documented starting values."""
        fit = self._fit_ops(self._device, self._costs, anew=True)
        errors: _Errors = {}
        for model in sorted(set(models.values())):
            rows = [row for row in fit.rows if models.get(row.file) == model]
            scores = score_ops(rows, self._device, self._costs, self._jobs)
            for row, before, cycles in zip(rows, scores, fit.unseen_cycles(rows), strict=True):
                pair = abs(before.error_pct), 100 * abs(cycles / row.cycles - 1)
                errors.setdefault(row.file, []).extend([pair] * row.is_judged)
        return errors

    def _unseen_errors(self, scored: _Cases, seen: _Cases) -> list[list[tuple[float, float]]]:
        """Those of the rows, and those of the traces."""
        constants = neutral_constants(self._device)
        if seen.rows[0].test:  # The chip's own constants come from other measurements.
            constants = {n: v for n, v in constants.items() if n.startswith(("fabric", "ethernet"))}
        costs = neutral_kernel_costs(_costs_of(self._device, self._costs)["constants"])
        with _saved(_fit_of(self._device, self._costs, constants, costs, "neutral")) as start:
            fit = self._fit(seen, *start)
        with _saved(fit) as fitted:
            after = self._errors(scored, *fitted)
        before = self._errors(scored, self._device, self._costs)
        return [list(zip(*kind, strict=True)) for kind in zip(before, after, strict=True)]

    def _errors(
        self, cases: _Cases, device: PathLike, costs: PathLike | None
    ) -> tuple[list[float], list[float]]:
        ops = [analyze(trace, device=device, keep_transfers=False).ops[0] for trace in cases.traces]
        return (
            [abs(score.error_pct) for score in score_rows(cases.rows, device, costs, self._jobs)],
            [100 * abs(op.predicted_cycles / (op.measured_cycles or 1) - 1) for op in ops],
        )
