"""ttnn ops, predicted with no trace and no chip: `npe.ops.matmul(a, b).simulate()`.

Each function that has a model is here under ttnn's name; `dir(npe.ops)` lists them. They take
plain values, or ttnn's own tensors, shapes, types and configs. docs/ops.md is the guide.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from . import _core
from ._core import TensorSpec as Tensor
from ._ops.op import Op
from ._ops.tuning import Tuned
from ._support.types import PathLike
from ._values.ttnn_objects import (
    Document,
    activation_of,
    config_document,
    input_document,
    last_word,
    memory_document,
    plain,
)

_SIGNATURES = _core.signatures()
__all__ = ["Op", "Tensor", "Tuned", *_SIGNATURES]

_TTNN_KEYWORDS = {"program_config": "config", "memory_config": "memory", "num_links": "links"}
_OUTPUT_KEYS: dict[str, Callable[[Any], Any]] = {
    "memory": memory_document,
    "dtype": last_word,
    "shape": list,
}


def _keys_of(name: str, value: Any) -> Document:
    """The keys of an op file that one keyword stands for."""
    if name == "config" and not isinstance(value, Mapping):
        fused = getattr(value, "fused_activation", None)
        return {name: config_document(value)} | (_keys_of("activation", fused) if fused else {})
    if name == "compute_kernel_config":
        return {
            "fidelity": last_word(value.math_fidelity),
            "approximate": value.math_approx_mode,
            "fp32_dest_acc": value.fp32_dest_acc_en,
            "packer_l1_acc": value.packer_l1_acc,
            **({"dst_full_sync": True} if getattr(value, "dst_full_sync_en", False) else {}),
        }
    if name == "activation":
        return {"activations": [activation_of(value)]}
    return {} if name in ("epsilon", "value") else {name: plain(value)}  # These change no time.


def _output_of(given: Any, tensors: list[Any]) -> Document:
    """Of ttnn's `output_tensor`, which is one of the inputs or a tensor of its own."""
    updated = [index for index, tensor in enumerate(tensors) if tensor is given]
    own = input_document(given)
    return {"input": updated[0]} if updated else {key: own.get(key) for key in _OUTPUT_KEYS}


def _document_of(function: str, arguments: Sequence[Any], keywords: dict[str, Any]) -> Document:
    names, required, positional = _SIGNATURES[function]
    keywords = {_TTNN_KEYWORDS.get(k, k): v for k, v in keywords.items() if v is not None}
    count = max(1, required) if positional else len(arguments)
    tensors, rest = list(arguments[:count]), list(arguments[count:])
    tensors[1:] = [one for one in tensors[1:] if not isinstance(one, int | float)]  # Or a scalar.
    if not required and tensors and isinstance(tensors[0], Iterable):
        tensors = list(tensors[0])
    keywords |= dict(
        zip(positional, [rest] if function == "transpose" and rest[1:] else rest, strict=False)
    )
    inputs = [*map(input_document, tensors)]
    inputs += [input_document(keywords.pop(n)) | {"name": n} for n in names if n in keywords]
    output = {key: read(keywords.pop(key)) for key, read in _OUTPUT_KEYS.items() if key in keywords}
    if "output_tensor" in keywords:
        output |= _output_of(keywords.pop("output_tensor"), tensors)
    document = {
        "format": "npe-op",
        "version": 1,
        "op": function,
        "inputs": inputs,
        "output": output,
    }
    for name, value in keywords.items():
        document |= _keys_of(name, value)
    return document


def __getattr__(function: str) -> Callable[..., Op]:
    if function not in _SIGNATURES:
        raise AttributeError(f"npe.ops has no model of '{function}'; see docs/ops.md")

    def call(
        *arguments: Any,
        device: PathLike | _core.Target | None = None,
        kernel_costs: PathLike | None = None,
        **keywords: Any,
    ) -> Op:
        document = _document_of(function, arguments, keywords)
        return Op(document, device=device, kernel_costs=kernel_costs)

    call.__name__ = call.__qualname__ = function
    call.__doc__ = f"ttnn.{function} as an Op. Keywords are ttnn's, or the keys of an op file."
    return call


def __dir__() -> list[str]:
    return __all__
