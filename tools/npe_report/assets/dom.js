// Elements and numbers. Text only ever enters the page as a text node, never as markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const number = (value, digits = 0) =>
  value == null ? "–" : value.toLocaleString("en-US", {
    minimumFractionDigits: digits, maximumFractionDigits: digits });
const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);
const largest = (items, valueOf) => items.reduce((most, item) => Math.max(most, valueOf(item)), 0);
const unique = (items) => [...new Set(items)];

function bytesText(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${number(bytes / 1024 ** power, power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

const panel = (id, title, hint, ...content) =>
  html("section", { id, class: "panel" },
    html("h3", {}, title), hint && html("p", { class: "hint" }, hint), content);
const widePanel = (...parts) => fill(panel(...parts), { class: "panel wide" }, []);

const figures = (pairs) =>
  html("dl", { class: "figures" },
    pairs.map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))));

function chooser(label, id, options, onChoose, chosen) {
  const select = html("select", { id, onchange: () => onChoose?.(select.value) },
    options.map(([value, text]) => html("option", { value, selected: value === chosen }, text)));
  return html("label", {}, label, " ", select);
}

// A column is [heading, value of a row] for text, with the digits to show added for numbers.
function table(columns, rows, { sortBy = null, onPick = null, isPicked = () => false } = {}) {
  const MOST_ROWS = 500;
  const frame = html("div", { class: "scroll" });
  let descending = true;
  const isNumber = (column) => column.length > 2;

  function heading(column, index) {
    const sort = () => {
      descending = index === sortBy ? !descending : isNumber(column);
      sortBy = index;
      draw();
    };
    const order = index === sortBy && (descending ? "descending" : "ascending");
    return html("th", { class: isNumber(column) && "number", "aria-sort": order },
      html("button", { onclick: sort }, column[0]));
  }

  function line(row) {
    const pick = () => { onPick(row); draw(); };
    const picking = onPick && {
      tabindex: 0, "aria-selected": isPicked(row), onclick: pick,
      onkeydown: (event) => event.key === "Enter" && pick() };
    return html("tr", picking || {}, columns.map((column) => isNumber(column)
      ? html("td", { class: "number" }, number(column[1](row), column[2]))
      : html("td", {}, column[1](row) ?? "–")));
  }

  function draw() {
    const column = columns[sortBy];
    const compare = (a, b) => isNumber(column)
      ? (column[1](a) ?? -1) - (column[1](b) ?? -1)
      : String(column[1](a)).localeCompare(column[1](b));
    const sorted = column ? [...rows].sort((a, b) => compare(a, b) * (descending ? -1 : 1)) : rows;
    const rest = rows.length - MOST_ROWS;
    frame.replaceChildren(
      html("table", {}, html("thead", {}, html("tr", {}, columns.map(heading))),
        html("tbody", {}, sorted.slice(0, MOST_ROWS).map(line))),
      rest > 0 ? html("p", { class: "hint" }, `and ${number(rest)} more rows`) : "");
  }

  draw();
  return frame;
}
