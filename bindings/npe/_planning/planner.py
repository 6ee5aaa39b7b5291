"""Makes a plan: groups equal ops, searches the longest groups, and adds up what they gain."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeVar

from .. import _core
from .._core import FrozenProgram
from .._results.results import FAR_OFF, Analysis, OpResult
from .._support.errors import InputError
from .._support.types import Model, PathLike, Progress, part_of
from .._values.change import Change
from .._values.flow import Call, RunTensor
from .._values.pipeline import apply, simulate
from .._values.ttnn_objects import Document
from .layout_chain import Feed, LayoutChain, Link, conversion, find_feeds
from .plan import Plan, PlannedOp
from .plan_options import NO_PROFILER, Option, Searcher

Item = TypeVar("Item")
# Ops with the same traffic and times this near each other want the same changes.
ALIKE_RATIO = 1.1
# A shorter group could not change the total visibly.
LEAST_SEARCHED_SHARE = 0.001
CAUTIONS = ("model-unchecked", "larger-device", "config-gives-wrong-values")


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
    call: Document | None = None
    options: list[Option] = field(default_factory=lambda: [Option()])
    chosen: Option = field(default_factory=Option)
    conversion_ns: float = 0

    @property
    def is_understood(self) -> bool:
        codes = {warning.code for warning in self.ops[0].warnings}
        return codes.isdisjoint([*FAR_OFF, "device-mismatch"])


def _equal_ops(analysis: Analysis) -> list[_Group]:
    """The longest group first. A report's equal rows are one op already."""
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
    return sorted(groups, key=lambda group: -sum(op.total_us for op in group.ops))


@dataclass(frozen=True)
class Planner:
    each_program: EachProgram
    model: Model
    kernel_costs: PathLike | None
    calls: Sequence[Call]  # If the ops are a report's rows.
    tensors: Sequence[RunTensor]
    lower_precision: bool

    def plan(self, analysis: Analysis, most_ops: int | None, on_progress: Progress | None) -> Plan:
        if (run := analysis.run) is None:
            raise InputError("that analysis was saved by an earlier release; analyse the run again")
        groups = _equal_ops(analysis)
        least_us = LEAST_SEARCHED_SHARE * sum(op.total_us for op in analysis.ops)
        waited = [group for group in groups if any(op._weight for op in group.ops)]
        searched = [g for g in waited if sum(op.total_us for op in g.ops) >= least_us][:most_ops]
        understood = [group for group in searched if group.is_understood]
        before_ns = self._times_ns([(op, []) for op in analysis.ops], part_of(on_progress, 0, 0.1))
        feeds = self._feeds(understood)
        self._search(understood, feeds, part_of(on_progress, 0.1, 0.8))
        self._choose(understood, feeds, before_ns)

        changed = [group for group in understood if group.chosen.changes]
        work = [(op, group.chosen.changes) for group in changed for op in group.ops]
        after_ns = self._times_ns(work, part_of(on_progress, 0.9, 0.1))
        entries = [_entry(group, before_ns, after_ns) for group in changed]
        entries.sort(key=lambda entry: -entry.gain_ns)
        kept_ns = run.untraced_ns + 1000 * sum(op.total_us for op in analysis.unmodelled or [])
        total_ns = kept_ns + sum(before_ns.values()) + run.gaps_ns
        gains_ns = itertools.accumulate(entry.gain_ns for entry in entries)
        return Plan(
            total_ns,
            [
                replace(entry, running_total_ns=total_ns - gain_ns)
                for entry, gain_ns in zip(entries, gains_ns, strict=True)
            ],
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

    def _feeds(self, groups: list[_Group]) -> Counter[Feed]:
        rows: dict[int | None, int] = {
            row: i for i, group in enumerate(groups) for row in group.ops[0].report_rows or []
        }
        feeds = find_feeds(self.calls, self.tensors, rows)
        # They were counted on every chip, and the chips run side by side.
        for feed, count in feeds.items():
            ends = [groups[index].ops[0] for index in (feed.producer, feed.consumer)]
            feeds[feed] = min(count * op.calls // len(op.report_rows or [0]) for op in ends)
        return +feeds

    def _search(
        self, groups: list[_Group], feeds: Counter[Feed], on_progress: Progress | None
    ) -> None:
        fed_input = {feed.consumer: feed.input for feed, _ in reversed(feeds.most_common())}

        def search(turn: int, program: FrozenProgram, jobs: int, progress: Progress) -> None:
            group, searcher = (
                groups[turn],
                Searcher(self.model, jobs, progress, self.lower_precision),
            )
            group.call = program.op
            if group.call:
                group.options = searcher.for_call(program, fed_input.get(turn, 0))
            else:
                group.options = [searcher.for_transfers(program, group.ops[0].findings)]

        self.each_program(search, [group.ops[0] for group in groups], on_progress)

    def _choose(
        self, groups: list[_Group], feeds: Counter[Feed], before_ns: dict[str, float]
    ) -> None:
        targets = functools.cache(lambda device: _core.Target(device, self.kernel_costs))

        def op_ns(document: Document) -> float:
            """With no model of the conversion, the layout cannot be judged."""
            try:
                op = _core.Op(document, targets(document["device"]))
            except InputError:
                return math.inf
            estimate = op.estimate([], self.model, None)
            return math.inf if estimate.refusal else float(estimate.time_ns)

        def link_of(group: _Group) -> Link:
            def conversion_ns(tensor: str, memory: Document) -> float:
                return op_ns(conversion(group.call or {}, tensor, memory))

            op = group.ops[0]
            return Link(op.calls, before_ns[op.files[0]], group.options, conversion_ns)

        chain = LayoutChain(dict(enumerate(map(link_of, groups))), feeds)
        for index, group in enumerate(groups):
            group.chosen, group.conversion_ns = chain.chosen[index], chain.conversion_ns(index)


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
        time_ns - changed_ns - group.conversion_ns,
        group.conversion_ns,
        0,
        speedup,
        [end * speedup / option.speedup for end in option.speedup_range],
        option.steps,
        [NO_PROFILER] * _is_traced(first) + option.changes,
        1000 * sum(op.total_us for op in group.ops) if first.measured_cycles else None,
        [one.message for one in option.warnings if one.code in CAUTIONS],
    )
