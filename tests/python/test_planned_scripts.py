"""Real ttnn, on its mock device, runs a script with its plan."""

import ast
import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import npe
import pytest
import random_scripts
from helpers import ROOT
from npe._capture.hook.expressions import PlanError, evaluate
from npe._capture.sites import site_document

SCRIPT = """\
import torch, ttnn
device = ttnn.open_device(device_id=0)
def load(*shape):
    values = torch.zeros(shape, dtype=torch.bfloat16)
    return ttnn.from_torch(values, layout=ttnn.TILE_LAYOUT, device=device)
x, up, down, bias = load(32, 1024), load(1024, 2048), load(2048, 1024), load(1, 2048)
for _ in range(2):
    y = ttnn.layer_norm(x)
    y = ttnn.matmul(y, up)
    y = ttnn.add(y, bias)
    y = ttnn.relu(y)
    x = ttnn.linear(y, down)
rows = ttnn.untilize(x)
ttnn.close_device(device)
"""


@pytest.fixture
def predicted(cli, ttnn_python):
    def run(script, *flags):
        done = cli("predict", "--json", "-", *flags, "--", ttnn_python, script)
        run = json.loads(done.stdout)["run"]
        return run["predicted_ns"] + run["gaps_ns"]

    return run


@pytest.fixture
def planned(predicted, tmp_path):
    def plan(script, device="N150", **options):
        predicted(script, "--device", device, "--out", "graph.json")
        return npe.plan(tmp_path / "graph.json", **options)

    return plan


def refusal(python, script, plan_file):
    words = [Path(sys.executable).with_name("npe"), "predict", "--plan", plan_file, "--", python]
    done = subprocess.run([*words, script], capture_output=True, text=True)
    assert done.returncode == 1
    return " ".join(done.stderr.split())


def saved(plan, folder):
    (folder / "plan.json").write_text(json.dumps(plan.to_dict()))
    return folder / "plan.json"


@pytest.mark.parametrize(
    ("name", "device", "least_speedup"),
    [("plain_decode", "N150", 1.3), ("unet", "N150", 1.4)],
)
def test_ttnn_runs_a_model_in_its_planned_time(
    predicted, planned, tmp_path, name, device, least_speedup
):
    script = ROOT / "benchmarks" / "models" / f"{name}.py"
    plan = planned(script, device)
    assert plan.total_ns > least_speedup * plan.planned_ns
    assert plan.peak_l1_bytes <= plan.l1_bytes
    applied_ns = predicted(script, "--device", device, "--plan", saved(plan, tmp_path))
    assert applied_ns == pytest.approx(plan.planned_ns, rel=0.005)


def test_ttnn_runs_seeded_blocks_with_their_plan(predicted, planned, tmp_path):
    script = tmp_path / "blocks.py"
    text = random_scripts.script(seed=5, blocks=4, l1_small=800_000)
    script.write_text(text.replace("except RuntimeError", "except KeyError"))
    plan = planned(script, lower_precision=True)
    assert len(plan.ops) > 5
    applied_ns = predicted(script, "--plan", saved(plan, tmp_path))
    assert applied_ns == pytest.approx(plan.planned_ns, rel=0.02)


def pasted(plan):
    """The script as its user would edit it, each entry's code in place of its lines."""
    lines = SCRIPT.splitlines()
    for entry in plan.ops:
        numbers = [int(edit["source"].rpartition(":")[2]) - 1 for edit in entry.edits]
        indent, target = re.match(r"( *)(\w+) = ", lines[numbers[-1]]).groups()
        *setup, call = map(ast.unparse, ast.parse(entry.code).body)
        for tensor, layout in re.findall(r"Where (\w+) is loaded.*\*\*(\w+)", entry.code):
            values = f"torch.zeros(list({tensor}.shape))"
            setup.append(
                f"{tensor} = ttnn.from_torch({values}, layout=ttnn.TILE_LAYOUT, device=device, "
                f"**{layout})"
            )
        for number in numbers:
            lines[number] = ""
        lines[numbers[0]] = textwrap.indent("\n".join([*setup, f"{target} = {call}"]), indent)
    return "\n".join(lines)


