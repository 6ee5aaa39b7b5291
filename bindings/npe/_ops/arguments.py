"""The arguments of a ttnn function, as an op file."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from .. import _core
from .._support.errors import InputError
from .._values.activations import activation_text
from .._values.ttnn_objects import (
    Document,
    config_document,
    input_document,
    last_word,
    memory_document,
    plain,
)
from .image_arguments import IMAGE_FUNCTIONS, take_image_keys

SIGNATURES = _core.signatures()
MATMULS = ("matmul", "linear", "minimal_matmul")
TILE_SIDE = 32

# What follows the tensors, where a function differs from the others of its op.
_POSITIONAL = {
    "avg_pool2d": [
        *("batch_size", "input_h", "input_w", "channels", "kernel_size", "stride", "padding"),
        *("ceil_mode", "count_include_pad", "divisor_override"),
    ],
    "tilize_with_val_padding": ["output_tensor_shape", "pad_value"],
    "untilize_with_unpadding": ["output_tensor_end"],
    "interleaved_to_sharded_partial": [
        *("grid", "shard_shape", "num_slices", "slice_index", "shard_scheme", "shard_orientation")
    ],
    "sharded_to_interleaved_partial": ["cache_tensor", "num_slices", "slice_index"],
    "copy": ["output_tensor"],
    "clamp": ["min", "max"],
    **{name: ["value"] for name in ("relu_max", "relu_min", "leaky_relu", "fill", "prelu")},
    **{name: ["value"] for name in ("rdiv", "rpow", "heaviside", "polygamma")},
    "threshold": ["threshold", "value"],
    "clip": ["min", "max"],
    "scaled_dot_product_attention": [],
    "update_cache": ["update_idx", "batch_offset"],
    "fill_cache": ["batch_idx"],
    "rotary_embedding": ["token_index"],
}
# ttnn's further forms, by the number of arguments after the tensor.
_SHARD_ARGUMENTS = ["grid", "shard_shape", "shard_scheme", "shard_orientation"]
_OVERLOADS = {
    ("typecast", 1): ["dtype"],
    ("typecast", 2): ["input_dtype", "dtype"],
    ("pad", 3): ["output_padded_shape", "input_tensor_start", "value"],
    ("transpose", 2): ["dim1", "dim2"],
    ("transpose", 3): ["dim1", "dim2", "pad_value"],
    ("interleaved_to_sharded", 4): _SHARD_ARGUMENTS,
    ("interleaved_to_sharded", 5): [*_SHARD_ARGUMENTS, "dtype"],
}
_SYNONYMS = {
    "num_links": "links",
    "num_workers_per_link": "workers",
    "output_dtype": "dtype",
    "bias_tensor": "bias",
    "weight_tensor": "input_tensor_b",
    **dict.fromkeys(["memory_config", "output_memory_config", "sharded_memory_config"], "memory"),
    **dict.fromkeys(["optional_output_tensor", "preallocated_output"], "output_tensor"),
    **dict.fromkeys(["slice_start", "starts"], "start"),
    **dict.fromkeys(["slice_end", "ends"], "end"),
    "slice_step": "steps",
    "predicate": "input_tensor_a",
    "true_value": "input_tensor_b",
    "false_value": "input_tensor_c",
}
# These have a model only at this value.
_MODELLED_AT = {"groups": 1, "stable": False}
_ACTIVATION_LISTS = ("input_tensor_a_activations", "input_tensor_b_activations", "activations")
_MATRIX_FUNCTIONS = ("add", "subtract", "sub", "multiply", "mul")
_OUTPUT_KEYS: dict[str, Callable[[Any], Any]] = {
    "memory": memory_document,
    "dtype": last_word,
    "shape": list,
}


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def _bound(
    function: str, arguments: Sequence[Any], given: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """The tensors that are given by position, and every other argument by its name."""
    names, required, positional = SIGNATURES[function]
    keywords = {
        key if key in names else _SYNONYMS.get(key, key): value
        for key, value in given.items()
        if value is not None
    }
    if function in MATMULS and "program_config" in keywords:
        keywords["config"] = keywords.pop("program_config")
    positional = _OVERLOADS.get(
        (function, len(arguments) - 1), _POSITIONAL.get(function, positional)
    )
    count = max(1, required) if positional else len(names)
    tensors, rest = list(arguments[:count]), list(arguments[count:])
    if len(rest) > len(positional):
        most = count + len(positional)
        raise InputError(
            f"{function} takes at most {most} by position, not {len(arguments)}; "
            "give the other arguments by keyword"
        )
    for name, value in zip(positional, rest, strict=False):
        if name in keywords:
            raise InputError(f"{function} is given '{name}' twice")
        keywords |= {} if value is None else {name: value}
    if not required and tensors and isinstance(tensors[0], Iterable):
        tensors = list(tensors[0])
    if "input_tensor_c" in names and len(tensors) + len(keywords.keys() & names) < len(names):
        raise InputError(f"{function} takes three operands")
    if names[1:2] == ["input_tensor_b"] and function not in MATMULS:  # Operands may be scalars.
        tensors = [one for one in tensors if not _is_number(one)]
        keywords = {k: v for k, v in keywords.items() if k not in names or not _is_number(v)}
    return [one for one in tensors if one is not None], keywords


def _join_layout_arguments(function: str, keywords: dict[str, Any], first: Document) -> None:
    """Some values matter only in that they make ttnn launch other ops."""
    if function == "reshape":
        is_skipped = keywords.pop("skip_padding_fill", False)
        keywords |= {"fills_padding": True} if "pad_value" in keywords and not is_skipped else {}
    if function == "sum" and keywords.get("scalar", 1) != 1:
        keywords["scales"] = True
    if "output_padded_shape" in keywords and "input_tensor_start" in keywords:
        sides = (keywords.pop("output_padded_shape"), keywords.pop("input_tensor_start"))
        if {*map(len, sides)} != {len(first.get("shape", []))}:
            raise InputError("pad needs a size and a start for each dimension")
        keywords["padding"] = [
            [start, whole - start - own]
            for whole, start, own in zip(*sides, first["shape"], strict=True)
        ]


def _join_arguments(function: str, keywords: dict[str, Any], first: Document) -> None:
    """Puts ttnn's forms of some arguments into those of an op file."""
    if "dim1" in keywords and "dim2" in keywords:
        keywords["dims"] = [keywords.pop("dim1"), keywords.pop("dim2")]
    if all(name in keywords for name in _SHARD_ARGUMENTS):
        grid, shape, scheme, orientation = map(keywords.pop, _SHARD_ARGUMENTS)
        keywords["memory"] = {
            "layout": last_word(scheme).removesuffix("_sharded"),
            "shard_shape": list(shape),
            "orientation": last_word(orientation),
        } | ({"core_ranges": plain(grid)} if hasattr(grid, "ranges") else {"grid": plain(grid)})
    own_type = first.get("dtype", "bfloat16")
    if last_word(keywords.pop("input_dtype", own_type)) != own_type:
        raise InputError(f"input_dtype must be the tensor's own, which is {own_type}")
    _join_layout_arguments(function, keywords, first)
    for name, usual in _MODELLED_AT.items():
        if keywords.pop(name, usual) != usual:
            raise InputError(f"{function} has no model for a {name} other than {usual}")
    lists = [keywords.pop(name) for name in _ACTIVATION_LISTS if name in keywords]
    if functions := [activation_text(one) for items in lists for one in items]:
        keywords["activations"] = functions


