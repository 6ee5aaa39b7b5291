"""Fits the costs of ttnn's kernels to measured ops. docs/accuracy.md gives the method."""

import itertools
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._support.files import to_json
from .._support.types import Progress
from .op_rows import OpRow, for_core
from .sweeps import PLAIN_FUNCTIONS

Vector = NDArray[np.float64]
Costs = dict[str, Any]  # A file of kernel costs.

# Kernels differ between releases of ttnn, so errors above this count by their size only.
KNEE = 0.05
# A cost is fitted only if so many ops depend on it, each with this share of its time.
FEWEST_OPS, LEAST_SHARE = 3, 0.01
# No file counts as more rows than this, and an op counts more by its share of its file's time.
MOST_ROWS_OF_FILE, WEIGHT_OF_WHOLE_FILE = 30, 20
FEWEST_OPS_OF_FAMILY = 10
LEAST_VECTOR_CYCLES = 32  # One instruction for each row of a tile.


def model_of_each_file(rows: Sequence[OpRow]) -> dict[str, str]:
    """Files are of one model if they start with one name, or have many of the same ops."""
    ops: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        if row.source == "reports":
            ops[row.file].add(str([row.spec["op"], *(one["shape"] for one in row.spec["inputs"])]))
    models = {file: file for file in ops}
    for first, second in itertools.combinations(sorted(ops), 2):
        name = first.partition("_")[0]
        is_named_alike = name == second.partition("_")[0] and name not in ("ops", "bh", "wh")
        if is_named_alike or 5 * len(ops[first] & ops[second]) > min(
            map(len, (ops[first], ops[second]))
        ):
            old, new = models[second], models[first]
            models = {file: new if model == old else model for file, model in models.items()}
    return models


def _weights(rows: Sequence[OpRow], all_rows: Sequence[OpRow]) -> Vector:
    """A file's fitted rows stand for its others too, as plain functions do for a whole sweep."""
    counts, sizes = (Counter(row.file for row in some) for some in (rows, all_rows))
    totals: dict[str, float] = defaultdict(float)
    for row in rows:
        totals[row.file] += row.calls * row.cycles
    return np.array(
        [
            min(sizes[row.file], MOST_ROWS_OF_FILE) / counts[row.file]
            + (row.source == "reports")
            * WEIGHT_OF_WHOLE_FILE
            * row.calls
            * row.cycles
            / totals[row.file]
            for row in rows
        ]
    )


@dataclass(frozen=True)
class _Solution:
    values: Vector
    standard_errors: Vector  # In the logarithm.
    op_counts: NDArray[np.int64]


