"""The tuner against published matmul configs.

With `--ttnn-python`, an interpreter that has the `ttnn` wheel also runs each winner's code.
"""

import argparse
import subprocess
from pathlib import Path

from npe import ops
from npe._calibration.op_tables import read_matmul_file

TUNED_STRIDE = 9


def tune_published(folder: Path, ttnn_python: str | None) -> None:
    programs = []
    for file in sorted(folder.glob("*.csv")):
        for row in read_matmul_file(file)[3::TUNED_STRIDE]:
            published = ops.Op(row.spec).simulate().predicted_cycles
            # The tuner does not get the published config.
            untuned = {key: value for key, value in row.spec.items() if key != "config"}
            best = ops.Op(untuned).tune(change_layouts=False, listed=1)[0]
            programs.append(best.code)
            ratio = best.result.predicted_cycles / published
            print(f"{file.stem} line {row.line:2}: tuned over published {ratio:.3f}")
    if ttnn_python:
        script = "import ttnn\n" + "".join(
            f"{code}print(type(program_config))\n" for code in programs
        )
        subprocess.run([ttnn_python, "-c", script], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("matmuls", type=Path)
    parser.add_argument("--ttnn-python", metavar="PROGRAM")
    arguments = parser.parse_args()
    tune_published(arguments.matmuls, arguments.ttnn_python)


if __name__ == "__main__":
    main()
