// What to fix first, and whether the run got better or worse than a baseline.

const sentences = ([first, ...others]) =>
  [html("p", { class: "verdict" }, first), others.map((line) => html("p", {}, line))];

function planTable(plan) {
  const entries = plan.ops.filter((entry) => entry.changes.length);
  return entries.length > 0 && [
    hint("A row opens its op with the changes applied."),
    table("plan", [
      ["Op", (entry) => entry.name + (entry.id == null ? "" : ` #${entry.id}`)],
      ["To gain (µs)", (entry) => entry.gain_ns / 1000, 2],
      ["Calls", (entry) => entry.calls, 0],
      ["Time (µs)", (entry) => entry.time_ns / 1000, 2],
      ["Speed-up (×)", (entry) => entry.speedup, 2],
      ["Run after it (µs)", (entry) => entry.running_total_ns / 1000, 2],
      ["Changes", (entry) => [entry.steps.join("; "), ...entry.cautions].join(". Caution: ")],
    ], entries, {
      sortBy: "-To gain (µs)",
      onPick: (entry) => openOp(entry.files[0], entry.changes),
    }),
  ];
}

function planPanel(request) {
  if (!request) {
    return widePanel("plan", "Plan", "This run is large, so trying changes to it takes a while.",
      button("Find the plan", () => go({ plan: "yes" }), { class: "action" }));
  }
  const plan = request.value;
  if (!plan) {
    return isServed && widePanel("plan", "Plan", null, notice(request, "The plan"));
  }
  return widePanel("plan", "Plan", null, sentences(plan.lines), planTable(plan),
    commandLine(plan.command));
}

function comparisonPanel(request) {
  const comparison = request.value;
  const name = isServed ? runName(state.baseline) : comparison?.baseline;
  const title = `Against the baseline ${name}`;
  if (!comparison) {
    return isServed && widePanel("comparison", title, null, notice(request, name));
  }
  const signed = (us) => (us > 0 ? "+" : "") + number(us, 2);
  const boundBy = (pair) => unique(present([pair.a_bottleneck, pair.b_bottleneck])).join(" → ");
  return widePanel("comparison", title, null, sentences(comparison.lines),
    table("comparison", [
      ["Op", (pair) => pair.name + (pair.execution > 1 ? ` (${pair.execution})` : "")],
      ["Baseline (µs)", (pair) => pair.a_us, 2],
      ["This run (µs)", (pair) => pair.b_us, 2],
      ["Difference (µs)", (pair) => pair.difference_us, signed],
      ["Speed-up (×)", (pair) => pair.speedup, 2],
      ["Status", (pair) => present([pair.status, pair.problem]).join(": ")],
      ["Times", (pair) => pair.basis],
      ["Bound by", (pair) => boundBy(pair) || null],
    ], comparison.rows, {
      sortBy: "-Difference (µs)",
      canPick: (pair) => pair.b_file && pair.b_bottleneck,
      onPick: (pair) => openOp(pair.b_file),
    }),
    commandLine(comparison.command));
}