class OpFit:
    """The costs that have a `width` are fitted. With `anew` they are drawn toward their documented
    `start`, and otherwise toward the value that they have."""

    def __init__(
        self,
        rows: Sequence[OpRow],
        device: _core.Device | None,
        costs: Costs,
        *,
        anew: bool,
        control: tuple[int | None, Progress | None] = (None, None),
    ) -> None:
        self.rows = [row for row in rows if row.is_fitted]
        self._all_rows, self._device, self._costs, self._control = rows, device, costs, control
        entries = {
            k: v for k, v in costs["constants"].items() if isinstance(v, dict) and "width" in v
        }
        self._names = list(entries)
        self._values, self._centres, self._widths = (
            np.array([max(entry[key], 1e-3) for entry in entries.values()], dtype=float)
            for key in ("value", "start" if anew else "value", "width")
        )
        self._weights = _weights(self.rows, rows)
        self._errors = np.zeros(len(self.rows))
        self._slopes = np.zeros((len(self.rows), len(self._names)))

    def _with_costs(self, values: Vector, ask: Callable[[Path], Any]) -> Any:
        constants = self._costs["constants"] | dict(zip(self._names, values.tolist(), strict=True))
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "costs.json"
            file.write_text(to_json(self._costs | {"constants": constants}))
            return ask(file)

    def _cycles(self, rows: Sequence[OpRow], values: Vector) -> Vector:
        def ask(file: Path) -> list[float]:
            return _core.time_ops(for_core(rows), self._device, file, "fast", self._control)

        return np.array(self._with_costs(values, ask))

    def measure(self) -> None:
        """Simulates each op at the present values, and how its time grows with each."""

        def ask(file: Path) -> list[dict[str, float]]:
            return _core.cost_slopes(
                for_core(self.rows), self._device, file, self._names, self._control
            )

        slopes = self._with_costs(self._values, ask)
        self._slopes = np.array([[own.get(name, 0) for name in self._names] for own in slopes])
        self._slopes /= np.maximum(1, self._slopes.sum(axis=1, keepdims=True))
        self._errors = np.log(
            self._cycles(self.rows, self._values) / [row.cycles for row in self.rows]
        )

    def _errors_at(self, values: Vector) -> tuple[Vector, Vector]:
        """A time is taken to be linear in each cost. Also gives the slopes there."""
        parts = self._slopes * (values / self._values)
        ratios = np.maximum(0.05, 1 - self._slopes.sum(axis=1) + parts.sum(axis=1))
        return self._errors + np.log(ratios), parts / ratios[:, None]

    def _solve(self, is_seen: NDArray[np.bool_]) -> _Solution:
        counts = (self._slopes[is_seen] >= LEAST_SHARE).sum(axis=0)
        firmness = np.where(counts >= FEWEST_OPS, self._widths**-2, 1e12)
        shift = np.zeros(len(self._names))
        for _ in range(200):
            errors, slopes = self._errors_at(self._centres * np.exp(shift))
            trust = is_seen * self._weights / (KNEE * np.hypot(KNEE, errors))
            normal = slopes.T @ (trust[:, None] * slopes) + np.diag(firmness)
            step = np.linalg.solve(normal, slopes.T @ (trust * errors) + firmness * shift)
            shift -= np.clip(step, -0.2, 0.2) / 2
        spread = np.sqrt(np.diag(np.linalg.inv(normal)))
        return _Solution(self._centres * np.exp(shift), spread, counts)

    def _is_outside(self, held_out: Iterable[OpRow]) -> NDArray[np.bool_]:
        places = {(row.file, row.line) for row in held_out}
        return np.array([(row.file, row.line) not in places for row in self.rows])

    def run(self, rounds: int) -> None:
        """Ends with the measurements of its last round, from which `result` goes one step on."""
        for number in range(rounds):
            if number > 0:
                self._values = self._solve(self._is_outside([])).values
            self.measure()

    def unseen_cycles(self, held_out: Sequence[OpRow]) -> list[float]:
        """Their predictions from the costs that the other rows give."""
        values = self._solve(self._is_outside(held_out)).values
        return list(self._cycles(held_out, values).tolist())

    def _error_ranges(self) -> dict[str, float]:
        """For each family, the ninth decile of its errors, with each model or sweep left out."""
        models = model_of_each_file(self.rows)
        groups = np.array([models.get(row.file, row.file) for row in self.rows])
        errors = np.zeros(len(self.rows))
        for group in set(groups):
            is_own = groups == group
            errors[is_own] = self._errors_at(self._solve(~is_own).values)[0][is_own]
        families = np.array([_core.family_of(row.spec["op"]) for row in self.rows])
        counts = Counter(families.tolist())
        is_of = {
            family: families == family if counts[family] >= FEWEST_OPS_OF_FAMILY else families != ""
            for family in {_core.family_of(function) for function in _core.signatures()}
        }
        if len(set(groups)) < FEWEST_OPS:
            return {}
        return {
            name: float(np.expm1(np.quantile(abs(errors[own]), 0.9))) for name, own in is_of.items()
        }

    def _vector_costs(self, values: Vector) -> dict[str, float]:
        """A function's cost is what one tile takes beyond a plain function of as many operands."""
        rows = [
            r
            for r in self._all_rows
            if r.file == "eltwise" and r.spec["inputs"][0]["shape"] == [32, 32]
        ]
        missing: dict[str, list[float]] = defaultdict(list)
        for row, cycles in zip(rows, self._cycles(rows, values), strict=True):
            missing[row.spec["op"]].append(row.cycles - cycles)
        if not all(name in missing for name in PLAIN_FUNCTIONS):
            return {}
        plain = [fmean(missing[name]) for name in PLAIN_FUNCTIONS]
        operands = {row.spec["op"]: len(row.spec["inputs"]) for row in rows}
        return {
            name: max(
                LEAST_VECTOR_CYCLES, entry["value"] + fmean(missing[own]) - plain[operands[own] > 1]
            )
            for name, entry in self._costs["constants"].items()
            if (own := name.removeprefix("op.vector.")) in missing and isinstance(entry, dict)
        }

    def result(self) -> Costs:
        solution = self._solve(self._is_outside([]))
        constants = dict(self._costs["constants"])
        for i, name in enumerate(self._names):
            value, count = float(solution.values[i]), int(solution.op_counts[i])
            entry = {k: v for k, v in constants[name].items() if k not in ("ops", "standard_error")}
            entry["value"] = float(f"{value:.4g}")
            if count >= FEWEST_OPS:
                entry |= {
                    "ops": count,
                    "standard_error": float(f"{value * solution.standard_errors[i]:.2g}"),
                }
            constants[name] = entry
        for name, cycles in self._vector_costs(solution.values).items():
            constants[name] = constants[name] | {"value": round(cycles)}
        for family, share in self._error_ranges().items():
            source = "nine ops in ten are this near, with each model left out of the fit in turn"
            constants[f"op.error.{family}"] = {
                "value": round(share, 2),
                "unit": "share",
                "source": source,
            }
        return self._costs | {"constants": dict(sorted(constants.items()))}
