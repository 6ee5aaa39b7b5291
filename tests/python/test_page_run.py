"""The page's views of a whole run show the figures of the command's JSON."""

import json
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import npe
import pytest
from helpers import ROOT, reader, save
from npe_report import jobs
from npe_report.explorer import Explorer
from npe_report.memory import RunMemory, bytes_by_call
from npe_report.page import standalone_page
from npe_report.repeats import Repeat, find_repeats
from npe_report.source_files import source_data
from npe_report.timeline import Timeline
from npe_report.workspace import Workspace
from page_helpers import HOSTILE, figures_of, leave_out, press, rows_of, us
from playwright.sync_api import expect
from synthetic_reports import GAP_NS, signpost, write
from test_modelled_reports import row

pytest_plugins = ["page_fixtures"]

MODEL = f"""\
import tracy, ttnn
device = ttnn.open_device(device_id=0, l1_small_size=24576)
def tensor(*shape, memory=ttnn.DRAM_MEMORY_CONFIG):
    size = ttnn.Shape(shape)
    return ttnn.allocate_tensor_on_device(size, ttnn.bfloat16, ttnn.TILE_LAYOUT, device, memory)
x, spare = tensor(256, 256), tensor(512, 512)  # {HOSTILE}
layers = [(tensor(256, 512), tensor(512, 256)) for _ in range(3)]
tracy.signpost({HOSTILE!r})
for up, down in layers:
    hidden = ttnn.linear(x, up, memory_config=ttnn.L1_MEMORY_CONFIG)
    hidden = ttnn.relu(hidden)
    x = ttnn.linear(
        hidden, down, memory_config=ttnn.DRAM_MEMORY_CONFIG
    )
x = ttnn.softmax(x, dim=-1)
tracy.signpost("stop")
window = dict(kernel_size=[3, 3], stride=[2, 2], padding=[1, 1], dilation=[1, 1])
ttnn.max_pool2d(tensor(1, 1, 4096, 64), 1, 64, 64, 64, **window)
ttnn.close_device(device)
"""
# Presses the right arrow until the timeline ends, and gives each block's words and place.
WALK = """(frame) => {
    const blocks = [];
    for (let before = null; before !== location.hash;) {
        before = location.hash;
        document.getElementById("calls").dispatchEvent(
            new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true }));
        const { left, width } = document.querySelector("#calls .cursor").style;
        const words = [...document.getElementById("call").children].map((one) => one.textContent);
        blocks.push({ words, left: parseFloat(left) / 100, width: parseFloat(width) / 100 });
    }
    return blocks.slice(0, -1);
}"""
# The colour that is drawn at each of some shares of a lane's width, and how high it reaches.
DRAWN = """(drawing, shares) => shares.map((share) => {
    const height = drawing.viewBox.baseVal.height;
    const x = 1000 * share;
    const at = (y) => [...drawing.children].find((one) => one.isPointInFill({ x, y }));
    const filled = Array.from({ length: 400 }, (_, i) => at((height * (i + 0.5)) / 400))
        .filter(Boolean);
    return { colour: filled[0] && getComputedStyle(filled[0]).fill, height: filled.length / 400 };
})"""


def walk(page):
    expect(page.locator("#calls")).to_be_visible()
    return page.locator("#timeline").evaluate(WALK)


def drawn(page, lane, blocks):
    middles = [block["left"] + block["width"] / 2 for block in blocks]
    return page.locator(f'.lane[data-name="{lane}"] svg').first.evaluate(DRAWN, middles)


def served(path, model="fast"):
    """An explorer, and the JSON of the analysis that it holds."""
    explorer = Explorer({"model": model}, [])
    analysis = jobs.awaited(lambda: explorer.analysis(Workspace(path).run(0)))
    return SimpleNamespace(path=path, explorer=explorer, json=json.loads(analysis.to_json()))


@pytest.fixture(scope="module")
def capture(ttnn_python, tmp_path_factory):
    """Real ttnn's graph of a small model, and the JSON of `npe predict`."""
    folder = tmp_path_factory.mktemp("capture")
    (folder / "model.py").write_text(MODEL)
    words = ["predict", "--json", "-", "--out", "graph.json", "--", ttnn_python, "model.py"]
    printed = subprocess.check_output([Path(sys.executable).parent / "npe", *words], cwd=folder)
    explorer = Explorer({"model": "fast"}, [])
    return SimpleNamespace(path=folder / "graph.json", explorer=explorer, json=json.loads(printed))


