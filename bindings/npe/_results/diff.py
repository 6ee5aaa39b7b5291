"""Two runs, op by op."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from .._core import release_memory
from .._support.errors import InputError
from .._support.html import html_records
from .alignment import Marks, align
from .gate import Verdict, judge
from .result_parts import OpError, UnmodelledOp
from .results import Analysis, OpResult

Entry = OpResult | UnmodelledOp | OpError
TRACE_NAME = re.compile(r"noc_trace_dev\d+(?:_(.*))?_ID(\d+)(?:_traceID(\d+))?\.json", re.I | re.S)


@dataclass(frozen=True)
class OpDiff:
    """One op in two runs. A side is None if that run lacks the op, or has no result for it."""

    name: str
    execution: int
    a: OpResult | None
    b: OpResult | None
    _entries: tuple[Entry | None, Entry | None] | None = field(default=None, repr=False)

    @property
    def _sides(self) -> tuple[Entry | None, Entry | None]:
        return self._entries or (self.a, self.b)

    def _problems(self) -> list[str]:
        problems = []
        for side, entry, other in zip("AB", self._sides, self._sides[::-1], strict=True):
            if isinstance(entry, OpError):
                problems.append(f"in {side}, {entry.message}")
            elif isinstance(entry, UnmodelledOp) and not entry.kernel_ns and self._time_us(other):
                problems.append(f"in {side}, its rows have no duration")
            elif entry and entry.share and entry.share.unmeasured_calls:
                problems.append(f"in {side}, some of its rows have no duration")
        return problems

    @property
    def status(self) -> str:
        """paired, added in B, removed from it, or damaged in either run."""
        a, b = self._sides
        if self._problems():
            return "damaged"
        return "added" if a is None else "removed" if b is None else "paired"

    @property
    def basis(self) -> str:
        """Measured times if both sides have them, else predicted ones, or none without either."""
        if all(isinstance(one, UnmodelledOp) and not one.kernel_ns for one in self._sides if one):
            return "none"
        sides = [op for op in (self.a, self.b) if op]
        measured = all(
            op.measured_cycles is not None and op.baseline_cycles is None for op in sides
        )
        return "measured" if measured else "predicted"

    def _time_us(self, entry: Entry | None) -> float | None:
        if isinstance(entry, OpResult) and self.basis == "predicted":
            return entry._weight * entry.predicted_us
        if isinstance(entry, UnmodelledOp) and entry.kernel_ns is None:
            return None
        return entry.total_us if isinstance(entry, OpResult | UnmodelledOp) else None

    def row(self) -> dict[str, Any]:
        """Its times in us are of all the equal rows of a report, and its cycles of one."""
        row: dict[str, Any] = {"name": self.name, "execution": self.execution, "basis": self.basis}
        for side, op, entry in zip("ab", (self.a, self.b), self._sides, strict=True):
            row |= {
                f"{side}_cycles": getattr(op, f"{self.basis}_cycles", None),
                f"{side}_us": self._time_us(entry),
                f"{side}_bottleneck": op and op.bottleneck.kind,
                f"{side}_congestion_impact_pct": op and op.congestion_impact_pct,
                f"{side}_dram_util_pct": op and op.dram_util_pct,
                f"{side}_id": op and op.id,
                f"{side}_file": _file_of(entry),
                f"{side}_calls": getattr(entry, "calls", 1) if entry else 0,
            }
        a_us, b_us = row["a_us"], row["b_us"]
        problems = self._problems()
        return row | {
            # In time and not in cycles, since the two devices' clocks may differ.
            "speedup": a_us / b_us if a_us and b_us else None,
            "difference_us": None if problems else (b_us or 0) - (a_us or 0),
            "status": self.status,
            "problem": "; ".join(problems) or None,
        }


class Comparison(list[OpDiff]):
    """A list of every op of two runs, in their order."""

    def __init__(self, a: Analysis, b: Analysis) -> None:
        self.a, self.b = a, b

    def gate(self, fail_above_pct: float) -> Verdict:
        """Whether B is at most so much slower for its user than A."""
        total = self.total
        return judge(self.a, self.b, total["slowdown_pct"], total["damaged"], fail_above_pct)

    def rows(self) -> list[dict[str, Any]]:
        return [pair.row() for pair in self]

    @property
    def total(self) -> dict[str, Any]:
        """The time of each whole run, and how many ops have each status.

        The ratios leave a damaged op out of both runs, so that it cannot pass for a gain.
        """
        a_us = b_us = known_us = lost_us = 0.0
        for row in map(OpDiff.row, self):
            a_us += row["a_us"] or 0
            b_us += row["b_us"] or 0
            if not row["problem"]:
                known_us += row["a_us"] or 0
                lost_us += row["difference_us"]
        counts = Counter(pair.status for pair in self)
        return {
            "a_us": a_us,
            "b_us": b_us,
            "speedup": known_us / (known_us + lost_us) if known_us and known_us + lost_us else None,
            "slowdown_pct": 100 * lost_us / known_us if known_us else None,
            **{status: counts[status] for status in ("paired", "added", "removed", "damaged")},
        }

    def _repr_html_(self) -> str:
        rows = sorted(
            self.rows(), key=lambda row: (not row["problem"], -abs(row["difference_us"] or 0))
        )
        columns = "name execution status a_us b_us difference_us speedup problem"
        return html_records([self.total]) + html_records(rows, columns.split())


def _file_of(entry: Entry | None) -> str | None:
    if isinstance(entry, OpResult):
        return next(iter(entry.files), None)
    return entry.file if isinstance(entry, OpError) else None


def _place_of(entry: Entry) -> tuple[int, int, str]:
    """Sorts as the ops ran, which for a damaged one only its file's name tells."""
    file = _file_of(entry) or ""
    if trace := TRACE_NAME.fullmatch(file):
        return int(trace[3] or -1), int(trace[2]), file
    return -1, 0, file


