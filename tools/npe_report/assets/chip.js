// The heat map of one chip's links over time, and the flows that cross a link.

const PITCH = 50;
const STEPS = { east: [1, 0], south: [0, 1], west: [-1, 0], north: [0, -1] };
const TILE_CLASSES = { T: "tile", D: "tile dram", E: "tile eth" };
const LIGHT_LOAD_PCT = 20;
const centre = (index) => 62 + PITCH * index;

// The window of time that is shown, or null for the whole op.
function shownWindow({ detail }) {
  const [window] = stateNumbers("time");
  return window < detail.windows ? window : null;
}

const linkNamed = (result, name) =>
  [...result.links, ...result.nius].find((link) => link.name === name);

// The one that the findings blame most, or else the busiest.
function blamedLink(result) {
  const { where, also_where: alsoWhere } = result.bottleneck;
  const places = [where, alsoWhere, ...namedShares(result).map((share) => share.where)];
  return places.map((place) => linkNamed(result, place)).find(Boolean) ?? result.links[0];
}

function shownChip({ result }) {
  const chips = result.chips.map((chip) => chip.device);
  // A model's chips are not those of the run.
  const wanted = Number(
    state.map ??
      linkNamed(result, state.link)?.device ??
      (result.report_rows ? null : state.chip) ??
      NaN,
  );
  return chips.includes(wanted) ? wanted : (blamedLink(result)?.device ?? chips[0]);
}

// Each has `shown_pct`, its load at the time shown, and `colour_pct`, its place on the scale.
function linksOfChip(op, chip, window) {
  const { result, detail } = op;
  const loads = new Map(detail.links.map((link) => [link.name, link]));
  const links = [...result.links, ...result.nius].filter((link) => link.device === chip);
  const named = (name) => links.find((link) => link.name === name);
  const chosen = named(state.link) ?? named(blamedLink(result)?.name) ?? links[0];
  const topPct = scaleTopPct(op, chip, window);
  return links.map((link) => {
    const { id, load } = loads.get(link.name) ?? {};
    const shownPct = window == null ? link.util_pct : (load?.[window] ?? 0);
    return {
      ...link,
      id,
      isChosen: link === chosen,
      shown_pct: shownPct,
      colour_pct: window == null || shownPct > 0 ? (100 * shownPct) / topPct : null,
    };
  });
}

// Light loads would all have one colour, so their scale ends at the chip's busiest link.
function scaleTopPct({ result, detail }, chip, window) {
  const own = [...result.links, ...result.nius].filter((link) => link.device === chip);
  const names = new Set(own.map((link) => link.name));
  const mostPct =
    window == null
      ? largest(own, (link) => link.util_pct)
      : largest(
          detail.links.filter(({ name }) => names.has(name)),
          ({ load }) => Math.max(...load),
        );
  return mostPct > 0 && mostPct < LIGHT_LOAD_PCT ? mostPct : 100;
}

// Results have four decimals, and list only links that carry something.
const usedText = (pct) => (pct > 0 ? percent(pct) : "under 0.0001%");

const shownText = (link) => (link.colour_pct == null ? "idle" : usedText(link.shown_pct));

// A mesh has both directions, so each keeps to its side.
function linkShape(link, hasTwin) {
  const [dx, dy] = STEPS[link.port] ?? [1, 0];
  const ports = { in: "-11,5 -1,5 -6,-7", out: "1,-5 11,-5 6,7" };
  const side = hasTwin && STEPS[link.port] ? 7 : 0;
  return svg(
    "polygon",
    {
      class: link.isChosen ? "link chosen" : "link",
      "data-name": link.name,
      points: ports[link.port] ?? "14,-4 27,-4 27,-8 36,0 27,8 27,4 14,4",
      style: `fill:${link.colour_pct == null ? "var(--idle)" : loadColour(link.colour_pct)}`,
      transform:
        `translate(${centre(link.x)},${centre(link.y)}) ` +
        `rotate(${(Math.atan2(dy, dx) * 180) / Math.PI}) translate(0,${side})`,
      onclick: () => go({ link: link.name }),
    },
    svg("title", {}, `${link.name}: ${shownText(link)}`),
  );
}

function nocDrawing({ result, detail }, noc, links) {
  const { grid_width: width, grid_height: height } = result;
  const label = (x, y, text) => svg("text", { x, y, class: "small" }, text);
  const tiles = [...detail.device.tiles].map((kind, index) =>
    svg("rect", {
      x: centre(index % width) - 13,
      y: centre(Math.floor(index / width)) - 13,
      width: 26,
      height: 26,
      rx: 4,
      class: TILE_CLASSES[kind] ?? "tile unused",
    }),
  );
  const isMesh = unique(links.map((link) => link.port).filter((port) => STEPS[port])).length > 2;
  const [right, bottom] = [centre(width) - 10, centre(height) - 10];
  return svg(
    "svg",
    {
      class: "drawing",
      viewBox: `-12 -20 ${right + 12} ${bottom + 20}`,
      role: "img",
      "aria-label": `The links of NoC${noc}`,
      style: "max-height:640px",
    },
    svg("text", { x: right / 2, y: -10, style: "font-size:16px;font-weight:600" }, `NoC${noc}`),
    Array.from({ length: width }, (_, x) => label(centre(x), 14, `x=${x}`)),
    Array.from({ length: height }, (_, y) => label(8, centre(y), `y=${y}`)),
    tiles,
    links.map((link) => linkShape(link, isMesh)),
  );
}

