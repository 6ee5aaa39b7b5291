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
      " The gain may be larger, since long gaps in the trace are taken for computing but may be waits.",
  ]).join("");
}

// Of a long op, some rounds are simulated and the rest extrapolated. Of a call that launches
// several device ops, one is shown.
const sampleWords = ({ result, detail }) =>
  `This is a sample of ${number(detail.cycles)} cycles, ` +
  `and the whole op is predicted to take ${number(result.predicted_cycles)}.`;

// The time that the command's table goes by: the measured one, unless there is none or it changed.
function opTime(result) {
  const isMeasured = result.measured_cycles != null && result.baseline_cycles == null;
  const cycles = isMeasured ? result.measured_cycles : result.predicted_cycles;
  const basis = isMeasured ? "measured" : "predicted";
  return { cycles, basis, words: `${basis} ${number(cycles)} cycles` };
}

// A report gives no share of the peak where its time is too short for the model's bytes.
function dramUse({ result }, row) {
  const isAsListed = result.baseline_cycles == null && row.dram_pct != null;
  return isAsListed
    ? { pct: row.dram_pct, basis: opTime(result).basis }
    : { pct: result.dram_util_pct, basis: "predicted" };
}

function headlineFigures(op, row) {
  const { result } = op;
  const oldClock = result.baseline_clock_ghz ?? result.clock_ghz;
  const time = (name, cycles, clock = result.clock_ghz, note = "") =>
    cycles != null && [name, `${number(cycles)} cycles`, microseconds(cycles / clock) + note];
  const lostCycles =
    result.congestion_impact_pct == null
      ? null
      : result.predicted_cycles - result.congestion_free_cycles;
  const inAll = (ns) =>
    [0, 1].includes(row.weight) ? "" : `; ${microseconds(row.weight * ns)} in the run`;
  const dram = dramUse(op, row);
  return figures([
    time(
      "Measured",
      result.measured_cycles,
      oldClock,
      result.report_rows?.length > 1 ? ", the median of its rows" : "",
    ),
    time("Before the change", result.baseline_cycles, oldClock),
    time(
      "Predicted",
      result.predicted_cycles,
      result.clock_ghz,
      inAll(result.predicted_cycles / result.clock_ghz),
    ),
    time("Lost to congestion", lostCycles, result.clock_ghz, inAll(lostCycles / result.clock_ghz)),
    dram.pct != null && ["DRAM", `${number(dram.pct, 1)}% of peak`, `over the ${dram.basis} time`],
    ["Transfers", number(result.transfer_count), bytesText(result.transfer_bytes)],
    ["Processors", number(result.processors.length), !op.call && `waits: ${result.waits}`],
  ]);
}

// Those that a what-if has brought are in view. The others are among the run's too.
function opWarnings(result, row) {
  const isOld = (warning) => row.warnings.some(({ message }) => message === warning.message);
  const shown = (warnings) =>
    warnings.map(({ code, message }) => problem(`[${code}] `, prose(message)));
  const old = result.warnings.filter(isOld);
  return [
    shown(result.warnings.filter((warning) => !isOld(warning))),
    old.length > 0 &&
      html(
        "details",
        {},
        html(
          "summary",
          {},
          `${counted(old.length, "warning")} about this op: `,
          unique(old.map(({ code }) => code)).join(", "),
        ),
        shown(old),
      ),
  ];
}

function headlinePanel(op, row) {
  const { result, flags } = op;
  const isChanged = result.baseline_cycles != null;
  const title = isChanged ? ["With ", html("code", {}, flags || "no change")] : "As it is";
  return widePanel(
    "headline",
    title,
    row.calls > 1 &&
      `All that follows is of one call. The run makes ${number(row.calls)}, which ` +
        `now take ${microseconds(1000 * row.time_us)} in all.`,
    isChanged && html("p", { id: "gain", class: "verdict" }, gainText(result)),
    headlineFigures(op, row),
    opWarnings(result, row),
    commandLine(op.command),
    !isServed && state.changes && button("Back to the recorded op", () => applyChanges([])),
  );
}

