"""The tensors of an ops report's rows. A report names their memories, but not their shards."""

import math
import re
from dataclasses import dataclass

from ._errors import InputError
from ._ops_report import OpsReport
from ._ttnn_terms import Document, last_word, sharding_of

TILE = 32
Grid = tuple[int, int]

_CORE = re.compile(r'x"?[=:] ?(\d{1,18})[;,] ?"?y"?[=:] ?(\d{1,18})')
_SHARD = re.compile(
    r"shard_spec=ShardSpec.grid=(.{0,20000}?)[;,] ?shape=.(\d{1,18})[;,] ?(\d{1,18})(.*)"
)
_PHYSICAL = re.compile(r"physical_shard_shape=.(\d{1,18})[;,] ?(\d{1,18})")


def cores_in(text: str) -> list[Grid]:
    return [(int(x), int(y)) for x, y in _CORE.findall(text)]


@dataclass
class ReportedTensor:
    shape: list[int]  # Logical where the report gives it, else padded.
    dtype: str
    layout: str
    memory: Document

    @property
    def sharding(self) -> str:
        return str(self.memory["layout"])

    @property
    def step(self) -> int:
        return TILE if self.layout == "tile" else 1

    @property
    def size(self) -> Grid:
        """Its height and width in tiles, or in elements if it is row-major."""
        *batches, height, width = self.shape
        return math.prod(batches) * -(-height // self.step), -(-width // self.step)

    @property
    def lacks_shards(self) -> bool:
        return self.sharding != "interleaved" and "grid" not in self.memory

    def document(self) -> Document:
        return {name: getattr(self, name) for name in ("shape", "dtype", "layout", "memory")}

    def shards_with(self, memory: Document) -> Grid:
        """The rows and columns of shards that it would have there."""
        (height, width), (shard_height, shard_width) = self.size, memory["shard_shape"]
        return -(-height * self.step // shard_height), -(-width * self.step // shard_width)

    def take_shards(self, memory: Document | None, cores: int | None = None) -> None:
        """If those of `memory` cover it, and are as many as `cores`."""
        if not self.lacks_shards or not memory or "shard_shape" not in memory:
            return
        rows, columns = self.shards_with(memory)
        across, down = memory["grid"][:: -1 if memory["orientation"] == "col_major" else 1]
        covers = {
            "height": columns == 1 and rows <= across * down,
            "width": rows == 1 and columns <= across * down,
        }.get(self.sharding, rows <= down and columns <= across)
        is_whole = all(side % self.step == 0 for side in memory["shard_shape"])
        if (
            memory["layout"] == self.sharding
            and covers
            and is_whole
            and cores in (None, rows * columns)
        ):
            self.memory = memory | {"buffer": self.memory["buffer"]}

    def spread(self, cores: int, grid: Grid) -> None:
        """Equal shards on that many cores, in as many rows of the grid as they can use."""
        if not self.lacks_shards:
            return
        height, width = self.size

        def used(length: int, parts: int) -> int:
            return -(-length // -(-length // parts))

        splits = {"height": [(cores, 1)], "width": [(1, cores)]}.get(self.sharding) or [
            (rows, columns) for rows in range(1, grid[1] + 1) for columns in range(1, grid[0] + 1)
        ]
        rows, columns = min(
            splits,
            key=lambda s: (abs(used(height, s[0]) * used(width, s[1]) - cores), s[0] * s[1], -s[0]),
        )
        wrapped = [min(cores, grid[0]), -(-cores // grid[0])]
        self.memory |= {
            "grid": [columns, rows] if self.sharding == "block" else wrapped,
            "shard_shape": [-(-height // rows) * self.step, -(-width // columns) * self.step],
            "orientation": "row_major",
        }


def memory_in(text: str) -> Document | None:
    """A MemoryConfig as a report prints it, if it has shards."""
    shard, layout = _SHARD.search(text), re.search(r"\b(\w+)_SHARDED", text)
    corners = cores_in(shard[1]) if shard else []
    if not shard or not layout or not corners:
        return None
    physical = _PHYSICAL.search(shard[4])
    sides = [int(side) for side in (physical.groups() if physical else shard.groups()[1:3])]
    if 0 in sides:
        return None
    ranges = list(zip(corners[::2], corners[1::2], strict=False))
    columns = max(x for x, _ in corners) - min(x for x, _ in corners) + 1
    cores = sum((x1 - x0 + 1) * (y1 - y0 + 1) for (x0, y0), (x1, y1) in ranges)
    return {
        "layout": layout[1].lower(),
        "grid": [columns, -(-cores // columns)],
        "shard_shape": sides,
        "orientation": "col_major" if "COL_MAJOR" in shard[4] else "row_major",
    }


def read_tensors(report: OpsReport, row: int, side: str) -> list[ReportedTensor]:
    """`side` is INPUT or OUTPUT. An optional input that was not given has empty cells."""
    tensors = []
    for name in report.tensor_names(side):
        sides = [
            report.text(row, f"{name}_{axis}") or report.text(row, f"{name}_{axis}_PAD[LOGICAL]")
            for axis in "WZYX"
        ]
        if not any(sides):
            continue
        numbers = [
            re.fullmatch(r"(?:\d{1,18}\[)?([1-9]\d{0,17})(?:\.0)?\]?", text) for text in sides
        ]
        place = re.search(
            r"(DRAM|L1)\w{0,20}?_(INTERLEAVED|[A-Z]{1,20}_SHARDED)",
            report.text(row, f"{name}_MEMORY"),
        )
        if not all(numbers):
            raise InputError(f"the shape of {name} is {' x '.join(sides)}, not four whole numbers")
        if not place:
            raise InputError(f"{name} is in neither DRAM nor L1")
        tensors.append(
            ReportedTensor(
                [int(number[1]) for number in numbers if number],
                last_word(report.text(row, f"{name}_DATATYPE")),
                last_word(report.text(row, f"{name}_LAYOUT")),
                {"buffer": place[1].lower(), "layout": sharding_of(place[2])},
            )
        )
    return tensors
