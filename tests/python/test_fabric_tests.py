"""tt-metal's fabric tests as patterns, and the tables of their measurements."""

import csv
import json

import npe
import pytest

# The flows over the busiest link, as the tests' authors give them.
FLOWS = {
    "neighbour-exchange": (1, 1, 1),
    "line-multicast": (1, 3, 7),
    "one-way-line-multicast": (1, 2, 4),
    "one-sender-line-unicast": (1, 3, 7),
    "one-sender-line-multicast": (1, 1, 1),
    "full-ring-multicast": (3, 7, 7),
    "full-ring-unicast": (3, 7, 7),
    "half-ring-multicast": (2, 4, 4),
    "mesh-multicast": (2, 6, 24),
    "one-sender-mesh-unicast": (2, 4, 28),
}
HEADER = "test,ftype,ntype,topology,links,packet_bytes,packets_per_s"
ROW = "LinearMulticast,CHIP_MULTICAST,NOC_UNICAST_WRITE,Linear,1,2048,2500000"


@pytest.mark.parametrize("pattern", FLOWS)
def test_the_busiest_link_carries_the_published_flows(pattern):
    for device, flows in zip(("P150_X4", "T3K", "GALAXY"), FLOWS[pattern], strict=True):
        (point,) = npe.bench(f"fabric-{pattern}", device=device, bytes=64, count=2)
        assert max(link.packets for link in point.result.ethernet_links) == 2 * flows, device


def test_small_packets_are_bound_by_the_routers():
    small, large = npe.bench("fabric-line-multicast", device="T3K", bytes=[256, 1024], count=60)
    assert large.bytes_per_cycle / small.bytes_per_cycle == pytest.approx(4, rel=0.05)
    assert "routers" in small.result.bottleneck.where
    assert max(link.router_util_pct for link in small.result.ethernet_links) > 90


def test_a_config_selects_its_firmware(tmp_path):
    def send_cycles(**keys):
        config = {"format": "npe-device", "version": 1, "extends": "T3K"} | keys
        (tmp_path / "mine.json").write_text(json.dumps(config))
        return npe.Device(tmp_path / "mine.json").constant("fabric_send_cycles")

    galaxy = npe.Device("GALAXY").constant("fabric_send_cycles")
    assert send_cycles(fabric_firmware="wormhole_galaxy") == galaxy != send_cycles()
    assert send_cycles(fabric_firmware="wormhole_galaxy", constants={"fabric_send_cycles": 7}) == 7
    with pytest.raises(npe.Error, match="wormhole_galaxy"):
        send_cycles(fabric_firmware="wormhole_galaxi")


def test_a_folder_with_one_row_is_scored(cli, tmp_path):
    table = tmp_path / "data" / "fabric" / "bandwidth_wormhole_b0_t3k.csv"
    table.parent.mkdir(parents=True)
    table.write_text(f"{HEADER}\n{ROW}\n")
    cli("validate", "data", "--csv", "scores.csv")
    (score,) = csv.DictReader((tmp_path / "scores.csv").open())
    assert (score["source"], float(score["measured_cycles"])) == ("fabric", 400)
    assert float(score["error_pct"]) == pytest.approx(float(score["predicted_cycles"]) / 4 - 100)

    table.write_text(f"{HEADER}\n{ROW.replace('2500000', '0')}\n")
    assert "line 2: 'packets_per_s'" in cli("validate", "data", status=2).stderr
