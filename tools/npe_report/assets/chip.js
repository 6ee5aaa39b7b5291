// The heat map of one chip's links over time, and the flows that cross a link.

const PITCH = 50;
const STEPS = { east: [1, 0], south: [0, 1], west: [-1, 0], north: [0, -1] };
const TILE_CLASSES = { T: "tile", D: "tile dram", E: "tile eth" };
const centre = (index) => 62 + PITCH * index;

// The window of time that is shown, or null for the whole op.
function shownWindow({ detail }) {
  const [window] = stateNumbers("time");
  return window < detail.windows ? window : null;
}

function shownChip({ result }) {
  const chips = result.chips.map((chip) => chip.device);
  const wanted = Number(state.map ?? state.chip);
  return chips.includes(wanted) ? wanted : result.links[0]?.device ?? chips[0];
}

// Each has `shown_pct`, its load at the time shown. Until one is chosen, the busiest is.
function linksOfChip({ result, detail }, chip, window) {
  const loads = new Map(detail.links.map((link) => [link.name, link]));
  const links = [...result.links, ...result.nius].filter((link) => link.device === chip);
  const chosen = links.find((link) => link.name === state.link) ?? links[0];
  return links.map((link) => {
    const { id, load } = loads.get(link.name) ?? {};
    return { ...link, id, isChosen: link === chosen,
      shown_pct: window == null ? link.util_pct : load?.[window] ?? 0 };
  });
}

// A mesh has both directions, so each keeps to its side.
function linkShape(link, hasTwin) {
  const [dx, dy] = STEPS[link.port] ?? [1, 0];
  const ports = { in: "-11,5 -1,5 -6,-7", out: "1,-5 11,-5 6,7" };
  const side = hasTwin && STEPS[link.port] ? 7 : 0;
  return svg("polygon", {
    class: link.isChosen ? "link chosen" : "link",
    "data-name": link.name,
    points: ports[link.port] ?? "14,-4 27,-4 27,-8 36,0 27,8 27,4 14,4",
    style: `fill:${link.shown_pct >= 0.5 ? loadColour(link.shown_pct) : "var(--idle)"}`,
    transform: `translate(${centre(link.x)},${centre(link.y)}) ` +
      `rotate(${(Math.atan2(dy, dx) * 180) / Math.PI}) translate(0,${side})`,
    onclick: () => go({ link: link.name }),
  }, svg("title", {}, `${link.name}: ${percent(link.shown_pct)}`));
}

function nocDrawing({ result, detail }, noc, links) {
  const { grid_width: width, grid_height: height } = result;
  const label = (x, y, text) => svg("text", { x, y, class: "small" }, text);
  const tiles = [...detail.device.tiles].map((kind, index) => svg("rect", {
    x: centre(index % width) - 13, y: centre(Math.floor(index / width)) - 13,
    width: 26, height: 26, rx: 4, class: TILE_CLASSES[kind] ?? "tile unused" }));
  const isMesh = unique(links.map((link) => link.port).filter((port) => STEPS[port])).length > 2;
  const [right, bottom] = [centre(width) - 10, centre(height) - 10];
  return svg("svg", { class: "drawing", viewBox: `-12 -20 ${right + 12} ${bottom + 20}`,
    role: "img", "aria-label": `The links of NoC${noc}`, style: "max-height:640px" },
  svg("text", { x: right / 2, y: -10, style: "font-size:16px;font-weight:600" }, `NoC${noc}`),
  Array.from({ length: width }, (_, x) => label(centre(x), 14, `x=${x}`)),
  Array.from({ length: height }, (_, y) => label(8, centre(y), `y=${y}`)),
  tiles, links.map((link) => linkShape(link, isMesh)));
}

const linksTable = (links) => table("links", [
  ["Link", (link) => link.name],
  ["Used", (link) => link.shown_pct, percent],
], links, {
  sortBy: "-Used",
  onPick: (link) => go({ link: link.name }),
  isPicked: (link) => link.isChosen,
});

