// The tree of call paths with work, MPI and files together: from the callers down, or from the functions up.

import { choice, controls, searchField, seeker } from "./controls.js";
import { html } from "./elements.js";
import { count, seconds, sum } from "./figures.js";
import { choose, chosen } from "./state.js";

/** @typedef {[parent: number, name: string, times: number[]]} TreeRow Its times include all below it. */
/** @typedef {{id: string, name: string, times: number[], children: () => Branch[], holdsSought: boolean}} Branch */

const TREE_COLUMNS = [["work", "compute"], ["MPI", "waiting"], ["files", "files"], ["other waits", "blocked"]];
const MOST_TREE_LINES = 400;
const FIRST_BRANCHES = 12;
/** A branch with this share of all time begins open. */
const OPEN_SHARE = 0.1;

/** @param {Branch} branch */
const weightOf = ({ times }) => sum(times);
/** @param {Branch[]} branches */
const heaviestFirst = (branches) => branches.sort((a, b) => weightOf(b) - weightOf(a));

/** @type {(rows: TreeRow[], isSought: ((name: string) => boolean) | null) => Branch[]} */
function topDown(rows, isSought) {
  /** @type {Branch[][]} */
  const below = Array.from({ length: rows.length + 1 }, () => []);
  for (let row = rows.length - 1; row >= 0; row--) {
    const [parent, name, times] = rows[row];
    const holdsSought = below[row + 1].some((child) => child.holdsSought) || Boolean(isSought?.(name));
    below[parent + 1].push({ id: String(row), name, times, children: () => heaviestFirst(below[row + 1]), holdsSought });
  }
  return heaviestFirst(below[0]);
}

/** @type {(rows: TreeRow[], isSought: ((name: string) => boolean) | null) => Branch[]} */
function bottomUp(rows, isSought) {
  const own = rows.map(([, , times]) => [...times]);
  for (const [parent, , times] of rows) times.forEach((time, kind) => parent >= 0 && (own[parent][kind] -= time));
  /** @type {(entries: [row: number, times: number[]][], prefix: string) => Branch[]} */
  const byName = (entries, prefix) => {
    /** @type {Map<string, [number, number[]][]>} */
    const groups = new Map();
    for (const entry of entries) groups.get(rows[entry[0]][1])?.push(entry) ?? groups.set(rows[entry[0]][1], [entry]);
    return heaviestFirst([...groups].map(([name, alike]) => {
      const id = `${prefix}u${alike[0][0]}`;
      const times = TREE_COLUMNS.map((_, kind) => sum(alike.map((entry) => entry[1][kind])));
      const children = () => byName(alike.filter(([row]) => rows[row][0] >= 0).map(([row, each]) => [rows[row][0], each]), id);
      return { id, name, times, children, holdsSought: prefix === "" && Boolean(isSought?.(name)) };
    }));
  };
  // The times come with seven digits, so a smaller difference is only their rounding.
  const exact = own.map((times, row) => times.map((time, kind) => (time > 1e-6 * rows[row][2][kind] ? time : 0)));
  return byName([...exact.entries()].filter(([, times]) => sum(times) > 0), "");
}

/** @type {(rows: TreeRow[]) => import("./elements.js").Child[]} */
export function drawTree(rows) {
  const [chooser, isBottomUp] = choice("tree", ["top down", "bottom up"]);
  const isSought = seeker("tree.find");
  const roots = (isBottomUp ? bottomUp : topDown)(rows, isSought);
  const totals = TREE_COLUMNS.map((_, kind) => sum(roots.map((root) => root.times[kind])));
  const columns = [...TREE_COLUMNS.keys()].filter((kind) => totals[kind] > 0);
  const [whole, longest] = [sum(roots.map(weightOf)), Math.max(...roots.map((root) => sum(root.times)))];
  // A toggle reverses what is open at first, and a search changes that.
  const toggledKey = isSought ? `tree.toggled.${chosen("tree.find")}` : "tree.toggled";
  const toggled = new Set(chosen(toggledKey).split("-").filter(Boolean));
  /** @type {(id: string, text: string, attributes: import("./elements.js").Attributes) => HTMLElement} */
  const toggle = (id, text, attributes) => {
    const click = () => choose({ [toggledKey]: [...(toggled.delete(id) ? toggled : toggled.add(id))].join("-") });
    return html("button", { "data-key": `tree ${id}`, click, ...attributes }, text);
  };

  const body = html("tbody");
  let unshown = 0;
  /** @type {(all: Branch[], depth: number, parent: string, isFiltered: boolean) => void} */
  const list = (all, depth, parent, isFiltered) => {
    const style = `padding-left: ${8 + 12 * Math.min(depth, 24)}px`;
    const branches = isFiltered ? all.filter((branch) => branch.holdsSought) : all;
    const listed = toggled.has(`${parent}more`) ? branches : branches.slice(0, FIRST_BRANCHES);
    for (const branch of listed) {
      if (body.rows.length >= MOST_TREE_LINES) {
        unshown++;
        continue;
      }
      const children = branch.children();
      const leadsToSought = isFiltered && children.some((child) => child.holdsSought);
      const isOpen = (leadsToSought || (!isFiltered && !isBottomUp && weightOf(branch) >= OPEN_SHARE * whole)) !== toggled.has(branch.id);
      const name = children.length > 0 ? toggle(branch.id, branch.name, { "aria-expanded": isOpen }) : html("span", {}, branch.name);
      const bar = columns.map((kind) => html("i", { style: `width: ${(100 * branch.times[kind]) / longest}%; background: var(--${TREE_COLUMNS[kind][1]})` }));
      const figures = columns.map((kind) => html("td", {}, branch.times[kind] > 0 ? seconds(branch.times[kind]) : ""));
      const attributes = { class: isSought?.(branch.name) ? "found" : "", "data-depth": depth };
      body.append(html("tr", attributes, html("td", { class: "name", style }, name), ...figures, html("td", { class: "bar" }, html("div", {}, ...bar))));
      if (isOpen) list(children, depth + 1, branch.id, leadsToSought);
    }
    if (branches.length <= FIRST_BRANCHES) return;
    const more = toggle(`${parent}more`, listed === branches ? "fewer" : `${count(branches.length - listed.length)} more`, { class: "more" });
    body.append(html("tr", {}, html("td", { class: "name", style, colspan: columns.length + 2 }, more)));
  };
  list(roots, 0, "", isSought !== null);

  const head = html("tr", {}, html("th", { class: "name" }, isBottomUp ? "function, and below it its callers" : "function, with all that it calls"),
    ...columns.map((kind) => html("th", {}, html("i", { style: `background: var(--${TREE_COLUMNS[kind][1]})` }), TREE_COLUMNS[kind][0])), html("th", { class: "bar" }));
  const status = body.rows.length === 0 ? "No function matches." : unshown > 0 ? `Only ${MOST_TREE_LINES} lines are shown; close a branch, or filter.` : "";
  const table = html("div", { class: "table tree" }, html("table", {}, html("thead", {}, head), body));
  return [controls(chooser, searchField("tree.find", "Find a function"), html("output", {}, status)), table];
}
