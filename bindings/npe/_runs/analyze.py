from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .. import _core
from .._results.result_parts import OpError
from .._results.results import Analysis, OpResult
from .._results.run_total import RunTotal
from .._support.errors import InputError
from .._support.types import Model, PathLike, Progress, Replay
from .._values.change import Change
from .op_set import OpSet

if TYPE_CHECKING:
    from .._ops.tuning import Tuned
    from .._planning.plan import Plan


def analyze(
    path: PathLike,
    *,
    model: Model = "fast",
    replay: Replay = "closed",
    device: PathLike | None = None,
    jobs: int | None = None,
    timeline_dir: PathLike | None = None,
    compress_timelines: bool = False,
    saturated_bytes: int | None = None,
    keep_transfers: bool = True,
    most_links: int | None = None,
    compact: bool = False,
    ops_csv: PathLike | None = None,
    filled_csv: PathLike | None = None,
    names: Collection[str] = (),
    ids: Collection[int] = (),
    chips: Collection[int] = (),
    execution: int | None = None,
    start_signpost: str | None = None,
    end_signpost: str | None = None,
    ignore_signposts: bool = False,
    ttnn_release: str | None = None,
    position: int | None = None,
    findings: bool | int = False,
    changes: "Sequence[Change] | Plan" = (),
    scheduler: str | None = None,
    kernel_costs: PathLike | None = None,
    on_progress: Progress | None = None,
) -> Analysis:
    """Analyses a trace, an op, workload or program file, a folder of them, a run or an ops report.

    An op that fails is listed in `errors`. An `npe.Error` is raised only when the path or the
    options rule out every op. The GIL is released while simulating.

    device: a built-in name or a config file; by default from side files or coordinates.
    jobs: threads; by default one per core. Results do not depend on it.
    timeline_dir: where to write ttnn-visualizer timelines and their manifest.
    saturated_bytes: the true size of transfers that the profiler capped.
    keep_transfers: fill `OpResult.transfers`, at about 100 bytes each.
    most_links: list only this many of each op's busiest links and NIUs.
    compact: keep each op's lists packed until they are used, in a tenth of the memory.
    ops_csv: an `ops_perf_results` report to join; by default the one beside `.logs`, if any.
    filled_csv: where to write a copy of that report with its NoC columns filled.
    names, ids, chips: keep only these ops and chips. Names may hold `*` and `?`.
    execution: keep only the n-th pass of the run, counted from 1.
    start_signpost, end_signpost, ignore_signposts: which stretch of a report to take. By default
        the last that a signpost opens, else the last replay of each Metal trace, else everything.
    ttnn_release: whose kernels op models have, such as "0.65"; by default a report's own.
    position: the decode position, for ops that read it from a tensor.
    findings: add the critical path and advice to every op, or to this many of the longest.
    changes: simulate the ops with these changes; see `whatif`.
    scheduler: the address of a Dask cluster whose workers see the same files.
    kernel_costs: for op models, a file that `npe calibrate` wrote.
    on_progress: called several times a second with the share done, from 0 to 1.
    """
    ops = OpSet(
        path,
        device=device,
        ops_csv=ops_csv,
        names=names,
        ids=ids,
        chips=chips,
        execution=execution,
        start_signpost=start_signpost,
        end_signpost=end_signpost,
        ignore_signposts=ignore_signposts,
        ttnn_release=ttnn_release,
        position=position,
        model=model,
        replay=replay,
        jobs=jobs,
        saturated_bytes=saturated_bytes,
        kernel_costs=kernel_costs,
        keep=False,
    )
    return ops.analyze(
        changes,
        findings=findings,
        keep_transfers=keep_transfers,
        most_links=most_links,
        compact=compact,
        timeline_dir=timeline_dir,
        compress_timelines=compress_timelines,
        filled_csv=filled_csv,
        scheduler=scheduler,
        on_progress=on_progress,
    )


def load(path: PathLike, **options: Any) -> _core.FrozenProgram:
    """One op from a trace, a workload or a program file, to change and simulate at will.

    `options` are those of `analyze` that choose the op and the device. `model` only says
    which run to keep from reconstructing a trace; `simulate` takes its own.
    """
    ops = OpSet(path, **options)
    if len(ops) > 1:
        raise InputError(f"{path} holds {len(ops)} ops; choose one with `ids`, or use OpSet")
    return ops.program()


