"""Configured networks, open-loop traffic, and stepping."""

import json
import random
import re

import npe
import numpy as np
import pytest
from helpers import codes, grid, only_op

# BookSim 2's latencies on the same mesh; docs/network.md gives its settings.
BOOKSIM = {
    "uniform": {0.02: 35.9, 0.1: 39.1, 0.2: 46.0, 0.3: 61.1, 0.35: 78.9, 0.38: 100.6},
    "transpose": {0.02: 35.7, 0.06: 37.9, 0.1: 42.0, 0.12: 46.6},
}
MESH = {"device": "mesh8x8", "model": "detailed"}


@pytest.fixture
def config(tmp_path):
    def write(extends="wormhole_b0", **fields):
        file = tmp_path / "chip.json"
        file.write_text(
            json.dumps({"format": "npe-device", "version": 1, "extends": extends} | fields)
        )
        return file

    return write


@pytest.mark.parametrize("pattern", BOOKSIM)
def test_the_mesh_has_booksims_latencies(pattern):
    points = npe.bench(pattern, load=list(BOOKSIM[pattern]), **MESH)
    for point, (load, latency) in zip(points, BOOKSIM[pattern].items(), strict=True):
        assert point.latency_cycles == pytest.approx(latency, rel=0.1)
        assert point.accepted_load == pytest.approx(load, rel=0.06)
        assert point.p99_latency_cycles > point.latency_cycles
        assert point.saturated is False


def test_saturation_is_named_and_no_count_moves_it(cli):
    words = ["bench", "uniform", "--device", "mesh8x8", "--model", "detailed", "--load", 1]
    assert re.search(r"Saturated\n.* at\n.*\n.* NOC0", cli(*words).stdout)
    (row,) = json.loads(cli(*words, "--count", 5000, "--json", "-").stdout)["points"]
    assert row["accepted_load"] == pytest.approx(0.406, rel=0.1)
    assert row == npe.bench("uniform", load=1, **MESH)[0].row() | {"count": 5000}


def test_an_overloaded_link_shows_among_busy_healthy_ones():
    """Cores 0 and 1 offer 1.1 flits a cycle to one link."""
    matrix = np.zeros((64, 64))
    matrix[range(8, 64), [core ^ 1 for core in range(8, 64)]] = 0.9
    matrix[0, 2] = matrix[1, 2] = 0.55
    assert npe.bench(matrix, device="mesh8x8", load=matrix.sum() / 64)[0].saturated
    matrix[0, 2] = matrix[1, 2] = 0.4
    assert not npe.bench(matrix, device="mesh8x8", load=matrix.sum() / 64)[0].saturated


def test_a_window_too_short_to_judge_is_refused():
    with pytest.raises(npe.InputError, match="9 flits need at least 1800"):
        npe.bench("uniform", device="mesh8x8", warmup=0, window=100)


def test_benchmarks_print_their_warnings(cli, faults):
    done = cli("bench", "uniform", "--load", 0.02, "--mechanism", "multicast")
    assert "[parameter-ignored] uniform does not depend on mechanism" in done.stderr
    device = faults / "quasar" / "soc_descriptor.yaml"
    done = cli("sweep", "loopback", "--device", device, "--set", "hop_cycles=1,2")
    assert "[device-assumed]" in done.stderr


def test_the_search_finds_the_load_that_fills_the_busiest_link():
    """Under transpose, seven cores share the link into a corner."""
    found = npe.find_saturation("transpose", device="mesh8x8")
    assert found.stable_load == pytest.approx(1 / 7, rel=0.06)
    assert 1 < found.saturated_load / found.stable_load < 1.02


