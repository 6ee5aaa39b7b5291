"""Fits a device's constants, and the benchmark kernels' costs, to measurements."""

import json
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _native
from ._bench import kernel_costs_text
from ._devices import config_text, describe
from ._errors import InputError
from ._measurements import Measurements, device_for, sample, split_by_size
from ._native import PathLike, Progress
from ._silicon import SiliconRow
from ._validate import score_rows, traces_of

SIGNIFICANT_DIGITS = 4


@dataclass(frozen=True)
class Fit:
    config_text: str
    kernel_costs_text: str
    changes: list[tuple[str, float, float]]  # Each device constant, before and after.


def _value(entry: Any) -> float:
    return float(entry["value"] if isinstance(entry, dict) else entry)


def _with_values(config: dict[str, Any], values: dict[str, float], source: str) -> dict[str, Any]:
    constants = dict(config["constants"])
    for name, value in values.items():
        entry = constants[name] if isinstance(constants[name], dict) else {}
        rounded = float(f"{value:.{SIGNIFICANT_DIGITS}g}")
        constants[name] = entry | {"value": rounded, "source": source}
    return config | {"constants": constants}


class Calibrator:
    def __init__(
        self,
        measurements: Measurements,
        device: PathLike,
        kernel_costs: PathLike | None,
        *,
        stride: int,
        rounds: int,
        jobs: int | None,
        on_progress: Progress | None,
    ) -> None:
        self._device = device
        self._costs = kernel_costs_text(device, kernel_costs)
        self._stride = stride
        self._request = {"rounds": rounds, "jobs": jobs}
        self._on_progress = on_progress
        self._rows = [
            row
            for folder, rows in measurements.silicon.items()
            if device_for(folder, device)
            for row in split_by_size(rows, device, self._costs)[0]
        ]
        self._traces = [
            folder / op.files[0] for folder, op, _ in traces_of(measurements, device, [])
        ]
        if not self._rows and not self._traces:
            raise InputError(f"none of the measurements is of {describe(device).arch}")

    def fit(self) -> Fit:
        return self._fit(self._rows, self._traces, self._device, self._costs, fit_device=True)

    def _fit(
        self,
        rows: Sequence[SiliconRow],
        traces: Sequence[Path],
        device: PathLike,
        costs: str,
        *,
        fit_device: bool,
    ) -> Fit:
        rows = sample(rows, self._stride)
        fitted = _native.call(
            "calibrate",
            [device, *traces],
            self._on_progress,
            rows=[{"spec": row.spec, "cycles": row.cycles} for row in rows],
            kernel_costs=costs,
            fit_device=fit_device,
            **self._request,
        ).extras
        source = f"npe calibrate, on {len(rows)} silicon rows and {len(traces)} traces"
        before = json.loads(describe(device).config)
        after = _with_values(before, fitted["device"], source)
        return Fit(
            config_text(after),
            config_text(_with_values(json.loads(costs), fitted["costs"], source)),
            [
                (name, _value(before["constants"][name]), _value(after["constants"][name]))
                for name in fitted["device"]
            ],
        )

    def hold_out(self) -> list[tuple[str, int, float, float]]:
        """Files alternate between two halves, in the order of their names. For each half, and for
        both: its rows, and their median error before and after a fit to the other half alone."""
        files = sorted({row.file for row in self._rows})
        if len(files) < 2:
            raise InputError("a holdout needs at least two silicon tables")
        halves = [[row for row in self._rows if row.file in files[i::2]] for i in (0, 1)]
        errors = []
        with tempfile.TemporaryDirectory() as folder:
            config = Path(folder) / "fitted.json"
            for scored, seen in (halves, halves[::-1]):
                fit = self._fit(seen, [], self._device, self._costs, fit_device=True)
                config.write_text(fit.config_text)
                before = self._errors(scored, self._device, self._costs)
                errors.append((before, self._errors(scored, config, fit.kernel_costs_text)))
        errors.append((errors[0][0] + errors[1][0], errors[0][1] + errors[1][1]))
        return [
            (label, len(before), statistics.median(before), statistics.median(after))
            for label, (before, after) in zip(
                ("odd files", "even files", "both"), errors, strict=True
            )
        ]

    def _errors(self, rows: Sequence[SiliconRow], device: PathLike, costs: str) -> list[float]:
        scores = score_rows(rows, device, costs, jobs=self._request["jobs"])
        return [abs(score.error_pct) for score in scores]
