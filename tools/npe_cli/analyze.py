"""Rank a run's ops by time, name each bottleneck, and suggest changes."""

import argparse
import os
import shlex
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import npe
from npe.files import is_saved_result, write_csv, write_file
from npe_report.sentences import flag_words, selecting_words

from . import options
from .report import print_analysis, print_problems
from .terminal import note, progress, say

EXAMPLES = """
  npe analyze generated/profiler                  the profiler's NoC traces
  npe analyze ops_perf_results.csv                each op's measured and predicted time
  npe analyze graph.json                          what `npe predict --out` saved
  npe analyze noc_trace_dev0_Matmul_ID2048.json   one op, in detail
  npe analyze ops_perf_results.csv --by kind      the time by kind of op
  npe analyze run --op 'matmul*' --execution 2    the matmuls of the second pass
  npe analyze run --html report.html              an interactive page, in one file
  npe analyze run --timeline npe_viz              files for ttnn-visualizer
  npe analyze run --json - | jq '.ops[].bottleneck'

exit status: 0 if every op was analysed, 1 if some failed, 2 if none could be."""

LINKS_IN_JSON = 10
USUAL_FINDINGS = 3
USUAL_TOP = 20


def folder(text: str) -> Path:
    if not os.path.isdir(text):
        raise argparse.ArgumentTypeError(f"there is no folder '{text}'")
    return Path(text)


def add_path(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path",
        metavar="PATH",
        help="a graph from `npe predict --out`, an ops report, a NoC trace, an op file, a program "
        "or a tt-npe workload; or a folder of them",
    )


def add_input_options(
    parser: argparse.ArgumentParser,
    *,
    with_report: bool = True,
    default_device: str = "the one that the input shows",
) -> None:
    options.add_engine(parser, default_device)
    parser.add_argument(
        "--replay",
        choices=["closed", "recorded"],
        default="closed",
        help="closed (the default) simulates a trace's waits; recorded starts each transfer "
        "at its recorded time, as tt-npe does",
    )
    parser.add_argument(
        "--saturated-bytes",
        type=options.positive,
        metavar="N",
        help="the true size of the transfers that the profiler capped, at 8160 or 131040 bytes",
    )
    parser.set_defaults(ops_csv=None)
    if with_report:
        parser.add_argument(
            "--ops-csv",
            metavar="FILE",
            help="the traces' ops report, for op names and times (default: the one beside them)",
        )
    parser.add_argument(
        "--kernel-costs", metavar="FILE", help="kernel costs that `npe calibrate` wrote"
    )
    parser.add_argument(
        "--ttnn-release",
        metavar="0.NN",
        help="model this release's kernels (default: the report's own, else the newest)",
    )
    parser.add_argument(
        "--position",
        type=int,
        metavar="N",
        help="the decode position, for ops that read it from a tensor (default: a graph's own)",
    )
    group = parser.add_argument_group("which ops")
    many: dict[str, Any] = {"action": "extend", "default": []}
    group.add_argument(
        "--op", type=options.name_patterns, metavar="NAME,...", help="by name, with * and ?", **many
    )
    group.add_argument(
        "--id", type=options.list_of(int), metavar="N,...", help="by the number after #", **many
    )
    group.add_argument(
        "--chip", type=options.list_of(int), metavar="N,...", help="by device id", **many
    )
    group.add_argument(
        "--execution",
        type=options.positive,
        metavar="N",
        help="only the N-th pass of the run, to skip warm-up",
    )
    group.add_argument(
        "--start-signpost",
        metavar="NAME",
        help="start at this signpost (default: the last one that has ops after it)",
    )
    group.add_argument("--end-signpost", metavar="NAME", help="stop at this signpost")
    group.add_argument("--ignore-signposts", action="store_true", help="analyse the whole run")


