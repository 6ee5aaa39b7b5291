// What to fix first: the plan's entries with their code, each of which can be switched off.

const FIRST_LISTED_ENTRIES = 12;
const USE_WORDS = { tensor: "", copy: "A converted copy of ", buffers: "Circular buffers of " };

const hashOf = (text) =>
  [...text].reduce((hash, letter) => Math.imul(hash ^ letter.codePointAt(0), 16777619) >>> 0, 2166136261);

// The address names an entry by what it is, since its rank changes with the run.
const planEntries = remembered((plan) => {
  const seen = new Map();
  return plan.ops.map((entry, index) => {
    const shown = plan.page.entries[index];
    const identity = `${shown.title} ${entry.source}`;
    seen.set(identity, (seen.get(identity) ?? 0) + 1);
    const key = hashOf(`${identity} ${seen.get(identity)}`).toString(36);
    return { ...entry, ...shown, rank: index + 1, key };
  });
});

const keysOff = () => state.off?.split("-") ?? [];
const entriesOn = (plan) => planEntries(plan).map((entry) => !keysOff().includes(entry.key));

function switchEntries(entries, isOn) {
  const others = keysOff().filter((key) => !entries.some((entry) => entry.key === key));
  go({ off: [...others, ...(isOn ? [] : entries.map((entry) => entry.key))].join("-") }, { isSmallStep: true });
}

// Where an entry that is on meets one that is off, a tensor has to be converted between them.
const handoversNs = (plan, isOn) => sum(plan.handovers, (one) => {
  const [isProducerOn, isConsumerOn] = [one.producer, one.consumer].map((index) => isOn[index] ?? false);
  if (isProducerOn === isConsumerOn) return 0;
  return isProducerOn ? one.producer_only_ns : one.consumer_only_ns;
});

const plannedNs = (plan, isOn) => plan.total_ns -
  sum(plan.ops.filter((_, index) => isOn[index]), (entry) => entry.gain_ns) + handoversNs(plan, isOn);

function plannedL1(run, plan, isOn) {
  const [holders, numbers] = [[], new Map()];
  const uses = plan.page.l1_uses.map((use) => {
    const words = present([USE_WORDS[use.kind] + use.label, use.source]).join(", at ");
    if (!numbers.has(words)) numbers.set(words, holders.push(words) - 1);
    return [numbers.get(words), isOn[use.entry] ? use.planned_bytes : use.bytes, use.first_call, use.last_call];
  });
  return { holders, stack: stackOf(uses.filter(([, bytes]) => bytes > 0), callCount(run.timeline.lanes[0])) };
}

// As Plan.without() makes it.
function planFile(run, plan, isOn) {
  const { page, lines, command, ...file } = plan;
  let gainNs = 0;
  const ops = plan.ops.map((entry, index) => {
    gainNs += isOn[index] ? entry.gain_ns : 0;
    return { ...entry, ...(!isOn[index] && { changes: [], flags: "" }),
      running_total_ns: plan.total_ns - gainNs };
  });
  return { ...file, ops, planned_ns: plannedNs(plan, isOn),
    peak_l1_bytes: page.l1_uses.length ? plannedL1(run, plan, isOn).stack.peakBytes : null };
}

