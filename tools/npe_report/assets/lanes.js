// A run's calls, and where they lie on the time axis. timeline.py says what a lane is.
//
// A block is one call. Where layers are folded it is the same call of every layer, and as wide as
// all of those together. So a block's width is always its share of the run.

const allOps = remembered((run) => [...run.ops, ...run.unmodelled]);
const opOfFile = remembered((run) => new Map(run.ops.map((op) => [op.file, op])));
const callCount = (lane) => lane.calls.op.length;
const sourceOf = (run, lane, call) => run.timeline.sources[lane.calls.source[call]];
const shortSource = (source) => source.slice(source.lastIndexOf("/") + 1);
const runChips = (run) => run.timeline.lanes[0].chips;

const chosenChip = (run) =>
  (runChips(run).length > 1 ? runChips(run).find((chip) => `${chip}` === state.chip) : null) ??
  null;

const shownLane = (run, chip = chosenChip(run)) =>
  run.timeline.lanes.findLast((lane) => lane.chips.includes(chip)) ?? run.timeline.lanes[0];

// One with neither a model nor a measurement is in the timeline with the least that it must take.
const isUntimed = (op) => !op.file && op.floor_ns != null;

// Of an op that was traced on several chips, each chip has its own.
const figuresOnChip = (op, chip) => ({ ...op, ...op.by_chip[chip] });

const laneTotals = remembered(({ calls }) => ({
  opsNs: sum([...calls.op.keys()], (call) => calls.visible[call] * calls.time_ns[call]),
  gapsNs: sum(calls.gap_ns, (gap) => gap),
}));

// Gaps that are most of the time would leave the ops too thin to see.
function showsGaps(run) {
  const { opsNs, gapsNs } = laneTotals(run.timeline.lanes[0]);
  return state.gaps ? state.gaps === "yes" : gapsNs <= opsNs;
}

// A block is drawn from `start` to `end`. With its gap, it takes the axis from `from` to `to`.
function layOut({ calls, repeats, signposts }, folds, hasGaps) {
  const [blocks, brackets, blockOfCall] = [[], [], []];
  let now = 0;

  function addBlock(own) {
    const total = (column) => sum(own, (call) => column[call]);
    const [timeNs, gapNs, overlapNs] = [calls.time_ns, calls.gap_ns, calls.overlap_ns].map(total);
    const [from, free] = [now, now + (hasGaps ? gapNs : 0)];
    const start = Math.max(0, free - overlapNs);
    now = free + sum(own, (call) => calls.visible[call] * calls.time_ns[call]);
    blocks.push({
      calls: own,
      op: calls.op[own[0]],
      timeNs,
      gapNs,
      overlaps: overlapNs > 0,
      from,
      to: now,
      start,
      end: start + timeNs,
    });
    for (const call of own) blockOfCall[call] = blocks.at(-1);
  }

  // `firsts` are the first calls of the rounds that are drawn as one.
  function addRounds(firsts, count, inner, depth) {
    const repeatAt = new Map(inner.map((repeat) => [repeat.first, repeat]));
    for (let i = 0; i < count;) {
      const [repeat, start] = [repeatAt.get(i), now];
      const here = firsts.map((first) => first + i);
      i += repeat ? repeat.period * repeat.times : 1;
      if (!repeat) {
        addBlock(here);
        continue;
      }
      const rounds = here.flatMap((first) =>
        Array.from({ length: repeat.times }, (_, turn) => first + turn * repeat.period),
      );
      if (folds) addRounds(rounds, repeat.period, repeat.inner, depth + 1);
      else addRounds(here, repeat.period * repeat.times, [], depth + 1);
      brackets.push({ ...repeat, depth, start, end: now, roundNs: (now - start) / rounds.length });
    }
  }

  addRounds([0], calls.op.length, repeats, 0);
  const marks = groupBy(signposts, ([call]) => blockOfCall[call]).map((own) => ({
    time: blockOfCall[own[0][0]]?.start ?? now,
    names: own.map(([, name]) => name),
  }));
  return { blocks, brackets, marks, blockOfCall, length: now };
}

const layouts = remembered(() => new Map());

function layoutOf(run, lane) {
  const ways = [state.fold !== "no", showsGaps(run)];
  if (!layouts(lane).has(`${ways}`)) layouts(lane).set(`${ways}`, layOut(lane, ...ways));
  return layouts(lane).get(`${ways}`);
}

const chosenBlock = (run) => layoutOf(run, shownLane(run)).blockOfCall[stateNumbers("call")[0]];

function runScale(run) {
  const length = Math.max(
    1,
    largest(run.timeline.lanes, (lane) => layoutOf(run, lane).length),
  );
  const chosen = chosenBlock(run);
  return { key: "zoom", length, least: 100, focus: chosen && (chosen.start + chosen.end) / 2 };
}

// What is drawn of a span: each block that is wide enough by itself, and the others in groups.
function slicesOf({ blocks }, [first, last]) {
  const leastNs = (last - first) / TRACK_WIDTH;
  const slices = [];
  for (const block of blocks) {
    if (block.to < first || Math.min(block.from, block.start) > last) continue;
    const [latest, isThin] = [slices.at(-1), block.timeNs < leastNs];
    if (isThin && latest?.isThin && block.start - latest.start < 2 * leastNs) {
      latest.blocks.push(block);
      [latest.end, latest.to] = [Math.max(latest.end, block.end), block.to];
    } else {
      slices.push({ ...block, isThin, blocks: [block] });
    }
  }
  return slices;
}

// A gap counts with the call after it. Calls that overlap others are drawn in the lower half.
function blockAt({ blocks }, time, isLow = false) {
  const beneath =
    isLow && blocks.findLast((block) => block.overlaps && block.start <= time && time < block.end);
  return beneath || blocks.find((block) => block.from <= time && time <= block.to);
}

function callWords(run, lane, call) {
  const source = sourceOf(run, lane, call);
  return (
    `call ${number(call + 1)}, ${allOps(run)[lane.calls.op[call]].title}` +
    (source ? `, at ${source}` : "")
  );
}
