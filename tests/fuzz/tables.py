"""An Atheris target for the Python reader that NPE_FUZZ names: report or matrix.

Only the library's own errors may come out. The C++ target `op` takes the calls further.
"""

import contextlib
import os
import random
import re
import sys
import tempfile
from pathlib import Path

import atheris
import npe
from npe._ops_report import OpsReport
from npe._report_ops import ReportOps
from npe._traffic_matrix import read_matrix


def use_report(file):
    report = OpsReport(file)
    report.host_times_ns()
    ops = ReportOps(report, None)
    for op in ops.ops:
        ops.files_of(op)
        ops.unmodelled(op)
        ops.trusted_ns(op)


def use_matrix(file):
    matrix = read_matrix(file)
    assert all(len(row) == len(matrix) and min(row) >= 0 for row in matrix)


def mutate(data, most_bytes, seed):
    """Mostly within one value, since damage to the table's frame ends the reading at once."""
    chance = random.Random(seed)
    values = list(re.finditer(rb"[\w.-]+", data))
    values = [one for one in values if one.start() > data.find(b"\n")]
    if not values or chance.random() < 0.2:
        return atheris.Mutate(data, most_bytes)
    value = chance.choice(values)
    others = [b"", b"0", b"1", b"33", b"-1", b"1e300", b"9" * 30, chance.choice(values)[0]]
    new = chance.choice([*others, atheris.Mutate(value[0], len(value[0]) + 8)])
    return (data[: value.start()] + new + data[value.end() :])[:most_bytes]


if __name__ == "__main__":
    use = {"report": use_report, "matrix": use_matrix}[os.environ["NPE_FUZZ"]]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "input.csv"

        def fuzz(data):
            file.write_bytes(data)
            with contextlib.suppress(npe.Error):
                use(file)

        atheris.instrument_all()
        atheris.Setup(sys.argv, fuzz, custom_mutator=mutate)
        atheris.Fuzz()
