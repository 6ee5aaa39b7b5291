"""Writes small valid inputs for each reader, and a dictionary of their words, to a folder."""

import json
import re
import sys
import tempfile
from pathlib import Path

import npe
from npe import ops
from npe._values.devices import describe

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
from helpers import barrier, call, multicast, reader, zone
from test_modelled_reports import row, write_report


def small_program():
    program = npe.Program("T3K")
    pages, queue = program.buffer("pages", 512), program.queue("queue", 2)
    with program.kernel((0, 0)).repeat(3) as kernel, kernel.zone("load"):
        kernel.reserve(queue).read(pages).read_barrier().push(queue).compute(400)
    with program.kernel((0, 0), "BRISC").repeat(3) as kernel:
        kernel.wait_front(queue).multicast((0, 1), (1, 1), 64, signal="go").flush().pop(queue)
    program.kernel((1, 1)).wait("go", 3).send(5, npe.Bank(1), 96).signal("done", (0, 0))
    return program


def small_ops():
    plain, sharded = ops.Tensor([64, 128]), ops.Tensor([64, 128], memory="height")
    rows = ops.Tensor([64, 128], layout="row_major")
    yield from (ops.matmul(one, [128, 64], core_grid=[2, 2]) for one in (plain, [2, 64, 128]))
    yield from (ops.add(plain, [1, 128]), ops.gelu(sharded), ops.typecast(plain, "bfloat8_b"))
    yield from (ops.tilize(rows), ops.untilize(plain), ops.transpose(plain, 0, 1))
    yield from (ops.slice(plain, [0, 0], [32, 64]), ops.concat([plain, plain], 0))
    yield ops.layer_norm(ops.Tensor([64, 128], memory="block"))
    yield from (ops.softmax(plain, -1), ops.reshard(sharded, "width"))
    yield from (ops.interleaved_to_sharded(plain, "block"), ops.sharded_to_interleaved(sharded))
    yield ops.all_gather(plain, 1, device="T3K")
    ranges = {"layout": "height", "core_ranges": [[1, 1, 1, 1], [3, 0, 3, 0]]}
    yield ops.relu(ops.Tensor([64, 64], memory=ranges))
    yield ops.embedding(ops.Tensor([1, 32], "uint32", "row_major"), rows, layout="tile")


def tables(folder):
    """The seeds that are no JSON. The log's trace goes into `folder`."""
    ops.matmul([64, 64], [64, 64]).freeze().save_trace(folder, dialect="current")
    next(folder.glob("noc_trace*")).replace(folder / "trace.json")
    yield "log", (folder / "profile_log_device.csv").read_text()
    yield from (
        ("matrix", text) for text in (",0,1\n0,0,2.5\n1,1,0\n", "# a\n0;1,5\n2;\n", "1 2\n3 4")
    )
    shard = (
        "MemoryConfig(memory_layout=HEIGHT_SHARDED;shard_spec=ShardSpec("
        "grid={[(x=0;y=0) - (x=1;y=0)]};shape={32; 64};orientation=ROW_MAJOR))"
    )
    config = (
        "MatmulMultiCoreReuseMultiCastProgramConfig(compute_with_storage_grid_size=(x=2;y=2);"
        "in0_block_w=1;out_subblock_h=1;out_subblock_w=1;per_core_M=1;per_core_N=1;transpose_mcast=0)"
    )
    for name, attributes in {
        "Matmul": {"program_config": config, "transpose_a": "false"},
        "BinaryNg": {"binary_op_type": "BinaryOpType::ADD", "worker_grid": "(x=0;y=0) (x=7;y=7)"},
        "Unary": {"op_chain": "UnaryOpType::GELU", "compute_kernel_config": "(math_fidelity=LoFi)"},
        "InterleavedToSharded": {"output_mem_config": shard},
        "Transpose": {"dim": "HC"},
        "Permute": {"dims": "{0; 1; 3; 2}"},
        "Slice": {"slice_start": "[0; 0; 0; 0]", "step": "[1]"},
        "LayerNorm": {"norm_type": "RMSNORM"},
        "AllGather": {"num_links": "1", "topology": "Ring"},
    }.items():
        yield "printed", str(attributes)
        for memory in ("DEV_0_DRAM_INTERLEAVED", "DEV_0_L1_HEIGHT_SHARDED"):
            cells = row(1, name, width=64, ATTRIBUTES=str(attributes).replace("', '", "'; '"))
            cells = {key: memory if "MEMORY" in key else value for key, value in cells.items()}
            cells |= {"INPUT_0_Y": 64, "OUTPUT_0_Y": 64, "CORE COUNT": 2}
            if name in ("Matmul", "BinaryNg"):
                cells |= {k.replace("_0", "_1"): v for k, v in cells.items() if "INPUT" in k}
            yield "report", write_report(folder, [cells]).read_text()


