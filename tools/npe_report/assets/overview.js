// The whole run: its system, its ops, their warnings, and a comparison with a baseline.

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(keyOf(item))) groups.set(keyOf(item), []);
    groups.get(keyOf(item)).push(item);
  }
  return [...groups.values()];
}

const longestOf = (ops) => ops.reduce((a, b) => (b.time_us > a.time_us ? b : a));

function systemPanel(run) {
  const all = (valueOf) => unique(run.ops.map(valueOf)).join(", ");
  return widePanel("system", "System", null, figures([
    ["Device", all((op) => op.device)],
    ["Chips", number(unique(run.ops.flatMap((op) => op.chips)).length)],
    ["Tiles", all((op) => `${op.system.grid_width} × ${op.system.grid_height}`)],
    ["Clock", all((op) => `${op.system.clock_ghz} GHz`)],
    ["Ops", number(run.ops.length)],
    ["Device time", `${number(sum(run.ops, (op) => op.time_us), 1)} µs`],
    ["Model", all((op) => op.system.model)],
    ["Waits", all((op) => op.waits)],
    ["libnpe", run.version],
  ]));
}

function opsPanel(run, openedName, open) {
  const totalUs = sum(run.ops, (op) => op.time_us) || 1;
  const timeUs = (ops) => sum(ops, (op) => op.time_us);
  const weighted = (key) => (ops) =>
    ops[0][key] == null ? null : sum(ops, (op) => op[key] * op.time_us) / (timeUs(ops) || 1);
  const columns = [
    ["Op", (ops) => ops[0].name],
    ["Count", (ops) => ops.length, 0],
    ["Total (µs)", timeUs, 2],
    ["Mean (µs)", (ops) => timeUs(ops) / ops.length, 2],
    ["Share (%)", (ops) => (100 * timeUs(ops)) / totalUs, 1],
    ["Congestion (%)", weighted("congestion_impact_pct"), 1],
    ["DRAM (% of peak)", weighted("dram_util_pct"), 1],
    ["Busiest link (%)", weighted("max_link_util_pct"), 1],
    ["Bound by", (ops) => longestOf(ops).bottleneck],
  ];
  const list = html("div");
  const filter = html("input", { id: "filter", type: "search", oninput: () => draw() });
  let chip = "";

  function draw() {
    const ops = run.ops.filter((op) => op.label.toLowerCase().includes(filter.value.trim().toLowerCase()) &&
      (chip === "" || op.chips.includes(Number(chip))));
    const picking = { onPick: (group) => open(longestOf(group)), isPicked: (group) => group[0].name === openedName() };
    list.replaceChildren(ops.length
      ? table(columns, groupBy(ops, (op) => op.name), { sortBy: 2, ...picking })
      : html("p", {}, "No op matches."));
  }

  draw();
  const chips = unique(run.ops.flatMap((op) => op.chips)).sort((a, b) => a - b);
  return widePanel("ops", "Top ops", "Click a heading to sort, or a row to open its longest execution.",
    html("div", { class: "controls" }, html("label", {}, "Op ", filter),
      chooser("Chip", "chip-filter", [["", "all"], ...chips.map((one) => [one, one])], (value) => {
        chip = value;
        draw();
      })),
    list);
}

function warningsPanel(run) {
  const raised = run.ops.flatMap((op) => op.warnings.map((warning) => ({ op, ...warning })));
  const lines = [
    ...run.errors.map((error) => `Not analysed: ${error.message}`),
    ...groupBy(raised, (warning) => warning.code).map(([first, ...others]) =>
      `[${first.code}] in ${first.op.label}${others.length ? ` and ${others.length} more` : ""}: ${first.message}`),
  ];
  return lines.length > 0 &&
    widePanel("warnings", "Trace warnings", null, lines.map((line) => html("p", { class: "problem" }, line)));
}

function comparisonPanel(pairs) {
  const both = pairs.filter((pair) => pair.speedup);
  const [before, after] = ["a_us", "b_us"].map((key) => sum(both, (pair) => pair[key]));
  const hint = both.length
    ? `The ops in both take ${number(before, 1)} µs in the baseline and ${number(after, 1)} µs here: a speed-up of ${number(before / after, 2)}×.`
    : "No op takes time in both runs.";
  return widePanel("comparison", "Against the baseline", hint, table([
    ["Op", (pair) => pair.name + (pair.execution > 1 ? ` (${pair.execution})` : "")],
    ["Baseline (µs)", (pair) => pair.a_us, 2],
    ["This run (µs)", (pair) => pair.b_us, 2],
    ["Speed-up (×)", (pair) => pair.speedup, 2],
    ["Times", (pair) => pair.basis],
    ["Bound by", (pair) => unique([pair.a_bottleneck ?? "absent", pair.b_bottleneck ?? "absent"]).join(" → ")],
  ], pairs, { sortBy: 1 }));
}
