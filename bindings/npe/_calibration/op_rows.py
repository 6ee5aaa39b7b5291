"""A measured ttnn op."""

from collections.abc import Iterable
from dataclasses import dataclass

from .._values.ttnn_objects import Document

# A shorter op is mostly its launch, so it is fitted but not judged.
SHORTEST_JUDGED_NS = 2000


@dataclass(frozen=True)
class OpRow:
    source: str  # "matmul", "reports" or "sweeps"
    file: str
    line: int
    spec: Document  # Its op file.
    cycles: float
    label: str = ""
    calls: int = 1
    is_judged: bool = True
    is_fitted: bool = True

    @property
    def case(self) -> str:
        shapes = [tensor["shape"] for tensor in self.spec["inputs"]]
        return f"line {self.line}: {self.label or self.spec['op']} of {shapes}"


def for_core(rows: Iterable[OpRow]) -> list[tuple[Document, bool]]:
    """The GEMM report's timer stops with the math threads."""
    return [(row.spec, row.source == "matmul") for row in rows]


def op_file(function: str, device: str, inputs: list[Document], **keys: object) -> Document:
    return {"format": "npe-op", "version": 1, "op": function, "device": device} | {
        "inputs": inputs,
        **keys,
    }
