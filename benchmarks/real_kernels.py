"""How much of real kernels' waiting is recovered from traces that do not record it.

Each `with-barriers` run of the ttnn ops is simulated to give it timing, saved as 0.81's profiler
would save it, and read again. A wait that is not recovered comes back as computing, of its own
processor or of an inferred compute engine, so the growth of either counts as lost.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import npe


def waited_and_lost_cycles(run: Path) -> tuple[int, int]:
    true = npe.load(run, device="wormhole_b0")
    with tempfile.TemporaryDirectory() as folder:
        true.save_trace(folder, dialect="current")
        (Path(folder) / "profile_log_device.csv").unlink()
        found = npe.load(folder)
    before, after = (npe.simulate(one).statistics().processors for one in (true, found))
    growth = Counter({(one.x, one.y, one.proc): one.computing_cycles for one in after})
    growth.subtract({(one.x, one.y, one.proc): one.computing_cycles for one in before})
    waited = sum(one.waiting_cycles for one in before if not one.proc.startswith("TRISC"))
    return waited, sum((+growth).values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ttnn_ops", type=Path)
    runs = sorted(parser.parse_args().ttnn_ops.glob("*/with-barriers"))
    cycles = {run.parent.name: waited_and_lost_cycles(run) for run in runs}
    cycles["all"] = (sum(one[0] for one in cycles.values()), sum(one[1] for one in cycles.values()))
    for name, (waited, lost) in cycles.items():
        print(f"{name:28}{waited:12,} cycles waited, {100 * (1 - lost / waited):5.1f}% recovered")


if __name__ == "__main__":
    main()
