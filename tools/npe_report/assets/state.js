// All that the page shows follows from `state`, which is the address's fragment as an object.
//
//   run, baseline     relative paths in the workspace
//   theme             light or dark; sort.TABLE is a heading, after "-" if descending
//   chip              whose calls the views of the run show
//   filter, group     which ops are listed, and whether one by one or by kind
//   zoom, gaps, fold  the timeline's first and last nanosecond, and how it is laid out
//   call, held        the chosen call, and the one whose tensors are listed
//   line, whole       the chosen line of the script, and whether all of its file is shown
//   plan, off         whether a large run's plan is wanted, and its entries that are switched off
//   op                a traced op's first file, or a key for what a modelled one is
//   changes, step     a JSON list of what-ifs, and which of them the form edits
//   map, link, time   the heat map's chip, link and window
//   procs, also       the pipeline's processors: by name, and further ones by number
//   span, at, ends    its first and last cycle, the chosen stretch, and its call that ends a wait

const VIEW_KEYS = ["map", "link", "time", "procs", "also", "span", "at", "ends"];
const OP_KEYS = ["changes", "step", ...VIEW_KEYS];
const RUN_KEYS = [
  "chip",
  "filter",
  "group",
  "zoom",
  "gaps",
  "fold",
  "call",
  "held",
  "line",
  "whole",
  "plan",
  "off",
  "op",
  ...OP_KEYS,
];
const cleared = (keys) => Object.fromEntries(keys.map((key) => [key, null]));
const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

let state = readAddress();
let longestOpKey = null; // Shown while the address names no op.

// Small steps, such as a letter typed, replace the last entry of the history. `to` is the id of
// what to scroll to.
function go(patch, { isSmallStep = false, to = null } = {}) {
  const isAboutOp = OP_KEYS.some((key) => patch[key] != null);
  const entries = Object.entries({
    ...state,
    op: state.op ?? (isAboutOp ? longestOpKey : null),
    ...patch,
  }).filter(([, value]) => value != null && value !== "");
  const address = `#${new URLSearchParams(entries)}`;
  if (!isSmallStep) rememberPlace();
  if (address !== location.hash || to) {
    history[isSmallStep ? "replaceState" : "pushState"](
      to ? { id: to } : history.state,
      "",
      address,
    );
  }
  if (to) wantPlace({ id: to });
  render();
  if (to) byId(to)?.focus({ preventScroll: true });
}

function stateChanges() {
  try {
    const changes = JSON.parse(state.changes ?? "[]");
    return changes.every((change) => change?.constructor === Object) ? changes : null;
  } catch {
    return null;
  }
}

const changesText = (changes) => (changes.length ? JSON.stringify(changes) : null);
const stateNumbers = (key) => (state[key]?.match(/\d+/g) ?? []).map(Number);

const openOp = (op, changes = [], more = {}) =>
  go({ ...cleared(OP_KEYS), op: op.key, changes: changesText(changes), ...more }, { to: "op" });

// A change may add and remove processors and links, and moves everything in time.
const applyChanges = (changes, options = {}) =>
  go(
    { ...cleared(["step", "also", "span", "at", "ends"]), changes: changesText(changes) },
    options,
  );
