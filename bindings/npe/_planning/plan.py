"""What to change first in a run, and what the whole run would gain."""

from dataclasses import dataclass, field
from typing import Any

from .._results.result_parts import OpError, OpWarning
from .._results.run_total import WHOLE_RUN
from .._support.html import html_records
from .._values.change import Change

PLAN_VERSION = 1


@dataclass(frozen=True)
class PlannedOp:
    """Equal ops, and their best changes. Times are of all the calls, without the profiler."""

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
    cautions: list[str] = field(default_factory=list)  # The warnings that the changes bring.

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "changes": [change.to_dict() for change in self.changes],
            "flags": " --then ".join(change.flags for change in self.changes),
        }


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

    @property
    def planned_ns(self) -> float:
        return self.ops[-1].running_total_ns if self.ops else self.total_ns

    def to_dict(self) -> dict[str, Any]:
        """The document that `npe plan --json` writes."""
        return {
            "format": "npe-plan",
            "schema_version": PLAN_VERSION,
            "total_ns": self.total_ns,
            "planned_ns": self.planned_ns,
            **vars(self),
            "ops": [op.to_dict() for op in self.ops],
            "warnings": [vars(warning) for warning in self.warnings],
            "errors": [vars(error) for error in self.errors],
        }

    @classmethod
    def from_dict(cls, document: dict[str, Any]) -> "Plan":
        def build(kind: type[Any], fields: dict[str, Any], **parts: Any) -> Any:
            known = fields.keys() & kind.__dataclass_fields__.keys()
            return kind(**{name: fields[name] for name in known} | parts)

        plan: Plan = build(
            cls,
            document,
            ops=[
                build(PlannedOp, op, changes=[*map(Change.from_dict, op["changes"])])
                for op in document["ops"]
            ],
            warnings=[build(OpWarning, one) for one in document["warnings"]],
            errors=[build(OpError, one) for one in document["errors"]],
        )
        return plan

    def _repr_html_(self) -> str:
        totals = ("total_ns", "planned_ns", "unmodelled_ns", "gaps_ns")
        columns = "name id calls time_ns gain_ns conversion_ns running_total_ns speedup steps"
        document = self.to_dict()
        return html_records([document], totals) + html_records(document["ops"], columns.split())
