// The fields of a what-if: how each is asked for, read from the form, and put back into it.

const TRANSFER_KINDS = ["read", "write", "multicast", "send"];
const LARGEST_COORDINATE = 127;
const words = (text) =>
  text
    .trim()
    .replace(/\s*([,:=])\s*/g, "$1")
    .split(/[\s;]+/);

// Each kind reads a text, and gives null if it cannot. `form` says what it expects.
const each = (read) => (text) => {
  const items = words(text).map(read);
  return items.includes(null) ? null : items;
};

function readTile(text) {
  const tile = text
    .match(/^\(?(\d+),(\d+)\)?$/)
    ?.slice(1)
    .map(Number);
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

// The reverse: tiles that follow one another as a rectangle lists them become that rectangle.
function rectanglesText(tiles) {
  const texts = [];
  for (let i = 0; i < tiles.length;) {
    const [x, y] = tiles[i];
    const isAt = (offset, dx, dy) => `${tiles[i + offset]}` === `${x + dx},${y + dy}`;
    let [width, height] = [1, 1];
    while (isAt(height, 0, height)) height += 1;
    const rows = [...Array(height).keys()];
    while (rows.every((dy) => isAt(width * height + dy, width, dy))) width += 1;
    texts.push(unique([`${x},${y}`, `${x + width - 1},${y + height - 1}`]).join(":"));
    i += width * height;
  }
  return texts.join(" ");
}

function readSetting(text) {
  const [, key, value] = text.match(/^(\w+)=([^=]+)$/) ?? [];
  return Number.isFinite(Number(value)) ? [key, Number(value)] : null;
}

// What a what-if's config takes of ops other than matmuls, wherever their calls hold it.
const OTHER_CONFIG_KEYS = [
  "q_chunk_size",
  "k_chunk_size",
  "max_cores_per_head_batch",
  "links",
  "workers",
  "act_block_h_override",
  "enable_act_double_buffer",
  "enable_weights_double_buffer",
  "full_inner_dim",
  "reallocate_halo_output",
];
const CONFIG_SIDES = { grid: "xy", out_block: "hw", out_subblock: "hw" };

// As the Tensors view prints it, and as the form reads it.
function configText(call) {
  const others = [call, call.program_config, call.conv_config, call.options]
    .flatMap((part) => Object.entries(part ?? {}))
    .filter(([key, value]) => OTHER_CONFIG_KEYS.includes(key) && value != null);
  return (call.config ? Object.entries(call.config) : others)
    .map(([key, value]) => `${key}=${[value].flat().join("x")}`)
    .join(" ");
}

// Gives a list of settings, since `grid=8x8` stands for two.
function readConfigSetting(text) {
  const [, key, first, second] = text.match(/^(\w+)=(\d+)[x×](\d+)$/i) ?? [];
  if (Object.hasOwn(CONFIG_SIDES, key)) {
    return [first, second].map((side, i) => [`${key}_${CONFIG_SIDES[key][i]}`, Number(side)]);
  }
  if (/^kind=\w+$/.test(text)) return [text.split("=")];
  const setting = readSetting(text.replace(/=true$/i, "=1").replace(/=false$/i, "=0"));
  return setting && [setting];
}

const settingsText = (settings) =>
  Object.entries(settings)
    .map((pair) => pair.join("="))
    .join(" ");

function readSettings(text, read) {
  const lists = each(read)(text);
  return lists && Object.fromEntries(lists.flat());
}

const KINDS = {
  count: {
    form: "a whole number from 1, such as 4",
    size: 3,
    write: String,
    read: (text) => (/^[1-9]\d{0,8}$/.test(text) ? Number(text) : null),
  },
  factor: {
    form: "a number above 0, such as 0.5",
    size: 4,
    write: String,
    read: (text) => (Number(text) > 0 && Number.isFinite(Number(text)) ? Number(text) : null),
  },
  numbers: {
    form: "whole numbers, such as 0,1,5",
    size: 7,
    write: (list) => list.join(","),
    read: (text) => (/^\d+([\s,]+\d+)*$/.test(text) ? text.match(/\d+/g).map(Number) : null),
  },
  cores: {
    form: "tiles or rectangles, such as 1,1 2,2:4,4",
    size: 14,
    write: rectanglesText,
    read: (text) => each(readRectangle)(text)?.flat() ?? null,
  },
  moves: {
    form: "a tile and where it goes, such as 1,1:2,3",
    size: 14,
    write: (moves) => moves.map((move) => move.join(":")).join(" "),
    read: each((text) => readTiles(text, [2])),
  },
  grid: {
    form: "columns x rows, such as 8x4",
    size: 6,
    write: (grid) => grid.join("x"),
    read: (text) =>
      text
        .match(/^(\d+)\s*x\s*(\d+)$/i)
        ?.slice(1)
        .map(Number) ?? null,
  },
  settings: {
    form: "NAME=NUMBER, with spaces between several",
    size: 28,
    write: settingsText,
    read: (text) =>
      readSettings(text.replaceAll(",", " "), (one) => readSetting(one) && [readSetting(one)]),
  },
  config: {
    form: "NAME=VALUE, with spaces between several, such as grid=8x4 mcast_in0=true",
    size: 36,
    write: settingsText,
    read: (text) => readSettings(text.replaceAll(",", " "), readConfigSetting),
  },
  memories: {
    form: "a tensor and its memory, such as 0=l1 or out=height:8x8:128x64",
    size: 28,
    write: settingsText,
    read: (text) =>
      readSettings(text, (one) => (/^\w+=[^=]+$/.test(one) ? [one.split("=")] : null)),
  },
};

const TRANSFER_FIELDS = [
  {
    name: "noc",
    label: "NoC",
    choices: [
      [0, "NoC0"],
      [1, "NoC1"],
    ],
  },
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
];

// A field has a kind and an example, or else choices, or else it is a switch. One that only selects
// names the fields that it `narrows`.
function changeFields({ result, call }) {
  const among = (values) => values.map((value) => [value, value]);
  const oneOf = (values) => unique(values).map((value) => [[value], value]);
  const narrows = {
    names: TRANSFER_FIELDS.map(({ name }) => name),
    words: "the changes under Transfers",
  };
  const inputs = Array.from({ length: call?.inputs.length ?? 3 }, (_, i) => String(i));
  const kinds = /conv2d/.test(call?.op)
    ? ["height", "width", "block"]
    : (!call || call.config) && ["auto", "2d", "1d", "reuse", "dram_sharded", "minimal"];
  const hasConfig = kinds || configText(call) || /attention|all_|scatter/.test(call.op);
  return {
    Tensors:
      (call || result.report) &&
      [
        {
          name: "dtype",
          label: "Data type",
          choices: among(["float32", "bfloat16", "bfloat8_b", "bfloat4_b"]),
        },
        {
          name: "memory",
          label: "Memory",
          choices: among(["dram", "l1", "height", "width", "block"]),
        },
        {
          name: "tensors",
          label: "of tensor",
          choices: oneOf([...inputs, "out"]),
          narrows: { names: ["dtype", "memory"], words: "Data type and Memory" },
        },
        { name: "memories", label: "Place", kind: KINDS.memories, example: "0=l1 out=block:8x8" },
        { name: "core_grid", label: "Core grid", kind: KINDS.grid, example: "8x4" },
        {
          name: "fidelity",
          label: "Fidelity",
          choices: among(["LoFi", "HiFi2", "HiFi3", "HiFi4"]),
        },
        kinds && { name: "config_kind", label: "Config kind", choices: among(kinds) },
        hasConfig && {
          name: "config",
          label: "Config",
          kind: KINDS.config,
          example: call && !call.config ? configText(call).split(" ")[0] : "in0_block_w=4 grid=8x4",
        },
      ].filter(Boolean),
    Transfers: TRANSFER_FIELDS,
    "Only of": [
      { name: "types", label: "Type", choices: oneOf(TRANSFER_KINDS) },
      { name: "procs", label: "Processor", choices: oneOf(result.processors.map((p) => p.proc)) },
      { name: "zones", label: "Zone", choices: oneOf(result.zones.map((zone) => zone.name)) },
      { name: "cores", label: "Cores", kind: KINDS.cores, example: "1,1 2,2:4,4" },
      { name: "banks", label: "DRAM banks", kind: KINDS.numbers, example: "0,1" },
    ].map((field) => ({ ...field, narrows })),
    "Whole op": [
      { name: "moves", label: "Move cores", kind: KINDS.moves, example: "1,1:2,3" },
      {
        name: "remap",
        label: "Remap",
        choices: among(["transpose", "flip-x", "flip-y", "beside-banks"]),
      },
      { name: "to_device", label: "Device", choices: among(workspace?.devices ?? []) },
      {
        name: "constants",
        label: "Constants",
        kind: KINDS.settings,
        example: "hop_cycles=8 niu_cycles=4",
      },
    ],
  };
}

// For a change that has no answer yet, and so no flags.
function changeWords(change) {
  const valueText = (name, value) => {
    if (name === "cores" && value.every?.(Array.isArray)) return rectanglesText(value);
    if (Array.isArray(value)) return value.length > 6 ? `(${value.length})` : value.join(" ");
    return value?.constructor === Object ? settingsText(value) : value;
  };
  return Object.entries(change)
    .map(
      ([name, value]) =>
        name.replaceAll("_", " ") + (value === true ? "" : ` ${valueText(name, value)}`),
    )
    .join(", ");
}

const changesWords = (changes) => changes.map(changeWords).join("; then ");
