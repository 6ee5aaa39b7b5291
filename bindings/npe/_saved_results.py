"""Opens saved results."""

import json
from typing import TextIO

from . import _core
from ._errors import InputError
from ._files import open_text
from ._results import Analysis, OpResult
from ._types import PathLike


def _checked(op: OpResult) -> OpResult:
    if not op.clock_ghz > 0 or op.baseline_clock_ghz == 0 or not op._glance("nocs"):
        raise InputError(f"the op {op.name} has no clock or no NoC")
    return op


def _read(file: TextIO, compact: bool) -> Analysis | None:
    """libnpe writes an op to a line. Each such line is read alone, as all may not fit in memory."""
    ops, rest = [], []
    first = file.readline()
    is_ours = first == f'{{"schema_version":{_core.SCHEMA_VERSION},"ops":[\n'
    for line in file:
        is_ours = is_ours and line.startswith("{") and line.endswith(("},\n", "}\n"))
        if is_ours:
            ops.append(_checked(_core.read_op(json.loads(line.rstrip(",\n")), compact)))
        rest.append("\n" if is_ours else line)
    document = json.loads(first + "".join(rest))
    if document["schema_version"] and document.get("format") == "npe-plan":
        raise InputError("it is a plan, for `npe whatif --changes`")
    if document["schema_version"] > _core.SCHEMA_VERSION:
        return None
    analysis = _core.read_results(document)
    analysis.ops = [*ops, *map(_checked, analysis.ops)]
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