def test_a_captures_timeline(page, view, capture):
    leave_out(page, "part=advice")
    view(capture.path, explorer=capture.explorer, fold="no")
    run, ops = capture.json["run"], capture.json["ops"]
    totals = figures_of(page.locator("#system"))
    assert totals["Ops, predicted"] == [us(run["predicted_ns"], 1)]
    assert totals["Gaps, modelled"] == [us(run["gaps_ns"], 1)]

    blocks, whole_ns = walk(page), run["predicted_ns"] + run["gaps_ns"]
    assert len(blocks) == len(run["calls"]) == 10
    colours, dram, links = (
        drawn(page, name, blocks) for name in ("chip 0", "DRAM", "Busiest link")
    )
    for index, (block, call) in enumerate(zip(blocks, run["calls"], strict=True)):
        op = ops[call["op"]]
        assert block["words"][0] == f"{op['facts']['title']} #{call['id']}"
        assert block["words"][1] == f"{us(call['predicted_ns'])} predicted, as call {index + 1}"
        assert block["words"][-1] == call["source"]
        assert block["width"] == pytest.approx(call["predicted_ns"] / whole_ns, abs=1e-5)
        key = page.locator("#bounds .key", has_text=op["bottleneck"]["kind"]).locator("i")
        expect(key).to_have_css("background-color", colours[index]["colour"])
        assert 100 * dram[index]["height"] == pytest.approx(op["facts"]["dram_pct"], abs=0.3)
        busiest_pct = max(noc["max_link_util_pct"] for noc in op["nocs"])
        assert 100 * links[index]["height"] == pytest.approx(busiest_pct, abs=0.3)
    assert blocks[-1]["left"] + blocks[-1]["width"] == pytest.approx(1, abs=1e-5)
    expect(page.locator(".signposts span")).to_have_text([HOSTILE, "stop"])

    view(capture.path, explorer=capture.explorer)
    folded = walk(page)
    times_ns = [call["predicted_ns"] for call in run["calls"]]
    assert [block["words"][1].split(",")[0] for block in folded] == [
        *(f"{us(3 * time_ns)} predicted in 3 calls" for time_ns in times_ns[:3]),
        f"{us(times_ns[-1])} predicted",
    ]
    expect(page.locator(".brackets")).to_contain_text("3 \N{MULTIPLICATION SIGN} 3 calls")
    track = page.locator("#calls .calls")
    middle = (folded[1]["left"] + folded[1]["width"] / 2) * track.bounding_box()["width"]
    track.click(position={"x": middle, "y": 10})
    expect(page.locator("#op h2")).to_have_text(ops[run["calls"][1]["op"]]["facts"]["title"])
    expect(page.locator("#op h2")).to_be_in_viewport()
    page.go_back()
    expect(track).to_be_in_viewport()


