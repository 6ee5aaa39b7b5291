"""The report page, and the data that it draws."""

import base64
import gzip
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

import npe
from npe.files import to_json

from .sentences import advice_lines, bottleneck_sentence, op_label
from .zone_sources import zone_sources

ASSETS = resources.files(__package__) / "assets"
SCRIPTS = (
    "dom",
    "source",
    "charts",
    "overview",
    "summary",
    "memory",
    "chip",
    "pipeline",
    "whatif",
    "main",
)
# With plotly's 5 MB, a page then stays small enough to mail.
MOST_DETAIL_BYTES = 9_000_000
MOST_DETAILED_OPS = 200


def run_data(ops: npe.OpSet, analysis: npe.Analysis) -> dict[str, Any]:
    return {
        "title": Path(ops.path).resolve().name,
        "version": npe.__version__,
        "ops": [
            op.row()
            | {
                "label": op_label(op),
                "time_us": op.total_us,
                "chips": [chip.device for chip in op.chips],
                "warnings": op.warnings,
                "system": {
                    name: getattr(op, name)
                    for name in ("clock_ghz", "grid_width", "grid_height", "model")
                },
            }
            for op in analysis.ops
        ],
        "errors": analysis.errors,
        "zone_sources": zone_sources(ops.path),
    }


def op_data(run: npe.Run, listed: npe.OpResult, findings: npe.Findings | None) -> dict[str, Any]:
    """`listed` is the op's row, with what the whole run says of it. `findings` hold the advice."""
    op = run.statistics(keep_transfers=False)
    more_warnings = [warning for warning in listed.warnings if warning not in op.warnings]
    op = replace(
        op,
        findings=findings or run.findings(advise=False),
        warnings=op.warnings + more_warnings,
        report=listed.report,
    )
    return {
        "result": op,
        "detail": json.loads(run.page_data()),
        "bottleneck": bottleneck_sentence(op),
        "advice": findings and advice_lines(findings, op),
    }


def comparison(baseline: npe.Analysis, analysis: npe.Analysis) -> list[dict[str, Any]]:
    return [pair.row() for pair in npe.diff(baseline, analysis)]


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


def standalone_page(
    ops: npe.OpSet,
    changes: Sequence[npe.Change],
    analysis: npe.Analysis,
    baseline: tuple[str, npe.Analysis] | None,
    on_progress: Callable[[float], None],
    *,
    plan: Any = None,
    command: Sequence[str] = (),
) -> str:
    """`baseline` has its path beside it. `command` holds the flags that the run was read with."""
    longest = analysis.longest(MOST_DETAILED_OPS)
    index_of = {op.files[0]: index for index, op in enumerate(analysis.ops)}
    details: dict[int, str] = {}
    room_bytes = MOST_DETAIL_BYTES
    drawn = ops.map(
        lambda op, run: _packed(op_data(run, op, op.findings)), longest, changes, on_progress
    )
    for op, packed in zip(longest, drawn, strict=True):
        room_bytes -= len(packed)
        if room_bytes < 0 and details:
            break
        details[index_of[op.files[0]]] = packed
    run = run_data(ops, analysis) | {"comparison": baseline and comparison(baseline[1], analysis)}
    return page(
        {"run": _packed(run), "ops": details}, npe.Analysis(longest, analysis.errors)._repr_html_()
    )
