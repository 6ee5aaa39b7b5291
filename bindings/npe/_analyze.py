import fnmatch
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import Any, Literal

from . import _native
from ._errors import InputError
from ._native import PathLike, Progress
from ._noc_columns import chip_figures, report_cells
from ._ops_report import OpsReport, find_report
from ._results import Analysis, OpResult, OpWarning, ReportTimes, from_reply

Model = Literal["fast", "detailed", "none"]
Listing = list[dict[str, Any]]


def analyze(
    path: PathLike,
    *,
    model: Model = "fast",
    replay: Literal["closed", "recorded"] = "closed",
    device: PathLike | None = None,
    jobs: int | None = None,
    timeline_dir: PathLike | None = None,
    compress_timelines: bool = False,
    saturated_bytes: int | None = None,
    keep_transfers: bool = True,
    most_links: int | None = None,
    ops_csv: PathLike | None = None,
    filled_csv: PathLike | None = None,
    names: Collection[str] = (),
    ids: Collection[int] = (),
    chips: Collection[int] = (),
    execution: int | None = None,
    on_progress: Progress | None = None,
) -> Analysis:
    """Analyses a trace, a workload or program file, a folder of them, or one that holds `.logs`.

    An op that fails is listed in `errors`. An `npe.Error` is raised only when the path or the
    options rule out every op. The GIL is released while simulating.

    device: a built-in name or a config file; by default from side files or coordinates.
    jobs: threads; by default one per core. Results do not depend on it.
    timeline_dir: where to write ttnn-visualizer timelines and their manifest.
    saturated_bytes: the true size of transfers that the profiler capped at 8160 bytes.
    keep_transfers: fill `OpResult.transfers`, at about 100 bytes each.
    most_links: list only this many of each op's busiest links and NIUs.
    ops_csv: an `ops_perf_results` report to join; by default the one beside `.logs`, if any.
    filled_csv: where to write a copy of that report with its NoC columns filled.
    names, ids, chips: keep only these ops and chips. Names may hold `*` and `?`.
    execution: keep only the n-th op of each name, counted from 1.
    on_progress: called several times a second with the share done, from 0 to 1.
    """
    listing: Listing = _native.call("list_ops", [path]).extras
    report, problem = _open_report(path, ops_csv)
    if filled_csv is not None and report is None:
        raise InputError(problem or f"no ops_perf_results report was found for {path}; name one")
    rows = _match_report(listing, report) if report else {}
    reply = _native.call(
        "analyze",
        [path, device, timeline_dir],
        on_progress,
        selection=_select(
            listing, [names] if isinstance(names, str) else names, ids, chips, execution
        ),
        model=model,
        replay=replay,
        jobs=jobs,
        compress=compress_timelines,
        saturated_bytes=saturated_bytes,
        keep_transfers=keep_transfers,
        most_links=most_links,
    )
    analysis = from_reply(reply)
    if problem:
        warning = OpWarning("report-unreadable", f"{problem}. The report was ignored")
        for op in analysis.ops:
            op.warnings.append(warning)
    if report is None:
        return analysis
    if filled_csv is not None:
        _write_filled_copy(analysis, reply.extras, report, rows, filled_csv)
    return replace(analysis, ops=[_with_report_times(op, report, rows) for op in analysis.ops])


def _open_report(path: PathLike, named: PathLike | None) -> tuple[OpsReport | None, str | None]:
    """A report that nobody asked for must not sink the analysis."""
    if named is not None:
        return OpsReport(named), None
    found = find_report(path)
    try:
        return OpsReport(found) if found else None, None
    except InputError as error:
        return None, str(error)


def _match_report(listing: Listing, report: OpsReport) -> dict[str, tuple[int, int]]:
    """Names the ops after the report. Returns the chip and the report row of each trace file."""
    rows = {}
    for op in listing:
        for file in op["files"]:
            row = report.row_of.get((file["run_host_id"], file["chip"], op["metal_trace_id"]))
            if row is not None:
                rows[file["name"]] = (file["chip"], row)
                op["report_name"] = report.text(row, "OP CODE") or None
    return rows


def _select(
    listing: Listing,
    names: Collection[str],
    ids: Collection[int],
    chips: Collection[int],
    execution: int | None,
) -> Listing:
    executions: Counter[str] = Counter()
    selection = []
    for index, op in enumerate(listing):
        name = op.get("report_name") or op["name"]
        executions[name] += 1
        if (
            (not names or any(fnmatch.fnmatchcase(name.lower(), glob.lower()) for glob in names))
            and (not ids or op["id"] in ids)
            and (not chips or any(file["chip"] in chips for file in op["files"]))
            and execution in (None, executions[name])
        ):
            selection.append({"index": index, "name": op.get("report_name"), "chips": list(chips)})
    if not selection:
        examples = ", ".join(
            f"{op.get('report_name') or op['name']} (id {op['id']})" for op in listing[:4]
        )
        raise InputError(
            f"none of the {len(listing)} ops passes the filters; the first are {examples}"
        )
    return selection


def _with_report_times(
    op: OpResult, report: OpsReport, rows: dict[str, tuple[int, int]]
) -> OpResult:
    indices = [rows[name][1] for name in op.files if name in rows]
    if not indices:
        message = f"{report.path} has no row for this op; is it the report of the same run?"
        return replace(op, warnings=[*op.warnings, OpWarning("report-mismatch", message)])

    def longest(column: str) -> float | None:
        values = (report.number(index, column) for index in indices)
        return max((value for value in values if value is not None), default=None)

    times = ReportTimes(longest("DEVICE KERNEL DURATION [ns]"), longest("HOST DURATION [ns]"))
    return replace(op, report=times)


def _write_filled_copy(
    analysis: Analysis,
    extras: list[Listing],
    report: OpsReport,
    rows: dict[str, tuple[int, int]],
    path: PathLike,
) -> None:
    filled = {}
    for op, chip_extras in zip(analysis.ops, extras, strict=True):
        row_of_chip = dict(rows[name] for name in op.files if name in rows)
        for chip, extra in zip(op.chips, chip_extras, strict=True):
            if chip.device in row_of_chip:
                filled[row_of_chip[chip.device]] = report_cells(chip_figures(op, chip, extra))
    report.write_copy(path, filled)
