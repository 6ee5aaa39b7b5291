// What each processor does over time, measured beside predicted: choosing, zooming and asking.

const MOST_PROCESSORS = 400;
const FEWEST_SHOWN_CYCLES = 20;
const PIPELINE_KEYS = [
  ["issue", "issuing"],
  ["wait", "waiting"],
  ["compute", "computing"],
  ["mixed", "too fine to draw: shares, stacked"],
  ["path", "critical path"],
  ["zone", "zone"],
];

const opScale = ({ detail }) => ({
  key: "span",
  length: detail.pipeline.last,
  least: FEWEST_SHOWN_CYCLES,
  focus: stateNumbers("at")[0],
});

function shownProcessors({ result, detail }) {
  const all = [...result.processors.keys()];
  const isNamed = matcher(state.procs ?? "");
  const chosen = state.procs
    ? all.filter((index) => isNamed(processorName(result, index)))
    : detail.pipeline.rows.map((row) => row.processor);
  const further = stateNumbers("also").filter((index) => index < all.length);
  return unique([...further, ...chosen])
    .slice(0, MOST_PROCESSORS)
    .sort((a, b) => a - b);
}

// The best that came with the op, while the server's detail is not there or there is no server.
function ownRows(op, processors) {
  const fine = decodeRows(op.detail.pipeline);
  const coarse = op.coarse_pipeline ? decodeRows(op.coarse_pipeline) : [];
  return processors.flatMap((processor) => {
    const own = (rows) => rows.filter((row) => row.processor === processor);
    return own(fine).length ? own(fine) : own(coarse);
  });
}

const rowId = (row) => `row-${row.processor}-${row.side}`;
const placeText = (row, cycle) => `${Math.floor(cycle)}-${rowId(row)}`;

// The first choice is a step of its own, so that Back does not leave the op.
const choose = (row, cycle) =>
  go({ at: placeText(row, cycle), ends: null }, { isSmallStep: "at" in state });

// A call that takes no time, such as a push, has no stretch. The one that leads up to it stands in.
function chosenStretch(rows) {
  const row = rows.find((one) => state.at?.endsWith(`-${rowId(one)}`));
  const [cycle] = stateNumbers("at");
  const stretch = row && stretchAt(row, cycle);
  const isInstant = state.ends && stretch?.label !== state.ends;
  return { row, cycle, stretch: (row && isInstant && stretchAt(row, cycle - 1)) || stretch };
}

function onPipelineKey(event, op, rows, span) {
  const { row = rows[0], cycle = span[0], stretch } = chosenStretch(rows);
  const inView = row.stretches.filter((one) => one.end > span[0] && one.start < span[1]);
  const along = (step) => {
    const next = inView[stretch ? inView.indexOf(stretch) + step : 0];
    if (next) choose(row, Math.max(next.start, span[0]));
  };
  const across = (step) => choose(rows[rows.indexOf(row) + step] ?? row, cycle);
  onTrackKey(event, opScale(op), {
    ArrowLeft: () => along(-1),
    ArrowRight: () => along(1),
    ArrowUp: () => across(-1),
    ArrowDown: () => across(1),
  });
  if (event.defaultPrevented) byId("cursor")?.scrollIntoView({ block: "nearest" });
}

function stretchHandlers(op, row, span) {
  const describe = (cycle) =>
    stretchAt(row, cycle) && stretchWords(op.result, row, stretchAt(row, cycle));
  return trackHandlers(opScale(op), span, describe, (cycle) => choose(row, cycle));
}

function pipelineDrawing(op, rows, span) {
  const { result } = op;
  const lastOnSilicon = largest(result.processors, (one) => one.measured_end ?? 0);
  const group = (sides) => {
    const { processor } = sides[0];
    const isLast = result.processors[processor].measured_end === lastOnSilicon;
    return html(
      "div",
      { class: "processor" },
      sides.map((row, i) =>
        namedRow(
          [
            html("b", {}, i === 0 && processorName(result, processor)),
            sides.length > 1 &&
              html("i", {}, row.side === "measured" && isLast ? "measured, last" : row.side),
          ],
          html(
            "div",
            { id: rowId(row), class: "track", ...stretchHandlers(op, row, span) },
            trackDrawing(row, span),
            zoneLanes(row, span),
          ),
        ),
      ),
    );
  };
  const zonesLeftOut = sum(rows, (row) => row.zonesLeftOut);
  return [
    html(
      "div",
      {
        id: "tracks",
        class: "scroll",
        tabindex: 0,
        role: "application",
        "aria-label": "Pipeline",
        onkeydown: (event) => onPipelineKey(event, op, rows, span),
      },
      timeAxis(span, "cycles"),
      groupBy(rows, (row) => row.processor).map(group),
    ),
    zonesLeftOut > 0 && hint(`${number(zonesLeftOut)} short visits to zones are not drawn.`),
  ];
}

