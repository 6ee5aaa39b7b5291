"""The arguments of convolution, pooling and the other ops on images that need their own reading."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from .._support.errors import InputError
from .._support.ttnn_names import SLICE_TYPES
from .._values.activations import activation_text
from .._values.ttnn_objects import Document, last_word, plain

IMAGE_FUNCTIONS = (
    *("conv2d", "prim_conv2d", "max_pool2d", "avg_pool2d"),
    *("upsample", "grid_sample", "group_norm"),
)


def _sharding(value: Any) -> str:
    return last_word(value).removesuffix("_sharded")


def _fields(config: Any) -> dict[str, Any]:
    if not isinstance(config, Mapping):
        config = {name: getattr(config, name) for name in dir(config) if not name.startswith("_")}
    return {name: one for name, one in config.items() if one is not None and not callable(one)}


def _conv_config(config: Any) -> Document:
    readers: dict[str, Callable[[Any], Any]] = {
        "activation": activation_text,
        "shard_layout": _sharding,
    }
    return {name: readers.get(name, plain)(one) for name, one in _fields(config).items()}


def _slice_config(config: Any) -> Document:
    fields = {"slice_type": config} if isinstance(config, str) else _fields(config)
    kind = last_word(fields.get("slice_type", "l1_full"))
    return fields | {"slice_type": SLICE_TYPES.get(kind, kind)}


_READERS = {
    "conv_config": _conv_config,
    "slice_config": _slice_config,
    "dram_slice_config": _slice_config,
    "applied_shard_scheme": _sharding,
    "groups": plain,
    "mode": last_word,
}


def _take_scales(keywords: dict[str, Any], image: Document) -> None:
    """An op file has whole numbers, so other scales become the output's shape."""
    given = keywords.pop("scale_factor")
    scales = list(given) if hasattr(given, "__len__") else [given, given]
    if len(scales) != 2 or not all(0 < scale < math.inf for scale in scales):
        raise InputError("scale_factor is one number above 0, or one each for height and width")
    shape = image.get("shape", [])
    if all(scale == int(scale) for scale in scales):
        keywords["scale_factor"] = [int(scale) for scale in scales]
    elif len(shape) == 4:
        keywords["shape"] = [shape[0], int(shape[1] * scales[0]), int(shape[2] * scales[1])]
        keywords["shape"] += shape[3:]


def take_image_keys(function: str, keywords: dict[str, Any], inputs: list[Document]) -> Document:
    """Takes those arguments out of `keywords`, and gives their keys in an op file."""
    if "compute_config" in keywords:
        keywords["compute_kernel_config"] = keywords.pop("compute_config")
    if function == "upsample" and "scale_factor" in keywords and inputs:
        _take_scales(keywords, inputs[0])
    if function == "conv2d":
        keywords.pop("return_output_dim", None)
        keywords.pop("return_weights_and_bias", None)
        for weights in inputs[1:]:  # A plain shape stands for a tensor on the host.
            weights.setdefault("layout", "row_major")
    return {name: read(keywords.pop(name)) for name, read in _READERS.items() if name in keywords}
