"""The regression gate for the figures in docs/accuracy.md."""

import csv
import json
import shutil
from statistics import fmean, median

import npe
import pytest


def test_quick_validation_meets_the_published_figures(cli, data, tmp_path):
    done = cli(
        "validate", data, "--rows", "quick", "--json", "-", "--plot", "a.png", "--csv", "a.csv"
    )
    groups = {(g["chip"], g["family"]): g for g in json.loads(done.stdout)["groups"]}
    traces = groups["wormhole_b0", "multi-core"]
    assert traces["count"] == 47
    assert traces["mean_pct"] <= 2.35
    assert traces["worst_pct"] <= 8
    assert traces["finish_error_pct"] <= 7
    for chip in ("wormhole_b0", "blackhole"):
        assert groups[chip, "single-core"]["mean_pct"] <= 2
        assert groups[chip, "all"]["count"] > 300
        assert groups[chip, "all"]["median_pct"] <= 3
        assert groups[chip, "all"]["p90_pct"] <= 15
    for system in ("T3K", "GALAXY", "P150_X4", "P150_X8", "BLACKHOLE_GALAXY"):
        (group,) = [g for (_, family), g in groups.items() if family == f"{system} bandwidth"]
        assert group["median_pct"] <= 8
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert len(list(csv.DictReader((tmp_path / "a.csv").open()))) > 700


def test_dram_copies_match_the_experiments(data, tmp_path):
    (tmp_path / "experiments.md").write_bytes((data / "experiments.md").read_bytes())
    scores = npe.validate(tmp_path).scores
    copies = [abs(score.error_pct) for score in scores if score.family == "copies"]
    others = [abs(score.error_pct) for score in scores if score.family in ("reads", "writes")]
    assert (len(copies), len(others)) == (9, 24)
    assert fmean(copies) <= 5
    assert max(copies) <= 10
    assert fmean(others) <= 3


def test_calibration_finds_a_card_that_differs(cli, tmp_path):
    """Synthetic measurements of a card with slower DRAM lead back to that card."""
    card = {"format": "npe-device", "version": 1, "extends": "wormhole_b0"}
    (tmp_path / "slow.json").write_text(
        json.dumps(card | {"constants": {"dram_bytes_per_cycle": 17}})
    )
    points = npe.bench(
        "dram-one-from-one", device=tmp_path / "slow.json", bytes=[64, 1024, 8192], count=[1, 64]
    )
    table = tmp_path / "measured" / "Noc Estimator - DRAM Sharded One from One.csv"
    table.parent.mkdir()
    lines = [f"{p.parameters['bytes']},{p.parameters['count']},{p.cycles}" for p in points]
    table.write_text(
        "\n".join(["Transaction Size (bytes),Number of Transactions,Latency (cycles)", *lines])
    )

    cli("calibrate", "measured", "--device", "N150", "--out", "fit.json")
    fitted = json.loads((tmp_path / "fit.json").read_text())["constants"]["dram_bytes_per_cycle"]
    assert fitted["value"] == pytest.approx(17, rel=0.01)
    assert (fitted["unit"], fitted["source"][:13]) == ("bytes/cycle", "npe calibrate")
    scores = cli(
        "validate",
        "measured",
        "--device",
        "fit.json",
        "--kernel-costs",
        "fit.kernels.json",
        "--json",
        "-",
    )
    assert json.loads(scores.stdout)["groups"][-1]["worst_pct"] < 1


@pytest.mark.parametrize(
    ("sweep", "rows", "median_pct"),
    [("eltwise", 600, 4), ("conv2d", 8, 12), ("sdpa_decode", 11, 4)],
)
def test_sweeps_of_ops(data, tmp_path, sweep, rows, median_pct):
    shutil.copy(data.parent / "models" / "sweeps" / f"{sweep}.csv", tmp_path)
    errors = [abs(score.error_pct) for score in npe.validate(tmp_path).scores]
    assert len(errors) >= rows
    assert median(errors) <= median_pct
