"""A whole run as one value, each of whose ops is read once however much is asked of it."""

import functools
import math
import os
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeVar, cast

from .. import _core
from .._core import FrozenProgram, Run
from .._ops.op import Op
from .._results.noc_columns import TIMESTEP_CYCLES, chip_figures, report_cells
from .._results.result_parts import OpError
from .._results.results import Analysis, OpResult
from .._results.run_total import RunTotal
from .._results.selection import checked_filters, listed
from .._support.errors import InputError
from .._support.longest import Longest
from .._support.types import Model, PathLike, Progress, Replay, part_of
from .._values.change import CALL_FIELDS, CHIP_FIELDS, Change, checked
from .._values.flow import Call, RunTensor
from .._values.pipeline import apply, simulate
from .batch import map_ops
from .estimates import estimator_on
from .filled_report import write_filled_copy
from .gain_ranges import cover_miss

if TYPE_CHECKING:
    from .._planning.applying import Applied
    from .._planning.call_entries import KnownOp
    from .._planning.plan import Plan

Item = TypeVar("Item")
Loads = list[dict[str, Any]]  # For each of an op's chips.
Analysed = tuple[dict[int, tuple[OpResult, Loads]], list[OpError]]

# Kept ops take about 200 bytes a transfer, and each has counters worth this many more.
MOST_KEPT_TRANSFERS = 1_500_000
TRANSFERS_PER_OP = 500


@dataclass(frozen=True)
class DistinctOp:
    """Calls that are analysed as one: equal rows of a report, or the chips of one traced op."""

    name: str
    id: int | None
    calls: list[int]  # Indices into `OpSet.calls`.
    op: Op | None  # Of a report's rows.


_core.register_dataclass(DistinctOp)


