// The run over time: each chip's calls and gaps, with the use of DRAM and the NoC beneath.

const [CALLS_HEIGHT, CHIP_CALLS_HEIGHT, LOAD_HEIGHT] = [40, 18, 30];
const LEAST_NAMED_SHARE = 0.02; // Of the width, for a block or a bracket to get its text.

const boundOf = (op) => op.bound_by.split(" + ")[0];
const hasTimeline = (run) => callCount(run.timeline.lanes[0]) > 1 || run.timeline.lanes.length > 1;
const chipOfLane = (run, lane) => (lane === run.timeline.lanes[0] ? null : lane.chips[0]);

function blockFacts(run, lane, block) {
  const [first] = block.calls;
  const op = figuresOnChip(allOps(run)[block.op], chipOfLane(run, lane));
  const [count, source] = [block.calls.length, sourceOf(run, lane, first)];
  const basis = lane.calls.is_measured[first] ? "measured" : op.file ? "predicted" : "at the least";
  const gapBasis = run.run.gaps_are_modelled ? "modelled" : "measured";
  const loads = [
    ["DRAM", op.dram_pct],
    ["math", op.math_pct],
    ["busiest link", op.max_link_util_pct],
  ]
    .filter(([, pct]) => pct != null)
    .map(([name, pct]) => `${name} ${number(pct, 1)}%`);
  return [
    html(
      "b",
      {},
      op.title,
      count === 1 && lane.calls.id[first] != null && ` #${lane.calls.id[first]}`,
    ),
    count === 1
      ? `${microseconds(block.timeNs)} ${basis}, as call ${number(first + 1)}`
      : `${microseconds(block.timeNs)} ${basis} in ${number(count)} calls, ` +
        `${microseconds(block.timeNs / count)} on average`,
    block.gapNs > 0 &&
      `${microseconds(block.gapNs)} of ${gapBasis} ` +
        (count > 1 ? "gaps before them" : "gap before it"),
    block.overlaps && "It starts before the call before it ends",
    present([op.file ? `Bound by ${op.bound_by}` : "No model", ...loads]).join(" · "),
    source,
  ]
    .filter(Boolean)
    .map((line) => html("span", {}, line));
}

// Thin blocks are stacked by their shares, so that they cannot be read as an order in time.
function* callBoxes(run, slices, span, height) {
  for (const { blocks, start, end, isThin, overlaps } of slices) {
    const [x, width] = trackExtent(span, start, end);
    const timeNs = sum(blocks, (block) => block.timeNs);
    const own = isThin ? height * clamp(timeNs / (end - start || 1), 0.3, 1) : height;
    let bottom = height;
    const byBound = Map.groupBy(blocks, (block) => boundOf(allOps(run)[block.op]));
    for (const bound of [...byBound.keys()].sort()) {
      const alike = byBound.get(bound);
      const share = timeNs
        ? sum(alike, (block) => block.timeNs) / timeNs
        : alike.length / blocks.length;
      const tall = (share * own) / (overlaps && !isThin ? 2 : 1);
      bottom -= tall;
      yield [
        `fill:${boundColour(bound)}`,
        x,
        bottom,
        isThin ? Math.max(1, width) : width - (width > 3 ? 0.8 : 0),
        tall,
      ];
    }
  }
}

function blockNames(run, slices, span) {
  const named = slices.filter(
    ({ start, end, isThin }) => !isThin && extent(span, start, end)[1] > LEAST_NAMED_SHARE,
  );
  const beneath = named.filter((slice) => slice.overlaps);
  return named.map(({ op, start, end, overlaps }) => {
    const isAbove = beneath.some((other) => other.start < end && start < other.end);
    const { kind, title } = allOps(run)[op];
    const colour = DARK_BOUNDS.includes(boundOf(allOps(run)[op])) ? "on-dark" : "on-light";
    return html(
      "div",
      {
        class: `name ${colour} ${overlaps ? "low" : isAbove ? "high" : ""}`,
        style: extentStyle(span, start, end),
      },
      html("span", {}, kind),
      html("small", {}, title.slice(kind.length)),
    );
  });
}

// The calls of the opened op, and those of the chosen line of the script.
function markedCalls(run, lane, slices, span) {
  const isMarked = (block) =>
    state.line
      ? sourceOf(run, lane, block.calls[0]) === state.line
      : allOps(run)[block.op].key === state.op;
  return boxesDrawing(
    3,
    slices
      .filter((slice) => slice.blocks.some(isMarked))
      .map((slice) => {
        const [x, width] = trackExtent(span, slice.start, slice.end);
        return ["fill:var(--ink)", x, 1, Math.max(1, width), 2];
      }),
  );
}

