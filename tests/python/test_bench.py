import csv
import re

import npe
import pytest
from npe_cli.bench import EXAMPLES

PATTERNS = re.findall(
    r"(?<= )[a-z]+(?:-[a-z]+)*\b", re.sub(r"(?m)^.{14}", "", EXAMPLES.partition("them):")[2])
)


@pytest.mark.parametrize("device", ["N150", "P100"])
def test_every_pattern_in_the_help_moves_data(device):
    assert len(PATTERNS) == 46
    for pattern in PATTERNS:
        (point,) = npe.bench(pattern, device=device, bytes=256, count=2, grid=3)
        assert point.result.transfer_bytes >= 512, pattern
        assert point.cycles > 20, pattern


def test_a_hot_spot_saturates_at_one_ports_rate():
    light, heavy = npe.bench("hot-spot", grid=4, bytes=256, count=300, load=[0.01, 0.5])
    assert light.bytes_per_cycle == pytest.approx(16 * 0.01 * 256 / 9, rel=0.15)
    assert heavy.bytes_per_cycle == pytest.approx(256 / 9, rel=0.05)
    assert (light.saturated, heavy.saturated) == (False, True)
    assert heavy.result.bottleneck.kind == "endpoint"


def test_noc0_beats_noc1_for_dram_reads_as_on_silicon():
    noc0, noc1 = npe.bench("dram-all-from-all", grid=8, bytes=8192, count=256, noc=[0, 1])
    assert noc0.bytes_per_cycle / noc1.bytes_per_cycle == pytest.approx(2.2, rel=0.1)


def test_the_command_writes_a_table_csv_and_plot(cli, tmp_path):
    done = cli(
        "bench",
        "one-to-one",
        "--bytes",
        "64,8192",
        "--noc",
        "0,1",
        "--csv",
        "b.csv",
        "--plot",
        "b.svg",
    )
    rows = list(csv.DictReader((tmp_path / "b.csv").open()))
    assert [(row["bytes"], row["noc"]) for row in rows] == [
        ("64", "0"),
        ("64", "1"),
        ("8192", "0"),
        ("8192", "1"),
    ]
    assert 28 < float(rows[2]["bytes_per_cycle"]) < 32
    assert f"{float(rows[2]['bytes_per_cycle']):.1f}" in done.stdout
    assert "<svg" in (tmp_path / "b.svg").read_text()
    assert "did you mean 'uniform'" in cli("bench", "unifrom", status=2).stderr


@pytest.mark.parametrize("traffic", ["read", "write", "copy"])
def test_a_channels_time_is_all_accounted_for(traffic):
    (point,) = npe.bench(f"dram-batched-{traffic}", bytes=2048, count=96, place="diagonal")
    for channel in point.result.dram_channels:
        busy = (channel.reading_pct, channel.writing_pct, channel.turning_pct)
        assert [share > 0 for share in busy] == [
            traffic != "write",
            traffic != "read",
            traffic == "copy",
        ]
        assert channel.refreshing_pct == pytest.approx(100 * 147 / 1900, abs=0.5)
        assert sum(busy) + channel.refreshing_pct + channel.idle_pct == pytest.approx(100, abs=0.1)
