"""A run's ops as a table, with a model or not, and its total."""

from typing import Any

import npe
from npe_report.sentences import UNEXPLAINED, counted, gap_lines, is_part, predicted_line

from .terminal import print_table, say

Row = dict[str, Any]
_TIMES = {"share_pct": "Share\n%", "measured_us": "Measured\nus", "predicted_us": "Predicted\nus"}
_TIMES["floor_us"] = "At least\nus"
_PEAKS = {"dram_pct": "DRAM\n%", "math_pct": "Math\n%"}
_OF_OPS = {"label": "\nOp", "calls": "\nCalls", **_TIMES, "gaps_us": "Gaps\nus"}
_COLUMNS = {
    "time": _OF_OPS | {"cores": "\nCores", **_PEAKS, "bound_by": "\nBound by"},
    "kind": _OF_OPS | _PEAKS | {"padding_pct": "Padding\n%", "modelled_pct": "Modelled\n%"},
}
_COLUMNS["order"] = {key: text for key, text in _COLUMNS["time"].items() if key != "calls"}
_COLUMNS["source"] = {"label": "\nLine", "kind": "\nOps", "calls": "\nCalls", **_TIMES, **_PEAKS}
_COLUMNS["source"]["unmodelled_calls"] = "Calls with\nno model"
_REST = {
    "source": "shorter line",
    "time": "shorter op",
    "order": "later call",
    "kind": "shorter kind",
}


def _bound_by(row: Row) -> str:
    if not row.get("bottleneck"):
        return "no model"
    is_explained = UNEXPLAINED.keys().isdisjoint(row["warnings"].split())
    return str(row["bottleneck"]) if is_explained else "unknown"


def _short(source: str | None) -> str:
    return "unknown" if not source else source if len(source) < 30 else source.rpartition("/")[2]


def _tensors_text(row: Row) -> str:
    if not row.get("inputs") and not row.get("outputs"):
        return ""
    fidelity = f"; {row['fidelity']}" if row["fidelity"] else ""
    source = f"; {row['source']}" if row.get("source") else ""
    return f"{row['inputs']} -> {row['outputs']}{fidelity}{source}"


def print_run_table(analysis: npe.Analysis, by: Any, top: int) -> None:
    rows = npe.op_table(analysis, by)
    shown = rows[:top]
    for row in shown:
        row["label"] = row["kind"] + (f" #{row['id']}" if row.get("id") is not None else "")
        row["label"] = _short(row["source"]) if by == "source" else row["label"]
        row["bound_by"] = _bound_by(row)
    columns = {
        key: header
        for key, header in _COLUMNS[by].items()
        if any(row[key] is not None for row in shown)
    }
    if shown:
        cells = [[row[key] for key in columns] for row in shown]
        print_table(list(columns.values()), cells, below=list(map(_tensors_text, shown)))
    if rest := rows[top:]:
        share_pct = sum(row["share_pct"] or 0 for row in rest)
        say(f"and {counted(len(rest), _REST[by])}, {share_pct:.1f}% of the time (see --top)")
    if "bound_by" in columns and any(row["bound_by"] == "unknown" for row in shown):
        say("An op is bound by `unknown` where its simulation cannot be trusted; see its warnings.")


def print_total(analysis: npe.Analysis) -> None:
    run, rows = analysis.run, npe.op_table(analysis)
    if not run or not rows:
        return
    if any(one.code == "mixed-runs" for op in analysis.ops for one in op.warnings):
        say("There is no total, because the folder holds traces of two runs.")
        return
    total_us = sum(row["time_us"] for row in rows) + run.untraced_ns / 1000
    if analysis.unmodelled is None:
        untraced = f", of which {run.untraced_ns / 1000:,.1f} us has no trace" * bool(
            run.untraced_ns
        )
        say(f"All ops: {total_us:,.1f} us{untraced}")
    elif run.measured_ns:
        rows_text = "These rows" if is_part(run.taken) else "All rows"
        unmodelled = f"of which {100 - run.modelled_pct:.1f}% has no model"
        say(f"{rows_text}: {run.measured_ns / 1000:,.1f} us, {unmodelled}")
    else:
        say(predicted_line(run))
    if run.peak_l1_bytes == 0:
        say("Peak L1: no tensor is in L1.")
    elif run.peak_l1_bytes:
        place = f", at {run.peak_l1_source}" if run.peak_l1_source else ""
        say(f"Peak L1: tensors hold {run.peak_l1_bytes:,} bytes of a core{place}.")
    if analysis.unmodelled is not None and analysis.ops and run.measured_ns:
        say(f"With each modelled op at its predicted time: {run.predicted_ns / 1000:,.1f} us")
    conversions_pct = sum(row["share_pct"] or 0 for row in rows if row["is_conversion"])
    padding_pct = sum((row["share_pct"] or 0) * (row["padding_pct"] or 0) / 100 for row in rows)
    if (conversions_pct or padding_pct) and not run.untimed_calls:
        say(
            f"Layout conversions take {conversions_pct:.1f}% of the time, "
            f"and padding about {padding_pct:.1f}%."
        )
    for line in gap_lines(run):
        say(line)
