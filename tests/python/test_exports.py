import json
from collections import Counter, defaultdict

import npe
import pytest
from helpers import ROOT, matmul, only_op, reader, save, zone
from synthetic_reports import GAP_NS, signpost, write
from test_modelled_reports import row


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
    # Beside the processors: the simulated ops, the run's calls, and what bounds those.
    assert len(tracks) == len(ops[0].processors) + 3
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


def perfetto_events(cli, tmp_path, *words):
    """The command's JSON, and the trace's events by their process and their kind."""
    document = json.loads(cli("analyze", *words, "--perfetto", "trace.json", "--json", "-").stdout)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = {one["pid"]: one["args"]["name"] for one in events if one["name"] == "process_name"}
    found = defaultdict(list)
    for event in (one for one in events if one["ph"] != "M"):
        found[names[event["pid"]], event.get("cat", event["name"])].append(event)
    return document, found


def test_perfetto_has_a_models_calls_gaps_rounds_loads_and_memory(cli, tmp_path):
    document, events = perfetto_events(cli, tmp_path, ROOT / "examples" / "mlp.graph.json")
    run, calls = document["run"], events["run", "call"]
    ops = [document["ops"][call["op"]] for call in run["calls"]]
    assert [(one["name"], one["args"]["source"]) for one in calls] == [
        (op["facts"]["title"], call["source"]) for op, call in zip(ops, run["calls"], strict=True)
    ]
    times_us = [call["predicted_ns"] / 1000 for call in run["calls"]]
    assert [one["dur"] for one in calls] == pytest.approx(times_us, abs=0.0011)
    assert sum(one["dur"] for one in events["run", "gap"]) == pytest.approx(
        run["gaps_ns"] / 1000, abs=0.01
    )
    bounds = [one["name"].split(" + ")[0] for one in events["run", "bound"]]
    assert bounds == [op["bottleneck"]["kind"] for op in ops]
    assert [(one["name"], one["ts"]) for one in events["run", "repeat"]] == [
        ("round 1 of 2", 0),
        ("round 2 of 2", calls[5]["ts"]),
    ]
    dram_pct = {one["ts"]: one["args"]["%"] for one in events["run", "DRAM use"]}
    assert [dram_pct[one["ts"]] for one in calls] == [op["facts"]["dram_pct"] for op in ops]
    # At the first call: the input and its norm of 1 MiB each, and two weights of 8 MiB.
    assert events["run", "DRAM held"][0]["args"]["bytes"] == 18 * 2**20
    # Each distinct op's kernels are below its first call.
    assert [one["ts"] for one in events["chip 0", "op"]] == [one["ts"] for one in calls[:5]]


def test_perfetto_has_each_chips_own_calls_with_signposts_and_overlaps(cli, tmp_path):
    rows = [signpost("start")]
    for chip, time_ns in enumerate((10_000, 30_000)):
        for call, name, own_ns, gap_ns in [
            (1, "UnaryDeviceOperation", time_ns, 0),
            (2, "Beside", 8000, -3000),
            (3, "After", 1000, 500),
        ]:
            cells = {"DEVICE ID": chip, "GLOBAL CALL COUNT": 1024 * call + chip, GAP_NS: gap_ns}
            rows.append(row(call, name, own_ns, **cells))
    write(tmp_path / "ops.csv", [*rows, signpost("stop")])
    document, events = perfetto_events(cli, tmp_path, "ops.csv")
    for chip, first_us in enumerate((10, 30)):
        calls = events[f"run, chip {chip}", "call"]
        spans = [(0, first_us), (first_us - 3, 8), (first_us + 5.5, 1)]
        assert [(one["ts"], one["dur"]) for one in calls] == spans
        assert calls[0]["tid"] == calls[2]["tid"] != calls[1]["tid"]
    assert document["run"]["measured_ns"] + document["run"]["gaps_ns"] == 36_500
    marks = [(one["name"], one["ts"]) for one in events["run", "signpost"]]
    assert marks == [("start", 0), ("stop", 36.5)]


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
