// One op's findings, and how near it comes to the device's limits.

function headlinePanel({ result }) {
  const cycles = (value) => (value == null ? "–" : `${number(value)} cycles`);
  return widePanel("headline", "Time and traffic", null, figures([
    ["Measured", cycles(result.measured_cycles)],
    ...(result.baseline_cycles == null ? [] : [["Before the change", cycles(result.baseline_cycles)]]),
    ["Predicted", cycles(result.predicted_cycles)],
    ["Without congestion", cycles(result.congestion_free_cycles)],
    ["Transfers", number(result.transfer_count)],
    ["Data", bytesText(result.transfer_bytes)],
    ["Processors", number(result.processors.length)],
    ["Waits", result.waits],
  ]));
}

function findingsPanel({ result, bottleneck, advice }) {
  const total = result.predicted_cycles || 1;
  const bars = result.findings.critical_path.map(({ kind, where, cycles }) => ({
    type: "bar", orientation: "h", name: `${kind} ${number((100 * cycles) / total)}%`, x: [cycles], y: [""],
    marker: { color: CAUSE_COLOURS[kind] }, hoverinfo: "text",
    hovertext: plotText(`${kind}: ${number(cycles)} cycles, most at ${where}`),
  }));
  const lines = advice ?? ["No changes were simulated for this op; see --findings, or use npe view."];
  return panel("findings", "Findings", null,
    html("p", { class: "verdict" }, bottleneck),
    lines.map((line) => html("p", {}, line)),
    chart(160, bars, { margin: { l: 10, r: 10, t: 50, b: 50 }, barmode: "stack", showlegend: true, xaxis: axis("critical path (cycles)"),
      legend: { orientation: "h", y: 1, yanchor: "bottom", traceorder: "normal" } }));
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
    text: values.map((value) => `${number(value)}%`), textposition: "outside", cliponaxis: false, hoverinfo: "skip",
  });
  return panel("speed-of-light", "Speed of light",
    "Over the predicted time. Ethernet's mean is of the links in use.",
    chart(230, [
      bars("mean", COLOURS.sky, rows.map((row) => row[2])),
      bars("busiest", COLOURS.blue, rows.map((row) => largest(row[1], (part) => part.util_pct))),
    ], { showlegend: true, legend: { orientation: "h", y: 1, yanchor: "bottom", traceorder: "reversed" },
      xaxis: axis("use (% of peak)", { range: [0, 108] }), yaxis: axis("", { ticksuffix: " " }) }));
}

const processorName = (result, one) =>
  `${result.chips.length > 1 ? `chip ${one.device} ` : ""}${one.proc} (${one.x},${one.y})`;

function rooflinePanel({ result, detail: { device } }) {
  const active = result.processors.filter((one) => one.bytes > 0);
  const sizeOf = (one) => one.bytes / one.transfers;
  const rateOf = (one) => one.bytes / Math.max(1, one.predicted_end - one.start);
  const highest = Math.ceil(Math.log2(Math.max(16384, largest(active, sizeOf))));
  const sizes = Array.from({ length: 4 * (highest - 2) + 1 }, (_, i) => 2 ** (2 + i / 4));
  const roof = (name, color, dash, rateAt) =>
    ({ mode: "lines", name, x: sizes, y: sizes.map(rateAt), line: { color, dash }, hoverinfo: "name+y" });
  const ticks = sizes.filter((_, i) => i % 8 === 0);
  return panel("roofline", "Roofline", "A dot for each processor, under what one processor can reach.", chart(330, [
    roof("issue rate, then the port", "#1c2430", "solid", (size) => Math.min(size / device.issue_cycles, device.port_rate)),
    roof("one DRAM channel", COLOURS.purple, "dot", () => device.dram_rate),
    roof("latency: one DRAM read at a time", COLOURS.orange, "dash",
      (size) => size / (device.dram_trip_cycles + device.issue_cycles + size / device.dram_rate)),
    { mode: "markers", name: "achieved", x: active.map(sizeOf), y: active.map(rateOf), hoverinfo: "text",
      marker: { color: COLOURS.blue, size: 8, opacity: 0.6 },
      hovertext: active.map((one) => plotText(`${processorName(result, one)}: ${number(rateOf(one), 1)} bytes/cycle`)) },
  ], { showlegend: true, legend: { x: 1, xanchor: "right", y: 0.02, bgcolor: "#fffc" },
    xaxis: axis("mean transfer size (bytes)", { type: "log", tickvals: ticks, ticktext: ticks.map((size) => number(size)) }),
    yaxis: axis("bandwidth (bytes/cycle)", { type: "log", dtick: 1 }) }));
}

function zonesPanel({ result }, sources) {
  const share = (key) => (zone) => (100 * zone[key]) / (zone.predicted_cycles || 1);
  const sourceOf = (zone) => (Object.hasOwn(sources, zone.name) ? sources[zone.name].join(", ") : null);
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
    result.zones.length ? table(columns, result.zones, { sortBy: 3 }) : html("p", {}, "The op has no zones."));
}