def seeds(scratch):
    yield from (("op", op.to_dict()) for op in small_ops())
    small_program().save(scratch / "program.json")
    small_program().save_trace(scratch)
    saved = json.loads(next(scratch.glob("noc_trace_dev0*")).read_text())
    short = [
        {k: v for k, v in one.items() if k not in ("op_name", "run_host_id", "vc")} for one in saved
    ]
    kinds = [
        *("READ_SET_STATE", "READ_SET_TRID", "READ_WITH_STATE_AND_TRID", "READ_BARRIER_WITH_TRID"),
        *(
            "WRITE_SET_STATE",
            "WRITE_WITH_STATE",
            "WRITE_FLUSH_WITH_TRID",
            "SEMAPHORE_SET",
            "FULL_BARRIER",
        ),
    ]
    line = {
        "fabric_send": {
            "eth_chan": 0,
            "start_distance": 1,
            "range": 2,
            "fabric_mux": {"x": 3, "y": 1, "noc": "NOC_1"},
        }
    }
    targets = [{"dx": 0, "dy": 1, "noc": "NOC_1", "num_bytes": 32}] * 2
    transfer = {
        "packet_size": 64,
        "num_packets": 2,
        "src_x": 1,
        "src_y": 1,
        "noc_type": "NOC_0",
        "phase_cycle_offset": 5,
    }
    area = {
        "mcast_start_x": 2,
        "mcast_start_y": 2,
        "mcast_end_x": 3,
        "mcast_end_y": 3,
        "injection_rate": 20.5,
    }
    device = {"format": "npe-device", "version": 1, "extends": "N150"}
    whole = json.loads(describe("N300").config)
    yield "trace", reader()
    yield "trace", [one | {"run_id": 0} for one in reader()]
    yield "trace", short
    yield (
        "trace",
        [one for one in short if not re.search("BARRIER|SEMAPHORE|FLUSH", one.get("type", ""))],
    )
    yield "trace", [call(100 * i, kind, (2, 2), 64) for i, kind in enumerate(kinds)]
    yield "trace", [*zone("a", 0, 900), multicast(5, (2, 2), (3, 3)), *barrier(60, 500, "WRITE")]
    yield (
        "trace",
        [call(0, "FABRIC_UNICAST_SCATTER_WRITE", size=64, dst=targets, **line), *reader(chip=1)],
    )
    yield "program", json.loads((scratch / "program.json").read_text())
    yield (
        "program",
        {"phases": [{"transfers": [transfer | {"dst_x": 2, "dst_y": 3}, transfer | area]}]},
    )
    yield "topology", json.loads((scratch / "topology.json").read_text())
    yield (
        "config",
        whole | {"constants": {name: entry["value"] for name, entry in whole["constants"].items()}},
    )
    yield (
        "config",
        device | {"topology": "mesh", "constants": {"hop_cycles": 1, "vc_buffer_flits": 2}},
    )
    yield (
        "config",
        device
        | {
            "floor_plan": ["DT", "TT"],
            "dram_channels": [{"controller": 0, "tiles": [[0, 0]]}],
            "ethernet_channels": [],
            "harvested_rows": [],
        },
    )


if __name__ == "__main__":
    folder, words = Path(sys.argv[1]), set()
    with tempfile.TemporaryDirectory() as scratch:
        documents = [
            (name, json.dumps(document, separators=(",", ":")))
            for name, document in seeds(Path(scratch))
        ]
    for index, (name, text) in enumerate([*documents, *tables(folder / "run")]):
        (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / name / f"seed-{index}").write_text(text)
        words |= set(re.findall(r"[A-Za-z]\w+", text))
    extremes = [
        "-1",
        "0.0",
        "1e308",
        "32767",
        "2147483647",
        "4294967295",
        "1152921504606846976",
        "null",
    ]
    (folder / "words").write_text("".join(f'"{word}"\n' for word in sorted(words) + extremes))
