// One op's findings, and how near it comes to the device's limits.

function gainText(result) {
  const selectsNothing = result.warnings.some((warning) => warning.code === "nothing-selected");
  if (selectsNothing && result.speedup === 1) {
    return "The selection matches none of the op's transfers.";
  }
  const { baseline_clock_ghz: oldClock, clock_ghz: clock, speedup_range: range } = result;
  return present([
    `${number(result.speedup, 2)}×`,
    range && ` (${number(range[0], 2)} to ${number(range[1], 2)})`,
    `: from ${number(result.baseline_cycles)} to ${number(result.predicted_cycles)} cycles`,
    oldClock != null && oldClock !== clock && `, and from ${oldClock} to ${clock} GHz`,
    ".",
    result.gain_is_lower_bound &&
      " Long gaps were kept as computing. Any waits hidden in them would change too.",
  ]).join("");
}

// Of a long op with a model, some rounds are simulated and the rest extrapolated.
const isSampled = ({ result, detail }) => detail.cycles < 0.99 * result.simulated_cycles;

function headlinePanel(op) {
  const { result, flags } = op;
  const cycles = (value) => (value == null ? "–" : `${number(value)} cycles`);
  const isChanged = result.baseline_cycles != null;
  const title = isChanged ? ["With ", html("code", {}, flags || "no change")] : "As it is";
  return widePanel("headline", title, null,
    isChanged && html("p", { id: "gain", class: "verdict" }, gainText(result)),
    figures([
      ["Measured", cycles(result.measured_cycles)],
      isChanged && ["Before the change", cycles(result.baseline_cycles)],
      ["Predicted", cycles(result.predicted_cycles)],
      ["Without congestion", cycles(result.congestion_free_cycles)],
      ["Transfers", number(result.transfer_count)],
      ["Data", bytesText(result.transfer_bytes)],
      ["Processors", number(result.processors.length)],
      ["Waits", result.waits],
    ]),
    isSampled(op) && hint("The op is extrapolated, or made of several device ops. The " +
      `pipeline, the memory chart, flows and windows of time show ${number(op.detail.cycles)} cycles of it.`),
    commandLine(op.command),
    !isServed && state.changes && button("Back to the recorded op", () => applyChanges([])));
}

function adviceList(request, changes) {
  if (request.status !== "ready") return notice(request, "Advice");
  if (!request.value) {
    return hint("No changes were simulated for this op; see --findings, or use npe view.");
  }
  const item = (advice) => {
    const range = advice.speedup_range?.map((end) => number(end, 2)).join(" to ");
    const untraced = number(advice.untraced_speedup ?? advice.speedup, 2);
    const apply = () => {
      isOpWanted = true;
      applyChanges([...changes, advice.change]);
    };
    return html("li", {},
      html("b", {}, `${advice.is_lower_bound ? "about " : ""}${number(advice.speedup, 2)}×`),
      range && ` (${range})`, `: ${advice.text}, for ${number(advice.predicted_cycles)} cycles. `,
      untraced !== number(advice.speedup, 2) && `Without the profiler it gains ${untraced}×. `,
      isServed && button("Apply", apply, { class: "action" }), commandLine(advice.command));
  };
  const { advice, notes } = request.value;
  return [
    advice.length > 0 && [html("ol", {}, advice.map(item)),
      hint("Gains are over the op as it is shown.")],
    notes.map((note) => hint(note.replaceAll("`", ""))),
  ];
}

function findingsPanel({ result, bottleneck }) {
  const path = result.findings.critical_path;
  const total = sum(path, (share) => share.cycles) || 1;
  const named = path.filter((share) => 200 * share.cycles >= total);
  const colour = (kind) => `background:${CAUSE_COLOURS[kind]}`;
  return panel("findings", "Findings", null,
    html("p", { class: "verdict" }, bottleneck),
    html("div", { class: "shares" }, path.map(({ kind, where, cycles }) => html("span", {
      style: `flex:${cycles};${colour(kind)}`,
      title: `${kind}: ${number(cycles)} cycles, most at ${where}` }))),
    controls("Critical path:", named.map(({ kind, cycles }) => html("span", { class: "key" },
      html("i", { style: colour(kind) }), `${kind} ${percent((100 * cycles) / total)}`))),
    html("div", { id: "advice" }));
}