function followWait(op, { processor, cycle, call }) {
  go({
    at: placeText({ processor, side: "predicted" }, cycle),
    ends: call,
    also: unique([...stateNumbers("also"), processor]).join("-"),
    span: spanShowing(opScale(op), cycle),
  });
}

// Within its frame. The window moves only for a wait that is followed.
function revealCursor() {
  const [cursor, frame] = [byId("cursor"), byId("tracks")];
  const offset = cursor.getBoundingClientRect().top - frame.getBoundingClientRect().top;
  if (offset < 0 || offset > frame.clientHeight - 16)
    frame.scrollTop += offset - frame.clientHeight / 2;
  if (state.ends && !wantedPlace) cursor.scrollIntoView({ block: "nearest" });
}

function chosenStretchView(op, rows, span) {
  const { row, cycle, stretch } = chosenStretch(rows);
  byId("cursor")?.remove();
  if (!stretch && !(row && state.ends)) {
    return hint("Choose a stretch to learn what it is, and what ends a wait.");
  }
  const { start = cycle, end = cycle, cycles = 0, ender } = stretch ?? {};
  if (end >= span[0] && start <= span[1]) {
    byId(rowId(row)).append(
      html("div", { id: "cursor", class: "cursor", style: extentStyle(span, start, end) }),
    );
    requestAnimationFrame(() => byId("cursor") && revealCursor());
  }
  return html(
    "p",
    {},
    state.ends &&
      html(
        "b",
        {},
        `${processorName(op.result, row.processor)} ends the wait with its ` +
          `${state.ends}, made at cycle ${number(cycle)}. `,
      ),
    stretch && stretchWords(op.result, row, stretch),
    " ",
    button("Zoom to it", () => zoomTo(opScale(op), start - cycles / 4, end + cycles / 4)),
    " ",
    ender && button("Go to what ended it", () => followWait(op, ender)),
  );
}

function pipelinePanel(op) {
  const filter = html("input", {
    id: "procs",
    type: "search",
    size: 22,
    placeholder: "* for all, or BRISC (1,*",
    oninput: () => go({ procs: filter.value, also: null }, { isSmallStep: true }),
  });
  return widePanel(
    "pipeline",
    "Pipeline",
    (op.is_sampled ? `${sampleWords(op)} ` : "") +
      "At first it shows processors on the critical path and those that finish last. " +
      "Drag to zoom. Arrow keys choose a stretch; + and - zoom, and Shift with an arrow pans.",
    controls(
      html("label", {}, "Processors ", filter),
      zoomButtons(() => opScale(op), op.is_sampled ? "Whole sample" : "Whole op"),
      html("output", { id: "pipeline-shown" }),
    ),
    controls(
      PIPELINE_KEYS.map(([kind, text]) =>
        html("span", { class: "key" }, html("i", { class: kind }), text),
      ),
    ),
    html("div", { id: "stretch", "aria-live": "polite" }),
    slot("pipeline-rows"),
    slot("pipeline-notice"),
  );
}

function renderPipeline(op, question) {
  const [processors, span] = [shownProcessors(op), shownSpan(opScale(op))];
  const request =
    isServed &&
    Boolean(state.span || state.procs || state.also) &&
    need("pipeline", { ...question, processors, span: { first: span[0], last: span[1] } });
  const rows = () => (request.value ? decodeRows(request.value) : ownRows(op, processors));
  const inputs = [request.value, state.span, state.procs, state.also];
  showValue("procs", state.procs ?? "");
  showValue(
    "pipeline-shown",
    `${processors.length} of ${op.result.processors.length} processors, ` +
      `cycles ${number(span[0])} to ${number(span[1])}`,
  );
  show("pipeline-notice", [request, request.status], () => request && notice(request, "Pipeline"));
  show("pipeline-rows", inputs, () => {
    const shown = rows();
    if (shown.length) return pipelineDrawing(op, shown, span);
    return !processors.length && html("p", {}, "No processor matches.");
  });
  show("stretch", [...inputs, state.at, state.ends], () => chosenStretchView(op, rows(), span));
}