function adviceList(op, request, changes) {
  if (request.status !== "ready") return notice(request, "Advice");
  if (!request.value) {
    return hint("No changes were simulated for this op; see --findings, or use npe view.");
  }
  const item = (advice) => {
    const range = advice.speedup_range?.map((end) => number(end, 2)).join(" to ");
    const untraced = number(advice.untraced_speedup ?? advice.speedup, 2);
    const apply = () => applyChanges([...changes, advice.change], { to: "op" });
    return html(
      "li",
      {},
      html("b", {}, `${advice.is_lower_bound ? "about " : ""}${number(advice.speedup, 2)}×`),
      range && ` (${range})`,
      `: ${advice.text}, for ${number(advice.predicted_cycles)} cycles. `,
      untraced !== number(advice.speedup, 2) && `Without the profiler it gains ${untraced}×. `,
      isServed && button("Apply", apply, { class: "action" }),
      advice.code &&
        advice.code !== op.code.now &&
        html(
          "details",
          {},
          html("summary", {}, "ttnn code"),
          codeBeside(
            codeBlock(
              "new",
              "With this advice",
              advice.code,
              differingLines(advice.code, op.code.now),
            ),
          ),
        ),
      commandLine(advice.command),
    );
  };
  const { advice, notes } = request.value;
  return [
    advice.length > 0 && [
      html("ol", {}, advice.map(item)),
      hint("Gains are over the predicted time of the op as it is shown."),
    ],
    notes.map((note) => hint(prose(note))),
  ];
}

// A place that a finding names leads to the view that shows it.
function placeLink(result, where) {
  const link = linkNamed(result, where);
  const processor = [...result.processors.keys()].find((i) => processorName(result, i) === where);
  const ethernet = result.ethernet_links.find(({ name }) => where.endsWith(name));
  const lead = (patch, to) => linkButton(where, () => go(patch, { to }));
  if (link) return lead({ map: link.device, link: where, time: null }, "heat-map");
  if (ethernet) return lead({ map: ethernet.device, link: null }, "heat-map");
  return processor == null ? where : lead({ procs: where, also: processor }, "pipeline");
}

function withPlaceLinks(result, sentence) {
  const places = present([result.bottleneck.where, result.bottleneck.also_where]);
  return places.reduce(
    (parts, where) =>
      parts.flatMap((part) =>
        typeof part !== "string"
          ? part
          : part.split(where).flatMap((text, i) => (i ? [placeLink(result, where), text] : text)),
      ),
    [sentence],
  );
}

// As in the command, those below half a percent of the critical path go unnamed.
const namedShares = ({ findings: { critical_path: path } }) =>
  path.filter((share) => 200 * share.cycles >= sum(path, (one) => one.cycles));

function findingsPanel({ result, bottleneck }) {
  const path = result.findings.critical_path;
  const total = sum(path, (share) => share.cycles) || 1;
  return panel(
    "findings",
    "Findings",
    `Of the predicted ${number(result.predicted_cycles)} cycles.`,
    html("p", { class: "verdict" }, withPlaceLinks(result, bottleneck)),
    html(
      "div",
      { class: "shares" },
      path.map(({ kind, where, cycles }) =>
        html("span", {
          style: `flex:${cycles};background:${boundColour(kind)}`,
          title: `${kind}: ${number(cycles)} cycles, most at ${where}`,
        }),
      ),
    ),
    controls(
      "Critical path:",
      namedShares(result).map(({ kind, where, cycles }) =>
        colourKey(boundColour(kind), [
          `${kind} ${percent((100 * cycles) / total)}`,
          where && [", most at ", placeLink(result, where)],
        ]),
      ),
    ),
    html("div", { id: "advice" }),
  );
}

function speedOfLightPanel(op, row) {
  const { result } = op;
  const meanOf = (parts, valueOf) => sum(parts, valueOf) / (parts.length || 1);
  const use = (part) => part.util_pct;
  const bytesOf = (channel) => channel.read_bytes + channel.written_bytes;
  const dram = dramUse(op, row);
  const skew =
    largest(result.dram_channels, bytesOf) / (meanOf(result.dram_channels, bytesOf) || 1);
  const rows = [
    ["Links", largest(result.links, use), meanOf(result.nocs, (noc) => noc.link_util_pct)],
    ["Tile ports", largest(result.nius, use), meanOf(result.nocs, (noc) => noc.niu_util_pct)],
    ["DRAM", Math.min(100, skew * (dram.pct ?? 0)), dram.pct ?? 0],
    ["Ethernet", largest(result.ethernet_links, use), meanOf(result.ethernet_links, use)],
  ].reverse();
  const bars = (name, color, values) => ({
    type: "bar",
    orientation: "h",
    name,
    marker: { color },
    x: values,
    y: rows.map(([part]) => part),
    text: values.map(percent),
    textposition: "outside",
    cliponaxis: false,
    hoverinfo: "skip",
  });
  const others =
    result.chips.length > 1
      ? "Each chip's links and ports are over that chip's own predicted time, and " +
        "Ethernet links in use over the op's."
      : "Links and ports are over the predicted time.";
  return panel(
    "speed-of-light",
    "Speed of light",
    `DRAM is over the op's ${dram.basis} time. ${others}`,
    chart(
      230,
      [
        bars(
          "mean",
          COLOURS.sky,
          rows.map(([, , mean]) => mean),
        ),
        bars(
          "busiest",
          COLOURS.blue,
          rows.map(([, busiest]) => busiest),
        ),
      ],
      {
        showlegend: true,
        legend: { orientation: "h", y: 1, yanchor: "bottom", traceorder: "reversed" },
        xaxis: axis("use (% of peak)", { range: [0, 115] }),
        yaxis: axis("", { ticksuffix: " " }),
      },
    ),
  );
}

