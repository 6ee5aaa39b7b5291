"""`npe predict` against real ttnn, on its mock device."""

import json
import os
import subprocess
import sys
import textwrap

import npe
import pytest
from helpers import ROOT, reader, save

PRELUDE = """\
import ttnn
device = ttnn.open_device(device_id=0, trace_region_size=1 << 22)
def tensor(*shape, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, memory=ttnn.DRAM_MEMORY_CONFIG):
    return ttnn.allocate_tensor_on_device(ttnn.Shape(shape), dtype, layout, device, memory)
"""
# ttnn's own account of a script, from one capture that knows nothing of libnpe's.
OWN_ACCOUNT = """
import json, runpy, sys, ttnn
graphs = []
def around(name, before, after):
    own = getattr(ttnn, name)
    setattr(ttnn, name, lambda *given, **named: (before(), own(*given, **named), after())[1])
for kind in ("", "mesh_"):
    begin = lambda: ttnn.graph.begin_graph_capture(ttnn.graph.RunMode.NORMAL)
    around(f"open_{kind}device", int, begin)
    around(f"close_{kind}device", lambda: graphs.append(ttnn.graph.end_graph_capture()), int)
runpy.run_path(sys.argv[1])
nodes = [node["params"] or {} for node in graphs[0]]
names = [one["name"] for one in nodes if "program_factory_type" in one]
print(json.dumps([names, ttnn.graph.extract_resource_usage_per_core(graphs[0]).peak_l1]))
"""
EXAMPLE = ROOT / "examples" / "mlp.graph.json"


@pytest.fixture
def predict(cli, ttnn_python, tmp_path):
    """The script's own lines start at line 5."""

    def run(code, *flags, status=0, prelude=PRELUDE, **options):
        (tmp_path / "model.py").write_text(prelude + textwrap.dedent(code).lstrip("\n"))
        words = ["--out", "graph.json", "--findings", 0, *flags, "--", ttnn_python, "model.py"]
        return cli("predict", *words, status=status, **options)

    return run


@pytest.mark.parametrize(
    ("name", "system"),
    [("bert", "N150"), ("llama_decode", "P150"), ("resnet", "N150"), ("mesh_mlp", "T3K")],
)
def test_the_calls_and_the_peak_are_ttnns_own(cli, data, ttnn_python, on_mock, name, system):
    script = data.parent / "models" / "scripts" / f"{name}.py"
    flags = ["--device", system, "--out", "graph.json", "--json", "-"]
    done = cli("predict", *flags, "--", ttnn_python, script)
    document = json.loads(done.stdout)
    run = document["run"]
    names, peak_bytes = json.loads(on_mock(system, "-c", OWN_ACCOUNT, script).splitlines()[-1])
    assert [call["name"] for call in run["calls"]] == names
    assert run["peak_l1_bytes"] == pytest.approx(peak_bytes, rel=0.02)
    assert run["chips"] == (8 if system == "T3K" else 1)
    assert all(f"{name}.py:" in call["source"] for call in run["calls"])
    assert document["unmodelled"] == []
    assert run["range_ns"][0] < run["predicted_ns"] < run["range_ns"][1]
    assert "torch.Size" in done.stderr
    assert json.loads(cli("analyze", "graph.json", "--json", "-").stdout)["run"] == run


def test_the_llama_example_follows_its_position(cli, ttnn_python):
    script = [ttnn_python, ROOT / "examples" / "llama.py", "decode", "--layers", 1]
    done = cli("predict", "--op", "Sdpa*", "--json", "-", "--", *script, "--position", 511)
    (op,) = json.loads(done.stdout)["ops"]
    # 32 users x 8 heads x 16 x 4 tiles, of K and of V, and a little more for Q and the output.
    assert op["chips"][0]["dram_bytes"] == pytest.approx(2 * 32 * 8 * 64 * 1088, rel=0.02)