class OpSet:
    """A whole run, from a file, a folder or a report. Takes the options of `analyze`.

    Its `calls` and `tensors` are the whole run's, and its `ops` are the selected ones. With `keep`,
    the longest ops stay loaded with their baselines, up to about 300 MB, so that further analyses
    and what-ifs neither read nor simulate them again.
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
        start_signpost: str | None = None,
        end_signpost: str | None = None,
        ignore_signposts: bool = False,
        ttnn_release: str | None = None,
        position: int | None = None,
        model: Model = "fast",
        replay: Replay = "closed",
        jobs: int | None = None,
        saturated_bytes: int | None = None,
        kernel_costs: PathLike | None = None,
        keep: bool = True,
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"expected a path, not a {type(path).__name__}")
        self._filters = checked_filters(names, ids, chips, execution) | {
            "start_signpost": start_signpost,
            "end_signpost": end_signpost,
            "ignore_signposts": ignore_signposts,
        }
        _core.check_options(model, replay)
        self.path, self._ops_csv, self._kernel_costs = path, ops_csv, kernel_costs
        self._model, self._replay, self._jobs = model, replay, jobs
        self._set = self._whole = _core.OpSet(
            path,
            device or None,
            saturated_bytes,
            kernel_costs,
            ops_csv,
            ttnn_release,
            position,
            self._filters,
        )
        if self._filters["names"] or self._filters["ids"]:  # The run that such ops are part of.
            self._whole = self._set.selected(self._filters | {"names": (), "ids": ()})
        self._files = self._set.files()
        self._index_of_file = {op.files[0].name: index for index, op in enumerate(self._files)}
        self._kept = Longest[FrozenProgram](MOST_KEPT_TRANSFERS) if keep else None

    def __len__(self) -> int:
        return len(self._files)

    @property
    def is_modelled(self) -> bool:
        """Whether it is a graph or an ops report, whose ops are ttnn calls with models."""
        return self._set.is_report

    @functools.cached_property
    def calls(self) -> list[Call]:
        """In the order in which they ran."""
        return self._set.calls()

    @functools.cached_property
    def tensors(self) -> list[RunTensor]:
        """Those of the run's ops report. Traces show none."""
        return self._set.tensors()

    @functools.cached_property
    def ops(self) -> list[DistinctOp]:
        """Those that can be simulated."""
        return [replace(one, op=one.op and Op._of(one.op)) for one in self._set.ops()]

    def measured(self) -> Analysis | None:
        """An ops report's own times, with every op in `unmodelled`. It simulates nothing.

        None for other input, and for a report that measured nothing.
        """
        if not self._set.is_report:
            return None
        rows = self._set.as_measured()
        run, _ = rows.total([])
        return Analysis([], [], rows.unmodelled(), run) if run.measured_ns else None

    def host_times_ns(self) -> Counter[str]:
        """By op name, from the ops report. Empty without one."""
        taken = set(self._set.taken())
        others = [i for i, call in enumerate(self.calls) if call.id is not None and i not in taken]
        first = max((i for i in others if i < min(taken, default=0)), default=-1)
        end = min((i for i in others if i > max(taken, default=0)), default=len(self.calls))
        # An op on several chips has a row for each, with the same host time.
        launches = {
            (call.name, call.host_start or -i): call
            for i, call in enumerate(self.calls)
            if i in taken or (call.id is None and first < i < end)
        }
        times: Counter[str] = Counter()
        for call in launches.values():
            if call.host_ns is not None:
                times[call.name] += round(call.host_ns)
        return times

    def device_time_ns(self) -> float | None:
        """From the ops report, whichever ops `names` or `ids` select. None without a report."""
        return self._whole.total([])[0].measured_ns

    def other_time_ns(self, on_progress: Progress | None = None) -> float:
        """The device time of the run's ops that `names` or `ids` leave out.

        It is the report's, where there is one. Otherwise those ops are analysed now.
        """
        if self._whole is self._set:
            return 0
        unmeasured = [
            index
            for index, (op, files) in enumerate(
                zip(self._whole.ops(), self._whole.files(), strict=True)
            )
            if files.files[0].name not in self._index_of_file
            and not any(self.calls[call].kernel_ns for call in op.calls)
        ]
        wanted = self._wanted(most_links=0)
        done, _ = _analyse(self._whole.part(unmeasured, False), wanted, self._jobs, on_progress)
        analysis = Analysis([op for op, _ in done.values()], [])
        return self._set.total([])[0].other_ns + 1000 * analysis.totals_us()[0]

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
        return apply(self._model_for(op, changes) or self.program(op), *changes)

    def map(
        self,
        function: Callable[[OpResult, Run], Item],
        ops: Sequence[OpResult],
        changes: Sequence[Change] = (),
        on_progress: Progress | None = None,
    ) -> list[Item]:
        """Calls `function` with each op and its run, on threads. The first error is raised."""

        def work(turn: int, program: FrozenProgram, jobs: int, progress: Progress) -> Item:
            changed = apply(self._model_for(ops[turn], changes) or program, *changes)
            run = simulate(changed, model=self._model, jobs=jobs, on_progress=progress)
            return function(ops[turn], run)

        return self._each_program(work, ops, on_progress, keep_details=True)

    def plan(
        self,
        analysis: Analysis | None = None,
        *,
        most_ops: int | None = None,
        lower_precision: bool = False,
        reserve_l1: int = 0,
        chip: Change | None = None,
        scheduler: str | None = None,
        on_progress: Progress | None = None,
    ) -> "Plan":
        """As `npe.plan`. `analysis` is that of these ops without changes, if it is at hand."""
        from .._planning.call_entries import plan_of
        from .._planning.planner import Planner

        if most_ops is not None and most_ops < 1:
            raise InputError(f"most_ops is at least 1, not {most_ops}")
        if analysis and any(op.baseline_cycles is not None for op in analysis.ops):
            raise InputError("a plan starts from an analysis without changes")
        options: dict[str, Any] = {"model": self._model, "lower_precision": lower_precision}
        options["most_ops"] = most_ops
        options |= {"reserved_l1_bytes": reserve_l1, "chip": checked(chip or Change())}
        if chip and chip.to_dict().keys() - CHIP_FIELDS:
            raise InputError("a plan's chip is a change with only `to_device` and `constants`")
        is_elsewhere = bool(chip and chip.to_dict())
        if self._set.is_report:
            with estimator_on(scheduler, self._model) as estimate:
                found = _core.plan_run(self._set, options, estimate, (self._jobs, on_progress))
            return plan_of(found, self._known_ops(), is_elsewhere)
        if is_elsewhere:
            raise InputError("only a graph or an ops report can be planned for another chip")
        if analysis is None:
            analysis = self.analyze(
                keep_transfers=False,
                most_links=0,
                scheduler=scheduler,
                on_progress=part_of(on_progress, 0, 0.1),
            )
        planner = Planner(self._each_program, self._model, options)
        return planner.plan(analysis, most_ops, part_of(on_progress, 0.1, 0.9))

    def _known_ops(self) -> "list[KnownOp]":
        from .._planning.call_entries import KnownOp

        return [
            KnownOp(one.name, one.id, files.files[0].name, self.calls[one.calls[0]].source, one.op)
            for one, files in zip(self._set.ops(), self._files, strict=True)
        ]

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
        report = self._report() if filled_csv is not None else None
        count = len(self) if findings is True else min(int(findings), len(self))
        applied = self._applied(cast("Plan", changes)) if hasattr(changes, "planned_ns") else None
        wanted = self._wanted(
            **self._changes_of(changes, applied),
            keep_transfers=keep_transfers,
            most_links=most_links,
            compact=compact,
            findings=count == len(self),
            with_loads=report is not None and not self._set.is_report,
            timeline_dir=timeline_dir,
            compress_timelines=compress_timelines,
        )
        longest = Longest[Run](count) if 0 < count < len(self) else None
        first_half = part_of(on_progress, 0, 0.5) if longest else on_progress

        def keep(index: int, op: OpResult, run: Run) -> None:
            # A traced op's model must not take the place of its trace.
            if self._kept and (self._set.is_report or not _changes_call(wanted)):
                program = run.program.baseline or run.program
                self._kept.offer(index, program, op.time_us, op.transfer_count + TRANSFERS_PER_OP)
            if longest:
                longest.offer(index, run, op.time_us)

        if scheduler is None:
            kept = {"keep": True, "loaded": dict(self._kept.items)} if self._kept else {}
            done, errors = _analyse(self._set, wanted | kept, self._jobs, first_half, keep)
        else:
            done, errors = self._analyse_on_cluster(wanted, scheduler, first_half)
        unmodelled = self._set.unmodelled() if self._set.is_report else None
        analysis = Analysis([done[index][0] for index in sorted(done)], errors, unmodelled)
        analysis.run = self._total({index: op for index, (op, _) in done.items()})
        if applied:
            applied.add_conversions(analysis.run)

        for turn, op in enumerate(analysis.longest(count) if longest else []):
            own = wanted["changes_by_file"].get(op.files[0], wanted["changes"])
            run = longest and longest.items.get(self._index(op))
            program = run.program if run else self.changed(op, *own)
            progress = part_of(on_progress, 0.5 + turn / count / 2, 1 / count / 2)
            op.findings = _core.findings_of(program, self._model, (self._jobs, progress))
        for op in analysis.ops if self._set.is_report else ():
            cover_miss(op)
        if report and filled_csv is not None:
            write_filled_copy(report, self._noc_cells(done), filled_csv)
        return analysis

    def _total(self, ops: dict[int, OpResult]) -> RunTotal:
        """Also gives each op its share."""
        run, shares = self._set.total([_times_of(ops.get(index)) for index in range(len(self))])
        for index, op in ops.items():
            op.share = shares[index]
        return run

    def _wanted(self, **given: Any) -> dict[str, Any]:
        flags = "keep_transfers compact findings with_loads compress_timelines keep"
        return {
            **dict.fromkeys(flags.split(), False),
            **{"model": self._model, "replay": self._replay, "timeline_dir": None},
            **{"changes": [], "changes_by_file": {}, "ops_by_file": {}, "loaded": {}},
            **given,
        }

    def _applied(self, plan: "Plan") -> "Applied":
        from .._planning.applying import applied_to

        applied = applied_to(plan, self._known_ops())
        if applied.unmet and not applied.changes and self._whole is self._set:
            missing = applied.unmet[0].label or applied.unmet[0].files[0]
            raise InputError(f"the plan is of another run: {self.path} has no {missing}")
        return applied if self._whole is self._set else replace(applied, unmet=[])

    def _changes_of(
        self, changes: "Sequence[Change] | Plan", applied: "Applied | None"
    ) -> dict[str, Any]:
        if isinstance(changes, str | os.PathLike):
            raise InputError(
                "give changes or a plan, not a path; npe.Plan.from_dict takes its JSON"
            )
        if not applied:
            return {"changes": [checked(change) for change in listed(changes)]}
        others = [Change(no_profiler=cast("Plan", changes).is_traced)]
        return {"changes": others, "changes_by_file": applied.changes, "ops_by_file": applied.ops}

    def _analyse_on_cluster(
        self, wanted: dict[str, Any], scheduler: str, on_progress: Progress | None
    ) -> Analysed:
        """Each task has one op's calls and their changes, and nothing else of the run."""
        from .._support.tasks import run_tasks

        with_models = _changes_call(wanted)
        bundles = self._set.bundles((self._jobs, None))
        tasks: list[tuple[_core.OpSet, dict[str, Any]]] = []
        for indices in bundles:
            files = [self._files[index].files[0].name for index in indices]
            own = {
                key: {file: wanted[key][file] for file in files if file in wanted[key]}
                for key in ("changes_by_file", "ops_by_file")
            }
            tasks.append((self._set.part(indices, with_models), wanted | own))
        parts = run_tasks(_analyse_task, tasks, scheduler=scheduler, on_progress=on_progress)
        done = {
            indices[position]: result
            for indices, (results, _) in zip(bundles, parts, strict=True)
            for position, result in results.items()
        }
        return done, [error for _, errors in parts for error in errors]

    def _report(self) -> PathLike:
        is_file = self._set.is_report and os.path.isfile(self.path)
        if report := self.path if is_file else self._ops_csv or _core.find_report(self.path):
            return report
        raise InputError(f"no ops_perf_results report was found for {self.path}; name one")

    def _noc_cells(self, done: dict[int, tuple[OpResult, Loads]]) -> dict[int, dict[str, Any]]:
        cells = {}
        for index, (op, loads) in done.items():
            rows = {self.calls[i].chip: self.calls[i].report_row for i in self.ops[index].calls}
            for chip, load in zip(op.chips, loads, strict=False):
                if (row := rows.get(chip.device)) is not None:
                    cells[row] = report_cells(chip_figures(op, chip, load))
        return cells

    def _each_program(
        self,
        work: Callable[[int, FrozenProgram, int, Progress], Item],
        ops: Sequence[OpResult],
        on_progress: Progress | None,
        keep_details: bool = False,
    ) -> list[Item]:
        indices = [self._index(op) for op in ops]

        def loaded_work(turn: int, jobs: int, progress: Progress) -> Item:
            program = self._load(indices[turn], keep_details, jobs, progress)
            return work(turn, program, jobs, progress)

        results = map_ops([self._files[i] for i in indices], loaded_work, self._jobs, on_progress)
        for result in results:
            if isinstance(result, OpError):
                raise InputError(result.message)
        return [result for result in results if not isinstance(result, OpError)]

    def _model_for(self, op: OpResult | int, changes: Sequence[Change]) -> FrozenProgram | None:
        return self._set.model_for(self._index(op), [checked(change) for change in changes])

    def _index(self, op: OpResult | int) -> int:
        index = self._index_of_file.get("".join(op.files[:1])) if isinstance(op, OpResult) else op
        if not isinstance(index, Integral) or not 0 <= index < len(self):
            raise InputError(f"{op!r} is not among the {len(self)} ops of {self.path}")
        return int(index)

    def _load(
        self, index: int, keep_details: bool, jobs: int | None, on_progress: Progress | None
    ) -> FrozenProgram:
        options = {"model": self._model, "keep_details": keep_details}
        kept = self._kept and self._kept.items.get(index)
        return kept or self._set.program(index, self._replay, options, (jobs, on_progress))


