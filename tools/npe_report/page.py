"""The report page as one file, with or without its data."""

import base64
import gzip
import json
from collections.abc import Callable, Sequence
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

import npe
from npe.files import to_json

from . import answers
from .memory import RunMemory
from .source_files import source_data
from .timeline import Timeline

ASSETS = resources.files(__package__) / "assets"
SCRIPTS = (
    *("dom", "state", "place", "table", "answers", "charts", "zoom", "code", "lanes", "overview"),
    *("timeline", "stacks", "memory", "script", "op_table", "plan_choice", "plan"),
    *("comparison", "summary", "tensors", "traffic", "system", "chip", "stretches", "pipeline"),
    *("change", "whatif", "op", "main"),
)
# With plotly's 5 MB, a page then stays small enough to mail.
MOST_DETAIL_BYTES = 9_000_000
MOST_DETAILED_OPS = 200
MOST_PLANNED_OPS = 10
MOST_PROCESSORS = 400
COLUMNS_FOR_ALL_PROCESSORS = 24


def _packed(value: object) -> str:
    """Base64 also keeps text from a trace from ending the page's script element."""
    return base64.b64encode(gzip.compress(to_json(value).encode(), 6, mtime=0)).decode()


def page(embedded: dict[str, Any] | None, plain_table: str = "") -> str:
    """Without embedded data, the page asks the server that it came from. The table is
    for viewers that run no scripts, such as a mail program's."""
    parts = {
        "style": (ASSETS / "style.css").read_text("utf-8"),
        "table": plain_table,
        "data": json.dumps(embedded),
        "script": "\n".join((ASSETS / f"{name}.js").read_text("utf-8") for name in SCRIPTS),
        "plotly": (resources.files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
    }
    return Template((ASSETS / "page.html").read_text("utf-8")).substitute(parts)


def _packed_op(
    commands: answers.Commands,
    op: npe.OpResult,
    changes: Sequence[npe.Change],
    run: npe.Run,
    findings: npe.Findings | None,
) -> str:
    data = answers.op_data(commands, op, changes, run)
    processors = list(range(len(data["result"].processors)))
    if len(processors) > len(data["detail"]["pipeline"]["rows"]):
        view = (processors[:MOST_PROCESSORS], 0, 0, COLUMNS_FOR_ALL_PROCESSORS)
        data["coarse_pipeline"] = json.loads(run.page_data(pipeline=view))
    data["advice"] = findings and answers.advice_data(commands, op, changes, run, findings)
    return _packed(data)


def standalone_page(
    ops: npe.OpSet,
    changes: Sequence[npe.Change],
    analysis: npe.Analysis,
    baseline: tuple[str, npe.Analysis] | None,
    on_progress: Callable[[float], None],
    *,
    plan: "npe.Plan | None" = None,
    command: Sequence[str] = (),
    source_folder: Path | None = None,
) -> str:
    """`baseline` has its path beside it. `command` holds the flags that the run was read with.

    The file may be mailed, so it holds the script's files only if `source_folder` is given.
    """
    commands = answers.Commands(ops.path, command)
    longest = analysis.longest(MOST_DETAILED_OPS)
    drawn = ops.map(
        lambda op, run: _packed_op(commands, op, changes, run, op.findings),
        longest,
        changes,
        on_progress,
    )
    # Each is an op's file, the changes that the page's address names for it, and its data.
    details: list[tuple[str, list[Any], str]]
    details = [(op.files[0], [], packed) for op, packed in zip(longest, drawn, strict=True)]
    op_of_file = {op.files[0]: op for op in analysis.ops}
    entries = [entry for entry in plan.ops if answers.is_whatif(entry)] if plan else []
    for rank, entry in enumerate(entries[:MOST_PLANNED_OPS]):
        op, steps = op_of_file[entry.files[0]], entry.changes
        packed = _packed_op(commands, op, steps, ops.run(op, *steps), None)
        details.insert(2 * rank + 1, (op.files[0], [step.to_dict() for step in steps], packed))
    size_bytes = sum(len(packed) for _, _, packed in details)
    while size_bytes > MOST_DETAIL_BYTES and len(details) > 1:
        size_bytes -= len(details.pop()[2])
    timeline = Timeline(ops, analysis)
    overview = {
        "run": answers.run_data(commands, ops, analysis, timeline, changes),
        "memory": RunMemory(ops, analysis, timeline).to_dict(),
        "source": source_data(ops, timeline, [source_folder] if source_folder else []),
        "plan": plan and answers.plan_data(commands, plan),
        "comparison": baseline and answers.comparison_data(commands, *baseline, analysis),
        "ops": [(file, steps) for file, steps, _ in details],
    }
    return page(
        {"overview": _packed(overview), "ops": [packed for _, _, packed in details]},
        npe.Analysis(longest, analysis.errors)._repr_html_(),
    )
