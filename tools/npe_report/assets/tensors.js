// The tensors and the config of an op that has a model.

function memoryText({ buffer, layout, grid, shard_shape: shard } = {}) {
  const place = `${buffer?.toUpperCase() ?? "L1"}, ${layout ?? "interleaved"}`;
  return place + (grid ? ` shards on ${grid.join(" × ")} cores` : "") +
    (shard ? `, each ${shard.join(" × ")}` : "");
}

function tensorsPanel({ call, result }) {
  const tensors = [
    ...call.inputs.map((tensor, i) => ({ ...tensor, name: `input ${i}` })),
    { ...call.output, name: "output" },
  ];
  const config = Object.entries(call.config ?? {}).map(([key, value]) =>
    `${key}=${[value].flat().join("×")}`);
  return widePanel("tensors", `Tensors of ttnn.${call.op}`, null,
    table("tensors", [
      ["Tensor", (tensor) => tensor.name],
      ["Shape", (tensor) => tensor.shape?.join(" × ")],
      ["Data type", (tensor) => tensor.dtype],
      ["Layout", (tensor) => tensor.layout],
      ["Memory", (tensor) => tensor.memory && memoryText(tensor.memory)],
    ], tensors),
    config.length > 0 && html("p", {}, "Config: ", html("code", {}, config.join(" "))),
    figures([
      call.fidelity && ["Fidelity", call.fidelity],
      result.l1_bytes != null && ["L1 per core", bytesText(result.l1_bytes)],
      result.tflops > 0 && ["TFLOP/s", number(result.tflops, 1)],
    ]));
}