function speedOfLightPanel({ result }) {
  const mean = (key) => sum(result.nocs, (noc) => noc[key]) / result.nocs.length;
  const meanOf = (parts) => sum(parts, (part) => part.util_pct) / (parts.length || 1);
  const rows = [
    ["Links", result.links, mean("link_util_pct")],
    ["Tile ports", result.nius, mean("niu_util_pct")],
    ["DRAM", result.dram_channels, meanOf(result.dram_channels)],
    ["Ethernet", result.ethernet_links, meanOf(result.ethernet_links)],
  ].reverse();
  const bars = (name, color, values) => ({
    type: "bar", orientation: "h", name, marker: { color }, x: values, y: rows.map((row) => row[0]),
    text: values.map(percent), textposition: "outside", cliponaxis: false, hoverinfo: "skip",
  });
  return panel("speed-of-light", "Speed of light",
    "Over the predicted time. Ethernet's mean is of the links in use.",
    chart(230, [
      bars("mean", COLOURS.sky, rows.map((row) => row[2])),
      bars("busiest", COLOURS.blue, rows.map((row) => largest(row[1], (part) => part.util_pct))),
    ], { showlegend: true,
      legend: { orientation: "h", y: 1, yanchor: "bottom", traceorder: "reversed" },
      xaxis: axis("use (% of peak)", { range: [0, 115] }), yaxis: axis("", { ticksuffix: " " }) }));
}

function processorName(result, index) {
  const { device, proc, x, y } = result.processors[index];
  return `${result.chips.length > 1 ? `chip ${device} ` : ""}${proc} (${x},${y})`;
}

function rooflinePanel({ result, detail: { device } }) {
  const active = result.processors.map((one, index) => ({ ...one, index }))
    .filter((one) => one.bytes > 0);
  const sizeOf = (one) => one.bytes / one.transfers;
  const rateOf = (one) => one.bytes / Math.max(1, one.predicted_end - one.start);
  const highest = Math.ceil(Math.log2(Math.max(16384, largest(active, sizeOf))));
  const sizes = Array.from({ length: 4 * (highest - 2) + 1 }, (_, i) => 2 ** (2 + i / 4));
  const roof = (name, color, dash, rateAt) => (
    { mode: "lines", name, x: sizes, y: sizes.map(rateAt), line: { color, dash },
      hoverinfo: "name+y" });
  const ticks = sizes.filter((_, i) => i % 8 === 0);
  const traces = [
    roof("issue rate, then the port", COLOURS.green, "solid",
      (size) => Math.min(size / device.issue_cycles, device.port_rate)),
    roof("one DRAM channel", COLOURS.purple, "dot", () => device.dram_rate),
    roof("latency: one DRAM read at a time", COLOURS.orange, "dash",
      (size) => size / (device.dram_trip_cycles + device.issue_cycles + size / device.dram_rate)),
    { mode: "markers", name: "achieved", x: active.map(sizeOf), y: active.map(rateOf),
      hoverinfo: "text", marker: { color: COLOURS.blue, size: 8, opacity: 0.7 },
      hovertext: active.map((one) =>
        plotText(`${processorName(result, one.index)}: ${number(rateOf(one), 1)} bytes/cycle`)) },
  ];
  return panel("roofline", "Roofline",
    "A dot for each processor, under what one processor can reach.",
    chart(350, traces, {
      showlegend: true,
      legend: { orientation: "h", y: 1, yanchor: "bottom" },
      xaxis: axis("mean transfer size (bytes)",
        { type: "log", tickvals: ticks, ticktext: ticks.map((size) => number(size)) }),
      yaxis: axis("bandwidth (bytes/cycle)", { type: "log", dtick: 1 }),
    }));
}

function zonesPanel({ result }, sources) {
  const share = (key) => (zone) => (100 * zone[key]) / (zone.predicted_cycles || 1);
  const sourceOf = (zone) =>
    (Object.hasOwn(sources, zone.name) ? sources[zone.name].join(", ") : null);
  const columns = [
    ["Zone", (zone) => zone.name],
    ["Visits", (zone) => zone.count, 0],
    ["Measured (cycles)", (zone) => zone.measured_cycles, 0],
    ["Predicted (cycles)", (zone) => zone.predicted_cycles, 0],
    ["Issuing (%)", share("issuing_cycles"), 1],
    ["Waiting (%)", share("waiting_cycles"), 1],
    ["Computing (%)", share("computing_cycles"), 1],
    ["Source", sourceOf],
  ];
  return widePanel("zones", "Hot spots by zone",
    "Summed over all processors, inner zones included. Sources come from profile_log_device.csv.",
    result.zones.length
      ? table("zones", columns, result.zones, { sortBy: "-Predicted (cycles)" })
      : html("p", {}, "The op has no zones."));
}