function blockHandlers(run, lane, scale, span) {
  const blockOf = (time, height) => blockAt(layoutOf(run, lane), time, height < 0.5);
  const describe = (...point) => blockOf(...point) && blockFacts(run, lane, blockOf(...point));
  return trackHandlers(scale, span, describe, (...point) => {
    const block = blockOf(...point);
    const chip = lane === shownLane(run) ? state.chip : chipOfLane(run, lane);
    if (block) openOp(allOps(run)[block.op], [], { call: block.calls[0], chip });
  });
}

function callsLane(run, own, scale, span) {
  const [isRun, isShown] = [own === run.timeline.lanes[0], own === shownLane(run)];
  const slices = slicesOf(layoutOf(run, own), span);
  const height = isShown ? CALLS_HEIGHT : CHIP_CALLS_HEIGHT;
  const hasOthers = run.timeline.lanes.length > 1;
  const name = hasOthers && isRun ? "The run" : own.name;
  const choose = () => go({ chip: chipOfLane(run, own), call: null, held: null });
  const cursor = isShown && chosenBlock(run);
  return namedRow(
    [
      hasOthers
        ? button(name, choose, {
            id: `choose-${name}`,
            class: "plain",
            "aria-pressed": `${isShown}`,
          })
        : html("b", {}, name),
      html("i", {}, microseconds(laneTotals(own).opsNs, 1)),
    ],
    html(
      "div",
      { class: "track calls", ...blockHandlers(run, own, scale, span) },
      boxesDrawing(height, callBoxes(run, slices, span, height)),
      blockNames(run, slices, span),
      markedCalls(run, own, slices, span),
      cursor &&
        html("div", { class: "cursor", style: extentStyle(span, cursor.start, cursor.end) }),
    ),
    { class: isShown ? "lane" : "lane thin", "data-name": name },
  );
}

function loadLane(run, name, key, colour, scale, span) {
  const own = shownLane(run);
  const loads = allOps(run).map((op) => figuresOnChip(op, chosenChip(run))[key]);
  const isKnown = ({ blocks }) => blocks.some((block) => loads[block.op] != null);
  // The shading of what is not known lies behind the loads.
  const slices = slicesOf(layoutOf(run, own), span).sort((a, b) => isKnown(a) - isKnown(b));
  const boxes = slices.map(({ blocks, start, end, isThin }) => {
    const [x, width] = trackExtent(span, start, end);
    if (!isKnown({ blocks })) return ["fill:var(--line);opacity:0.5", x, 0, width, LOAD_HEIGHT];
    const pct = sum(blocks, (block) => block.timeNs * loads[block.op]) / (end - start || 1);
    const tall = (LOAD_HEIGHT * Math.min(100, pct)) / 100;
    return [`fill:${colour}`, x, LOAD_HEIGHT - tall, isThin ? Math.max(1, width) : width, tall];
  });
  return namedRow(
    [name, html("i", {}, "0–100%")],
    html(
      "div",
      { class: "track load", ...blockHandlers(run, own, scale, span) },
      boxesDrawing(LOAD_HEIGHT, boxes),
    ),
    { "data-name": name },
  );
}

function bracketLanes(run, span) {
  const shown = layoutOf(run, shownLane(run)).brackets.filter(
    ({ start, end }) => extent(span, start, end)[1] > LEAST_NAMED_SHARE / 4,
  );
  return groupBy(
    shown.sort((a, b) => a.depth - b.depth),
    (one) => one.depth,
  ).map((row) =>
    namedRow(
      row[0].depth === 0 && "Repeats",
      html(
        "div",
        { class: "brackets" },
        row.map((one) => {
          const text =
            `${number(one.times)} × ${counted(one.period, "call")}, ` +
            `${microseconds(one.roundNs, 1)} each time`;
          return html(
            "div",
            { style: extentStyle(span, one.start, one.end), title: text },
            html("span", {}, text),
          );
        }),
      ),
    ),
  );
}

function signpostLane(run, span) {
  const marks = layoutOf(run, shownLane(run)).marks.filter(
    ({ time }) => span[0] <= time && time <= span[1] + 1,
  );
  const isLate = (mark) => mark === marks.at(-1) && extent(span, span[0], mark.time)[1] > 0.9;
  return (
    marks.length > 0 &&
    namedRow(
      "Signposts",
      html(
        "div",
        { class: "signposts" },
        marks.map((mark, i) => {
          const [first, ...others] = unique(mark.names);
          const reach = isLate(mark)
            ? [Math.max(span[0], ((marks[i - 1]?.time ?? 0) + mark.time) / 2), mark.time]
            : [mark.time, marks[i + 1]?.time ?? span[1]];
          return html(
            "span",
            {
              class: isLate(mark) && "late",
              style: extentStyle(span, ...reach),
              title: unique(mark.names).join(", "),
            },
            first,
            others.length > 0 && ` and ${others.length} more`,
          );
        }),
      ),
    )
  );
}

