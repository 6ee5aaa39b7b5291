// Draws the state. Every click, every answer and every step in the history ends here.

// Above this, a plan takes minutes and as much memory again, so it waits to be asked for.
const MOST_TRANSFERS_PLANNED_UNASKED = 300_000;
const THEMES = [["", "system"], ["light", "light"], ["dark", "dark"]];
let runListings = 0;  // Counting up asks for the list of runs again.
let workspace = null;

function renderChoosers() {
  const request = need("workspace", { listing: runListings });
  if (request.value && JSON.stringify(request.value) !== JSON.stringify(workspace)) {
    workspace = request.value;
  }
  show("choosers", [workspace, state.run, state.baseline], () => {
    const options = (chosen) => {
      const runs = workspace.runs.map((run) => [run.key, run.name]);
      const isMissing = chosen && !runs.some(([key]) => key === chosen);
      return isMissing ? [...runs, [chosen, `${chosen} (missing)`]] : runs;
    };
    const openRun = (run) => go({ ...cleared(["op", "chip", "plan", ...OP_KEYS]), run });
    return workspace && [
      chooser("Run", "runs", options(state.run), openRun, state.run),
      workspace.runs.length > 1 && chooser("Baseline", "baseline",
        [["", "none"], ...options(state.baseline)], (baseline) => go({ baseline }), state.baseline),
    ];
  });
}

const runName = (key) => workspace?.runs.find((run) => run.key === key)?.name ?? key;

function renderStatus() {
  const changed = watchedRuns().includes(server.changedRun?.run) && server.changedRun;
  show("status", [server.whyLost, changed], () => [
    server.whyLost && problem(server.whyLost),
    changed && problem(`The files of ${runName(changed.run)} changed at ` +
      `${changed.time.toLocaleTimeString()}, and were read again.`),
  ]);
}

// `about` names the run and the version of its files in each question.
function renderRun(about) {
  const request = about && need("run", about);
  const run = request?.value;
  show("run", [request, request?.status], () => (run
    ? [systemPanel(run), slot("comparison-slot"), slot("plan-slot"), opsPanel(run),
      warningsPanel(run)]
    : request && html("div", { class: "wide" }, notice(request, runName(state.run) ?? "The run"))));
  document.title = run ? `${run.title}: libnpe report` : "libnpe report";
  longestOpFile = run?.ops.length ? longestOf(run.ops).file : null;
  renderOp(run, about);
  if (!run) return;
  if (!isServed) show("choosers", [run], () => run.title);

  const hasBaseline = isServed ? stamps.has(state.baseline) : true;
  const comparison = hasBaseline &&
    need("comparison", { ...about, baseline: stamps.get(state.baseline) });
  show("comparison-slot", [comparison, comparison.status, orderOf("comparison")],
    () => comparison && comparisonPanel(comparison));

  const isSmall = sum(run.ops, (op) => op.transfer_count) <= MOST_TRANSFERS_PLANNED_UNASKED;
  const plan = run.ops.length > 0 && (!isServed || isSmall || state.plan) && need("plan", about);
  show("plan-slot", [plan, plan?.status, orderOf("plan")],
    () => run.ops.length > 0 && planPanel(plan));
  renderOps(run, plan?.value);
}

function render() {
  // An answer may arrive after Back has changed the address, and before the event that says so.
  state = readAddress();
  const focused = document.activeElement?.id;
  document.documentElement.dataset.theme = state.theme ?? "";
  show("theme-slot", [], () => chooser("Theme", "theme", THEMES, (theme) => go({ theme })));
  showValue("theme", state.theme ?? "");
  if (isServed) {
    renderChoosers();
    if (!state.run && workspace?.runs.length) {
      go({ run: workspace.runs[0].key }, { isSmallStep: true });
      return;
    }
    keepStampsCurrent();
    renderStatus();
    // The list gives the runs' names and the form's devices, so their views wait for it.
    renderRun(workspace && stamps.has(state.run) ? { run: stamps.get(state.run) } : null);
  } else {
    renderRun({});
  }
  dropUnneeded();
  if (document.activeElement === document.body) byId(focused)?.focus({ preventScroll: true });
}

// To replace or move what is being pressed would swallow the click, or break the drag off.
function renderOnceReleased() {
  if (document.querySelector("main :active")) requestAnimationFrame(renderOnceReleased);
  else render();
}

addEventListener("hashchange", render);
if (isServed) {
  addEventListener("focus", () => {
    runListings += 1;
    render();
  });
}
render();
