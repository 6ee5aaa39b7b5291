// The run's ops, ranked as in the command's table: one by one, or by kind.

const isByKind = (run) => (state.group ?? (run.is_modelled ? "op" : "kind")) === "kind";

// With the calls and the figures of the chosen chip. The command lists no row that lacks a trace.
function listedOps(run) {
  const chip = chosenChip(run);
  if (chip == null) return allOps(run).filter((op) => op.calls > 0);
  const { op, visible, time_ns: timeNs } = shownLane(run).calls;
  const ops = groupBy([...op.keys()], (call) => op[call]).map((calls) => ({
    ...figuresOnChip(allOps(run)[op[calls[0]]], chip),
    calls: calls.length,
    weight: sum(calls, (call) => visible[call]),
    time_us: isUntimed(allOps(run)[op[calls[0]]])
      ? 0
      : sum(calls, (call) => visible[call] * timeNs[call]) / 1000,
  }));
  return ops.filter((one) => one.file || run.is_modelled);
}

function opsPanel(run) {
  const filter = html("input", {
    id: "filter",
    type: "search",
    placeholder: "e.g. Matmul*",
    oninput: () => go({ filter: filter.value }, { isSmallStep: true }),
  });
  return widePanel(
    "ops",
    "Ops",
    `Times are ${run.basis}, of all calls as far as the run waits for them, ` +
      "and DRAM and math are over those times. Lost is what congestion adds to the simulated " +
      "time. A row opens the op that takes most of its time.",
    controls(
      html("label", {}, "Op ", filter),
      chooser(
        "A row for each",
        "group",
        [
          ["op", "op"],
          ["kind", "kind of op"],
        ],
        (group) => go({ group }),
      ),
    ),
    slot("ops-list"),
  );
}

// The plan gives one gain for equal ops, which they share by their times.
function gainsUsByFile(run, plan) {
  const timeOf = (file) => opOfFile(run).get(file)?.time_us ?? 0;
  const gainsUs = new Map();
  for (const { files, gain_ns: gainNs } of plan.ops) {
    const groupUs = sum(files, timeOf) || 1;
    for (const file of files) {
      gainsUs.set(file, (gainsUs.get(file) ?? 0) + (gainNs / 1000) * (timeOf(file) / groupUs));
    }
  }
  return gainsUs;
}

function gainsHint(plan) {
  const isComplete = plan.searched >= plan.groups && !plan.not_understood;
  return hint(
    "To gain is the plan's",
    plan.is_traced && ", for a run without the profiler",
    ", and the ops of one entry share it by their times. ",
    "A dash means that the plan has no entry for the op",
    !isComplete && ", or did not search it",
    ".",
    plan.searched < plan.groups &&
      ` It searched the ${number(plan.searched)} longest of ${number(plan.groups)} ` +
        `groups of equal ops.`,
  );
}

function opColumns(run, totalUs, gainsUs) {
  const isMeasured = run.basis === "measured";
  const total = (valueOf) => (ops) => {
    const known = ops.filter((op) => valueOf(op) != null);
    return known.length ? sum(known, valueOf) : null;
  };
  const mean = (key) => (ops) => {
    const known = ops.filter((op) => op[key] != null);
    const weightOf = (op) => (timeUs(known) ? op.time_us / timeUs(known) : 1 / known.length);
    return known.length ? sum(known, (op) => op[key] * weightOf(op)) : null;
  };
  const ifTimed = (valueOf) => (ops) =>
    ops.some((op) => op.file || op.time_us) ? valueOf(ops) : null;
  const nameOf = ([op]) => (isByKind(run) ? op.kind : run.is_modelled ? op.title : op.label);
  const withTensors = (ops) => [
    nameOf(ops),
    !isByKind(run) && ops[0].tensors && html("small", { title: ops[0].tensors }, ops[0].tensors),
  ];
  const predictedUs = (op) =>
    op.file && !op.by_chip[chosenChip(run)]
      ? (op.weight * op.predicted_cycles) / op.system.clock_ghz / 1000
      : null;
  return [
    ["Op", nameOf, null, withTensors],
    ["Count", total((op) => op.calls), 0],
    ["Total (µs)", ifTimed(timeUs), 2],
    ["Mean (µs)", ifTimed((ops) => timeUs(ops) / sum(ops, (op) => op.calls)), 2],
    ["Share (%)", ifTimed((ops) => (100 * timeUs(ops)) / totalUs), 1],
    isMeasured && ["Predicted (µs)", total(predictedUs), 2],
    ["Lost (µs)", total((op) => (op.lost_ns == null ? null : (op.weight * op.lost_ns) / 1000)), 2],
    gainsUs && ["To gain (µs)", total((op) => gainsUs.get(op.file)), 2],
    !run.is_modelled && ["Congestion (%)", mean("congestion_impact_pct"), 1],
    ["DRAM (% of peak)", mean("dram_pct"), 1],
    run.is_modelled && ["Math (% of peak)", mean("math_pct"), 1],
    ["Busiest link (%)", mean("max_link_util_pct"), 1],
    [
      "Bound by",
      (ops) => longestOf(ops).bound_by,
      null,
      (ops) => colourKey(boundColour(boundOf(longestOf(ops))), longestOf(ops).bound_by),
    ],
  ].filter(Boolean);
}

function opsTable(run, plan, opened) {
  const [chip, ops] = [chosenChip(run), listedOps(run)];
  const isWanted = matcher(state.filter ?? "");
  const listed = ops.filter((op) => [op.name, op.label, op.title].some(isWanted));
  if (!listed.length) {
    return html(
      "p",
      {},
      "No op matches. ",
      state.filter && linkButton("Show all", () => go({ filter: null })),
    );
  }
  const gainsUs = plan && chip == null && gainsUsByFile(run, plan);
  const rows = isByKind(run) ? groupBy(listed, (op) => op.kind) : listed.map((op) => [op]);
  const columns = opColumns(run, timeUs(ops) || 1, gainsUs).filter(
    ([heading, valueOf]) => heading === "To gain (µs)" || ops.some((op) => valueOf([op]) != null),
  );
  return [
    chip != null &&
      html(
        "p",
        { id: "chip-total" },
        `Chip ${chip} is busy for `,
        `${microseconds(laneTotals(shownLane(run)).opsNs, 1)} `,
        `in ${counted(callCount(shownLane(run)), "call")}.`,
      ),
    table("ops", columns, rows, {
      sortBy: "-Total (µs)",
      onPick: (own) => openOp(longestOf(own)),
      isPicked: (own) => own.some((op) => op.key === opened?.key),
    }),
    gainsUs && gainsHint(plan),
  ];
}

function renderOps(run, plan) {
  const opened = openedRow(run);
  showValue("filter", state.filter ?? "");
  showValue("group", isByKind(run) ? "kind" : "op");
  show("ops-list", [plan, opened, state.filter, state.group, state.chip, orderOf("ops")], () =>
    opsTable(run, plan, opened),
  );
}
