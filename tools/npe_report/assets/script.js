// The user's script, with each line's time and what the plan can gain on it.

const LISTED_LINES = 6;

const hasScript = (run) => run.timeline.sources.some(Boolean);
const fileOf = (source) => source.slice(0, source.lastIndexOf(":"));

// By `file:line`, the longest first.
const timedLines = remembered((lane, run) => {
  const calls = [...lane.calls.op.keys()].filter((call) => sourceOf(run, lane, call));
  const wholeNs = sum(lane.calls.time_ns, (ns) => ns) || 1;
  const lines = groupBy(calls, (call) => lane.calls.source[call]).map((own) => {
    const timeNs = sum(own, (call) => lane.calls.time_ns[call]);
    return { source: sourceOf(run, lane, own[0]), calls: own, timeNs, pct: (100 * timeNs) / wholeNs };
  });
  return new Map(lines.sort((a, b) => b.timeNs - a.timeNs).map((line) => [line.source, line]));
});

// Those that begin the blocks and the statement round a line, such as its `def` and its `for`.
function* enclosingLines(lines, line) {
  let depth = lines[line - 1].search(/\S/);
  for (let above = line - 1; above > 0 && depth > 0; above -= 1) {
    const own = lines[above - 1].search(/(?<=^\s*)[^\s#)\]]/);
    if (own < 0 || own >= depth) continue;
    depth = own;
    yield above;
  }
}

// Pairs of a line's number and its text. Without the file, only the lines that call ttnn are known.
function linesToShow(file, timed) {
  const isTimed = (line) => timed.has(`${file.name}:${line}`);
  if (!file.lines) {
    return Object.entries(file.calls).filter(([line]) => isTimed(line) || state.whole)
      .map(([line, texts]) => [Number(line), texts.join("\n")]);
  }
  const wanted = new Set();
  for (const line of Object.keys(file.calls).map(Number).filter(isTimed)) {
    const end = line + largest(file.calls[line], (text) => linesOf(text).length - 1);
    for (let own = line; own <= end; own += 1) wanted.add(own);
    for (const own of enclosingLines(file.lines, line)) wanted.add(own);
  }
  return file.lines.map((text, i) => [i + 1, text]).filter(([line]) => state.whole || wanted.has(line));
}

function lineDetail(run, own, line, entries) {
  const byOp = groupBy(line.calls, (call) => own.calls.op[call]).map((calls) => ({
    op: allOps(run)[own.calls.op[calls[0]]], count: calls.length,
    timeNs: sum(calls, (call) => own.calls.time_ns[call]) }));
  return html("ul", { id: "line-ops" },
    byOp.sort((a, b) => b.timeNs - a.timeNs).map(({ op, count, timeNs }) => html("li", {},
      linkButton(op.title, () => openOp(op)), `: ${microseconds(timeNs)} in ${counted(count, "call")}, `,
      op.file ? `bound by ${op.bound_by}` : "with no model")),
    entries.map((entry) => html("li", {}, linkButton(`Plan entry ${entry.rank}`, () => goToEntry(entry)),
      ` gains ${microseconds(entry.gain_ns)}: ${entry.steps.join("; ")}`)));
}

function scriptTable(run, file, plan) {
  const own = shownLane(run);
  const timed = timedLines(own, run);
  const hasGains = plan && chosenChip(run) == null;
  const cell = (text, more = "") => html("td", { class: `number ${more}` }, text);
  let latest = 0;
  const rows = linesToShow(file, timed).map(([lineNumber, text]) => {
    const source = `${file.name}:${lineNumber}`;
    const line = timed.get(source);
    const entries = hasGains ? planEntries(plan).filter((entry) => entry.source === source) : [];
    const isChosen = line && source === state.line;
    const skips = file.lines && lineNumber > latest + 1 && latest > 0;
    latest = lineNumber;
    return [
      html("tr", { class: skips && "after-skip", ...(line && { id: `line-${lineNumber}`,
        "aria-selected": isChosen, ...pressable(() => go({ line: isChosen ? null : source })) }) },
      cell(lineNumber, "faint"), cell(line && number(line.timeNs / 1000, 1)),
      html("td", { class: "number bar roomy", style: line && `--share:${line.pct}%` },
        line && number(line.pct, 1)),
      hasGains && cell(entries.length > 0 && number(sum(entries, (one) => one.gain_ns) / 1000, 1), "gain"),
      cell(line && number(line.calls.length), "roomy"),
      html("td", { class: "text" }, html("code", {}, text || !line
        ? linesOf(text).map((one) => [colouredLine(one), "\n"])
        : `# ${unique(line.calls.map((call) => allOps(run)[own.calls.op[call]].kind)).join(", ")}`))),
      isChosen && html("tr", { class: "detail" },
        html("td", { colspan: 6 }, lineDetail(run, own, line, entries))),
    ];
  });
  const heading = (text, more = "") => html("th", { class: `number ${more}` }, text);
  return html("div", { id: "script-table", class: "scroll" }, html("table", {},
    html("thead", {}, html("tr", {}, heading("Line"), heading("Time (µs)"), heading("Share (%)", "roomy"),
      hasGains && heading("To gain (µs)"), heading("Calls", "roomy"), html("th", {}, file.name))),
    html("tbody", {}, rows)));
}

function chooseLine(source) {
  go({ line: source });
  const [row, frame] = [byId(`line-${source.split(":").at(-1)}`), byId("script-table")];
  if (row) frame.scrollTop = row.offsetTop - frame.clientHeight / 3;
}

function scriptView(run, { files, was_searched: wasSearched }, plan) {
  const lines = [...timedLines(shownLane(run), run).values()];
  const named = (source) => source && files.find((file) => file.name === fileOf(source));
  const file = named(state.line) ?? named(lines[0]?.source) ?? files[0];
  if (!file) return hint("The graph names no line of a file.");
  const longestIn = (name) => lines.find((line) => fileOf(line.source) === name)?.source ?? `${name}:1`;
  return [
    controls(files.length > 1 && chooser("File", "script-file", files.map(({ name }) => [name, name]),
      (name) => chooseLine(longestIn(name)), file.name),
    checkbox(file.lines ? "Whole file" : "Calls that launch no op too", "whole",
      (isOn) => go({ whole: isOn ? "yes" : null }), Boolean(state.whole)),
    hint("Longest:"), lines.slice(0, LISTED_LINES).map(({ source, pct }) =>
      linkButton(`${shortSource(source)} (${percent(pct)})`, () => chooseLine(source), { id: `to-${source}` }))),
    scriptTable(run, file, plan),
    !file.lines && hint(wasSearched
      ? `${file.name} was not found as it was when the graph was made, so these are only its calls ` +
        "of ttnn. --source DIR names the folder in which the script ran."
      : "These are only the script's calls of ttnn. With --source DIR, this file holds the whole script."),
  ];
}

const scriptPanel = (run) => widePanel("script", "Source",
  `Each line's ${run.basis} time in all its calls, and what the plan gains on it. A line lists ` +
  "its ops, and marks its calls in the timeline.", slot("script-view"));

function renderScript(run, request, plan) {
  show("script-view", [request, request?.status, plan, state.chip, state.line, state.whole],
    () => (request.value ? scriptView(run, request.value, plan) : notice(request, "The script")));
}
