// What each processor does over time, measured beside predicted: choosing, zooming and asking.

const MOST_PROCESSORS = 400;
const FEWEST_SHOWN_CYCLES = 20;
const LEAST_DRAG_PIXELS = 6;
const PIPELINE_KEYS = [["issue", "issuing"], ["wait", "waiting"], ["compute", "computing"],
  ["mixed", "too fine to draw: shares, stacked"], ["path", "critical path"], ["zone", "zone"]];

function shownSpan({ detail: { pipeline } }) {
  const [first, last] = stateNumbers("span");
  return first < last && last <= pipeline.last ? [first, last] : [0, pipeline.last];
}

function zoomTo({ detail: { pipeline } }, first, last) {
  const cycles = Math.round(Math.min(pipeline.last, Math.max(FEWEST_SHOWN_CYCLES, last - first)));
  const start = Math.round(clamp((first + last - cycles) / 2, 0, pipeline.last - cycles));
  go({ span: cycles < pipeline.last ? `${start}-${start + cycles}` : null });
}

// Round the chosen stretch, if that is in view.
function zoomBy(op, factor) {
  const [first, last] = shownSpan(op);
  const chosen = stateNumbers("at")[0];
  const middle = first <= chosen && chosen < last ? chosen : (first + last) / 2;
  const half = (last - first) / factor / 2;
  zoomTo(op, middle - half, middle + half);
}

function panBy(op, share) {
  const [first, last] = shownSpan(op);
  zoomTo(op, first + share * (last - first), last + share * (last - first));
}

function shownProcessors({ result, detail }) {
  const all = [...result.processors.keys()];
  const isNamed = matcher(state.procs ?? "");
  const chosen = state.procs
    ? all.filter((index) => isNamed(processorName(result, index)))
    : detail.pipeline.rows.map((row) => row.processor);
  const further = stateNumbers("also").filter((index) => index < all.length);
  return unique([...further, ...chosen]).slice(0, MOST_PROCESSORS).sort((a, b) => a - b);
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
const choose = (row, cycle, more = {}) =>
  go({ at: `${Math.floor(cycle)}-${rowId(row)}`, ...more }, { isSmallStep: true });

function chosenStretch(rows) {
  const row = rows.find((one) => state.at?.endsWith(`-${rowId(one)}`));
  const [cycle] = stateNumbers("at");
  return { row, cycle, stretch: row && stretchAt(row, cycle) };
}

function timeAxis([first, last]) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, (last - first) / 4)));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((one) => (last - first) / one < 8);
  const ticks = [];
  for (let cycle = Math.ceil(first / step) * step; cycle < last - step / 3; cycle += step) {
    ticks.push(html("span", { style: extentStyle([first, last], cycle, cycle + step) },
      number(cycle)));
  }
  return html("div", { class: "lane axis" }, html("span", {}, "cycles"), html("div", {}, ticks));
}

