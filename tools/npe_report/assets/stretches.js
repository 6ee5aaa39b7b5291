// The pipeline's rows: a processor's stretches of time, as the simulator's op_pipeline.cpp lists
// them, with their words and their drawing.

const ACTIVITIES = ["issue", "wait", "compute", "mixed"];
const MOST_ZONE_DEPTH = 3;

function decodeStretches(side, labels) {
  let end = side.start;
  return side.stretches.map(([cycles, kind, ...more]) => {
    const stretch = { activity: ACTIVITIES[kind], start: end, end: end + cycles, cycles };
    end += cycles;
    if (stretch.activity === "mixed") {
      const [issue, wait, count] = more;
      return { ...stretch, count, parts: { issue, wait, compute: cycles - issue - wait } };
    }
    const [label, processor, call, cycle] = more;
    const ender = processor == null ? null : { processor, call: labels[call], cycle };
    return { ...stretch, label: labels[label], ender };
  });
}

// A row for each processor's measured side, if it has one, and for its predicted side.
function decodeRows({ rows, labels }) {
  return rows.flatMap((row) =>
    ["measured", "predicted"]
      .filter((side) => row[side])
      .map((side) => ({
        processor: row.processor,
        side,
        stretches: decodeStretches(row[side], labels),
        path: side === "predicted" ? row.path : [],
        zones: (side === "predicted" ? row.zones : []).map(([start, end, depth, label]) => ({
          start,
          end,
          depth,
          name: labels[label],
        })),
        zonesLeftOut: side === "predicted" ? row.zones_left_out : 0,
      })),
  );
}

const stretchAt = (row, cycle) =>
  row.stretches.find((stretch) => stretch.start <= cycle && cycle < stretch.end);

function enderWords(result, row, { ender }) {
  if (!ender) return row.side === "measured" ? "The trace does not say what ended it." : "";
  const whose =
    ender.processor === row.processor
      ? "its own"
      : `${processorName(result, ender.processor)}, with its`;
  return row.side === "measured"
    ? `In the simulation it is ended by ${whose} ${ender.call}.`
    : `Ended by ${whose} ${ender.call}, made at cycle ${number(ender.cycle)}.`;
}

function stretchWords(result, row, stretch) {
  const { activity, start, end, cycles, label, parts, count } = stretch;
  const share = (part) => percent((100 * parts[part]) / cycles);
  const doing = {
    issue: () => `issues a ${label}`,
    wait: () => `waits for ${label}`,
    compute: () => "computes",
    mixed: () =>
      `has ${number(count)} short stretches (${share("issue")} issuing, ` +
      `${share("wait")} waiting, ${share("compute")} computing)`,
  }[activity]();
  const zones = row.zones
    .filter((zone) => zone.start <= start && end <= zone.end)
    .sort((a, b) => a.depth - b.depth)
    .map((zone) => zone.name);
  const piece = row.path.find(([from, to]) => from < end && start < to);
  return present([
    `${processorName(result, row.processor)}, ${row.side}, ${doing}: ${number(cycles)} cycles, ` +
      `from ${number(start)} to ${number(end)}.`,
    activity === "wait" && enderWords(result, row, stretch),
    activity === "mixed" && (isServed ? "Zoom in to see each." : "npe view can show each."),
    zones.length > 0 && `In zone ${zones.join(" / ")}.`,
    piece && `On the critical path, mostly for ${CAUSES[piece[3]]}.`,
  ]).join(" ");
}

// A mixture is stacked by its shares, so that it cannot be read as an order in time.
function trackDrawing(row, span) {
  const boxes = [];
  function addBox(kind, start, end, top, height) {
    const [x, width] = trackExtent(span, start, end);
    boxes.push([`fill:var(--${kind})`, x, top, width, height]);
  }
  for (const { activity, start, end, cycles, parts } of row.stretches) {
    let top = 0;
    for (const [kind, part] of Object.entries(parts ?? { [activity]: cycles })) {
      addBox(kind, start, end, top, (12 * part) / cycles);
      top += (12 * part) / cycles;
    }
  }
  // A processor that is busy for less than a pixel still leaves a mark.
  const [first, last] = [row.stretches[0], row.stretches.at(-1)];
  const markCycles = (span[1] - span[0]) / 400;
  if (first && last.end - first.start < markCycles) {
    addBox("compute", first.start, first.start + markCycles, 0, 12);
  }
  for (const [start, end, cycles] of row.path) {
    addBox("ink", start, end, 12.5, (3.5 * cycles) / (end - start));
  }
  return boxesDrawing(row.side === "predicted" ? 16 : 13, boxes);
}

function zoneLanes(row, span) {
  const zones = row.zones.filter(
    (zone) => zone.depth < MOST_ZONE_DEPTH && extent(span, zone.start, zone.end)[1] > 0,
  );
  return groupBy(
    zones.sort((a, b) => a.depth - b.depth),
    (zone) => zone.depth,
  ).map((lane) =>
    html(
      "div",
      { class: "zones" },
      lane.map(({ start, end, name }) =>
        html(
          "span",
          { style: extentStyle(span, start, end), title: `${name}: ${number(end - start)} cycles` },
          name,
        ),
      ),
    ),
  );
}
