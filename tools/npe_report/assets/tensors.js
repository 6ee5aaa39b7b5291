// The tensors, the config and the ttnn code of an op that has a model.

function memoryText({ buffer, layout, grid, core_ranges: ranges, shard_shape: shard } = {}) {
  const place = `${buffer?.toUpperCase() ?? "L1"}, ${layout ?? "interleaved"}`;
  const cores =
    grid?.join(" × ") ??
    (ranges && sum(ranges, ([x0, y0, x1, y1]) => (x1 - x0 + 1) * (y1 - y0 + 1)));
  return (
    place +
    (cores ? ` shards on ${cores} ${buffer === "dram" ? "banks" : "cores"}` : "") +
    (shard ? `, each ${shard.join(" × ")}` : "")
  );
}

function opCode({ code: { now, before }, flags }) {
  if (!flags || !before) {
    return html(
      "details",
      {},
      html("summary", {}, "ttnn code"),
      codeBeside(codeBlock("new", "As it is", now)),
    );
  }
  if (now === before) {
    return [
      hint(
        "No argument of ttnn below makes this change. It is to the op's kernels, its " +
          "device, or the type of a tensor that it reads.",
      ),
      codeBeside(codeBlock("new", "As it is", now)),
    ];
  }
  return codeBeside(
    codeBlock("old", "Before", before, differingLines(before, now)),
    codeBlock("new", "With the change", now, differingLines(now, before)),
  );
}

function tensorsPanel(op) {
  const { call, result } = op;
  const outputs = call.outputs ?? [call.output];
  const tensors = [
    ...call.inputs.map((tensor, i) => ({ ...tensor, name: `input ${i}` })),
    ...outputs.map((tensor, i) => ({
      ...tensor,
      name: outputs.length > 1 ? `output ${i}` : "output",
    })),
  ];
  const config = configText(call);
  return widePanel(
    "tensors",
    `Tensors and code of ttnn.${call.op}`,
    null,
    table(
      "tensors",
      [
        ["Tensor", (tensor) => tensor.name],
        ["Shape", (tensor) => tensor.shape?.join(" × ")],
        ["Data type", (tensor) => tensor.dtype],
        ["Layout", (tensor) => tensor.layout],
        ["Memory", (tensor) => tensor.memory && memoryText(tensor.memory)],
      ],
      tensors,
    ),
    config && html("p", {}, "Config: ", html("code", { id: "config" }, config)),
    figures([
      call.fidelity && ["Fidelity", call.fidelity],
      result.l1_bytes != null && ["L1 per core", bytesText(result.l1_bytes)],
      result.tflops > 0 && ["TFLOP/s, predicted", number(result.tflops, 1)],
    ]),
    opCode(op),
  );
}
