"""The ttnn call behind a row of an ops report. No measured column is read here."""

import re
from collections.abc import Callable
from typing import Any

from ._errors import InputError
from ._ops_report import OpsReport
from ._report_tensors import TILE, Grid, ReportedTensor, memory_in, read_tensors
from ._ttnn_terms import Document, activation_of, last_word, matmul_config

# By the op's code in lower case, without the endings that differ between releases.
_FUNCTION_OF_CODE = {
    "minimalmatmul": "minimal_matmul",
    "binaryng": "binary",
    "tilizewithvalpadding": "tilize_with_val_padding",
    "untilizewithunpadding": "untilize_with_unpadding",
    "untilizecodegen": "untilize",
    "interleavedtosharded": "interleaved_to_sharded",
    "shardedtointerleaved": "sharded_to_interleaved",
    "layernorm": "layer_norm",
    "allgather": "all_gather",
    "allgatherasync": "all_gather",
    "reducescatter": "reduce_scatter",
    "reducescatterminimalasync": "reduce_scatter",
} | {
    name: name
    for name in (
        *("matmul", "unary", "binary", "typecast", "move", "copy", "clone", "transpose"),
        *("permute", "slice", "concat", "tilize", "untilize", "reshard", "softmax"),
    )
}
NO_MODEL = "there is no model of this op"
_VALUE = r"(\(x=\d{1,18}[;,] ?y=\d{1,18}\)|\d{1,18}-\d{1,18}|\w{1,100})"
_TRANSPOSED = {"wh": [2, 3], "hc": [1, 2], "cn": [0, 1]}


def _numbers_in(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"-?\d{1,18}", text)]


def _fields_of(text: str) -> Callable[[str], Any]:
    """Those of a printed struct."""

    def field(name: str) -> Any:
        found = re.search(rf"\b{name}={_VALUE}", text)
        if not found or found[1] == "std":
            return None
        numbers = _numbers_in(found[1].replace("-", " "))
        if len(numbers) == 2:
            return numbers
        return (
            int(found[1])
            if found[1].isdecimal()
            else {"true": 1, "false": 0}.get(found[1], found[1])
        )

    return field


