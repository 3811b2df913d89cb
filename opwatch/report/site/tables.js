// Tables. A column has a title, a `value` to sort by, and may have a `cell` to show in its place.
// On a phone each row is a few lines of its own, where a cell has its title beside it unless its column is `plain`.
"use strict";

const PAGE_ROWS = 200;
const column = (title, name, more = {}) => ({ title, value: (row) => row[name], ...more });

function tableRow(columns, row) {
  const cell = ({ title, value, cell: shown = value, kind, plain }) =>
    html("td", { class: kind, "data-title": !plain && title }, shown(row));
  return html("tr", {}, columns.map(cell));
}

const tableFrame = (name, headers, body) =>
  html("div", { class: "scroll" }, html("table", { "aria-label": name }, html("thead", {}, html("tr", {}, headers)), body));

const filled = (columns, rows) => columns.filter((each) => rows.some((row) => tableRow([each], row).textContent));
const focusRow = (row) => fill(row, { tabindex: -1 }, []).focus(); // or the focus would be lost with the button that showed it
const listTable = (name, columns, rows) => rankedTable(name, columns, rows, rows.length, new URLSearchParams());

// In the order given, and without the columns that no row fills. Past `first` rows, the rest are behind a button.
function rankedTable(name, allColumns, rows, first, parameters) {
  const columns = filled(allColumns, rows);
  const [body, rowsOf] = [html("tbody"), (some) => some.map((row) => tableRow(columns, row))];
  const shown = parameters.get(name) === "all" ? rows.length : first;
  const more = html("button", { click: showRest }, `Show ${rows.length - shown} more`);

  function showRest() {
    keepInAddress(parameters, name, "all");
    fill(body, {}, rowsOf(rows.slice(shown)));
    focusRow(body.children[shown]);
    more.remove();
  }

  fill(body, {}, rowsOf(rows.slice(0, shown)));
  return [tableFrame(name, columns.map(({ title }) => html("th", { scope: "col" }, title)), body), rows.length > shown && more];
}

// The search, the order and the number of rows are kept in the address.
function searchableTable(name, columns, rows, parameters, controls = []) {
  const [body, count, texts] = [html("tbody"), html("p", { class: "quiet", role: "status" }), new Map()];
  const limit = () => Math.max(PAGE_ROWS, parseInt(parameters.get("rows")) || 0);
  const more = html("button", { click: showMore }, "Show more");
  const sortBy = (title) => keep("sort", parameters.get("sort") === title ? `-${title}` : title);
  const headers = columns.map(({ title }) => html("th", { scope: "col" }, html("button", { click: () => sortBy(title) })));
  const search = html("input", { type: "search", value: parameters.get("q") || "", input: (event) => keep("q", event.target.value) });

  function keep(parameter, value) {
    keepInAddress(parameters, parameter, value);
    draw();
  }

  function showMore() {
    const shown = body.children.length;
    keep("rows", limit() + 5 * PAGE_ROWS);
    focusRow(body.children[shown]);
  }

  // From the cells themselves, so that a search finds all that is shown, and nothing else.
  function shownText(row) {
    if (!texts.has(row)) texts.set(row, [...tableRow(columns, row).cells].map((cell) => cell.textContent).join(" ").toLowerCase());
    return texts.get(row);
  }

  function draw() {
    const words = (parameters.get("q") || "").toLowerCase().split(/\s+/).filter(Boolean);
    const found = rows.filter((row) => words.every((word) => shownText(row).includes(word)));
    const order = parameters.get("sort") || "";
    const [sorted, sign] = [columns.find((each) => each.title === order.replace(/^-/, "")), order[0] === "-" ? -1 : 1];
    if (sorted) found.sort((one, other) => compare(sorted.value(one) ?? null, sorted.value(other) ?? null, sign));
    columns.forEach((each, at) => {
      const direction = each !== sorted ? "none" : sign > 0 ? "ascending" : "descending";
      headers[at].setAttribute("aria-sort", direction);
      headers[at].firstChild.textContent = each.title + { none: "", ascending: " ↑", descending: " ↓" }[direction];
    });
    body.replaceChildren(...found.slice(0, limit()).map((row) => tableRow(columns, row)));
    count.textContent = `${Math.min(limit(), found.length)} of ${plural(found.length, "row")}`;
    more.hidden = found.length <= limit();
  }

  draw();
  return [html("div", { class: "controls search" }, html("label", {}, "Search", search), controls), tableFrame(name, headers, body), count, more];
}

// An amount is a list of its kind of unit and its size, so that bytes and times stay apart.
function compare(one, other, sign) {
  if (one === null || other === null) return (one === null) - (other === null);
  if (Array.isArray(one)) return one[0] - other[0] || sign * (one[1] - other[1]);
  return sign * (typeof one === "number" ? one - other : one.localeCompare(other));
}
