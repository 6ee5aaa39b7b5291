"""ttnn ops, predicted with no trace and no chip: `npe.ops.matmul(a, b).simulate()`.

Each function that has a model is here under ttnn's name; `dir(npe.ops)` lists them. They take
plain values, or ttnn's own tensors, shapes, types and configs. docs/ops.md is the guide.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _core
from ._change import Change
from ._errors import InputError
from ._files import to_json, write_file
from ._pipeline import apply, simulate
from ._results import OpResult
from ._ttnn_code import ttnn_code
from ._ttnn_terms import Document, activation_of, last_word, matmul_config, sharding_of
from ._tuning import MOST_TRIES, Tuned, tune
from ._types import Model, PathLike

_FUNCTIONS = _core.ttnn_functions()
__all__ = ["Op", "Tensor", "Tuned", *_FUNCTIONS]

# What follows the tensors in ttnn's own calls.
_POSITIONAL = {
    "permute": ["dims"],
    "slice": ["start", "end"],
    "typecast": ["dtype"],
    "interleaved_to_sharded": ["memory"],
    "sharded_to_interleaved": ["memory"],
    "reshard": ["memory"],
    "tilize_with_val_padding": ["shape", "value"],
    **{name: ["dim"] for name in ("concat", "softmax", "all_gather", "reduce_scatter")},
}
_TTNN_KEYWORDS = {"program_config": "config", "memory_config": "memory", "num_links": "links"}
_MORE_INPUTS = ("residual_input_tensor", "weight", "bias", "mask")


@dataclass(frozen=True)
class Tensor:
    """`memory` is "dram", "l1", "height", "width" or "block", an op file's dict, or ttnn's."""

    shape: Sequence[int]
    dtype: Any = "bfloat16"
    layout: Any = "tile"
    memory: Any = "dram"

    def _document(self) -> Document:
        return {
            "shape": list(self.shape),
            "dtype": last_word(self.dtype),
            "layout": last_word(self.layout),
            "memory": _memory_of(self.memory),
        }


def _grid_of(grid: Any) -> list[int]:
    return [grid.x, grid.y] if hasattr(grid, "x") else list(grid)


def _memory_of(memory: Any) -> Any:
    if isinstance(memory, str):
        return {"buffer" if memory.lower() in ("dram", "l1") else "layout": memory}
    if not hasattr(memory, "memory_layout"):
        return memory
    found = {"buffer": last_word(memory.buffer_type), "layout": sharding_of(memory.memory_layout)}
    if (spec := memory.shard_spec) is None:
        return found
    return found | {
        "grid": _grid_of(spec.grid.bounding_box().grid_size()),
        "shard_shape": list(spec.shape),
        "orientation": last_word(spec.orientation),
    }


def _tensor_of(value: Any) -> Document:
    if isinstance(value, Tensor):
        return value._document()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "memory_config"):
        memory = value.memory_config() if callable(value.memory_config) else value.memory_config
        return Tensor(value.shape, value.dtype, value.layout, memory)._document()
    if isinstance(value, str) or not hasattr(value, "__len__"):
        raise InputError(f"{value!r} is neither a shape nor a tensor")
    return Tensor(value)._document()


def _config_keys(config: Any) -> Document:
    if isinstance(config, Mapping):
        return {"config": dict(config)}

    def field(name: str) -> Any:
        value = getattr(config, name, None)
        return _grid_of(value) if hasattr(value, "x") else value

    keys: Document = {"config": matmul_config(type(config).__name__, field)}
    if (fused := getattr(config, "fused_activation", None)) is not None:
        keys["activations"] = [activation_of(fused.op_type)]
    return keys


def _keys_of(name: str, value: Any) -> Document:
    """The keys of an op file that one keyword stands for."""
    if name == "config":
        return _config_keys(value)
    if name == "compute_kernel_config":
        return {
            "fidelity": last_word(value.math_fidelity),
            "approximate": value.math_approx_mode,
            "fp32_dest_acc": value.fp32_dest_acc_en,
            "packer_l1_acc": value.packer_l1_acc,
        }
    if name == "activation":
        return {"activations": [activation_of(getattr(value, "op_type", value))]}
    if name in ("core_grid", "compute_grid"):
        return {name: _grid_of(value)}
    if name in ("epsilon", "value"):  # They change values, not times.
        return {}
    return {name: last_word(value) if name in ("fidelity", "topology") else value}


def _document_of(function: str, arguments: Sequence[Any], keywords: dict[str, Any]) -> Document:
    tensors, rest = list(arguments[:1]), list(arguments[1:])
    keywords = {_TTNN_KEYWORDS.get(k, k): v for k, v in keywords.items() if v is not None}
    if function == "transpose" and rest:
        keywords["dims"] = rest if len(rest) > 1 else rest[0]
    elif function in _POSITIONAL:
        keywords |= dict(zip(_POSITIONAL[function], rest, strict=False))
    else:
        tensors += [one for one in rest if not isinstance(one, int | float)]  # Or a scalar.
    if function == "concat" and tensors and isinstance(tensors[0], Iterable):
        tensors = list(tensors[0])
    tensors += [keywords.pop(name) for name in _MORE_INPUTS if name in keywords]
    readers: dict[str, Callable[[Any], Any]] = {
        "memory": _memory_of,
        "dtype": last_word,
        "shape": list,
    }
    document = {
        "format": "npe-op",
        "version": 1,
        "op": function,
        "inputs": [_tensor_of(tensor) for tensor in tensors],
        "output": {
            key: read(keywords.pop(key)) for key, read in readers.items() if key in keywords
        },
    }
    for name, value in keywords.items():
        document |= _keys_of(name, value)
    return document


class Op:
    """A ttnn call, from the content of an op file. Raises InputError if it has no model.

    device: a built-in name or a config file; by default the document's, else an N150.
    kernel_costs: a file that `npe calibrate` wrote.
    """

    def __init__(
        self,
        document: Mapping[str, Any],
        *,
        device: PathLike | None = None,
        kernel_costs: PathLike | None = None,
    ) -> None:
        self._program = _core.lower(document, device, kernel_costs)

    def __repr__(self) -> str:
        shapes = ", ".join(str(tensor["shape"]) for tensor in self.to_dict()["inputs"])
        return f"<Op {self._program.name} of {shapes}>"

    def _repr_html_(self) -> str:
        return self.simulate(findings=True)._repr_html_()

    def to_dict(self) -> dict[str, Any]:
        """As an op file, with all that ttnn would choose written out."""
        return self._program.op or {}

    def save(self, path: PathLike) -> None:
        write_file(path, to_json(self.to_dict(), indent=1) + "\n")

    @property
    def code(self) -> str:
        """Its configs as ttnn code."""
        return ttnn_code(self.to_dict())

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
        self, *, change_layouts: bool = True, tries: int = MOST_TRIES, listed: int = 5
    ) -> list[Tuned]:
        """The `listed` fastest configs and layouts, and the best that keeps the op's layouts."""
        return tune(self._program, change_layouts=change_layouts, tries=tries, listed=listed)


def __getattr__(function: str) -> Callable[..., Op]:
    if function not in _FUNCTIONS:
        raise AttributeError(f"npe.ops has no model of '{function}'; see docs/ops.md")

    def call(
        *arguments: Any,
        device: PathLike | None = None,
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