function onTimelineKey(event, run, scale) {
  const { blocks } = layoutOf(run, shownLane(run));
  const chosen = chosenBlock(run);
  const along = (step) => {
    const next = chosen
      ? blocks[blocks.indexOf(chosen) + step]
      : blocks.find((block) => block.to >= shownSpan(scale)[0]);
    if (next)
      go({ call: next.calls[0], zoom: spanShowing(scale, next.start) }, { isSmallStep: true });
  };
  onTrackKey(event, scale, {
    ArrowLeft: () => along(-1),
    ArrowRight: () => along(1),
    Enter: () => chosen && openOp(allOps(run)[chosen.op]),
  });
}

function timelineDrawing(run) {
  const scale = runScale(run);
  const span = shownSpan(scale);
  return html(
    "div",
    {
      id: "calls",
      class: "lanes",
      tabindex: 0,
      role: "application",
      "aria-label": "Timeline",
      onkeydown: (event) => onTimelineKey(event, run, scale),
    },
    timeAxis(span, "µs", 1000),
    signpostLane(run, span),
    run.timeline.lanes.map((own) =>
      own !== shownLane(run)
        ? callsLane(run, own, scale, span)
        : [
            bracketLanes(run, span),
            callsLane(run, own, scale, span),
            loadLane(run, "DRAM", "dram_pct", boundColour("dram"), scale, span),
            loadLane(run, "Busiest link", "max_link_util_pct", boundColour("link"), scale, span),
          ],
    ),
  );
}

function boundKeys(run) {
  const own = shownLane(run);
  const { op, visible, time_ns: timeNs } = own.calls;
  const shares = groupBy([...op.keys()], (call) => boundOf(allOps(run)[op[call]])).map((calls) => [
    boundOf(allOps(run)[op[calls[0]]]),
    sum(calls, (call) => visible[call] * timeNs[call]),
  ]);
  return html(
    "div",
    { id: "bounds", class: "controls" },
    hint("Bound by"),
    shares
      .sort((a, b) => b[1] - a[1])
      .map(([bound, ns]) =>
        colourKey(
          boundColour(bound),
          `${bound} ${percent((100 * ns) / (laneTotals(own).opsNs || 1))}`,
        ),
      ),
  );
}

function timelineNotes(run) {
  const own = shownLane(run);
  const { gapsNs } = laneTotals(own);
  const chosen = chosenBlock(run);
  return [
    boundKeys(run),
    html(
      "div",
      { id: "call", class: "facts", "aria-live": "polite" },
      chosen && blockFacts(run, own, chosen),
    ),
    hint(
      !showsGaps(run) && gapsNs > 0 && `The axis leaves out ${microseconds(gapsNs, 1)} of gaps. `,
      state.fold !== "no" &&
        own.repeats.length > 0 &&
        "Under a bracket, each block is the same call of every round, " +
          "as wide as all of them together. ",
      run.timeline.lanes.length > 1 &&
        "Each chip starts at 0. The run's lane has each call as the total counts it. ",
      `DRAM is an op's bytes over the peak rate and its ${run.basis} time, `,
      "and links are simulated. ",
      own.calls.op.some((op) => !allOps(run)[op].file) &&
        "Where they are not known, they are shaded.",
    ),
  ];
}

function timelinePanel(run) {
  const relaid = (patch) => go({ ...patch, zoom: null });
  const { lanes } = run.timeline;
  return widePanel(
    "timeline",
    "Timeline",
    `Calls in their order, with ${run.basis} times. A click opens the op, and a drag zooms.`,
    controls(
      zoomButtons(() => runScale(run), "Whole run"),
      lanes.some((own) => own.repeats.length) &&
        checkbox("Fold repeated layers", "fold", (isOn) => go({ fold: isOn ? null : "no" })),
      lanes.some((own) => laneTotals(own).gapsNs) &&
        checkbox("Gaps to scale", "gaps", (isOn) => relaid({ gaps: isOn ? "yes" : "no" })),
    ),
    slot("timeline-drawing"),
    slot("timeline-notes"),
  );
}

// What moves the calls on the axis, for all the views that share it.
const axisInputs = () => [state.chip, state.zoom, state.fold, state.gaps];

function renderTimeline(run) {
  showChecked("fold", state.fold !== "no");
  showChecked("gaps", showsGaps(run));
  show("timeline-drawing", [...axisInputs(), state.call, state.op, state.line], () =>
    timelineDrawing(run),
  );
  show("timeline-notes", [...axisInputs(), state.call], () => timelineNotes(run));
}
