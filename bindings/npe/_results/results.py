"""An op's result, and a run's. C++ makes and serialises them."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, is_dataclass, replace
from typing import TYPE_CHECKING, Any, get_args

from .. import _core
from .._support.errors import InputError
from .._support.files import write_file
from .._support.html import html_records, html_table
from .._support.types import PathLike
from . import result_parts, run_total
from .result_parts import (
    Advice,
    Bottleneck,
    Chip,
    DelaySummary,
    DramChannel,
    EthernetLink,
    Findings,
    Link,
    NocUsage,
    OpError,
    OpFacts,
    OpWarning,
    Port,
    Processor,
    ReportTimes,
    SizeCount,
    UnmodelledOp,
    Zone,
)
from .run_total import SELECTED, WHOLE_RUN, RunShare, RunTotal
from .selection import checked_filters

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.figure import Figure, SubFigure
    from numpy.typing import NDArray

TRANSFER_FIELDS = (
    *("processor", "kind", "noc", "src_x", "src_y", "dst_x", "dst_y", "dst_device"),
    *("bytes", "start", "end", "delay_cycles"),
)
TRANSFER_KINDS = ("read", "write", "multicast", "send")

# An op with one of these warnings took a time that its simulation does not explain.
FAR_OFF = (
    *("prediction-far-off", "slower-than-model", "rows-differ"),
    *("events-lost", "processor-stops-early", "zero-bytes"),
)

_RUN_COLUMNS = ("taken", "chips", "measured_ns", "predicted_ns", "gaps_ns", "findings", "problems")

# What a compact result keeps packed, as in writers/packed_lists.cpp.
LISTS = {
    *("transfer_sizes", "nocs", "chips", "links", "nius", "dram_channels", "ethernet_links"),
    *("zones", "processors"),
}


@dataclass(repr=False)
class OpResult:
    """One op's simulated time and statistics."""

    name: str
    id: int | None
    metal_trace_id: int | None
    device: str
    clock_ghz: float
    grid_width: int
    grid_height: int
    model: str
    waits: str
    measured_cycles: int | None
    predicted_cycles: int
    congestion_free_cycles: int
    congestion_impact_pct: float | None
    simulated_cycles: int
    kept_cycles: int
    dram_util_pct: float | None
    bottleneck: Bottleneck
    transfer_count: int
    transfer_bytes: int
    transfer_sizes: list[SizeCount]
    transfer_delay: DelaySummary | None
    files: list[str]
    timeline_file: str | None
    warnings: list[OpWarning]
    nocs: list[NocUsage]
    baseline_cycles: int | None
    gain_is_lower_bound: bool | None
    findings: Findings | None
    chips: list[Chip]
    lists_all_links: bool
    links: list[Link]
    nius: list[Link]
    dram_channels: list[DramChannel]
    ethernet_links: list[EthernetLink]
    zones: list[Zone]
    processors: list[Processor]
    report: ReportTimes | None = None
    _transfers: bytes = field(default=b"", compare=False)
    baseline_clock_ghz: float | None = None
    speedup: float | None = None  # After a what-if: the time before it over the time after.
    unexplained_pct: float | None = None
    speedup_range: list[float] | None = None
    l1_bytes: int | None = None  # Only a ttnn op's model has this.
    tflops: float | None = None
    report_rows: list[int] | None = None
    facts: OpFacts | None = None  # Only a report's op has these.
    share: RunShare | None = field(default=None, compare=False)
    range_ns: list[float] | None = None  # From an op's held-out error, and multicasts' backoff.
    ran_beside: list[str] | None = None  # The ops that were simulated with it.
    alike_calls: int | None = field(default=None, compare=False)  # That share its simulation.

    def _with_packed_lists(self, packed: bytes) -> OpResult:
        self.__dict__ = {
            name: sys.intern(value) if isinstance(value, str) else value
            for name, value in vars(self).items()
            if name not in LISTS
        }
        vars(self)["_packed"] = packed
        return self

    def _unpack(self) -> dict[str, Any]:
        if packed := vars(self).get("_packed"):
            for name, items in _core.unpack_lists(packed, LISTS).items():
                vars(self).setdefault(name, items)
            vars(self).pop("_packed", None)
        return vars(self)

    def _glance(self, name: str) -> list[Any]:
        """One of the lists, leaving a compact result compact."""
        packed = vars(self).get("_packed")
        if not packed or name in vars(self):
            return list(getattr(self, name))
        return _core.unpack_lists(packed, {name})[name]

    def _json_line(self) -> str:
        packed = vars(self).get("_packed")
        if packed and LISTS.isdisjoint(vars(self)):
            return _core.json_line(dict.fromkeys(LISTS, ()) | vars(self), packed)
        return _core.json_line(self, b"")

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name in LISTS and name in self._unpack():
                return vars(self)[name]
            raise AttributeError(f"'OpResult' object has no attribute '{name}'")

    def __getstate__(self) -> dict[str, Any]:
        return self._unpack()

    def __repr__(self) -> str:
        return (
            f"<OpResult {self.name!r} on {self.device}: {self.predicted_cycles} cycles predicted, "
            f"bottleneck {self.bottleneck.kind}>"
        )

    @property
    def cycles(self) -> int:
        """The measured time, or the predicted one where nothing was measured or after a what-if."""
        if self.measured_cycles is None or self.baseline_cycles is not None:
            return self.predicted_cycles
        return self.measured_cycles

    @property
    def time_us(self) -> float:
        """`cycles` as a time."""
        return self.cycles / self.clock_ghz / 1000

    @property
    def calls(self) -> int:
        """How many launches it stands for. One launch may run on several chips."""
        return self.share.calls if self.share else len(self.report_rows or [0])

    @property
    def _weight(self) -> float:
        return self.share.weight if self.share else self.calls

    @property
    def _measured_total_us(self) -> float | None:
        if self.report_rows and self.share:
            all_ns = self.share.measured_ns
        elif self.report and self.report.all_rows_ns:
            all_ns = self.report.all_rows_ns
        elif self.measured_cycles is None:
            return None
        else:
            clock_ghz = self.baseline_clock_ghz or self.clock_ghz
            all_ns = self._weight * self.measured_cycles / clock_ghz
        return None if all_ns is None else all_ns / 1000

    @property
    def total_us(self) -> float:
        """`time_us` of all its calls, as far as the run's user waits for them."""
        measured_us = self._measured_total_us if self.baseline_cycles is None else None
        return self._weight * self.time_us if measured_us is None else measured_us

    @property
    def predicted_us(self) -> float:
        return self.predicted_cycles / self.clock_ghz / 1000

    @property
    def baseline_us(self) -> float | None:
        """After a what-if, the predicted time before it."""
        if self.baseline_cycles is None:
            return None
        return self.baseline_cycles / (self.baseline_clock_ghz or self.clock_ghz) / 1000

    def _all_calls_us(self, one_call_us: float) -> float:
        """In a run's total. Measured time that the simulation does not explain never changes."""
        measured_us = self._measured_total_us
        if not measured_us or not any(one.code in FAR_OFF for one in self.warnings):
            return self._weight * one_call_us
        unchanged_us = self._weight * (self.baseline_us or self.predicted_us)
        explained_us = min(measured_us, unchanged_us)
        return measured_us - explained_us * (1 - self._weight * one_call_us / (unchanged_us or 1))

    @property
    def error_pct(self) -> float | None:
        """By how much the prediction exceeds the measurement."""
        if not self.measured_cycles:
            return None
        unchanged = self.predicted_cycles if self.baseline_cycles is None else self.baseline_cycles
        return 100 * (unchanged - self.measured_cycles) / self.measured_cycles

    @property
    def transfers(self) -> NDArray[np.void]:
        """A structured array with a row for each transfer. `kind` indexes TRANSFER_KINDS."""
        import numpy as np

        if self.transfer_count and not self._transfers:
            raise InputError("this result holds no transfers; analyse with keep_transfers=True")
        return np.frombuffer(self._transfers, dtype=[(name, np.int64) for name in TRANSFER_FIELDS])

    def _mapped_chip(self, device: int | None) -> int:
        if not self.lists_all_links:
            raise InputError("this result lists only its busiest links; save it with --all-links")
        chips = [chip.device for chip in self.chips] or [0]
        if device is not None and device not in chips:
            raise InputError(
                f"the op has no chip {device}; it runs on {', '.join(map(str, chips))}"
            )
        return chips[0] if device is None else device

    def link_util(self, noc: int, port: Port, device: int | None = None) -> NDArray[np.float64]:
        """Utilisation in percent as `[y, x]`, on one chip (by default the op's first)."""
        import numpy as np

        chip = self._mapped_chip(device)
        if noc not in range(len(self.nocs)) or port not in get_args(Port):
            nocs, ports = " or ".join(map(str, range(len(self.nocs)))), ", ".join(get_args(Port))
            raise InputError(f"the NoC is {nocs}, and the port one of {ports}")
        grid = np.zeros((self.grid_height, self.grid_width))
        for link in (*self.links, *self.nius):
            if (link.device, link.noc, link.port) == (chip, noc, port):
                grid[link.y, link.x] = link.util_pct
        return grid

    def plot_heat_map(self, device: int | None = None, into: SubFigure | None = None) -> Figure:
        """How busy each link and port is, on one chip (by default the op's first).

        It is drawn `into` part of another figure, or as a new one.
        """
        from .heat_map import heat_map_figure

        chip = self._mapped_chip(device)
        links = [link for link in (*self.nius, *self.links) if link.device == chip]
        title = f"{self.name} on {self.device}, chip {chip}"
        return heat_map_figure(
            links, len(self.nocs), self.grid_width, self.grid_height, title, into
        )

    def _repr_html_(self) -> str:
        figures = [(name, value) for name, value in self.row().items() if value is not None]
        advice = self.findings.advice if self.findings else []
        return (
            html_table(figures, ["figure", "value"])
            + _advice_table([(self, one) for one in advice])
            + ("" if self.findings else "<p>For advice, analyse with findings=True.</p>")
            + html_records([vars(warning) for warning in self.warnings])
        )

    def row(self) -> dict[str, Any]:
        """The headline figures, flat."""
        names = (
            *("name", "id", "metal_trace_id", "device", "waits", "measured_cycles"),
            *("predicted_cycles", "error_pct", "congestion_free_cycles", "congestion_impact_pct"),
            *("dram_util_pct", "transfer_count", "transfer_bytes", "baseline_cycles", "speedup"),
        )
        nocs = self._glance("nocs")
        return {name: getattr(self, name) for name in names} | {
            "link_util_pct": sum(noc.link_util_pct for noc in nocs) / len(nocs),
            "max_link_util_pct": max(noc.max_link_util_pct for noc in nocs),
            "bottleneck": self.bottleneck.kind,
            "bottleneck_where": self.bottleneck.where,
            "speedup_low": self.speedup_range and self.speedup_range[0],
            "speedup_high": self.speedup_range and self.speedup_range[1],
            **(
                {"l1_bytes": self.l1_bytes, "tflops": self.tflops}
                if self.l1_bytes is not None
                else {}
            ),
            **({"calls": self.calls} if self.report_rows else {}),
        }


