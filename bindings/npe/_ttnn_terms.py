"""ttnn's names for types, memories and program configs, as an op file spells them."""

from collections.abc import Callable
from typing import Any

from ._errors import InputError

Document = dict[str, Any]
Fields = Callable[[str], Any]  # Gives a field of a config by ttnn's name, or None.

CONFIG_CLASSES = {
    "2d": "MatmulMultiCoreReuseMultiCastProgramConfig",
    "1d": "MatmulMultiCoreReuseMultiCast1DProgramConfig",
    "reuse": "MatmulMultiCoreReuseProgramConfig",
    "dram_sharded": "MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig",
    "minimal": "MinimalMatmulConfig",
}


def last_word(value: object) -> str:
    """`bfloat16` for ttnn.bfloat16, `DataType::BFLOAT16` and `DataType.BFLOAT16`."""
    return str(value).replace("::", ".").rpartition(".")[2].lower()


def sharding_of(value: object) -> str:
    return last_word(value).removesuffix("_sharded")


def activation_of(value: object) -> str:
    """`add` for `UnaryOpType::ADD_UNARY_SFPU`."""
    return last_word(value).removesuffix("_unary_sfpu").removeprefix("unary_")


def matmul_config(class_name: str, field: Fields) -> Document:
    kind = next((kind for kind, name in CONFIG_CLASSES.items() if name == class_name), None)
    if kind is None:
        raise InputError(f"there is no model for a {class_name}")
    if field("gather_in0"):
        raise InputError("there is no model for a matmul that gathers its first input in a ring")
    config = {"kind": kind, "grid": field("compute_with_storage_grid_size")}
    if kind == "minimal":
        return config | {
            "in0_block_w": field("K_block_size"),
            "out_block": [field("M_block_size"), field("N_block_size")],
            "out_subblock": [field("subblock_h"), field("subblock_w")],
        }
    for name in ("in0_block_w", "per_core_M", "per_core_N"):
        config[name.lower()] = field(name)
    for name in ("out_block", "out_subblock"):
        if field(f"{name}_h"):
            config[name] = [field(f"{name}_h"), field(f"{name}_w")]
    for name in ("mcast_in0", "transpose_mcast", "fuse_batch"):
        if field(name) is not None:
            config[name] = bool(field(name))
    return config
