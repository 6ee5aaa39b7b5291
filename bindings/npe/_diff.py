"""Two runs, op by op."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from ._errors import InputError
from ._results import Analysis, OpResult


@dataclass(frozen=True)
class OpDiff:
    """One op in two runs. A side is None if only the other run has the op."""

    name: str
    execution: int
    a: OpResult | None
    b: OpResult | None

    @property
    def basis(self) -> str:
        """Measured times if both sides have them, else predicted ones."""
        sides = [op for op in (self.a, self.b) if op]
        measured = all(
            op.measured_cycles is not None and op.baseline_cycles is None for op in sides
        )
        return "measured" if measured else "predicted"

    def row(self) -> dict[str, Any]:
        row: dict[str, Any] = {"name": self.name, "execution": self.execution, "basis": self.basis}
        for side, op in (("a", self.a), ("b", self.b)):
            cycles: Any = getattr(op, f"{self.basis}_cycles", None)
            row |= {
                f"{side}_cycles": cycles,
                f"{side}_us": op and cycles / op.clock_ghz / 1000,
                f"{side}_bottleneck": op and op.bottleneck.kind,
                f"{side}_congestion_impact_pct": op and op.congestion_impact_pct,
                f"{side}_dram_util_pct": op and op.dram_util_pct,
            }
        # In time and not in cycles, since the two devices' clocks may differ.
        return row | {"speedup": row["a_us"] / row["b_us"] if row["a_us"] and row["b_us"] else None}


def _by_execution(analysis: Analysis) -> dict[tuple[str, int], OpResult]:
    executions: Counter[str] = Counter()
    ops = {}
    for op in analysis.ops:
        executions[op.name] += 1
        ops[op.name, executions[op.name]] = op
    return ops


def diff(a: Analysis, b: Analysis) -> list[OpDiff]:
    """Pairs the n-th ops of each name, since ids change from run to run. Two single ops pair up
    whatever their names."""
    if not isinstance(a, Analysis) or not isinstance(b, Analysis):
        raise InputError("diff compares what npe.analyze or npe.load_results returns")
    if len(a.ops) == len(b.ops) == 1:
        return [
            OpDiff(" / ".join(dict.fromkeys([a.ops[0].name, b.ops[0].name])), 1, a.ops[0], b.ops[0])
        ]
    left, right = _by_execution(a), _by_execution(b)
    return [OpDiff(*key, left.get(key), right.get(key)) for key in left | right]
