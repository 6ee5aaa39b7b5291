// The opened op: which it is, which changes it is shown with, and its views.

const openedRow = (run) => run.ops.find((op) => op.file === (state.op ?? longestOpFile));

function opHeading(run, row) {
  const executions = run.ops.filter((op) => op.name === row.name);
  const options = executions.map((op, i) =>
    [op.file, `${i + 1}: ${op.label}, ${number(op.time_us, 2)} µs`]);
  return html("div", { class: "controls heading" }, html("h2", {}, row.label),
    executions.length > 1 && chooser("Execution", "execution", options, openOp, row.file));
}

const opViews = (op) => [
  headlinePanel(op), slot("tensors-slot"), findingsPanel(op), speedOfLightPanel(op),
  heatMapPanel(op), pipelinePanel(op), memoryPanel(op), rooflinePanel(op), slot("zones-slot"),
];

function renderOpViews(run, row, question) {
  const { changes } = question;
  const request = need("op", question);
  const op = request.value;
  const what = changes.length ? `${row.label} with ${changesWords(changes)}` : row.label;
  show("views", [request, request.status], () => (op ? opViews(op) : html("div",
    { class: "wide" }, notice(request, what),
    !isServed && changes.length > 0 && button("Back to the recorded op", () => applyChanges([])))));
  if (!op) return;
  const advice = need("advice", question);
  show("advice", [advice, advice.status], () => adviceList(advice, changes));
  show("tensors-slot", [orderOf("tensors")], () => op.call && tensorsPanel(op));
  show("zones-slot", [orderOf("zones")], () => zonesPanel(op, run.zone_sources));
  renderHeatMap(op);
  renderPipeline(op, question);
}

function renderOp(run, about) {
  const row = run && openedRow(run);
  const changes = stateChanges();
  show("op", [run, row, state.op && !row && state.op, !changes], () => {
    if (!row) return run && state.op && problem(`This run has no op '${state.op}'. Choose another.`);
    if (!changes) return problem("The changes in the address are damaged. Open the op again.");
    return [opHeading(run, row),
      html("div", { class: "panels" }, slot("whatif-slot"), slot("views"))];
  });
  if (row && changes) {
    const aboutOp = { ...about, op: row.file, position: run.ops.indexOf(row) };
    const recorded = isServed && need("op", { ...aboutOp, changes: [] }).value;
    show("whatif-slot", [recorded, state.changes, state.step],
      () => recorded && whatifPanel(recorded, changes));
    renderOpViews(run, row, { ...aboutOp, changes });
  }
  if (run && isOpWanted) {
    isOpWanted = false;
    // Once the parts above it have their height.
    requestAnimationFrame(() => byId("op").scrollIntoView());
    byId("op").focus({ preventScroll: true });
  }
}
