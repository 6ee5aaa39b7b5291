"""The ops under a path, each read once however many questions are asked of it."""

import functools
import math
import os
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeVar, cast

from . import _core
from ._batch import attempt, map_ops
from ._change import CALL_FIELDS, Change, checked
from ._core import FrozenProgram, Run
from ._errors import InputError
from ._longest import Longest
from ._noc_columns import TIMESTEP_CYCLES
from ._ops_report import GAP_NS, KERNEL_NS, OpsReport, report_to_model
from ._overlap import warn_of_overlaps
from ._pipeline import apply, simulate
from ._report_join import ReportJoin
from ._result_parts import OpError, OpWarning
from ._results import Analysis, OpResult
from ._run_times import RunTimes
from ._selection import checked_filters, listed, none_selected, select
from ._types import Model, PathLike, Progress, Replay, part_of

if TYPE_CHECKING:
    from ._plan import Plan
    from ._report_ops import ReportedOp, ReportOps

Item = TypeVar("Item")
ChangesByFile = dict[str | None, list[Change]]  # None stands for every other op.

# Kept ops take about 200 bytes a transfer, and each has counters worth this many more.
MOST_KEPT_TRANSFERS = 1_500_000
TRANSFERS_PER_OP = 500


class OpSet:
    """The selected ops of a file, a folder, a report or a run. Takes the options of `analyze`.

    With `keep`, the longest ops stay loaded with their baselines, up to about 300 MB, so that
    further analyses and what-ifs neither read nor simulate them again.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        device: PathLike | None = None,
        ops_csv: PathLike | None = None,
        names: Collection[str] = (),
        ids: Collection[int] = (),
        chips: Collection[int] = (),
        execution: int | None = None,
        model: Model = "fast",
        replay: Replay = "closed",
        jobs: int | None = None,
        saturated_bytes: int | None = None,
        kernel_costs: PathLike | None = None,
        keep: bool = True,
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"expected a path, not a {type(path).__name__}")
        names, ids, chips = checked_filters(names, ids, chips)
        self.path = path
        self._model, self._replay, self._jobs = model, replay, jobs
        _core.check_options(model, replay)
        self._device = device = _core.Device(device) if device else None
        self._of_report: ReportOps | None = None
        self._reported: dict[str, ReportedOp] = {}  # By the name of its file and line.
        if report := report_to_model(path):
            self._of_report = _read_ops(OpsReport(report), device, execution)
            device, folder = self._of_report.device, report.parent
            if not self._of_report.ops:
                raise InputError(f"no op of {report} runs {execution} times")
            listing = [self._of_report.files_of(op) for op in self._of_report.ops]
            self._reported = {
                f.files[0].name: op for f, op in zip(listing, self._of_report.ops, strict=True)
            }
        else:
            folder, listing = _core.find_ops(path, False)
        nth = None if self._of_report else execution  # A report has chosen among its rows.
        loaded = self._of_report.report if self._of_report else None
        self._loader = _core.Loader(folder, device, saturated_bytes, None, kernel_costs)
        self._join = ReportJoin(path, ops_csv, listing, self._loader.arch, loaded)
        self._times = RunTimes(self._join, {file: op.rows for file, op in self._reported.items()})
        named = [
            op.narrowed(name, set()) if (name := self._join.name_of(op)) else op for op in listing
        ]

        def on_chips(ops: list[_core.OpFiles]) -> list[_core.OpFiles]:
            if not chips:
                return ops
            return [own for op in ops if (own := op.narrowed(None, set(chips))).files]

        self._ops = [*map(self._join.with_durations, on_chips(select(named, names, ids, nth)))]
        if not self._ops:
            raise none_selected(named)
        self._is_filtered = bool(names or ids or chips or execution)
        self._unnamed = sum(not op.name for op in named) if execution else 0
        # The run that a selection by name or id is part of.
        self._whole = on_chips(select(named, (), (), nth)) if names or ids else self._ops
        self._selected = self._ops
        self._unmodelled = [
            op for op in map(self._reported_op, self._ops) if op and not op.document
        ]
        self._ops = [f for f in self._ops if not (op := self._reported_op(f)) or op.document]
        self._index_of_file = {op.files[0].name: index for index, op in enumerate(self._ops)}
        self._kernel_costs = kernel_costs
        self._kept = Longest[FrozenProgram](MOST_KEPT_TRANSFERS) if keep else None
        self._for_workers: dict[str, Any] = {
            "path": os.path.abspath(path),
            "ops_csv": ops_csv and os.path.abspath(ops_csv),
            **{"device": self._device, "names": names, "ids": ids, "chips": chips},
            **{"execution": execution, "model": model, "replay": replay},
            **{"saturated_bytes": saturated_bytes, "keep": False},
            "kernel_costs": kernel_costs and os.path.abspath(kernel_costs),
        }

    def __len__(self) -> int:
        return len(self._ops)

    def host_times_ns(self) -> Counter[str]:
        """By op name, from the whole ops report. Empty without one."""
        return Counter() if self._join.report is None else self._join.report.host_times_ns()

    def device_time_ns(self) -> float | None:
        """The busiest chip's, from the whole ops report. None without one."""
        report = self._join.report
        by_chip = report.rows_by_chip().values() if report else ()
        return (
            max((self._join.required().sum_ns(KERNEL_NS, rows) or 0 for rows in by_chip), default=0)
            or None
        )

    def program(self, op: OpResult | int = 0, on_progress: Progress | None = None) -> FrozenProgram:
        """One op, by its position or by its result."""
        index = self._index(op)
        program = self._load(index, True, self._jobs, on_progress)
        if self._kept:
            size = op.transfer_count if isinstance(op, OpResult) else 0
            self._kept.offer(index, program, math.inf, size + TRANSFERS_PER_OP)
        return program

    def run(self, op: OpResult | int = 0, *changes: Change) -> Run:
        """One op's simulation, with the changes."""
        return simulate(self.changed(op, *changes), model=self._model, jobs=self._jobs)

    def changed(self, op: OpResult | int = 0, *changes: Change) -> FrozenProgram:
        """One op with the changes. For those of tensors, a traced op gives way to its model."""
        return apply(self._model_for(self._index(op), changes) or self.program(op), *changes)

    def map(
        self,
        function: Callable[[OpResult, Run], Item],
        ops: Sequence[OpResult],
        changes: Sequence[Change] = (),
        on_progress: Progress | None = None,
    ) -> list[Item]:
        """Calls `function` with each op and its run, on threads. The first error is raised."""

        def work(turn: int, program: FrozenProgram, jobs: int, progress: Progress) -> Item:
            changed = apply(self._model_for(self._index(ops[turn]), changes) or program, *changes)
            run = simulate(changed, model=self._model, jobs=jobs, on_progress=progress)
            return function(ops[turn], run)

        return self._each_program(work, ops, on_progress, keep_details=True)

    def _each_program(
        self,
        work: Callable[[int, FrozenProgram, int, Progress], Item],
        ops: Sequence[OpResult],
        on_progress: Progress | None,
        keep_details: bool = False,
    ) -> list[Item]:
        indices = [self._index(op) for op in ops]

        def loaded_work(turn: int, jobs: int, progress: Progress) -> Item:
            return work(
                turn, self._load(indices[turn], keep_details, jobs, progress), jobs, progress
            )

        results = map_ops([self._ops[i] for i in indices], loaded_work, self._jobs, on_progress)
        for result in results:
            if isinstance(result, OpError):
                raise InputError(result.message)
        return [result for result in results if not isinstance(result, OpError)]

    def plan(
        self,
        analysis: Analysis | None = None,
        *,
        most_ops: int | None = None,
        lower_precision: bool = False,
        on_progress: Progress | None = None,
    ) -> "Plan":
        """As `npe.plan`. `analysis` is that of these ops without changes, if it is at hand."""
        from ._planner import Planner, in_whole_run

        if most_ops is not None and most_ops < 1:
            raise InputError(f"most_ops is at least 1, not {most_ops}")
        if analysis is None:
            first_part = part_of(on_progress, 0, 0.1)
            analysis = self.analyze(keep_transfers=False, most_links=0, on_progress=first_part)
        if any(op.baseline_cycles is not None for op in analysis.ops):
            raise InputError("a plan starts from an analysis without changes")
        own = self._of_report.report if self._of_report else None
        planner = Planner(self._each_program, self._model, self._kernel_costs, own, lower_precision)
        plan = planner.plan(analysis, most_ops, part_of(on_progress, 0.1, 0.9))
        untraced = [] if self._is_filtered else self._times.other_rows(self._selected)
        rows = self._times.rows_of(self._selected)
        untraced_ns = self._times.time_ns(KERNEL_NS, untraced) or 0
        gaps_ns = self._times.time_ns(GAP_NS, rows + untraced)
        plan = replace(plan, chips=self._times.chips_summed(rows), is_selection=self._is_filtered)
        return in_whole_run(plan, untraced_ns, gaps_ns)

    def other_time_ns(self, on_progress: Progress | None = None) -> float:
        """The device time of the run's ops that `names` or `ids` leave out, or that have no trace.

        It is the report's, where there is one. Otherwise those ops are analysed now.
        """
        selected = {op.files[0].name for op in self._selected}
        others = [op for op in self._whole if op.files[0].name not in selected]
        is_part = self._for_workers["execution"] or self._for_workers["chips"]
        rows = [] if is_part else self._times.other_rows(self._whole)
        files = set()
        for op in others:
            if self._times.time_ns(KERNEL_NS, own := self._times.rows_of([op])):
                rows += own
            else:
                files.add(op.files[0].name)
        time_ns = self._times.time_ns(KERNEL_NS, rows) or 0
        if files:
            everything: dict[str, Any] = {"names": (), "ids": (), "jobs": self._jobs}
            rest = OpSet(**self._for_workers | everything)
            rest._keep_only(files)
            analysis = rest.analyze(keep_transfers=False, most_links=0, on_progress=on_progress)
            time_ns += 1000 * analysis.totals_us()[0]
        return time_ns

    def _keep_only(self, files: Collection[str]) -> None:
        self._ops = [op for op in self._ops if op.files[0].name in files]
        self._unmodelled = []
        self._index_of_file = {op.files[0].name: index for index, op in enumerate(self._ops)}

    def analyze(
        self,
        changes: "Sequence[Change] | Plan" = (),
        *,
        findings: bool | int = False,
        keep_transfers: bool = True,
        most_links: int | None = None,
        compact: bool = False,
        timeline_dir: PathLike | None = None,
        compress_timelines: bool = False,
        filled_csv: PathLike | None = None,
        scheduler: str | None = None,
        on_progress: Progress | None = None,
    ) -> Analysis:
        """As `npe.analyze`."""
        if scheduler is not None and timeline_dir is not None:
            raise InputError(
                "timelines are written on this machine; ask for them without a scheduler"
            )
        if filled_csv is not None:
            self._join.required()
        count = len(self) if findings is True else min(int(findings), len(self))
        wanted: dict[str, Any] = {
            "changes": self._changes_by_file(changes),
            "keep_transfers": keep_transfers,
            "most_links": most_links,
            "compact": compact,
            "with_findings": count == len(self),
            "with_loads": filled_csv is not None,
        }
        longest = Longest[Run](count) if 0 < count < len(self) else None
        first_half = part_of(on_progress, 0, 0.5) if longest else on_progress
        if scheduler is None:
            folder = None
            if timeline_dir is not None:
                options = {"compress": compress_timelines}
                folder = _core.TimelineFolder(timeline_dir, self._ops, options)
            work = functools.partial(self._analyze_op, timelines=folder, longest=longest, **wanted)
            done = map_ops(self._ops, work, self._jobs, first_half)
            if folder:
                folder.write_manifest()
        else:
            from ._tasks import run_tasks

            task = functools.partial(_analyze_on_worker, self._for_workers, wanted)
            done = run_tasks(task, range(len(self)), scheduler=scheduler, on_progress=first_half)

        analysed = [one for one in done if not isinstance(one, OpError)]
        analysis = Analysis(
            [self._with_times(op) for op, _ in analysed],
            [one for one in done if isinstance(one, OpError)],
            [self._of_report.unmodelled(op) for op in self._unmodelled]
            if self._of_report
            else None,
        )
        warn_of_overlaps(analysis.ops)
        if self._unnamed > 1 and analysis.ops:
            message = (
                f"{self._unnamed} ops have no name, so --execution takes them for runs of one op "
                "and keeps only one. `npe capture` records names"
            )
            analysis.ops[0].warnings.append(OpWarning("ops-unnamed", message))
        if longest:
            for turn, op in enumerate(analysis.longest(count)):
                run = longest.items.get(self._index(op)) or self.run(
                    op, *_own(wanted["changes"], op.files[0])
                )
                progress = part_of(on_progress, 0.5 + turn / count / 2, 1 / count / 2)
                op.findings = run.findings(jobs=self._jobs, on_progress=progress)
        if filled_csv is not None:
            self._join.write_filled_copy(analysed, filled_csv)
        return analysis

    def _changes_by_file(self, changes: "Sequence[Change] | Plan") -> ChangesByFile:
        if isinstance(changes, str | os.PathLike):
            raise InputError(
                "give changes or a plan, not a path; npe.Plan.from_dict takes its JSON"
            )
        if not hasattr(changes, "planned_ns"):
            return {None: [checked(change) for change in listed(changes)]}
        plan = cast("Plan", changes)
        by_file: ChangesByFile = {
            file: [*map(checked, op.changes)] for op in plan.ops for file in op.files
        }
        if by_file and by_file.keys().isdisjoint(op.files[0].name for op in self._whole):
            raise InputError(
                f"the plan is of another run: {self.path} has no {next(iter(by_file))}"
            )
        return {None: [Change(no_profiler=plan.is_traced)], **by_file}

    def _reported_op(self, files: _core.OpFiles) -> "ReportedOp | None":
        return self._reported.get(files.files[0].name)

    def _with_times(self, op: OpResult) -> OpResult:
        if self._of_report is not None:
            self._of_report.add_measurements(self._reported[op.files[0]], op)
            return op
        return self._join.with_times(op)

    def _model_for(self, index: int, changes: Sequence[Change]) -> FrozenProgram | None:
        """A trace shows no tensors, so changing them takes the model of the op's report row."""
        row = self._join.row_of(self._ops[index])
        if row is None or not any(
            name in change.to_dict() for change in changes for name in CALL_FIELDS
        ):
            return None
        device = self._device or self._load(index, False, 1, None).device
        op = next(op for op in _ops_of(self._join.required(), device).ops if row in op.rows)
        if op.document is None:
            raise InputError(f"its tensors cannot be changed, since {op.reason}")
        loader = _core.Loader("", device, None, None, self._kernel_costs)
        return loader.load_report_row(op.document, self._ops[index])

    def _index(self, op: OpResult | int) -> int:
        index = self._index_of_file.get("".join(op.files[:1])) if isinstance(op, OpResult) else op
        if not isinstance(index, Integral) or not 0 <= index < len(self):
            raise InputError(f"{op!r} is not among the {len(self)} ops of {self.path}")
        return int(index)

    def _load(
        self, index: int, keep_details: bool, jobs: int | None, on_progress: Progress | None
    ) -> FrozenProgram:
        kept = self._kept and self._kept.items.get(index)
        options = {"model": self._model, "keep_details": keep_details}
        if reported := self._reported_op(self._ops[index]):
            return kept or self._loader.load_report_row(reported.document, self._ops[index])
        return kept or self._loader.load(
            self._ops[index], self._replay, options, (jobs, on_progress)
        )

    def _analyze_op(
        self,
        index: int,
        jobs: int,
        on_progress: Progress,
        *,
        changes: ChangesByFile,
        keep_transfers: bool,
        most_links: int | None,
        compact: bool,
        with_findings: bool,
        with_loads: bool,
        timelines: _core.TimelineFolder | None = None,
        longest: Longest[Run] | None = None,
    ) -> tuple[OpResult, list[dict[str, Any]]]:
        details = keep_transfers or with_loads or timelines is not None
        own = _own(changes, self._ops[index].files[0].name)
        model = self._model_for(index, own)
        program = model or self._load(
            index, bool(self._kept) or (details and not own), jobs, on_progress
        )
        run = simulate(
            apply(program, *own),
            model=self._model,
            keep_details=details,
            jobs=jobs,
            on_progress=on_progress,
        )
        op = run.statistics(
            keep_transfers=keep_transfers,
            most_links=most_links,
            compact=compact,
            jobs=jobs,
            on_progress=on_progress,
        )
        if self._kept and not model:
            self._kept.offer(index, program, op.time_us, op.transfer_count + TRANSFERS_PER_OP)
        if longest:
            longest.offer(index, run, op.time_us)
        if with_findings:
            # Ops differ so much in length that threads shared out evenly would mostly stand idle.
            threads = 1 if self._jobs == 1 else max(2, jobs)
            op.findings = run.findings(jobs=threads, on_progress=on_progress)
        if timelines:
            op.timeline_file = timelines.write(index, run, on_progress)
        return op, _core.chip_loads(run, TIMESTEP_CYCLES, on_progress) if with_loads else []


def _read_ops(
    report: OpsReport, device: PathLike | None, execution: int | None = None
) -> "ReportOps":
    from ._report_ops import ReportOps  # Slow to import, and traces do without it.

    return ReportOps(report, device, execution)


_ops_of = functools.lru_cache(maxsize=1)(_read_ops)


def _analyze_on_worker(
    settings: dict[str, Any], wanted: dict[str, Any], index: int, on_progress: Progress
) -> tuple[OpResult, list[dict[str, Any]]] | OpError:
    ops = OpSet(**settings, jobs=1)
    work = functools.partial(ops._analyze_op, **wanted)
    return attempt(ops._ops[index], work, index, 1, on_progress)


def _own(changes: ChangesByFile, file: str) -> list[Change]:
    return changes.get(file, changes[None])
