"""Answers the API's questions, as JSON. Any of them may raise PendingError."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import npe
from npe import views
from npe.files import to_json

from . import answers
from .jobs import Jobs, Progress
from .memory import RunMemory
from .sentences import op_label, whatif_flags
from .source_files import source_data
from .timeline import Timeline
from .workspace import RunFiles

ANALYSED_OP_BYTES = 30_000
TIMED_CALL_BYTES = 600
# The processors, the first and last cycle, and the columns.
PipelineView = tuple[list[int], int, int, int]


def _part_of(on_progress: Progress, start: float, length: float) -> Progress:
    return lambda share_done: on_progress(start + length * share_done)


class Explorer:
    """Answers are small, and many are kept. Loaded ops are large, so only one run's are.

    `options` are those of `npe.OpSet`, and `reading` says the same in flags. A graph's script is
    looked for beside the graph, and below `source_folder`.
    """

    def __init__(
        self, options: dict[str, Any], reading: Sequence[str], source_folder: Path | None = None
    ) -> None:
        self.jobs = Jobs()
        self._options, self._reading, self._source_folder = options, reading, source_folder
        self._loaded: tuple[RunFiles, npe.OpSet] | None = None
        self._simulated: tuple[object, npe.Run] | None = None  # For its advice and its zooming.
        self._lock = threading.Lock()

    def analysis(self, run: RunFiles, *, is_baseline: bool = False) -> npe.Analysis:
        def work(on_progress: Progress) -> npe.Analysis:
            ops = (
                npe.OpSet(run.path, **self._options, keep=False) if is_baseline else self._ops(run)
            )
            return ops.analyze(keep_transfers=False, most_links=0, on_progress=on_progress)

        return self.jobs.result(
            ("analysis", run),
            f"Analysing {run.path.name}",
            work,
            lane="baseline" if is_baseline else "main",
            size_bytes=lambda analysis: ANALYSED_OP_BYTES * len(analysis.ops),
        )

    def run(self, run: RunFiles) -> str:
        analysis, timeline = self.analysis(run), self._timeline(run)

        def work(_: Progress) -> str:
            commands = self._commands(run)
            return to_json(answers.run_data(commands, self._ops(run), analysis, timeline))

        return self.jobs.result(("run", run), "Listing the ops", work)

    def memory(self, run: RunFiles) -> str:
        analysis, timeline = self.analysis(run), self._timeline(run)

        def work(_: Progress) -> str:
            return to_json(RunMemory(self._ops(run), analysis, timeline).to_dict())

        return self.jobs.result(("memory", run), "Following the tensors", work)

    def source(self, run: RunFiles) -> str:
        timeline = self._timeline(run)
        own_folder = run.path if run.path.is_dir() else run.path.parent
        folders = [*filter(None, [self._source_folder, own_folder])]

        def work(_: Progress) -> str:
            return to_json(source_data(self._ops(run), timeline, folders))

        return self.jobs.result(("source", run), "Reading the script", work)

    def comparison(self, run: RunFiles, baseline: RunFiles) -> str:
        after, before = self.analysis(run), self.analysis(baseline, is_baseline=True)

        def work(_: Progress) -> str:
            commands = self._commands(run)
            return to_json(answers.comparison_data(commands, str(baseline.path), before, after))

        return self.jobs.result(("comparison", run, baseline), "Comparing", work, lane="baseline")

    def plan(self, run: RunFiles) -> str:
        analysis = self.analysis(run)

        def work(on_progress: Progress) -> str:
            plan = self._ops(run).plan(analysis, on_progress=on_progress)
            return to_json(answers.plan_data(self._commands(run), plan))

        return self.jobs.result(("plan", run), "Trying changes to every op", work, lane="plan")

    def op(self, run: RunFiles, op: npe.OpResult, changes: Sequence[npe.Change]) -> str:
        def work(on_progress: Progress) -> str:
            simulated = self._simulate(run, op, changes, _part_of(on_progress, 0, 0.5))
            rest = _part_of(on_progress, 0.5, 0.5)
            return to_json(answers.op_data(self._commands(run), op, changes, simulated, rest))

        key = ("op", run, op.files[0], whatif_flags(changes))
        return self.jobs.result(key, f"Simulating {op_label(op)}", work)

    def advice(self, run: RunFiles, op: npe.OpResult, changes: Sequence[npe.Change]) -> str:
        def work(on_progress: Progress) -> str:
            simulated = self._simulate(run, op, changes, _part_of(on_progress, 0, 0.1))
            # On one thread, since each further one would hold another copy of the op.
            findings = simulated.findings(jobs=1, on_progress=_part_of(on_progress, 0.1, 0.9))
            if op.report_rows and not changes:
                views.cover_miss(replace(op, findings=findings))
            return to_json(
                answers.advice_data(self._commands(run), op, changes, simulated, findings)
            )

        key = ("advice", run, op.files[0], whatif_flags(changes))
        return self.jobs.result(key, "Trying changes", work, lane="advice")

    def pipeline(
        self, run: RunFiles, op: npe.OpResult, changes: Sequence[npe.Change], view: PipelineView
    ) -> str:
        def work(on_progress: Progress) -> str:
            return self._simulate(run, op, changes, on_progress).page_data(pipeline=view)

        key = ("pipeline", run, op.files[0], whatif_flags(changes), repr(view))
        return self.jobs.result(key, "Loading the detail", work)

    def _timeline(self, run: RunFiles) -> Timeline:
        analysis = self.analysis(run)
        return self.jobs.result(
            ("timeline", run),
            "Ordering the calls",
            lambda _: Timeline(self._ops(run), analysis),
            size_bytes=lambda made: TIMED_CALL_BYTES * sum(len(one.calls) for one in made.lanes),
        )

    def _commands(self, run: RunFiles) -> answers.Commands:
        return answers.Commands(run.path, self._reading)

    def _ops(self, run: RunFiles) -> npe.OpSet:
        with self._lock:
            if self._loaded is None or self._loaded[0] != run:
                self._loaded = self._simulated = None
                self._loaded = run, npe.OpSet(run.path, **self._options)
            return self._loaded[1]

    def _simulate(
        self, run: RunFiles, op: npe.OpResult, changes: Sequence[npe.Change], on_progress: Progress
    ) -> npe.Run:
        key = (run, op.files[0], whatif_flags(changes))
        latest, self._simulated = self._simulated, None
        if latest is None or latest[0] != key:
            del latest  # Its memory is needed for the next.
            ops = self._ops(run)
            program = ops.program(op, _part_of(on_progress, 0, 0.5))
            simulated = npe.simulate(
                ops.changed(op, *changes) if changes else program,
                model=self._options["model"],
                on_progress=_part_of(on_progress, 0.5, 0.5),
            )
            latest = key, simulated
        self._simulated = latest
        return latest[1]
