"""The ops under a path, each read once however many questions are asked of it."""

import fnmatch
import functools
import heapq
import math
import os
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from . import _core
from ._batch import attempt, map_ops
from ._change import CALL_FIELDS, Change, checked
from ._core import FrozenProgram, Run
from ._errors import InputError
from ._noc_columns import TIMESTEP_CYCLES
from ._ops_report import OpsReport, report_to_model
from ._overlap import warn_of_overlaps
from ._pipeline import apply, simulate
from ._report_join import ReportJoin
from ._results import Analysis, OpError, OpResult
from ._types import Model, PathLike, Progress, Replay

if TYPE_CHECKING:
    from ._report_ops import ReportedOp, ReportOps

Item = TypeVar("Item")

# Kept ops take about 200 bytes a transfer, and each has counters worth this many more.
MOST_KEPT_TRANSFERS = 1_500_000
TRANSFERS_PER_OP = 500


class _Longest(Generic[Item]):
    """Holds the items of the longest ops that fit into `room`, and always one. For any thread."""

    def __init__(self, room: int) -> None:
        self.items: dict[int, Item] = {}
        self._room = room
        self._heap: list[tuple[float, int, int]] = []
        self._lock = threading.Lock()

    def offer(self, index: int, item: Item, time_us: float, size: int = 1) -> None:
        with self._lock:
            if index in self.items:
                return
            self.items[index] = item
            self._room -= size
            heapq.heappush(self._heap, (time_us, -index, size))
            while self._room < 0 and len(self._heap) > 1:
                _, negated_index, freed = heapq.heappop(self._heap)
                del self.items[-negated_index]
                self._room += freed


