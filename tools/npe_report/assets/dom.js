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
  const scrolled = [...node.querySelectorAll(".scroll")].map((one) => [one.id, one.scrollTop]);
  node.querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.purge(plot));
  node.replaceChildren(...present(build()));
  for (const [frame, top] of scrolled) byId(frame)?.scrollTo({ top });
}

// Controls outlive what they control, so that typing and dragging are not interrupted.
function showValue(id, value) {
  if (byId(id) && byId(id).value !== String(value)) byId(id).value = value;
}

const numberFormats = [];
function number(value, digits = 0) {
  numberFormats[digits] ??= new Intl.NumberFormat("en-US",
    { minimumFractionDigits: digits, maximumFractionDigits: digits });
  return value == null ? "–" : numberFormats[digits].format(value);
}

// What is not zero never reads as zero.
const nonZero = (value, digits = 0) =>
  (value > 0 && value < 1 ? value.toLocaleString("en-US", { maximumSignificantDigits: 2 })
    : number(value, digits));
const percent = (value) => `${nonZero(value)}%`;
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
const panel = (id, title, about, ...content) =>
  html("section", { id, class: "panel" }, html("h3", {}, title), about && hint(about), content);
const widePanel = (...parts) => fill(panel(...parts), { class: "panel wide" }, []);

const figures = (pairs) =>
  html("dl", { class: "figures" }, pairs.filter(Boolean).map(([name, value]) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, value))));

function chooser(label, id, options, onChoose, chosen) {
  const select = html("select", { id, onchange: () => onChoose?.(select.value) },
    options.map(([value, text]) => html("option", { value, selected: value === chosen }, text)));
  return html("label", {}, label, " ", select);
}

function commandLine(command) {
  const code = html("code", {}, command);
  async function copy({ target }) {
    try {
      await navigator.clipboard.writeText(command);
      target.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code);
      target.textContent = "Press Ctrl-C";
    }
  }
  return html("div", { class: "command" }, code, button("Copy", copy));
}

// For what is no button, but acts as one.
const pressable = (act) => ({
  tabindex: 0,
  onclick: act,
  onkeydown(event) {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    act();
  },
});
