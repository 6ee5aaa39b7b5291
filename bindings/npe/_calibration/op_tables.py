"""Measured ttnn ops: the matmuls of tt-metal's GEMM report, and the rows of ops reports."""

from pathlib import Path

from .._core import measured_ops
from .._support.files import read_table
from .._values.devices import describe
from .._values.ttnn_objects import Document
from .op_rows import SHORTEST_JUDGED_NS, OpRow
from .silicon import Cells

CARD_OF_FILE = {"n150": "N150", "p150": "P150"}


def _matmul_of(cells: Cells, card: str) -> Document:
    def pair(first: str, second: str) -> list[int]:
        return [cells.integer(first), cells.integer(second)]

    def tensor(name: str, shape: list[int]) -> Document:
        is_sharded = cells.choice(f"{name}_storage", "l1", "dram") == "l1"
        memory = {"layout": "block" if is_sharded else "interleaved"}
        return {"shape": shape, "dtype": cells.text("dtype"), "memory": memory}

    grid = cells.grid("grid")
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


def read_matmul_file(path: Path) -> list[OpRow]:
    card = CARD_OF_FILE[path.stem]
    clock_ghz = describe(card).constant("clock_ghz")
    header, lines = read_table(path, "device_ns")
    rows = [(line, Cells(path, line, header, values)) for line, values in lines]
    return [
        OpRow(
            "matmul",
            path.stem,
            line,
            _matmul_of(cells, card),
            cells.number("device_ns") * clock_ghz,
        )
        for line, cells in rows
    ]


def _needs_no_position(spec: Document) -> bool:
    """A report does not give a decode position, which matters unless the cache is one chunk."""
    if not spec["op"].endswith("attention_decode"):
        return True
    is_paged = spec["op"].startswith("paged")
    tokens = spec["inputs"][1]["shape"][2] * (spec["inputs"][3]["shape"][-1] if is_paged else 1)
    chunk = spec.get("program_config", {}).get("k_chunk_size") or (32 if is_paged else 512)
    return bool(tokens <= chunk)


def read_report_rows(path: Path) -> list[OpRow]:
    """The distinct ops that have a model. Another CSV file has none.

    Those that a note marks as stale are left out. Reports from before 2025, which do not give their
    cores' start times, have other kernels and are not fitted.
    """
    ops = measured_ops(path)
    header, lines = read_table(path, "OP CODE") if ops else ([], [])
    stale = {line for line, cells in lines if any(one.startswith("STALE") for one in cells)}
    is_old = "HOST START TS" in header and not any("FIRST TO LAST" in name for name in header)
    return [
        OpRow(
            *("reports", path.stem, line, spec, ns * op.target.device.constant("clock_ghz")),
            calls=calls,
            is_judged=ns > SHORTEST_JUDGED_NS,
            is_fitted=not is_old,
        )
        for line, op, ns, calls in ops
        if line not in stale and _needs_no_position(spec := op.to_dict())
    ]
