import json
import statistics

import npe
import pytest
from helpers import only_op


def test_every_capture_is_analysed_without_flags(data, multicore):
    folders = [multicore, *sorted((data / "traces" / "single-core").iterdir())]
    analyses = [npe.analyze(folder) for folder in folders]
    ops = [op for analysis in analyses for op in analysis.ops]
    assert [error for analysis in analyses for error in analysis.errors] == []
    assert len(ops) == 47 + 12
    for op in ops:
        assert (op.waits, op.warnings) == ("barriers", [])
        assert op.dram_util_pct < 100
        assert max(part.util_pct for part in op.links + op.nius + op.dram_channels) <= 100
        assert op.simulated_cycles + op.kept_cycles == op.predicted_cycles


def test_figures_of_a_congested_capture(multicore):
    op = only_op(multicore / "DRAM_TO_8x4_BLOCK.json")
    assert (op.measured_cycles, op.transfer_bytes) == (16253, 1024 * 2048)
    assert op.dram_util_pct == pytest.approx(100 * 1024 * 2048 / (288 * 16253), abs=1e-3)
    assert op.congestion_impact_pct > 45
    assert op.bottleneck.kind == "link"


def with_longer_barriers(records, extra_cycles):
    shifts = {}
    for record in sorted(records, key=lambda record: record["timestamp"]):
        processor = (record["sx"], record["sy"], record["proc"])
        if record.get("type", "").endswith("BARRIER_END"):
            shifts[processor] = shifts.get(processor, 0) + extra_cycles
        yield record | {"timestamp": record["timestamp"] + shifts.get(processor, 0)}


@pytest.mark.parametrize(
    "name",
    [
        "wormhole-multicore/DRAM_TO_8x4_BLOCK.json",
        "wormhole-multicore/2x2_BLOCK_TO_8x8_BLOCK.json",
        "wormhole-multicore/DRAM_TO_1x1_BLOCK.json",
    ],
)
def test_recorded_barrier_waits_are_never_read(data, tmp_path, name):
    file = data / "traces" / name
    longer = tmp_path / "longer.json"
    longer.write_text(json.dumps(list(with_longer_barriers(json.loads(file.read_text()), 777))))
    before, after = only_op(file), only_op(longer)
    assert after.measured_cycles >= before.measured_cycles + 777
    assert after.predicted_cycles == before.predicted_cycles
    assert [p.predicted_end for p in after.processors] == [
        p.predicted_end for p in before.processors
    ]


def test_results_do_not_depend_on_jobs(multicore):
    assert npe.analyze(multicore, jobs=1).to_json() == npe.analyze(multicore, jobs=5).to_json()


def test_fast_stays_near_detailed(multicore):
    fast, detailed = (npe.analyze(multicore, model=model).ops for model in ("fast", "detailed"))
    gaps = [
        abs(a.predicted_cycles / b.predicted_cycles - 1)
        for a, b in zip(fast, detailed, strict=True)
    ]
    assert 0 < statistics.fmean(gaps) < 0.02


def test_tt_npe_example_workload(data):
    op = only_op(data / "workloads" / "example_wl.json")
    assert (op.measured_cycles, op.waits, op.transfer_count) == (450, "recorded", 3)
    # The multicast starts at cycle 145, and its 8192 bytes leave at under 32 a cycle.
    assert op.predicted_cycles >= op.transfers["end"].max() > 145 + 8192 / 32
