// Elements and numbers. Text only ever enters the page as a text node, never as markup.

const byId = (id) => document.getElementById(id);
const present = (children) =>
  [children].flat(Infinity).filter((child) => child != null && child !== false && child !== "");

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// A slot is filled by show(), and again only when something that it was built from has changed.
const slot = (id) => html("div", { id, class: "slot" });
const builtFrom = new WeakMap();

function show(id, inputs, build) {
  const node = byId(id);
  const before = node && builtFrom.get(node);
  if (!node || (before && inputs.every((input, i) => input === before[i]))) return;
  builtFrom.set(node, inputs);
  const scrolled = [...node.querySelectorAll(".scroll")].map(
    ({ id, scrollTop: top, scrollLeft: left }) => [id, { top, left }],
  );
  node.querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.purge(plot));
  node.replaceChildren(...present(build()));
  for (const [frame, place] of scrolled) byId(frame)?.scrollTo(place);
}

// Controls outlive what they control, so that typing and dragging are not interrupted.
function showValue(id, value) {
  if (byId(id) && byId(id).value !== String(value)) byId(id).value = value;
}

function showChecked(id, isChecked) {
  if (byId(id)) byId(id).checked = isChecked;
}

// Builds once for each object that it is given first, for as long as that object lives.
function remembered(build) {
  const built = new WeakMap();
  return (object, ...more) => {
    if (!built.has(object)) built.set(object, build(object, ...more));
    return built.get(object);
  };
}

const numberFormats = [];

// It rounds the exact value as Python does, so that the last digit is the command's.
function number(value, digits = 0) {
  numberFormats[digits] ??= new Intl.NumberFormat("en-US", {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
    roundingMode: "halfEven",
  });
  return value == null ? "–" : numberFormats[digits].format(value.toFixed(30));
}

// What is not zero never reads as zero.
const nonZero = (value, digits = 0) =>
  value > 0 && value < 1
    ? value.toLocaleString("en-US", { maximumSignificantDigits: 2 })
    : number(value, digits);
const percent = (value) => `${nonZero(value)}%`;
const microseconds = (ns, digits = 2) => `${number(ns / 1000, digits)} µs`;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);
const largest = (items, valueOf) => items.reduce((most, item) => Math.max(most, valueOf(item)), 0);
const unique = (items) => [...new Set(items)];
const groupBy = (items, keyOf) => [...Map.groupBy(items, keyOf).values()];
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

function bytesText(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${number(bytes / 1024 ** power, power ? 1 : 0)} ${unit}`;
}

// With * or ?, a pattern must match the whole text, as in the command's --op. Else any part.
function matcher(pattern) {
  const source = pattern.trim().replace(/[.+^${}()|[\]\\]/g, "\\$&");
  const wild = `^${source.replace(/\*+/g, ".*").replaceAll("?", ".")}$`;
  const expression = new RegExp(/[*?]/.test(source) ? wild : source, "is");
  return (text) => expression.test(text);
}

const hint = (...text) => html("p", { class: "hint" }, text);
const problem = (...text) => html("p", { class: "problem" }, text);
const controls = (...parts) => html("div", { class: "controls" }, parts);
const button = (text, onclick, more = {}) =>
  html("button", { type: "button", onclick, ...more }, text);
const linkButton = (text, onclick, more = {}) =>
  button(text, onclick, { class: "plain linked", ...more });
const colourKey = (colour, text) =>
  html("span", { class: "key" }, html("i", { style: `background:${colour}` }), text);
const panel = (id, title, about, ...content) =>
  html(
    "section",
    { id, class: "panel", tabindex: -1 },
    html("h3", {}, title),
    about && hint(about),
    content,
  );
const widePanel = (...parts) => fill(panel(...parts), { class: "panel wide" }, []);

// A sentence of the command, which is written for a terminal.
const prose = (text) =>
  text
    .replace(/(\d) us\b/g, "$1 µs")
    .split("`")
    .map((part, i) => (i % 2 ? html("code", {}, part) : part));

// Each has a name, a value, and perhaps a note below that.
const figures = (all) =>
  html(
    "dl",
    { class: "figures" },
    all
      .filter(Boolean)
      .map(([name, value, note]) =>
        html(
          "div",
          {},
          html("dt", {}, name),
          html("dd", {}, value, note && html("small", {}, note)),
        ),
      ),
  );

const checkbox = (label, id, onSwitch, checked = false) =>
  html(
    "label",
    {},
    html("input", {
      id,
      type: "checkbox",
      checked,
      onchange: ({ target }) => onSwitch(target.checked),
    }),
    " ",
    label,
  );

function chooser(label, id, options, onChoose, chosen) {
  const select = html(
    "select",
    { id, onchange: () => onChoose?.(select.value) },
    options.map(([value, text]) => html("option", { value, selected: value === chosen }, text)),
  );
  return html("label", {}, label, " ", select);
}

// Where the clipboard is out of reach, it selects the node that shows the text.
const copyButton = (text, node) =>
  button("Copy", async ({ target }) => {
    try {
      await navigator.clipboard.writeText(text);
      target.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(node);
      target.textContent = "Press Ctrl-C";
    }
  });

function commandLine(command) {
  const code = html("code", {}, command);
  return html("div", { class: "command" }, code, copyButton(command, code));
}

// For what is no button, but acts as one.
const pressable = (act) => ({
  tabindex: 0,
  onclick: act,
  onkeydown(event) {
    if ((event.key !== "Enter" && event.key !== " ") || event.target !== event.currentTarget)
      return;
    event.preventDefault();
    act();
  },
});
