// The fields of a what-if: how each is asked for, read from the form, and put back into it.

const TRANSFER_KINDS = ["read", "write", "multicast", "send"];
const LARGEST_COORDINATE = 127;
const words = (text) => text.trim().replace(/\s*([,:=])\s*/g, "$1").split(/[\s;]+/);

// Each kind reads a text, and gives null if it cannot. `form` says what it expects.
const each = (read) => (text) => {
  const items = words(text).map(read);
  return items.includes(null) ? null : items;
};

function readTile(text) {
  const tile = text.match(/^\(?(\d+),(\d+)\)?$/)?.slice(1).map(Number);
  return tile && Math.max(...tile) <= LARGEST_COORDINATE ? tile : null;
}

function readTiles(text, counts) {
  const tiles = text.split(":").map(readTile);
  return counts.includes(tiles.length) && !tiles.includes(null) ? tiles : null;
}

function readRectangle(text) {
  const corners = readTiles(text, [1, 2]);
  const range = (i) => {
    const [low, high] = [corners[0][i], corners.at(-1)[i]].sort((a, b) => a - b);
    return Array.from({ length: high - low + 1 }, (_, step) => low + step);
  };
  return corners && range(0).flatMap((x) => range(1).map((y) => [x, y]));
}

function readSetting(text) {
  const [, key, value] = text.match(/^(\w+)=([^=]+)$/) ?? [];
  return Number.isFinite(Number(value)) ? [key, Number(value)] : null;
}

const KINDS = {
  count: { form: "a whole number from 1, such as 4", size: 3, write: String,
    read: (text) => (/^[1-9]\d{0,8}$/.test(text) ? Number(text) : null) },
  factor: { form: "a number above 0, such as 0.5", size: 4, write: String,
    read: (text) => (Number(text) > 0 && Number.isFinite(Number(text)) ? Number(text) : null) },
  numbers: { form: "whole numbers, such as 0,1,5", size: 7, write: (list) => list.join(","),
    read: (text) => (/^\d+([\s,]+\d+)*$/.test(text) ? text.match(/\d+/g).map(Number) : null) },
  cores: { form: "tiles or rectangles, such as 1,1 2,2:4,4", size: 14,
    write: (tiles) => tiles.join(" "), read: (text) => each(readRectangle)(text)?.flat() ?? null },
  moves: { form: "a tile and where it goes, such as 1,1:2,3", size: 14,
    write: (moves) => moves.map((move) => move.join(":")).join(" "),
    read: each((text) => readTiles(text, [2])) },
  grid: { form: "columns x rows, such as 8x4", size: 6, write: (grid) => grid.join("x"),
    read: (text) => text.match(/^(\d+)\s*x\s*(\d+)$/i)?.slice(1).map(Number) ?? null },
  settings: { form: "NAME=NUMBER, with spaces between several", size: 28,
    write: (settings) => Object.entries(settings).map((pair) => pair.join("=")).join(" "),
    read(text) {
      const pairs = each(readSetting)(text.replaceAll(",", " "));
      return pairs && Object.fromEntries(pairs);
    } },
};

// A field has a kind and an example, or else choices, or else it is a switch. Those that only
// select change nothing by themselves.
function changeFields({ result, call }) {
  const among = (values) => values.map((value) => [value, value]);
  const oneOf = (values) => unique(values).map((value) => [[value], value]);
  const selecting = (field) => ({ ...field, selects: true });
  const inputs = Array.from({ length: call?.inputs.length ?? 3 }, (_, i) => String(i));
  const mayBeMatmul = !call || /matmul|linear/.test(call.op);
  return {
    Tensors: (call || result.report) && [
      { name: "dtype", label: "Data type",
        choices: among(["float32", "bfloat16", "bfloat8_b", "bfloat4_b"]) },
      { name: "memory", label: "Memory",
        choices: among(["dram", "l1", "height", "width", "block"]) },
      selecting({ name: "tensors", label: "of tensor", choices: oneOf([...inputs, "out"]) }),
      { name: "core_grid", label: "Core grid", kind: KINDS.grid, example: "8x4" },
      { name: "fidelity", label: "Fidelity", choices: among(["LoFi", "HiFi2", "HiFi3", "HiFi4"]) },
      mayBeMatmul && { name: "config_kind", label: "Matmul kind",
        choices: among(["auto", "2d", "1d", "reuse", "dram_sharded", "minimal"]) },
      mayBeMatmul &&
        { name: "config", label: "Config", kind: KINDS.settings, example: "in0_block_w=4" },
    ].filter(Boolean),
    Transfers: [
      { name: "noc", label: "NoC", choices: [[0, "NoC0"], [1, "NoC1"]] },
      { name: "scale_bytes", label: "Scale bytes", kind: KINDS.factor },
      { name: "merge", label: "Merge", kind: KINDS.count },
      { name: "split", label: "Split", kind: KINDS.count },
      { name: "reads_in_flight", label: "Reads in flight", kind: KINDS.count },
      { name: "swap_noc", label: "Swap NoCs" },
      { name: "both_nocs", label: "Both NoCs" },
      { name: "stagger_banks", label: "Stagger banks" },
      { name: "rotate_vcs", label: "Rotate VCs" },
      { name: "drop", label: "Drop" },
      { name: "no_profiler", label: "Without the profiler" },
    ],
    "Only of": [
      { name: "types", label: "Type", choices: oneOf(TRANSFER_KINDS) },
      { name: "procs", label: "Processor", choices: oneOf(result.processors.map((p) => p.proc)) },
      { name: "zones", label: "Zone", choices: oneOf(result.zones.map((zone) => zone.name)) },
      { name: "cores", label: "Cores", kind: KINDS.cores, example: "1,1 2,2:4,4" },
      { name: "banks", label: "DRAM banks", kind: KINDS.numbers, example: "0,1" },
    ].map(selecting),
    "Whole op": [
      { name: "moves", label: "Move cores", kind: KINDS.moves, example: "1,1:2,3" },
      { name: "remap", label: "Remap",
        choices: among(["transpose", "flip-x", "flip-y", "beside-banks"]) },
      { name: "to_device", label: "Device", choices: among(workspace?.devices ?? []) },
      { name: "constants", label: "Constants", kind: KINDS.settings,
        example: "hop_cycles=8 niu_cycles=4" },
    ],
  };
}

// For a change that has no answer yet, and so no flags.
function changeWords(change) {
  const valueText = (value) => {
    if (Array.isArray(value)) return value.length > 6 ? `(${value.length})` : value.join(" ");
    return value?.constructor === Object ? KINDS.settings.write(value) : value;
  };
  return Object.entries(change).map(([name, value]) =>
    name.replaceAll("_", " ") + (value === true ? "" : ` ${valueText(value)}`)).join(", ");
}

const changesWords = (changes) => changes.map(changeWords).join("; then ");
