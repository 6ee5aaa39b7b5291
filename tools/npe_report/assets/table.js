// Tables, whose order is part of the state. Tab reaches one row, and the arrow keys the others.

const MOST_ROWS = 500;
const orderOf = (id) => state[`sort.${id}`];

// For tables that have rows of their own kinds. A narrow window leaves out what is "roomy".
const numberCell = (text, kinds = "") => html("td", { class: `number ${kinds}` }, text);
const numberHeading = (text, kinds = "") => html("th", { class: `number ${kinds}` }, text);

// A column is [heading, value of a row] for text. For numbers, the digits to show are added, or
// else a function that words them. A fourth item makes a row's cell, in place of its value.
function table(
  id,
  columns,
  rows,
  { sortBy = "", onPick = null, isPicked = () => false, canPick = () => true } = {},
) {
  const order = orderOf(id) ?? sortBy;
  const isDescending = order.startsWith("-");
  const sorting = columns.find(([heading]) => heading === order.replace(/^-/, ""));
  const isNumber = (column) => column[2] != null;

  function heading(column, index) {
    const turnsDown = column === sorting ? !isDescending : isNumber(column);
    const sort = () => go({ [`sort.${id}`]: (turnsDown ? "-" : "") + column[0] });
    const direction = column === sorting && (isDescending ? "descending" : "ascending");
    return html(
      "th",
      { class: isNumber(column) && "number", "aria-sort": direction },
      button(column[0], sort, { id: `${id}-heading-${index}` }),
    );
  }

  function cell(column, row) {
    const [, valueOf, digits, contentOf] = column;
    if (contentOf) return html("td", { class: isNumber(column) && "number" }, contentOf(row));
    const value = valueOf(row);
    if (!isNumber(column)) return html("td", {}, value ?? "–");
    const isWorded = typeof digits === "function" && value != null;
    return html("td", { class: "number" }, isWorded ? digits(value) : number(value, +digits || 0));
  }

  function line(row, index) {
    const picking = onPick &&
      canPick(row) && {
        ...pressable(() => onPick(row)),
        tabindex: -1,
        id: `${id}-row-${index}`,
        "aria-selected": isPicked(row),
      };
    return html(
      "tr",
      picking || {},
      columns.map((column) => cell(column, row)),
    );
  }

  function compare([first], [second]) {
    if (first == null || second == null) return (first == null) - (second == null);
    const ascending = isNumber(sorting) ? first - second : `${first}`.localeCompare(second);
    return isDescending ? -ascending : ascending;
  }

  function moveFocus(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    pickable[pickable.indexOf(event.target) + step]?.focus();
  }

  const sorted = sorting && rows.map((row) => [sorting[1](row), row]).sort(compare);
  const lines = (sorted?.map(([, row]) => row) ?? rows).slice(0, MOST_ROWS).map(line);
  const pickable = lines.filter((one) => one.id);
  (pickable.find((one) => one.ariaSelected) ?? pickable[0])?.setAttribute("tabindex", 0);
  return html(
    "div",
    { id: `${id}-table`, class: "scroll" },
    html(
      "table",
      {},
      html("thead", {}, html("tr", {}, columns.map(heading))),
      html("tbody", { onkeydown: moveFocus }, lines),
    ),
    rows.length > MOST_ROWS && hint(`and ${number(rows.length - MOST_ROWS)} more rows`),
  );
}
