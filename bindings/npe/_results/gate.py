"""Whether a run is slower for its user than another. docs/runs.md has the rules."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from .._support.errors import InputError
from .results import Analysis
from .run_total import RunTotal

# The gaps of a run that waits for its host vary by tens of percent from run to run.
HOST_NOISE_PCT = 50


@dataclass(frozen=True)
class Verdict:
    """What a gate decides, and why. Only "passed" means that B is known to be no slower."""

    outcome: Literal["passed", "failed", "undecided"]
    reasons: list[str]

    def __bool__(self) -> bool:
        return self.outcome == "passed"


def _change_pct(a_ns: float, b_ns: float) -> float:
    # Rounded, so that the order in which times were summed cannot fail an equal run.
    return round(100 * (b_ns - a_ns) / a_ns, 6) if a_ns else 0


def _stretch_of(run: RunTotal) -> str:
    return re.sub(r"(pass \d+) of \d+", r"\1", run.taken)


def _has_fallen_out_of_step(a: RunTotal, b: RunTotal) -> bool:
    absent = [sum(len(run.calls) - chip.calls for chip in run.chip_times) for run in (a, b)]
    return bool(a.chip_times) and absent[1] > absent[0]


def _busiest_chip_pct(a: RunTotal, b: RunTotal) -> float:
    return _change_pct(*(max((c.time_ns for c in run.chip_times), default=0) for run in (a, b)))


def _why_unlike(a: Analysis, b: Analysis) -> Iterator[str]:
    """With any of these, even a longer B may be no slower."""
    for side, one in zip("AB", (a, b), strict=True):
        if one.unmodelled is not None and one.run is None:
            yield f"{side} was saved by a release that added up chips and passes; save it again"
    if a.run:
        yield from (f"in A, {problem}" for problem in a.run.problems)
    are_reports = a.unmodelled is not None and b.unmodelled is not None
    if a.run and b.run and are_reports and _stretch_of(a.run) != _stretch_of(b.run):
        yield f"A is {a.run.taken}, but B is {b.run.taken}"


def _why_too_short(a: RunTotal, b: RunTotal, is_report: bool) -> Iterator[str]:
    yield from (f"in B, {problem}" for problem in b.problems)
    if b.chips < a.chips:
        yield f"B shows {b.chips} of A's {a.chips} chips"
    if a.is_replay and a.gaps_ns and b.gaps_are_modelled and not a.gaps_are_modelled:
        yield "B does not show the gaps between its ops"
    untimed = [Counter(call.name for call in run.untimed_calls) for run in (a, b)]
    if more := untimed[1] - untimed[0]:
        yield f"B has more calls of {', '.join(more)}, for which there is no time"
    if _has_fallen_out_of_step(a, b):
        yield "some of B's chips lack calls that the others make"
    if (missing := len(a.calls) - len(b.calls)) <= 0:
        return
    # A script that launches fewer ops numbers the later ones anew.
    numbered = [{(call.name, call.id) for call in run.calls} for run in (a, b)]
    if all(one.name == other.name for one, other in zip(a.calls, b.calls, strict=False)):
        yield f"B ends early: it lacks the last {missing:,} of A's {len(a.calls):,} calls"
    elif is_report and numbered[1] < numbered[0]:
        yield f"B lacks {missing:,} of A's calls, yet numbers the rest alike, so rows are lost"


def _with_gaps(a: RunTotal, b: RunTotal) -> tuple[float, bool]:
    """The change in the kernels and gaps together, and whether A's gaps are steady."""
    if a.gaps_are_modelled or b.gaps_are_modelled or not a.measured_ns or not b.measured_ns:
        return 0, True
    if a.chip_times and b.chip_times:  # The user waits for the last chip to finish.
        spans_ns = [max(chip.time_ns + chip.gaps_ns for chip in run.chip_times) for run in (a, b)]
    else:
        spans_ns = [a.measured_ns + a.gaps_ns, b.measured_ns + b.gaps_ns]
    return _change_pct(*spans_ns), a.is_replay or a.gaps_ns <= a.measured_ns


def judge(
    a: Analysis, b: Analysis, slowdown_pct: float | None, damaged: int, limit_pct: float
) -> Verdict:
    """`slowdown_pct` is of the kernels, without the `damaged` ops."""
    if not 0 <= limit_pct < math.inf:
        raise InputError(f"a gate's limit is a percentage of 0 or more, not {limit_pct}")
    doubts = list(_why_unlike(a, b))
    if slowdown_pct is None:
        doubts.append("no op has a time in both runs")
    if doubts or slowdown_pct is None:
        return Verdict("undecided", doubts)
    aside = ", damaged ops aside" if damaged else ""
    changes = {f"B's time changes by {slowdown_pct:+.1f}%{aside}": round(slowdown_pct, 6)}
    doubts += [
        f"in B, the trace of {op.name} is cut short"
        for op in b.ops
        if op.calls and any(one.code == "processor-stops-early" for one in op.warnings)
    ][:1]
    if a.run and b.run:
        doubts += _why_too_short(a.run, b.run, b.unmodelled is not None)
    if a.run and b.run and not doubts and not damaged:
        is_measured = all(op.baseline_cycles is None for one in (a, b) for op in one.ops)
        gaps_pct, is_steady = _with_gaps(a.run, b.run) if is_measured else (0, True)
        with_gaps = f"with the gaps between ops it changes by {gaps_pct:+.1f}%"
        if is_steady and gaps_pct > max(limit_pct, slowdown_pct):
            changes[with_gaps] = gaps_pct
        elif gaps_pct > max(limit_pct, HOST_NOISE_PCT):
            doubts.append(f"{with_gaps}, which is the host's time; profile a Metal trace")
        whole_ns = (a.run.measured_ns or 0) + a.run.left_out_ns
        if 100 * (more_ns := b.run.left_out_ns - a.run.left_out_ns) > limit_pct * whole_ns:
            doubts.append(f"ops outside the part that was taken need {more_ns / 1000:,.1f} us more")
        chip_pct = _busiest_chip_pct(a.run, b.run)
        if is_measured and a.run.chips > 1 and chip_pct > limit_pct:
            doubts.append(f"its busiest chip's time changes by {chip_pct:+.1f}%")
    # A lost row pairs its chip's later calls with the wrong ones, which lengthens the total.
    may_be_artefact = (
        a.run
        and b.run
        and _has_fallen_out_of_step(a.run, b.run)
        and _busiest_chip_pct(a.run, b.run) <= limit_pct
    )
    if max(changes.values()) > limit_pct and not may_be_artefact:
        return Verdict("failed", list(changes))
    return Verdict("undecided" if doubts or damaged else "passed", [*changes, *doubts])