def test_each_op_is_recorded_as_it_was_called(predict, tmp_path):
    text = predict(
        """
        x, y = tensor(512, 1024), tensor(2, 4, 64, 128)
        ttnn.linear(x, tensor(1024, 1024), activation="gelu")
        ttnn.linear(x, tensor(1024, 512), activation="relu", core_grid=ttnn.CoreGrid(y=2, x=4))
        ttnn.matmul(tensor(32, 1024), tensor(1024, 4096))
        ttnn.gelu(y, fast_and_approximate_mode=True), ttnn.exp(y), ttnn.add_(y, y), y * 2
        ttnn.transpose(y, 1, 2), y[:, 1:3], ttnn.concat([y, y], 1), ttnn.untilize(y)
        ttnn.typecast(y, ttnn.bfloat8_b), ttnn.softmax(y, -1), ttnn.rms_norm(y), ttnn.clone(y)
        ttnn.relu(tensor(2, 3, 4, 32, 32))
        ttnn.prod(y)
        """
    ).stdout
    assert "at least" in text
    assert "Prod" in text
    run = npe.OpSet(tmp_path / "graph.json")
    ops = [one.op.to_dict() for one in run.ops]
    assert [op["op"] for op in ops][:17] == [
        *("matmul", "gelu", "matmul", "matmul", "gelu", "exp", "add", "mul", "transpose", "slice"),
        *("concat", "untilize", "typecast", "softmax", "rms_norm", "clone", "relu"),
    ]
    keys = ("kind", "grid", "in0_block_w", "per_core_m", "per_core_n")
    assert [[ops[i]["config"][key] for key in keys] for i in (0, 3)] == [
        ["2d", [8, 8], 4, 2, 4],
        ["1d", [8, 8], 2, 1, 2],
    ]
    assert (ops[2]["config"]["grid"], ops[2]["activations"]) == ([4, 2], ["relu"])
    assert [ops[i].get("approximate", False) for i in (1, 4)] == [False, True]
    assert [ops[i].get("on_vector_engine", False) for i in (6, 7)] == [False, True]
    assert ops[16]["inputs"][0]["shape"] == [6, 4, 32, 32]

    matmul, gelu = run.calls[:2]
    assert (matmul.source, gelu.source) == ("model.py:6", "model.py:6")
    assert gelu.inputs == [npe.Edge(matmul.outputs[0], True)]
    assert run.tensors[matmul.outputs[0]].freed_before == 2
    assert run.tensors[run.calls[6].outputs[0]].alias_of == run.calls[6].inputs[0].tensor


def test_replays_signposts_and_values(predict, tmp_path):
    predict(
        """
        import torch, tracy
        x = tensor(64, 64)
        ttnn.exp(x)
        trace = ttnn.begin_trace_capture(device, cq_id=0)
        ttnn.relu(x @ x)
        ttnn.end_trace_capture(device, trace, cq_id=0)
        tracy.signpost("decode", "a message")
        for _ in range(3):
            ttnn.execute_trace(device, trace, cq_id=0, blocking=False)
        tracy.signpost("decode_end")
        rows = ttnn.from_torch(torch.tensor([[7] * 32]), dtype=ttnn.uint32, device=device)
        ttnn.embedding(rows, tensor(64, 64, layout=ttnn.ROW_MAJOR_LAYOUT))
        """
    )
    graph = tmp_path / "graph.json"
    run = npe.analyze(graph).run
    assert (len(run.calls), run.is_replay, run.gaps_are_modelled) == (6, True, True)
    assert len(npe.analyze(graph, ignore_signposts=True).run.calls) == 8
    assert json.loads(graph.read_text())["calls"][-1]["values"] == {"0": [7] * 32}


def test_it_leaves_nothing_behind_and_names_lines_that_saw_zeros(predict, tmp_path):
    places = {name: tmp_path / name for name in ("HOME", "TMPDIR", "TT_METAL_CACHE")}
    for place in places.values():
        place.mkdir()
    code = "y = ttnn.relu(tensor(32, 32))\nassert ttnn.to_torch(y).sum() == 0\n"
    text = predict(code, env=os.environ | places).stdout
    assert "values of a tensor are read at model.py:6" in text
    assert {one.name for one in tmp_path.rglob("*")} == {"model.py", "graph.json", *places}


def test_an_error_is_shown_with_its_line(predict):
    code = "x = ttnn.relu(tensor(8192, 8192))\nttnn.exp(x, memory_config=ttnn.L1_MEMORY_CONFIG)\n"
    errors = predict("import sys; sys.excepthook = print; " + code, status=1).stderr
    assert "error: model.py:6: ttnn.exp failed: Out of Memory" in errors
    assert "ended with status 1, so ops may be missing" in errors


