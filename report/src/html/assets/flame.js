// The flame graph: callers on top, each frame as wide as its time. Of two runs, it is coloured by the change.

import { button, controls, searchField, seeker, swatch } from "./controls.js";
import { html } from "./elements.js";
import { count, percent, seconds, secondsMore, sum } from "./figures.js";
import { explain, rove } from "./pointing.js";
import { choose, chosenNumber } from "./state.js";

/** @typedef {{runs: string[], totals: number[], frames: import("./tree.js").TreeRow[]}} Flame */
/** @typedef {{index: number, parent?: Frame, name: string, times: number[], time: number, children: Frame[]}} Frame */

const FRAME_HEIGHT = 20;
const FRAME_KINDS = new Map([["[MPI]", ["mpi", "inside MPI"]], ["[OpenMP idle]", ["idle", "spinning in OpenMP"]], ["[GPU]", ["gpu", "in a GPU's runtime"]]]);

/** @param {Frame} frame The outermost first. */
function callersOf(frame) {
  const callers = [];
  for (let caller = frame.parent; caller; caller = caller.parent) callers.unshift(caller);
  return callers;
}

/** Frames within a found one add no time of their own. @type {(found: Frame[], root: Frame, focus: Frame) => string} */
function tally(found, root, focus) {
  if (found.length === 0) return "No frame matches.";
  const all = new Set(found);
  const time = sum(found.filter((frame) => !callersOf(frame).some((caller) => all.has(caller))).map((frame) => frame.time));
  const outside = found.filter((frame) => ![...callersOf(frame), frame].includes(focus) && !callersOf(focus).includes(frame)).length;
  return `${count(found.length)} found, with ${percent(time / root.time)} of all${outside > 0 ? `; ${count(outside)} outside the zoom` : ""}.`;
}

/** @type {(flame: Flame, width: number) => import("./elements.js").Child[]} */
export function drawFlame({ runs, totals, frames: rows }, width) {
  /** @type {Frame} */
  const root = { index: -1, name: "all", times: totals, time: sum(totals), children: [] };
  /** @type {Frame[]} */
  const frames = [];
  for (const [parent, name, times] of rows) {
    frames.push({ index: frames.length, parent: frames[parent] ?? root, name, times, time: sum(times), children: [] });
    (frames[parent] ?? root).children.push(frames[frames.length - 1]);
  }
  const focus = frames[chosenNumber("flame.zoom", -1)] ?? root;
  const isSought = seeker("flame.find");

  /** @param {Frame} frame */
  const describe = ({ name, times, time }) =>
    runs.length === 0
      ? [name, `${seconds(time)} (${percent(time / root.time)} of all)`]
      : [name, ...runs.map((run, index) => `${run}: ${seconds(times[index])}`), `change: ${secondsMore(times[1] - times[0])}`];
  /** @param {Frame} frame */
  const tint = ({ times: [before, after], time }) =>
    runs.length === 0 ? "" : `background: color-mix(in srgb, var(--${after > before ? "slower" : "quicker"}) ${(100 * Math.abs(after - before)) / time}%, var(--frame-idle))`;
  /** @type {HTMLElement[]} */
  const buttons = [];
  let deepest = 0;
  /** @type {(frame: Frame, depth: number, left: number, share: number, role?: string) => void} */
  const place = (frame, depth, left, share, role) => {
    const isFound = frame !== root && Boolean(isSought?.(frame.name));
    const classes = [FRAME_KINDS.get(frame.name)?.[0], role, share * width < 32 && "narrow", isFound && "found"];
    const style = `top: ${depth * FRAME_HEIGHT}px; left: ${left * 100}%; width: ${share * 100}%; ${isFound ? "" : tint(frame)}`;
    const node = html("button", { class: classes.filter(Boolean).join(" "), style }, frame.name);
    buttons.push(explain(node, `frame ${frame.index}`, () => describe(frame), () => choose({ "flame.zoom": frame === root ? null : frame.index })));
    deepest = Math.max(deepest, depth);
  };
  callersOf(focus).forEach((caller, depth) => place(caller, depth, 0, 1, "caller"));
  const pending = [{ frame: focus, depth: callersOf(focus).length, left: 0 }];
  for (const { frame, depth, left } of pending) {
    place(frame, depth, left, frame.time / focus.time);
    let next = left;
    for (const child of frame.children.filter((each) => (each.time / focus.time) * width >= 1.5)) {
      pending.push({ frame: child, depth: depth + 1, left: next });
      next += child.time / focus.time;
    }
  }
  rove(buttons);

  const kinds = [...FRAME_KINDS].filter(([name]) => frames.some((frame) => frame.name === name));
  const legend = runs.length === 0
    ? [swatch("frame", "the program"), ...kinds.map(([, [kind, meaning]]) => swatch(`frame-${kind}`, meaning))]
    : [swatch("slower", `more in ${runs[1]}`), swatch("frame-idle", "the same"), swatch("quicker", `more in ${runs[0]}`)];
  const found = html("output", { class: "tally" }, isSought ? tally(frames.filter((frame) => isSought(frame.name)), root, focus) : "");
  const zoom = focus === root ? "" : controls(
    html("output", { class: "zoom" }, `Zoomed in on ${focus.name}, which has ${percent(focus.time / root.time)} of all.`),
    button("Zoom out", "flame.out", () => choose({ "flame.zoom": null })));
  const graph = html("div", { class: "flame", style: `height: ${(deepest + 1) * FRAME_HEIGHT}px` }, ...buttons);
  return [controls(searchField("flame.find", "Find a function"), found, ...legend), zoom, graph];
}
