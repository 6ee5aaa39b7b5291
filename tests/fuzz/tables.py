"""An Atheris target for the Python reader that NPE_FUZZ names: report or matrix.

Only the library's own errors may come out. The C++ target `op` takes the calls further.
"""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["npe"]):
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


if __name__ == "__main__":
    use = {"report": use_report, "matrix": use_matrix}[os.environ["NPE_FUZZ"]]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "input.csv"

        def fuzz(data):
            file.write_bytes(data)
            with contextlib.suppress(npe.Error):
                use(file)

        atheris.Setup(sys.argv, fuzz)
        atheris.Fuzz()
