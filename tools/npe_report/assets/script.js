// The user's script, with each line's time and what the plan can gain on it.

const LISTED_LINES = 6;

const hasScript = (run) => run.timeline.sources.some(Boolean);
const fileOf = (source) => source.slice(0, source.lastIndexOf(":"));

// By `file:line`, the longest first.
const timedLines = remembered((lane, run) => {
  const calls = [...lane.calls.op.keys()].filter((call) => sourceOf(run, lane, call));
  const timeOf = (call) =>
    isUntimed(allOps(run)[lane.calls.op[call]]) ? 0 : lane.calls.time_ns[call];
  const wholeNs = sum([...lane.calls.op.keys()], timeOf) || 1;
  const lines = groupBy(calls, (call) => lane.calls.source[call]).map((own) => {
    const timeNs = sum(own, timeOf);
    return {
      source: sourceOf(run, lane, own[0]),
      calls: own,
      timeNs,
      pct: (100 * timeNs) / wholeNs,
    };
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

// The last line of the call that begins at this one.
const endOfCall = (file, line) =>
  line + (file.lines ? largest(file.calls[line] ?? [], (text) => linesOf(text).length - 1) : 0);

// Pairs of a line's number and its text. Without the file, only the lines that call ttnn are known.
function linesToShow(file, hasFigures) {
  const calling = Object.keys(file.calls).map(Number);
  if (!file.lines) {
    return calling
      .filter((line) => state.whole || hasFigures(line))
      .map((line) => [line, file.calls[line].map(dedented).join("\n")]);
  }
  const wanted = new Set();
  for (const line of calling.filter(hasFigures)) {
    for (let own = line; own <= endOfCall(file, line); own += 1) wanted.add(own);
    for (const own of enclosingLines(file.lines, line)) wanted.add(own);
  }
  return file.lines
    .map((text, i) => [i + 1, text])
    .filter(([line]) => state.whole || wanted.has(line));
}

function lineDetail(run, own, line, entries) {
  const byOp = groupBy(line.calls, (call) => own.calls.op[call]).map((calls) => ({
    op: allOps(run)[own.calls.op[calls[0]]],
    count: calls.length,
    timeNs: sum(calls, (call) => own.calls.time_ns[call]),
  }));
  return html(
    "ul",
    { id: "line-ops" },
    byOp
      .sort((a, b) => b.timeNs - a.timeNs)
      .map(({ op, count, timeNs }) =>
        html(
          "li",
          {},
          linkButton(op.title, () => openOp(op)),
          isUntimed(op) ? ": at least " : ": ",
          `${microseconds(timeNs)} in ${counted(count, "call")}, `,
          op.file ? `bound by ${op.bound_by}` : "with no model",
        ),
      ),
    entries.map((entry) =>
      html(
        "li",
        {},
        linkButton(`Plan entry ${entry.rank}`, () => goToEntry(entry)),
        ` gains ${microseconds(entry.gain_ns)}: ${entry.steps.join("; ")}`,
      ),
    ),
  );
}

function scriptTable(run, file, plan) {
  const own = shownLane(run);
  const hasGains = plan && chosenChip(run) == null;
  const sourceAt = (lineNumber) => `${file.name}:${lineNumber}`;
  const timedAt = (lineNumber) => timedLines(own, run).get(sourceAt(lineNumber));
  const entriesOf = Map.groupBy(hasGains ? planEntries(plan) : [], (entry) => entry.source);
  const entriesAt = (lineNumber) => entriesOf.get(sourceAt(lineNumber)) ?? [];
  const shown = linesToShow(file, (one) => timedAt(one) || entriesAt(one).length);
  const chosen = shown.find(([one]) => timedAt(one) && sourceAt(one) === state.line)?.[0];

  function lineRow([lineNumber, text], index) {
    const [line, entries] = [timedAt(lineNumber), entriesAt(lineNumber)];
    const choose = () => go({ line: lineNumber === chosen ? null : line.source });
    const picking = line && {
      id: `line-${lineNumber}`,
      "aria-selected": lineNumber === chosen,
      ...pressable(choose),
    };
    const kinds = () => unique(line.calls.map((call) => allOps(run)[own.calls.op[call]].kind));
    const code = text || !line ? text : `# ${kinds().join(", ")}`;
    const lacksSome = line?.calls.some((call) => isUntimed(allOps(run)[own.calls.op[call]]));
    const skips = file.lines && index > 0 && lineNumber > shown[index - 1][0] + 1;
    return html(
      "tr",
      { class: skips && "after-skip", ...picking },
      numberCell(lineNumber, "faint"),
      numberCell(line && [lacksSome && "over ", number(line.timeNs / 1000, 1)]),
      fill(
        numberCell(line && number(line.pct, 1), "bar roomy"),
        { style: line && `--share:${line.pct}%` },
        [],
      ),
      hasGains &&
        numberCell(
          entries.length > 0 && number(sum(entries, (entry) => entry.gain_ns) / 1000, 1),
          "gain",
        ),
      numberCell(line && number(line.calls.length), "roomy"),
      html(
        "td",
        { class: "text" },
        html(
          "code",
          {},
          linesOf(code).map((one) => [colouredLine(one), "\n"]),
        ),
      ),
    );
  }

  const rows = shown.map(lineRow);
  if (chosen) {
    rows.splice(
      1 + shown.findLastIndex(([one]) => one <= endOfCall(file, chosen)),
      0,
      html(
        "tr",
        { class: "detail" },
        html("td", { colspan: 6 }, lineDetail(run, own, timedAt(chosen), entriesAt(chosen))),
      ),
    );
  }
  return html(
    "div",
    { id: "script-table", class: "scroll" },
    html(
      "table",
      {},
      html(
        "thead",
        {},
        html(
          "tr",
          {},
          numberHeading("Line"),
          numberHeading("Time (µs)"),
          numberHeading("Share (%)", "roomy"),
          hasGains && numberHeading("To gain (µs)"),
          numberHeading("Calls", "roomy"),
          html("th", {}, file.name),
        ),
      ),
      html("tbody", {}, rows),
    ),
  );
}

function revealChosenLine() {
  const frame = byId("script-table");
  const row = frame?.querySelector("[aria-selected]");
  if (!row) return;
  const offset = row.offsetTop - frame.scrollTop;
  if (offset < 20 || offset > frame.clientHeight - 60) frame.scrollTop = row.offsetTop - 80;
}

function scriptView(run, { files, was_searched: wasSearched }, plan) {
  const lines = [...timedLines(shownLane(run), run).values()];
  const named = (source) => source && files.find((file) => file.name === fileOf(source));
  const file = named(state.line) ?? named(lines[0]?.source) ?? files[0];
  if (!file) return hint("The graph names no line of a file.");
  requestAnimationFrame(revealChosenLine);
  const longestIn = (name) =>
    lines.find((line) => fileOf(line.source) === name)?.source ?? `${name}:1`;
  return [
    controls(
      files.length > 1 &&
        chooser(
          "File",
          "script-file",
          files.map(({ name }) => [name, name]),
          (name) => go({ line: longestIn(name) }),
          file.name,
        ),
      checkbox(
        file.lines ? "Whole file" : "Calls that launch no op too",
        "whole",
        (isOn) => go({ whole: isOn ? "yes" : null }),
        Boolean(state.whole),
      ),
      hint("Longest:"),
      lines
        .slice(0, LISTED_LINES)
        .map(({ source, pct }) =>
          linkButton(`${shortSource(source)} (${percent(pct)})`, () => go({ line: source }), {
            id: `to-${source}`,
          }),
        ),
    ),
    scriptTable(run, file, plan),
    allOps(run).some(isUntimed) && hint("A time with 'over' leaves out calls that have no model."),
    !file.lines &&
      hint(
        wasSearched
          ? `${file.name} was not found as it was when the graph was made, ` +
              "so these are only its calls of ttnn. " +
              "--source DIR names the folder in which the script ran."
          : "These are only the script's calls of ttnn. " +
              "With --source DIR, this file holds the whole script.",
      ),
  ];
}

const scriptPanel = (run) =>
  widePanel(
    "script",
    "Source",
    `Each line's ${run.basis} time in all its calls, and what the plan gains on it. A line lists ` +
      "its ops, and marks its calls in the timeline.",
    slot("script-view"),
  );

function renderScript(run, request, plan) {
  show("script-view", [request, request?.status, plan, state.chip, state.line, state.whole], () =>
    request.value ? scriptView(run, request.value, plan) : notice(request, "The script"),
  );
}