@dataclass
class Analysis:
    """A run's ops, and those that failed."""

    ops: list[OpResult]
    errors: list[OpError]
    unmodelled: list[UnmodelledOp] | None = None  # Only for an ops report.
    run: RunTotal | None = field(default=None, compare=False)  # Earlier releases saved none.

    def rows(self) -> list[dict[str, Any]]:
        """One flat row for each op, as `pandas.DataFrame` takes them."""
        return [op.row() for op in self.ops]

    def selected(
        self,
        *,
        names: Collection[str] = (),
        ids: Collection[int] = (),
        execution: int | None = None,
    ) -> Analysis:
        """With the filters of `npe.analyze`. One that holds no repeats has had its `execution`."""
        has_repeats = len({op.name for op in self.ops}) < len(self.ops)
        is_one_pass = self.run and (self.unmodelled is not None or WHOLE_RUN not in self.run.taken)
        filters = checked_filters(
            names, ids, (), execution if has_repeats and not is_one_pass else None
        )
        if not any(filters.values()):
            return replace(self)
        others = self.unmodelled or []
        first_ids = self.run._unmodelled_ids() if self.run else {}
        labels = [(op.name, first_ids.get(index)) for index, op in enumerate(others)]
        kept_others = _core.select(labels, filters | {"execution": None}, False)
        labels = [(op.name, op.id) for op in self.ops]
        kept = _core.select(labels, filters, bool(labels) and not kept_others)
        fewer = Analysis(
            [self.ops[index] for index in kept],
            self.errors,
            None if self.unmodelled is None else [others[index] for index in kept_others],
        )
        fewer.run = self.run and fewer._part_of(self.run, self.run._calls_of(kept, kept_others))
        return fewer

    def _part_of(self, whole: RunTotal, calls: list[run_total.RunCall]) -> RunTotal:
        others = self.unmodelled or []
        modelled_ns = 1000 * sum(op._measured_total_us or 0 for op in self.ops)
        kept_ns = 1000 * sum(op.total_us for op in others)
        measured_ns = modelled_ns + kept_ns
        return replace(
            whole,
            taken=whole.taken.removesuffix(SELECTED) + SELECTED,
            measured_ns=measured_ns or None,
            predicted_ns=kept_ns + 1000 * sum(op._weight * op.predicted_us for op in self.ops),
            gaps_ns=sum(call.gap_ns or 0 for call in calls),
            modelled_pct=100 * modelled_ns / measured_ns if measured_ns else whole.modelled_pct,
            other_ns=whole.other_ns + (whole.measured_ns or 0) - measured_ns,
            chip_times=[],
            calls=calls,
        )

    def totals_us(self) -> tuple[float, float]:
        """The predicted time of all calls, before and after a what-if.

        Ops with no model or no trace, and time that a model does not explain, stay as measured.
        """
        kept_us = sum(op.total_us for op in self.unmodelled or [])
        kept_us += self.run.untraced_ns / 1000 if self.run else 0
        return (
            kept_us + sum(op._all_calls_us(op.baseline_us or op.predicted_us) for op in self.ops),
            kept_us + sum(op._all_calls_us(op.predicted_us) for op in self.ops),
        )

    def unchanged_pct(self) -> float:
        """The share of the time that a what-if could not change, for want of a model or of room."""
        refused = [op for op in self.ops if any(one.code == "not-changed" for one in op.warnings)]
        kept_us = replace(self, ops=refused).totals_us()[0]
        return 100 * kept_us / (self.totals_us()[0] or 1)

    def longest(self, count: int | None = None) -> list[OpResult]:
        """The ops that take most time, the longest first."""
        return sorted(self.ops, key=lambda op: -op.total_us)[:count]

    def _repr_html_(self) -> str:
        columns = [
            *("name", "id", "measured_cycles", "predicted_cycles"),
            *(("baseline_cycles", "speedup") if any(op.speedup for op in self.ops) else ()),
            *("congestion_impact_pct", "dram_util_pct", "bottleneck", "bottleneck_where"),
        ]
        table = html_table(([row[name] for name in columns] for row in self.rows()), columns)
        failures = [(error.file, error.message) for error in self.errors]
        failures += [(op.name, op.reason) for op in self.unmodelled or [] if op.total_us]
        table += _advice_table(
            [(op, one) for op in self.longest() if op.findings for one in op.findings.advice]
        )
        if self.run and len(self.run.calls) > 1:
            table = html_records([vars(self.run)], _RUN_COLUMNS) + table
        return table + (html_table(failures, ["not analysed", "why"]) if failures else "")

    def to_json(self) -> str:
        """The document that `npe analyze --json` writes."""
        return "".join(self.json_parts())

    def json_parts(self) -> Iterator[str]:
        """That document op by op, so that it need not fit in memory."""
        start, _, end = _core.empty_document(replace(self, ops=[])).partition("\n")
        yield start
        for index, op in enumerate(self.ops):
            yield (",\n" if index else "\n") + op._json_line()
        yield "\n" + end

    def save(self, path: PathLike) -> None:
        write_file(path, map(str.encode, self.json_parts()))


def warning_lines(warnings: Iterable[OpWarning]) -> str | None:
    """The first of each code, for a cell of a table."""
    firsts = {one.code: one for one in reversed(list(warnings))}.values()
    return "\n".join(f"[{one.code}] {one.message}" for one in firsts) or None


def _advice_table(advice: list[tuple[OpResult, Advice]]) -> str:
    rows = [(op.name, one.text, one.speedup, one.speedup_range, one.flags) for op, one in advice]
    return html_table(rows, ["op", "advice", "speedup", "range", "whatif flags"]) if rows else ""


# C++ makes each of these from the struct in its headers that has the same fields.
for _class in (*vars(result_parts).values(), *vars(run_total).values(), OpResult, Analysis):
    if isinstance(_class, type) and is_dataclass(_class):
        _core.register_dataclass(_class)
