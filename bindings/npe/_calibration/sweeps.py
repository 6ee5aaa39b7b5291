"""Sweeps of one kind of op on silicon. Each row becomes an op file."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from .. import _core
from .._support.files import read_table
from .._values.devices import describe
from .._values.ttnn_objects import Document
from .conv_sweep import conv_op_document
from .op_rows import OpRow, op_file
from .silicon import Cells

CARD_OF_BOARD = {"n150": "N150", "p100a": "P100"}
# The costs of the other functions are measured against these, which cost the vector engine nothing.
PLAIN_FUNCTIONS = ("identity", "add")
_ELEMENTWISE = {name: count for count in (1, 2, 3) for name in _core.element_functions(count)}
_CALLED_AS = {"assign": "clone", "div_": "divide", "round_binary": "round"}
# The sweeps do not give these. They are what tt-metal's models and tests use.
_DECODE_CHUNK_TOKENS = 128
_PREFILL_BLOCK_TOKENS = 128


def _grid_of(cores: int) -> list[int]:
    return [11, 10] if cores == 110 else [min(8, cores), -(-cores // 8)]


def _table(*shape: int) -> Document:
    return {"shape": list(shape), "dtype": "int32", "layout": "row_major"}


def _prefill(cells: Cells) -> Document:
    batch, tokens, size = (cells.integer(name) for name in ("batch", "seq", "head_dim"))
    keys = cells.integer("kv_seq") if cells.text("kv_seq") else tokens
    q = {"shape": [batch, cells.integer("heads"), tokens, size], "dtype": cells.text("q_dtype")}
    k = {"shape": [batch, cells.integer("kv_heads"), keys, size], "dtype": cells.text("kv_dtype")}
    inputs: list[Document] = [q, k, k]
    own: Document = {"is_causal": bool(cells.integer("causal", 0))}
    if cells.text("window"):
        own["sliding_window_size"] = cells.integer("window")
    if cells.integer("mask", 0):
        inputs.append({"shape": [batch, 1, tokens, keys], "dtype": "bfloat4_b"})
        own["scales_mask"] = False
    if cells.text("chunk_start"):
        own["chunk_start_idx"] = cells.integer("chunk_start", 0)
        blocks = -(-(own["chunk_start_idx"] + tokens) // _PREFILL_BLOCK_TOKENS)
        k["shape"] = [batch * blocks, cells.integer("kv_heads"), _PREFILL_BLOCK_TOKENS, size]
        inputs.append(_table(batch, blocks))
    return op_file(
        "chunked_" * ("chunk_start_idx" in own) + "scaled_dot_product_attention",
        "P100",
        inputs,
        fidelity=cells.text("fidelity"),
        fp32_dest_acc=bool(cells.integer("fp32_dest_acc", 0)),
        program_config={
            "compute_with_storage_grid_size": _grid_of(cells.integer("cores")),
            "q_chunk_size": cells.integer("q"),
            "k_chunk_size": cells.integer("k"),
            "exp_approx_mode": bool(cells.integer("exp_approx", 0)),
        },
        **own,
    )


def _decode(cells: Cells) -> Document:
    users, size, position = (
        cells.integer("batch"),
        cells.integer("head_dim"),
        cells.integer("pos", 0),
    )
    tokens = (position // _DECODE_CHUNK_TOKENS + 1) * _DECODE_CHUNK_TOKENS
    block = cells.integer("page_block", 0)
    blocks = -(-tokens // (block or tokens))
    cache = {
        "shape": [users * blocks, cells.integer("kv_heads"), block or tokens, size],
        "dtype": cells.text("kv_dtype"),
    }
    tables = [_table(users, blocks), _table(users)] if block else []
    return op_file(
        "paged_" * bool(block) + "scaled_dot_product_attention_decode",
        "P100",
        [{"shape": [1, users, cells.integer("heads"), size]}, cache, cache, *tables],
        cur_pos=[position],
        program_config={
            "compute_with_storage_grid_size": _grid_of(cells.integer("cores")),
            "k_chunk_size": _DECODE_CHUNK_TOKENS,
        },
    )


def _minimal_matmul(cells: Cells) -> Document:
    m, k, n = (cells.integer(side) for side in "MKN")
    grid = cells.grid("core_grid")
    return op_file(
        "minimal_matmul",
        "GALAXY",
        [{"shape": [m, k]}, {"shape": [k, n]}, {"shape": [1, n]}],
        compute_grid=grid,
        config={
            **{"kind": "minimal", "grid": grid, "in0_block_w": cells.integer("K_block")},
            "out_block": [cells.integer("M_block"), cells.integer("N_block")],
            "out_subblock": [cells.integer("subblock_h"), cells.integer("subblock_w")],
        },
    )


def _eltwise(cells: Cells) -> Document | None:
    """None for a function that has no model, as those of several kernels have not."""
    function = _CALLED_AS.get(cells.text("op"), cells.text("op").removesuffix("_"))
    if function not in _ELEMENTWISE and function != "clone":
        return None
    operands = 1 if function == "pow" else _ELEMENTWISE.get(function, 1)
    dtype = "int32" if function.startswith("bitwise") else "bfloat16"
    tensor = {"shape": [cells.integer("side")] * 2, "dtype": dtype}
    card = CARD_OF_BOARD[cells.choice("board", *CARD_OF_BOARD)]
    return op_file(function, card, [tensor] * operands)


# By a file's name: its reader, the column of its time, and that column's unit in ns, if not cycles.
SWEEPS: dict[str, tuple[Callable[[Cells], Document | None], str, float | None]] = {
    "sdpa_prefill": (_prefill, "measured_cycles", None),
    "sdpa_decode": (_decode, "measured_cycles", None),
    "minimal_matmul": (_minimal_matmul, "device_kernel_duration_ns", 1),
    "conv2d": (conv_op_document, "us", 1000),
    "eltwise": (_eltwise, "mean_ns", 1),
}


def read_sweep(path: Path) -> list[OpRow]:
    """Those of its rows that have a model."""
    document_of, time_column, unit_ns = SWEEPS[path.stem]
    header, lines = read_table(path, time_column)
    rows = []
    for line, values in lines:
        cells = Cells(path, line, header, values)
        if not (spec := document_of(cells)):
            continue
        per_unit = unit_ns * describe(spec["device"]).constant("clock_ghz") if unit_ns else 1
        label = next(
            (cells.text(name) for name in ("label", "op", "test_name") if cells.has(name)), ""
        )
        row = OpRow("sweeps", path.stem, line, spec, cells.number(time_column) * per_unit, label)
        is_fitted = path.stem != "eltwise" or spec["op"] in (*PLAIN_FUNCTIONS, "clone")
        rows.append(replace(row, is_fitted=is_fitted))
    return rows
