// L1 and DRAM over the run's time, by tensor, with the peaks and what holds them.

// That of the chosen chip, or else of the chip whose L1 is fullest.
function shownMemory(run, memory) {
  const lanes = run.timeline.lanes.slice(-memory.lanes.length);
  const all = memoryStacks(memory, lanes);
  return (
    all.find((one) => one.lane === shownLane(run)) ??
    all.reduce((best, one) => (one.l1.peakBytes > best.l1.peakBytes ? one : best))
  );
}

const memoryStacks = remembered((memory, lanes) =>
  memory.lanes.map(({ l1, dram }, i) => ({
    lane: lanes[i],
    l1: stackOf(l1, callCount(lanes[i])),
    dram: stackOf(dram, callCount(lanes[i])),
  })),
);

const tensorWords = ({ name, label }) => (name ? `${name}: ${label}` : label);

function holdersTable(id, run, memory, stack, call) {
  const rows = holdersAt(stack, call).map((one) => ({ ...one, ...memory.holders[one.holder] }));
  const kindOf = (op) => allOps(run)[op]?.kind;
  const history = (row) =>
    present([
      (row.made_by != null || row.source) &&
        present([
          "made",
          row.made_by != null && `by ${kindOf(row.made_by)}`,
          row.source && `at ${shortSource(row.source)}`,
        ]).join(" "),
      row.read_by != null && `first read by ${kindOf(row.read_by)}`,
    ]).join(", ");
  return table(
    id,
    [
      [
        "Tensor",
        tensorWords,
        null,
        (row) => [
          colourKey(stack.colours.get(row.holder), tensorWords(row)),
          html("small", { title: history(row) }, history(row)),
        ],
      ],
      ["Count", (row) => row.count, 0],
      ["Bytes", (row) => row.bytes, 0],
    ],
    rows,
    {
      sortBy: "-Bytes",
      canPick: (row) => (row.made_by ?? row.read_by) != null,
      onPick: (row) => openOp(allOps(run)[row.made_by ?? row.read_by]),
    },
  );
}

function heldView(kind, run, memory, shown, chosenCall) {
  const stack = shown[kind];
  const name = kind.toUpperCase();
  if (!stack.peakBytes)
    return html("p", { id: `${kind}-held`, class: "verdict" }, `No tensor is in ${name}.`);
  const call = chosenCall ?? stack.peakCall;
  const bytes = stack.totals[call];
  const share =
    kind === "l1"
      ? ` of a core (${percent((100 * bytes) / memory.l1_bytes)})`
      : ` (${bytesText(bytes)})`;
  return html(
    "div",
    {},
    html(
      "p",
      { id: `${kind}-held` },
      html(
        "b",
        {},
        `${chosenCall == null ? "Peak " : ""}${name}: tensors hold ${number(bytes)} bytes${share}`,
      ),
      !memory.is_known && ", as inferred,",
      ` at ${callWords(run, shown.lane, call)}.`,
    ),
    bytes > 0 && holdersTable(kind, run, memory, stack, call),
  );
}

function heldCall(shown) {
  const [call] = stateNumbers("held");
  return call < callCount(shown.lane) ? call : null;
}

function memoryDrawing(run, memory) {
  const shown = shownMemory(run, memory);
  const own = (kind, name, limitBytes) =>
    shown[kind].peakBytes > 0 &&
    stackLane(run, shown.lane, shown[kind], {
      name,
      limitBytes,
      marked: heldCall(shown) ?? shown[kind].peakCall,
      holderWords: (holder) => tensorWords(memory.holders[holder]),
      pick: (held) => go({ held }),
    });
  return html(
    "div",
    { class: "lanes" },
    timeAxis(shownSpan(runScale(run)), "µs", 1000),
    own("l1", "L1", memory.l1_bytes),
    own("dram", "DRAM", Infinity),
  );
}

function heldTensors(run, memory) {
  const shown = shownMemory(run, memory);
  const call = heldCall(shown);
  const step = (text, by) =>
    button(
      text,
      () =>
        go(
          { held: clamp((call ?? shown.l1.peakCall) + by, 0, callCount(shown.lane) - 1) },
          { isSmallStep: true },
        ),
      { id: `held-${by}` },
    );
  return [
    controls(
      html(
        "span",
        { class: "buttons" },
        step("Call before", -1),
        step("Next call", 1),
        button("Peaks", () => go({ held: null }), { id: "held-peaks", disabled: call == null }),
      ),
      runChips(run).length > 1 &&
        html(
          "output",
          {},
          `On ${shown.lane.name}` + (shown.lane === shownLane(run) ? "" : ", whose L1 is fullest"),
        ),
    ),
    html(
      "div",
      { class: shown.l1.peakBytes > 0 && shown.dram.peakBytes > 0 && "beside" },
      ["l1", "dram"].map((kind) => heldView(kind, run, memory, shown, call)),
    ),
  ];
}

function runMemoryPanel(run, request) {
  const memory = request.value;
  if (!memory) return widePanel("run-memory", "Memory", null, notice(request, "Memory"));
  return (
    memory.lanes.length > 0 &&
    widePanel(
      "run-memory",
      "Memory",
      (memory.is_known
        ? "Each tensor from when ttnn allocates it until it is freed. "
        : "A report names no tensors, so they are inferred, and each counts only " +
          "from its first use to its last, so weights that wait in DRAM are left out. ") +
        (run.flags ? "They are as the run had them, before the change. " : "") +
        "Circular buffers come on top. A click lists what is held at that call.",
      slot("memory-drawing"),
      slot("memory-held"),
    )
  );
}

function renderRunMemory(run, request) {
  show("memory-slot", [request, request?.status], () => request && runMemoryPanel(run, request));
  show("memory-drawing", [...axisInputs(), state.held], () => memoryDrawing(run, request.value));
  show("memory-held", [state.chip, state.held, orderOf("l1"), orderOf("dram")], () =>
    heldTensors(run, request.value),
  );
}
