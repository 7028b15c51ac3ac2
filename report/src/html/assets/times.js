// The parts of time as stacked bars: rows for a few ranks, nodes or runs, and columns for many.

import { choice, controls, showRank, swatch } from "./controls.js";
import { label, svg } from "./elements.js";
import { percent, seconds, sum, ticks } from "./figures.js";
import { explain, rove } from "./pointing.js";
import { chosen } from "./state.js";

/** @typedef {{label: string, times: number[] | null, busiest: [string, number] | null}} Bar */
/** @typedef {{title: string, name: string, pieces: string[], bars: Bar[]}} Bars */

export const PIECE_COLOURS = ["compute", "kernel", "files", "threads", "gpu", "blocked", "no-cpu", "transfer", "waiting"];
export const COMPUTE_PIECES = 7;

/**
 * Work and MPI are always among them.
 * @param {(number[] | null)[]} all
 */
export const piecesIn = (all) =>
  [...PIECE_COLOURS.keys()].filter((piece) => piece === 0 || piece >= COMPUTE_PIECES || all.some((times) => (times?.[piece] ?? 0) > 0));

/** @type {(sets: Bars[], outerWidth: number, slowest: string[]) => import("./elements.js").Child[]} */
export function drawTimes(sets, outerWidth, slowest) {
  const [chooser, set] = choice("times", sets.map((each) => each.title));
  const { name, pieces, bars } = sets[set];
  const longest = Math.max(1e-9, ...bars.map((bar) => Math.max(sum(bar.times ?? []), bar.busiest?.[1] ?? 0)));
  const inRows = bars.length <= 16;
  const shown = piecesIn(bars.map((bar) => bar.times));
  const left = inRows ? Math.min(outerWidth / 2.5, 32 + 7.5 * Math.max(...bars.map((bar) => bar.label.length))) : 56;
  const [top, width, height] = [inRows ? 6 : 20, Math.max(outerWidth - left - 24, 50), inRows ? bars.length * 26 : 220];
  const plot = svg("svg", { width: outerWidth, height: top + height + 24, role: "group", "aria-label": `Time by ${name}` });

  /** The rectangle of a bar between two times. @type {(index: number, from: number, to: number, gap: number) => Record<string, number>} */
  const box = (index, from, to, gap) => {
    const slot = (inRows ? height : width) / bars.length;
    const [across, thickness] = [index * slot + gap / 2, slot - gap];
    return inRows
      ? { x: left + (from / longest) * width, y: top + across, width: ((to - from) / longest) * width, height: thickness }
      : { x: left + across, y: top + (1 - to / longest) * height, width: thickness, height: ((to - from) / longest) * height };
  };
  for (const time of ticks(0, longest, inRows ? width / 90 : 5)) {
    const { x, y } = box(0, time, time, 0);
    plot.append(svg("line", { class: "rule", x1: x, y1: y, x2: inRows ? x : x + width, y2: inRows ? y + height : y }));
    plot.append(inRows ? label(x, top + height + 12, "middle", seconds(time)) : label(x - 8, y, "end", seconds(time)));
  }

  /** @param {Bar} bar */
  const describe = ({ label: own, times, busiest }) => {
    if (!times) return [`${name} ${own}`, "not recorded"];
    const parts = shown.map((piece) => `${pieces[piece]} ${seconds(times[piece])} (${percent(times[piece] / (sum(times) || 1))})`);
    return busiest ? [`mean of ${name}s ${own}`, ...parts, `most compute: ${seconds(busiest[1])} on ${name} ${busiest[0]}`] : [`${name} ${own}`, ...parts];
  };
  const gap = inRows ? 6 : width / bars.length > 8 ? 2 : 0;
  const labelEvery = Math.ceil(bars.length / (width / (20 + 8 * bars[bars.length - 1]?.label.split(" to ")[0].length)));
  const targets = bars.map((bar, index) => {
    let from = 0;
    for (const piece of bar.times ? shown : []) {
      const to = from + (bar.times?.[piece] ?? 0);
      plot.append(svg("rect", { ...box(index, from, to, gap), fill: `var(--${PIECE_COLOURS[piece]})`, "shape-rendering": "crispEdges" }));
      from = to;
    }
    if (bar.times && bar.busiest) {
      const { x, y, width: across, height: down } = box(index, sum(bar.times.slice(0, COMPUTE_PIECES)), bar.busiest[1], gap);
      plot.append(svg("path", { class: "whisker", d: `M${x},${y} h${across} h${-across / 2} v${down}` }));
    }
    const whole = box(index, 0, longest, 0);
    const [middleX, middleY] = [whole.x + whole.width / 2, whole.y + whole.height / 2];
    if (inRows) plot.append(label(left - 8, middleY, "end", bar.label));
    else if (index % labelEvery === 0) plot.append(label(middleX, top + height + 14, "middle", bar.label.split(" to ")[0]));
    const rank = name === "rank" ? (bar.busiest?.[0] ?? bar.label) : "";
    if (slowest.includes(rank)) plot.append(svg("g", { class: "slowest" }, inRows ? label(6, middleY, "middle", "\u25b6") : label(middleX, 10, "middle", "\u25bc")));
    const target = svg("rect", { ...whole, class: rank && rank === chosen("rank") ? "target chosen" : "target" });
    return explain(target, `bar ${index}`, () => describe(bar), rank ? () => showRank(rank, false) : undefined);
  });
  plot.append(...targets);
  rove(targets);
  const notes = [
    name === "rank" && slowest.length > 0 ? "A triangle marks the slowest ranks: those with most compute." : "",
    bars.some((bar) => bar.busiest) ? `A whisker reaches up to the most compute among a bar's ${name}s.` : "",
  ];
  return [controls(chooser, ...shown.map((piece) => swatch(PIECE_COLOURS[piece], pieces[piece])), notes.join(" ")), plot];
}
