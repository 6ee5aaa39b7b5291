import json
from collections import Counter, defaultdict

import npe
import pytest
from helpers import matmul, only_op, reader, save, zone


def test_the_chrome_trace_keeps_the_formats_rules(cli, tmp_path):
    for op_id in (1, 2):
        matmul("P150").save_trace(tmp_path / "run", op_id)
    cli("analyze", "run", "--perfetto", "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    ops = npe.analyze(tmp_path / "run").ops
    tracks = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            start_ns = round(1000 * event["ts"])
            tracks[event["pid"], event["tid"]].append(
                (start_ns, start_ns + round(1000 * event["dur"]))
            )
    assert len(tracks) == len(ops[0].processors) + 1
    for slices in tracks.values():
        open_ends = []
        for start, end in sorted(slices, key=lambda one: (one[0], -one[1])):
            open_ends = [other for other in open_ends if other > start]
            assert all(end <= other for other in open_ends), "slices on a track must nest"
            open_ends.append(end)

    counts = Counter(event.get("cat", event["ph"]) for event in events)
    assert counts["issue"] == sum(op.transfer_count for op in ops)
    assert counts["zone"] == sum(one.count for op in ops for one in op.zones)
    starts, ends = (
        {event["id"]: event for event in events if event["ph"] == phase} for phase in "sf"
    )
    assert starts.keys() == ends.keys()
    assert 2 * len(starts) == counts["flow"] > 1000
    assert all(starts[arrow]["ts"] < ends[arrow]["ts"] for arrow in starts)
    counters = {event["name"] for event in events if event["ph"] == "C"}
    assert {"DRAM", ops[0].links[0].name} <= counters


def test_the_summary_with_and_without_an_ops_report(cli, tmp_path):
    for op_id, (name, cycles) in enumerate(
        [("Add", 1000), ("Mul", 6000), ("Sub", 2000), ("Div", 1000)], 1
    ):
        records = [
            *zone("NCRISC-KERNEL", 0, cycles),
            *reader(size=6000)[2:],
            *zone("math", 600, cycles - 10),
        ]
        save(tmp_path / "run", records, name, op_id)

    def summary(*flags):
        cli("analyze", "run", "--summary", "summary.json", *flags)
        return json.loads((tmp_path / "summary.json").read_text())

    alone = summary()
    assert "unknown" in alone["overview"]["text"]
    assert (alone["overview"]["host_us"], alone["host"]["consumers"]) == (None, [])
    first, *others = alone["device"]["ops"]
    assert (first["name"], first["share_pct"], first["dram_gb_per_s"], len(others)) == (
        "Mul",
        60,
        1.0,
        2,
    )
    assert [one["name"] for one in first["zones"]] == ["NCRISC-KERNEL", "math"]
    assert "Bound by computing" in first["analysis"]
    assert "profile its compute" in first["look_next"]

    rows = [
        "Add,1024,0,3000",
        "Mul,2048,0,6000",
        "Sub,3072,0,500",
        "Div,4096,0,500",
        "Tilize,5000,,20000",
    ]
    (tmp_path / "ops.csv").write_text(
        "\n".join(["OP CODE,GLOBAL CALL COUNT,DEVICE ID,HOST DURATION [ns]", *rows])
    )
    joined = summary("--ops-csv", "ops.csv")
    assert (joined["overview"]["host_share_pct"], joined["overview"]["verdict"][:8]) == (
        75,
        "The host",
    )
    assert [one["name"] for one in joined["host"]["consumers"]] == ["Tilize", "Mul", "Add"]


def test_a_notebook_shows_tables_and_a_heat_map(tmp_path):
    file = save(tmp_path, reader(), "<b>Add")
    for shown in (npe.analyze(file), only_op(file)):
        assert "<table>" in shown._repr_html_()
        assert "&lt;b&gt;Add" in shown._repr_html_()
    assert only_op(file).plot_heat_map()._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(npe.InputError, match="no chip 3"):
        only_op(file).plot_heat_map(3)
