"""ttnn ops, predicted with no trace and no chip: `npe.ops.matmul(a, b).simulate()`.

Each function that has a model is here under ttnn's name; `dir(npe.ops)` lists them. They take
plain values, or ttnn's own tensors, shapes, types and configs. docs/ops.md is the guide.
"""

import json
from collections.abc import Callable
from typing import Any

from . import _core
from ._core import TensorSpec as Tensor
from ._ops.arguments import SIGNATURES, document_of
from ._ops.op import Op, target_of
from ._ops.tuning import Tuned
from ._support.errors import InputError
from ._support.types import PathLike

__all__ = ["Op", "Tensor", "Tuned", *SIGNATURES]


def _chips_along(axis: Any, target: _core.Target) -> int:
    if axis not in (0, 1):
        raise InputError(f"cluster_axis is 0 or 1, not {axis!r}")
    mesh = json.loads(target.device.config).get("mesh", {})
    return int(mesh.get("columns" if axis else "rows", 1))


def __getattr__(function: str) -> Callable[..., Op]:
    if function not in SIGNATURES:
        raise AttributeError(f"npe.ops has no model of '{function}'; see docs/ops.md")

    def call(
        *arguments: Any,
        device: PathLike | _core.Target | None = None,
        kernel_costs: PathLike | None = None,
        **keywords: Any,
    ) -> Op:
        target = target_of(device or "N150", kernel_costs)
        if (axis := keywords.pop("cluster_axis", None)) is not None:
            keywords.setdefault("devices", _chips_along(axis, target))
        return Op(document_of(function, arguments, keywords), device=target)

    call.__name__ = call.__qualname__ = function
    call.__doc__ = f"ttnn.{function} as an Op. Keywords are ttnn's, or the keys of an op file."
    return call


def __dir__() -> list[str]:
    return __all__
