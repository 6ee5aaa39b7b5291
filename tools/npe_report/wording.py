"""Sentences that only the page and the Perfetto trace have."""

from itertools import groupby

import npe

from . import sentences


def lane_name(chips: list[int]) -> str:
    """Such as "chips 0-3, 6"."""
    runs = [
        [chip for _, chip in run] for _, run in groupby(enumerate(chips), lambda n: n[1] - n[0])
    ]
    names = (f"{run[0]}" if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)
    return f"chip{'s' * (len(chips) > 1)} {', '.join(names)}"


def total_lines(analysis: npe.Analysis) -> list[str]:
    """How long the run takes, and then what else the command says of its total."""
    run = analysis.run
    if run is None or not run.calls:
        return []
    if any(op.baseline_cycles is not None for op in analysis.ops):
        return [f"The change takes the ops from {sentences.from_to(*analysis.totals_us())}."]
    if run.measured_ns is None and analysis.unmodelled is not None:
        return [sentences.predicted_line(run)]
    basis = "predicted to take" if run.measured_ns is None else "measured at"
    subject = "The op is" if len(run.calls) == 1 else "The ops are"
    text = f"{subject} {basis} {ops_time_ns(analysis) / 1000:,.1f} us"
    if run.untraced_ns:
        text += f", of which {run.untraced_ns / 1000:,.1f} us has no trace"
    elif analysis.unmodelled is not None and run.modelled_pct < 100:
        text += f", of which {100 - run.modelled_pct:.1f}% has no model"
    return [f"{text}.", *sentences.gap_lines(run)]


def ops_time_ns(analysis: npe.Analysis) -> float:
    """The total below the command's table."""
    run = analysis.run
    if run is None:
        return 0
    if any(op.baseline_cycles is not None for op in analysis.ops):
        return 1000 * analysis.totals_us()[1]
    if analysis.unmodelled is None:
        return 1000 * sum(op.total_us for op in analysis.ops) + run.untraced_ns
    return run.predicted_ns if run.measured_ns is None else run.measured_ns
