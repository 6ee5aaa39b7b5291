"""Routes between chips. The synthetic system has 3 rows of 4, numbered row by row:

0 1  2  3
4 5  6  7
8 9 10 11
"""

import json
from collections import Counter

import npe
import pytest
from helpers import barrier, call, codes, only_error, only_op, record, save, zone

CHANNELS = {"N": 0, "E": 1, "S": 2, "W": 3}
ETHERNET_TILES = {
    "GALAXY": [(9, 0), (1, 0), (8, 0), (2, 0)],
    "P150_X8": [(1, 1), (16, 1), (2, 1), (15, 1)],
}
SENDER = (2, 3)
TARGET = {"dx": 3, "dy": 4, "noc": "NOC_0", "num_bytes": 1024}


def write_topology(folder, system, mode, shape=(3, 4)):
    chips = range(shape[0] * shape[1])
    planes = [{"routing_plane_id": 0, "ethernet_channels": CHANNELS}]
    topology = {
        "cluster_type": system,
        "mesh_shapes": [{"mesh_id": 0, "shape": shape}],
        "device_id_to_fabric_node_id": {chip: [0, chip] for chip in chips},
        "fabric_config": mode,
        "routing_planes": [{"device_id": chip, "device_routing_planes": planes} for chip in chips],
        "eth_chan_to_coord": dict(enumerate(ETHERNET_TILES.get(system, ETHERNET_TILES["GALAXY"]))),
    }
    (folder / "topology.json").write_text(json.dumps(topology))


def send(time, chip, direction, kind="FABRIC_UNICAST_WRITE", dst=(TARGET,), size=1024, **routing):
    routing["eth_chan"] = CHANNELS[direction]
    return call(time, kind, size=size, core=SENDER, chip=chip, fabric_send=routing, dst=list(dst))


def run(folder, system, mode, chip, event, shape=(3, 4)):
    save(folder, [event], chip=chip)
    write_topology(folder, system, mode, shape)
    return only_op(folder)


def crossings(op):
    return sorted((link.device, link.to_device) for link in op.ethernet_links)


def receivers(op, tile=(3, 4)):
    return sorted(port.device for port in op.nius if (port.x, port.y, port.port) == (*tile, "out"))


def line(distance, reach=1):
    return {"start_distance": distance, "range": reach}


def grid(vertical, east, west, multicast=False):
    return {"ns_hops": vertical, "e_hops": east, "w_hops": west, "is_mcast": multicast}


@pytest.mark.parametrize("system", ETHERNET_TILES)
@pytest.mark.parametrize(
    ("mode", "chip", "direction", "routing", "links", "reached"),
    [
        ("FABRIC_1D", 4, "E", line(3), [(4, 5), (5, 6), (6, 7)], [7]),
        ("FABRIC_1D", 9, "N", line(2), [(9, 5), (5, 1)], [1]),
        ("FABRIC_1D", 3, "W", line(2, 2), [(3, 2), (2, 1), (1, 0)], [0, 1]),
        ("FABRIC_1D_RING", 6, "E", line(3), [(6, 7), (7, 4), (4, 5)], [5]),
        ("FABRIC_1D_RING", 1, "N", line(1, 2), [(1, 9), (9, 5)], [5, 9]),
        ("FABRIC_1D_NEIGHBOR_EXCHANGE", 3, "E", line(1), [(3, 0)], [0]),
        ("FABRIC_2D", 5, "E", grid(0, 2, 0), [(5, 6), (6, 7)], [7]),
        ("FABRIC_2D", 2, "S", grid(2, 0, 0), [(2, 6), (6, 10)], [10]),
        ("FABRIC_2D", 0, "S", grid(1, 3, 0), [(0, 4), (4, 8), (8, 9), (9, 10)], [10]),
        ("FABRIC_2D", 11, "N", grid(0, 0, 2), [(11, 7), (7, 6)], [6]),
        ("FABRIC_2D", 2, "W", grid(0, 0, 2, True), [(2, 1), (1, 0)], [0, 1]),
        (
            *("FABRIC_2D", 1, "S", grid(2, 1, 1, True)),
            [(1, 5), (5, 4), (5, 6), (5, 9), (9, 8), (9, 10)],
            [4, 5, 6, 8, 9, 10],
        ),
        ("FABRIC_2D_TORUS_X", 4, "W", grid(0, 0, 2), [(4, 7), (7, 6)], [6]),
        ("FABRIC_2D_TORUS_Y", 9, "S", grid(1, 0, 0), [(9, 1)], [1]),
        ("FABRIC_2D_TORUS_XY", 3, "N", grid(0, 2, 0), [(3, 11), (11, 8)], [8]),
    ],
)
def test_routes(tmp_path, system, mode, chip, direction, routing, links, reached):
    op = run(tmp_path, system, mode, chip, send(0, chip, direction, **routing))
    assert crossings(op) == sorted(links)
    assert receivers(op) == reached
    first = next(link for link in op.ethernet_links if link.device == chip)
    tiles = ETHERNET_TILES[system]
    assert (first.x, first.y) == tiles[CHANNELS[direction]]
    assert (first.to_x, first.to_y) == tiles[(CHANNELS[direction] + 2) % 4]