def whatif(
    path: PathLike, *changes: "Change | Sequence[Change] | Plan", **options: Any
) -> Analysis:
    """Simulates each op with the changes, in their order. Takes the options of `analyze`.

    `predicted_cycles` is then the time after the changes, and `baseline_cycles` the time before.
    A plan gives each op its own changes.
    """
    from .._planning.plan import Plan

    if len(changes) == 1 and isinstance(changes[0], Plan | str):
        return analyze(path, changes=changes[0], **options)
    listed: list[Any] = [
        one for part in changes for one in (part if isinstance(part, Iterable) else [part])
    ]
    return analyze(path, changes=listed or [Change()], **options)


def plan(
    path: PathLike,
    *,
    most_ops: int | None = None,
    lower_precision: bool = False,
    reserve_l1: int = 0,
    chip: Change | None = None,
    scheduler: str | None = None,
    on_progress: Progress | None = None,
    **options: Any,
) -> "Plan":
    """The ops by the time that can be won, each with its best set of changes.

    most_ops: search only this many of the longest groups of equal ops.
    lower_precision: a matmul may also get bfloat8_b weights and HiFi2, which change its values.
    reserve_l1: bytes of each core's L1 that the plan leaves free.
    chip: a change of `to_device` and `constants`. The run is then planned for that chip.
    scheduler: the address of a Dask cluster, which then makes the simulations.
    `options` are those of `analyze` that choose the ops and the device.
    """
    return OpSet(path, **options).plan(
        most_ops=most_ops,
        lower_precision=lower_precision,
        reserve_l1=reserve_l1,
        chip=chip,
        scheduler=scheduler,
        on_progress=on_progress,
    )


@dataclass(frozen=True)
class Optimum:
    """The best changes that a search found, and the op with them."""

    changes: list[Change]
    tries: int
    result: OpResult
    errors: list[OpError]  # Other ops of the run that could not be read.
    ranking: "list[Tuned] | None" = None  # For a ttnn op: its best configs and layouts.
    run: RunTotal | None = None  # Of which this is the longest op.


def optimize(
    path: PathLike,
    *,
    seed: int = 0,
    budget_seconds: float = 10,
    tries: int = 200,
    move: bool = True,
    change_noc: bool = True,
    change_layouts: bool = True,
    lower_precision: bool = False,
    changes: Sequence[Change] = (),
    most_links: int | None = None,
    scheduler: str | None = None,
    on_progress: Progress | None = None,
    **options: Any,
) -> Optimum:
    """Searches the NoC of each processor and the place of each core, for the longest op in `path`.

    It stops after `tries` or `budget_seconds`. The same seed and number of tries give the same
    result. It starts from the op with `changes`, which then lead the result's.
    For a ttnn op it ranks program configs and, with `change_layouts`, memory layouts instead.
    `options` are those of `analyze` that choose the ops and the device.
    """
    ops = OpSet(path, **options)
    first = ops.analyze(
        keep_transfers=False, most_links=0, scheduler=scheduler, on_progress=on_progress
    )
    if not first.ops:
        raise InputError(
            first.errors[0].message if first.errors else f"no op of {path} has a model"
        )
    (longest,) = first.longest(1)
    if longest.l1_bytes is not None:
        from .._ops.tuning import MOST_TRIES, tune

        tried = min(tries, MOST_TRIES)
        ranking = tune(
            ops.changed(longest, *changes),
            change_layouts=change_layouts,
            lower_precision=lower_precision,
            tries=tried,
            listed=0,
            jobs=options.get("jobs"),
            on_progress=on_progress,
        )
        winner = ranking[0]
        found = [winner.change] if winner.change.to_dict() else []
        return Optimum([*changes, *found], tried, winner.result, first.errors, ranking, first.run)
    search = {"seed": seed, "budget_seconds": budget_seconds, "tries": tries}
    search |= {"move": move, "change_noc": change_noc}
    control = (options.get("jobs"), on_progress)
    found, tried = _core.search(ops.run(longest, *changes), search, control)
    best = [*changes, *found]
    result = ops.run(longest, *best or [Change()]).statistics(most_links=most_links)
    result.report = longest.report
    result.warnings += [one for one in longest.warnings if one not in result.warnings]
    return Optimum(best, tried, result, first.errors, None, first.run)
