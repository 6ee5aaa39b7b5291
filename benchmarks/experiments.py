"""Gains found from traces, against tt-metal's `noc_placement` experiment on silicon.

Reads the first table of `experiments.md` in the data folder. Each workload is traced as today's
profiler would, in one place and on one NoC; every other figure of its row is then a what-if.
"""

import argparse
import tempfile
from pathlib import Path

import npe
from npe import Change
from npe._calibration.experiments import read_experiments

PLACES = {
    "column": [(0, i) for i in range(8)],
    "row": [(i, 0) for i in range(8)],
    "diagonal": [(i, i) for i in range(8)],
}
PAGES, PAGE_BYTES, BATCH, PASSES = 256, 2048, 16, 8

Setting = tuple[str, int]  # A place and a NoC.


def read_times(file: Path) -> dict[tuple[str, str], dict[Setting, float]]:
    """Cycles, by chip and traffic."""
    times: dict[tuple[str, str], dict[Setting, float]] = {}
    for chip, rows in read_experiments(file).items():
        for row in rows:
            if "place" in row.spec:
                traffic = row.spec["pattern"].removeprefix("dram-batched-")
                setting = row.spec["place"], row.spec["noc"]
                times.setdefault((chip, traffic), {})[setting] = row.cycles
    return times


def workload(chip: str, traffic: str, place: str, noc: int) -> npe.Program:
    program = npe.Program(chip, name=traffic)
    pages, queue = program.buffer("pages", PAGE_BYTES), program.queue("queue", 2)
    for index, core in enumerate(PLACES[place]):
        for first in list(range(index * PAGES, (index + 1) * PAGES, BATCH)) * PASSES:
            batch = [pages.page(page) for page in range(first, first + BATCH)]
            if traffic != "write":
                reader = program.kernel(core).reserve(queue)
                for page in batch:
                    reader.read(page, noc=noc)
                reader.read_barrier().push(queue)
                if traffic == "read":
                    reader.wait_front(queue).pop(queue)
            if traffic != "read":
                writer = program.kernel(core, "BRISC")
                if traffic == "copy":
                    writer.wait_front(queue)
                for page in batch:
                    writer.write(page, noc=1 if traffic == "copy" else noc)
                writer.write_barrier()
                if traffic == "copy":
                    writer.pop(queue)
    return program


def change_between(chip: str, before: Setting, after: Setting) -> Change:
    device = npe.Device(chip)
    tiles = [
        [(device.columns[x], device.rows[y]) for x, y in PLACES[s[0]]] for s in (before, after)
    ]
    return Change(moves=list(zip(*tiles, strict=True)), swap_noc=before[1] != after[1])


def gain_errors(
    chip: str, traffic: str, times: dict[Setting, float], traced: Setting
) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        workload(chip, traffic, *traced).save_trace(folder, dialect="current")
        untraced = npe.apply(npe.load(folder, device=chip), Change(no_profiler=True))
    errors = []
    for setting in times.keys() - {traced}:
        changed = npe.apply(untraced, change_between(chip, traced, setting))
        gain = npe.simulate(untraced).predicted_cycles / npe.simulate(changed).predicted_cycles
        errors.append(100 * abs(gain / (times[traced] / times[setting]) - 1))
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    for (chip, traffic), times in read_times(parser.parse_args().data / "experiments.md").items():
        for traced in times:
            errors = gain_errors(chip, traffic, times, traced)
            print(
                f"{chip:12}{traffic:6}traced as a {traced[0]:9}on NoC{traced[1]}: gains are off "
                f"by {sum(errors) / len(errors):4.1f}% on average, {max(errors):4.1f}% at most"
            )


if __name__ == "__main__":
    main()
