"""The report page, and the data that it draws."""

import base64
import gzip
import json
from dataclasses import replace
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

import npe
from npe._job import Job
from npe._native import Progress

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


def run_data(job: Job, analysis: npe.Analysis) -> dict[str, Any]:
    return {
        "title": Path(job.path).resolve().name,
        "version": npe.__version__,
        "ops": [
            op.row()
            | {
                "label": op_label(op),
                "time_us": op.cycles / op.clock_ghz / 1000,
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
        "zone_sources": zone_sources(job.path),
    }


def op_data(op: npe.OpResult, extras: dict[str, Any], *, has_advice: bool) -> dict[str, Any]:
    return {
        "result": op,
        "detail": json.loads(extras["page_detail"]),
        "bottleneck": bottleneck_sentence(op),
        "advice": advice_lines(op.findings) if op.findings and has_advice else None,
    }


def comparison(baseline: npe.Analysis, analysis: npe.Analysis) -> list[dict[str, Any]]:
    return [pair.row() for pair in npe.diff(baseline, analysis)]


def to_compact_json(value: object) -> str:
    def public_fields(part: object) -> dict[str, object]:
        return {name: field for name, field in vars(part).items() if not name.startswith("_")}

    return json.dumps(value, default=public_fields, separators=(",", ":"))


def _packed(value: object) -> str:
    """Base64 also keeps text from a trace from ending the page's script element."""
    return base64.b64encode(gzip.compress(to_compact_json(value).encode(), 6, mtime=0)).decode()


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
    job: Job, analysis: npe.Analysis, baseline: npe.Analysis | None, on_progress: Progress
) -> str:
    longest = analysis.longest(MOST_DETAILED_OPS)
    detailed, extras = job.run(longest, page_detail=True, most_links=None, on_progress=on_progress)
    index_of = {op.files[0]: index for index, op in enumerate(analysis.ops)}
    details: dict[int, str] = {}
    room_bytes = MOST_DETAIL_BYTES
    for op, op_extras in zip(detailed.ops, extras, strict=True):
        index = index_of[op.files[0]]
        findings = analysis.ops[index].findings
        packed = _packed(
            op_data(
                replace(op, findings=findings or op.findings), op_extras, has_advice=bool(findings)
            )
        )
        room_bytes -= len(packed)
        if room_bytes < 0 and details:
            break
        details[index] = packed
    run = run_data(job, analysis) | {"comparison": baseline and comparison(baseline, analysis)}
    return page(
        {"run": _packed(run), "ops": details}, npe.Analysis(longest, analysis.errors)._repr_html_()
    )
