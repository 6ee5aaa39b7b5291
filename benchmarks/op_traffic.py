"""Compares op models with the NoC commands that ttnn's kernels issued.

Each subfolder of OPS has an `op.json` and the `commands.csv` of that call.
"""

import argparse
import csv
import json
import tempfile
from collections import Counter
from pathlib import Path

import npe

# Bytes by core, processor, kind, NoC and the tiles at the far end.
Traffic = Counter[tuple[object, ...]]
KINDS = {"READ": "read", "WRITE_": "write", "SEMAPHORE_INC": "atomic"}


def real_traffic(folder: Path) -> Traffic:
    traffic: Traffic = Counter()
    for row in csv.DictReader((folder / "commands.csv").open()):
        core = int(row["core_x"]), int(row["core_y"])
        ends = {
            (int(row[f"{end}x"]), int(row[f"{end}y"])) for end in ("", "end_") if row[f"{end}x"]
        }
        fills_zeros = row["kind"] == "read" and ends == {core} and row["bytes"] == "512"
        if not fills_zeros:
            key = (core, row["proc"], row["kind"], int(row["noc"]), *sorted(ends))
            traffic[key] += int(row["bytes"])
    return traffic


def modelled_traffic(folder: Path) -> Traffic:
    with tempfile.TemporaryDirectory() as saved:
        npe.load(folder / "op.json").save_trace(saved)
        (trace,) = Path(saved).glob("noc_trace*")
        records = json.loads(trace.read_text())
    traffic: Traffic = Counter()
    for record in records:
        if not record.get("num_bytes"):
            continue
        names = [("dx", "dy"), ("mcast_start_x", "mcast_start_y"), ("mcast_end_x", "mcast_end_y")]
        ends = {(record[x], record[y]) for x, y in names if x in record}
        kind = KINDS.get(record["type"], "multicast")
        core, noc = (record["sx"], record["sy"]), int(record["noc"][-1])
        key = (core, record["proc"], kind, noc, *sorted(ends))
        traffic[key] += record["num_bytes"]
    return traffic


def differences(folder: Path) -> list[str]:
    real, modelled = real_traffic(folder), modelled_traffic(folder)
    return [
        f"{key}: {real[key]} bytes, but {modelled[key]} in the model"
        for key in sorted(real.keys() | modelled.keys())
        if real[key] != modelled[key]
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", type=Path)
    for file in sorted(parser.parse_args().ops.glob("*/op.json")):
        found = differences(file.parent)
        outcome = f"{len(found)} differ, such as {found[0]}" if found else "equal"
        print(f"{file.parent.name:30}{outcome}")


if __name__ == "__main__":
    main()
