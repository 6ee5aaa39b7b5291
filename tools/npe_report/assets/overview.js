// The whole run: its system, its ops and their warnings.

const longestOf = (ops) => ops.reduce((a, b) => (b.time_us > a.time_us ? b : a));
const timeUs = (ops) => sum(ops, (op) => op.time_us);

// As far as they run on the chosen chip, and with that chip's figures.
function opsOnChip(run) {
  if (!state.chip) return [...run.ops, ...run.unmodelled];
  const ops = run.ops.filter((op) => op.chips.includes(Number(state.chip)));
  return ops.map((op) => ({ ...op, ...op.by_chip[state.chip] }));
}

function systemPanel(run) {
  const all = (valueOf) => unique(run.ops.map(valueOf)).join(", ") || "–";
  const untracedUs = run.untraced_ns / 1000;
  return widePanel("system", "System", run.taken[0] ?? null, figures([
    ["Device", all((op) => op.device)],
    ["Chips", number(run.run.chips)],
    ["Tiles", all((op) => `${op.system.grid_width} × ${op.system.grid_height}`)],
    ["Clock", all((op) => `${op.system.clock_ghz} GHz`)],
    ["Ops", number(sum([...run.ops, ...run.unmodelled], (op) => op.calls ?? 1))],
    ["Device time", `${number(timeUs(run.ops) + timeUs(run.unmodelled) + untracedUs, 1)} µs`],
    ...(run.run.gaps_ns && !run.run.gaps_are_modelled
      ? [["Gaps between ops", `${number(run.run.gaps_ns / 1000, 1)} µs`]] : []),
    ["Model", all((op) => op.system.model)],
    ["Waits", all((op) => op.waits)],
    ["libnpe", run.version],
  ]), run.flags && html("p", {}, "All ops are shown with ", html("code", {}, run.flags)));
}

function opsPanel(run) {
  const chips = unique(run.ops.flatMap((op) => op.chips)).sort((a, b) => a - b);
  const filter = html("input", { id: "filter", type: "search", placeholder: "e.g. Matmul*",
    oninput: () => go({ filter: filter.value }, { isSmallStep: true }) });
  return widePanel("ops", "Top ops",
    "A heading sorts, and a row opens its longest execution. Time is lost to congestion, and " +
    "gained by the plan.",
    controls(html("label", {}, "Op ", filter), chips.length > 1 && chooser("Chip", "chip-filter",
      [["", "all"], ...chips.map((chip) => [chip, chip])], (chip) => go({ chip }))),
    slot("ops-list"));
}

// The plan gives one gain for equal ops, which they share by their times.
function gainsUsByFile(run, plan) {
  const timeOf = new Map(run.ops.map((op) => [op.file, op.time_us]));
  return new Map(plan.ops.flatMap(({ files, gain_ns: gainNs }) => {
    const groupUs = sum(files, (file) => timeOf.get(file) ?? 0) || 1;
    return files.map((file) => [file, (gainNs / 1000) * ((timeOf.get(file) ?? 0) / groupUs)]);
  }));
}

function opsTable(run, plan, openedName) {
  const onChip = opsOnChip(run);
  const isWanted = matcher(state.filter ?? "");
  const listed = onChip.filter((op) => isWanted(op.name) || isWanted(op.label ?? op.name));
  if (!listed.length) return html("p", {}, "No op matches.");
  const totalUs = timeUs(onChip) || 1;
  const gainsUs = plan && !state.chip && gainsUsByFile(run, plan);
  const modelled = (ops) => ops.filter((op) => op.file);
  const ifModelled = (valueOf) => (ops) => (ops[0].file ? valueOf(modelled(ops)) : null);
  const timesUs = (key, ops) => sum(ops, (op) => (op[key] ?? 0) * op.time_us);
  const weighted = (key) => ifModelled((ops) => timesUs(key, ops) / (timeUs(ops) || 1));
  const calls = (ops) => sum(ops, (op) => op.calls ?? 1);
  const columns = [
    ["Op", (ops) => ops[0].name],
    ["Count", calls, 0],
    ["Total (µs)", timeUs, 2],
    ["Mean (µs)", (ops) => timeUs(ops) / calls(ops), 2],
    ["Share (%)", (ops) => (100 * timeUs(ops)) / totalUs, 1],
    ["Lost (µs)", ifModelled((ops) => timesUs("congestion_impact_pct", ops) / 100), 2],
    gainsUs && ["To gain (µs)", ifModelled((ops) => sum(ops, (op) => gainsUs.get(op.file) ?? 0)), 2],
    ["Congestion (%)", weighted("congestion_impact_pct"), 1],
    ["DRAM (% of peak)", weighted("dram_util_pct"), 1],
    ["Busiest link (%)", weighted("max_link_util_pct"), 1],
    ["Bound by", (ops) => (ops[0].file ? longestOf(modelled(ops)).bottleneck : "no model")],
  ];
  return [
    state.chip && hint(`Chip ${state.chip} alone takes ${number(timeUs(onChip), 1)} µs.`),
    table("ops", columns.filter(Boolean), groupBy(listed, (op) => op.name), {
      sortBy: "-Total (µs)",
      canPick: (ops) => ops[0].file,
      onPick: (ops) => openOp(longestOf(modelled(ops)).file),
      isPicked: (ops) => ops[0].name === openedName,
    }),
  ];
}

function renderOps(run, plan) {
  const openedName = openedRow(run)?.name;
  showValue("filter", state.filter ?? "");
  showValue("chip-filter", state.chip ?? "");
  show("ops-list", [plan, openedName, state.filter, state.chip, orderOf("ops")],
    () => opsTable(run, plan, openedName));
}

function warningsPanel(run) {
  const raised = run.ops.flatMap((op) => op.warnings.map((warning) => ({ op, ...warning })));
  const lines = [
    ...run.run.problems.map((text) => `The total may be too short: ${text}.`),
    ...run.run.findings.map((text) => `Note: ${text}.`),
    ...run.errors.map((error) => `Not analysed: ${error.message}`),
    ...groupBy(raised, (warning) => warning.code).map(([first, ...others]) =>
      `[${first.code}] in ${first.op.label}${others.length ? ` and ${others.length} more` : ""}: ` +
      first.message),
  ];
  return lines.length > 0 &&
    widePanel("warnings", "Warnings", null, lines.map((line) => problem(line)));
}
