// Which of the plan's entries are on, and the total, the L1 and the plan file that follow from
// that. These are the sums of Plan.without(), which the mailed file cannot call.

const USE_WORDS = { tensor: "", copy: "A converted copy of ", buffers: "Circular buffers of " };

const hashOf = (text) =>
  [...text].reduce(
    (hash, letter) => Math.imul(hash ^ letter.codePointAt(0), 16777619) >>> 0,
    2166136261,
  );

// The address names an entry by what it is, since its rank changes with the run.
const planEntries = remembered((plan) => {
  const seen = new Map();
  return plan.ops.map((entry, index) => {
    const shown = plan.page.entries[index];
    const identity = `${shown.title} ${entry.source}`;
    seen.set(identity, (seen.get(identity) ?? 0) + 1);
    const key = hashOf(`${identity} ${seen.get(identity)}`).toString(36);
    return { ...entry, ...shown, rank: index + 1, key };
  });
});

const keysOff = () => state.off?.split("-") ?? [];
const entriesOn = (plan) => planEntries(plan).map((entry) => !keysOff().includes(entry.key));

function switchEntries(entries, isOn) {
  const others = keysOff().filter((key) => !entries.some((entry) => entry.key === key));
  go(
    { off: [...others, ...(isOn ? [] : entries.map((entry) => entry.key))].join("-") },
    { isSmallStep: true },
  );
}

// Where an entry that is on meets one that is off, a tensor has to be converted between them.
const handoversNs = (plan, isOn) =>
  sum(plan.handovers, (one) => {
    const [isProducerOn, isConsumerOn] = [one.producer, one.consumer].map(
      (index) => isOn[index] ?? false,
    );
    if (isProducerOn === isConsumerOn) return 0;
    return isProducerOn ? one.producer_only_ns : one.consumer_only_ns;
  });

const plannedNs = (plan, isOn) =>
  plan.total_ns -
  sum(
    plan.ops.filter((_, index) => isOn[index]),
    (entry) => entry.gain_ns,
  ) +
  handoversNs(plan, isOn);

function plannedL1(run, plan, isOn) {
  const [holders, numbers] = [[], new Map()];
  const uses = plan.page.l1_uses.map((use) => {
    const words = present([USE_WORDS[use.kind] + use.label, use.source]).join(", at ");
    if (!numbers.has(words)) numbers.set(words, holders.push(words) - 1);
    return [
      numbers.get(words),
      isOn[use.entry] ? use.planned_bytes : use.bytes,
      use.first_call,
      use.last_call,
    ];
  });
  return {
    holders,
    stack: stackOf(
      uses.filter(([, bytes]) => bytes > 0),
      run.call_count,
    ),
  };
}

function planFile(run, plan, isOn) {
  const { page, lines, command, ...file } = plan;
  let gainNs = 0;
  const ops = plan.ops.map((entry, index) => {
    gainNs += isOn[index] ? entry.gain_ns : 0;
    return {
      ...entry,
      ...(!isOn[index] && { changes: [], flags: "" }),
      running_total_ns: plan.total_ns - gainNs,
    };
  });
  return {
    ...file,
    ops,
    planned_ns: plannedNs(plan, isOn),
    peak_l1_bytes: page.l1_uses.length ? plannedL1(run, plan, isOn).stack.peakBytes : null,
  };
}
