// The opened op: which it is, which changes it is shown with, and its views.

const MOST_OFFERED_OPS = 300;

const opOfKey = remembered((run) => new Map(allOps(run).map((op) => [op.key, op])));
const openedRow = (run) => opOfKey(run).get(state.op ?? longestOpKey);

// An op of a report or a graph stands for all of its equal calls, and a traced op for one.
function opChooser(run, row) {
  const alike = allOps(run).filter((op) => op.name === row.name);
  const callsText = (op) => {
    if (!op.calls) return "outside the total";
    const allNs = 1000 * op.time_us;
    return op.calls === 1
      ? microseconds(allNs)
      : `${number(op.calls)} calls of ${microseconds(allNs / op.calls)}, ` +
          `${microseconds(allNs)} in all`;
  };
  const options = run.is_modelled
    ? alike
        .sort((a, b) => b.time_us - a.time_us)
        .map((op) => [op.key, `${op.title}: ${callsText(op)}`])
    : alike.map((op, i) => [op.key, `${i + 1}: ${op.label}, ${callsText(op)}`]);
  const first = Math.max(0, alike.indexOf(row) - MOST_OFFERED_OPS / 2);
  return (
    alike.length > 1 &&
    chooser(
      run.is_modelled ? "Ops of this name" : "Execution",
      "execution",
      options.slice(first, first + MOST_OFFERED_OPS),
      (key) => openOp({ key }),
      row.key,
    )
  );
}

function opHeading(run, row) {
  const [own, index] = [run.timeline.lanes[0], allOps(run).indexOf(row)];
  const sources = unique(
    [...own.calls.op.keys()]
      .filter((call) => own.calls.op[call] === index)
      .map((call) => sourceOf(run, own, call)),
  ).filter(Boolean);
  const toLine = (source) => go({ line: source }, { to: "script" });
  return html(
    "div",
    { class: "controls heading" },
    html("h2", {}, row.tensors ? row.title : row.label),
    row.tensors && row.file && hint(row.label),
    sources
      .slice(0, LISTED_LINES)
      .map((source) => linkButton(shortSource(source), () => toLine(source))),
    opChooser(run, row),
  );
}

const unmodelledPanel = (run, row) =>
  widePanel(
    "headline",
    "Not simulated",
    null,
    html("p", {}, `It is not simulated, because ${row.reason}.`),
    row.calls > 0 &&
      figures([
        ["Calls", number(row.calls)],
        row.measured_us != null && ["All calls, measured", microseconds(1000 * row.measured_us)],
        isUntimed(row) && [
          "To move its tensors, at least",
          microseconds(row.floor_ns),
          "in each call",
        ],
        row.dram_pct != null && [
          "DRAM, over the measured time",
          `${number(row.dram_pct, 1)}% of peak`,
        ],
        row.math_pct != null && [
          "Math, over the measured time",
          `${number(row.math_pct, 1)}% of peak`,
        ],
        row.cores != null && ["Cores", number(row.cores)],
        row.fidelity && ["Fidelity", row.fidelity],
      ]),
    row.tensors && html("p", {}, html("code", {}, row.tensors)),
  );

const opViews = (op, row) => [
  headlinePanel(op, row),
  slot("entry-slot"),
  slot("tensors-slot"),
  findingsPanel(op),
  speedOfLightPanel(op, row),
  heatMapPanel(op),
  pipelinePanel(op),
  trafficPanel(op),
  rooflinePanel(op),
  slot("zones-slot"),
];

function renderOpViews(run, row, question, plan) {
  const { changes } = question;
  const request = need("op", question);
  const op = request.value;
  const what = changes.length ? `${row.label} with ${changesWords(changes)}` : row.label;
  show("views", [request, request.status], () =>
    op
      ? opViews(op, row)
      : html(
          "div",
          { class: "wide" },
          notice(request, what),
          !isServed &&
            changes.length > 0 &&
            button("Back to the recorded op", () => applyChanges([])),
        ),
  );
  if (!op) return;
  const advice = need("advice", question);
  show("advice", [advice, advice.status], () => adviceList(op, advice, changes));
  show("entry-slot", [plan], () => plan && entriesOfOpPanel(plan, row, changes));
  show("tensors-slot", [orderOf("tensors")], () => op.call && tensorsPanel(op));
  show("zones-slot", [orderOf("zones")], () => zonesPanel(op, run.zone_sources));
  renderHeatMap(op);
  renderPipeline(op, question);
}

function renderOp(run, about, plan) {
  const row = run && openedRow(run);
  const changes = stateChanges();
  show("op", [run, row, state.op && !row && state.op, !changes], () => {
    if (!row)
      return run && state.op && problem(`This run has no op '${state.op}'. Choose another.`);
    if (!changes) return problem("The changes in the address are damaged. Open the op again.");
    return [
      opHeading(run, row),
      html(
        "div",
        { class: "panels" },
        row.file ? [slot("whatif-slot"), slot("views")] : unmodelledPanel(run, row),
      ),
    ];
  });
  if (!row?.file || !changes) return;
  const aboutOp = { ...about, op: row.file, position: run.ops.indexOf(row) };
  const recorded = isServed && need("op", { ...aboutOp, changes: [] }).value;
  show(
    "whatif-slot",
    [recorded, state.changes, state.step],
    () => recorded && whatifPanel(recorded, changes),
  );
  renderOpViews(run, row, { ...aboutOp, changes }, plan);
}