def _compute_keys(config: Any) -> Document:
    fidelity = last_word(config.math_fidelity)
    return {
        **({} if fidelity == "invalid" else {"fidelity": fidelity}),
        "approximate": config.math_approx_mode,
        "fp32_dest_acc": config.fp32_dest_acc_en,
        "packer_l1_acc": config.packer_l1_acc,
        **({"dst_full_sync": True} if getattr(config, "dst_full_sync_en", False) else {}),
    }


def _keys_of(function: str, name: str, value: Any) -> Document:
    """The keys of an op file that one keyword stands for."""
    if name == "config" and not isinstance(value, Mapping):
        return {name: config_document(value)}
    if name == "program_config" and function == "softmax":
        return {"sharded_program": "Sharded" in type(value).__name__}
    if name == "compute_kernel_config" and not isinstance(value, Mapping):
        return _compute_keys(value)
    if name == "fast_and_approximate_mode" and function in _MATRIX_FUNCTIONS:
        is_usual = value == (not function.startswith("mul"))
        return {} if is_usual else {"on_vector_engine": not value}
    if name == "fast_and_approximate_mode":
        return {"approximate": value}
    if name in ("variant", "mode"):
        return {"approximate": last_word(value).startswith("fast")}
    if name == "activation":
        return {"activations": [activation_text(value)]}
    if name in ("transpose_a", "transpose_b") and value is False:
        return {}
    return {name: value if name == "activations" else plain(value)}