function flowsOfLink({ result, detail }, link, window) {
  if (!link) return hint("No link of this chip is used.");
  const tile = ([chip, x, y]) => `${result.chips.length > 1 ? `chip ${chip} ` : ""}(${x},${y})`;
  const isActive = (flow) => window == null || Math.floor(flow.windows / 2 ** window) % 2 === 1;
  const crossing = detail.flows.filter((flow) => flow.links.includes(link.id));
  const active = crossing.filter(isActive);
  const about = active.length
    ? `${active.length} of its ${crossing.length} flows have data under way at the time shown. ` +
      "Their figures are for the whole op."
    : "No data crosses it at the time shown; it may carry requests or acknowledgements.";
  return [
    html("p", { class: "verdict" }, `${link.name}: ${percent(link.util_pct)} used and contended ` +
      `for ${number(link.contended_cycles)} cycles over the whole op`),
    hint(about, detail.flow_count > detail.flows.length &&
      ` Only the op's ${number(detail.flows.length)} largest flows are kept.`),
    active.length > 0 && table("flows", [
      ["Issued by", (flow) => processorName(result, flow.processor)],
      ["Type", (flow) => TRANSFER_KINDS[flow.kind]],
      ["From", (flow) => tile(flow.from)],
      ["To", (flow) => (TRANSFER_KINDS[flow.kind] === "multicast" ? "several" : tile(flow.to))],
      ["Transfers", (flow) => flow.count, 0],
      ["Bytes", (flow) => flow.bytes, 0],
      ["Mean delay (cycles)", (flow) => flow.delay, 0],
      ["First (cycle)", (flow) => flow.start, 0],
      ["Last (cycle)", (flow) => flow.end, 0],
    ], active, { sortBy: "-Bytes" }),
  ];
}

function heatMapPanel({ detail }) {
  const slider = html("input", { id: "time", type: "range", min: -1, max: detail.windows - 1,
    "aria-label": "Time",
    oninput: () => go({ time: slider.value < 0 ? null : slider.value }, { isSmallStep: true }) });
  const scale = html("span", { class: "scale",
    style: `background:linear-gradient(to right,${[0, 25, 50, 75, 100].map(loadColour)})` });
  return widePanel("heat-map", "Heat map", null, slot("system-slot"),
    hint("Arrows are links. In a tile, ▲ is its port into the NoC and ▼ out of it. Pink tiles " +
      "are DRAM, green ones Ethernet. The slider steps through time. Choose a link for its flows."),
    controls(html("span", {}, "0% ", scale, " 100% used"), slider, html("output", { id: "when" })),
    html("div", { id: "maps", class: "beside" }),
    html("div", { class: "list-and-detail" }, html("div", { id: "links" }),
      html("div", { id: "flows" })));
}

function renderHeatMap(op) {
  const [chip, window] = [shownChip(op), shownWindow(op)];
  const links = () => linksOfChip(op, chip, window);
  const cycleAt = (edge) => number(edge * op.detail.window_cycles);
  const hasChips = op.result.chips.length > 1;
  showValue("time", window ?? -1);
  showValue("when", (hasChips ? `chip ${chip}, ` : "") +
    (window == null ? "whole op" : `cycles ${cycleAt(window)} to ${cycleAt(window + 1)}`));
  show("system-slot", [chip, orderOf("chips"), orderOf("ethernet")],
    () => hasChips && systemView(op, chip));
  show("maps", [chip, window, state.link],
    () => op.result.nocs.map(({ noc }) =>
      nocDrawing(op, noc, links().filter((link) => link.noc === noc))));
  show("links", [chip, window, state.link, orderOf("links")], () => linksTable(links()));
  show("flows", [chip, window, state.link, orderOf("flows")],
    () => flowsOfLink(op, links().find((link) => link.isChosen), window));
}
