"""Fits a device's constants, and the benchmark kernels' costs, to measurements."""

import json
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _core
from ._devices import config_text, describe
from ._errors import InputError
from ._files import read_text
from ._measurements import device_for, find_measurements, sample, split_by_size
from ._silicon import SiliconRow
from ._types import PathLike, Progress
from ._validate import score_rows, traces_of

SIGNIFICANT_DIGITS = 4


@dataclass(frozen=True)
class Fit:
    """A fitted config and kernel costs, as the text of their files."""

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
            for row in split_by_size(rows, _core.Testbed(self._device, kernel_costs, True))[0]
        ]
        self._traces = [
            folder / op.files[0] for folder, op, _ in traces_of(measurements, device, [])
        ]
        if not self._rows and not self._traces:
            raise InputError(f"none of the measurements is of {describe(device).arch}")

    def fit(self) -> Fit:
        return self._fit(self._rows, self._traces)

    def _fit(self, rows: Sequence[SiliconRow], traces: Sequence[Path]) -> Fit:
        rows = sample(rows, self._stride)
        constants, costs = _core.calibrate(
            *(self._device, self._costs, [row.spec for row in rows], [row.cycles for row in rows]),
            *(traces, self._rounds, (self._jobs, self._on_progress)),
        )
        old_costs = read_text(self._costs) if self._costs else self._device.kernel_costs
        source = f"npe calibrate, on {len(rows)} silicon rows and {len(traces)} traces"
        before = json.loads(self._device.config)
        after = _with_values(before, constants, source)
        return Fit(
            config_text(after),
            config_text(_with_values(json.loads(old_costs), costs, source)),
            [
                (name, _value(before["constants"][name]), _value(after["constants"][name]))
                for name in constants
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
            config, costs = Path(folder) / "fitted.json", Path(folder) / "costs.json"
            for scored, seen in (halves, halves[::-1]):
                fit = self._fit(seen, [])
                config.write_text(fit.config_text)
                costs.write_text(fit.kernel_costs_text)
                before = self._errors(scored, self._device, self._costs)
                errors.append((before, self._errors(scored, config, costs)))
        errors.append((errors[0][0] + errors[1][0], errors[0][1] + errors[1][1]))
        return [
            (label, len(before), statistics.median(before), statistics.median(after))
            for label, (before, after) in zip(
                ("odd files", "even files", "both"), errors, strict=True
            )
        ]

    def _errors(
        self, rows: Sequence[SiliconRow], device: PathLike, costs: PathLike | None
    ) -> list[float]:
        scores = score_rows(rows, device, costs, self._jobs)
        return [abs(score.error_pct) for score in scores]
