# ruff: noqa: RUF009 (`flag` makes a dataclass field)
from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from .. import _core
from .._support.errors import InputError
from .._support.types import PathLike
from . import flag_values
from .flag_values import flag
from .ttnn_objects import last_word

TileXY = tuple[int, int]
LISTS_OF_TEXT = ("procs", "zones", "types", "tensors")
CHIP_FIELDS = {"to_device", "constants"}
CALL_FIELDS = ("dtype", "memory", "core_grid", "fidelity", "config_kind", "config", "memories")


@dataclass(frozen=True, kw_only=True)
class Change:
    """A what-if. Its parts are applied in the order below; docs/whatif.md describes each.

    The first six fields select transfers, and an empty one selects all. Cores are physical `(x, y)`
    tiles, as in results. `moves`, `remap`, `to_device` and `constants` apply to the whole op.
    The fields from `tensors` on change a ttnn call, before all others; docs/ops.md has them.
    """

    cores: Sequence[TileXY] = flag(
        "transfers of this tile, or of this rectangle of tiles",
        flag_values.cores,
        "X,Y[:X,Y]",
        name="core",
    )
    chips: Sequence[int] = flag(
        "transfers of these chips", flag_values.numbers, "N,...", name="on-chip"
    )
    procs: Sequence[str] = flag(
        "of these processors, such as NCRISC", flag_values.names, "NAME,...", name="proc"
    )
    zones: Sequence[str] = flag(
        "transfers inside this profiler zone", flag_values.zone, "NAME", name="zone"
    )
    types: Sequence[Literal["read", "write", "multicast", "send"]] = flag(
        "read, write, multicast or send", flag_values.names, "TYPE,...", name="type"
    )
    banks: Sequence[int] = flag(
        "transfers to or from these DRAM banks", flag_values.numbers, "N,...", name="bank"
    )

    drop: bool = flag("leave the transfers out")
    scale_bytes: float | None = flag("multiply each transfer's size", float, "F")
    merge: int | None = flag("join N transfers into one", int, "N")
    split: int | None = flag("cut each transfer into N", int, "N")
    swap_noc: bool = flag("use the other NoC; DRAM tiles follow")
    noc: int | None = flag("use this NoC", int, "N")
    reads_in_flight: int | None = flag("issue reads early, to keep N under way", int, "N")
    no_profiler: bool = flag("take the profiler's cost out of each call")
    stagger_banks: bool = flag("start each core's pages at another DRAM bank")
    both_nocs: bool = flag("send the reads over NoC0 and NoC1 in turn")
    rotate_vcs: bool = flag("give neighbouring cores different virtual channels")
    moves: Sequence[tuple[TileXY, TileXY]] = flag(
        "put a core on another tile",
        flag_values.move,
        "X,Y:X,Y",
        write=lambda move: ":".join(map(flag_values.tile_text, move)),
        name="move",
    )
    remap: Literal["transpose", "flip-x", "flip-y", "beside-banks"] | None = flag(
        "transpose, flip-x or flip-y the cores, or put readers beside-banks", str, "HOW"
    )
    to_device: PathLike | None = flag("run the op on another device", str, "NAME|FILE")
    constants: Mapping[str, float] = flag(
        "change a device constant (see `npe devices NAME`)",
        flag_values.key_and_value,
        "KEY=VALUE",
        write=flag_values.setting_text,
        name="set",
        default_factory=dict,
    )

    tensors: Sequence[str | int] = flag(
        "these tensors of a ttnn op: inputs by number or name, or out",
        flag_values.names,
        "N|out,...",
        name="tensor",
    )
    dtype: str | None = flag("the tensors' data type, such as bfloat8_b", str, "TYPE")
    memory: str | None = flag(
        "keep them in dram or l1, or shard them by height, width or block", str, "WHERE"
    )
    core_grid: tuple[int, int] | None = flag(
        "the cores that ttnn may use",
        flag_values.columns_x_rows,
        "XxY",
        write=lambda grid: "x".join(map(str, grid)),
    )
    fidelity: str | None = flag("LoFi, HiFi2, HiFi3 or HiFi4", str, "NAME")
    config_kind: str | None = flag(
        "a matmul's: 2d, 1d, reuse, dram_sharded, minimal or auto; "
        "a convolution's: height, width or block",
        str,
        "KIND",
    )
    config: Mapping[str, float] = flag(
        "change a call's config, such as in0_block_w=4,fuse_batch=1",
        flag_values.key_and_value,
        "KEY=VALUE",
        write=flag_values.setting_text,
        name="config",
        default_factory=dict,
    )

    memories: Mapping[str, str] = flag(
        "give one tensor a memory, such as 0=l1 or out=height:8x8:128x64",
        flag_values.tensor_and_memory,
        "N|out=WHERE",
        write="=".join,
        name="place",
        default_factory=dict,
    )

    def __post_init__(self) -> None:
        names = [self.tensors] if isinstance(self.tensors, str | int) else self.tensors
        if names:
            object.__setattr__(self, "tensors", [str(name) for name in names])
        if isinstance(self.memories, Mapping):
            object.__setattr__(self, "memories", {str(k): one for k, one in self.memories.items()})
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

    @property
    def flags(self) -> str:
        """As `npe whatif` takes it, quoted for a shell."""
        return flag_values.to_flags(self.__dataclass_fields__, self.to_dict())

    @classmethod
    def from_flags(cls, flags: str) -> Change:
        """The reverse of `flags`."""
        fields = flag_values.from_flags(cls.__dataclass_fields__, flags)
        for name in ("constants", "config", "memories"):
            fields[name] = dict(fields.get(name, ()))
        return cls(**fields)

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
