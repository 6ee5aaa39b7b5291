// The heat map of one chip's links over time, and the view of a system's chips.

const PITCH = 50;
const STEPS = { east: [1, 0], south: [0, 1], west: [-1, 0], north: [0, -1] };
const TILE_FILLS = { T: "#eef1f5", D: "#f0d5e4", E: "#cdebe1", O: "#ffffff", ".": "#ffffff" };
const TRANSFER_KINDS = ["read", "write", "multicast", "send"];
const centre = (index) => 62 + PITCH * index;

// Pointing right from the origin. A mesh has both directions, so each keeps to its side.
function linkShape(link, hasTwin) {
  const [x, y] = [centre(link.x), centre(link.y)];
  if (!STEPS[link.port]) {
    const points = link.port === "in" ? "-11,5 -1,5 -6,-7" : "1,-5 11,-5 6,7";
    return svg("polygon", { class: "link", points, transform: `translate(${x},${y})` });
  }
  const [dx, dy] = STEPS[link.port];
  return svg("polygon", { class: "link", points: "14,-4 27,-4 27,-8 36,0 27,8 27,4 14,4",
    transform: `translate(${x},${y}) rotate(${(Math.atan2(dy, dx) * 180) / Math.PI}) translate(0,${hasTwin ? 7 : 0})` });
}

function nocDrawing({ result, detail }, noc, shapes) {
  const { grid_width: width, grid_height: height } = result;
  const label = (x, y, text, more = {}) => svg("text", { x, y, class: "small", ...more }, text);
  const tiles = [...detail.device.tiles].map((kind, index) => {
    const [x, y] = [index % width, Math.floor(index / width)];
    return svg("rect", { x: centre(x) - 13, y: centre(y) - 13, width: 26, height: 26, rx: 4,
      fill: TILE_FILLS[kind], stroke: "#c9d0d9" });
  });
  const [right, bottom] = [centre(width) - 10, centre(height) - 10];
  return svg("svg", { class: "drawing", viewBox: `0 -20 ${right} ${bottom + 20}`, style: "max-height:640px" },
    svg("text", { x: right / 2, y: -10, style: "font-size:16px;font-weight:600" }, `NoC${noc}`),
    Array.from({ length: width }, (_, x) => label(centre(x), 14, `x=${x}`)),
    Array.from({ length: height }, (_, y) => label(13, centre(y), `y=${y}`)),
    tiles, shapes);
}

function flowsTable({ result, detail }, link, span) {
  const tile = ([chip, x, y]) => `${result.chips.length > 1 ? `chip ${chip} ` : ""}(${x},${y})`;
  const flows = detail.flows.filter((flow) => flow.links.includes(link.id) && flow.start < span[1] && flow.end > span[0]);
  const partial = detail.flow_count > detail.flows.length ? ` Only the op's ${number(detail.flows.length)} largest flows are kept.` : "";
  return [
    html("p", { class: "verdict" }, `${link.name}: ${number(link.util_pct)}% used and contended for ` +
      `${number(link.contended_cycles)} cycles over the whole op`),
    html("p", { class: "hint" }, (flows.length ? "Its flows at the time shown, with their totals for the op."
      : "No data crosses it at the time shown; it may carry requests or acknowledgements.") + partial),
    flows.length ? table([
      ["Issued by", (flow) => processorName(result, result.processors[flow.processor])],
      ["Type", (flow) => TRANSFER_KINDS[flow.kind]],
      ["From", (flow) => tile(flow.from)],
      ["To", (flow) => (flow.kind === 2 ? "several cores" : tile(flow.to))],
      ["Transfers", (flow) => flow.count, 0],
      ["Bytes", (flow) => flow.bytes, 0],
      ["Mean delay (cycles)", (flow) => flow.delay, 0],
      ["First (cycle)", (flow) => flow.start, 0],
      ["Last (cycle)", (flow) => flow.end, 0],
    ], flows, { sortBy: 5 }) : "",
  ];
}

