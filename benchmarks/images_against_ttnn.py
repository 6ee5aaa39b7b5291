"""Compares random calls of conv2d, pooling, upsample and group_norm with ttnn on a mock device.

Both must refuse a call, or launch the same device ops with the same shards and blocks.
"""

import argparse
import json
import random
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import npe
from npe._capture.mock import mock_environment

Call = dict[str, Any]
RUNNER = Path(__file__).with_name("image_calls.py")
_FUNCTIONS = {
    **{"conv2d": "prim_conv2d", "pool2d": "prim_pool2d", "matmul": "linear", "binary_ng": "add"},
    **{"unary": "identity", "reshape_view": "reshape", "fill_pad": "fill_implicit_tile_padding"},
    "untilize_codegen": "untilize",
}
_SHARDINGS = ("height", "block", "width")


def _sometimes(draw: random.Random, share: float, **choices: list[Any]) -> dict[str, Any]:
    return {name: draw.choice(values) for name, values in choices.items() if draw.random() < share}


def _image(draw: random.Random, shape: list[int], is_flat: bool = True) -> dict[str, Any]:
    sticks, channels = shape[0] * shape[1] * shape[2], shape[3]
    layout = draw.choice(["tile", "row_major"])
    memory: Any = draw.choice(["dram", "dram", "l1", "height", "block"])
    if memory in ("height", "block"):
        across = 1 if memory == "height" else max(1, min(4, channels // 32))
        step = 32 if layout == "tile" else 8
        width = -(-channels // (across * step)) * step
        height = -(-sticks // (32 * (8 if memory == "block" else 64))) * 32
        down = -(-sticks // height)
        ranges = [[0, 0, -(-channels // width) - 1, down - 1]]
        if memory == "height":
            ranges = [[0, 0, 7, down // 8 - 1]] * (down >= 8)
            ranges += [[0, down // 8, down % 8 - 1, down // 8]] * (down % 8 > 0)
        memory = {"layout": memory, "core_ranges": ranges, "shard_shape": [height, width]}
    dtype = "bfloat8_b" if layout == "tile" and draw.random() < 0.2 else "bfloat16"
    shape = [1, 1, sticks, channels] if is_flat else shape
    return {"shape": shape, "dtype": dtype, "layout": layout, "memory": memory}


def _slices(draw: random.Random) -> list[dict[str, Any]]:
    sliced = [{"slice_type": kind, "num_slices": 2} for kind in ("dram_height", "dram_width")]
    return [{"slice_type": "l1_full"}, *sliced]


def random_conv(draw: random.Random) -> Call:
    batch, side = draw.choice([1, 1, 2, 8]), draw.choice([7, 14, 20, 32, 56, 64, 128])
    inner = draw.choice([3, 16, 32, 64, 96, 128, 256] if side > 20 else [64, 160, 256, 512])
    outer, kernel = draw.choice([16, 32, 64, 160, 256]), draw.choice([1, 3, 3, 3, 5])
    image = _image(draw, [batch, side, side, inner])
    config = _sometimes(draw, 0.5, shard_layout=[*_SHARDINGS], weights_dtype=["bfloat8_b"])
    flags = "deallocate_activation enable_act_double_buffer enable_weights_double_buffer "
    flags += "full_inner_dim transpose_shards reshard_if_not_optimal"
    config |= _sometimes(draw, 0.15, **{name: [True] for name in flags.split()})
    config |= _sometimes(
        draw, 0.15, act_block_h_override=[32, 64], output_layout=["row_major"], activation=["relu"]
    )
    on_host = {"dtype": "bfloat16", "layout": "row_major"}
    tensors = {
        "input_tensor": image,
        "weight_tensor": {"shape": [outer, inner, kernel, kernel], **on_host},
        **_sometimes(draw, 0.5, bias_tensor=[{"shape": [1, 1, 1, outer], **on_host}]),
    }
    keywords = {
        **{"in_channels": inner, "out_channels": outer, "batch_size": batch},
        **{"input_height": side, "input_width": side, "kernel_size": [kernel] * 2},
        **{"stride": [draw.choice([1, 1, 2])] * 2, "padding": [kernel // 2] * 2},
        **_sometimes(draw, 0.15, dtype=["bfloat8_b"], memory_config=["dram", "l1"]),
        **_sometimes(draw, 0.5 * (image["memory"] == "dram"), slice_config=_slices(draw)),
    }
    return {
        "function": "conv2d",
        "tensors": tensors,
        "keywords": keywords | {"conv_config": config},
    }


def random_patches(draw: random.Random) -> Call:
    """A convolution whose windows do not overlap, which ttnn may fold."""
    call = random_conv(draw)
    side, padding = draw.choice([2, 2, 4, 8]), draw.choice([0, 0, 0, 1])
    call["tensors"]["weight_tensor"]["shape"][2:] = [side] * 2
    call["keywords"] |= {"kernel_size": [side] * 2, "stride": [side] * 2, "padding": [padding] * 2}
    return call


def random_pool(draw: random.Random) -> Call:
    batch, side = draw.choice([1, 2, 8]), draw.choice([14, 20, 32, 64, 128])
    channels, kernel = draw.choice([16, 32, 64, 96, 320]), draw.choice([2, 3, 5, 7])
    image = _image(draw, [batch, side, side, channels])
    function = draw.choice(["max_pool2d", "avg_pool2d"])
    keywords = {
        **{"batch_size": batch, "input_h": side, "input_w": side, "channels": channels},
        **{"kernel_size": [kernel] * 2, "stride": [draw.choice([1, 2])] * 2},
        "padding": [draw.choice([0, kernel // 2])] * 2,
        **({"dilation": [1, 1]} if function == "max_pool2d" else {}),
        **_sometimes(draw, 0.2, ceil_mode=[True], deallocate_input=[True], output_layout=["tile"]),
        **_sometimes(draw, 0.3, applied_shard_scheme=[*_SHARDINGS]),
        **_sometimes(draw, 0.3 * (image["memory"] == "dram"), dram_slice_config=_slices(draw)),
    }
    return {"function": function, "tensors": {"input_tensor": image}, "keywords": keywords}


def random_upsample(draw: random.Random) -> Call:
    shape = [draw.choice([1, 2]), draw.choice([8, 20]), 32, draw.choice([16, 64, 128])]
    keywords = {"scale_factor": draw.choice([2, 3, 1.5])}
    return {
        "function": "upsample",
        "tensors": {"input_tensor": _image(draw, shape, is_flat=False)},
        "keywords": keywords | _sometimes(draw, 0.3, mode=["bilinear"]),
    }


def random_group_norm(draw: random.Random) -> Call:
    shape = [draw.choice([1, 1, 2]), 1, draw.choice([256, 1024, 2048]), draw.choice([64, 128, 320])]
    image = _image(draw, shape, is_flat=False)
    is_sharded = not isinstance(image["memory"], str)
    keywords = {
        "num_groups": draw.choice([4, 16, 32]),
        "inplace": draw.random() < (0.5 if is_sharded else 0.1),
        **({"memory_config": image["memory"]} if is_sharded else {}),
        **_sometimes(draw, 0 if is_sharded else 0.5, core_grid=[[4, 4], [8, 8], [2, 3]]),
        **_sometimes(draw, 0.2, num_out_blocks=[2]),
    }
    return {"function": "group_norm", "tensors": {"input_tensor": image}, "keywords": keywords}


MAKERS = {
    "conv2d": random_conv,
    "patches": random_patches,
    "pool": random_pool,
    "upsample": random_upsample,
    "group_norm": random_group_norm,
}


def _function_of(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", re.sub(r"(Device)?Operation$", "", name)).lower()
    return _FUNCTIONS.get(words, words)


def theirs_of(printed: str) -> list[dict[str, Any]]:
    """From what the runner printed."""
    outcomes = [json.loads(line) for line in re.findall(r"^outcome: (.*)$", printed, re.MULTILINE)]
    for outcome in outcomes:
        for op in outcome.get("ops", []):
            op["name"] = _function_of(op["name"])
    return outcomes


def op_of(call: Call, **keywords: Any) -> Any:
    tensors = {
        name: npe.ops.Tensor(
            spec["shape"], spec["dtype"], spec["layout"], spec.get("memory", "dram")
        )
        for name, spec in call["tensors"].items()
    }
    return getattr(npe.ops, call["function"])(**tensors, **call["keywords"], **keywords)


def ours_of(call: Call, system: str) -> dict[str, Any]:
    try:
        op = op_of(call, device=system)
        op.freeze()
    except npe.InputError as error:
        return {"refusal": str(error)}
    memory = op.outputs[0].memory
    ranges = memory.get("core_ranges") or [[1, 1, *memory.get("grid", [0, 0])]]
    cores = sum((x1 - x0 + 1) * (y1 - y0 + 1) for x0, y0, x1, y1 in ranges)
    return {
        "ops": [
            {
                "name": part.function,
                "shards": part.inputs[0][1].memory.get("shard_shape"),
                "blocks": [*part.to_dict().get("block_config", {}).values()] or None,
            }
            for part in op.device_ops
        ],
        "shape": list(op.outputs[0].shape),
        "shards": [*memory["shard_shape"], cores] if "shard_shape" in memory else None,
    }


def verdict(ours: dict[str, Any], theirs: dict[str, Any]) -> str:
    if "refusal" in theirs:
        return "both refuse" if "refusal" in ours else "only ttnn refuses"
    if "refusal" in ours:
        return "no model" if "no model" in ours["refusal"] else "only libnpe refuses"
    return "equal" if ours == theirs else "different"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="one that has ttnn")
    parser.add_argument("kind", choices=MAKERS)
    parser.add_argument("--system", default="N150")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", type=int, default=5, help="how many disagreements to print")
    arguments = parser.parse_args()
    draw = random.Random(arguments.seed)
    calls = [MAKERS[arguments.kind](draw) for _ in range(arguments.count)]
    theirs: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory() as folder:
        while len(theirs) < len(calls):
            done = subprocess.run(
                [arguments.python, RUNNER.resolve()],
                input=json.dumps(calls[len(theirs) :]),
                env=mock_environment(Path(tempfile.mkdtemp(dir=folder)), arguments.system),
                capture_output=True,
                text=True,
                check=False,
            )
            theirs += theirs_of(done.stdout)
            theirs += [{"refusal": f"ttnn crashed: {done.stderr[-300:]}"}] * (done.returncode != 0)
    verdicts = []
    for call, outcome in zip(calls, theirs, strict=False):
        ours = ours_of(call, arguments.system)
        verdicts.append(verdict(ours, outcome))
        is_new = sum(one not in ("equal", "both refuse") for one in verdicts) <= arguments.show
        if is_new and verdicts[-1] not in ("equal", "both refuse"):
            print(f"{verdicts[-1]}: {call}\n  libnpe: {ours}\n  ttnn: {outcome}")
    print(", ".join(f"{verdicts.count(one)} {one}" for one in sorted(set(verdicts))))


if __name__ == "__main__":
    main()
