"""A run as one value: its calls and tensors, and the ops that stand on their own."""

import pickle

import npe
import pytest
from helpers import reader, save
from npe import Change, ops
from test_modelled_reports import row, write_report

ADD = "{'binary_op_type': 'BinaryOpType::ADD'}"


def call(number, name, inputs, output, **cells):
    """Each tensor is a height and a width."""
    made = row(number, name, **{"ATTRIBUTES": ADD if name == "BinaryNg" else "{}"} | cells)
    like = {key[8:]: value for key, value in made.items() if key.startswith("INPUT_0")}
    tensors = {"OUTPUT_0": output} | {f"INPUT_{i}": (*inputs, None, None)[i] for i in range(3)}
    for side, size in tensors.items():
        own = like | {"Y": size[0], "X": size[1]} if size else dict.fromkeys(like, "")
        made |= {f"{side}_{key}": value for key, value in own.items()}
    return made


def producers(run):
    return [[run.tensors[edge.tensor].producer for edge in one.inputs] for one in run.calls]


def test_residuals_and_forks_are_found_in_every_layer(tmp_path):
    x, weight = (64, 256), (256, 256)
    layer = [
        ("LayerNorm", [x]),
        *[("Matmul", [x, weight])] * 3,
        ("ScaledDotProductAttention", [x, x, x]),
        ("Matmul", [x, weight]),
        ("BinaryNg", [x, x]),
    ]
    rows = [call(1 + i, name, inputs, x) for i, (name, inputs) in enumerate(2 * layer)]
    run = npe.OpSet(write_report(tmp_path, rows))
    assert producers(run)[7:] == [
        [6],
        [7, None],
        [7, None],
        [7, None],
        [8, 9, 10],
        [11, None],
        [12, 6],
    ]
    assert run.tensors[run.calls[6].outputs[0]].users == [7, 13]
    assert run.calls[6].inputs[1] == run.calls[0].inputs[0] == npe.Edge(0, is_known=False)
    assert [(op.name, op.calls) for op in run.ops][1] == ("Matmul", [1, 2, 3, 5, 8, 9, 10, 12])


def test_a_real_encoders_layer(data):
    """Row 18 repeats the shapes of a cached program: it adds the mask to row 17's scores."""
    found = producers(npe.OpSet(data / "ops-reports" / "more" / "bh_64_clip_encoder_1.csv"))
    assert [inputs[0] for inputs in found[6:9]] == [5, 5, 5]
    assert found[9:21] == [
        [6],
        [9],
        [7],
        [8],
        [10],
        [11],
        [12],
        [14],
        [13, 16],
        [17, None],
        [18],
        [19, 15],
    ]
    assert (found[24], found[29], found[31]) == ([23, 4], [28, 26], [30, 24])


def test_equal_rows_whose_inputs_lie_on_other_cores_are_two_ops(tmp_path):
    def sharding(number, last):
        shards = f"ShardSpec(grid={{[(x=0;y=0) - {last}]}};shape={{32; 64}})"
        memory = f"MemoryConfig(memory_layout=HEIGHT_SHARDED;shard_spec={shards})"
        cells = {"ATTRIBUTES": f"{{'output_mem_config': '{memory}'}}", "CORE COUNT": 2}
        there = call(number, "InterleavedToSharded", [(64, 64)], (64, 64), **cells)
        back = call(number + 1, "ShardedToInterleaved", [(64, 64)], (64, 64), **{"CORE COUNT": 2})
        in_l1 = "DEV_0_L1_HEIGHT_SHARDED"
        return [there | {"OUTPUT_0_MEMORY": in_l1}, back | {"INPUT_0_MEMORY": in_l1}]

    rows = [*sharding(1, "(x=1;y=0)"), *sharding(3, "(x=0;y=1)"), *sharding(5, "(x=1;y=0)")]
    run = npe.OpSet(write_report(tmp_path, rows), names="ShardedTo*")
    assert [(one.calls, one.op.inputs[0][1].memory["grid"]) for one in run.ops] == [
        ([1, 5], [2, 1]),
        ([3], [1, 2]),
    ]


def test_a_chip_is_selected_by_its_own_rows(tmp_path):
    rows = [row(1), row(1, nanoseconds=24_000, **{"DEVICE ID": 1, "GLOBAL CALL COUNT": 1025})]
    (op,) = npe.analyze(write_report(tmp_path, rows), chips=[1]).ops
    assert (op.id, op.report_rows, op.measured_cycles) == (1025, [1], 24_000)


def test_a_task_for_another_machine_holds_only_its_own_op(tmp_path):
    sizes = []
    for count in (2, 200):
        report = write_report(tmp_path, [row(i, width=32 * i) for i in range(1, count)])
        task = pickle.dumps(npe.OpSet(report)._set.part([0], False))
        sizes.append(len(task))
    report.unlink()
    assert sizes[0] == sizes[1]
    assert [one.op.function for one in pickle.loads(task).ops()] == ["relu"]