function downloadPlan(run, plan) {
  const text = `${JSON.stringify(planFile(run, plan, entriesOn(plan)))}\n`;
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  html("a", { href, download: "plan.json" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const planBasis = (plan) => (plan.is_traced ? "predicted without the profiler"
  : plan.is_measured ? "measured" : "predicted") + (plan.gaps_ns ? ", with gaps" : "");

function planTotals(run, plan) {
  const isOn = entriesOn(plan);
  const [afterNs, gapsNs] = [plannedNs(plan, isOn), plan.gaps_ns ?? 0];
  const [onCount, conversionsNs] = [sum(isOn, Number), handoversNs(plan, isOn)];
  const peakBytes = plan.page.l1_uses.length > 0 && plannedL1(run, plan, isOn).stack.peakBytes;
  const isHostBound = 2 * gapsNs > plan.total_ns;
  return html("div", { id: "plan-totals", "aria-live": "polite" }, figures([
    ["Now", microseconds(plan.total_ns, 1), planBasis(plan)],
    [`With ${number(onCount)} of ${number(isOn.length)} entries`, microseconds(afterNs, 1),
      onCount < isOn.length && conversionsNs > 0 && `${microseconds(conversionsNs, 1)} to convert between on and off`],
    ["Gain", microseconds(plan.total_ns - afterNs, 1), isHostBound
      ? `${number((plan.total_ns - gapsNs) / (afterNs - gapsNs), 2)}× for the ops alone`
      : `${number(plan.total_ns / afterNs, 2)}×`],
    peakBytes !== false && ["Peak L1, with circular buffers", `${number(peakBytes)} bytes`,
      `of a core's ${number(plan.l1_bytes)}`],
  ]), peakBytes > plan.l1_bytes &&
    problem("These entries do not fit into L1 without the others. Switch more of them on, or off."));
}

function planL1Chart(run, plan) {
  const { holders, stack } = plannedL1(run, plan, entriesOn(plan));
  return stack.peakBytes > 0 && hasTimeline(run) && [
    html("div", { class: "lanes" }, stackLane(run, run.timeline.lanes[0], stack, { name: "L1, planned",
      limitBytes: plan.l1_bytes, marked: stack.peakCall, holderWords: (holder) => holders[holder] })),
    hint("Tensors and circular buffers with the entries that are on, along the timeline as it is " +
      `now. The peak is at ${callWords(run, run.timeline.lanes[0], stack.peakCall)}.`),
  ];
}

function entryCode(entry) {
  if (!entry.code) return null;
  const own = entry.replaces.length > 0 &&
    codeBlock("old", `Your code${entry.source ? `, at ${entry.source}` : ""}`, entry.replaces.join("\n"));
  const ran = !own && entry.code_before &&
    codeBlock("old", "As it ran", entry.code_before, differingLines(entry.code_before, entry.code));
  return codeBeside(own, ran, codeBlock("new", own ? "Replace it with" : "As planned", entry.code,
    ran ? differingLines(entry.code.replaceAll("  # changed", ""), entry.code_before) : markedLines(entry.code)));
}

const entryLines = (entry) => html("ul", { class: "steps" },
  entry.lines.map((line) => (line.startsWith("- ") ? html("li", {}, prose(line.slice(2)))
    : html("li", { class: "note" }, prose(line)))));

function entryRows(run, entry) {
  const op = opOfFile(run).get(entry.files[0]);
  const cell = (text, more = "") => html("td", { class: `number ${more}` }, text);
  const isAlone = entry.speedup !== 1;
  const box = html("input", { id: `entry-on-${entry.rank}`, type: "checkbox",
    "aria-label": `Entry ${entry.rank} is on`, onchange: () => switchEntries([entry], box.checked) });
  const code = entry.code && html("details", { open: entry.rank === 1,
    ontoggle: () => code.childElementCount === 1 && code.append(entryCode(entry)) },
  html("summary", {}, "ttnn code"));
  return html("tbody", { id: `entry-${entry.rank}`, tabindex: -1 },
    html("tr", op ? pressable(() => openOp(op, entry.is_whatif ? entry.changes : [])) : {},
      html("td", { onclick: (event) => event.stopPropagation() }, html("label", {}, box, ` ${entry.rank}`)),
      html("td", { class: "text" }, html("b", {}, entry.title), " ",
        entry.source && html("span", { class: "faint" }, shortSource(entry.source))),
      cell(number(entry.calls), "roomy"), cell(number(entry.time_ns / 1000, 2), "roomy"),
      cell(number(entry.gain_ns / 1000, 2), "gain"),
      cell(isAlone && [`${number(entry.speedup, 2)}× `, html("span", { class: "faint" },
        `(${entry.speedup_range.map((end) => number(end, 2)).join(" to ")})`)], "roomy")),
    html("tr", { class: "detail" }, html("td", { colspan: 6 }, html("div", {},
      entryLines(entry), code, !entry.code && entry.command && commandLine(entry.command)))));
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
  const heading = (text, more = "") => html("th", { class: `number ${more}` }, text);
  const rest = entries.slice(listedEntries);
  return [
    html("table", { id: "plan-table" },
      html("thead", {}, html("tr", {}, html("th", {}, "On"), html("th", {}, "Op"), heading("Calls", "roomy"),
        heading("Time (µs)", "roomy"), heading("To gain (µs)"), heading("Op alone", "roomy"))),
      entries.slice(0, listedEntries).map((entry) => entryRows(run, entry))),
    rest.length > 0 && controls(button(`Show ${number(rest.length)} more, with ` +
      `${microseconds(sum(rest, (entry) => entry.gain_ns), 1)} in all`, () => listEntries(entries.length))),
  ];
}

function planPanel(run, request) {
  if (!request) {
    return widePanel("plan", "Plan", "This run is large, so trying changes to it takes a while.",
      button("Find the plan", () => go({ plan: "yes" }), { class: "action" }));
  }
  const plan = request.value;
  if (!plan) return isServed && widePanel("plan", "Plan", null, notice(request, "The plan"));
  const [verdict, ...others] = plan.lines;
  const entries = planEntries(plan);
  const editsScript = entries.every((entry) => entry.edits.length > 0);
  return widePanel("plan", "Plan", null, sentences([verdict]), hint(prose(others.join(" "))),
    entries.length > 0 && [
      slot("plan-totals-slot"), slot("plan-l1"),
      controls(html("span", { class: "buttons" }, button("All on", () => switchEntries(entries, true)),
        button("All off", () => switchEntries(entries, false))),
      button("Download plan.json", () => downloadPlan(run, plan), { class: "action" }),
      hint("The file has the entries that are on. A row opens its op with the changes applied.")),
      slot("plan-entries"),
    ],
    plan.page.rewrite_lines.map((line) => html("p", {}, prose(line))),
    commandLine(plan.command),
    entries.length > 0 && commandLine(editsScript ? "npe predict --plan plan.json -- python SCRIPT"
      : `${plan.page.whatif} --changes plan.json`));
}

function renderPlan(run, request) {
  const plan = request?.value;
  show("plan-slot", [request, request?.status], () => run.ops.length > 0 && planPanel(run, request));
  if (!plan) return;
  show("plan-totals-slot", [state.off], () => planTotals(run, plan));
  show("plan-l1", [state.off, ...axisInputs()], () => planL1Chart(run, plan));
  show("plan-entries", [listedEntries], () => planTable(run, plan));
  entriesOn(plan).forEach((isOn, index) => showChecked(`entry-on-${index + 1}`, isOn));
}

// What the plan does with the opened op. The op's own views count none of its conversions.
function entriesOfOpPanel(plan, row, changes) {
  const own = planEntries(plan).filter((entry) => entry.files.includes(row.file));
  const shown = own.find((entry) => entry.is_whatif && changesText(entry.changes) === changesText(changes));
  const listed = shown ? [shown] : changes.length ? [] : own.slice(0, FIRST_LISTED_ENTRIES);
  return listed.length > 0 && widePanel("op-entries", "In the plan", null, listed.map((entry) => [
    html("p", {}, shown && "These are the changes of ", linkButton(`entry ${entry.rank}`, () => goToEntry(entry)),
      `${shown ? ", which" : ""} gains ${microseconds(entry.gain_ns)} in ${counted(entry.calls, "call")}.`,
      shown && entry.conversion_ns > 0 && " The views here show the op alone, without its conversions."),
    entryLines(entry),
  ]));
}
