"""Plans a folder of files. It groups equal ops, and searches each group by itself."""

import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

from .. import _core
from .._core import FrozenProgram
from .._results.results import FAR_OFF, Analysis, OpResult
from .._support.errors import InputError
from .._support.types import Model, Progress, part_of
from .._values.change import Change
from .._values.pipeline import apply, simulate
from .call_entries import KnownOp, planned_op
from .plan import Plan, PlannedOp, with_running_totals
from .transfer_changes import TransferChanges, TransferSearch

Item = TypeVar("Item")
# Ops with the same traffic and times this near each other want the same changes.
ALIKE_RATIO = 1.1
# The shortest groups, which together take no more than this, could not change the total visibly.
UNSEARCHED_SHARE = 0.002
NO_PROFILER = Change(no_profiler=True)


class EachProgram(Protocol):
    """Calls `work` on threads, with each op's turn, its program, its threads and its progress."""

    def __call__(
        self,
        work: Callable[[int, FrozenProgram, int, Progress], Item],
        ops: Sequence[OpResult],
        on_progress: Progress | None,
        /,
    ) -> list[Item]: ...


@dataclass
class _Group:
    ops: list[OpResult]  # The longest first.
    chosen: TransferChanges = field(default_factory=TransferChanges)
    entry: PlannedOp | None = None  # Of an op file.

    @property
    def total_us(self) -> float:
        return sum(op.total_us for op in self.ops)

    @property
    def is_understood(self) -> bool:
        codes = {warning.code for warning in self.ops[0].warnings}
        return codes.isdisjoint([*FAR_OFF, "device-mismatch"])


def _equal_ops(analysis: Analysis) -> list[_Group]:
    """The longest group first."""
    groups: list[_Group] = []
    latest: dict[Hashable, _Group] = {}
    for op in sorted(analysis.ops, key=lambda op: -op.predicted_us):
        work = tuple((p.device, p.x, p.y, p.proc, p.transfers, p.bytes) for p in op.processors)
        codes = tuple(warning.code for warning in op.warnings)
        loads = tuple(
            round(noc.link_util_pct * op.predicted_cycles / (op.transfer_bytes or 1), 2)
            for noc in op.nocs
        )
        key = (op.name, hash(work), codes, loads) if op.l1_bytes is None else op.files[0]
        if key not in latest or latest[key].ops[0].predicted_us > ALIKE_RATIO * op.predicted_us:
            latest[key] = _Group([])
            groups.append(latest[key])
        latest[key].ops.append(op)
    return sorted(groups, key=lambda group: -group.total_us)


@dataclass(frozen=True)
class Planner:
    each_program: EachProgram
    model: Model
    options: dict[str, Any]  # Of the search on a ttnn op.

    def plan(self, analysis: Analysis, most_ops: int | None, on_progress: Progress | None) -> Plan:
        if (run := analysis.run) is None:
            raise InputError("that analysis was saved by an earlier release; analyse the run again")
        groups = _equal_ops(analysis)
        waited = [group for group in groups if any(op._weight for op in group.ops)]
        least_us = UNSEARCHED_SHARE * sum(group.total_us for group in waited)
        rests_us = list(itertools.accumulate(group.total_us for group in waited[::-1]))[::-1]
        searched = [g for g, rest in zip(waited, rests_us, strict=True) if rest > least_us][
            :most_ops
        ]
        understood = [group for group in searched if group.is_understood]
        before_ns = self._times_ns([(op, []) for op in analysis.ops], part_of(on_progress, 0, 0.1))
        self._search(understood, part_of(on_progress, 0.1, 0.8))

        changed = [group for group in understood if group.chosen.changes]
        work = [(op, group.chosen.changes) for group in changed for op in group.ops]
        after_ns = self._times_ns(work, part_of(on_progress, 0.9, 0.1))
        entries = [_entry(group, before_ns, after_ns) for group in changed]
        entries += [group.entry for group in understood if group.entry]
        kept_ns = run.untraced_ns + 1000 * sum(op.total_us for op in analysis.unmodelled or [])
        total_ns = kept_ns + sum(before_ns.values()) + run.gaps_ns
        return Plan(
            total_ns,
            with_running_totals(sorted(entries, key=lambda entry: -entry.gain_ns), total_ns),
            kept_ns,
            run.gaps_ns,
            run.chips,
            taken=run.taken,
            gaps_are_modelled=run.gaps_are_modelled,
            is_selection=run.is_selection,
            searched=len(searched),
            groups=len(groups),
            not_understood=len(searched) - len(understood),
            is_traced=any(map(_is_traced, analysis.ops)),
            warnings=list(
                {one.code: one for op in analysis.longest()[::-1] for one in op.warnings}.values()
            ),
            errors=analysis.errors,
            is_alone=any(group.entry for group in understood),
            run=run,
        )

    def _times_ns(
        self, work: list[tuple[OpResult, list[Change]]], on_progress: Progress | None
    ) -> dict[str, float]:
        """Of all an op's calls with its changes, by its file."""

        def time_ns(turn: int, program: FrozenProgram, _jobs: int, progress: Progress) -> float:
            op, changes = work[turn]
            changed = apply(program, *[NO_PROFILER] * _is_traced(op), *changes)
            run = simulate(
                changed, model=self.model, keep_details=False, jobs=1, on_progress=progress
            )
            return 1000 * op._all_calls_us(run.predicted_cycles / op.clock_ghz / 1000)

        ops = [op for op, _ in work]
        times = self.each_program(time_ns, ops, on_progress)
        return {op.files[0]: time for op, time in zip(ops, times, strict=True)}

    def _search(self, groups: list[_Group], on_progress: Progress | None) -> None:
        def search(turn: int, program: FrozenProgram, jobs: int, progress: Progress) -> None:
            group, first = groups[turn], groups[turn].ops[0]
            if not program.op:
                group.chosen = TransferSearch(self.model, jobs, progress).best(
                    program, first.findings
                )
                return
            for entry in _core.plan_op(program, self.options, (jobs, progress)).entries:
                known = KnownOp(first.name, first.id, first.files[0], None, entry.before)
                group.entry = planned_op(replace(entry, name=first.name), [known])

        self.each_program(search, [group.ops[0] for group in groups], on_progress)


def _is_traced(op: OpResult) -> bool:
    return op.l1_bytes is None and op.measured_cycles is not None


def _entry(group: _Group, before_ns: dict[str, float], after_ns: dict[str, float]) -> PlannedOp:
    first, option = group.ops[0], group.chosen
    files = [op.files[0] for op in group.ops]
    time_ns, changed_ns = (sum(times[file] for file in files) for times in (before_ns, after_ns))
    speedup = time_ns / changed_ns
    return PlannedOp(
        first.name,
        first.id,
        [op.id for op in group.ops],
        files,
        sum(op.calls for op in group.ops),
        time_ns,
        time_ns - changed_ns,
        0,
        0,
        speedup,
        [end * speedup / option.speedup for end in option.speedup_range],
        option.steps,
        [NO_PROFILER] * _is_traced(first) + option.changes,
        1000 * sum(op.total_us for op in group.ops) if first.measured_cycles else None,
    )
