"""The tuner against published matmul configs, and extrapolation against whole simulations.

With `--ttnn-python`, an interpreter that has the `ttnn` wheel also runs each winner's code.
"""

import argparse
import subprocess
import time
from pathlib import Path

import npe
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


def long_ops(**keys: object) -> dict[str, ops.Op]:
    found: dict[str, ops.Op] = {}
    for device in ("N150", "P150"):
        keys["device"] = device
        wide, rows = [16384, 12288], ops.Tensor([262144, 1024], layout="row_major")
        narrow = ops.Tensor([8192, 8192], "bfloat8_b")
        found |= {
            f"{device} matmul, deep": ops.matmul([4096, 12288], [12288, 4096], **keys),
            f"{device} matmul 8192, bfloat8_b": ops.matmul(narrow, narrow, **keys),
            f"{device} matmul, flat": ops.matmul([2048, 16384], [16384, 4096], **keys),
            f"{device} matmul, batched": ops.matmul([256, 1024, 128], [256, 128, 1024], **keys),
            f"{device} matmul, decode": ops.matmul([32, 16384], [16384, 32768], **keys),
            f"{device} add": ops.add(wide, wide, **keys),
            f"{device} gelu": ops.gelu(wide, **keys),
            f"{device} transpose": ops.transpose([32768, 16384], 0, 1, **keys),
            f"{device} tilize": ops.tilize(rows, **keys),
            f"{device} untilize": ops.untilize(rows.shape, **keys),
            f"{device} layer norm": ops.layer_norm(rows.shape, **keys),
        }
    return found


def timed_cube(side: int, extrapolate: bool) -> tuple[int, float]:
    started = time.perf_counter()
    op = ops.matmul([side, side], [side, side], extrapolate=extrapolate)
    cycles = npe.simulate(op.freeze(), keep_details=False).predicted_cycles
    return cycles, time.perf_counter() - started


def compare_extrapolation() -> None:
    whole = long_ops(extrapolate=False)
    for name, op in long_ops().items():
        runs = [npe.simulate(one.freeze(), keep_details=False) for one in (op, whole.pop(name))]
        assert "extrapolated" in {
            warning.code for warning in op.simulate(findings=False).warnings
        }, name
        print(f"{name:30}{100 * (runs[0].predicted_cycles / runs[1].predicted_cycles - 1):+.2f}%")
    (short, seconds), (full, all_seconds) = (timed_cube(8192, wanted) for wanted in (True, False))
    print(f"8192^3: {100 * (short / full - 1):+.2f}%, {all_seconds / seconds:.0f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("matmuls", type=Path, nargs="?", help="without it, only extrapolation")
    parser.add_argument("--ttnn-python", metavar="PROGRAM")
    arguments = parser.parse_args()
    if arguments.matmuls:
        tune_published(arguments.matmuls, arguments.ttnn_python)
    else:
        compare_extrapolation()


if __name__ == "__main__":
    main()
