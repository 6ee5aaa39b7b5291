"""What to change first in a run, and what the whole run would gain."""

import itertools
import math
from dataclasses import dataclass, field, replace
from typing import Any

from .._core import register_dataclass
from .._results.result_parts import OpError, OpWarning
from .._results.run_total import WHOLE_RUN, RunTotal
from .._support.errors import InputError
from .._support.html import html_records
from .._values.change import Change

PLAN_VERSION = 1
_UNSAVED = ("run", "l1_uses")


@dataclass(frozen=True)
class PlannedOp:
    """One edit: equal ops, or the calls of one source line, and their best changes.

    Times are of all the calls. They start from the measurement, but for a traced op's, which is
    predicted without the profiler.
    """

    name: str
    id: int | None  # The longest one's.
    ids: list[int | None]
    files: list[str]  # The first of each op's.
    calls: int
    time_ns: float
    gain_ns: float  # After `conversion_ns` is paid.
    conversion_ns: float  # Moving tensors to and from the layouts of the ops around it.
    running_total_ns: float  # The run's time with this entry and all above it.
    speedup: float  # Of the op alone.
    speedup_range: list[float]
    steps: list[str]  # The changes in words.
    changes: list[Change]
    measured_ns: float | None = None
    cautions: list[str] = field(default_factory=list)
    # The rest is only of ttnn calls.
    label: str | None = None  # Its function and its shapes.
    source: str | None = None
    code: str | None = None  # In ttnn's Python, with the changed arguments marked.
    caller: str | None = None  # Where `source` is in a helper that makes other calls too.
    replaces: list[str] = field(default_factory=list)  # The script's own code.
    is_inferred: bool = False  # A report only suggests where one of its inputs comes from.
    added_gaps_ns: float = 0  # Within `gain_ns`. Negative if it launches fewer ops.
    # Each device op that it is about, by what that is and with what it becomes.
    device_ops: list[dict[str, Any]] = field(default_factory=list)
    edits: list[dict[str, Any]] = field(default_factory=list)  # For a running script.

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "changes": [change.to_dict() for change in self.changes],
            "flags": " --then ".join(change.flags for change in self.changes),
        }


def _checked(value: Any, kind: Any, key: str) -> Any:
    """A field of a saved plan. Other programs may have written its whole numbers as 3.0."""
    is_whole = kind in (int, int | None)
    is_optional = kind in (int | None, float | None)
    if not (is_whole or is_optional or kind is float) or (value is None and is_optional):
        return value
    if not isinstance(value, int | float) or not math.isfinite(value) or (is_whole and value % 1):
        raise InputError(
            f"a plan's `{key}` must be a {'whole ' * is_whole}number, not {value!r:.40}"
        )
    return int(value) if is_whole else value


def with_running_totals(entries: list[PlannedOp], total_ns: float) -> list[PlannedOp]:
    gains_ns = itertools.accumulate(entry.gain_ns if entry.changes else 0 for entry in entries)
    return [
        replace(entry, running_total_ns=total_ns - gain_ns)
        for entry, gain_ns in zip(entries, gains_ns, strict=True)
    ]


@dataclass(frozen=True)
class Rewrite:
    """A gain beyond the plan's, which needs the model to be written otherwise."""

    kind: str  # "fold", "attention" or "heads".
    text: str
    sources: list[str]
    gain_ns: float


@dataclass(frozen=True)
class Handover:
    """Tensors between the calls of two entries, and what they add if only one of those is taken."""

    producer: int | None  # An index into `Plan.ops`.
    consumer: int | None
    producer_only_ns: float
    consumer_only_ns: float


@dataclass(frozen=True)
class L1Use:
    """What something takes of one core's L1, without and with the entry that decides it."""

    label: str
    kind: str  # "tensor", "copy" for a conversion's, or "buffers" for a call's own.
    source: str | None
    first_call: int  # An index into `Plan.run.calls`.
    last_call: int
    entry: int | None
    bytes: int
    planned_bytes: int


for _class in (Rewrite, Handover, L1Use):
    register_dataclass(_class)