def test_a_captures_memory_and_source(page, view, capture):
    leave_out(page, "/ops/")
    view(capture.path, explorer=capture.explorer, fold="no")
    run = capture.json["run"]
    peak = f"Peak L1: tensors hold {run['peak_l1_bytes']:,} bytes of a core"
    expect(page.locator("#l1-held")).to_have_text(re.compile(f"{peak}.*at {run['peak_l1_source']}"))
    # The ReLU's input and output have 128 tiles each, so 2 on each of 64 cores.
    assert [(one["Tensor"], one["Bytes"]) for one in rows_of(page, "l1")] == [
        ("hidden: [256x512] bfloat16 l1", "4,096")
    ] * 2
    assert run["peak_l1_bytes"] == 8192
    blocks = walk(page)
    heights = [one["height"] for one in drawn(page, "L1", blocks)]
    # From the second layer on, the earlier `hidden` lives until the matmul's result replaces it.
    assert [round(2 * height) for height in heights] == [1, 2, 1, 2, 2, 1, 2, 2, 1, 1]
    # Six weights of 256 KiB, `spare` of 512 KiB that no op reads, and `x` of 128 KiB, twice.
    expect(page.locator("#dram-held")).to_contain_text(f"tensors hold {2304 * 1024:,} bytes")
    held = {one["Tensor"]: (one["Count"], one["Bytes"]) for one in rows_of(page, "dram")}
    assert held["up: [256x512] bfloat16 dram"] == ("3", "786,432")
    assert held["[512x512] bfloat16 dram"] == ("1", "524,288")
    page.locator('[data-name="L1"] .track').click(position={"x": 2, "y": 70})
    expect(page.locator("#l1-held")).to_contain_text(
        re.compile("^L1: tensors hold 4,096 .* call 1,")
    )

    times_ns, gains_ns = defaultdict(list), defaultdict(float)
    for call in run["calls"]:
        times_ns[call["source"]].append(call["predicted_ns"])
    for entry in npe.plan(capture.path).to_dict()["ops"]:
        gains_ns[entry["source"]] += entry["gain_ns"]
    expect(page.locator("#script-table")).to_contain_text("To gain")
    page.locator("#whole").check()
    lines = rows_of(page, "script")
    assert [line["model.py"] for line in lines] == MODEL.splitlines()
    for line in lines:
        own_ns, gain_ns = times_ns[f"model.py:{line['Line']}"], gains_ns[f"model.py:{line['Line']}"]
        assert line["Time (µs)"] == (f"{sum(own_ns) / 1000:,.1f}" if own_ns else "")
        assert line["Calls"] == str(len(own_ns) or "")
        assert line["To gain (µs)"] == (f"{gain_ns / 1000:,.1f}" if gain_ns else "")
    assert sum(bool(line["To gain (µs)"]) for line in lines) > 1
    page.locator("#line-12").click()
    expect(page.locator("#line-ops")).to_contain_text(
        f"{us(sum(times_ns['model.py:12']))} in 3 calls"
    )


def test_a_calls_own_buffers_add_up_to_what_ttnns_allocator_held(capture):
    """A pooling shards its input, builds a halo and moves that, all within one call."""
    ops = npe.OpSet(capture.path, start_signpost="stop", model="none")
    analysis = ops.analyze()
    assert "MoveDeviceOperation" in [call.name for call in analysis.run.calls]
    (memory,) = RunMemory(ops, analysis, Timeline(ops, analysis)).lanes
    held = bytes_by_call(memory.l1, len(analysis.run.calls))
    counted = [call.l1_bytes for call in ops.calls[-len(held) :]]
    assert max(held) == analysis.run.peak_l1_bytes
    # The allocator's figure is the most since the call before.
    assert [*map(max, held, [0, *held])][1:] == counted[1:]