def _is_sharded(tensor: Document) -> bool:
    return bool(tensor.get("memory", {}).get("layout", "interleaved") != "interleaved")


def _fusion_keys(document: Document, fused: Any, following: Any) -> Document:
    """ttnn fuses a config's activation, but its `activation` only with a core grid."""
    inputs, kind = document["inputs"], document.get("config", {}).get("kind", "minimal")
    keys: Document = {}
    if following and fused:
        raise InputError("there is no model for both a fused_activation and an activation")
    if following and any(map(_is_sharded, inputs[:2])):
        raise InputError("a sharded matmul takes its activation only as a fused_activation")
    if following or fused:
        text = activation_text(following or fused)
        keys["activations"] = [
            "gelu(0)" if text == "gelu" and document.get("approximate") else text
        ]
    if following and kind != "minimal":
        keys["fuses_activation"] = False
    if len(inputs) > 2 and kind != "minimal":
        weights, bias = (one.get("shape", []) for one in inputs[1:3])
        is_one_row = math.prod(bias[:-2]) == 1 and math.prod(bias[:-1]) <= TILE_SIDE
        if kind == "reuse" or math.prod(weights[:-2]) > 1 or not is_one_row:
            keys["fuses_bias"] = False
    return keys


def _output_of(given: Any, tensors: list[Any]) -> Document:
    """Of ttnn's `output_tensor`, which is one of the inputs or a tensor of its own."""
    updated = [index for index, tensor in enumerate(tensors) if tensor is given]
    own = input_document(given)
    return {"input": updated[0]} if updated else {key: own.get(key) for key in _OUTPUT_KEYS}


def document_of(function: str, arguments: Sequence[Any], given: Mapping[str, Any]) -> Document:
    """Raises InputError for arguments that neither ttnn nor an op file has."""
    names = SIGNATURES[function][0]
    tensors, keywords = _bound(function, arguments, given)
    if function == "minimal_matmul" and "input_tensor" in keywords:
        keywords[names[0]] = keywords.pop("input_tensor")
    inputs = [*map(input_document, tensors)]
    inputs += [input_document(keywords.pop(n)) | {"name": n} for n in names if n in keywords]
    document = {"format": "npe-op", "version": 1, "op": function, "inputs": inputs}
    try:
        if function in IMAGE_FUNCTIONS:
            document |= take_image_keys(function, keywords, inputs)
        _join_arguments(function, keywords, inputs[0] if inputs else {})
        if function == "reshape" and "shape" in keywords:
            document["shape"] = plain(keywords.pop("shape"))
        output = {k: read(keywords.pop(k)) for k, read in _OUTPUT_KEYS.items() if k in keywords}
        if "output_tensor" in keywords:
            output |= _output_of(keywords.pop("output_tensor"), tensors)
        activations = []
        if function in MATMULS:
            in_config = getattr(keywords.get("config"), "fused_activation", None)
            activations = [
                keywords.pop("fused_activation", in_config),
                keywords.pop("activation", None),
            ]
        for name, value in keywords.items():
            document |= _keys_of(function, name, value)
        if activations:
            document |= _fusion_keys(document, *activations)
    except (TypeError, AttributeError) as error:
        raise InputError(f"{function} has an argument of the wrong kind: {error}") from error
    return document | {"output": output}
