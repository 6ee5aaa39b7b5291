// The memory chart: how many bytes each kind of memory gives to each NoC, and takes from it.

function arrow(x, fromY, toY, width, attributes) {
  const head = Math.sign(toY - fromY) * 12;
  const half = width / 2;
  const points = [
    [-half, fromY],
    [half, fromY],
    [half, toY - head],
    [half + 5, toY - head],
    [0, toY],
    [-half - 5, toY - head],
    [-half, toY - head],
  ];
  return svg("polygon", {
    points: points.map(([dx, y]) => `${x + dx},${y}`).join(" "),
    ...attributes,
  });
}

function trafficPanel(op) {
  const { result, detail } = op;
  const { traffic } = detail;
  const mostBytes = Math.max(1, ...Object.values(traffic));
  const cycles = op.is_sampled ? detail.cycles : opTime(result).cycles;
  const nanoseconds = Math.max(1, cycles) / result.clock_ghz;
  const box = (x, y, width, colour, text) => [
    svg("rect", {
      x: x - width / 2,
      y: y - 20,
      width,
      height: 40,
      rx: 6,
      fill: colour,
      "fill-opacity": 0.3,
    }),
    svg("text", { x, y, style: "font-size:14px;font-weight:600" }, text),
  ];
  const MIDDLE = 170;
  // The NoCs after the first share the lower row.
  const NOC_ROWS = [22, 318].slice(0, result.nocs.length);
  const inRow = (row) => (row ? result.nocs.slice(1) : result.nocs.slice(0, 1));
  const memories = [
    ["dram", "DRAM", COLOURS.purple],
    ["l1", "L1", COLOURS.blue],
  ];
  if (Object.keys(traffic).some((key) => key.startsWith("ethernet"))) {
    memories.push(["ethernet", "Ethernet", COLOURS.green]);
  }
  const width = 220 * memories.length;
  const parts = NOC_ROWS.map((y, noc) =>
    box(
      width / 2,
      y,
      width - 10,
      COLOURS.grey,
      `NoC${inRow(noc)
        .map((one) => one.noc)
        .join(", ")}: busiest link ` +
        `${percent(largest(inRow(noc), (one) => one.max_link_util_pct))} used`,
    ),
  );
  memories.forEach(([memory, name, colour], column) => {
    const x = 110 + 220 * column;
    parts.push(box(x, MIDDLE, 200, colour, name));
    NOC_ROWS.forEach((nocY, noc) => {
      const toward = Math.sign(nocY - MIDDLE);
      const ends = [MIDDLE + 24 * toward, nocY - 24 * toward];
      for (const [port, side, [fromY, toY]] of [
        ["in", -1, ends],
        ["out", 1, [ends[1], ends[0]]],
      ]) {
        const bytes = sum(inRow(noc), (one) => traffic[`${memory} ${port} ${one.noc}`] ?? 0);
        const label = (dy, text) =>
          svg("text", { x: x + 66 * side, y: (fromY + toY) / 2 + dy }, text);
        parts.push(
          arrow(x + 14 * side, fromY, toY, 2 + (12 * bytes) / mostBytes, {
            fill: bytes ? colour : "var(--idle)",
          }),
        );
        if (!bytes) continue;
        parts.push(
          label(-8, bytesText(bytes)),
          label(8, `${nonZero(bytes / nanoseconds, 1)} GB/s`),
        );
      }
    });
  });
  return panel(
    "memory",
    "Memory chart",
    `${op.is_sampled ? sampleWords(op) : `Rates are over the ${opTime(result).words}.`} ` +
      (result.chips.length > 1 ? `The op's ${result.chips.length} chips are added up. ` : "") +
      "A multicast counts once for each receiver.",
    html(
      "div",
      { class: "sideways" },
      svg(
        "svg",
        {
          class: "drawing",
          viewBox: `0 0 ${width} 340`,
          style: `min-width:${0.75 * width}px;max-height:340px`,
          role: "img",
          "aria-label": "Memory chart",
        },
        parts,
      ),
    ),
  );
}