function systemDrawing({ result, detail }, chosen, choose) {
  const known = new Map(detail.device.chip_positions.map(([chip, x, y]) => [chip, [x, y]]));
  const inMesh = result.chips.every((chip) => known.has(chip.device));
  const cells = result.chips.map((chip, index) => (inMesh ? known.get(chip.device) : [index % 4, index >> 2]));
  const [left, top] = [0, 1].map((i) => Math.min(...cells.map((cell) => cell[i])));
  const places = new Map(result.chips.map((chip, i) => [chip.device, [90 + 220 * (cells[i][0] - left), 70 + 150 * (cells[i][1] - top)]]));
  const pairs = groupBy(result.ethernet_links, (link) => `${link.device} ${link.to_device}`);
  const links = pairs.map(([busiest]) => {
    const [[x0, y0], [x1, y1]] = [places.get(busiest.device), places.get(busiest.to_device)];
    const length = Math.hypot(x1 - x0, y1 - y0);
    const [ux, uy] = [(x1 - x0) / length, (y1 - y0) / length];
    const gap = Math.abs(ux) * 62 + Math.abs(uy) * 38;
    const side = length > 270 ? 46 + Math.abs(uy) * 24 : 10;  // A wrapping link passes the chips between.
    const inset = side > 10 ? 0 : gap;
    return [
      svg("g", { transform: `translate(${x0},${y0}) rotate(${(Math.atan2(-ux, uy) * 180) / Math.PI})` },
        arrow(side, inset, length - inset, 5, { fill: loadColour(busiest.util_pct), stroke: "#5d6877", "stroke-width": 0.5 }),
        svg("title", {}, busiest.name)),
      svg("text", { x: (x0 + x1) / 2 + uy * (side + 24), y: (y0 + y1) / 2 - ux * (side + 13) }, `${number(busiest.util_pct, 1)}%`),
    ];
  });
  const chips = result.chips.map(({ device, nocs, dram_util_pct: dram }) => {
    const [x, y] = places.get(device);
    return svg("g", { class: "chip", onclick: () => choose(device) },
      svg("rect", { x: x - 58, y: y - 34, width: 116, height: 68, rx: 6, fill: device === chosen ? "#e8f2f9" : "white",
        stroke: device === chosen ? COLOURS.blue : "#aab3bf", "stroke-width": 2 }),
      svg("text", { x, y: y - 17, style: "font-weight:600" }, `chip ${device}`),
      svg("text", { x, y: y + 2, class: "small" }, `busiest link ${number(largest(nocs, (noc) => noc.max_link_util_pct))}%`),
      svg("text", { x, y: y + 17, class: "small" }, `DRAM ${number(dram)}%`));
  });
  const [width, height] = [0, 1].map((i) => largest([...places.values()], (place) => place[i]) + [100, 70][i]);
  return [
    html("p", { class: "hint" }, "Click a chip. Each arrow is the busiest Ethernet link that way, over the whole op."),
    svg("svg", { id: "system-view", class: "drawing", viewBox: `-20 0 ${width + 20} ${height}`, style: `max-height:${height}px` }, links, chips),
  ];
}

function heatMapPanel(op) {
  const { result, detail } = op;
  const loads = new Map(detail.links.map((link) => [link.name, link]));
  const links = [...result.links, ...result.nius].map((link) => ({ ...link, ...loads.get(link.name) }));
  const [system, maps, flows, when] = [html("div"), html("div", { class: "beside" }), html("div", { id: "flows" }), html("output", { id: "when" })];
  const slider = html("input", { id: "time", type: "range", min: -1, max: detail.windows - 1, value: -1,
    "aria-label": "Time", oninput: () => paint() });
  let shapes = new Map();
  let chosen = null;

  function paint() {
    const frame = Number(slider.value);
    const span = frame < 0 ? [0, Infinity] : [frame, frame + 1].map((i) => i * detail.window_cycles);
    when.value = frame < 0 ? "whole op" : `cycles ${number(span[0])} to ${number(span[1])}`;
    for (const [link, shape] of shapes) {
      const percent = frame < 0 ? link.util_pct : link.load[frame];
      shape.setAttribute("fill", percent >= 0.5 ? loadColour(percent) : "#dde2e8");
      shape.classList.toggle("chosen", link === chosen);
      shape.firstChild.textContent = `${link.name}: ${number(percent)}%`;
    }
    flows.replaceChildren(...(chosen ? flowsTable(op, chosen, span) : []));
  }

  function showChip(chip) {
    const own = links.filter((link) => link.device === chip);
    const isMesh = (noc) => unique(own.filter((link) => link.noc === noc && STEPS[link.port]).map((link) => link.port)).length > 2;
    const meshes = [isMesh(0), isMesh(1)];
    shapes = new Map(own.map((link) => [link, fill(linkShape(link, meshes[link.noc]),
      { "data-name": link.name, onclick: () => { chosen = link; paint(); } }, [svg("title")])]));
    chosen = null;
    maps.replaceChildren(...[0, 1].map((noc) => nocDrawing(op, noc, own.filter((link) => link.noc === noc).map((link) => shapes.get(link)))));
    if (result.chips.length > 1) system.replaceChildren(...systemDrawing(op, chip, showChip));
    paint();
  }

  showChip((links[0] ?? result.chips[0]).device);
  const scale = html("span", { class: "scale",
    style: `background:linear-gradient(to right,${[0, 25, 50, 75, 100].map(loadColour)})` });
  return widePanel("heat-map", "Heat map",
    "Arrows are links. In a tile, ▲ is its port into the NoC and ▼ out of it. Pink tiles are DRAM, green ones Ethernet. Click a link for its flows.",
    system, html("div", { class: "controls" }, html("span", {}, "0% ", scale, " 100% used"), slider,
      fill(when, { style: "min-width:240px" }, [])), maps, flows);
}