function processorName(result, index) {
  const { device, proc, x, y } = result.processors[index];
  return `${result.chips.length > 1 ? `chip ${device} ` : ""}${proc} (${x},${y})`;
}

function rooflinePanel({ result, detail: { device } }) {
  const active = result.processors
    .map((one, index) => ({ ...one, index }))
    .filter((one) => one.bytes > 0);
  const sizeOf = (one) => one.bytes / one.transfers;
  const rateOf = (one) => one.bytes / Math.max(1, one.predicted_end - one.start);
  const highest = Math.ceil(Math.log2(Math.max(16384, largest(active, sizeOf))));
  const sizes = Array.from({ length: 4 * (highest - 2) + 1 }, (_, i) => 2 ** (2 + i / 4));
  const roof = (name, color, dash, rateAt) => ({
    mode: "lines",
    name,
    x: sizes,
    y: sizes.map(rateAt),
    line: { color, dash },
    hoverinfo: "name+y",
  });
  const ticks = sizes.filter((_, i) => i % 8 === 0);
  const traces = [
    roof("issue rate, then the port", COLOURS.green, "solid", (size) =>
      Math.min(size / device.issue_cycles, device.port_rate),
    ),
    roof("one DRAM channel", COLOURS.purple, "dot", () => device.dram_rate),
    roof(
      "latency: one DRAM read at a time",
      COLOURS.orange,
      "dash",
      (size) => size / (device.dram_trip_cycles + device.issue_cycles + size / device.dram_rate),
    ),
    {
      mode: "markers",
      name: "achieved",
      x: active.map(sizeOf),
      y: active.map(rateOf),
      hoverinfo: "text",
      marker: { color: COLOURS.blue, size: 8, opacity: 0.7 },
      hovertext: active.map((one) =>
        plotText(`${processorName(result, one.index)}: ${number(rateOf(one), 1)} bytes/cycle`),
      ),
    },
  ];
  return panel(
    "roofline",
    "Roofline",
    "A dot for each processor over its own predicted time, under what one processor can reach.",
    chart(350, traces, {
      showlegend: true,
      legend: { orientation: "h", y: 1, yanchor: "bottom" },
      xaxis: axis("mean transfer size (bytes)", {
        type: "log",
        tickvals: ticks,
        ticktext: ticks.map((size) => number(size)),
      }),
      yaxis: axis("bandwidth (bytes/cycle)", { type: "log", dtick: 1 }),
    }),
  );
}

function zonesPanel({ result }, sources) {
  const share = (key) => (zone) => (100 * zone[key]) / (zone.predicted_cycles || 1);
  const placesOf = (zone) =>
    Object.hasOwn(sources, zone.name) ? sources[zone.name].join(", ") : null;
  const columns = [
    ["Zone", (zone) => zone.name],
    ["Visits", (zone) => zone.count, 0],
    ["Measured (cycles)", (zone) => zone.measured_cycles, 0],
    ["Predicted (cycles)", (zone) => zone.predicted_cycles, 0],
    ["Issuing (%)", share("issuing_cycles"), 1],
    ["Waiting (%)", share("waiting_cycles"), 1],
    ["Computing (%)", share("computing_cycles"), 1],
    ["Source", placesOf],
  ];
  return widePanel(
    "zones",
    "Hot spots by zone",
    "Summed over all processors, inner zones included. Sources come from profile_log_device.csv.",
    result.zones.length
      ? table("zones", columns, result.zones, { sortBy: "-Predicted (cycles)" })
      : html("p", {}, "The op has no zones."),
  );
}
