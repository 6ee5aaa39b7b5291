// What to fix first: the plan's entries with their code, each of which can be switched off.

const FIRST_LISTED_ENTRIES = 12;

function downloadPlan(run, plan) {
  const text = `${JSON.stringify(planFile(run, plan, entriesOn(plan)))}\n`;
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  html("a", { href, download: "plan.json" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function planTotals(run, plan) {
  const isOn = entriesOn(plan);
  const [onCount, conversionsNs] = [sum(isOn, Number), handoversNs(plan, isOn)];
  const peakBytes = plan.page.l1_uses.length > 0 && plannedL1(run, plan, isOn).stack.peakBytes;
  // As in the command, gaps that are most of the time must not hide what the ops gain.
  const leftOutNs = 2 * plan.gaps_ns > plan.total_ns ? plan.gaps_ns : 0;
  const addedGapsNs = sum(plan.ops.filter((_, index) => isOn[index]), (op) => op.added_gaps_ns);
  const beforeNs = plan.total_ns - leftOutNs;
  const afterNs = plannedNs(plan, isOn) - (leftOutNs && leftOutNs + addedGapsNs);
  const basis = plan.is_traced
    ? "predicted without the profiler"
    : plan.is_measured
      ? "measured"
      : "predicted";
  const gaps = plan.gaps_ns ? `, ${leftOutNs ? "without" : "with"} gaps` : "";
  return html(
    "div",
    { id: "plan-totals", "aria-live": "polite" },
    figures([
      ["Now", microseconds(beforeNs, 1), basis + gaps],
      [
        `With ${number(onCount)} of ${number(isOn.length)} entries`,
        microseconds(afterNs, 1),
        onCount < isOn.length &&
          conversionsNs > 0 &&
          `${microseconds(conversionsNs, 1)} of it converts between on and off`,
      ],
      ["Gain", microseconds(beforeNs - afterNs, 1), `${number(beforeNs / afterNs, 2)}×`],
      peakBytes !== false && [
        "Peak L1, with circular buffers",
        `${number(peakBytes)} bytes`,
        `of a core's ${number(plan.l1_bytes)}`,
      ],
    ]),
    peakBytes > plan.l1_bytes &&
      problem("This choice of entries does not fit into L1. The chart shows where."),
  );
}

function planL1Chart(run, plan) {
  const { holders, stack } = plannedL1(run, plan, entriesOn(plan));
  return (
    stack.peakBytes > 0 &&
    hasTimeline(run) && [
      html(
        "div",
        { class: "lanes" },
        stackLane(run, run.timeline.lanes[0], stack, {
          name: "L1, planned",
          limitBytes: plan.l1_bytes,
          marked: stack.peakCall,
          holderWords: (holder) => holders[holder],
        }),
      ),
      hint(
        "Tensors and circular buffers with the entries that are on, along the timeline as it is " +
          `now. The peak is at ${callWords(run, run.timeline.lanes[0], stack.peakCall)}.`,
      ),
    ]
  );
}

function entryCode(entry) {
  if (!entry.code) return null;
  const own =
    entry.replaces.length > 0 &&
    codeBlock(
      "old",
      `Your code${entry.source ? `, at ${entry.source}` : ""}`,
      entry.replaces.map(dedented).join("\n"),
    );
  const ran =
    !own &&
    entry.code_before &&
    codeBlock("old", "As it ran", entry.code_before, differingLines(entry.code_before, entry.code));
  return codeBeside(
    own,
    ran,
    codeBlock(
      "new",
      own ? "Replace it with" : "As planned",
      entry.code,
      ran
        ? differingLines(entry.code.replaceAll("  # changed", ""), entry.code_before)
        : markedLines(entry.code),
    ),
  );
}

const entryLines = (entry) =>
  html(
    "ul",
    { class: "steps" },
    entry.lines.map((line) =>
      line.startsWith("- ")
        ? html("li", {}, prose(line.slice(2)))
        : html("li", { class: "note" }, prose(line)),
    ),
  );

function entryRows(run, entry) {
  const op = opOfFile(run).get(entry.files[0]);
  const isAlone = entry.speedup !== 1;
  const box = html("input", {
    id: `entry-on-${entry.rank}`,
    type: "checkbox",
    "aria-label": `Entry ${entry.rank} is on`,
    onchange: () => switchEntries([entry], box.checked),
  });
  const code =
    entry.code &&
    html(
      "details",
      {
        open: entry.rank === 1,
        ontoggle: () => code.childElementCount === 1 && code.append(entryCode(entry)),
      },
      html("summary", {}, "ttnn code"),
    );
  return html(
    "tbody",
    { id: `entry-${entry.rank}`, tabindex: -1 },
    html(
      "tr",
      op ? pressable(() => openOp(op, entry.is_whatif ? entry.changes : [])) : {},
      html(
        "td",
        { onclick: (event) => event.stopPropagation() },
        html("label", {}, box, ` ${entry.rank}`),
      ),
      html(
        "td",
        { class: "text" },
        html("b", {}, entry.title),
        " ",
        entry.source && html("span", { class: "faint" }, shortSource(entry.source)),
      ),
      numberCell(number(entry.calls), "roomy"),
      numberCell(number(entry.time_ns / 1000, 2), "roomy"),
      numberCell(number(entry.gain_ns / 1000, 2), "gain"),
      numberCell(
        isAlone && [
          `${number(entry.speedup, 2)}× `,
          html(
            "span",
            { class: "faint" },
            `(${entry.speedup_range.map((end) => number(end, 2)).join(" to ")})`,
          ),
        ],
        "roomy",
      ),
    ),
    html(
      "tr",
      { class: "detail" },
      html(
        "td",
        { colspan: 6 },
        html(
          "div",
          {},
          entryLines(entry),
          code,
          !entry.code && entry.command && commandLine(entry.command),
        ),
      ),
    ),
  );
}

let listedEntries = FIRST_LISTED_ENTRIES;

function listEntries(count) {
  listedEntries = Math.max(listedEntries, count);
  render();
}

function goToEntry({ rank }) {
  listEntries(rank);
  byId(`entry-${rank}`).querySelector("details")?.setAttribute("open", "");
  go({}, { to: `entry-${rank}` });
}

function planTable(run, plan) {
  const entries = planEntries(plan);
  const rest = entries.slice(listedEntries);
  return [
    html(
      "table",
      { id: "plan-table" },
      html(
        "thead",
        {},
        html(
          "tr",
          {},
          html("th", {}, "On"),
          html("th", {}, "Op"),
          numberHeading("Calls", "roomy"),
          numberHeading("Time (µs)", "roomy"),
          numberHeading("To gain (µs)"),
          numberHeading("Op alone", "roomy"),
        ),
      ),
      entries.slice(0, listedEntries).map((entry) => entryRows(run, entry)),
    ),
    rest.length > 0 &&
      controls(
        button(
          `Show ${number(rest.length)} more, with ` +
            `${microseconds(
              sum(rest, (entry) => entry.gain_ns),
              1,
            )} in all`,
          () => listEntries(entries.length),
        ),
      ),
  ];
}

function planPanel(run, request) {
  if (!request) {
    return widePanel(
      "plan",
      "Plan",
      "This run is large, so trying changes to it takes a while.",
      button("Find the plan", () => go({ plan: "yes" }), { class: "action" }),
    );
  }
  const plan = request.value;
  if (!plan) return isServed && widePanel("plan", "Plan", null, notice(request, "The plan"));
  const [verdict, ...others] = plan.lines;
  const entries = planEntries(plan);
  const editsScript = entries.every((entry) => entry.edits.length > 0);
  return widePanel(
    "plan",
    "Plan",
    null,
    html("p", { class: "verdict" }, prose(verdict)),
    hint(prose(others.join(" "))),
    entries.length > 0 && [
      slot("plan-totals-slot"),
      slot("plan-l1"),
      controls(
        html(
          "span",
          { class: "buttons" },
          button("All on", () => switchEntries(entries, true)),
          button("All off", () => switchEntries(entries, false)),
        ),
        button("Download plan.json", () => downloadPlan(run, plan), { class: "action" }),
        hint("The file has the entries that are on. A row opens its op with the changes applied."),
      ),
      slot("plan-entries"),
    ],
    plan.page.rewrite_lines.map((line) => html("p", {}, prose(line))),
    commandLine(plan.command),
    entries.length > 0 &&
      commandLine(
        editsScript
          ? "npe predict --plan plan.json -- python SCRIPT"
          : `${plan.page.whatif} --changes plan.json`,
      ),
  );
}

function renderPlan(run, request) {
  const plan = request?.value;
  show(
    "plan-slot",
    [request, request?.status],
    () => run.ops.length > 0 && planPanel(run, request),
  );
  if (!plan) return;
  show("plan-totals-slot", [state.off], () => planTotals(run, plan));
  show("plan-l1", [state.off, ...axisInputs()], () => planL1Chart(run, plan));
  show("plan-entries", [listedEntries], () => planTable(run, plan));
  entriesOn(plan).forEach((isOn, index) => showChecked(`entry-on-${index + 1}`, isOn));
}

// What the plan does with the opened op. The op's own views count none of its conversions.
function entriesOfOpPanel(plan, row, changes) {
  const own = planEntries(plan).filter((entry) => entry.files.includes(row.file));
  const shown = own.find(
    (entry) => entry.is_whatif && changesText(entry.changes) === changesText(changes),
  );
  const listed = shown ? [shown] : changes.length ? [] : own.slice(0, FIRST_LISTED_ENTRIES);
  return (
    listed.length > 0 &&
    widePanel(
      "op-entries",
      "In the plan",
      null,
      listed.map((entry) => [
        html(
          "p",
          {},
          shown && "These are the changes of ",
          linkButton(`entry ${entry.rank}`, () => goToEntry(entry)),
          `${shown ? ", which" : ""} gains ${microseconds(entry.gain_ns)} `,
          `in ${counted(entry.calls, "call")}.`,
          shown &&
            entry.conversion_ns > 0 &&
            " The views here show the op alone, without its conversions.",
        ),
        entryLines(entry),
      ]),
    )
  );
}
