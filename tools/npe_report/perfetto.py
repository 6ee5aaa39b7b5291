"""A Chrome trace of the simulated run, with the ops one after another."""

import itertools
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import npe
from npe._files import write_file
from npe._job import Job
from npe._native import PathLike, Progress

GAP_NS = 100
CHUNK_BYTES = 1 << 20
OPENING = (
    b'{"displayTimeUnit":"ns","traceEvents":[\n'
    b'{"ph":"M","name":"process_sort_index","pid":%d,"args":{"sort_index":0}}'
)


def write_perfetto(path: PathLike, job: Job, analysis: npe.Analysis, on_progress: Progress) -> None:
    lengths_ns = [math.ceil(op.predicted_cycles / op.clock_ghz) + GAP_NS for op in analysis.ops]
    with tempfile.TemporaryDirectory() as folder:
        starts_ns = [0, *itertools.accumulate(lengths_ns)]
        job.run(
            analysis.ops, chrome_dir=folder, chrome_starts_ns=starts_ns, on_progress=on_progress
        )

        def chunks() -> Iterator[bytes]:
            yield OPENING % (analysis.ops[0].chips[0].device + 1)
            for index in range(len(analysis.ops)):
                with (Path(folder) / str(index)).open("rb") as part:
                    while chunk := part.read(CHUNK_BYTES):
                        yield chunk
            yield b"\n]}\n"

        write_file(path, chunks())
