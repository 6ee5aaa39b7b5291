"""The set of changes that a plan takes for a traced op, each simulated with those before it."""

import math
from dataclasses import dataclass, field

from .._core import FrozenProgram, Run
from .._results.result_parts import Advice, Findings
from .._support.types import Model, Progress
from .._values.change import Change
from .._values.pipeline import apply, simulate

MOST_STEPS = 4


@dataclass(frozen=True)
class TransferChanges:
    changes: list[Change] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    speedup: float = 1
    speedup_range: tuple[float, float] = (1, 1)


@dataclass(frozen=True)
class TransferSearch:
    model: Model
    jobs: int
    on_progress: Progress

    def _run(self, program: FrozenProgram, *changes: Change) -> Run:
        changed = apply(program, *changes)
        return simulate(
            changed, model=self.model, keep_details=False, jobs=1, on_progress=self.on_progress
        )

    def best(self, program: FrozenProgram, findings: Findings | None) -> TransferChanges:
        """Takes the best advice, asks again of the changed op, and so on while any is given."""
        taken: list[Advice] = []
        while len(taken) < MOST_STEPS:
            if taken or findings is None:
                run = self._run(program, *(advice.change for advice in taken))
                findings = run.findings(jobs=self.jobs, on_progress=self.on_progress)
            if not findings.advice:
                break
            taken.append(findings.advice[0])
        low, high = (
            math.prod((one.speedup_range or [one.speedup] * 2)[end] for one in taken)
            for end in (0, 1)
        )
        speedup = math.prod(one.speedup for one in taken)
        taken = self._without_undone(program, taken)
        changes, steps = [one.change for one in taken], [one.text for one in taken]
        return TransferChanges(changes, steps, speedup, (low, high))

    def _without_undone(self, program: FrozenProgram, taken: list[Advice]) -> list[Advice]:
        """A later choice of NoCs may replace an earlier one."""
        choices = [one for one in taken if "noc" in one.flags]
        for early in choices[:-1]:
            rest = [one for one in taken if one is not early]
            runs = (self._run(program, *(one.change for one in way)) for way in (rest, taken))
            if next(runs).predicted_cycles <= next(runs).predicted_cycles:
                taken = rest
        return taken