def test_no_call_gets_another_calls_time_and_a_sudden_end_is_named(predict, tmp_path):
    done = predict(
        """
        x = tensor(64, 64)
        ttnn.add(tensor(8, 1, 1, 32, 32), tensor(1, 8, 1, 32, 32))
        ttnn.bitwise_left_shift(tensor(64, 64, dtype=ttnn.int32), 1)
        ttnn.pow(x, x), ttnn.clip(x, 0, 1)
        ttnn.graph.begin_graph_capture(ttnn.graph.RunMode.NO_DISPATCH)
        ttnn.matmul(x, x)
        ttnn.graph.end_graph_capture()
        ttnn.close_device(device)
        device = ttnn.open_device(device_id=0)
        ttnn.exp(tensor(64, 64))
        __import__("os")._exit(0)
        """
    )
    assert "ended before it could save its last ops" in done.stderr
    analysis = npe.analyze(tmp_path / "graph.json")
    assert [op.facts.title.split()[1] for op in analysis.ops] == ["pow", "clamp"]
    assert [op.reason for op in analysis.unmodelled] == [
        "there is no model of it for more than four dimensions",
        "there is no model of the function bitwise_left_shift",
    ]


def test_calls_after_a_caught_error_keep_their_lines(predict, tmp_path):
    predict(
        """
        import contextlib
        with contextlib.suppress(RuntimeError):
            ttnn.exp(tensor(8192, 8192), memory_config=ttnn.L1_MEMORY_CONFIG)
        ttnn.relu(tensor(64, 64))
        """
    )
    (call,) = npe.analyze(tmp_path / "graph.json").run.calls
    assert (call.source, call.op) == ("model.py:8", 0)


def test_ops_of_other_threads_are_never_silently_lost(predict, tmp_path):
    predict(
        """
        import threading
        x = ttnn.relu(tensor(64, 64))
        thread = threading.Thread(target=lambda: ttnn.exp(x))
        thread.start(), thread.join()
        """
    )
    run = npe.analyze(tmp_path / "graph.json").run
    assert len(run.calls) == 2 or "model.py:7 were not captured" in run.problems[0]


def test_pytest_with_a_device_for_each_test_and_a_capture_of_its_own(cli, ttnn_python, tmp_path):
    (tmp_path / "test_model.py").write_text(
        "import pytest\n@pytest.mark.parametrize('rows', [32, 64])\ndef test_it(rows):\n"
        + textwrap.indent(PRELUDE, "    ")
        + "    ttnn.graph.begin_graph_capture(ttnn.graph.RunMode.NORMAL)\n"
        + "    for _ in range(100): ttnn.relu(tensor(rows, 32))\n"
        + "    assert len(ttnn.graph.end_graph_capture()) > 100\n"
        + "    for _ in range(100): ttnn.exp(tensor(rows, 32))\n"
        + "    ttnn.close_device(device)\n"
    )
    done = cli("predict", "--json", "-", "--", ttnn_python, "-m", "pytest", "-q", "test_model.py")
    document = json.loads(done.stdout)
    assert [op["share"]["calls"] for op in document["ops"]] == [100] * 4
    assert document["run"]["problems"] == []


@pytest.mark.parametrize(
    ("system", "chips"), [("N300", 2), ("P100", 1), ("P150_X2", 2), ("P300", 2)]
)
def test_each_system_is_mocked(predict, tmp_path, system, chips):
    opening = f"ttnn.open_mesh_device(ttnn.MeshShape(1, {chips}))"
    prelude = PRELUDE.replace("ttnn.open_device(device_id=0, trace_region_size=1 << 22)", opening)
    code = f"assert ttnn.cluster.get_cluster_type().name == '{system}'\nttnn.relu(tensor(64, 64))"
    predict(code, "--device", system.lower(), prelude=prelude)
    analysis = npe.analyze(tmp_path / "graph.json")
    assert (analysis.run.chips, analysis.ops[0].device) == (chips, system)


