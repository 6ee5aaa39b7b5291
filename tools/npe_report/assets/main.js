// Draws the state. Every click, every answer and every step in the history ends here.

// Above this, a plan takes minutes and as much memory again, so it waits to be asked for.
const MOST_TRANSFERS_PLANNED_UNASKED = 300_000;
const MOST_MODELS_PLANNED_UNASKED = 60;
const LISTING_EVERY_MS = 3000;
const LISTING_SHARE = 0.05; // Of the server's time, since a listing walks the whole workspace.
const THEMES = [
  ["", "system"],
  ["light", "light"],
  ["dark", "dark"],
];
let listing = { number: 0, startMs: performance.now() }; // A new number is a new question.
let workspace = null;

function listRunsAgain() {
  if (!listing.timer || document.hidden) return;
  clearTimeout(listing.timer);
  requests.delete(listing.key); // Old lists must not crowd out the answers that are kept.
  listing = { number: listing.number + 1, startMs: performance.now() };
  renderOnceReleased();
}

function renderChoosers() {
  const request = need("workspace", { listing: listing.number });
  if (request.status !== "pending" && !listing.timer) {
    listing.key = request.key;
    const tookMs = performance.now() - listing.startMs;
    listing.timer = setTimeout(listRunsAgain, Math.max(LISTING_EVERY_MS, tookMs / LISTING_SHARE));
  }
  if (request.value && JSON.stringify(request.value) !== JSON.stringify(workspace)) {
    workspace = request.value;
  }
  show("choosers", [workspace, state.run, state.baseline], () => {
    const options = (chosen) => {
      const runs = workspace.runs.map((run) => [run.key, run.name]);
      const isMissing = chosen && !runs.some(([key]) => key === chosen);
      return isMissing ? [...runs, [chosen, `${chosen} (missing)`]] : runs;
    };
    const openRun = (run) => go({ ...cleared(RUN_KEYS), run });
    return (
      workspace && [
        chooser("Run", "runs", options(state.run), openRun, state.run),
        workspace.runs.length > 1 &&
          chooser(
            "Baseline",
            "baseline",
            [["", "none"], ...options(state.baseline)],
            (baseline) => go({ baseline }),
            state.baseline,
          ),
      ]
    );
  });
}

const runName = (key) => workspace?.runs.find((run) => run.key === key)?.name ?? key;

function renderStatus() {
  const changed = watchedRuns().includes(server.changedRun?.run) && server.changedRun;
  show("status", [server.whyLost, changed], () => [
    server.whyLost && problem(server.whyLost),
    changed &&
      problem(
        `The files of ${runName(changed.run)} changed at ` +
          `${changed.time.toLocaleTimeString()}, and were read again. `,
        button("Dismiss", () => {
          server.changedRun = null;
          render();
        }),
      ),
  ]);
}

function isPlannedUnasked(run) {
  return run.is_modelled
    ? run.ops.length <= MOST_MODELS_PLANNED_UNASKED
    : sum(run.ops, (op) => op.transfer_count) <= MOST_TRANSFERS_PLANNED_UNASKED;
}

const runViews = (run) => [
  systemPanel(run),
  slot("comparison-slot"),
  hasTimeline(run) && timelinePanel(run),
  slot("memory-slot"),
  hasScript(run) && scriptPanel(run),
  opsPanel(run),
  slot("plan-slot"),
  warningsPanel(run),
];

// `about` names the run and the version of its files in each question.
function renderRun(about) {
  const request = about && need("run", about);
  const run = request?.value;
  show("run", [request, request?.status], () =>
    run
      ? runViews(run)
      : request && html("div", { class: "wide" }, notice(request, runName(state.run) ?? "The run")),
  );
  document.title = run ? `${run.title}: libnpe report` : "libnpe report";
  longestOpKey = run?.ops.length ? longestOf(run.ops).key : null;
  // The server answers in the order in which it is asked, and these are quick.
  const memory = run && hasTimeline(run) ? need("memory", about) : null;
  const source = run && hasScript(run) ? need("source", about) : null;
  const isPlanWanted = run?.ops.length > 0 && (!isServed || state.plan || isPlannedUnasked(run));
  const plan = isPlanWanted ? need("plan", about) : null;
  renderOp(run, about, plan?.value);
  if (run) {
    if (!isServed) show("choosers", [run], () => run.title);
    const hasBaseline = isServed ? stamps.has(state.baseline) : true;
    const comparison =
      hasBaseline && need("comparison", { ...about, baseline: stamps.get(state.baseline) });
    show(
      "comparison-slot",
      [comparison, comparison.status, orderOf("comparison")],
      () => comparison && comparisonPanel(run, comparison),
    );
    if (hasTimeline(run)) renderTimeline(run);
    renderRunMemory(run, memory);
    renderScript(run, source, plan?.value);
    renderOps(run, plan?.value);
    renderPlan(run, plan);
  }
  renderNavigation(run);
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
  keepPlace(isLoading() || (isServed && !stamps.has(state.run)));
  dropUnneeded();
  if (document.activeElement === document.body) byId(focused)?.focus({ preventScroll: true });
}

// To replace or move what is being pressed would swallow the click, or break the drag off.
function renderOnceReleased() {
  if (document.querySelector("main :active")) requestAnimationFrame(renderOnceReleased);
  else render();
}

addEventListener("hashchange", render);
if (isServed)
  for (const type of ["focus", "visibilitychange"]) addEventListener(type, listRunsAgain);
render();
