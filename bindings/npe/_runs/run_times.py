"""What a run's report says of the time around the ops that are simulated."""

from collections import Counter
from collections.abc import Iterable, Sequence

from .. import _core
from .._values.flow import Call


class RunTimes:
    def __init__(self, calls: Sequence[Call], is_report: bool) -> None:
        """A traced op's chips run side by side, but each row of a report is an op of its own."""
        self._calls, self._adds_chips = calls, is_report
        self._on_device = {c.report_row: c for c in calls if None not in (c.report_row, c.id)}

    def rows_of(self, ops: _core.OpSet) -> set[int | None]:
        rows = {self._calls[call].report_row for op in ops.ops() for call in op.calls}
        return rows.union(*(op.report_rows for op in ops.unmodelled())) & self._on_device.keys()

    def other_rows(self, ops: _core.OpSet) -> set[int | None]:
        return self._on_device.keys() - self.rows_of(ops)

    def chips_summed(self, rows: Iterable[int | None]) -> int:
        return max(1, len({self._on_device[row].chip for row in rows}) * self._adds_chips)

    def by_chip_ns(self, field: str, rows: Iterable[int | None] | None = None) -> list[float]:
        sums: dict[int, float] = {}
        for call in self._on_device.values() if rows is None else map(self._on_device.get, rows):
            if call and (value := getattr(call, field)) is not None:
                sums[call.chip] = sums.get(call.chip, 0) + value
        return list(sums.values())

    def time_ns(self, field: str, rows: Iterable[int | None]) -> float | None:
        """None if the report does not give it."""
        sums = self.by_chip_ns(field, rows)
        return None if not sums else sum(sums) if self._adds_chips else max(sums)

    def host_times_ns(self) -> Counter[str]:
        """By op name. An op on several chips has a row for each, with the same host time."""
        launches = {(c.name, c.host_start or -row): c for row, c in enumerate(self._calls)}
        times: Counter[str] = Counter()
        for call in launches.values():
            if call.host_ns is not None:
                times[call.name] += round(call.host_ns)
        return times