def test_a_block_of_code(ttnn_python, tmp_path):
    # libnpe's compiled half is not built for ttnn's Python, and recording does without it.
    code = f"""
import sys, types
sys.modules["npe"] = package = types.ModuleType("npe")
package.__path__ = [{str(ROOT / "bindings" / "npe")!r}]
sys.modules["npe._support.errors"] = errors = types.ModuleType("errors")
errors.InputError = errors.DeviceError = errors.OutputError = ValueError
from npe._capture.prediction import predict, use_mock_device
use_mock_device("P150")
{PRELUDE}
x = ttnn.exp(tensor(64, 64))
for name, count in ("a", 1), ("b", 2):
    with predict() as prediction:
        for _ in range(count):
            ttnn.relu(x)
    prediction.save(name + ".json")
    ttnn.exp(x)
"""
    (tmp_path / "temporary").mkdir()
    environment = os.environ | {"TMPDIR": str(tmp_path / "temporary")}
    subprocess.run([ttnn_python, "-c", code], cwd=tmp_path, env=environment, check=True)
    for name, count in ("a", 1), ("b", 2):
        (op,) = npe.analyze(tmp_path / f"{name}.json").ops
        assert (op.facts.title, op.calls, op.device) == ("Unary relu [64x64]", count, "P150")
    assert list((tmp_path / "temporary").iterdir()) == []


def test_the_saved_example_is_what_its_script_launches(cli, ttnn_python, tmp_path):
    cli("predict", "--out", "now.json", "--json", "-", "--", ttnn_python, ROOT / "examples/mlp.py")
    assert (
        json.loads((tmp_path / "now.json").read_text())["ops"]
        == (json.loads(EXAMPLE.read_text())["ops"])
    )


def test_ttnn_that_is_imported_already_is_not_mocked(monkeypatch):
    monkeypatch.setitem(sys.modules, "ttnn", object())
    with pytest.raises(npe.InputError, match="may hold a real chip"), npe.predict():
        pass


def test_a_missing_ttnn_and_an_unknown_system_are_explained(cli):
    done = cli("predict", "--", sys.executable, "-c", "print('no model')", status=2)
    assert "never imported ttnn" in done.stderr
    assert "N150, N300" in cli("predict", "--device", "TG", "--", "true", status=2).stderr


def test_a_graph_is_a_path_for_every_command(cli, tmp_path):
    assert "examples/mlp.py:19" in cli("analyze", EXAMPLE, "--html", "page.html").stdout
    cli("plan", EXAMPLE, "--most-ops", 1, "--json", "plan.json")
    cli("whatif", EXAMPLE, "--changes", "plan.json")
    cli("sweep", EXAMPLE, "--dtype", "bfloat16,bfloat8_b")
    cli("diff", EXAMPLE, EXAMPLE, "--fail-above", 0)
    document = json.loads(EXAMPLE.read_text())
    (tmp_path / "sorted.json").write_text(json.dumps(document, sort_keys=True, indent=2))
    assert npe.analyze(tmp_path / "sorted.json").run == npe.analyze(EXAMPLE).run

    document["ops"].append(document["ops"][0] | {"name": "Mystery"})
    document["calls"].insert(0, document["calls"][0] | {"op": len(document["ops"]) - 1})
    (tmp_path / "more.json").write_text(json.dumps(document))
    assert "Mystery" in cli("diff", EXAMPLE, "more.json", "--fail-above", 5, status=1).stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "upgrade"),
        ({"device": "../N150"}, "device: expected a built-in device"),
        ({"calls": [{"op": 99}]}, r"calls\[0\].op"),
        ({"calls": [{"op": 0, "id": 1, "inputs": [], "outputs": []}]}, "not as many"),
        ({"calls": [{"replay": 0}]}, "holds no call"),
    ],
)
def test_a_damaged_graph_is_refused_with_the_place(tmp_path, change, message):
    (tmp_path / "graph.json").write_text(json.dumps(json.loads(EXAMPLE.read_text()) | change))
    with pytest.raises(npe.InputError, match=message):
        npe.analyze(tmp_path / "graph.json")


def test_a_graph_beside_traces_gives_them_lines_tensors_and_models(tmp_path):
    save(tmp_path / ".logs", reader(), "MatmulDeviceOperation", 2)
    (tmp_path / ".logs" / "npe_graph.json").write_text(EXAMPLE.read_text())
    ops = npe.OpSet(tmp_path)
    (call,) = ops.calls
    assert call.source == "examples/mlp.py:19"
    assert [ops.tensors[edge.tensor].spec.shape for edge in call.inputs] == [
        [512, 1024],
        [1024, 4096],
    ]
    assert ops.analyze([npe.Change(dtype="bfloat8_b")]).ops[0].speedup > 1.2
