import itertools
import math
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .. import _core
from .._support.files import to_json, write_file
from .._support.types import PathLike

GAP_NS = 100
CHUNK_BYTES = 1 << 20
CLOSING = b"\n]}\n"
OPENING = (
    b'{"displayTimeUnit":"ns","traceEvents":[\n'
    b'{"ph":"M","name":"process_sort_index","pid":%d,"args":{"sort_index":0}}'
)


def write_perfetto(
    path: PathLike,
    runs: Iterable[_core.Run],
    *,
    earliest_ns: Iterable[float] = (),
    events: Iterable[dict[str, Any]] = (),
) -> None:
    """A Chrome trace of the runs, one after another. It holds only one at a time.

    earliest_ns: for each run, a time before which it does not start.
    events: further ones, in Chrome's trace format.
    """

    def chunks(part_file: Path) -> Iterator[bytes]:
        free_ns = 0
        for run, wanted_ns in zip(
            runs, itertools.chain(earliest_ns, itertools.repeat(0)), strict=False
        ):
            start_ns = max(free_ns, round(wanted_ns))
            length_ns, first_chip = _core.write_chrome_events(run, part_file, start_ns, None)
            if free_ns == 0:
                yield OPENING % (first_chip + 1)
            free_ns = start_ns + math.ceil(length_ns) + GAP_NS
            with part_file.open("rb") as part:
                while chunk := part.read(CHUNK_BYTES):
                    yield chunk
        if free_ns == 0:
            yield OPENING % 1
        yield from (f",\n{to_json(event)}".encode() for event in events)
        yield CLOSING

    with tempfile.TemporaryDirectory() as folder:
        write_file(path, chunks(Path(folder) / "events"))