class OpSet:
    """The selected ops of a file, a folder, a report or a run. Takes the options of `analyze`.

    With `keep`, the longest ops stay loaded with their baselines, up to about 300 MB, so that
    further analyses and what-ifs neither read nor simulate them again.
    """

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
        model: Model = "fast",
        replay: Replay = "closed",
        jobs: int | None = None,
        saturated_bytes: int | None = None,
        kernel_costs: PathLike | None = None,
        keep: bool = True,
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"expected a path, not a {type(path).__name__}")
        ids, chips = _listed(ids), _listed(chips)
        self.path = path
        self._model, self._replay, self._jobs = model, replay, jobs
        _core.check_options(model, replay)
        self._device = device = _core.Device(device) if device else None
        self._of_report: ReportOps | None = None
        self._reported: dict[str, ReportedOp] = {}  # By the name of its file and line.
        if report := report_to_model(path):
            self._of_report = _read_ops(OpsReport(report), device)
            device, folder = self._of_report.device, report.parent
            listing = [self._of_report.files_of(op) for op in self._of_report.ops]
            self._reported = {
                f.files[0].name: op for f, op in zip(listing, self._of_report.ops, strict=True)
            }
        else:
            folder, listing = _core.find_ops(path, False)
        loaded = self._of_report.report if self._of_report else None
        self._join = ReportJoin(path, ops_csv, listing, loaded)
        named = [op.narrowed(self._join.name_of(op), set()) for op in listing]
        self._ops = [
            self._join.with_durations(op.narrowed(None, set(chips)))
            for op in _select(named, _listed(names), ids, chips, execution)
        ]
        self._unmodelled = [
            op for op in map(self._reported_op, self._ops) if op and not op.document
        ]
        self._ops = [f for f in self._ops if not (op := self._reported_op(f)) or op.document]
        self._index_of_file = {op.files[0].name: index for index, op in enumerate(self._ops)}
        self._loader = _core.Loader(folder, device, saturated_bytes, None, kernel_costs)
        self._kernel_costs = kernel_costs
        self._kept = _Longest[FrozenProgram](MOST_KEPT_TRANSFERS) if keep else None
        self._for_workers = {
            "path": os.path.abspath(path),
            "ops_csv": ops_csv and os.path.abspath(ops_csv),
            **{"device": self._device, "names": names, "ids": ids, "chips": chips},
            **{"execution": execution, "model": model, "replay": replay},
            **{"saturated_bytes": saturated_bytes, "keep": False},
            "kernel_costs": kernel_costs and os.path.abspath(kernel_costs),
        }

    def __len__(self) -> int:
        return len(self._ops)

    def host_times_ns(self) -> Counter[str]:
        """By op name, from the whole ops report. Empty without one."""
        return Counter() if self._join.report is None else self._join.report.host_times_ns()

    def program(self, op: OpResult | int = 0, on_progress: Progress | None = None) -> FrozenProgram:
        """One op, by its position or by its result."""
        index = self._index(op)
        program = self._load(index, True, self._jobs, on_progress)
        if self._kept:
            size = op.transfer_count if isinstance(op, OpResult) else 0
            self._kept.offer(index, program, math.inf, size + TRANSFERS_PER_OP)
        return program

    def run(self, op: OpResult | int = 0, *changes: Change) -> Run:
        """One op's simulation, with the changes."""
        return simulate(self.changed(op, *changes), model=self._model)

    def changed(self, op: OpResult | int = 0, *changes: Change) -> FrozenProgram:
        """One op with the changes. For those of tensors, a traced op gives way to its model."""
        return apply(self._model_for(self._index(op), changes) or self.program(op), *changes)

    def map(
        self,
        function: Callable[[OpResult, Run], Item],
        ops: Sequence[OpResult],
        changes: Sequence[Change] = (),
        on_progress: Progress | None = None,
    ) -> list[Item]:
        """Calls `function` with each op and its run, on threads. The first error is raised."""
        indices = [self._index(op) for op in ops]

        def work(turn: int, jobs: int, progress: Progress) -> Item:
            index = indices[turn]
            program = apply(
                self._model_for(index, changes) or self._load(index, True, jobs, progress), *changes
            )
            return function(ops[turn], simulate(program, model=self._model, on_progress=progress))

        results = map_ops([self._ops[index] for index in indices], work, self._jobs, on_progress)
        for result in results:
            if isinstance(result, OpError):
                raise InputError(result.message)
        return [result for result in results if not isinstance(result, OpError)]

    def analyze(
        self,
        changes: Sequence[Change] = (),
        *,
        findings: bool | int = False,
        keep_transfers: bool = True,
        most_links: int | None = None,
        timeline_dir: PathLike | None = None,
        compress_timelines: bool = False,
        filled_csv: PathLike | None = None,
        scheduler: str | None = None,
        on_progress: Progress | None = None,
    ) -> Analysis:
        """As `npe.analyze`."""
        if scheduler is not None and timeline_dir is not None:
            raise InputError(
                "timelines are written on this machine; ask for them without a scheduler"
            )
        if filled_csv is not None:
            self._join.required()
        count = len(self) if findings is True else min(int(findings), len(self))
        wanted: dict[str, Any] = {
            "changes": [checked(change) for change in _listed(changes)],
            "keep_transfers": keep_transfers,
            "most_links": most_links,
            "with_findings": count == len(self),
            "with_loads": filled_csv is not None,
        }
        longest = _Longest[Run](count) if 0 < count < len(self) else None
        first_half = _part_of(on_progress, 0, 0.5) if longest else on_progress
        if scheduler is None:
            folder = None
            if timeline_dir is not None:
                options = {"compress": compress_timelines}
                folder = _core.TimelineFolder(timeline_dir, self._ops, options)
            work = functools.partial(self._analyze_op, timelines=folder, longest=longest, **wanted)
            done = map_ops(self._ops, work, self._jobs, first_half)
            if folder:
                folder.write_manifest()
        else:
            from ._tasks import run_tasks

            task = functools.partial(_analyze_on_worker, self._for_workers, wanted)
            done = run_tasks(task, range(len(self)), scheduler=scheduler, on_progress=first_half)

        analysed = [one for one in done if not isinstance(one, OpError)]
        analysis = Analysis(
            [self._with_times(op) for op, _ in analysed],
            [one for one in done if isinstance(one, OpError)],
            [self._of_report.unmodelled(op) for op in self._unmodelled]
            if self._of_report
            else None,
        )
        warn_of_overlaps(analysis.ops)
        if longest:
            for turn, op in enumerate(analysis.longest(count)):
                run = longest.items.get(self._index(op)) or self.run(op, *changes)
                progress = _part_of(on_progress, 0.5 + turn / count / 2, 1 / count / 2)
                op.findings = run.findings(jobs=self._jobs, on_progress=progress)
        if filled_csv is not None:
            self._join.write_filled_copy(analysed, filled_csv)
        return analysis

    def _reported_op(self, files: _core.OpFiles) -> "ReportedOp | None":
        return self._reported.get(files.files[0].name)

    def _with_times(self, op: OpResult) -> OpResult:
        if self._of_report is not None:
            self._of_report.add_measurements(self._reported[op.files[0]], op)
            return op
        return self._join.with_times(op)

    def _model_for(self, index: int, changes: Sequence[Change]) -> FrozenProgram | None:
        """A trace shows no tensors, so changing them takes the model of the op's report row."""
        row = self._join.row_of(self._ops[index])
        if row is None or not any(
            name in change.to_dict() for change in changes for name in CALL_FIELDS
        ):
            return None
        device = self._device or self._load(index, False, 1, None).device
        op = next(op for op in _ops_of(self._join.required(), device).ops if row in op.rows)
        if op.document is None:
            raise InputError(f"its tensors cannot be changed, since {op.reason}")
        loader = _core.Loader("", device, None, None, self._kernel_costs)
        return loader.load_report_row(op.document, self._ops[index])

    def _index(self, op: OpResult | int) -> int:
        index = self._index_of_file.get("".join(op.files[:1])) if isinstance(op, OpResult) else op
        if not isinstance(index, Integral) or not 0 <= index < len(self):
            raise InputError(f"{op!r} is not among the {len(self)} ops of {self.path}")
        return int(index)

    def _load(
        self, index: int, keep_details: bool, jobs: int | None, on_progress: Progress | None
    ) -> FrozenProgram:
        kept = self._kept and self._kept.items.get(index)
        options = {"model": self._model, "keep_details": keep_details}
        if reported := self._reported_op(self._ops[index]):
            return kept or self._loader.load_report_row(reported.document, self._ops[index])
        return kept or self._loader.load(
            self._ops[index], self._replay, options, (jobs, on_progress)
        )

    def _analyze_op(
        self,
        index: int,
        jobs: int,
        on_progress: Progress,
        *,
        changes: Sequence[Change],
        keep_transfers: bool,
        most_links: int | None,
        with_findings: bool,
        with_loads: bool,
        timelines: _core.TimelineFolder | None = None,
        longest: _Longest[Run] | None = None,
    ) -> tuple[OpResult, list[dict[str, Any]]]:
        details = keep_transfers or with_loads or timelines is not None
        model = self._model_for(index, changes)
        program = model or self._load(
            index, bool(self._kept) or (details and not changes), jobs, on_progress
        )
        run = simulate(
            apply(program, *changes),
            model=self._model,
            keep_details=details,
            on_progress=on_progress,
        )
        op = run.statistics(
            keep_transfers=keep_transfers, most_links=most_links, jobs=jobs, on_progress=on_progress
        )
        if self._kept and not model:
            self._kept.offer(index, program, op.time_us, op.transfer_count + TRANSFERS_PER_OP)
        if longest:
            longest.offer(index, run, op.time_us)
        if with_findings:
            # Ops differ so much in length that threads shared out evenly would mostly stand idle.
            threads = 1 if self._jobs == 1 else max(2, jobs)
            op.findings = run.findings(jobs=threads, on_progress=on_progress)
        if timelines:
            op.timeline_file = timelines.write(index, run, on_progress)
        return op, _core.chip_loads(run, TIMESTEP_CYCLES, on_progress) if with_loads else []


