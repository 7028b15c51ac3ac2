// The traffic matrix as a heat map, in one hue so that only lightness carries the value.

import { choice, controls, showRank } from "./controls.js";
import { colour, fill, html, label, picture, svg } from "./elements.js";
import { bytes, count, ticks } from "./figures.js";
import { explainArea } from "./pointing.js";

/**
 * @typedef {object} Matrix
 * @property {string} name
 * @property {number} world
 * @property {string[]} words For a row, a column, and what is counted.
 * @property {number} size
 * @property {number} block Ranks to a side of a cell.
 * @property {number[][]} cells The row, the column, the count and the bytes.
 */

/** @type {(from: number[], to: number[], share: number) => number[]} */
const mix = (from, to, share) => from.map((channel, index) => channel + (to[index] - channel) * share);

/** @type {(matrices: Matrix[], outerWidth: number) => import("./elements.js").Child[]} */
export function drawMatrix(matrices, outerWidth) {
  const [kinds, kind] = choice("matrix", matrices.map((matrix) => matrix.name));
  const { world, words: [sender, receiver, noun], size, block, cells } = matrices[kind];
  const [metrics, metric] = choice("matrix.metric", ["bytes", noun]);
  const side = Math.ceil(size / block);
  const byPlace = new Map(cells.map((cell) => [cell[0] * side + cell[1], cell]));
  const values = cells.map((cell) => cell[3 - metric]);
  const [least, most] = [Math.min(...values), Math.max(...values)];

  // Linear, unless the values span so much that all but the greatest would look alike.
  const isLogarithmic = most > 100 * Math.max(least, 1);
  const level = (/** @type {number} */ amount) => (isLogarithmic ? Math.log1p(amount) / Math.log1p(most) : amount / (most || 1));
  const amountAt = (/** @type {number} */ share) => (isLogarithmic ? Math.expm1(share * Math.log1p(most)) : share * most);
  const [empty, hue, ink] = ["card", "compute", "ink"].map(colour);
  const [pale, deep] = [mix(empty, hue, 0.2), mix(hue, ink, 0.55)];
  const shade = (/** @type {number} */ share) => (share < 0.65 ? mix(pale, hue, share / 0.65) : mix(hue, deep, (share - 0.65) / 0.35));

  const [left, top] = [32 + 7 * String(size - 1).length, 42];
  const length = Math.max(60, Math.min(Math.max(side * 80, 240), 512, outerWidth - left - 8));
  const box = { left, top, width: length, height: length };
  const canvas = picture(side, side, box, (to, from) => {
    const cell = byPlace.get(from * side + to);
    return cell ? shade(level(cell[3 - metric])) : empty;
  });
  const ranks = (/** @type {number} */ index) => (block === 1 ? `rank ${index}` : `ranks ${index * block}-${Math.min((index + 1) * block, size) - 1}`);
  const area = explainArea(canvas, box, {
    key: "matrix",
    title: "Traffic between ranks. Enter shows the sender.",
    cells: [side, side],
    describe: (x, y) => {
      const [to, from] = [x, y].map((share) => Math.floor(share * side));
      const cell = byPlace.get(from * side + to);
      return [`${ranks(from)} to ${ranks(to)}`, ...(cell ? [bytes(cell[3]), `${count(cell[2])} ${noun}`] : ["nothing"])];
    },
    pick: (_, y) => showRank((world > 0 ? `${world}:` : "") + Math.floor(y * side) * block),
  });

  const frame = svg("svg", { width: outerWidth, height: top + length + 50 });
  frame.append(label(left + length / 2, 8, "middle", receiver));
  frame.append(fill(label(0, 0, "middle", sender), { transform: `translate(8 ${top + length / 2}) rotate(-90)` }));
  for (const rank of ticks(0, size - 1, Math.min(size - 1, length / 56)).filter(Number.isInteger)) {
    const at = ((rank + 0.5) / (side * block)) * length;
    frame.append(label(left + at, top - 12, "middle", rank), label(left - 6, top + at, "end", rank));
  }
  const key = { left, top: top + length + 14, width: Math.min(length, 280), height: 12 };
  ["start", "middle", "end"].forEach((anchor, step) => {
    frame.append(label(left + (step / 2) * key.width, key.top + 24, anchor, [bytes, count][metric](Math.round(amountAt(step / 2)))));
  });
  const scale = picture(64, 1, key, (column) => shade(column / 63));
  const notes = [block > 1 && `each cell sums ${count(block)} by ${count(block)} ranks`, isLogarithmic && "logarithmic scale"];
  return [controls(kinds, metrics, notes.filter(Boolean).join("; ")), html("div", { class: "picture" }, frame, ...area, scale)];
}
