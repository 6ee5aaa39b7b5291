// All that the page shows follows from `state`, which is the address's fragment as an object.
//
//   run, baseline     relative paths in the workspace
//   filter, chip      which ops are listed; sort.TABLE is a heading, after "-" if descending
//   plan, theme       whether a large run's plan is wanted; light or dark
//   op                its first file
//   changes, step     a JSON list of what-ifs, and which of them the form edits
//   map, link, time   the heat map's chip, link and window
//   procs, also       the pipeline's processors: by name, and further ones by number
//   span, at          its first and last cycle, and the chosen stretch

const VIEW_KEYS = ["map", "link", "time", "procs", "also", "span", "at"];
const OP_KEYS = ["changes", "step", ...VIEW_KEYS];
const cleared = (keys) => Object.fromEntries(keys.map((key) => [key, null]));
const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

let state = readAddress();
let longestOpFile = null;  // Shown while the address names no op.
let isOpWanted = "op" in state;  // The page goes to the op as soon as it is there.

// Small steps, such as a letter typed, replace the last entry of the history.
function go(patch, { isSmallStep = false } = {}) {
  const isAboutOp = OP_KEYS.some((key) => patch[key] != null);
  const entries = Object.entries({ ...state, op: state.op ?? (isAboutOp ? longestOpFile : null),
    ...patch }).filter(([, value]) => value != null && value !== "");
  const address = `#${new URLSearchParams(entries)}`;
  if (address !== location.hash) {
    history[isSmallStep ? "replaceState" : "pushState"](null, "", address);
  }
  render();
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

function openOp(file, changes = []) {
  isOpWanted = true;
  go({ ...cleared(OP_KEYS), op: file, changes: changesText(changes) });
}

// A change may add and remove processors and links, and moves everything in time.
const applyChanges = (changes) =>
  go({ ...cleared(["step", "also", "span", "at"]), changes: changesText(changes) });
