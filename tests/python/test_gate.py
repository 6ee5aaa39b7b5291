"""The gate compares what the user waits, and passes no run that it cannot judge."""

import copy
import json
import random

import npe
import pytest
from synthetic_reports import GAP_NS, KERNEL_NS, read_rows, row, signpost, write

LIMIT_PCT = 2


def outcome(a, b, **options):
    sides = [npe.OpSet(one, **options).measured() or npe.analyze(one, **options) for one in (a, b)]
    return npe.diff(*sides).gate(LIMIT_PCT).outcome


def random_run(rng):
    """Its rows, and those among them that the user waits for."""
    chips, count = rng.randint(1, 8), rng.randint(3, 12)
    style = rng.choice(["plain", "signposts", "replays", "both"])
    ops = [(f"Custom{rng.randrange(4)}", 32 * rng.randint(1, 3)) for _ in range(count)]
    times = [[rng.randint(20_000, 90_000) for _ in ops] for _ in range(chips)]
    overlaps = [index > 0 and rng.random() < 0.2 for index in range(count)]
    chip_by_chip = rng.random() < 0.5

    def one_pass(first_number, scale=1, replay=None, gap_ns=500):
        places = [(index, chip) for index in range(count) for chip in range(chips)]
        return [
            row(
                *(ops[index][0], first_number + index, scale and scale * times[chip][index]),
                *(-10_000 if overlaps[index] else gap_ns, chip, ops[index][1], replay),
            )
            for index, chip in sorted(places, key=lambda at: at[::-1] if chip_by_chip else at)
        ]

    rows = [] if style == "plain" else one_pass(1, scale=3, gap_ns=10**9)
    if style in ("replays", "both"):
        rows += one_pass(100, scale="") + one_pass(100, replay=1)
    waited = one_pass(100, replay=2 if style in ("replays", "both") else None)
    if style in ("signposts", "both"):
        return [*rows, signpost("start"), *waited, signpost("stop"), *one_pass(200, 2)], waited
    return rows + waited, waited


def busiest_ns(rows):
    """Chips wait for each other at least at the end, so no user waits less than this."""
    ends = {}
    for one in rows:
        gap_ns = one[GAP_NS] if one["DEVICE ID"] in ends else 0
        ends[one["DEVICE ID"]] = ends.get(one["DEVICE ID"], 0) + gap_ns + one[KERNEL_NS]
    return max(ends.values())


def slow(rng, waited):
    """Until the user waits a tenth longer: by one call, one chip, every call, or one gap."""
    before_ns, how = busiest_ns(waited), rng.choice(["call", "chip", "all", "gap"])
    chosen = waited[-1] if how == "gap" else rng.choice(waited)
    while busiest_ns(waited) < 1.1 * before_ns:
        for one in waited:
            same_chip = one["DEVICE ID"] == chosen["DEVICE ID"]
            if one is chosen or how == "all" or (how == "chip" and same_chip):
                one[GAP_NS if how == "gap" else KERNEL_NS] += 3000


def damage(rng, rows, waited):
    chosen = rng.choice(waited)
    how = rng.choice(["blank", "zero", "negative", "text", "row", "chip", "end"])
    if how == "end":
        last = rng.choice(waited[1:])
        return rows[: next(i for i, one in enumerate(rows) if one is last)]
    if how == "row":
        return [one for one in rows if one is not chosen]
    if how == "chip" and any(one["DEVICE ID"] for one in waited):
        return [one for one in rows if one.get("DEVICE ID") != chosen["DEVICE ID"]]
    chosen[KERNEL_NS] = {"zero": 0, "negative": -5, "text": "#VALUE!"}.get(how, "")
    return rows


@pytest.mark.parametrize("seeds", [range(start, start + 100) for start in range(0, 400, 100)])
def test_no_slower_or_damaged_run_passes_and_no_equal_one_fails(tmp_path, seeds):
    for seed in seeds:
        rng = random.Random(seed)
        run = random_run(rng)
        a = write(tmp_path / "a.csv", run[0])

        rows, waited = copy.deepcopy(run)
        kept = {id(one) for one in waited}
        for one in rows:  # Other numbers, and another warm-up, are nothing to the user.
            if one.get(KERNEL_NS) and id(one) not in kept:
                one[KERNEL_NS] *= 5
            if "DEVICE ID" in one:
                one["GLOBAL CALL COUNT"] += 7 * 1024
        assert outcome(a, write(tmp_path / "equal.csv", rows)) == "passed", seed

        rows, waited = copy.deepcopy(run)
        slow(rng, waited)
        assert outcome(a, write(tmp_path / "slower.csv", rows)) != "passed", seed
        assert outcome(a, write(tmp_path / "both.csv", damage(rng, rows, waited))) != "passed", seed

        damaged = write(tmp_path / "damaged.csv", damage(rng, *copy.deepcopy(run)))
        assert outcome(a, damaged) == "undecided", seed


