// Ranks against time for a traced run. Each cell is filled from below by its shares, so none is a blend.

import { button, controls, swatch } from "./controls.js";
import { colour, html, label, picture, svg } from "./elements.js";
import { clamp, ticks } from "./figures.js";
import { explainArea } from "./pointing.js";
import { choose, chosenNumber } from "./state.js";

/** @typedef {{labels: string[], columns: number, start: number, step: number, cells: string}} Overview A cell is a letter for each part. */

const TRACED_PARTS = ["compute", "transfer", "waiting"];
/** @type {[name: string, shift: number, factor: number][]} */
const MOVES = [["Zoom in", 0, 0.5], ["Zoom out", 0, 2], ["Earlier", -0.5, 1], ["Later", 0.5, 1], ["Whole run", 0, Infinity]];

/** @type {(overview: Overview, outerWidth: number) => import("./elements.js").Child[]} */
export function drawOverview({ labels, columns, start, step, cells }, outerWidth) {
  const from = clamp(Math.round(chosenNumber("timeline.from", 0)), 0, columns - 1);
  const to = clamp(Math.round(chosenNumber("timeline.to", columns)), from + 1, columns);
  const span = to - from;
  /** @type {(middle: number, wanted: number) => void} */
  const zoom = (middle, wanted) => {
    const length = clamp(Math.round(wanted), Math.min(8, columns), columns);
    const first = clamp(Math.round(middle - length / 2), 0, columns - length);
    choose({ "timeline.from": first || null, "timeline.to": first + length < columns ? first + length : null });
  };
  const left = 12 + 7 * Math.max(2, ...labels.map((text) => text.length));
  const rowHeight = clamp(Math.floor(420 / labels.length), 3, 48);
  const box = { left, top: 4, width: Math.max(50, Math.floor(outerWidth - left - 20)), height: rowHeight * labels.length };

  /** The mean shares of the parts over some columns of a row. @type {(row: number, first: number, end: number) => number[]} */
  const shares = (row, first, end) =>
    TRACED_PARTS.map((_, part) => {
      let total = 0;
      for (let column = first; column < end; column++) total += cells.charCodeAt(3 * (row * columns + column) + part) - 65;
      return total / 50 / (end - first);
    });
  const across = Math.min(span, box.width);
  const edge = (/** @type {number} */ x) => from + Math.floor((x * span) / across);
  const grid = labels.map((_, row) => Array.from({ length: across }, (_, x) => shares(row, edge(x), edge(x + 1))));
  const colours = [...TRACED_PARTS, "card"].map(colour);
  const gap = rowHeight > 8 ? 2 : 0;
  const canvas = picture(across, box.height, box, (x, y) => {
    const [compute, transfer, waiting] = grid[Math.floor(y / rowHeight)][x];
    const level = (rowHeight - (y % rowHeight) - 0.5) / (rowHeight - gap);
    const whole = compute + transfer + waiting;
    const isTraced = level < (whole > 0.95 ? 1 : whole);
    return colours[!isTraced ? 3 : level < compute ? 0 : level < compute + transfer || waiting === 0 ? 1 : 2];
  });

  const decimals = clamp(Math.ceil(-Math.log10(step)), 0, 9);
  const moment = (/** @type {number} */ time) => `${Number(time.toFixed(decimals))} s`;
  const timeOf = (/** @type {number} */ column) => start + column * step;
  const area = explainArea(canvas, box, {
    key: "timeline",
    title: "Ranks against time",
    cells: [Math.min(across, 100), labels.length],
    describe: (x, y) => {
      const [row, cell] = [Math.floor(y * labels.length), Math.floor(x * across)];
      const parts = grid[row][cell].map((share, part) => `${TRACED_PARTS[part]} ${Math.round(share * 100)}%`);
      return [`rank ${labels[row]}, ${moment(timeOf(edge(cell)))} to ${moment(timeOf(edge(cell + 1)))}`, ...parts];
    },
    drag: (first, last) => zoom(from + ((first + last) / 2) * span, (last - first) * span),
  });

  const frame = svg("svg", { width: outerWidth, height: box.top + box.height + 24 });
  labels.forEach((text, row) => {
    if (row % Math.ceil(20 / rowHeight) === 0) frame.append(label(left - 8, box.top + (row + 0.5) * rowHeight, "end", text));
  });
  for (const time of ticks(timeOf(from), timeOf(to), box.width / 80)) {
    frame.append(label(left + ((time - timeOf(from)) / (span * step)) * box.width, box.top + box.height + 14, "middle", moment(time)));
  }
  const moves = MOVES.map(([name, shift, factor]) => button(name, name, () => zoom(from + (0.5 + shift) * span, factor * span)));
  const range = html("output", {}, `${moment(timeOf(from))} to ${moment(timeOf(to))}`);
  return [controls(html("span", {}, ...moves), ...TRACED_PARTS.map((part) => swatch(part)), range), html("div", { class: "picture" }, frame, ...area)];
}
