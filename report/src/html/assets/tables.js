// Sorts, filters and folds tables, and makes those that depend on the view.

import { button, controls, searchField, seeker } from "./controls.js";
import { fill, html } from "./elements.js";
import { count } from "./figures.js";
import { choose, chosen, watch } from "./state.js";

const FOLDED_ROWS = 10;
const RANK_HEADINGS = ["rank", "on rank", "origin", "target", "partner"];
const alphabet = new Intl.Collator("en", { numeric: true });

/** @type {(a: HTMLElement, b: HTMLElement) => number} */
function compareCells(a, b) {
  const [first, second] = [a, b].map((cell) => Number(cell.dataset.n ?? -Number.MAX_VALUE));
  return first - second || alphabet.compare(a.textContent ?? "", b.textContent ?? "");
}

/** @type {(name: string, headings: HTMLElement[], rows: HTMLTableRowElement[], slowest: string[]) => void} */
function linkRanks(name, headings, rows, slowest) {
  const isOfRanks = (/** @type {string} */ text) => RANK_HEADINGS.includes(text) || (name === "traffic" && ["from", "to"].includes(text));
  // Ranks of spawned worlds, and blocks of ranks, have other names elsewhere on the page.
  if (headings.some((heading) => heading.textContent === "world")) return;
  // Those of other tables are numbered within their own worlds.
  if (name !== "ranks" && document.querySelector("[data-has-worlds]")) return;
  headings.forEach((heading, column) => {
    for (const row of isOfRanks(heading.textContent ?? "") ? rows : []) {
      const rank = row.cells[column].textContent?.replaceAll(",", "") ?? "";
      if (!/^[\d:]+$/.test(rank)) continue;
      const link = html("a", { href: `#${new URLSearchParams({ at: "rank-chart", rank })}` }, ...row.cells[column].childNodes);
      row.cells[column].append(link);
      if (name !== "ranks") continue;
      fill(row, { class: slowest.includes(rank) ? "pick slowest" : "pick", click: (/** @type {Event} */ event) => event.target === link || link.click() });
    }
  });
}

/**
 * Puts a filter above the table in `frame`, and the count of its rows below.
 * @type {(frame: HTMLElement, slowest?: string[]) => void}
 */
export function enliven(frame, slowest = []) {
  const name = frame.dataset.name ?? "";
  const [headings, body] = [[...frame.querySelectorAll("th")], frame.getElementsByTagName("tbody")[0]];
  const rows = [...body.rows];
  linkRanks(name, headings, rows, slowest);
  headings.forEach((heading, column) => {
    const click = () => {
      const isAscending = heading.ariaSort ? heading.ariaSort === "descending" : heading.classList.contains("name");
      choose({ [`${name}.sort`]: `${isAscending ? "up" : "down"}${column}` });
    };
    fill(heading, { click }).firstElementChild?.setAttribute("data-key", `${name}.sort=${column}`);
  });
  const [field, status] = [searchField(`${name}.filter`, "Filter rows"), html("output")];
  const fold = fill(button("", `${name}.all`, () => {
    const [wasOpen, top] = [chosen(`${name}.all`) !== "", fold.getBoundingClientRect().top];
    choose({ [`${name}.all`]: wasOpen ? null : 1 });
    // A table within a chart has been drawn anew, with another button.
    const now = document.querySelector(`[data-key="${name}.all"]`);
    if (wasOpen && now) scrollBy(0, now.getBoundingClientRect().top - top);
  }), { class: "unfold" });
  frame.before(fill(controls(field), { class: "controls filter" }));
  frame.after(controls(status, fold));

  let order = "";
  watch(() => {
    const [wanted, way, column] = chosen(`${name}.sort`).match(/^(up|down)(\d+)$/) ?? [""];
    const heading = headings[Number(column)];
    headings.forEach((each) => (each.ariaSort = each !== heading ? null : way === "up" ? "ascending" : "descending"));
    if (wanted !== order) {
      const [sign, at] = [way === "up" ? 1 : -1, Number(column)];
      body.replaceChildren(...(heading ? [...rows].sort((a, b) => sign * compareCells(a.cells[at], b.cells[at])) : rows));
      order = wanted;
    }
    const isSought = seeker(`${name}.filter`);
    if (field.value !== chosen(`${name}.filter`)) field.value = chosen(`${name}.filter`);
    const matching = [...body.rows].filter((row) => isSought?.([...row.cells].map((cell) => cell.textContent).join(" ")) ?? true);
    const canFold = matching.length > FOLDED_ROWS + 2;
    const shown = new Set(canFold && chosen(`${name}.all`) === "" ? matching.slice(0, FOLDED_ROWS) : matching);
    rows.forEach((row) => (row.hidden = !shown.has(row)));
    const matches = isSought ? `${count(matching.length)} of ${count(rows.length)} rows match. ` : "";
    status.textContent = matches + (shown.size < matching.length ? `${shown.size} of ${count(matching.length)} rows are shown.` : "");
    fold.hidden = !canFold;
    fold.textContent = `Show ${count(shown.size < matching.length ? matching.length : FOLDED_ROWS)} rows`;
  });
}

/** @typedef {string | [number, (value: number) => string]} TableCell A name, or a figure with the way to show it. */

/** @type {(name: string, title: string, headings: string[], rows: TableCell[][]) => HTMLElement} */
export function figuresTable(name, title, headings, rows) {
  /** @param {TableCell} cell */
  const td = (cell) =>
    typeof cell === "string"
      ? html("td", { class: cell.length > 36 ? "name long" : "name" }, html("span", {}, cell))
      : html("td", { "data-n": cell[0] }, cell[1](cell[0]));
  const head = html("tr", {}, ...headings.map((text, column) => html("th", column === 0 ? { class: "name" } : {}, html("button", {}, text))));
  const table = html("table", {}, html("thead", {}, head), html("tbody", {}, ...rows.map((row) => html("tr", {}, ...row.map(td)))));
  const frame = html("div", { class: "table", "data-name": name }, table);
  const block = html("div", { id: `${name}-table` }, html("h3", {}, title), frame);
  enliven(frame);
  return block;
}