// A click chooses a stretch, and a drag a span of time.
function pointerHandlers(op, row, span) {
  let start = null;
  const cycleOf = ({ clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    return span[0] + clamp((clientX - left) / width, 0, 1) * (span[1] - span[0]);
  };
  const dragged = (event) => start && Math.abs(event.clientX - start.x) >= LEAST_DRAG_PIXELS &&
    [start.cycle, cycleOf(event)].sort((a, b) => a - b);
  const endDrag = () => {
    start?.band.remove();
    start = null;
  };
  return {
    onpointerdown(event) {
      start = { x: event.clientX, cycle: cycleOf(event),
        band: html("div", { class: "dragged-span" }) };
      event.currentTarget.setPointerCapture(event.pointerId);
    },
    onpointermove(event) {
      const [range, stretch] = [dragged(event), stretchAt(row, cycleOf(event))];
      if (range) {
        event.currentTarget.append(fill(start.band, { style: extentStyle(span, ...range) }, []));
      }
      event.currentTarget.title = stretch ? stretchWords(op.result, row, stretch) : "";
    },
    onpointerup(event) {
      const range = dragged(event);
      if (!start) return;
      endDrag();
      if (range) zoomTo(op, ...range);
      else choose(row, cycleOf(event));
    },
    onpointercancel: endDrag,
  };
}

function onPipelineKey(event, op, rows, span) {
  const { row = rows[0], cycle = span[0], stretch } = chosenStretch(rows);
  const inView = row.stretches.filter((one) => one.end > span[0] && one.start < span[1]);
  const along = (step) => {
    const next = inView[stretch ? inView.indexOf(stretch) + step : 0];
    if (next) choose(row, Math.max(next.start, span[0]));
  };
  const across = (step) => choose(rows[rows.indexOf(row) + step] ?? row, cycle);
  const act = {
    ArrowLeft: () => (event.shiftKey ? panBy(op, -0.5) : along(-1)),
    ArrowRight: () => (event.shiftKey ? panBy(op, 0.5) : along(1)),
    ArrowUp: () => across(-1),
    ArrowDown: () => across(1),
    "+": () => zoomBy(op, 4),
    "-": () => zoomBy(op, 1 / 4),
    0: () => go({ span: null }),
  }[event.key];
  if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  act();
  byId("cursor")?.scrollIntoView({ block: "nearest" });
}

function pipelineDrawing(op, rows, span) {
  const { result } = op;
  const lastOnSilicon = largest(result.processors, (one) => one.measured_end ?? 0);
  const group = (sides) => {
    const { processor } = sides[0];
    const isLast = result.processors[processor].measured_end === lastOnSilicon;
    return html("div", { class: "processor" }, sides.map((row, i) => html("div", { class: "lane" },
      html("span", {}, html("b", {}, i === 0 && processorName(result, processor)),
        sides.length > 1 && html("i", {},
          row.side === "measured" && isLast ? "measured, last" : row.side)),
      html("div", { id: rowId(row), class: "track", ...pointerHandlers(op, row, span) },
        trackDrawing(row, span), zoneLanes(row, span)))));
  };
  const zonesLeftOut = sum(rows, (row) => row.zonesLeftOut);
  return [
    html("div", { id: "tracks", class: "scroll", tabindex: 0, role: "application",
      "aria-label": "Pipeline", onkeydown: (event) => onPipelineKey(event, op, rows, span) },
    timeAxis(span), groupBy(rows, (row) => row.processor).map(group)),
    zonesLeftOut > 0 && hint(`${number(zonesLeftOut)} short visits to zones are not drawn.`),
  ];
}

function chosenStretchView(op, rows, span) {
  const { row, stretch } = chosenStretch(rows);
  byId("cursor")?.remove();
  if (!stretch) return hint("Choose a stretch to learn what it is, and what ends a wait.");
  const { start, end, cycles, ender } = stretch;
  if (end > span[0] && start < span[1]) {
    byId(rowId(row)).append(html("div", { id: "cursor", style: extentStyle(span, start, end) }));
  }
  const follow = () => choose({ ...ender, side: "predicted" }, ender.cycle,
    { also: unique([...stateNumbers("also"), ender.processor]).join("-") });
  return html("p", {}, stretchWords(op.result, row, stretch), " ",
    button("Zoom to it", () => zoomTo(op, start - cycles / 4, end + cycles / 4)), " ",
    ender && button("Go to what ended it", follow));
}

function pipelinePanel(op) {
  const filter = html("input", { id: "procs", type: "search", size: 22,
    placeholder: "* for all, or BRISC (1,*",
    oninput: () => go({ procs: filter.value, also: null }, { isSmallStep: true }) });
  return widePanel("pipeline", "Pipeline",
    "At first it shows processors on the critical path and those that finish last. Drag to zoom. " +
    "Arrow keys choose a stretch; + and - zoom, and Shift with an arrow pans.",
    controls(html("label", {}, "Processors ", filter),
      button("Zoom in", () => zoomBy(op, 4)), button("Zoom out", () => zoomBy(op, 1 / 4)),
      button("Earlier", () => panBy(op, -0.5)), button("Later", () => panBy(op, 0.5)),
      button("Whole op", () => go({ span: null })), html("output", { id: "pipeline-shown" })),
    controls(PIPELINE_KEYS.map(([kind, text]) =>
      html("span", { class: "key" }, html("i", { class: kind }), text))),
    html("div", { id: "stretch", "aria-live": "polite" }), slot("pipeline-rows"),
    slot("pipeline-notice"));
}

function renderPipeline(op, question) {
  const [processors, span] = [shownProcessors(op), shownSpan(op)];
  const request = isServed && Boolean(state.span || state.procs || state.also) &&
    need("pipeline", { ...question, processors, span: { first: span[0], last: span[1] } });
  const rows = () => (request.value ? decodeRows(request.value) : ownRows(op, processors));
  const inputs = [request.value, state.span, state.procs, state.also];
  showValue("procs", state.procs ?? "");
  showValue("pipeline-shown", `${processors.length} of ${op.result.processors.length} processors, ` +
    `cycles ${number(span[0])} to ${number(span[1])}`);
  show("pipeline-notice", [request, request.status], () => request && notice(request, "Pipeline"));
  show("pipeline-rows", inputs, () => {
    const shown = rows();
    if (shown.length) return pipelineDrawing(op, shown, span);
    return !processors.length && html("p", {}, "No processor matches.");
  });
  show("stretch", [...inputs, state.at], () => chosenStretchView(op, rows(), span));
}