@pytest.mark.parametrize(
    "text",
    [
        "0,1.5,0,0\n0,0,0,0\n0,0,0,0\n0.5,0,0,0\n",
        "\ufeff;1,5;;\r\n0;;;\r\n0;;;\r\n0,5;;;\r\n",
        ",0,1,2,3\n0,0,3,0,0\n1,0,0,0,0\n2,0,0,0,0\n3,1,0,0,0\n",
        "a\tb\tc\td\n0\t3\t0\t0\n0\t0\t0\t0\n0\t0\t0\t0\n1\t0\t0\t0",
        "0 3 0 0\n0 0 0 0\n0 0 0 0\n1 0 0 0\n",
        "sep=,\n0,3,0,0\n0,0,0,0\n0,0,0,0\n1,0,0,0\n",
        "# from, to\n0,0,3,0,0\n1,0,0,0,0\n2,0,0,0,0\n3,1,0,0,0\n",
        "from,1,0,3,2\n3,0,1,0,0\n0,3,0,0,0\n2,0,0,0,0\n1,0,0,0,0\n",
    ],
)
def test_a_traffic_matrix_is_a_pattern(tmp_path, text):
    (tmp_path / "m.csv").write_text(text, newline="")
    matrix = np.zeros((4, 4))
    matrix[0, 1], matrix[3, 0] = 3, 1
    array, file = (npe.bench(m, device="mesh8x8", grid=2)[0] for m in (matrix, tmp_path / "m.csv"))
    assert array.row() == file.row()
    used = {link.name: link.util_pct for link in array.result.links}
    expected = {"NOC0 (0,0) east": 30, "NOC0 (1,1) west": 10, "NOC0 (0,1) north": 10}
    assert used == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize(
    ("matrix", "problem"),
    [
        ([[0, 1], [-1, 0]], "row 2, column 1"),
        (np.ones((3, 4)), "row 1 has 4 weights"),
        (np.ones((9, 9)), "needs 64 rows"),
        (np.zeros((64, 64)), "no weight above 0"),
        (np.ones((1025, 1025)), "1 to 1024 rows"),
    ],
)
def test_a_bad_matrix_is_named(matrix, problem):
    with pytest.raises(npe.InputError, match=problem):
        npe.bench(matrix, device="mesh8x8")


def test_a_matrix_with_thousands_points_is_refused(tmp_path):
    (tmp_path / "m.csv").write_text("0;1,5\n1.200;0\n")
    with pytest.raises(npe.InputError, match=r"line 2: '1\.200' has a point"):
        npe.bench(tmp_path / "m.csv")


def test_a_sweep_varies_constants_with_parameters(cli, tmp_path):
    words = "sweep uniform --device mesh8x8 --bench load=0.05,0.35 --set dynamic_channels=0,1"
    done = cli(*words.split(), "--plot", "curves.svg", "--json", "-")
    assert [row["saturated"] for row in json.loads(done.stdout)["points"]] == [
        False,
        False,
        True,
        False,
    ]
    assert "<svg" in (tmp_path / "curves.svg").read_text()
    done = cli("sweep", "one-to-one", "--bench", "device=N150,P150")
    assert "P150" in done.stdout


def test_oldest_first_is_fairer_than_round_robin():
    """Round-robin halves a far core's share at each router that it passes."""
    turns, ages = npe.bench("hot-spot", load=0.015, oldest_first=[0, 1], window=90_000, **MESH)
    assert ages.p99_latency_cycles < 0.6 * turns.p99_latency_cycles
    assert ages.latency_cycles == pytest.approx(turns.latency_cycles, rel=0.2)


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_each_noc_carries_its_own_traffic(config, cli, tmp_path, count):
    fast_l1 = {"l1_total_bytes_per_cycle": 1000}
    device = config("mesh8x8", nocs=[{"order": "xy"}] * count, constants=fast_l1)
    program = npe.Program(device)
    for part in range(12):
        program.kernel((0, 0), f"mover{part}").write((3, 3), 8192, noc=part % count)
    op = program.simulate()
    assert op.predicted_cycles == pytest.approx(12 * 257 / count, abs=100)
    assert [noc.max_link_util_pct > 85 for noc in op.nocs] == [True] * count
    program.save(tmp_path / "program.json")
    cli("analyze", "program.json", "--device", device, "--timeline", "viz", "--html", "page.html")
    program.kernel((1, 1)).read((0, 0), 64, noc=count % 4 or 7)
    with pytest.raises(npe.InputError, match=r"(?i)noc"):
        program.simulate()


@pytest.mark.parametrize(
    ("constants", "reason"),
    [({"request_channels": 1}, "round a ring"), ({"response_channels": 0}, "the responses")],
)
def test_a_config_that_could_deadlock_is_refused(config, constants, reason):
    program = npe.Program("N150")
    program.kernel((0, 0)).read((1, 1), 64)
    for attempt in (
        lambda: npe.Device(config(constants=constants)),
        lambda: npe.bench("uniform", **constants),
        lambda: npe.apply(program.freeze(), npe.Change(constants=constants)),
    ):
        with pytest.raises(npe.DeviceError, match=f"could deadlock.*{reason}"):
            attempt()


