"""libnpe's defaults, rules and printed code against real ttnn's, on a mock device."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import npe
from npe._capture.mock import mock_environment
from npe._ops.ttnn_code import ttnn_code
from npe._ops.tuning import tune
from random_calls import GRIDS, RandomCalls
from random_model_calls import RandomModelCalls

Document = dict[str, Any]

HERE = Path(__file__).absolute().parent
USUAL_PYTHON = os.environ.get("NPE_TTNN_PYTHON", HERE.parent / "build" / "ttnn" / "bin" / "python")
CALLS_PER_PROCESS = 250  # ttnn slows as its captures add up.
TUNER_TRIES = 3
# ttnn launches these within other calls, and Python cannot call them with their tensors alone.
INNER_OPS = {"halo", "prim_conv2d", "prim_pool2d", "padded_slice", "slice_write", "reduce"}


def restore_columns(descriptor: Path) -> None:
    """Some reports are of Blackholes that have all their columns."""
    cluster = json.loads(descriptor.read_text())
    for chip in cluster["harvesting"].values():
        chip["harvest_mask"] = 0
    descriptor.write_text(json.dumps(cluster))


def ask_ttnn(python: Path, system: str, requests: list[Document]) -> list[Document]:
    """What came of each request. A call that ends ttnn's process counts as refused."""
    outcomes: list[Document] = []
    while batch := requests[len(outcomes) : len(outcomes) + CALLS_PER_PROCESS]:
        with tempfile.TemporaryDirectory() as folder:
            environment = mock_environment(Path(folder), system)
            if any(one["op"].get("compute_grid", [0])[0] > GRIDS["P150"][0] for one in batch):
                restore_columns(Path(environment["TT_METAL_MOCK_CLUSTER_DESC_PATH"]))
            done = subprocess.run(
                [python, HERE / "ttnn_calls.py"],
                input=json.dumps(batch),
                env=environment,
                cwd=folder,
                capture_output=True,
                text=True,
            )
        if done.returncode > 0:
            raise RuntimeError(done.stderr[-3000:])
        lines = [line for line in done.stdout.splitlines() if line.startswith("outcome ")]
        outcomes += [json.loads(line.removeprefix("outcome ")) for line in lines]
        if len(lines) < len(batch):
            outcomes.append({"refusal": f"ttnn ended with signal {-done.returncode}"})
    return outcomes


@dataclass(frozen=True)
class Verdicts:
    """One call, as ttnn and as libnpe take it. Each has a `refusal`, or what it made of it."""

    call: Document
    theirs: Document
    ours: Document

    @property
    def has_equal_config(self) -> bool:
        return bool(self.theirs["config"].items() <= self.ours.get("config", {}).items())

    @property
    def is_unmodelled(self) -> bool:
        return "no model" in self.ours.get("refusal", "")


def ask_libnpe(call: Document) -> Document:
    try:
        return npe.ops.Op(call).to_dict()
    except npe.InputError as error:
        return {"refusal": str(error)}


def compare(python: Path, system: str, calls: list[Document], **keys: bool) -> list[Verdicts]:
    outcomes = ask_ttnn(python, system, [{"op": call, **keys} for call in calls])
    return [*map(Verdicts, calls, outcomes, map(ask_libnpe, calls))]


def default_configs(python: Path, system: str, count: int, seed: int) -> list[Verdicts]:
    """Of the random matmuls that ttnn runs."""
    calls = RandomCalls(seed, system)
    matmuls = [calls.default_matmul() for _ in range(count)]
    compared = compare(python, system, matmuls, reads_config=True)
    return [one for one in compared if "refusal" not in one.theirs]


def rules(python: Path, system: str, count: int, seed: int) -> list[Verdicts]:
    calls = RandomModelCalls(seed, system)
    return compare(python, system, [calls.any_call() for _ in range(count)])


def request_for(call: Document) -> Document:
    if "config" in call and call["inputs"][2:]:
        call["inputs"][2]["shape"][-2] = 1  # An old report gives a bias only as padded to a tile.
    return {"op": call, "code": ttnn_code(call)}


def offered_calls(report: Path) -> Iterator[Document]:
    """Each op of a report after each change that advice, the tuner or the plan prints for it."""
    ops = npe.OpSet(report, ignore_signposts=True)
    analysis = ops.analyze(keep_transfers=False)
    planned = {file: entry.changes for entry in ops.plan(analysis).ops for file in entry.files}
    for result in analysis.ops:
        program = ops.program(result)
        if "devices" in (program.op or {}):  # A collective needs a mesh.
            continue
        if (program.op or {}).get("op") in INNER_OPS:
            continue
        changes = [[one.change] for one in ops.run(result).findings().advice]
        changes += [[one.change] for one in tune(program, tries=TUNER_TRIES) if one.change.flags]
        changes += [planned[file] for file in result.files[:1] if file in planned]
        for call in (npe.apply(program, *one).op or {} for one in changes):
            yield request_for(call)


def printed_code(python: Path, report: Path) -> list[Verdicts]:
    requests = list({json.dumps(one): one for one in offered_calls(report)}.values())
    if not requests:
        return []
    outcomes = ask_ttnn(python, requests[0]["op"]["device"], requests)
    return [Verdicts(one["op"], got, {}) for one, got in zip(requests, outcomes, strict=True)]


def report_on(title: str, misses: list[Verdicts], total: int, lists: bool) -> None:
    print(f"{title}: {len(misses)} of {total}", flush=True)
    for one in misses if lists else []:
        ours = {key: one.ours[key] for key in ("refusal", "config") if key in one.ours}
        print(json.dumps({"call": one.call, "ttnn": one.theirs, "libnpe": ours}), file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", type=Path, nargs="?", help="a folder of ops reports")
    parser.add_argument("--python", type=Path, default=USUAL_PYTHON, help="one that has ttnn")
    parser.add_argument("--matmuls", type=int, default=500, help="for each chip")
    parser.add_argument("--calls", type=int, default=500, help="for each chip")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--list", action="store_true", help="print each miss to stderr")
    given = parser.parse_args()
    for system in GRIDS if given.matmuls else []:
        ran = default_configs(given.python, system, given.matmuls, given.seed)
        others = [one for one in ran if not one.has_equal_config]
        report_on(f"{system}: default configs that differ", others, len(ran), given.list)
    compared = [one for chip in GRIDS for one in rules(given.python, chip, given.calls, given.seed)]
    refused = [one for one in compared if "refusal" in one.theirs]
    ran = [one for one in compared if "refusal" not in one.theirs]
    accepted = [one for one in refused if "refusal" not in one.ours]
    by_rule = [one for one in ran if "refusal" in one.ours and not one.is_unmodelled]
    report_on("ttnn refuses, and libnpe accepts", accepted, len(refused), given.list)
    report_on("ttnn runs, and libnpe refuses by a rule", by_rule, len(ran), given.list)
    report_on(
        "ttnn runs, with no model", [one for one in ran if one.is_unmodelled], len(ran), False
    )
    for report in sorted(given.reports.rglob("*.csv")) if given.reports else []:
        offered = printed_code(given.python, report)
        refused = [one for one in offered if "refusal" in one.theirs]
        report_on(f"{report.stem}: offers that ttnn refuses", refused, len(offered), given.list)


if __name__ == "__main__":
    main()
