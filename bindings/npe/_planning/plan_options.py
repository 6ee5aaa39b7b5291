"""The sets of changes that a plan may choose for one op, each simulated as a whole."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from .._core import FrozenProgram, Run
from .._ops.arguments import MATMULS
from .._ops.tuning import tune
from .._results.result_parts import Advice, Findings, OpWarning
from .._support.errors import InputError
from .._support.types import Model, Progress
from .._values.change import Change
from .._values.pipeline import apply, simulate
from .._values.ttnn_objects import Document, first_output

NO_PROFILER = Change(no_profiler=True)
MOST_STEPS = 4
CONFIG_TRIES = 8
# A ttnn op's change must be worth the edit even at the low end of its range.
LEAST_SURE_SPEEDUP = 1.02
OUTPUT = "out"


@dataclass(frozen=True)
class Option:
    changes: list[Change] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    speedup: float = 1
    speedup_range: tuple[float, float] = (1, 1)
    moved: dict[str, Document] = field(default_factory=dict)  # The new memory of each such tensor.
    warnings: list[OpWarning] = field(default_factory=list)


@dataclass(frozen=True)
class Searcher:
    model: Model
    jobs: int
    on_progress: Progress
    lower_precision: bool

    def _run(self, program: FrozenProgram, *changes: Change) -> Run:
        changed = apply(program, *changes)
        return simulate(
            changed, model=self.model, keep_details=False, jobs=1, on_progress=self.on_progress
        )

    def for_transfers(self, program: FrozenProgram, findings: Findings | None) -> Option:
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
        return Option(changes, steps, speedup, (low, high))

    def _without_undone(self, program: FrozenProgram, taken: list[Advice]) -> list[Advice]:
        """A later choice of NoCs may replace an earlier one."""
        choices = [one for one in taken if "noc" in one.flags]
        for early in choices[:-1]:
            rest = [one for one in taken if one is not early]
            runs = (self._run(program, *(one.change for one in way)) for way in (rest, taken))
            if next(runs).predicted_cycles <= next(runs).predicted_cycles:
                taken = rest
        return taken

    def _with(
        self, program: FrozenProgram, start: Option, change: Change, step: str
    ) -> Option | None:
        """None if it does not fit in L1, or ttnn would not take it."""
        with contextlib.suppress(InputError):
            run = self._run(program, *start.changes, change)
            op = run.statistics(
                keep_transfers=False, most_links=0, jobs=self.jobs, on_progress=self.on_progress
            )
            low, high = op.speedup_range or (1, 1)
            before, after = (_memories(one.op or {}) for one in (program, run.program))
            moved = {name: memory for name, memory in after.items() if memory != before[name]}
            return Option(
                [*start.changes, change],
                [*start.steps, step],
                op.speedup or 1,
                (low, high),
                moved,
                op.warnings,
            )
        return None

    def _in_place(self, program: FrozenProgram, call: Document) -> Iterator[tuple[Change, str]]:
        """Changes that ask nothing of the ops around this one."""
        if call["op"] not in MATMULS:
            return
        if self.lower_precision and call["inputs"][1]["dtype"] in ("bfloat16", "float32"):
            yield Change(tensors=[1], dtype="bfloat8_b"), "store the weights as bfloat8_b"
        if self.lower_precision and call["fidelity"].lower() in ("hifi3", "hifi4"):
            yield Change(fidelity="HiFi2"), "use HiFi2"

    def for_call(self, program: FrozenProgram, fed_input: int) -> list[Option]:
        """The best option in the op's own layouts, and then those in others.

        `fed_input` is the one that the op before it makes.
        """
        call, best = program.op or {}, Option()

        def keep_if_better(change: Change, step: str) -> Option:
            tried = self._with(program, best, change, step)
            is_better = (
                tried and tried.speedup_range[0] > LEAST_SURE_SPEEDUP * best.speedup_range[0]
            )
            return tried if tried and is_better and not tried.moved else best

        for change, step in self._in_place(program, call):
            best = keep_if_better(change, step)
        if call["op"] in MATMULS:
            with contextlib.suppress(InputError):  # Its own config may not fit the modelled L1.
                tuned = tune(
                    apply(program, *best.changes),
                    change_layouts=False,
                    tries=CONFIG_TRIES,
                    listed=1,
                    jobs=self.jobs,
                    on_progress=self.on_progress,
                )[0]
                best = keep_if_better(tuned.change, _config_step(tuned.op["config"]))
        others = (self._with(program, best, *layout) for layout in _layouts(call, fed_input))
        return [replace(best, moved={}), *(one for one in others if one and one.moved)]


def _memories(call: Document) -> dict[str, Document]:
    inputs = {str(index): tensor["memory"] for index, tensor in enumerate(call["inputs"])}
    return inputs | {OUTPUT: first_output(call)["memory"]}


def _config_step(config: Document) -> str:
    columns, rows = config["grid"]
    return (
        f"use a {config['kind']} program config on {columns}x{rows} cores, with in0_block_w "
        f"{config['in0_block_w']} and {config['per_core_m']}x{config['per_core_n']} tiles a core"
    )


def _layouts(call: Document, fed_input: int) -> Iterator[tuple[Change, str]]:
    memories = _memories(call)
    words = {str(fed_input): f"input {fed_input}", OUTPUT: "the output"}
    in_dram = [name for name in words if memories[name]["buffer"] == "dram"]
    for names in [[name] for name in in_dram] + [in_dram] * (len(in_dram) > 1):
        which = " and ".join(words[name] for name in names)
        yield Change(tensors=names, memory="l1"), f"keep {which} in L1"
    if call["op"] not in MATMULS and all(
        one["layout"] == "interleaved" for one in memories.values()
    ):
        for layout in ("height", "block"):
            yield Change(memory=layout), f"shard its tensors by {layout}"
