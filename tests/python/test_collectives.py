import npe
import pytest

EIGHT_CHIPS = {"chips": 8, "bytes": 4096, "count": 256}
# A packet has a header, and fills three frames at 12.5 bytes a cycle.
WIRE_CYCLES = (4096 + 32 + 3 * 50) / 12.5
CREDIT_CYCLES = npe.Device("wormhole_b0").constant("fabric_credit_cycles")


@pytest.mark.parametrize("links", [1, 2])
@pytest.mark.parametrize(
    ("shape", "shards", "packet_cycles"),
    [
        ("ring", 7, WIRE_CYCLES),
        ("line", 7, WIRE_CYCLES),  # On the last link.
        ("two-way-ring", 3.5, WIRE_CYCLES + CREDIT_CYCLES),  # It returns the other way's credits.
    ],
)
def test_an_all_gather_reaches_the_bound_of_its_busiest_link(shape, shards, packet_cycles, links):
    (point,) = npe.bench("all-gather", shape=shape, links=links, **EIGHT_CHIPS)
    bound = shards * 256 / links * packet_cycles
    assert bound <= point.cycles <= 1.05 * bound
    assert point.result.bottleneck.kind == "ethernet"


def test_blackholes_links_are_faster_than_one_worker():
    (point,) = npe.bench("all-gather", device="blackhole", shape="line", **EIGHT_CHIPS)
    bound = 7 * 256 * npe.Device("blackhole").constant("fabric_worker_cycles")
    assert point.cycles == pytest.approx(bound, rel=0.02)
    assert point.result.bottleneck.kind == "issue"


@pytest.mark.parametrize(
    ("pattern", "shape", "shards"),
    [
        ("all-gather", "ring", 4 * 3),
        ("all-gather", "two-way-ring", 4 * 3),
        ("all-gather", "line", 2 * (1 + 2 + 3)),
        ("all-gather", "mesh", 4 * 1 + 4 * 2),
        ("reduce-scatter", "ring", 4 * 3),
        ("reduce-scatter", "two-way-ring", 4 * 3),
        ("reduce-scatter", "line", 2 * (3 + 2 + 1)),
        ("reduce-scatter", "mesh", 4 * 2 + 4 * 1),
        ("all-reduce", "ring", 2 * 4 * 3),
        ("all-reduce", "line", 2 * 12),
        ("all-reduce", "mesh", 2 * 12),
    ],
)
@pytest.mark.parametrize(("links", "workers"), [(1, 1), (2, 3)])
def test_collectives_move_the_least_that_they_must(pattern, shape, shards, links, workers):
    options = {"shape": shape, "links": links, "workers": workers}
    (point,) = npe.bench(pattern, chips=4, bytes=1024, count=7, **options)
    assert sum(link.bytes for link in point.result.ethernet_links) == shards * 7 * 1024


@pytest.mark.parametrize(("axis", "step"), [(0, 4), (1, 1)])
def test_a_cluster_axis_keeps_to_columns_or_rows(axis, step):
    (point,) = npe.bench("all-gather", device="T3K", axis=axis, shape="line", count=2)
    assert {abs(link.device - link.to_device) for link in point.result.ethernet_links} == {step}