def _in_order(analysis: Analysis) -> list[Entry]:
    if analysis.unmodelled is not None:
        rows: list[OpResult | UnmodelledOp] = [*analysis.ops, *analysis.unmodelled]
        rows = [op for op in rows if op.calls]  # Others ran on the host.
        return [*sorted(rows, key=lambda op: op.report_rows or []), *analysis.errors]
    entries: list[Entry] = [*(op for op in analysis.ops if op.calls), *analysis.errors]
    if analysis.errors:
        entries.sort(key=_place_of)
    if analysis.run and analysis.run.untraced_ns:
        entries.append(UnmodelledOp("ops with no trace", [0], "", analysis.run.untraced_ns))
    return entries


def _marks_of(entry: Entry) -> Marks:
    if isinstance(entry, UnmodelledOp) or (isinstance(entry, OpResult) and entry.facts):
        tensors = entry.facts and tuple(map(str, [*entry.facts.inputs, *entry.facts.outputs]))
        return Marks(entry.name, traffic=tensors, time_us=entry.total_us)
    if isinstance(entry, OpError):
        trace = TRACE_NAME.fullmatch(entry.file)
        return Marks(trace and trace[1], trace and _place_of(entry)[1])
    sizes = tuple((size.bytes, size.count) for size in entry._glance("transfer_sizes"))
    processors = entry._glance("processors")
    work = tuple((one.transfers, one.bytes) for one in processors if one.transfers)
    traffic = hash((sizes, work))
    ends = tuple((one.start, one.measured_end) for one in processors)
    recording = entry.measured_cycles and hash((traffic, entry.measured_cycles, ends))
    return Marks(entry.name, _place_of(entry)[1] or entry.id, traffic, recording, entry.time_us)


def diff(a: Analysis, b: Analysis) -> Comparison:
    """Aligns the ops by their order, names and traffic, since ids change from run to run.

    Two single ops pair up whatever their names.
    """
    if not isinstance(a, Analysis) or not isinstance(b, Analysis):
        raise InputError("diff compares what npe.analyze or npe.load_results returns")
    release_memory(len(b.ops))
    left, right = _in_order(a), _in_order(b)
    comparison = Comparison(a, b)
    if len(left) == len(right) == len(a.ops) == len(b.ops) == 1:
        name = " / ".join(dict.fromkeys([a.ops[0].name, b.ops[0].name]))
        comparison.append(OpDiff(name, 1, a.ops[0], b.ops[0]))
        return comparison
    marks = [[_marks_of(entry) for entry in side] for side in (left, right)]
    executions: Counter[str] = Counter()
    for i, j in align(*marks):
        sides = None if i is None else left[i], None if j is None else right[j]
        names = [side[k].name for side, k in zip(marks, (i, j), strict=True) if k is not None]
        name = next(filter(None, [*names, *map(_file_of, sides)]), "")
        executions[name] += 1
        op_a, op_b = (side if isinstance(side, OpResult) else None for side in sides)
        comparison.append(OpDiff(name, executions[name], op_a, op_b, sides))
    return comparison