def test_traces_of_only_some_calls_have_the_memory_of_those_calls(capture, tmp_path):
    def held_bytes(ops):
        analysis = ops.analyze()
        (memory,) = RunMemory(ops, analysis, Timeline(ops, analysis)).lanes
        count = len(analysis.run.calls)
        return [
            *zip(*(bytes_by_call(uses, count) for uses in (memory.l1, memory.dram)), strict=True)
        ]

    calls, traced = capture.json["run"]["calls"], (1, 5, 9)
    for index in traced:
        save(tmp_path / ".logs", reader(), op_id=calls[index]["id"] // 1024)
    shutil.copy(capture.path, tmp_path / ".logs" / "npe_graph.json")
    whole = held_bytes(npe.OpSet(capture.path))
    assert held_bytes(npe.OpSet(tmp_path)) == [whole[index] for index in traced]
    assert len({whole[index] for index in traced}) > 1


def test_a_captures_plan_follows_its_switches_also_in_the_mailed_file(page, tmp_path):
    ops = npe.OpSet(ROOT / "examples" / "mlp.graph.json")
    analysis, plan = ops.analyze(), ops.plan()
    (tmp_path / "report.html").write_text(standalone_page(ops, [], analysis, None, int, plan=plan))
    page.goto((tmp_path / "report.html").as_uri())
    entries = plan.to_dict()["ops"]
    assert [(one["Time (µs)"], one["To gain (µs)"]) for one in rows_of(page, "plan")] == [
        (f"{entry['time_ns'] / 1000:,.2f}", f"{entry['gain_ns'] / 1000:,.2f}") for entry in entries
    ]
    first = page.locator("#entry-1")
    assert first.locator(".old code").text_content().strip() == "\n".join(entries[0]["replaces"])
    assert first.locator(".new .marked").count() >= entries[0]["code"].count("# changed") > 0
    press(first, "Copy")
    expect(first.locator(".new button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == entries[0]["code"]

    assert plan.without(0).handovers_ns > 0
    everyone = range(len(entries))
    for off in [(), *((one,) for one in everyone), tuple(everyone), (0, 2)]:
        for index in everyone:
            page.locator(f"#entry-on-{index + 1}").set_checked(index not in off)
        fewer, totals = plan.without(*off), figures_of(page.locator("#plan-totals"))
        assert totals[f"With {len(entries) - len(off)} of {len(entries)} entries"][0] == us(
            fewer.planned_ns, 1
        )
        assert totals["Peak L1, with circular buffers"][0] == f"{max(fewer.l1_by_call()):,} bytes"
    page.reload()
    with page.expect_download() as download:
        press(page, "Download plan.json")
    expected = json.loads(npe.files.to_json(fewer.to_dict()))
    expected["planned_ns"] = pytest.approx(fewer.planned_ns)
    assert json.loads(Path(download.value.path()).read_text()) == expected

    # Unasked, the file has only the calls that the graph holds, and none of the script's files.
    expect(page.locator("#line-18")).to_contain_text("ttnn.layer_norm(x)")
    expect(page.locator("#script")).not_to_contain_text("normed =")
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 400


def test_the_mailed_file_has_the_script_on_request(cli, page, capture, tmp_path):
    cli(
        "analyze",
        capture.path,
        "--findings",
        0,
        "--html",
        "all.html",
        "--source",
        capture.path.parent,
    )
    page.goto((tmp_path / "all.html").as_uri())
    expect(page.locator("#line-11")).to_contain_text("hidden = ttnn.relu(hidden)")


def test_a_call_without_a_model_is_drawn_with_its_least_time(page, view, tmp_path):
    graph = json.loads((ROOT / "examples" / "mlp.graph.json").read_text())
    graph["ops"][0]["name"] = "OtherDeviceOperation"
    (tmp_path / "graph.json").write_text(json.dumps(graph))
    mlp = served(tmp_path / "graph.json")
    leave_out(page, "/ops/|/plan")
    view(mlp.path, explorer=mlp.explorer, fold="no")
    (other,), run = mlp.json["unmodelled"], mlp.json["run"]
    assert walk(page)[0]["words"][1].startswith(f"{us(other['floor_ns'])} at the least")
    expect(page.locator('[data-name="chip 0"] i')).to_have_text(us(run["predicted_ns"], 1))
    expect(page.locator("#line-18")).to_contain_text("over ")


def test_a_graph_opens_no_file_but_its_own_script(capture, tmp_path):
    folder, outside = tmp_path / "project", tmp_path / "model.py"
    (folder / ".hidden").mkdir(parents=True)
    for file in (outside, folder / "own.py", folder / "notes.txt", folder / ".hidden" / "a.py"):
        file.write_text(MODEL)
    (folder / "link.py").symlink_to(outside)
    (folder / "edited.py").write_text(MODEL.replace("relu", "gelu"))
    (folder / "other.py").write_text("KEY = 'secret'\n" * 30)
    graph = json.loads(capture.path.read_text())
    analysis = npe.analyze(capture.path, model="none")

    def lines_shown(name, folders=(folder,), has_code=True):
        sites = [site | {"code": site["code"] * has_code} for site in graph["sites"]]
        text = json.dumps(graph | {"sites": sites})
        (tmp_path / "graph.json").write_text(
            text.replace('"model.py:', json.dumps(f"{name}:")[:-1])
        )
        ops = npe.OpSet(tmp_path / "graph.json")
        (file,) = source_data(ops, Timeline(ops, analysis), folders)["files"]
        return file["lines"]

    for name in ("own.py", folder / "own.py", "/moved/from/own.py"):
        assert lines_shown(name) == lines_shown(name, has_code=False) == MODEL.splitlines()
    assert lines_shown("own.py", folders=()) is None
    for name in (
        outside,
        "../model.py",
        "link.py",
        "notes.txt",
        ".hidden/a.py",
        "other.py",
        "a\0.py",
    ):
        assert lines_shown(name) is lines_shown(name, has_code=False) is None
    assert lines_shown("edited.py") is None


def test_the_eight_chip_report_chip_by_chip(page, view, data):
    """Also that the filter has every chip, and that a chip has only its own part of each op."""
    # These figures are measured, so the quickest model will do.
    deepseek = served(data / "ops-reports" / "bh_8xp150_deepseek_v3_d_p.csv", model="none")
    leave_out(page, "/ops/|/plan")
    view(deepseek.path, explorer=deepseek.explorer)
    run = deepseek.json["run"]
    assert figures_of(page.locator("#system"))["Ops, measured"] == [us(run["measured_ns"], 1)]
    assert [block["words"][1].partition(" measured")[0] for block in walk(page)] == [
        us(call["measured_ns"]) for call in run["calls"]
    ]
    expect(page.locator("#chip-filter option")).to_have_text(["all", *map(str, range(8))])
    longest_ns = max(run["measured_ns"], *(chip["time_ns"] for chip in run["chip_times"]))
    for chip in run["chip_times"]:
        alone = npe.OpSet(deepseek.path, chips=[chip["chip"]]).measured()
        page.locator("#chip-filter").select_option(str(chip["chip"]))
        total = (
            f"Chip {chip['chip']} is busy for {us(chip['time_ns'], 1)} in {chip['calls']} calls."
        )
        expect(page.locator("#chip-total")).to_have_text(total)
        expect(page.locator("#timeline")).to_contain_text(
            f"leaves out {us(chip['gaps_ns'], 1)} of gaps"
        )
        for block, call in zip(walk(page), alone.run.calls, strict=True):
            assert block["words"][0].endswith(f" #{call.id}")
            assert block["words"][1].startswith(f"{us(call.measured_ns)} measured")
            assert not call.gap_ns or block["words"][2].startswith(
                f"{us(call.gap_ns)} of measured gap"
            )
            assert block["width"] == pytest.approx(call.measured_ns / longest_ns, abs=1e-5)
        assert [(one["Count"], one["Total (µs)"]) for one in rows_of(page, "ops")] == [
            (str(one["calls"]), f"{one['time_us']:,.2f}") for one in npe.op_table(alone)
        ]
        # A matmul's output of 51,200 tiles is the only tensor in L1, with 466 on each of 110 cores.
        expect(page.locator("#l1-held")).to_contain_text(f"{466 * 2048:,} bytes of a core")
        expect(page.locator("#memory-held output")).to_have_text(f"On chip {chip['chip']}")
    page.locator("#calls .calls").last.click(position={"x": 500, "y": 8})
    expect(page.locator("#headline")).to_contain_text("because there is no model of this op")


def test_traces_with_their_real_device_logs(page, view, ttnn_ops, tmp_path):
    logs, log_lines = tmp_path / ".logs", []
    logs.mkdir()
    for number, name in enumerate(["layer_norm", "matmul_2d_sharded", "add"], 1):
        own = ttnn_ops / name / "with-barriers" / ".logs"
        trace = (own / "noc_trace_dev0_ID1.json").read_text()
        trace = trace.replace('"run_host_id":1,', f'"run_host_id":{1024 * number},')
        (logs / f"noc_trace_dev0_{name}_ID{1024 * number}.json").write_text(trace)
        (logs / "topology.json").write_text((own / "topology.json").read_text())
        lines = (own / "profile_log_device.csv").read_text().splitlines(keepends=True)
        log_lines[:2] = lines[:2]
        log_lines += [
            re.sub(r"^((?:[^,]*,){7})1,", rf"\g<1>{1024 * number},", one) for one in lines[2:]
        ]
    (logs / "profile_log_device.csv").write_text("".join(log_lines))
    traces = served(tmp_path)
    leave_out(page, "part=advice|/plan")
    view(tmp_path, explorer=traces.explorer, group="op")
    run, ops = traces.json["run"], traces.json["ops"]
    totals = figures_of(page.locator("#system"))
    # These logs come from a simulator, whose clock measures nothing.
    assert (run["measured_ns"], "Ops, measured" in totals) == (None, False)
    assert totals["Ops, predicted"] == [us(run["predicted_ns"], 1)]
    blocks = walk(page)
    dram, listed = drawn(page, "DRAM", blocks), {one["Op"]: one for one in rows_of(page, "ops")}
    assert len(ops) == 3
    for block, load, call, op in zip(blocks, dram, run["calls"], ops, strict=True):
        assert block["words"][1].startswith(f"{us(call['predicted_ns'])} predicted")
        assert 100 * load["height"] == pytest.approx(op["dram_util_pct"], abs=0.3)
        own = listed[f"{op['name']} #{op['id']}"]
        assert own["Total (µs)"] == f"{op['predicted_cycles'] / 1000:,.2f}"
        assert own["DRAM (% of peak)"] == f"{op['dram_util_pct']:.1f}"
    expect(page.locator("#run-memory, #script")).to_have_count(
        0
    )  # Traces show no tensors or lines.

    page.locator("#calls").press("Enter")
    expect(page.locator("#op h2")).to_have_text("add #3")
    zones = {one["Zone"]: one for one in rows_of(page, "zones")}
    assert {name: one["Predicted (cycles)"] for name, one in zones.items()} == {
        zone["name"]: f"{zone['predicted_cycles']:,}" for zone in ops[-1]["zones"]
    }
    assert zones["BRISC-KERNEL"]["Source"].endswith("brisck.cc:64")


def test_a_traced_op_takes_each_chip_only_its_own_time(data):
    ops = npe.OpSet(data / "traces" / "t3k" / "line-4")
    analysis = ops.analyze()
    measured = {chip.device: chip.measured_cycles for chip in analysis.ops[0].chips}  # At 1 GHz.
    assert {one.chip: one.time_ns for one in analysis.run.chip_times} == measured
    timeline = Timeline(ops, analysis)
    assert {lane.chips[0]: lane.calls[0].time_ns for lane in timeline.chips} == measured
    assert RunMemory(ops, analysis, timeline).lanes == []


@pytest.mark.parametrize(
    ("calls", "repeats"),
    [
        ("xabcabcabcy", [Repeat(1, 3, 3, [])]),
        ("abbaabbaabba", [Repeat(0, 4, 3, [])]),  # No call comes only once in a round.
        ("abab", []),
        ("aaaaxbcdbcd", [Repeat(0, 1, 4, []), Repeat(5, 3, 2, [])]),
        ("xabcabcyxabcabcy", [Repeat(0, 8, 2, [Repeat(1, 3, 2, [])])]),
        ("abcabcabcdbcdbcd", [Repeat(0, 3, 3, []), Repeat(9, 3, 2, [])]),
        ("", []),
    ],
)
def test_repeated_layers_are_found(calls, repeats):
    assert find_repeats(calls) == repeats


def test_a_run_that_is_too_long_for_a_timeline_still_lists_its_ops(
    page, view, tmp_path, monkeypatch
):
    monkeypatch.setattr("npe_report.timeline.MOST_CALLS", 2)
    leave_out(page, "/ops/")
    view(write(tmp_path / "ops.csv", [row(call, nanoseconds=3000, width=32) for call in (1, 2, 3)]))
    expect(page.locator("#system")).to_contain_text("too long for a timeline")
    expect(page.locator("#plan .verdict")).to_be_visible()
    assert [(one["Count"], one["Total (µs)"]) for one in rows_of(page, "ops")] == [("3", "9.00")]


def test_ten_thousand_calls_stay_responsive_and_fit_a_phone(page, view, tmp_path):
    rows = [signpost("start")]
    for call in range(10_000):
        name = f"Other{call % 20}" if call % 20 else "UnaryDeviceOperation"
        rows.append(row(call + 1, name, 1000 + call % 977, width=32, **{GAP_NS: 300}))
    leave_out(page, "/ops/|/plan")
    page.set_viewport_size({"width": 400, "height": 800})
    view(write(tmp_path / "ops.csv", rows))
    expect(page.locator(".brackets")).to_contain_text("500 \N{MULTIPLICATION SIGN} 20 calls")
    expect(page.locator("#dram-held")).to_be_visible()
    # What keeps it quick is that the drawing's size does not grow with the run.
    page.locator("#fold").uncheck()
    assert page.locator("#run *").count() < 1500
    assert page.locator("#calls").evaluate("(frame) => frame.innerHTML.split('z').length") < 5000
    assert page.evaluate("document.documentElement.scrollWidth") == 400
    for _ in range(5):
        press(page.locator("#timeline"), "Zoom in")
    assert page.locator("#calls .name").count() in range(8, 14)  # A 1,024th of the run.