@pytest.mark.parametrize("system", ETHERNET_TILES)
def test_a_mux_relays_and_a_scatter_splits(tmp_path, system):
    chunks = [TARGET, {"dx": 4, "dy": 5, "num_bytes": 3072}]
    mux = {"x": 6, "y": 3, "noc": "NOC_1"}
    event = send(0, 0, "E", "FABRIC_UNICAST_SCATTER_WRITE", chunks, 4096, fabric_mux=mux, **line(1))
    op = run(tmp_path, system, "FABRIC_1D", 0, event)
    ports = {port.name: port.util_pct for port in op.nius}
    flit_bytes = 32 if system == "GALAXY" else 64
    assert (
        ports["chip 0 NOC0 (6,3) out"]
        == ports["chip 0 NOC1 (6,3) in"]
        == ports["chip 0 NOC0 (2,3) in"]
    )
    assert ports["chip 1 NOC1 (4,5) out"] / ports["chip 1 NOC1 (3,4) out"] == pytest.approx(
        (1 + 3072 / flit_bytes) / (1 + 1024 / flit_bytes), rel=1e-3
    )


def test_a_t3k_line_turns_at_a_corner_and_other_lines_end(tmp_path):
    event = send(0, 2, "E", **line(3))
    assert crossings(run(tmp_path, "T3K", "FABRIC_1D", 2, event, (2, 4))) == [
        (2, 3),
        (3, 7),
        (7, 6),
    ]
    write_topology(tmp_path, "GALAXY", "FABRIC_1D")
    assert "event 0: the packet must go on from chip 3" in only_error(tmp_path)


def test_the_oldest_topology_lists_its_links(tmp_path):
    save(
        tmp_path,
        [call(0, "FABRIC_UNICAST_WRITE", (3, 4), 64, fabric_send={"eth_chan": 8, "hops": 1})],
    )
    link = {"local_device_id": 0, "remote_device_id": 1, "eth_channel": 8}
    link |= {"paired_remote_eth_channel": 0, "forwarding_eth_channel": -1}
    topology = {"eth_channel_info": [link], "eth_chan_to_coord": {"0": [9, 0], "8": [9, 6]}}
    (tmp_path / "topology.json").write_text(json.dumps(topology))
    assert [link.name for link in only_op(tmp_path).ethernet_links] == ["chip 0 (9,6) to chip 1"]


