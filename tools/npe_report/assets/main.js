// Opens a run and its ops. An answer that a later click has overtaken is dropped.

const byId = (id) => document.getElementById(id);
const state = { runId: 0, run: null, opened: null, devices: [], turn: 0 };

async function work(status, fetchData, show, problems = byId("op")) {
  const turn = ++state.turn;
  byId("status").textContent = status;
  try {
    const data = await fetchData();
    if (turn === state.turn) show(data);
  } catch (error) {
    if (turn === state.turn) replaceCharts(problems, html("p", { class: "problem" }, error.message));
  }
  if (turn === state.turn) byId("status").textContent = "";
}

function showOp(row, recorded) {
  const executions = state.run.ops.filter((op) => op.name === row.name);
  const heading = html("div", { class: "controls heading" }, html("h2", {}, row.label),
    executions.length > 1 && chooser("Execution", "execution",
      executions.map((op, i) => [op.index, `${i + 1}: ${op.label}, ${number(op.time_us, 2)} µs`]),
      (index) => openOp(state.run.ops[index]), row.index));
  if (!recorded) {
    return replaceCharts(byId("op"), heading,
      html("p", { class: "problem" }, "Only the longest ops are drawn in this file. Choose this one with --id, or use npe view."));
  }
  const views = html("div", { class: "panels" });
  const draw = (op) => replaceCharts(views, headlinePanel(op), findingsPanel(op), speedOfLightPanel(op), heatMapPanel(op),
    pipelinePanel(op), memoryPanel(op), rooflinePanel(op), zonesPanel(op, state.run.zone_sources));
  const outcome = html("div", { id: "gain", class: "verdict" });
  const tryOut = (change) => work("Simulating…", () => (change ? source.whatif(state.runId, row.index, change) : recorded), (op) => {
    outcome.textContent = change ? gainText(op.result) : "";
    draw(op);
  }, outcome);
  replaceCharts(byId("op"), heading, source.whatif ? whatifPanel(recorded.result, state.devices, outcome, tryOut) : "", views);
  draw(recorded);
}

function openOp(row, scroll = true) {
  state.opened = row;
  return work("Loading the op…", () => source.op(state.runId, row.index), (op) => {
    showOp(row, op);
    if (scroll) byId("op").scrollIntoView();
  });
}

function showComparison(pairs) {
  byId("comparison")?.remove();
  if (pairs) byId("ops").after(comparisonPanel(pairs));
}

function showRun(run) {
  run.ops.forEach((op, index) => { op.index = index; });
  state.run = run;
  state.opened = run.ops.length ? longestOf(run.ops) : null;
  if (embedded) byId("choosers").textContent = run.title;
  document.title = `${run.title}: libnpe report`;
  byId("run").replaceChildren(html("div", { class: "panels" },
    state.opened && [systemPanel(run), opsPanel(run, () => state.opened.name, openOp)], warningsPanel(run)));
  showComparison(run.comparison);
  if (state.opened) openOp(state.opened, false);
}

function openRun(runId) {
  state.runId = runId;
  byId("run").replaceChildren();
  replaceCharts(byId("op"));
  if (byId("baseline")) byId("baseline").value = "";
  return work("Analysing the run…", () => source.run(runId), showRun);
}

async function compareWith(baseline) {
  const { runId } = state;
  try {
    const pairs = baseline === "" ? null : await source.compare(runId, baseline);
    if (runId === state.runId && byId("ops")) showComparison(pairs);
  } catch (error) {
    byId("status").textContent = error.message;
  }
}

function showWorkspace({ runs, devices }) {
  const options = runs.map((run) => [run.id, run.name]);
  state.devices = devices;
  byId("choosers").replaceChildren(chooser("Run", "runs", options, openRun),
    runs.length > 1 ? chooser("Baseline", "baseline", [["", "none"], ...options], compareWith) : "");
  if (runs.length) openRun(runs[0].id);
}

if (embedded) openRun(0);
else work("Looking for runs…", source.workspace, showWorkspace);
