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
KINDS = {"READ": "read", "SEMAPHORE_INC": "atomic"}
TOLERANCE = 0.02


def real_traffic(folder: Path) -> Traffic:
    traffic: Traffic = Counter()
    for row in csv.DictReader((folder / "commands.csv").open()):
        core = int(row["core_x"]), int(row["core_y"])
        ends = {
            (int(row[f"{end}x"]), int(row[f"{end}y"])) for end in ("", "end_") if row[f"{end}x"]
        }
        key = (core, row["proc"], row["kind"], int(row["noc"]), *sorted(ends))
        traffic[key] += int(row["bytes"])
    return traffic


def modelled_traffic(folder: Path) -> Traffic:
    with tempfile.TemporaryDirectory() as saved:
        npe.load(folder / "op.json").save_trace(saved)
        traces = [json.loads(trace.read_text()) for trace in Path(saved).glob("noc_trace*")]
    traffic: Traffic = Counter()
    for record in (record for trace in traces for record in trace if record.get("num_bytes")):
        names = [("dx", "dy"), ("mcast_start_x", "mcast_start_y"), ("mcast_end_x", "mcast_end_y")]
        ends = {(record[x], record[y]) for x, y in names if x in record}
        kind = KINDS.get(record["type"], "multicast" if "mcast_start_x" in record else "write")
        core, noc = (record["sx"], record["sy"]), int(record["noc"][-1])
        key = (core, record["proc"], kind, noc, *sorted(ends))
        traffic[key] += record["num_bytes"]
    return traffic


def differences(folder: Path, tolerance: float = 0) -> list[str]:
    real, modelled = real_traffic(folder), modelled_traffic(folder)
    return [
        f"{key}: {real[key]} bytes, but {modelled[key]} in the model"
        for key in sorted(real.keys() | modelled.keys())
        if abs(real[key] - modelled[key]) > tolerance * real[key]
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", type=Path)
    parser.add_argument("names", nargs="?", default="*", help="a pattern of the subfolders' names")
    parser.add_argument("--show", type=int, default=1, help="how many differences of each to list")
    arguments = parser.parse_args()
    for file in sorted(arguments.ops.glob(f"{arguments.names}/op.json")):
        try:
            found = differences(file.parent)
        except npe.InputError as error:
            print(f"{file.parent.name:42}{error}")
            continue
        outcome = f"{len(found)} differ" if found else "equal"
        if found and not differences(file.parent, TOLERANCE):
            outcome = f"within {TOLERANCE:.0%}"
        print(f"{file.parent.name:42}{outcome}", *found[: arguments.show], sep="\n    ")


if __name__ == "__main__":
    main()
