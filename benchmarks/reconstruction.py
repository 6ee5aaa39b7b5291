"""Scores the gains found from traces against those of the programs that made the traces."""

import argparse
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import npe
from corpus import make_case

CLEAR_GAIN = 1.2
WORTHLESS_GAIN = 1.02
CHANGES = (
    "--remap transpose",
    "--remap flip-x",
    "--swap-noc",
    "--swap-noc --type read",
    "--swap-noc --type write",
    "--scale-bytes 0.5",
    "--scale-bytes 0.25 --type read",
    "--scale-bytes 2",
)


@dataclass
class Gain:
    flags: str
    true: float
    found: float
    low: float
    high: float

    @property
    def error_pct(self) -> float:
        return 100 * abs(self.found / self.true - 1)


@dataclass
class Score:
    seed: int
    description: str
    true_kind: str
    found_kind: str
    gains: list[Gain]
    advice: list[Gain]


def gain_of(flags: str, true: npe.FrozenProgram, found: npe.OpResult | npe.Advice) -> Gain:
    changed = npe.apply(true, npe.Change.from_flags(flags))
    speedup = npe.simulate(true).predicted_cycles / npe.simulate(changed).predicted_cycles
    assert found.speedup
    assert found.speedup_range
    return Gain(flags, speedup, found.speedup, *found.speedup_range)


def score(seed: int) -> Score:
    with tempfile.TemporaryDirectory() as folder:
        case = make_case(seed, Path(folder))
        true, found = case.program.freeze(), npe.load(Path(folder) / "trace", device=case.device)
    gains = []
    for flags in CHANGES:
        change = npe.Change.from_flags(flags)
        op = npe.simulate(npe.apply(found, change)).statistics(keep_transfers=False, jobs=1)
        gains.append(gain_of(flags, true, op))
    untraced = npe.apply(true, npe.Change(no_profiler=True))
    findings = npe.simulate(found).findings(jobs=1)
    advice = [gain_of(one.flags, untraced, one) for one in findings.advice]
    true_kind, kind = (
        npe.simulate(one).statistics(jobs=1).bottleneck.kind for one in (true, found)
    )
    return Score(seed, case.description, true_kind, kind, gains, advice)


def figures(scores: list[Score]) -> dict[str, float]:
    gains = [gain for one in scores for gain in one.gains]
    errors = [gain.error_pct for gain in gains if gain.true >= CLEAR_GAIN]
    clear = [gain for gain in gains if gain.true >= CLEAR_GAIN]
    bound = [one for one in scores if one.true_kind == "compute"]
    advice = [gain for one in scores for gain in one.advice]

    def covered_pct(some: list[Gain]) -> float:
        return 100 * statistics.fmean(gain.low <= gain.true <= gain.high for gain in some)

    def width_pct(some: list[Gain]) -> float:
        return 100 * statistics.median((gain.high - gain.low) / gain.found for gain in some)

    return {
        "programs": len(scores),
        "changes": len(gains),
        "changes that gain 1.2x or more": len(clear),
        "  their median error, %": statistics.median(errors),
        "  their 90th percentile, %": statistics.quantiles(errors, n=10)[-1],
        "  their ranges that cover the truth, %": covered_pct(clear),
        "  their median width, %": width_pct(clear),
        "ranges that cover the truth, %": covered_pct(gains),
        "median width, %": width_pct(gains),
        "right bottleneck, %": 100 * statistics.fmean(s.true_kind == s.found_kind for s in scores),
        "compute-bound programs": len(bound),
        "  their advice that gains under 2%": sum(
            gain.true < WORTHLESS_GAIN for one in bound for gain in one.advice
        ),
        "all advice": len(advice),
        "  that gains under 2%": sum(gain.true < WORTHLESS_GAIN for gain in advice),
    }


def print_misses(one: Score) -> None:
    missed = [gain for gain in one.gains if not gain.low <= gain.true <= gain.high]
    missed += [gain for gain in one.advice if gain.true < WORTHLESS_GAIN]
    if missed or one.true_kind != one.found_kind:
        print(f"{one.seed}: {one.description}; {one.true_kind}, found {one.found_kind}")
    for gain in missed:
        found = f"{gain.found:.2f} ({gain.low:.2f}-{gain.high:.2f})"
        print(f"    {gain.flags}: {gain.true:.2f}, found {found}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=240)
    parser.add_argument("--misses", action="store_true", help="list what was got wrong")
    arguments = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        seeds = range(arguments.first_seed, arguments.first_seed + arguments.count)
        scores = list(pool.map(score, seeds))
    for one in scores if arguments.misses else []:
        print_misses(one)
    for name, value in figures(scores).items():
        print(f"{name:42}{value:8.4g}")


if __name__ == "__main__":
    main()