def _read_ops(report: OpsReport, device: PathLike | None) -> "ReportOps":
    from ._report_ops import ReportOps  # Slow to import, and traces do without it.

    return ReportOps(report, device)


_ops_of = functools.lru_cache(maxsize=1)(_read_ops)


def _analyze_on_worker(
    settings: dict[str, Any], wanted: dict[str, Any], index: int, on_progress: Progress
) -> tuple[OpResult, list[dict[str, Any]]] | OpError:
    ops = OpSet(**settings, jobs=1)
    work = functools.partial(ops._analyze_op, **wanted)
    return attempt(ops._ops[index], work, index, 1, on_progress)


def _listed(items: object) -> list[Any]:
    """One value stands for a list of it."""
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


def _part_of(on_progress: Progress | None, start: float, length: float) -> Progress | None:
    return on_progress and (lambda done: on_progress(start + length * done))


def _select(
    listing: list[_core.OpFiles],
    names: Collection[str],
    ids: Collection[int],
    chips: Collection[int],
    execution: int | None,
) -> list[_core.OpFiles]:
    executions: Counter[str] = Counter()
    selection = []
    for op in listing:
        executions[op.name] += 1
        if (
            (not names or any(fnmatch.fnmatchcase(op.name.lower(), glob.lower()) for glob in names))
            and (not ids or op.id in ids)
            and (not chips or any(file.chip in chips for file in op.files))
            and execution in (None, executions[op.name])
        ):
            selection.append(op)
    if not selection:
        examples = ", ".join(f"{op.name} (id {op.id})" for op in listing[:4])
        raise InputError(
            f"none of the {len(listing)} ops passes the filters; the first are {examples}"
        )
    return selection