def test_a_traced_run_has_its_reports_calls(tmp_path):
    save(tmp_path, reader())
    assert [(one.id, one.report_row) for one in npe.OpSet(tmp_path).calls] == [(1024, None)]
    write_report(tmp_path, [row(1), row(2)])
    run = npe.OpSet(tmp_path)
    assert (producers(run), [one.calls for one in run.ops]) == ([[None], [0]], [[0]])


@pytest.mark.parametrize(
    ("change", "tensors", "keywords"),
    [
        (Change(dtype="float32"), {"dtype": "float32"}, {"dtype": "float32"}),
        (Change(dtype="bfloat8_b", tensors=[0, "input_tensor_b"]), {"dtype": "bfloat8_b"}, {}),
        (Change(core_grid=(4, 4)), {}, {"core_grid": [4, 4]}),
        (Change(to_device="P150"), {}, {"device": "P150"}),
    ],
)
def test_a_change_chooses_the_open_defaults_again(change, tensors, keywords):
    op = ops.matmul([512, 1024], [1024, 512])
    operands = (ops.Tensor(shape, **tensors) for shape in ([512, 1024], [1024, 512]))
    wanted = ops.matmul(*operands, **keywords)
    assert op.changed(change) == wanted
    assert op.simulate(changes=[change]).predicted_cycles == wanted.estimate().cycles


def test_the_tuner_keeps_a_fidelity_that_was_left_open():
    ranking = ops.matmul([512, 512], [512, 512]).tune(tries=6)
    assert {one.op["fidelity"] for one in ranking} == {"HiFi2"}


def test_ttnns_last_resort_is_not_printed_as_a_reuse_config():
    batched = (ops.Tensor(shape, memory="l1") for shape in ([2, 4608, 32], [2, 32, 2304]))
    op = ops.matmul(*batched)
    assert op.to_dict()["config"]["kind"] == "multi_core"
    assert "\nprogram_config = None\n" in op.code


def test_ops_and_tensors_are_values():
    target = npe.Target("P150")
    first, second = (ops.relu([64, 64], device=one) for one in (target, "p150"))
    assert len({first, second, pickle.loads(pickle.dumps(first)), ops.relu([64, 64])}) == 2
    assert first.inputs == [("input_tensor", npe.TensorSpec([64, 64]))]
    assert len({ops.Tensor((64, 64)), *first.outputs, ops.Tensor([64, 64], memory="l1")}) == 2


def test_a_refusal_is_a_value_and_an_estimate_is_remembered():
    op = ops.relu([8192, 8192], device=npe.Target())
    assert "bytes of a core's L1" in op.estimate(Change(memory="l1")).refusal
    with pytest.raises(npe.InputError, match="no transfers to change"):
        op.estimate(Change(swap_noc=True))

    def reports_of(one):
        reports = []
        estimate = one._value.estimate([], "detailed", reports.append)
        return estimate, len(reports)

    small = [ops.relu([1024, 1024], device=op.target) for _ in range(2)]
    (first, while_simulating), (again, while_recalling) = map(reports_of, small)
    assert (first, while_recalling) == (again, 0)
    assert while_simulating > 0
    assert first.range_ns[0] < first.time_ns == first.cycles < first.range_ns[1]


def test_an_op_in_place_takes_no_more_l1():
    a = ops.Tensor([256, 256], memory="l1")
    apart, in_place = (ops.add(a, [256, 256], **keys) for keys in ({}, {"output_tensor": a}))
    # Each of the 64 cores holds one of the output's 64 tiles.
    assert apart.estimate().l1_bytes - in_place.estimate().l1_bytes == 2048
    assert ops.Op(in_place.to_dict()).to_dict()["output"] == {"input": 0}


def test_shards_on_any_core_ranges():
    memory = {"layout": "height", "core_ranges": [[2, 1, 3, 1], [5, 4, 5, 4]]}
    op = ops.interleaved_to_sharded([96, 64], memory)
    device = npe.Device("N150")
    cores = {(device.columns[x], device.rows[y]) for x, y in ((2, 1), (3, 1), (5, 4))}
    assert {(one.x, one.y) for one in op.simulate().processors} == cores
    assert "ttnn.CoreRange(ttnn.CoreCoord(5, 4), ttnn.CoreCoord(5, 4))" in op.code
    with pytest.raises(npe.InputError, match=r"core \(3,1\) is in two core ranges"):
        ops.relu(
            ops.Tensor([96, 64], memory=memory | {"core_ranges": [[2, 1, 3, 1], [3, 0, 3, 2]]})
        )


def test_a_program_by_hand_is_sampled_too():
    program = npe.Program("N150")
    pages, queue = program.buffer("pages", 2048), program.queue("queue", 2)
    with program.kernel((0, 0)).repeat(500) as rows, rows.repeat(500) as kernel:
        kernel.reserve(queue).read(pages).read_barrier().push(queue)
    with program.kernel((0, 0), "BRISC").repeat(500) as rows, rows.repeat(500) as kernel:
        kernel.wait_front(queue).compute(200).pop(queue)
    frozen = program.freeze()
    whole = npe.simulate(frozen, keep_details=False).predicted_cycles
    assert frozen.extrapolated_cycles() == pytest.approx(whole, rel=0.005)