def add_output_options(parser: argparse.ArgumentParser) -> None:
    options.add_scheduler(parser)
    options.add_json(parser)
    group = parser.add_argument_group("more output")
    group.add_argument(
        "--top",
        type=options.positive,
        metavar="N",
        help=f"rows in the table (default: {USUAL_TOP}, or all calls in run order)",
    )
    group.add_argument(
        "--by",
        choices=["time", "order", "kind", "source"],
        help="arrange the table and the --csv: ops by time, calls in run order, "
        "totals by kind of op, or totals by source line",
    )
    group.add_argument(
        "--findings",
        type=options.whole,
        metavar="N",
        help=f"the critical path and advice for the N longest ops (default: {USUAL_FINDINGS}, "
        "or none if only figures are written; for whatif, none without --html or --summary)",
    )
    group.add_argument("--html", metavar="FILE", help="an interactive page that works offline")
    group.add_argument(
        "--baseline", metavar="PATH", help="a run or saved result for that page to compare with"
    )
    group.add_argument(
        "--source",
        type=folder,
        metavar="DIR",
        help="put a graph's whole script into that page, from the files below this folder",
    )
    group.add_argument("--perfetto", metavar="FILE", help="a Chrome trace, for Perfetto")
    group.add_argument("--summary", metavar="FILE", help="a JSON summary in plain sentences")
    group.add_argument("--csv", metavar="FILE", help="a row of headline figures for each op")
    group.add_argument(
        "--all-links",
        action="store_true",
        help=f"list every link in the JSON, not each op's {LINKS_IN_JSON} busiest",
    )
    group.add_argument("--timeline", metavar="DIR", help="timelines for ttnn-visualizer")
    group.add_argument("--save-trace", metavar="DIR", help="each simulated op as a synthetic trace")
    group.add_argument("--compress", action="store_true", help="write timelines as zstd")
    group.add_argument(
        "--filled-csv", metavar="FILE", help="a copy of the ops report with its NoC columns filled"
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_path(parser)
    add_input_options(parser)
    add_output_options(parser)


def input_options(arguments: argparse.Namespace) -> dict[str, Any]:
    same = (
        *("model", "replay", "device", "jobs", "saturated_bytes", "ops_csv", "kernel_costs"),
        *("ttnn_release", "position", "execution"),
        *("start_signpost", "end_signpost", "ignore_signposts"),
    )
    return {name: getattr(arguments, name) for name in same} | {
        "names": arguments.op,
        "ids": arguments.id,
        "chips": arguments.chip,
    }


def reading_flags(arguments: argparse.Namespace) -> list[str]:
    """Those that were given and bear on results, for the commands that the page shows."""
    parser = argparse.ArgumentParser()
    add_input_options(parser)
    words = []
    for name, default in vars(parser.parse_args([])).items():
        value = getattr(arguments, name)
        if value != default and name != "jobs":
            text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
            words += flag_words(f"--{name.replace('_', '-')}", None if value is True else text)
    return words


def whatif_start(arguments: argparse.Namespace) -> list[str]:
    """The words of `npe whatif` on the same part of the same run, before any op is chosen."""
    unselected = argparse.Namespace(**vars(arguments) | {"op": [], "id": []})
    return ["npe", "whatif", _path_word(arguments), *reading_flags(unselected)]


def _path_word(arguments: argparse.Namespace) -> str:
    path = "PATH" if getattr(arguments, "path_is_temporary", False) else str(arguments.path)
    return f"./{path}" if path.startswith("-") else path


def _whatif_words(
    arguments: argparse.Namespace,
    changes: Sequence[npe.Change],
    is_only_op: bool,
    op: npe.OpResult,
) -> list[str]:
    """The command that makes the changes to this op, and is ready for the flags of one more."""
    if is_only_op:
        words = ["npe", "whatif", _path_word(arguments), *reading_flags(arguments)]
    else:
        words = [*whatif_start(arguments), *selecting_words(op)]
    for change in changes:
        words += [*shlex.split(change.flags), "--then"] if change.flags else []
    return words


def exit_status(analysis: npe.Analysis) -> int:
    if not analysis.errors:
        return 0
    return 1 if analysis.ops else 2


def findings_count(arguments: argparse.Namespace) -> int:
    """Findings take many simulations, so a run that only wants figures gets none unasked."""
    if arguments.findings is not None:
        return int(arguments.findings)
    is_read_by_people = arguments.html or arguments.summary
    wants_figures = (
        arguments.json
        or arguments.csv
        or arguments.timeline
        or arguments.filled_csv
        or arguments.perfetto
        or arguments.save_trace
        or arguments.by in ("order", "kind", "source")
    )
    if wants_figures and not is_read_by_people:
        return 0
    return min(USUAL_FINDINGS, arguments.top or USUAL_TOP)


def open_run(path: str, arguments: argparse.Namespace) -> npe.Analysis:
    """One side of a comparison: a saved result, or whatever `npe analyze` takes."""
    settings = input_options(arguments)
    if is_saved_result(path):
        saved = npe.load_results(path, compact=True)
        if models := {op.model for op in saved.ops} - {arguments.model}:
            note(f"warning: {path} was saved with --model {min(models)}, not {arguments.model}")
        return saved.selected(**{key: settings[key] for key in ("names", "ids", "execution")})
    if arguments.ops_csv and not os.path.samefile(path, arguments.path):
        settings["ops_csv"] = None  # A report belongs to one run.
    with progress(f"analysing {path}") as on_progress:
        return npe.analyze(
            path,
            keep_transfers=False,
            most_links=0,
            compact=True,
            on_progress=on_progress,
            **settings,
        )


def _write_reports(
    arguments: argparse.Namespace,
    ops: npe.OpSet,
    changes: Sequence[npe.Change],
    analysis: npe.Analysis,
    baseline: npe.Analysis | None,
) -> None:
    plan = None
    if (
        (arguments.summary or arguments.html)
        and findings_count(arguments)
        and analysis.ops[0].baseline_cycles is None
    ):
        with progress("planning") as on_progress:
            plan = ops.plan(analysis, most_ops=arguments.top or USUAL_TOP, on_progress=on_progress)
    if arguments.summary:
        from npe_report.summary import summary_text

        write_file(arguments.summary, summary_text(ops, analysis, plan))
    if arguments.perfetto:
        from npe_report.perfetto import write_run_trace

        with progress("writing the trace", len(analysis.ops)) as on_progress:

            def run_of(count: int, op: npe.OpResult) -> npe.Run:
                on_progress(count)
                return ops.run(op, *changes)

            write_run_trace(arguments.perfetto, ops, analysis, run_of)
    if arguments.save_trace:
        with progress("writing traces", len(analysis.ops)) as on_progress:
            keeps_ids = len({op.id for op in analysis.ops if op.id}) == len(analysis.ops)
            for number, op in enumerate(analysis.ops, 1):
                program = ops.changed(op, *changes)
                program.save_trace(arguments.save_trace, (keeps_ids and op.id) or number)
                on_progress(number)
    if arguments.html:
        from npe_report.page import standalone_page

        with progress("drawing") as on_progress:
            named = (arguments.baseline, baseline) if baseline else None
            page = standalone_page(
                ops,
                changes,
                analysis,
                named,
                on_progress,
                plan=plan,
                command=reading_flags(arguments),
                source_folder=arguments.source,
            )
        write_file(arguments.html, page)


def run(arguments: argparse.Namespace, changes: "Sequence[npe.Change] | npe.Plan" = ()) -> int:
    if arguments.baseline and not arguments.html:
        raise npe.InputError("--baseline needs --html; to print a comparison, use `npe diff`")
    is_asked_again = bool(arguments.html or arguments.perfetto or arguments.save_trace)
    ops = npe.OpSet(
        arguments.path, **input_options(arguments), keep=is_asked_again or bool(arguments.summary)
    )
    listed = changes if isinstance(changes, Sequence) else []
    if is_asked_again and listed is not changes:
        raise npe.InputError(
            "--html, --perfetto and --save-trace cannot be used with a plan; "
            "give one entry's flags instead"
        )
    baseline = open_run(arguments.baseline, arguments) if arguments.baseline else None
    with progress("analysing") as on_progress:
        analysis = ops.analyze(
            changes,
            findings=findings_count(arguments),
            keep_transfers=False,
            most_links=None if arguments.all_links else LINKS_IN_JSON,
            compact=not arguments.html,
            timeline_dir=arguments.timeline,
            compress_timelines=arguments.compress,
            filled_csv=arguments.filled_csv,
            scheduler=arguments.scheduler,
            on_progress=on_progress,
        )
    if arguments.json:
        options.write_text(arguments.json, analysis.json_parts())
    if arguments.csv:
        write_csv(
            arguments.csv, npe.op_table(analysis, arguments.by) if arguments.by else analysis.rows()
        )
    if analysis.ops:
        _write_reports(arguments, ops, listed, analysis, baseline)
    if arguments.json != "-":
        with progress("timing the rest of the run") as on_progress:
            other_us = ops.other_time_ns(on_progress) / 1000 if changes and analysis.ops else 0
        top = arguments.top or (sys.maxsize if arguments.by == "order" else USUAL_TOP)
        whatif_words = partial(_whatif_words, arguments, listed, len(ops) == 1)
        print_analysis(analysis, top, whatif_words, other_us, arguments.by)
        if listed is not changes and (total := analysis.run) and ops.is_modelled:
            total_us = (total.predicted_ns + total.gaps_ns) / 1000
            say(
                f"With the plan's conversions and the gaps between ops, that is {total_us:,.1f} us."
            )
    print_problems(analysis)
    return exit_status(analysis)
