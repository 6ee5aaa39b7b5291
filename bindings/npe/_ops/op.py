"""One ttnn op, as a value."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .. import _core
from .._core import Target, TensorSpec
from .._results.results import OpResult
from .._support.files import to_json, write_file
from .._support.types import Model, PathLike
from .._values.change import Change, checked
from .._values.pipeline import apply, simulate
from .ttnn_code import ttnn_code
from .tuning import MOST_TRIES, Tuned, tune

_BUILTIN_NAMES = {name.casefold() for name in _core.builtin_devices()}
_builtin_target = functools.cache(Target)


@dataclass(frozen=True)
class Estimate:
    """An op's time and its use of L1, or why it has none. A refused op's figures are 0."""

    refusal: str | None
    cycles: int
    time_ns: float
    range_ns: list[float]
    l1_bytes: int
    is_rough: bool = False  # From short samples alone, as the search compares long ops.


_core.register_dataclass(Estimate)


def target_of(device: Any, kernel_costs: PathLike | None) -> Target:
    """A file is read again for each op, since it may have changed."""
    if isinstance(device, Target):
        if kernel_costs is None:
            return device
        return Target(device.device, kernel_costs, device.ttnn_release)
    is_builtin = isinstance(device, str) and device.casefold() in _BUILTIN_NAMES
    return (
        _builtin_target(device) if is_builtin and not kernel_costs else Target(device, kernel_costs)
    )


class Op:
    """A ttnn call, from the content of an op file. Raises InputError if it has no model.

    What the call leaves open stays open, so after a change ttnn's defaults are chosen again.

    device: a built-in name, a config file or a Target; by default the document's, else an N150.
    kernel_costs: a file that `npe calibrate` wrote.
    """

    def __init__(
        self,
        document: Mapping[str, Any],
        *,
        device: PathLike | Target | None = None,
        kernel_costs: PathLike | None = None,
    ) -> None:
        named = document.get("device") if isinstance(document, Mapping) else None
        self._value = _core.Op(document, target_of(device or named or "N150", kernel_costs))
        self.freeze()

    @classmethod
    def _of(cls, value: _core.Op) -> Op:
        op = cls.__new__(cls)
        op._value = value
        return op

    def __reduce__(self) -> tuple[Any, ...]:
        return Op._of, (self._value,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Op) and self._value == other._value

    def __hash__(self) -> int:
        return hash(self._value)

    def __repr__(self) -> str:
        shapes = ", ".join(str(spec.shape) for _, spec in self.inputs)
        return f"<Op {self.function} of {shapes}>"

    def _repr_html_(self) -> str:
        return self.simulate(findings=True)._repr_html_()

    @property
    def function(self) -> str:
        """ttnn's name for it."""
        return self._value.function

    @property
    def target(self) -> Target:
        return self._value.target

    @property
    def inputs(self) -> list[tuple[str, TensorSpec]]:
        """Each with ttnn's name for it."""
        return self._value.inputs

    @property
    def outputs(self) -> list[TensorSpec]:
        return self._value.outputs

    @property
    def device_ops(self) -> list[Op]:
        """Those that ttnn launches for it, in their order. For most calls that is the op itself."""
        return [Op._of(one) for one in self._value.device_ops]

    @property
    def code(self) -> str:
        """Its configs as ttnn code, and for a matmul a function `call` that passes them."""
        return ttnn_code(self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """As an op file, with all that ttnn would choose written out."""
        return self._value.to_dict()

    def save(self, path: PathLike) -> None:
        write_file(path, to_json(self.to_dict(), indent=1) + "\n")

    def changed(self, *changes: Change) -> Op:
        """The call with other tensors, configs or another device."""
        return Op._of(functools.reduce(_core.Op.changed, map(checked, changes), self._value))

    def estimate(self, *changes: Change, model: Model = "fast") -> Estimate:
        """Of the op with such changes. Its target remembers the answer for every equal op."""
        estimate: Estimate = self._value.estimate([*map(checked, changes)], model, None)
        return estimate

    @functools.cached_property
    def _program(self) -> _core.FrozenProgram:
        return self._value.lower()

    def freeze(self) -> _core.FrozenProgram:
        """Its program, for `npe.apply` and `npe.simulate`."""
        return self._program

    def simulate(
        self, model: Model = "fast", *, changes: Sequence[Change] = (), findings: bool = False
    ) -> OpResult:
        run = simulate(apply(self._program, *changes), model=model)
        result = run.statistics()
        result.findings = run.findings() if findings else None
        return result

    def tune(
        self,
        *,
        change_layouts: bool = True,
        lower_precision: bool = False,
        tries: int = MOST_TRIES,
        listed: int = 5,
    ) -> list[Tuned]:
        """The `listed` fastest configs and layouts, and the best that keeps the op's layouts."""
        return tune(
            self._program,
            change_layouts=change_layouts,
            lower_precision=lower_precision,
            tries=tries,
            listed=listed,
        )
