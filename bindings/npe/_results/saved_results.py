"""Opens saved results."""

import json
from typing import TextIO

from .. import _core
from .._support.errors import InputError
from .._support.files import open_text
from .._support.types import PathLike
from .results import Analysis, OpResult


def _upgraded(op: OpResult) -> OpResult:
    """An op of any release's file, as today's release would have saved it."""
    if not op.clock_ghz > 0 or op.baseline_clock_ghz == 0 or not op._glance("nocs"):
        raise InputError(f"the op {op.name} has no clock or no NoC")
    # The first release saved no speed-up, and nothing of another clock.
    if op.speedup is None and op.baseline_cycles is not None and op.predicted_cycles:
        op.speedup = op.baseline_cycles / op.predicted_cycles
    return op


def _read(file: TextIO, compact: bool) -> Analysis | None:
    """libnpe writes an op to a line. Each such line is read alone, as all may not fit in memory."""
    ops, rest = [], []
    first = file.readline()
    is_ours = first == f'{{"schema_version":{_core.SCHEMA_VERSION},"ops":[\n'
    for line in file:
        is_ours = is_ours and line.startswith("{") and line.endswith(("},\n", "}\n"))
        if is_ours:
            ops.append(_upgraded(_core.read_op(json.loads(line.rstrip(",\n")), compact)))
        rest.append("\n" if is_ours else line)
    document = json.loads(first + "".join(rest))
    if document["schema_version"] and document.get("format") == "npe-plan":
        raise InputError("it is a plan, for `npe whatif --changes`")
    if document["schema_version"] > _core.SCHEMA_VERSION:
        return None
    analysis = _core.read_results(document)
    analysis.ops = [*ops, *map(_upgraded, analysis.ops)]
    return analysis


def load_results(path: PathLike, *, compact: bool = False) -> Analysis:
    """Opens a document that `Analysis.save` or `npe analyze --json` wrote.

    compact: as for `analyze`.
    """
    with open_text(path) as file:
        try:
            analysis = _read(file, compact)
        except UnicodeError:
            raise
        except (InputError, ValueError, KeyError, TypeError, RecursionError) as error:
            raise InputError(f"{path}: not a libnpe result ({error})") from None
    if analysis is None:
        raise InputError(f"{path} was written by a newer libnpe; upgrade to open it")
    return analysis
