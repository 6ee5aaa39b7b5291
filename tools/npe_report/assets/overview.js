// The whole run in a few figures, the ways to its views, and its warnings.

const longestOf = (ops) => ops.reduce((a, b) => (b.time_us > a.time_us ? b : a));
const timeUs = (ops) => sum(ops, (op) => op.time_us);

function systemPanel(run) {
  const all = (valueOf) => unique(run.ops.map(valueOf)).join(", ") || "–";
  const total = run.run;
  const [verdict, ...others] = run.lines.flatMap((line) => line.split(/(?<=\.) (?=[A-Z])/));
  const isCompared = run.basis === "measured" && run.ops.length > 0;
  const system =
    run.ops.length > 0 &&
    `libnpe ${run.version} simulated ` +
      `${all((op) => `${op.system.grid_width} × ${op.system.grid_height}`)} tiles at ` +
      `${all((op) => op.system.clock_ghz)} GHz, with the model '${all((op) => op.system.model)}'` +
      (run.is_modelled ? "." : ` (waits: ${all((op) => op.waits)}).`);
  return html(
    "section",
    { id: "system", class: "panel wide" },
    verdict &&
      html(
        "p",
        {},
        html("span", { class: "verdict" }, prose(verdict)),
        " ",
        prose(others.join(" ")),
      ),
    figures([
      [
        `Ops, ${run.basis}`,
        (allOps(run).some(isUntimed) ? "over " : "") + microseconds(run.ops_ns, 1),
      ],
      isCompared && ["Ops, predicted", microseconds(total.predicted_ns, 1)],
      total.gaps_ns > 0 && [
        `Gaps, ${total.gaps_are_modelled ? "modelled" : "measured"}`,
        microseconds(total.gaps_ns, 1),
      ],
      ["Calls", number(run.call_count)],
      run.is_modelled && [
        total.measured_ns ? "Time with a model" : "Calls with a model",
        `${number(total.modelled_pct, 1)}%`,
      ],
      total.peak_l1_bytes > 0 &&
        !run.flags && ["Peak L1 of tensors", bytesText(total.peak_l1_bytes)],
      run.ops.length > 0 && [
        "Device",
        `${total.chips > 1 ? `${total.chips} × ` : ""}${all((op) => op.device)}`,
      ],
    ]),
    run.flags && html("p", {}, "All ops are shown with ", html("code", {}, run.flags)),
    run.call_count > callCount(run.timeline.lanes[0]) &&
      problem(
        "The run is too long for a timeline. ",
        prose("Choose a part of it with `--start-signpost`, `--execution` or `--chip`."),
      ),
    hint(present([...run.taken, system]).join(" ")),
  );
}

function renderNavigation(run) {
  const parts = [
    ["comparison", "Comparison"],
    ["timeline", "Timeline"],
    ["run-memory", "Memory"],
    ["script", "Source"],
    ["ops", "Ops"],
    ["plan", "Plan"],
    ["warnings", "Warnings"],
    ["op", "Opened op"],
  ].filter(([id]) => run && byId(id)?.hasChildNodes());
  const chips = run ? runChips(run) : [];
  show("parts", [run, `${parts}`], () => [
    parts.map(([id, text]) => button(text, () => go({}, { to: id }), { class: "plain" })),
    chips.length > 1 &&
      chooser("Chip", "chip-filter", [["", "all"], ...chips.map((chip) => [chip, chip])], (chip) =>
        go({ chip, call: null, held: null }),
      ),
  ]);
  if (run) showValue("chip-filter", chosenChip(run) ?? "");
}

function warningsPanel(run) {
  const raised = run.ops.flatMap((op) => op.warnings.map((warning) => ({ op, ...warning })));
  const lines = [
    ...run.run.problems.map((text) => `The total may be too short: ${text}.`),
    ...run.run.findings.map((text) => `Note: ${text}.`),
    ...run.errors.map((error) => `Not analysed: ${error.message}`),
  ].map(prose);
  for (const [{ code, op, message }, ...others] of groupBy(raised, (warning) => warning.code)) {
    lines.push([
      `[${code}] in `,
      linkButton(op.label, () => openOp(op)),
      `${others.length ? ` and ${others.length} more` : ""}: `,
      prose(message),
    ]);
  }
  return (
    lines.length > 0 &&
    widePanel(
      "warnings",
      "Warnings",
      null,
      lines.map((line) => problem(line)),
    )
  );
}