def _times_of(op: OpResult | None) -> dict[str, Any]:
    is_traced = op and op.measured_cycles is not None and not op.report_rows
    clock_ghz = (op.baseline_clock_ghz or op.clock_ghz) if op else 1
    first_cycle = op._glance("chips")[0].first_timestamp if op and op.ran_beside else None
    chips = op._glance("chips") if op and is_traced and len(op.files) > 1 else []
    return {
        "traced_ns_by_chip": [(c.device, (c.measured_cycles or 0) / clock_ghz) for c in chips],
        "predicted_ns": op.predicted_cycles / op.clock_ghz if op else None,
        "traced_ns": (op.measured_cycles or 0) / clock_ghz if op and is_traced else None,
        "start_ns": first_cycle and first_cycle / clock_ghz,
    }


def _changes_call(wanted: dict[str, Any]) -> bool:
    lists = (wanted["changes"], *wanted["changes_by_file"].values())
    return any(name in one.to_dict() for own in lists for one in own for name in CALL_FIELDS)


def _analyse(
    ops: _core.OpSet,
    wanted: dict[str, Any],
    jobs: int | None,
    on_progress: Progress | None,
    on_run: Callable[[int, OpResult, Run], None] | None = None,
) -> Analysed:
    done = {}

    def take(index: int, op: OpResult, run: Run | None, progress: Progress) -> None:
        has_loads = run and wanted["with_loads"]
        done[index] = (
            op,
            _core.chip_loads(run, TIMESTEP_CYCLES, progress) if run and has_loads else [],
        )
        if run and on_run:
            on_run(index, op, run)

    errors = ops.analyze(wanted, take, (jobs, on_progress))
    if on_progress:
        on_progress(1.0)
    return done, errors


def _analyse_task(task: tuple[_core.OpSet, dict[str, Any]], on_progress: Progress) -> Analysed:
    return _analyse(*task, 1, on_progress)
