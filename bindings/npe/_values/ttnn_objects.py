"""ttnn's own tensors, memory configs and program configs, as an op file spells them."""

from collections.abc import Mapping
from typing import Any

from .._core import TensorSpec
from .._support.errors import InputError
from .._support.ttnn_names import CONFIG_CLASSES

Document = dict[str, Any]


def last_word(value: object) -> str:
    """`bfloat16` for ttnn.bfloat16, `DataType::BFLOAT16` and `DataType.BFLOAT16`."""
    return str(value).replace("::", ".").rpartition(".")[2].lower()


def plain(value: Any) -> Any:
    """A grid as its columns and rows, a member of an enum as its name, a config as its fields."""
    if hasattr(value, "x"):
        return [value.x, value.y]
    if hasattr(value, "name") or isinstance(value, str):
        return last_word(value)
    if isinstance(value, Mapping):
        return {key: plain(one) for key, one in value.items()}
    if type(value).__name__.endswith("Config"):
        fields = {name: getattr(value, name) for name in dir(value) if not name.startswith("_")}
        return {k: plain(one) for k, one in fields.items() if one is not None and not callable(one)}
    if hasattr(value, "ranges"):
        return [plain(one.start) + plain(one.end) for one in value.ranges()]
    return [*map(plain, value)] if hasattr(value, "__len__") else value


def memory_document(memory: Any) -> Any:
    if isinstance(memory, str):
        return {"buffer" if memory.lower() in ("dram", "l1") else "layout": memory}
    if not hasattr(memory, "memory_layout"):
        return memory
    layout = last_word(memory.memory_layout).removesuffix("_sharded")
    found = {"buffer": last_word(memory.buffer_type), "layout": layout}
    if (spec := memory.shard_spec) is None:
        return found
    return found | {
        "grid": plain(spec.grid.bounding_box().grid_size()),
        "core_ranges": plain(spec.grid) if hasattr(spec.grid, "ranges") else [],
        "shard_shape": list(spec.shape),
        "orientation": last_word(spec.orientation),
    }


def tensor_document(shape: Any, dtype: Any, layout: Any, memory: Any) -> Document:
    if isinstance(shape, str) or not hasattr(shape, "__len__"):
        raise InputError(f"a shape is a list of sizes, such as [32, 1024], and not {shape!r}")
    return {
        "shape": list(shape),
        "dtype": last_word(dtype),
        "layout": last_word(layout),
        "memory": memory_document(memory),
    }


def input_document(value: Any) -> Document:
    """Of a shape, a TensorSpec, an op file's dict, or ttnn's own tensor or spec."""
    if isinstance(value, TensorSpec):
        return value.to_dict()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "memory_config"):
        memory = value.memory_config() if callable(value.memory_config) else value.memory_config
        return tensor_document(list(value.shape), value.dtype, value.layout, memory)
    if isinstance(value, str) or not hasattr(value, "__len__"):
        raise InputError(f"{value!r} is neither a shape nor a tensor")
    return {"shape": list(value)}


def config_document(config: Any) -> Document:
    def field(name: str) -> Any:
        return plain(getattr(config, name, None))

    class_name = type(config).__name__
    kind = next((kind for kind, name in CONFIG_CLASSES.items() if name == class_name), None)
    if kind is None:
        raise InputError(f"there is no model for a {class_name}")
    if field("gather_in0"):
        raise InputError("there is no model for a matmul that gathers its first input in a ring")
    found = {"kind": kind, "grid": field("compute_with_storage_grid_size")}
    if kind == "minimal":
        return found | {
            "in0_block_w": field("K_block_size"),
            "out_block": [field("M_block_size"), field("N_block_size")],
            "out_subblock": [field("subblock_h"), field("subblock_w")],
        }
    names = "in0_block_w per_core_M per_core_N mcast_in0 transpose_mcast fuse_batch"
    found |= {name.lower(): field(name) for name in names.split()}
    found["workers_per_bank"] = field("num_workers_per_dram_bank")
    for name in ("out_block", "out_subblock"):
        if field(f"{name}_h"):
            found[name] = [field(f"{name}_h"), field(f"{name}_w")]
    return found


def first_output(call: Document) -> Document:
    """Of an op file. One that updates an input in place is that input."""
    own: Document = call["output"] if "output" in call else call["outputs"][0]
    return call["inputs"][own["input"]] if "input" in own else own