class ReportedCall:
    """Raises InputError, with the reason, for a row that has no model."""

    def __init__(self, report: OpsReport, row: int, grid: Grid, banks: int) -> None:
        self._report, self._row, self._grid, self._banks = report, row, grid, banks
        code = report.text(row, "OP CODE").rpartition("::")[2].lower()
        self._function = _FUNCTION_OF_CODE.get(re.sub(r"(device)?op(eration)?$", "", code), "")
        self._attributes = dict(re.findall(r"'([^']*)': '([^']*)'", report.text(row, "ATTRIBUTES")))
        try:  # Even an op without a model may show the shards of the next one's input.
            self._inputs = read_tensors(report, row, "INPUT")
            outputs = read_tensors(report, row, "OUTPUT")
            if not self._inputs or not outputs:
                raise InputError("the row lists no tensors")
        except InputError as error:
            raise InputError(str(error) if self._function else NO_MODEL) from None
        self.output = outputs[-1]
        self.output.take_shards(memory_in(self._attribute(r"(output_)?mem(ory)?_config")))
        self._cores = max(1, round(report.number(row, "CORE COUNT") or grid[0] * grid[1]))

    def _attribute(self, pattern: str) -> str:
        """All whose names match, joined."""
        return " ".join(v for k, v in self._attributes.items() if re.fullmatch(pattern, k))

    def _kernels(self, kind: str) -> list[str]:
        return re.findall(r"\b(\w+)\.cpp", self._report.text(self._row, f"{kind} KERNEL SOURCE"))

    def document(self, made: Callable[[ReportedTensor], Document | None], arch: str) -> Document:
        """`made` gives the memory in which an earlier op last left a tensor of that size."""
        function = self._function
        if not function:
            raise InputError(NO_MODEL)
        keys: Document = {"op": function} | self._compute_keys() | self._own_keys(function)
        if not keys["op"]:
            raise InputError("the row does not name its function")
        for tensor in self._inputs:
            if function == "matmul" and "config" in keys:
                self._shard_for_config(tensor, keys["config"], made(tensor))
            if function != "reshard" and tensor.size == self.output.size:
                tensor.take_shards(self.output.memory)
            tensor.take_shards(made(tensor), None if function == "reshard" else self._cores)
            if tensor.memory["buffer"] == "dram":
                tensor.spread(self._banks, (self._banks, 1))
            tensor.spread(
                self._grid[0] * self._grid[1] if function == "reshard" else self._cores, self._grid
            )
        if self.output.size == self._inputs[0].size:
            self.output.take_shards(self._inputs[0].memory)
        if function != "matmul":
            self.output.spread(self._cores, self._grid)
        output: Document = {"dtype": self.output.dtype, "memory": self.output.memory}
        if function.endswith("padding"):
            output["shape"] = self.output.shape
        return keys | {
            "format": "npe-op",
            "version": 1,
            "compute_grid": self._grid,
            "inputs": [tensor.document() for tensor in self._inputs],
            "output": output,
            "older_kernels": self._older_kernels(function, arch),
        }

    def _compute_keys(self) -> Document:
        field = _fields_of(self._attribute("compute_kernel_config"))
        keys = {
            "fidelity": field("math_fidelity")
            or self._report.text(self._row, "MATH FIDELITY")
            or None,
            "activations": [
                activation_of(name)
                for name in re.findall(
                    r"UnaryOpType::\w+",
                    self._attribute(r"op_chain|.*activations?|(program_)?config"),
                )
            ],
        }
        flags = {"fp32_dest_acc": "fp32_dest_acc_en", "packer_l1_acc": "packer_l1_acc"}
        keys |= {key: bool(field(name)) for key, name in flags.items() if field(name) is not None}
        is_fast = re.search(r"GELU[;,] ?param=.1", " ".join(self._attributes.values()))
        is_softmax = self._function == "softmax"
        return keys | {"approximate": bool(is_fast or (is_softmax and field("math_approx_mode")))}

    def _own_keys(self, function: str) -> Document:
        if function in ("move", "copy"):
            del self._inputs[1:]  # The second is where it goes.
        readers: dict[str, Callable[[], Document]] = {
            "matmul": self._matmul,
            "minimal_matmul": self._matmul,
            "unary": self._unary,
            "binary": self._binary,
            "transpose": self._transpose,
            "permute": self._permute,
            "slice": self._slice,
            "concat": lambda: {"dim": self._changed_dim()},
            "layer_norm": self._norm,
            "softmax": self._softmax,
            "all_gather": self._collective,
            "reduce_scatter": self._collective,
        }
        return readers.get(function, dict)()

    def _changed_dim(self) -> int:
        sides = zip(self._inputs[0].shape, self.output.shape, strict=True)
        return next((dim for dim, (before, after) in enumerate(sides) if before != after), 3)

    def _unary(self) -> Document:
        chain = self._compute_keys()["activations"]
        return {"op": chain[0] if chain else "", "activations": chain[1:]}

    def _binary(self) -> Document:
        del self._inputs[2:]  # A third is where it goes.
        for tensor in self._inputs:
            for dim in (2, 3):  # Older reports give a broadcast side only as padded.
                if tensor.shape[dim] == TILE < self.output.shape[dim]:
                    tensor.shape[dim] = 1
        return {"op": last_word(self._attribute("binary_op_type"))}

    def _matmul(self) -> Document:
        for tensor, name in zip(self._inputs, "ab", strict=False):
            if self._attribute(f"transpose_{name}") == "true":
                tensor.shape[2:] = tensor.shape[:1:-1]
        printed = self._attribute("(program_)?config")
        if "Config(" in printed and "MatmulMultiCoreProgramConfig" not in printed:
            return {"config": matmul_config(printed.partition("(")[0], _fields_of(printed))}
        return {
            "core_grid": _numbers_in(self._attribute("user_core_coord").replace("-", " ")) or None
        }

    def _shard_for_config(
        self, tensor: ReportedTensor, config: Document, made: Document | None
    ) -> None:
        """The first input's shards are as high as a core's part of the output."""
        if tensor is not self._inputs[0] or not tensor.lacks_shards:
            return
        grid = config["grid"] or list(self._grid)
        sizes = [config.get(key) for key in ("per_core_m", "per_core_n", "in0_block_w")]
        sizes += grid if isinstance(grid, list) else [None]
        if not all(isinstance(size, int) and size > 0 for size in sizes):
            raise InputError("its program config lacks the sizes that its shards follow from")
        if made and made["shard_shape"][0] == TILE * config["per_core_m"]:
            tensor.take_shards(made)
        step, transposes = config["in0_block_w"], config.get("transpose_mcast", False)
        across = {
            "height": 1,
            "width": min(-(-self.output.size[1] // config["per_core_n"]), grid[0] * grid[1]),
        }.get(tensor.sharding, grid[transposes])
        width = -(-tensor.size[1] // (across * step)) * step
        tensor.take_shards(
            {
                "layout": tensor.sharding,
                "grid": grid,
                "shard_shape": [TILE * config["per_core_m"], TILE * width],
                "orientation": "col_major" if transposes else "row_major",
            }
        )

    def _restore_logical_sides(self, order: list[int]) -> None:
        """A padded side shows its true length once it has become a batch."""
        for after, before in enumerate(order[:2]):
            self._inputs[0].shape[before] = self.output.shape[after]

    def _transpose(self) -> Document:
        dims = _TRANSPOSED.get(last_word(self._attribute("dim")))
        if dims == _TRANSPOSED["hc"]:
            self._restore_logical_sides([0, 2, 1, 3])
        return {"dims": dims}

    def _permute(self) -> Document:
        dims = _numbers_in(self._attribute("dims"))
        folded = len(dims) - 4
        order = [*range(-folded), *(dim - folded for dim in dims[max(0, folded) :])]
        if sorted(order) != [0, 1, 2, 3]:
            raise InputError("the report lists only four of the dimensions that it permutes")
        self._restore_logical_sides(order)
        return {"dims": order}

    def _slice(self) -> Document:
        if set(_numbers_in(self._attribute("step"))) - {1}:
            raise InputError("slice has no model for steps above 1")
        del self._inputs[1:]
        start = [0, 0, 0, 0, *_numbers_in(self._attribute("slice_start"))][-4:]
        sides = zip(start, self.output.shape, self._inputs[0].shape, strict=True)
        return {"start": start, "end": [min(first + size, whole) for first, size, whole in sides]}

    def _norm(self) -> Document:
        if "ALL_GATHER" in self._attribute("distributed_norm_stage"):
            raise InputError("layer_norm has no model for a row that is spread over chips")
        return {"op": "rms_norm" if "RMS" in self._attribute("norm_type") else "layer_norm"}

    def _softmax(self) -> Document:
        is_across = any(re.search(r"softmax_[hc]", name) for name in self._kernels("COMPUTE"))
        return {"dim": -2 if is_across else -1}

    def _collective(self) -> Document:
        del self._inputs[1:]
        dim = self._changed_dim()
        sides = self._inputs[0].shape[dim], self.output.shape[dim]
        links = max([1, *_numbers_in(self._attribute("num_links"))])
        return {
            "dim": dim,
            "devices": max(sides) // min(sides),
            "links": links,
            "workers": max(1, -(-self._cores // (2 * links)) - 1),  # One core of each is a mux.
            "topology": "ring" if "Ring" in self._attribute("topology") else "linear",
        }

    def _older_kernels(self, function: str, arch: str) -> list[str]:
        compute, movers = self._kernels("COMPUTE"), self._kernels("DATA MOVEMENT")
        # Reports gained this column at about the time that these kernels lost their barriers.
        is_old = not self._report.has("PROGRAM HASH")
        waits_for_each_page = {
            "tilize_with_val_padding": is_old,
            "interleaved_to_sharded": is_old and arch == "blackhole",
            "sharded_to_interleaved": "nd_shard_spec" not in self._attribute(".*config"),
        }
        uses = {
            "barrier-per-write": is_old,
            "barrier-per-page": waits_for_each_page.get(function),
            "filled-broadcast": "eltwise_binary" in compute,
            "untilize-by-rows": function == "untilize" and any("reader_unary" in k for k in movers),
            "slow-untilize": "use_pack_untilize" in self._attributes
            and any(name.startswith("untilize") for name in compute),
        }
        return [name for name, is_used in uses.items() if is_used]