def test_a_mesh_made_from_a_torus_keeps_a_packets_choices(config):
    mesh = npe.Device(config(topology="mesh"))
    assert (mesh.constant("request_channels"), mesh.constant("response_channels")) == (4, 2)


def test_a_chip_known_only_by_its_soc_descriptor_runs(faults):
    op = only_op(faults / "quasar")
    assert (op.device, op.grid_width, op.grid_height, len(op.dram_channels)) == ("quasar", 2, 3, 2)
    assert "device-assumed" in codes(op)
    assert npe.Device(faults / "quasar" / "soc_descriptor.yaml").rows == [1]


def random_program(seed):
    """With each transfer, in program order, as the call that injects it."""
    chance = random.Random(seed)
    program, calls = npe.Program(chance.choice(["N150", "P150"])), []
    for core in grid(4, 3):
        for proc in ("BRISC", "NCRISC"):
            kernel = program.kernel(core, proc)
            for _ in range(20):
                kind = chance.choice(["read", "read", "write", "write", "multicast"])
                place = chance.choice([npe.Bank(chance.randrange(7)), chance.choice(grid(5, 5))])
                places = [(0, 0), (2, chance.randrange(4))] if kind == "multicast" else [place]
                size, noc = chance.choice([32, 2048, 20_000]), chance.randrange(2)
                getattr(kernel, kind)(*places, size, noc=noc, issue_cycles=20 * (seed % 2))
                calls.append((kind, (core, *places, size), noc))
                if chance.random() < 0.2:
                    kernel.read_barrier().write_barrier()
    return program, calls


@pytest.mark.parametrize("seed", range(12))
def test_stepping_gives_simulates_times_exactly(seed):
    program, calls = random_program(seed)
    model = "detailed" if seed % 6 == 0 else "fast"
    op = program.simulate(model=model)
    starts = op.transfers["start"]
    network = npe.Network(op.device, model=model)
    for index in np.argsort(starts, kind="stable"):
        if seed % 4 < 2:
            network.advance_to(starts[index])
        kind, arguments, noc = calls[index]
        getattr(network, kind)(*arguments, noc=noc, at=starts[index], tag=index)
    while network.advance_to_completion():
        pass
    done = sorted(network.take_completions())
    assert [one.completed for one in done] == list(op.transfers["end"])


def test_a_callback_injects_in_its_own_cycle():
    """Two hops of 4 cycles, two ports of 3, and 9 flits."""
    seen = []

    def reply(done):
        seen.append((done.tag, network.now))
        if done.tag == "ping":
            network.write((1, 1), (0, 0), 256, posted=True, tag="pong")

    network = npe.Network("mesh8x8", model="detailed", on_completion=reply)
    network.write((0, 0), (1, 1), 256, posted=True, at=100, tag="ping")
    network.advance_to(10**9)
    assert (seen, network.now, network.in_flight) == ([("ping", 123), ("pong", 146)], 10**9, 0)
    for mistake in (
        lambda: network.read((0, 0), (1, 1), 64, at=10**9 - 1),
        lambda: network.advance_to(5),
    ):
        with pytest.raises(npe.InputError, match="in the past"):
            mistake()


def test_a_failing_callback_loses_no_completion():
    network = npe.Network("mesh8x8", on_completion=lambda _: network.advance_to(500))
    for row in (0, 1):
        network.read((0, row), (1, row), 64, tag=row)
    with pytest.raises(npe.InputError, match="cannot advance"):
        network.advance_to(1000)
    network.on_completion = None
    network.advance_to(1000)
    assert [done.tag for done in network.take_completions()] == [1]


def test_an_unfinished_linked_multicast_is_named():
    network = npe.Network("N150")
    network.multicast((0, 0), (1, 1), (3, 3), 64, linked=True)
    network.advance_to_completion()
    network.multicast((0, 1), (1, 1), (3, 3), 64)
    with pytest.raises(npe.SimulationError, match=r"core \(0, 0\) holds its path"):
        network.advance_to_completion()
    network.multicast((0, 0), (1, 1), (3, 3), 64)
    network.advance_to(network.now + 10_000)
    assert network.in_flight == 0