@pytest.mark.parametrize("system", ETHERNET_TILES)
@pytest.mark.parametrize("kind", ["FABRIC_UNICAST_ATOMIC_INC", "FABRIC_FUSED_UNICAST_ATOMIC_INC"])
@pytest.mark.parametrize("clock_offset", [0, 7_000_000_000])
def test_a_remote_increment_releases_the_wait_and_ties_the_clocks(
    tmp_path, system, kind, clock_offset
):
    sender, waiter = {"core": SENDER}, {"core": (3, 4), "chip": 1}
    signal = send(5000, 0, "E", kind, size=32, **line(1))
    save(
        tmp_path,
        [
            *zone("NCRISC-KERNEL", 0, 5500, **sender),
            signal,
            *barrier(5060, 5400, "WRITE", **sender),
        ],
    )
    waits = [record(clock_offset + 1000, type="SEMAPHORE_WAIT", **waiter)]
    save(
        tmp_path,
        zone("NCRISC-KERNEL", clock_offset + 900, clock_offset + 6300, **waiter) + waits,
        chip=1,
    )
    write_topology(tmp_path, system, "FABRIC_1D")
    op = only_op(tmp_path)
    # A fused increment follows its data's acknowledgement, a round trip later.
    after_data = op.processors[1].predicted_end - op.transfers["end"][0]
    assert 300 < after_data < 600 if "FUSED" in kind else 0 < after_data < 120
    assert ("clocks-aligned" in codes(op)) == bool(clock_offset)


@pytest.mark.parametrize("name", ["line-4", "ring-4dev"])
def test_real_all_gathers(data, name):
    folder = data / "traces" / "t3k" / name
    op = only_op(folder)
    assert (op.name, len(op.chips), len(op.files)) == ("AllGatherAsync", 4, 4)
    assert "unexplained-stall" in codes(op)
    assert ("dram-coordinates-repaired" in codes(op)) == (name == "line-4")

    sends = op.transfers[op.transfers["kind"] == npe.TRANSFER_KINDS.index("send")]
    sends = sends[sends["bytes"] > 32]  # The merged files leave out increments, which are headers.
    merged = json.loads((folder / "all_gather_combined.json").read_text())
    for chip in op.chips:
        named = [
            e["dst_device_id"]
            for e in merged
            if "fabric_send" in e and e["src_device_id"] == chip.device
        ]
        ours = [
            row["dst_device"]
            for row in sends
            if op.processors[row["processor"]].device == chip.device
        ]
        assert Counter(ours) == Counter(named) != Counter()
    assert crossings(only_op(folder / "all_gather_combined.json")) == crossings(op)


@pytest.mark.parametrize("name", ["line-4", "ring-4dev"])
def test_real_all_gathers_up_to_their_semaphore(data, name):
    folder = data / "traces" / "t3k" / name
    op = only_op(folder)
    for file, chip in zip(op.files, op.chips, strict=True):
        records = json.loads((folder / file).read_text())
        (signal,) = [record for record in records if record.get("type") == "SEMAPHORE_INC"]
        recorded = signal["timestamp"] - min(record["timestamp"] for record in records)
        (predicted,) = [
            row["start"] - chip.start
            for row in op.transfers
            if row["bytes"] == 4 and op.processors[row["processor"]].device == chip.device
        ]
        assert predicted == pytest.approx(recorded, rel=0.1)


@pytest.mark.parametrize(
    ("chip", "way", "mode"),
    [(6, [(0, 4), (4, 5), (5, 6)], "FABRIC_2D"), (2, [(0, 1), (1, 2)], "FABRIC_1D")],
)
def test_a_programs_sends_survive_as_a_trace(tmp_path, chip, way, mode):
    program = npe.Program("T3K")
    program.kernel((0, 0)).send(chip, (1, 1), 10_000, signal="here").write_barrier()
    program.kernel((1, 1), chip=chip).wait("here")
    program.save_trace(tmp_path)
    assert crossings(only_op(tmp_path)) == crossings(program.simulate()) == way
    assert abs(only_op(tmp_path).error_pct) < 2
    topology = json.loads((tmp_path / "topology.json").read_text())
    assert topology["fabric_config"] == mode
    chips = topology["routing_planes"]
    exits = ["".join(chip["device_routing_planes"][0]["ethernet_channels"]) for chip in chips]
    assert exits == ["ES", "EWS", "EWS", "WS", "EN", "EWN", "EWN", "WN"]


@pytest.mark.parametrize("shape", ["ring", "mesh"])
def test_threads_do_not_change_an_op_of_many_chips(shape):
    one, three = (
        npe.bench("all-gather", chips=8, shape=shape, workers=2, count=40, jobs=jobs)[0]
        for jobs in (1, 3)
    )
    assert one == three
    assert len(one.result.ethernet_links) >= 8
