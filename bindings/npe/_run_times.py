"""What a run's report says of the time around the ops that are simulated."""

from collections.abc import Mapping

from ._core import OpFiles
from ._report_join import ReportJoin


class RunTimes:
    def __init__(self, join: ReportJoin, own_rows: Mapping[str, list[int]]) -> None:
        """If the ops come from the report itself, `own_rows` has those of each op's file."""
        self._join, self._own_rows = join, own_rows

    def rows_of(self, ops: list[OpFiles]) -> list[int]:
        if not self._own_rows:
            return self._join.rows_of(ops)
        return [row for op in ops for row in self._own_rows[op.files[0].name]]

    def other_rows(self, ops: list[OpFiles]) -> list[int]:
        """None from a report that has none of these ops, since it is another run's."""
        if not (taken := set(self.rows_of(ops))):
            return []
        by_chip = self._join.required().rows_by_chip()
        return [row for rows in by_chip.values() for row in rows if row not in taken]

    def _by_chip(self, rows: list[int]) -> list[list[int]]:
        by_chip: dict[int, list[int]] = {}
        for row in rows:
            if key := self._join.required().key_of(row):
                by_chip.setdefault(key[1], []).append(row)
        return list(by_chip.values())

    def chips_summed(self, rows: list[int]) -> int:
        """A traced op's chips run side by side, but each row of a report is an op of its own."""
        return max(1, len(self._by_chip(rows))) if self._own_rows else 1

    def time_ns(self, column: str, rows: list[int]) -> float | None:
        """None if the report does not give it."""
        sums = [self._join.required().sum_ns(column, own) for own in self._by_chip(rows)]
        known = [one for one in sums if one is not None]
        return None if not known else sum(known) if self._own_rows else max(known)
