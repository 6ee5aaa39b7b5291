from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ._errors import InputError
from ._native import PathLike

TileXY = tuple[int, int]
LISTS_OF_TEXT = ("procs", "zones", "types")


@dataclass(frozen=True, kw_only=True)
class Change:
    """A what-if. Its parts are applied in the order below; docs/whatif.md describes each.

    The first six fields select transfers, and an empty one selects all. Cores are physical `(x, y)`
    tiles, as in results. `moves`, `remap`, `to_device` and `constants` apply to the whole op.
    """

    cores: Sequence[TileXY] = ()
    chips: Sequence[int] = ()
    procs: Sequence[str] = ()
    zones: Sequence[str] = ()
    types: Sequence[Literal["read", "write", "multicast", "send"]] = ()
    banks: Sequence[int] = ()

    drop: bool = False
    scale_bytes: float | None = None
    merge: int | None = None
    split: int | None = None
    swap_noc: bool = False
    noc: int | None = None
    reads_in_flight: int | None = None
    no_profiler: bool = False
    moves: Sequence[tuple[TileXY, TileXY]] = ()
    remap: Literal["transpose", "flip-x", "flip-y"] | None = None
    to_device: PathLike | None = None
    constants: Mapping[str, float] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """The fields that are set, as JSON holds them."""
        fields = {
            name: value
            for name, value in vars(self).items()
            if value is not None
            and value is not False
            and (not hasattr(value, "__len__") or len(value))
        }
        for name in fields.keys() & set(LISTS_OF_TEXT):
            if isinstance(fields[name], str):
                fields[name] = [fields[name]]
        if self.to_device is not None:
            fields["to_device"] = os.fspath(self.to_device)
        return fields

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Change:
        if not isinstance(fields, Mapping):
            raise InputError('a change must be an object, such as {"swap_noc": true}')
        known = cls.__dataclass_fields__
        for name in sorted(fields.keys() - known.keys()):
            import difflib

            close = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean '{close[0]}'?" if close else f"known: {', '.join(known)}"
            raise InputError(f"a change has no '{name}'; {hint}")
        return cls(**fields)