@dataclass(frozen=True)
class Plan:
    """The ops that can gain, by falling gain. `npe.whatif(path, plan)` applies it."""

    total_ns: float
    ops: list[PlannedOp]
    unmodelled_ns: float  # Within the total: a report's rows that have no model or no trace.
    gaps_ns: float | None  # Within the total: between ops.
    chips: int = 1  # They run side by side.
    searched: int = 0  # Groups of equal ops, the longest first.
    groups: int = 0
    not_understood: int = 0  # Groups whose time the simulation does not explain.
    is_selection: bool = False  # Filters left some of the run's ops out.
    is_traced: bool = False  # Then every op runs without the profiler's cost.
    warnings: list[OpWarning] = field(default_factory=list)
    errors: list[OpError] = field(default_factory=list)
    taken: str = WHOLE_RUN  # Which part of the run.
    gaps_are_modelled: bool = False
    findings: list[Rewrite] = field(default_factory=list)
    is_measured: bool = False  # Its times start from measured ones.
    is_for_another_chip: bool = False  # Then `unmodelled_ns` is what could not move there.
    is_alone: bool = False  # Of ops by themselves, whose tensors lie wherever they want them.
    # Of a core, for tensors and circular buffers: the most that the plan takes, and what it may.
    peak_l1_bytes: int | None = None
    l1_bytes: int | None = None
    handovers: list[Handover] = field(default_factory=list)
    # These two are not saved.
    run: RunTotal | None = field(default=None, compare=False, repr=False)
    l1_uses: list[L1Use] = field(default_factory=list, compare=False, repr=False)

    def _is_taken(self, entry: int | None) -> bool:
        return entry is not None and 0 <= entry < len(self.ops) and bool(self.ops[entry].changes)

    @property
    def handovers_ns(self) -> float:
        """The conversions that skipped entries cause."""
        return sum(
            one.producer_only_ns if self._is_taken(one.producer) else one.consumer_only_ns
            for one in self.handovers
            if self._is_taken(one.producer) != self._is_taken(one.consumer)
        )

    @property
    def planned_gaps_ns(self) -> float:
        """A plan that launches fewer or more ops changes the gaps too."""
        return (self.gaps_ns or 0) + sum(op.added_gaps_ns for op in self.ops if op.changes)

    @property
    def planned_ns(self) -> float:
        gain_ns = sum(op.gain_ns for op in self.ops if op.changes)
        return self.total_ns - gain_ns + self.handovers_ns

    def without(self, *entries: int) -> "Plan":
        """The plan with those entries skipped. They index `ops`, so they count from 0."""
        if strangers := set(entries) - set(range(len(self.ops))):
            raise InputError(
                f"the plan's entries have the indices 0 to {len(self.ops) - 1}, "
                f"and not {strangers.pop()!r}"
            )
        ops = [replace(op, changes=[]) if i in entries else op for i, op in enumerate(self.ops)]
        plan = replace(self, ops=with_running_totals(ops, self.total_ns))
        return replace(plan, peak_l1_bytes=max(plan.l1_by_call(), default=None))

    def l1_by_call(self) -> list[int]:
        """The bytes of a core's L1 that each of the run's calls needs with the plan."""
        steps = [0] * (len(self.run.calls) + 1 if self.run and self.l1_uses else 0)
        for use in self.l1_uses if steps else ():
            size = use.planned_bytes if self._is_taken(use.entry) else use.bytes
            steps[use.first_call] += size
            steps[use.last_call + 1] -= size
        return list(itertools.accumulate(steps[:-1]))

    def to_dict(self) -> dict[str, Any]:
        """The document that `npe plan --json` writes."""
        return {
            "format": "npe-plan",
            "schema_version": PLAN_VERSION,
            "total_ns": self.total_ns,
            "planned_ns": self.planned_ns,
            **{name: value for name, value in vars(self).items() if name not in _UNSAVED},
            "handovers": [vars(handover) for handover in self.handovers],
            "findings": [vars(finding) for finding in self.findings],
            "ops": [op.to_dict() for op in self.ops],
            "warnings": [vars(warning) for warning in self.warnings],
            "errors": [vars(error) for error in self.errors],
        }

    @classmethod
    def from_dict(cls, document: dict[str, Any]) -> "Plan":
        def build(kind: type[Any], fields: dict[str, Any], **parts: Any) -> Any:
            known = fields.keys() & kind.__dataclass_fields__.keys()
            types = {name: kind.__dataclass_fields__[name].type for name in known}
            return kind(
                **{name: _checked(fields[name], types[name], name) for name in known} | parts
            )

        plan: Plan = build(
            cls,
            document,
            ops=[
                build(PlannedOp, op, changes=[*map(Change.from_dict, op["changes"])])
                for op in document["ops"]
            ],
            findings=[build(Rewrite, one) for one in document.get("findings", [])],
            handovers=[build(Handover, one) for one in document.get("handovers", [])],
            run=None,
            l1_uses=[],
            warnings=[build(OpWarning, one) for one in document["warnings"]],
            errors=[build(OpError, one) for one in document["errors"]],
        )
        return plan

    def _repr_html_(self) -> str:
        totals = ("total_ns", "planned_ns", "unmodelled_ns", "gaps_ns")
        columns = "name source calls time_ns gain_ns conversion_ns running_total_ns speedup steps"
        document = self.to_dict()
        return html_records([document], totals) + html_records(document["ops"], columns.split())