def test_a_plan_can_be_pasted_skipped_or_refused(predicted, planned, tmp_path, ttnn_python):
    script = tmp_path / "model.py"
    script.write_text(SCRIPT)
    plan = planned(script)
    fused = next(entry for entry in plan.ops if len(entry.edits) > 1)
    assert fused.replaces[:2] == ["ttnn.matmul(y, up)", "ttnn.add(y, bias)"]
    assert re.search(r"bias=bias,  # changed\n", fused.code)

    (tmp_path / "edited.py").write_text(pasted(plan))
    assert predicted("edited.py") == pytest.approx(plan.planned_ns, rel=0.005)

    partial = plan.without(plan.ops.index(fused))
    applied_ns = predicted(script, "--plan", saved(partial, tmp_path))
    assert applied_ns == pytest.approx(partial.planned_ns, rel=0.02)

    file = saved(plan, tmp_path)
    file.write_text(re.sub(r"in0_block_w=\d+", "in0_block_w=7", file.read_text()))
    refused = refusal(ttnn_python, script, file)
    assert re.search(r"entry \d of the plan was refused at \S*model.py:\d+: .*in0_block_w", refused)


HELPERS = """\
import torch, ttnn
device = ttnn.open_device(device_id=0)
def load(*shape):
    return ttnn.allocate_tensor_on_device(
        ttnn.Shape(shape), ttnn.bfloat16, ttnn.TILE_LAYOUT, device, ttnn.DRAM_MEMORY_CONFIG
    )
def project(x, width):
    return x @ load(x.shape[-1], width)
def heads(x):
    return ttnn.permute(ttnn.reshape(project(x, 256), (1, 128, 4, 64)), (0, 2, 1, 3))
x = load(1, 128, 512)
y = ttnn.transformer.scaled_dot_product_attention(heads(x), heads(x), heads(x))
y = ttnn.silu(x) * ttnn.add(x, x)
y = project(y, 2048)
y = ttnn.relu(y)
ttnn.close_device(device)
"""


def test_code_says_where_it_must_not_be_pasted(cli, planned, tmp_path, ttnn_python):
    script = tmp_path / "model.py"
    script.write_text(HELPERS)
    plan = planned(script)
    wide = next(entry for entry in plan.ops if entry.label.endswith("[512x2048]"))
    comments = " ".join(line[2:] for line in wide.code.splitlines() if line.startswith("# "))
    assert wide.caller == "model.py:14"
    assert "model.py:8 also runs with other shapes" in comments
    assert "Keep only `y` of `ttnn.relu(y)` at model.py:15" in comments
    gate = next(entry for entry in plan.ops if "input_tensor_a_activations" in entry.code)
    assert "ttnn.silu" not in ast.unparse(ast.parse(gate.code))
    assert "edits a call within this argument" in gate.code
    assert [finding.kind for finding in plan.findings] == ["heads"]
    assert cli("plan", "graph.json").stdout.count(", at model.py:") == len(plan.ops)

    script.write_text(HELPERS.replace("ttnn.relu", "ttnn.gelu"))
    refused = refusal(ttnn_python, script, saved(plan, tmp_path))
    assert "model.py:15 is no longer `ttnn.relu(y)`; plan the script again" in refused


@pytest.mark.parametrize(
    "code",
    ["__import__('os')", "open('x', 'w')", "a0_0.device", "ttnn._ttnn", "(lambda: 1)()", "'text'"],
)
def test_a_plans_code_can_only_configure_ttnn(code):
    with pytest.raises(PlanError):
        evaluate(code, {"a0_0": object()})


@pytest.mark.parametrize(
    ("code", "keys", "texts"),
    [
        ("f(*(q, k), v)", "0 1 2", "q k v"),
        ("f(q, *caches, scale)", "0 1 2 3", "q caches[0] caches[1] scale"),
        ("f(x, bias=b, **more)", "0 bias dtype", "x b more['dtype']"),
        ("f(*some, *others)", "0 1", "argument_0 argument_1"),
    ],
)
def test_spread_arguments_are_shown_as_code_that_runs(code, keys, texts):
    site = dict.fromkeys(["key", "function", "source", "caller", "memory_key", "values"], "")
    document = site_document(site | {"code": code, "keys": keys.split()}, [], [])
    assert [one["text"] for one in document["arguments"]] == texts.split()
