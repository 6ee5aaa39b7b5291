import math
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from .. import _core
from .._support.files import write_file
from .._support.types import PathLike

GAP_NS = 100
CHUNK_BYTES = 1 << 20
CLOSING = b"\n]}\n"
OPENING = (
    b'{"displayTimeUnit":"ns","traceEvents":[\n'
    b'{"ph":"M","name":"process_sort_index","pid":%d,"args":{"sort_index":0}}'
)


def write_perfetto(path: PathLike, runs: Iterable[_core.Run]) -> None:
    """A Chrome trace of the runs, one after another. It holds only one at a time."""

    def chunks(events: Path) -> Iterator[bytes]:
        start_ns = 0
        for run in runs:
            length_ns, first_chip = _core.write_chrome_events(run, events, start_ns, None)
            if start_ns == 0:
                yield OPENING % (first_chip + 1)
            start_ns += math.ceil(length_ns) + GAP_NS
            with events.open("rb") as part:
                while chunk := part.read(CHUNK_BYTES):
                    yield chunk
        yield CLOSING if start_ns else OPENING % 1 + CLOSING

    with tempfile.TemporaryDirectory() as folder:
        write_file(path, chunks(Path(folder) / "events"))
