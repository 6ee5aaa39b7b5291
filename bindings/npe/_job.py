"""One request to analyse a path. Reports go over its longest ops a second time."""

import fnmatch
import functools
import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from . import _native
from ._change import Change
from ._errors import InputError
from ._native import PathLike, Progress
from ._noc_columns import TIMESTEP_CYCLES
from ._overlap import warn_of_overlaps
from ._report_join import ReportJoin
from ._results import Analysis, OpResult, from_reply

Listing = list[dict[str, Any]]


class Pass(NamedTuple):
    analysis: Analysis
    extras: Listing  # For each op, what the library gives beyond its result.


class Job:
    """Takes the options of `npe.analyze` that choose the ops and how they are simulated."""

    def __init__(
        self,
        path: PathLike,
        *,
        device: PathLike | None = None,
        ops_csv: PathLike | None = None,
        names: Collection[str] = (),
        ids: Collection[int] = (),
        chips: Collection[int] = (),
        execution: int | None = None,
        changes: Sequence[Change] = (),
        scheduler: str | None = None,
        model: str = "fast",
        replay: str = "closed",
        jobs: int | None = None,
        saturated_bytes: int | None = None,
        most_links: int | None = None,
    ) -> None:
        self.path = path
        self._device = device
        self._scheduler = scheduler
        self._request: dict[str, object] = {
            "model": model,
            "replay": replay,
            "jobs": jobs,
            "saturated_bytes": saturated_bytes,
            "most_links": most_links,
            "changes": [change.to_dict() for change in changes],
        }
        listing: Listing = _native.call("list_ops", [path]).extras
        self._join = ReportJoin(path, ops_csv, listing)
        self.report = self._join.report
        globs = [names] if isinstance(names, str) else names
        self._selection = _select(listing, globs, ids, chips, execution)
        self._item_of_file = {
            file["name"]: item
            for item in self._selection
            for file in listing[item["index"]]["files"]
        }

    def run(
        self,
        ops: Sequence[OpResult] | None = None,
        *,
        timeline_dir: PathLike | None = None,
        chrome_dir: PathLike | None = None,
        on_progress: Progress | None = None,
        **more: object,
    ) -> Pass:
        """Simulates all the selected ops, or those of an earlier pass."""
        selection = (
            self._selection if ops is None else [self._item_of_file[op.files[0]] for op in ops]
        )
        request = self._request | more
        if self._scheduler is None or chrome_dir is not None:
            paths = [self.path, self._device, timeline_dir, chrome_dir]
            replies = [_native.call("analyze", paths, on_progress, selection=selection, **request)]
        elif timeline_dir is not None:
            raise InputError(
                "timelines are written on this machine; ask for them without a scheduler"
            )
        else:
            from ._tasks import for_workers, run_tasks

            task = functools.partial(
                _analyze_one, os.path.abspath(self.path), for_workers(self._device), request
            )
            replies = run_tasks(task, selection, scheduler=self._scheduler, on_progress=on_progress)
        parts = [from_reply(reply) for reply in replies]
        analysis = Analysis(
            [self._join.with_times(op) for part in parts for op in part.ops],
            [error for part in parts for error in part.errors],
        )
        warn_of_overlaps(analysis.ops)
        return Pass(analysis, [extra for reply in replies for extra in reply.extras])

    def run_with_findings(
        self, count: int, on_progress: Progress | None = None, **more: Any
    ) -> Pass:
        """Findings take many simulations, so only the `count` longest ops get them."""
        if count == 0 or count >= len(self._selection):
            return self.run(on_progress=on_progress, findings=count > 0, **more)

        def half(start: float) -> Progress | None:
            return None if on_progress is None else lambda done: on_progress(start + done / 2)

        first = self.run(on_progress=half(0), **more)
        longest = first.analysis.longest(count)
        second = self.run(longest, on_progress=half(0.5), findings=True, keep_transfers=False)
        findings = {op.files[0]: op.findings for op in second.analysis.ops}
        ops = [
            replace(op, findings=findings.get(op.files[0], op.findings))
            for op in first.analysis.ops
        ]
        return Pass(replace(first.analysis, ops=ops), first.extras)

    def prepare_filled_report(self) -> None:
        """Call it before running, which then gathers what the report's columns need."""
        self._request["offered_load_step_cycles"] = TIMESTEP_CYCLES
        self._join.required()

    def write_filled_report(self, done: Pass, path: PathLike) -> None:
        self._join.write_filled_copy(done.analysis.ops, done.extras, path)


def _analyze_one(
    path: str,
    device: PathLike | None,
    request: dict[str, object],
    item: dict[str, Any],
    on_progress: Progress,
) -> _native.Reply:
    return _native.call(
        "analyze", [path, device, None], on_progress, selection=[item], **request | {"jobs": 1}
    )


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
