"""Change a run's ops or its chip, simulate again, and print the speed-up."""

import argparse
import glob
from typing import Any

import npe

from . import analyze, changes
from .terminal import note

EXAMPLES = """
  npe whatif run --swap-noc
  npe whatif run --op 'matmul*' --scale-bytes 0.5 --type read    reads of half the size
  npe whatif run --noc 0 --proc NCRISC --core 1,1:4,9            the left half of the readers
  npe whatif run --reads-in-flight 8 --no-profiler
  npe whatif run --noc 0 --type read --then --merge 4 --type write
  npe whatif run --set dram_bytes_per_cycle=30
  npe whatif ops_perf_results.csv --op 'matmul*' --dtype bfloat8_b --tensor 1
  npe whatif matmul.json --config in0_block_w=4,fuse_batch=1 --place out=l1
  npe whatif run --to-device P150"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    analyze.add_path(parser)
    changes.add_arguments(parser, swept=False)
    parser.add_argument(
        "--changes",
        metavar="FILE",
        help="apply the changes that `npe optimize --json` or `npe plan --json` saved",
    )
    analyze.add_input_options(parser)
    analyze.add_output_options(parser)


def _select(arguments: argparse.Namespace, tuned: dict[str, Any]) -> None:
    """The changes are for one op of a run, in whichever row that now is."""
    ops = npe.OpSet(arguments.path, **analyze.input_options(arguments))
    if len(ops) == 1:
        return

    def is_tuned(index: int) -> bool:
        op = ops.ops[index].op
        call = op.to_dict() if op else ops.program(index).op
        return bool(call) and (call or {}) | {"device": None} == tuned | {"device": None}

    found = [ops.ops[index] for index in range(len(ops)) if is_tuned(index)]
    if not found:
        raise npe.InputError(
            f"{arguments.path} has no op like the one that {arguments.changes} is for"
        )
    arguments.id = [one.id for one in found if one.id is not None]
    arguments.op = [] if arguments.id else [glob.escape(one.name) for one in found]


def run(arguments: argparse.Namespace) -> int:
    listed = changes.read_changes(arguments.changes) if arguments.changes else []
    change = changes.change_of(arguments)
    if arguments.findings is None and not (arguments.html or arguments.summary):
        arguments.findings = 0
    if not isinstance(listed, list):
        if change.to_dict() or arguments.then:
            raise npe.InputError("a plan cannot be combined with other changes")
        return analyze.run(arguments, listed)
    if arguments.changes and (op := changes.tuned_op(arguments.changes)):
        _select(arguments, op)
    listed += arguments.then
    if not listed and change.to_dict().keys() <= set(changes.SELECTORS):
        note("note: no change was given, so the ops stay as they are; see `npe whatif --help`")
    if change.to_dict() or not listed:
        listed.append(change)
    return analyze.run(arguments, listed)
