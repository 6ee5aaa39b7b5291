"""Ranks a ttnn op's program configs and memory layouts."""

from dataclasses import dataclass
from typing import Any

from .. import _core
from .._results.results import OpResult
from .._support.types import Progress
from .._values.change import Change
from .._values.ttnn_objects import first_output
from .ttnn_code import ttnn_code

MOST_TRIES = 24  # As advice and the plan have, so that the three agree.
USUAL_LISTED = 5


@dataclass(frozen=True)
class Tuned:
    """One way to make the call. `op` is its op file, and `result` has its time and speed-up."""

    change: Change
    op: dict[str, Any]
    result: OpResult
    before: dict[str, Any] | None = None  # The op as it was given.

    @property
    def code(self) -> str:
        """Its configs as ttnn code, with those marked that it changes."""
        return ttnn_code(self.op, self.before)

    def row(self) -> dict[str, Any]:
        """The headline figures and the choices, flat."""
        memories = [self.op["inputs"][0]["memory"], first_output(self.op)["memory"]]
        first, output = (
            m["buffer" if m["layout"] == "interleaved" else "layout"] for m in memories
        )
        figures = ("predicted_cycles", "predicted_us", "speedup", "tflops", "l1_bytes")
        return (
            {name: getattr(self.result, name) for name in figures}
            | {"input_memory": first, "output_memory": output}
            | dict(self.op.get("config", self.change.config))
        )


def tune(
    program: _core.FrozenProgram,
    *,
    change_layouts: bool = True,
    lower_precision: bool = False,
    tries: int = MOST_TRIES,
    listed: int = USUAL_LISTED,
    jobs: int | None = None,
    on_progress: Progress | None = None,
) -> list[Tuned]:
    """The fastest first. The best that keeps the op's memory layouts is always among them.

    With `listed=0`, it gives up to five of those that the search has timed exactly anyway.
    """
    options = {"change_layouts": change_layouts, "lower_precision": lower_precision}
    ranked = _core.tune(program, options | {"tries": tries, "listed": listed}, (jobs, on_progress))
    best_in_place = next((run for one, run in ranked if not one.memory and not one.memories), None)
    before = program.op
    return [
        Tuned(
            Change.from_dict(change.to_dict()),
            run.program.op or {},
            run.statistics(keep_transfers=False, jobs=jobs),
            before,
        )
        for rank, (change, run) in enumerate(ranked)
        if listed or rank < USUAL_LISTED or run is best_in_place
    ]