@pytest.mark.parametrize(
    ("folder", "a", "b", "status"),
    [
        ("chips-summed", "base", "base", 0),
        ("chips-summed", "base", "straggler", 3),
        ("chips-summed", "base", "one-chip-missing", 3),
        ("chips-summed", "one-chip", "four-chips-half-time", 0),
        ("chips-summed", "base", "one-chip", 1),
        ("overlapping-ops", "overlap", "serial", 3),
        ("stale-start-times", "stale", "slower", 3),
        ("stale-start-times", "stale", "true", 0),
        ("no-device-rows", "base", "empty", 1),
        ("gate-passes-unmeasured", "a", "b", 1),
        ("gate-passes-cut-row", "a", "b", 1),
        ("diff-misaligns", "a", "b", 0),
    ],
)
def test_known_pairs(cli, faults, folder, a, b, status):
    paths = [faults / "reports" / folder / f"{name}.csv" for name in (a, b)]
    done = cli("diff", *paths, "--fail-above", 2, "--json", "-", status=status)
    word = {0: "passed", 1: "undecided", 3: "failed"}[status]
    document = json.loads(done.stdout)
    assert document["gate"]["outcome"] == word
    assert f"{word.title()}: " in done.stderr
    if b == "four-chips-half-time":
        assert document["total"]["speedup"] == 2
    if folder == "diff-misaligns":
        assert [pair["status"] for pair in document["pairs"]] == ["paired"] * 4


def test_a_run_that_ends_early_is_no_gain(cli, data, tmp_path):
    clip = data / "ops-reports" / "more" / "bh_64_clip_encoder_1.csv"
    write(tmp_path / "cut.csv", read_rows(clip)[:-260])
    assert "B ends early" in cli("diff", clip, "cut.csv", "--fail-above", 2, status=1).stderr


def test_two_measured_reports_are_not_simulated(faults, monkeypatch, capsys):
    from npe_cli.commands import run

    monkeypatch.delattr(npe.OpSet, "analyze")
    folder = faults / "reports" / "chips-summed"
    assert run(["diff", f"{folder}/base.csv", f"{folder}/straggler.csv", "--fail-above", "2"]) == 3
    assert "130.0 us in A and 208.0 us in B" in capsys.readouterr().out


def test_a_saved_baseline_is_judged_like_its_report(cli, faults):
    folder = faults / "reports" / "chips-summed"
    cli("analyze", folder / "base.csv", "--json", "base.json")
    for flags in ([], ["--op", "sdpa*"], ["--op", "binary*"]):
        cli("diff", "base.json", folder / "base.csv", "--fail-above", 0, *flags)
        cli("diff", "base.json", folder / "straggler.csv", "--fail-above", 2, *flags, status=3)


@pytest.mark.parametrize(
    ("a_gap_ns", "b_gap_ns", "expected"),
    [(500, 5_000, "failed"), (10**6, 1.2e6, "passed"), (10**6, 3 * 10**6, "undecided")],
)
def test_gaps_count_unless_they_are_the_hosts_noise(tmp_path, a_gap_ns, b_gap_ns, expected):
    a, b = (
        write(tmp_path / f"{name}.csv", [row("Custom", n, 10_000, int(gap_ns)) for n in (1, 2, 3)])
        for name, gap_ns in (("a", a_gap_ns), ("b", b_gap_ns))
    )
    assert outcome(a, b) == expected


def test_an_op_that_a_script_no_longer_launches_is_a_gain(tmp_path):
    a, b = (
        write(tmp_path / f"{names}.csv", [row(name, n, 10_000) for n, name in enumerate(names, 1)])
        for names in ("ABCD", "ACD")
    )
    assert (outcome(a, b), outcome(b, a)) == ("passed", "failed")


def calls(times_ns, **fields):
    return [row("Custom", number, ns, **fields) for number, ns in enumerate(times_ns, 1)]


@pytest.mark.parametrize(
    "sides",
    [
        # The model lies before a last signpost that opens only a sliver.
        (
            [*calls([ns] * 20), signpost("Net finished"), row("Post", 21, 900)]
            for ns in (9000, 18_000)
        ),
        # An op runs between the replays.
        (
            [row("X", 1, 9000, replay=1), row("Sample", 2, ns), row("X", 1, 9000, replay=2)]
            for ns in (900, 9000)
        ),
        # The gaps of a replay are lost.
        (calls([9000] * 3, replay=1, gap_ns=gap_ns) for gap_ns in (500, "")),
        # A spreadsheet has sorted the rows.
        (calls([1000, 2000, 3000, 4000, 5000])[::step] for step in (1, -1)),
        # The report ends as its last pass begins.
        (
            [signpost("start"), *calls([9000]), signpost("stop"), signpost("start"), *rest]
            for rest in ([row("Custom", 2, 9000), signpost("stop")], [])
        ),
        # The times are in microseconds.
        ([row("X", 1, ns) | {"DEVICE FW DURATION [ns]": 35_000}] for ns in (34_000, 34)),
    ],
)
def test_what_the_totals_cannot_show_leaves_the_gate_undecided(tmp_path, sides):
    a, b = sides
    assert outcome(write(tmp_path / "a.csv", a), write(tmp_path / "b.csv", b)) == "undecided"


def test_only_a_pass_is_true(tmp_path):
    a, b = (npe.analyze(write(tmp_path / "r.csv", calls([ns]))) for ns in (1000, 2000))
    assert (bool(npe.diff(a, a).gate(2)), bool(npe.diff(a, b).gate(2))) == (True, False)
    with pytest.raises(npe.InputError, match="percentage"):
        npe.diff(a, b).gate(float("nan"))


def test_a_file_that_breaks_off_is_undecided(cli, tmp_path):
    text = write(tmp_path / "a.csv", calls([9000] * 3)).read_text()
    (tmp_path / "b.csv").write_text(text[:-40])
    assert "Undecided" in cli("diff", "a.csv", "b.csv", "--fail-above", 2, status=1).stderr
