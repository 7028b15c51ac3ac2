// Small plots side by side: histograms of message sizes, and memory and CPU use over time.

import { choice, controls, swatch } from "./controls.js";
import { html, label, placed, svg } from "./elements.js";
import { bytes, count, digits, seconds, ticks } from "./figures.js";
import { explain, explainArea, rove } from "./pointing.js";

/** @typedef {{name: string, bins: [bits: number, calls: number, time: number][]}} Histogram */

const POWERS_OF_TWO = [1, 2];

/**
 * An empty plot with a vertical axis from 0 to `most`; `y` places a value on it.
 * @param {string} title
 * @param {number[]} size The whole width, and the height of the axis.
 * @param {number} most
 * @param {(value: number) => string} show
 */
function axes(title, [outerWidth, height], most, show) {
  const box = { left: 64, top: 10, width: Math.max(outerWidth - 64 - 20, 50), height };
  const y = (/** @type {number} */ value) => box.top + height * (1 - value / (most || 1));
  const plot = svg("svg", { width: outerWidth, height: box.top + height + 24, role: "group", "aria-label": title });
  for (const value of ticks(0, most, height / 35, show === bytes ? POWERS_OF_TWO : undefined)) {
    if (show === count && !Number.isInteger(value)) continue;
    plot.append(svg("line", { class: "rule", x1: box.left, x2: box.left + box.width, y1: y(value), y2: y(value) }));
    plot.append(label(box.left - 8, y(value), "end", show(value)));
  }
  const holder = html("div", { class: "picture" }, plot);
  return { plot, box, y, holder, figure: html("div", {}, html("h4", {}, title), holder) };
}

/** @type {(outerWidth: number, least: number) => number} */
function plotWidth(outerWidth, least) {
  const across = Math.max(1, Math.floor((outerWidth + 24) / (least + 24)));
  return Math.floor((outerWidth + 24) / across) - 24;
}

/** @type {(histograms: Histogram[], outerWidth: number) => import("./elements.js").Child[]} */
export function drawSizes(histograms, outerWidth) {
  const [chooser, metric] = choice("sizes", ["calls", "time"]);
  const lastBits = 1 + Math.max(11, ...histograms.flatMap(({ bins }) => bins.map(([bits]) => bits)));
  const least = (/** @type {number} */ bits) => (bits === 0 ? 0 : 2 ** (bits - 1));
  const figures = histograms.map(({ name, bins }) => {
    const most = Math.max(...bins.map((bin) => bin[1 + metric]));
    const { plot, box, y, figure } = axes(name, [plotWidth(outerWidth, 310), 90], most, [count, seconds][metric]);
    const slot = box.width / (lastBits + 1);
    for (let bits = 1; bits <= lastBits; bits += [2, 5, 10].find((step) => step * slot >= 50) ?? 20) {
      plot.append(label(box.left + (bits + 0.5) * slot, y(0) + 14, "middle", bytes(least(bits))));
    }
    rove(bins.map((bin) => {
      const [bits, calls, time] = bin;
      const [x, height] = [box.left + bits * slot, Math.max(1, y(0) - y(bin[1 + metric]))];
      const sizes = bits < 2 ? bytes(bits) : `${bytes(least(bits))} to under ${bytes(least(bits + 1))}`;
      plot.append(svg("rect", { x: x + 0.5, y: y(0) - height, width: slot - 1, height, fill: "var(--compute)" }));
      const target = svg("rect", { x, y: box.top, width: slot, height: box.height, class: "target" });
      return plot.appendChild(explain(target, `${name} ${bits}`, () => [`${name}, ${sizes}`, `${count(calls)} calls`, seconds(time)]));
    }));
    return figure;
  });
  return [controls(chooser), html("div", { class: "plots" }, ...figures)];
}

/**
 * A point is a time, the mean and greatest memory, and the mean and greatest number of busy cores.
 * @type {(points: number[][], outerWidth: number) => import("./elements.js").Child[]}
 */
export function drawSeries(points, outerWidth) {
  const end = points[points.length - 1][0] || 1;
  const kinds = [{ title: "Memory per rank", mean: 1, show: bytes }, { title: "Busy cores per rank", mean: 3, show: digits }];
  const figures = kinds.map(({ title, mean, show }) => {
    const most = 1.1 * Math.max(...points.map((point) => point[mean + 1]));
    const { plot, box, y, holder, figure } = axes(title, [plotWidth(outerWidth, Math.max(310, outerWidth / 2 - 24)), 140], most, show);
    const x = (/** @type {number} */ time) => box.left + (time / end) * box.width;
    for (const time of ticks(0, end, box.width / 80)) plot.append(label(x(time), y(0) + 14, "middle", seconds(time)));
    const line = (/** @type {number} */ column) => points.map((point) => `${x(point[0])},${y(point[column])}`).join(" ");
    plot.append(svg("polyline", { points: line(mean), stroke: "var(--compute)" }));
    plot.append(svg("polyline", { points: line(mean + 1), stroke: "var(--waiting)", "stroke-dasharray": "5 3" }));
    /** @param {number} share */
    const describe = (share) => {
      const point = points.reduce((a, b) => (Math.abs(b[0] - share * end) < Math.abs(a[0] - share * end) ? b : a));
      return [`at ${seconds(point[0])}`, `mean ${show(point[mean])}`, `greatest ${show(point[mean + 1])}`];
    };
    holder.append(...explainArea(html("div", { class: "area", style: placed(box) }), box, { key: title, title, cells: [Math.min(points.length, 100), 1], describe }));
    return figure;
  });
  return [controls(swatch("compute", "mean"), swatch("waiting", "greatest (dashed)")), html("div", { class: "plots" }, ...figures)];
}
