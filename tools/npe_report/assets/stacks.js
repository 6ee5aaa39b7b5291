// Bytes over the run's time, stacked by what holds them.
//
// A use is [holder, bytes, first call, last call]. A holder is a number, and has one colour.

// Tol's muted palette, which is not that of the bounds.
const HOLDER_COLOURS = [
  "#6699cc",
  "#44aa99",
  "#ddcc77",
  "#cc6677",
  "#8877cc",
  "#999933",
  "#88ccee",
  "#aa4499",
  "#55994f",
];
const STACK_HEIGHT = 84;
const LEAST_STACKED_PIXELS = 0.4;

// Long-lived holders lie at the bottom, so that the bands stay level.
function stackOf(uses, calls) {
  const changes = new Float64Array(calls + 1);
  for (const [, bytes, first, last] of uses) {
    changes[first] += bytes;
    changes[last + 1] -= bytes;
  }
  let held = 0;
  const totals = changes.subarray(0, calls).map((change) => (held += change));
  const lifeOf = (own) => sum(own, ([, , first, last]) => last - first) / own.length;
  const ordered = groupBy(uses, ([holder]) => holder)
    .map((own) => ({ own, life: lifeOf(own) }))
    .sort((a, b) => Math.floor(Math.log2(1 + b.life)) - Math.floor(Math.log2(1 + a.life)));
  const colours = new Map(
    ordered.map(({ own }, rank) => [own[0][0], HOLDER_COLOURS[rank % HOLDER_COLOURS.length]]),
  );
  const peakBytes = largest(totals, (bytes) => bytes);
  return {
    uses: ordered.flatMap(({ own }) => own),
    totals,
    colours,
    peakBytes,
    peakCall: totals.indexOf(peakBytes),
  };
}

// From the bottom up.
function holdersAt({ uses }, call) {
  const holders = [];
  for (const use of uses) {
    if (use[2] > call || use[3] < call) continue;
    if (holders.at(-1)?.holder !== use[0]) holders.push({ holder: use[0], count: 0, bytes: 0 });
    holders.at(-1).count += 1;
    holders.at(-1).bytes += use[1];
  }
  return holders;
}

// Several calls in one place are drawn as the fullest of them, so that no peak is hidden.
const fullestCall = ({ totals }, blocks) =>
  blocks
    .flatMap((block) => block.calls)
    .reduce((best, call) => (totals[call] > totals[best] ? call : best));

function stackBoxes(stack, layout, span, topBytes) {
  const [boxes, latestOf] = [[], new Map()];
  for (const { blocks, from, to } of slicesOf(layout, span)) {
    const [x, width] = trackExtent(span, from, to);
    let [y, unseen] = [STACK_HEIGHT, 0];
    for (const { holder, bytes } of holdersAt(stack, fullestCall(stack, blocks))) {
      const tall = unseen + (STACK_HEIGHT * bytes) / topBytes;
      unseen = tall < LEAST_STACKED_PIXELS ? tall : 0;
      if (unseen) continue;
      y -= tall;
      const latest = latestOf.get(holder);
      if (latest?.[2] === y && latest[4] === tall && latest[1] + latest[3] > x - 1e-6) {
        latest[3] += width;
      } else {
        boxes.push([`fill:${stack.colours.get(holder)}`, x, y, width, tall]);
        latestOf.set(holder, boxes.at(-1));
      }
    }
  }
  return boxes;
}

// `marked` is a call to point at, and `pick` gets the one that is clicked.
function stackLane(run, own, stack, { name, limitBytes, marked, holderWords, pick = () => {} }) {
  const [layout, scale] = [layoutOf(run, own), runScale(run)];
  const span = shownSpan(scale);
  // A limit far above the peak would flatten all the rest.
  const showsLimit = limitBytes < 3 * stack.peakBytes;
  const topBytes = Math.max(1, stack.peakBytes, showsLimit ? limitBytes : 0);
  const callAt = (time) => blockAt(layout, time) && fullestCall(stack, [blockAt(layout, time)]);
  function describe(time, height) {
    const call = callAt(time);
    if (call == null) return null;
    let below = 0;
    const one = holdersAt(stack, call).find(({ bytes }) => (below += bytes) >= height * topBytes);
    return [
      one && [
        html("b", {}, one.count > 1 && `${number(one.count)} × `, holderWords(one.holder)),
        html("span", {}, bytesText(one.bytes)),
      ],
      html("span", {}, `${bytesText(stack.totals[call])} in all at ${callWords(run, own, call)}`),
    ];
  }
  const block = layout.blockOfCall[marked];
  const isInView = block && block.to >= span[0] && block.from <= span[1];
  return namedRow(
    [html("b", {}, name), html("i", {}, `0–${bytesText(topBytes)}`)],
    html(
      "div",
      {
        class: "track stack",
        role: "img",
        "aria-label": `${name} over time`,
        ...trackHandlers(
          scale,
          span,
          describe,
          (time) => callAt(time) != null && pick(callAt(time)),
        ),
      },
      boxesDrawing(STACK_HEIGHT, stackBoxes(stack, layout, span, topBytes)),
      showsLimit &&
        html(
          "div",
          { class: "limit", style: `bottom:${(100 * limitBytes) / topBytes}%` },
          "what a core offers",
        ),
      isInView && html("div", { class: "cursor", style: extentStyle(span, block.from, block.to) }),
    ),
    { "data-name": name },
  );
}
