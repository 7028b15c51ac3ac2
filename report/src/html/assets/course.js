// The whole run: the share of each part over time, and what ran in a chosen range.

import { button, choice, controls, swatch } from "./controls.js";
import { html, label, note, placed, svg } from "./elements.js";
import { percent, seconds, sum, ticks } from "./figures.js";
import { explainArea } from "./pointing.js";
import { choose, chosen, chosenNumber } from "./state.js";
import { figuresTable } from "./tables.js";
import { COMPUTE_PIECES, PIECE_COLOURS, piecesIn } from "./times.js";

/**
 * @typedef {object} Interval
 * @property {number} from
 * @property {number} to
 * @property {number[]} times The mean rank's, by piece.
 * @property {number[][]} spreads The least, the most and the rank with that: of each part, then of MPI, then of compute.
 * @property {[number, number][]} functions A name's index, and a time.
 * @property {[number, number][]} calls
 */
/** @typedef {{pieces: string[], isWaitingMeasured: boolean, intervals: Interval[], names: string[]}} Course */

/** @type {(course: Course, within: Interval[]) => import("./elements.js").Child[]} */
function whatRan({ names }, within) {
  const length = sum(within.map(({ from, to }) => to - from));
  /** @type {(kind: "functions" | "calls", title: string, heading: string) => HTMLElement | string} */
  const table = (kind, title, heading) => {
    /** @type {Map<number, number>} */
    const times = new Map();
    for (const [name, time] of within.flatMap((interval) => interval[kind])) times.set(name, (times.get(name) ?? 0) + time);
    const rows = [...times].sort((a, b) => b[1] - a[1]);
    if (rows.length === 0) return "";
    return figuresTable(`range-${kind}`, title, [heading, "time", "share"], rows.map(([name, time]) => [names[name], [time, seconds], [time / length, percent]]));
  };
  return [
    html("div", { class: "pair" }, table("functions", "Hot functions in this range", "function"), table("calls", "Costliest call paths in this range", "call")),
    note("Means per rank. The profile keeps only the first few of each interval, so these times are lower bounds. Inlined code may count for its caller."),
  ];
}

/** @type {(course: Course, outerWidth: number, own: number[][]) => import("./elements.js").Child[]} */
export function drawCourse(course, outerWidth, own) {
  const { intervals } = course;
  const [chooser, whose] = choice("course", ["mean of ranks", ...(own.length > 0 ? [`rank ${chosen("rank")}`] : [])]);
  const shares = intervals.map(({ from, to, times }, index) => (whose ? (own[index] ?? []).map((part) => part / 1000) : times.map((time) => time / (to - from))));
  const pieces = whose ? [...course.pieces.slice(0, COMPUTE_PIECES), "in MPI"] : course.pieces;
  const shown = piecesIn(shares).filter((piece) => piece < pieces.length);
  const end = intervals[intervals.length - 1].to;
  const box = { left: 44, top: 8, width: Math.max(outerWidth - 44 - 20, 50), height: 180 };
  const x = (/** @type {number} */ time) => box.left + (time / end) * box.width;
  const y = (/** @type {number} */ share) => box.top + (1 - Math.min(share, 1)) * box.height;

  const plot = svg("svg", { width: outerWidth, height: box.top + box.height + 26 });
  for (const share of [0, 0.5, 1]) plot.append(label(box.left - 6, y(share), "end", percent(share)));
  for (const time of ticks(0, end, box.width / 80)) plot.append(label(x(time), y(0) + 14, "middle", seconds(time)));
  intervals.forEach(({ from, to, spreads }, index) => {
    let below = 0;
    for (const piece of shown) {
      const above = below + (shares[index][piece] ?? 0);
      const paint = { fill: `var(--${PIECE_COLOURS[piece]})`, "shape-rendering": "crispEdges" };
      if (above > below) plot.append(svg("rect", { x: x(from), width: x(to) - x(from), y: y(above), height: y(below) - y(above), ...paint }));
      below = above;
    }
    const [least, most] = spreads[COMPUTE_PIECES + 1].map((time) => y(time / (to - from)));
    if (!whose && least - most > 2) plot.append(svg("path", { class: "whisker", d: `M${x((from + to) / 2)},${least} V${most}` }));
  });

  const [wantedFrom, wantedTo] = [chosenNumber("from", 0), chosenNumber("to", end)];
  const overlapping = intervals.filter(({ from, to }) => Math.min(to, wantedTo) - Math.max(from, wantedFrom) > (to - from) / 1000);
  const within = overlapping.length > 0 ? overlapping : intervals;
  const [from, to] = [within[0].from, within[within.length - 1].to];
  for (const [start, stop] of [[0, from], [to, end]]) {
    plot.append(svg("rect", { class: "outside", x: x(start), width: x(stop) - x(start), y: box.top, height: box.height }));
  }

  const indexAt = (/** @type {number} */ share) => Math.max(0, intervals.findIndex((interval) => interval.to > share * end));
  /** @param {number} share */
  const describe = (share) => {
    const [index, interval] = [indexAt(share), intervals[indexAt(share)]];
    /** @param {number} part */
    const spread = (part) => {
      const [least, most] = interval.spreads[part].map((time) => percent(time / (interval.to - interval.from)));
      return whose || least === most ? "" : ` (${least} to ${most}, most on rank ${interval.spreads[part][2]})`;
    };
    const lines = shown.filter((piece) => shares[index][piece] > 0).map((piece) => `${pieces[piece]} ${percent(shares[index][piece])}${piece < COMPUTE_PIECES ? spread(piece) : ""}`);
    const mpi = spread(COMPUTE_PIECES) && `all MPI ${percent(sum(shares[index].slice(COMPUTE_PIECES)))}${spread(COMPUTE_PIECES)}`;
    return [`${seconds(interval.from)} to ${seconds(interval.to)}`, ...lines, mpi].filter(Boolean);
  };
  const area = explainArea(html("div", { class: "area", style: placed(box) }), box, {
    key: "course",
    title: "The run over time. Enter chooses an interval, and Shift with Enter widens the range to it.",
    cells: [intervals.length, 1],
    describe,
    drag: (first, last) => choose({ from: intervals[indexAt(first)].from, to: intervals[indexAt(last)].to }),
    pick: (share, _, isAdded) => {
      const picked = intervals[indexAt(share)];
      choose({ from: Math.min(picked.from, isAdded ? from : end), to: Math.max(picked.to, isAdded ? to : 0) });
    },
  });

  const isNarrowed = within.length < intervals.length;
  const range = html("span", {}, html("output", {}, `${seconds(from)} to ${seconds(to)}`), isNarrowed ? button("Whole run", "course.whole", () => choose({ from: null, to: null })) : "");
  const legend = shown.map((piece) => swatch(PIECE_COLOURS[piece], pieces[piece]));
  const estimate = course.isWaitingMeasured ? "" : " Waiting is shared out by each call's estimate for the whole run.";
  const reading = whose ? "" : note(`A line runs from the rank with least compute to the rank with most.${estimate}`);
  return [controls(chooser, range, ...legend), html("div", { class: "picture" }, plot, ...area), reading, ...(isNarrowed ? whatRan(course, within) : [])];
}
