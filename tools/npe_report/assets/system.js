// An op's chips, and the Ethernet links between them.

const CHIP_BOX = { width: 132, height: 72 };
const CHIP_PITCH = { x: 270, y: 160 };

// Each chip follows a neighbour, from one end if there is one. So a line or a ring is in order.
function chipsAlongLinks(chips, links) {
  const neighbours = (chip) =>
    unique(
      links.flatMap(({ device, to_device: to }) =>
        device === chip ? [to] : to === chip ? [device] : [],
      ),
    ).sort((a, b) => a - b);
  const order = new Set();
  const visit = (chip) => order.has(chip) || (order.add(chip), neighbours(chip).forEach(visit));
  chips.toSorted((a, b) => neighbours(a).length - neighbours(b).length).forEach(visit);
  return [...order];
}

// The column and row of each chip: its place in the mesh if that is known. Otherwise a line is
// one row, and anything else goes round two.
function chipCells({ result, detail }) {
  const chips = result.chips.map((chip) => chip.device);
  const known = new Map(detail.device.chip_positions.map(([chip, x, y]) => [chip, [x, y]]));
  if (chips.every((chip) => known.has(chip))) {
    const [left, top] = [0, 1].map((i) => Math.min(...chips.map((chip) => known.get(chip)[i])));
    return new Map(
      chips.map((chip) => [chip, [known.get(chip)[0] - left, known.get(chip)[1] - top]]),
    );
  }
  const order = chipsAlongLinks(chips, result.ethernet_links);
  const isLine = result.ethernet_links.every(
    (link) => Math.abs(order.indexOf(link.device) - order.indexOf(link.to_device)) === 1,
  );
  const columns = isLine && order.length <= 4 ? order.length : Math.ceil(order.length / 2);
  return new Map(order.map((chip, i) => [chip, i < columns ? [i, 0] : [2 * columns - 1 - i, 1]]));
}

// The two directions keep to their own sides. A link that passes other chips bends round them.
function ethernetArrow(links, [x0, y0], [x1, y1]) {
  const length = Math.hypot(x1 - x0, y1 - y0);
  const [ux, uy] = [(x1 - x0) / length, (y1 - y0) / length];
  const toEdge = (dx, dy) =>
    Math.min(CHIP_BOX.width / 2 / Math.abs(dx), CHIP_BOX.height / 2 / Math.abs(dy)) + 5;
  const passesChips = Math.abs(x1 - x0) > CHIP_PITCH.x || Math.abs(y1 - y0) > CHIP_PITCH.y;
  const [inset, side] = passesChips ? [0, toEdge(uy, ux)] : [toEdge(ux, uy), 9];
  const bend = passesChips ? 40 : 0;
  const at = (along, across) => [x0 + ux * along + uy * across, y0 + uy * along - ux * across];
  const [labelX, labelY] = at(length / 2, side + bend / 2 + 12);
  const texts = [
    bytesText(sum(links, (link) => link.bytes)),
    percent(largest(links, (link) => link.util_pct)),
  ];
  return svg(
    "g",
    { class: "ethernet", "data-name": `${links[0].device}>${links[0].to_device}` },
    svg("path", {
      "marker-end": "url(#arrowhead)",
      d: `M${at(inset, side)} ` + `Q${at(length / 2, side + bend)} ${at(length - inset - 8, side)}`,
    }),
    Math.abs(uy) > 0.9
      ? texts.map((text, i) =>
          svg(
            "text",
            {
              x: labelX,
              y: labelY - 8 + 16 * i,
              class: "small",
              style: `text-anchor:${uy > 0 ? "start" : "end"}`,
            },
            text,
          ),
        )
      : svg("text", { x: labelX, y: labelY, class: "small" }, texts.join(", ")),
  );
}

function systemDrawing(op, chosen) {
  const { result } = op;
  const places = new Map(
    [...chipCells(op)].map(([chip, [column, row]]) => [
      chip,
      [CHIP_PITCH.x * column, CHIP_PITCH.y * row],
    ]),
  );
  const arrows = groupBy(result.ethernet_links, (link) => `${link.device} ${link.to_device}`).map(
    (links) => ethernetArrow(links, places.get(links[0].device), places.get(links[0].to_device)),
  );
  const chips = result.chips.map((chip) => {
    const [x, y] = places.get(chip.device);
    const { width, height } = CHIP_BOX;
    return svg(
      "g",
      {
        id: `chip-${chip.device}`,
        class: "chip",
        role: "button",
        "aria-pressed": String(chip.device === chosen),
        ...pressable(() => go({ map: chip.device, link: null })),
      },
      svg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 6 }),
      svg("text", { x, y: y - 18, style: "font-weight:600" }, `chip ${chip.device}`),
      svg("text", { x, y: y + 2, class: "small" }, `${number(chip.predicted_cycles)} cycles`),
      svg("text", { x, y: y + 19, class: "small" }, `DRAM ${bytesText(chip.dram_bytes)}`),
    );
  });
  const [right, bottom] = [0, 1].map((i) => largest([...places.values()], (place) => place[i]));
  const [marginX, marginY] = [bottom > CHIP_PITCH.y ? 170 : 84, 80];
  const width = right + 2 * marginX;
  return html(
    "div",
    { class: "sideways" },
    svg(
      "svg",
      {
        id: "system-view",
        class: "drawing",
        viewBox: `${-marginX} ${-marginY} ${width} ${bottom + 2 * marginY}`,
        style: `max-width:${width}px;min-width:${0.8 * width}px;margin:auto`,
      },
      svg(
        "marker",
        { id: "arrowhead", viewBox: "0 0 4 4", refX: 1.5, refY: 2, orient: "auto" },
        svg("polygon", { points: "0,0 4,2 0,4" }),
      ),
      arrows,
      chips,
    ),
  );
}

const systemView = (op, chosen) => [
  hint(
    "Choose a chip for its links below. Each arrow gives the bytes that go that way, and how " +
      "much of the op's time their busiest link is in use. A NoC link's use is " +
      "over its own chip's time.",
  ),
  systemDrawing(op, chosen),
  html(
    "div",
    { class: "beside" },
    table(
      "chips",
      [
        ["Chip", (chip) => `chip ${chip.device}`],
        ["Start (cycle)", (chip) => chip.start, 0],
        ["Measured (cycles)", (chip) => chip.measured_cycles, 0],
        ["Predicted (cycles)", (chip) => chip.predicted_cycles, 0],
        ["Busiest link", (chip) => largest(chip.nocs, (noc) => noc.max_link_util_pct), percent],
      ],
      op.result.chips,
    ),
    table(
      "ethernet",
      [
        ["Ethernet link", (link) => link.name],
        ["Packets", (link) => link.packets, 0],
        ["Bytes", (link) => link.bytes, 0],
        ["Used", (link) => link.util_pct, percent],
      ],
      op.result.ethernet_links,
      { sortBy: "-Bytes" },
    ),
  ),
];
