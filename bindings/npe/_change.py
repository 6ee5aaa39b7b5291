from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from . import _core
from ._errors import InputError
from ._ttnn_terms import last_word
from ._types import PathLike

TileXY = tuple[int, int]
LISTS_OF_TEXT = ("procs", "zones", "types", "tensors")
CALL_FIELDS = ("dtype", "memory", "core_grid", "fidelity", "config_kind", "config")


def columns_x_rows(text: str) -> tuple[int, int]:
    columns, rows = text.lower().split("x")
    return int(columns), int(rows)


def _flag(default: Any, text: str, kind: Callable[..., Any] = bool, placeholder: str = "") -> Any:
    """A field from which the command makes a flag."""
    return field(default=default, metadata={"help": text, "type": kind, "metavar": placeholder})


@dataclass(frozen=True, kw_only=True)
class Change:
    """A what-if. Its parts are applied in the order below; docs/whatif.md describes each.

    The first six fields select transfers, and an empty one selects all. Cores are physical `(x, y)`
    tiles, as in results. `moves`, `remap`, `to_device` and `constants` apply to the whole op.
    The fields from `tensors` on change a ttnn call, before all others; docs/ops.md has them.
    """

    cores: Sequence[TileXY] = ()
    chips: Sequence[int] = ()
    procs: Sequence[str] = ()
    zones: Sequence[str] = ()
    types: Sequence[Literal["read", "write", "multicast", "send"]] = ()
    banks: Sequence[int] = ()

    drop: bool = _flag(False, "leave the transfers out")
    scale_bytes: float | None = _flag(None, "multiply each transfer's size", float, "F")
    merge: int | None = _flag(None, "join N transfers into one", int, "N")
    split: int | None = _flag(None, "cut each transfer into N", int, "N")
    swap_noc: bool = _flag(False, "use the other NoC; DRAM tiles follow")
    noc: int | None = _flag(None, "use this NoC", int, "0|1")
    reads_in_flight: int | None = _flag(None, "issue reads early, to keep N under way", int, "N")
    no_profiler: bool = _flag(False, "take the profiler's cost out of each call")
    stagger_banks: bool = _flag(False, "start each core's pages at another DRAM bank")
    both_nocs: bool = _flag(False, "send the reads over NoC0 and NoC1 in turn")
    rotate_vcs: bool = _flag(False, "give neighbouring cores different virtual channels")
    moves: Sequence[tuple[TileXY, TileXY]] = ()
    remap: Literal["transpose", "flip-x", "flip-y", "beside-banks"] | None = _flag(
        None, "transpose, flip-x or flip-y the cores, or put readers beside-banks", str, "HOW"
    )
    to_device: PathLike | None = _flag(  # noqa: RUF009
        None, "run the op on another device", str, "NAME|FILE"
    )
    constants: Mapping[str, float] = field(default_factory=dict)

    tensors: Sequence[str | int] = ()
    dtype: str | None = _flag(None, "the tensors' data type, such as bfloat8_b", str, "TYPE")
    memory: str | None = _flag(
        None, "keep them in dram or l1, or shard them by height, width or block", str, "WHERE"
    )
    core_grid: tuple[int, int] | None = _flag(
        None, "the cores that ttnn may use", columns_x_rows, "XxY"
    )
    fidelity: str | None = _flag(None, "LoFi, HiFi2, HiFi3 or HiFi4", str, "NAME")
    config_kind: str | None = _flag(
        None, "a matmul's: 2d, 1d, reuse, dram_sharded, minimal or auto", str, "KIND"
    )
    config: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        names = [self.tensors] if isinstance(self.tensors, str | int) else self.tensors
        if names:
            object.__setattr__(self, "tensors", [str(name) for name in names])
        for name in ("dtype", "fidelity"):  # They may be ttnn's own.
            if not isinstance(getattr(self, name), str | None):
                object.__setattr__(self, name, last_word(getattr(self, name)))

    def __hash__(self) -> int:
        return hash(frozenset(self.to_dict()))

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


def checked(change: Change) -> Change:
    """With its device loaded, so that a mistake is reported once and not for each op."""
    if not isinstance(change, Change):
        raise InputError(f"{change!r} is no npe.Change")
    if change.to_device:
        change = replace(change, to_device=_core.Device(change.to_device))
    _core.check_change(change)
    return change


_core.register_dataclass(Change)
