"""Measured ttnn ops: the matmuls of tt-metal's GEMM report, and the rows of ops reports."""

from pathlib import Path

from .._core import judged_ops
from .._support.files import read_table
from .._values.devices import describe
from .._values.ttnn_objects import Document
from .silicon import Cells, SiliconRow

CARD_OF_FILE = {"n150": "N150", "p150": "P150"}
MATMUL_TEST = "gemm"


def _matmul_of(cells: Cells, card: str) -> Document:
    def pair(first: str, second: str) -> list[int]:
        return [cells.integer(first), cells.integer(second)]

    def tensor(name: str, shape: list[int]) -> Document:
        is_sharded = cells.choice(f"{name}_storage", "l1", "dram") == "l1"
        memory = {"layout": "block" if is_sharded else "interleaved"}
        return {"shape": shape, "dtype": cells.text("dtype"), "memory": memory}

    sides = cells.text("grid").split("x")
    if len(sides) != 2 or not all(side.strip().isdecimal() for side in sides):
        raise cells.reject("grid", "columns x rows, such as 8x8")
    grid = [int(side) for side in sides]
    return {
        **{"format": "npe-op", "version": 1, "op": "matmul", "device": card, "compute_grid": grid},
        "inputs": [tensor("in0", pair("m", "k")), tensor("in1", pair("k", "n"))],
        "output": tensor("out", pair("m", "n")),
        "fidelity": cells.text("fidelity"),
        "config": {
            "kind": "2d",
            **{name: cells.integer(name) for name in ("in0_block_w", "per_core_m", "per_core_n")},
            **{name: pair(f"{name}_h", f"{name}_w") for name in ("out_block", "out_subblock")},
        },
    }


def read_matmul_file(path: Path) -> list[SiliconRow]:
    """A row's cycles end with the math threads."""
    card = CARD_OF_FILE[path.stem]
    clock_ghz = describe(card).constant("clock_ghz")
    header, lines = read_table(path, "device_ns")
    rows = [(line, Cells(path, line, header, values)) for line, values in lines]
    return [
        SiliconRow(
            path.stem,
            line,
            _matmul_of(cells, card),
            cells.number("device_ns") * clock_ghz,
            MATMUL_TEST,
        )
        for line, cells in rows
    ]


def read_report_rows(path: Path) -> list[SiliconRow]:
    """The distinct modelled ops that are long enough to judge. Another CSV file has none."""
    return [
        SiliconRow(path.stem, line, op.to_dict(), ns * op.target.device.constant("clock_ghz"), name)
        for line, name, op, ns in judged_ops(path)
    ]


def for_core(rows: list[SiliconRow]) -> list[tuple[Document, float, bool]]:
    return [(row.spec, row.cycles, row.test == MATMUL_TEST) for row in rows]