const linksTable = (links) =>
  table(
    "links",
    [
      ["Link", (link) => link.name],
      ["Used", (link) => link.shown_pct, 0, shownText],
    ],
    links,
    {
      sortBy: "-Used",
      onPick: (link) => go({ link: link.name }),
      isPicked: (link) => link.isChosen,
    },
  );

// The time that a chip's links are judged over.
function wholeTimeWords({ result }, chip) {
  const cycles = number(result.chips.find((one) => one.device === chip).active_cycles);
  return result.chips.length > 1
    ? `chip ${chip}'s own ${cycles} predicted cycles`
    : `the op's ${cycles} predicted cycles`;
}

function flowsOfLink(op, link, window) {
  const { result, detail } = op;
  if (!link) return hint("No link of this chip is used.");
  const tile = ([chip, x, y]) => `${result.chips.length > 1 ? `chip ${chip} ` : ""}(${x},${y})`;
  const isActive = (flow) => window == null || Math.floor(flow.windows / 2 ** window) % 2 === 1;
  const crossing = detail.flows.filter((flow) => flow.links.includes(link.id));
  const active = crossing.filter(isActive);
  const about = active.length
    ? `${active.length} of its ${crossing.length} flows have data under way at the time shown. ` +
      `Their figures are for the whole ${op.is_sampled ? "sample" : "op"}. `
    : "No data crosses it at the time shown; it may carry requests or acknowledgements.";
  return [
    html(
      "p",
      { class: "verdict" },
      `${link.name}: ${usedText(link.util_pct)} used, and contended ` +
        `for ${number(link.contended_cycles)} cycles, over ${wholeTimeWords(op, link.device)}`,
    ),
    hint(
      about,
      detail.flow_count > detail.flows.length &&
        ` Only the op's ${number(detail.flows.length)} largest flows are kept.`,
    ),
    active.length > 0 &&
      table(
        "flows",
        [
          ["Issued by", (flow) => processorName(result, flow.processor)],
          ["Type", (flow) => TRANSFER_KINDS[flow.kind]],
          ["From", (flow) => tile(flow.from)],
          ["To", (flow) => (TRANSFER_KINDS[flow.kind] === "multicast" ? "several" : tile(flow.to))],
          ["Transfers", (flow) => flow.count, 0],
          ["Bytes", (flow) => flow.bytes, 0],
          ["Mean delay (cycles)", (flow) => flow.delay, 0],
          ["First (cycle)", (flow) => flow.start, 0],
          ["Last (cycle)", (flow) => flow.end, 0],
        ],
        active,
        { sortBy: "-Bytes" },
      ),
  ];
}

function heatMapPanel(op) {
  const { detail } = op;
  const slider = html("input", {
    id: "time",
    type: "range",
    min: -1,
    max: detail.windows - 1,
    "aria-label": "Time",
    oninput: () => go({ time: slider.value < 0 ? null : slider.value }, { isSmallStep: true }),
  });
  const scale = html("span", {
    class: "scale",
    style: `background:linear-gradient(to right,${[0, 25, 50, 75, 100].map(loadColour)})`,
  });
  return widePanel(
    "heat-map",
    "Heat map",
    null,
    slot("system-slot"),
    hint(
      "Arrows are links. In a tile, ▲ is its port into the NoC and ▼ out of it. Pink tiles " +
        "are DRAM, green ones Ethernet. The slider steps through time. " +
        "Choose a link for its flows.",
      op.is_sampled && ` The slider and the flows cover only a part of the op. ${sampleWords(op)}`,
    ),
    controls(
      html("span", {}, "0% ", scale, " ", html("output", { id: "scale-top" })),
      slider,
      html("output", { id: "when" }),
    ),
    html("div", { id: "maps", class: "beside" }),
    html(
      "div",
      { class: "list-and-detail" },
      html("div", { id: "links" }),
      html("div", { id: "flows" }),
    ),
  );
}

function renderHeatMap(op) {
  const [chip, window] = [shownChip(op), shownWindow(op)];
  const links = () => linksOfChip(op, chip, window);
  const cycleAt = (edge) => number(Math.min(op.detail.cycles, edge * op.detail.window_cycles));
  const hasChips = op.result.chips.length > 1;
  showValue("time", window ?? -1);
  showValue("scale-top", `${percent(scaleTopPct(op, chip, window))} used`);
  showValue(
    "when",
    window == null
      ? wholeTimeWords(op, chip)
      : `${hasChips ? `chip ${chip}, ` : ""}` +
          `cycles ${cycleAt(window)} to ${cycleAt(window + 1)} ` +
          `of the ${op.is_sampled ? "sample" : "op"}`,
  );
  show(
    "system-slot",
    [chip, orderOf("chips"), orderOf("ethernet")],
    () => hasChips && systemView(op, chip),
  );
  show("maps", [chip, window, state.link], () =>
    op.result.nocs.map(({ noc }) =>
      nocDrawing(
        op,
        noc,
        links().filter((link) => link.noc === noc),
      ),
    ),
  );
  show("links", [chip, window, state.link, orderOf("links")], () => linksTable(links()));
  show("flows", [chip, window, state.link, orderOf("flows")], () =>
    flowsOfLink(
      op,
      links().find((link) => link.isChosen),
      window,
    ),
  );
}
