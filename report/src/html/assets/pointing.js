// Gives a chart's values to a mouse, a finger and the keyboard alike.

import { byId, fill, html, placed } from "./elements.js";
import { clamp } from "./figures.js";

/** @typedef {(x: number, y: number) => string[]} Describe It gets a point in its element, from 0 to just under 1 each way. */
/** @typedef {HTMLElement | SVGElement} Focusable */

/** @type {WeakMap<EventTarget, Describe>} */
const descriptions = new WeakMap();
/** Where the keyboard is in each area, by the area's key. @type {Map<string, number[]>} */
const cursors = new Map();
/** @type {Record<string, number[] | undefined>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1], Home: [-Infinity, 0], End: [Infinity, 0] };

/** @type {(lines: string[], x: number, y: number) => void} */
function showTooltip(lines, x, y) {
  const tooltip = byId("tooltip");
  tooltip.textContent = lines.join("\n");
  tooltip.hidden = false;
  // It lies in the document, so that it stays with its chart when focus scrolls the page.
  tooltip.style.left = "0";
  tooltip.style.left = `${scrollX + clamp(x + 14, 0, document.documentElement.clientWidth - tooltip.offsetWidth - 4)}px`;
  tooltip.style.top = `${scrollY + (y > innerHeight / 2 ? y - tooltip.offsetHeight - 14 : y + 14)}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

/** @type {(node: Element, event: MouseEvent) => [number, number]} */
function pointIn(node, event) {
  const box = node.getBoundingClientRect();
  return [clamp((event.clientX - box.left) / box.width, 0, 0.999999), clamp((event.clientY - box.top) / box.height, 0, 0.999999)];
}

/** @type {(node: Element, x: number, y: number) => void} */
function describeAt(node, x, y) {
  const box = node.getBoundingClientRect();
  showTooltip(descriptions.get(node)?.(x, y) ?? [], box.left + x * box.width, box.top + y * box.height);
}

export function listenToPointers() {
  /** @param {PointerEvent} event */
  const follow = (event) => {
    const node = /** @type {Element} */ (event.target);
    if (descriptions.has(node)) describeAt(node, ...pointIn(node, event));
    else if (event.type === "pointerdown" || event.movementX !== 0 || event.movementY !== 0) hideTooltip();
  };
  document.addEventListener("pointermove", follow);
  document.addEventListener("pointerdown", follow);
  document.addEventListener("keydown", (event) => ["Escape", "Tab"].includes(event.key) && hideTooltip());
}

/**
 * For one of a chart's marks. Its key lets it keep the focus when the chart is drawn again.
 * @type {<T extends Focusable>(node: T, key: string, describe: Describe, pick?: () => void) => T}
 */
export function explain(node, key, describe, pick) {
  descriptions.set(node, describe);
  fill(node, { "data-key": key, focus: () => node.matches(":focus-visible") && describeAt(node, 0.5, 0.5) });
  if (!(node instanceof HTMLButtonElement)) fill(node, { role: pick ? "button" : "img", "aria-label": describe(0.5, 0.5)[0] });
  /** @param {KeyboardEvent} event */
  const keydown = (event) => event.key === "Enter" && !(node instanceof HTMLButtonElement) && pick?.();
  return pick ? fill(node, { click: pick, keydown }) : node;
}

/**
 * Makes a chart's marks one stop of the Tab key, within which the arrow keys move.
 * @param {Focusable[]} nodes
 */
export function rove(nodes) {
  nodes.forEach((node, index) => {
    /** @param {KeyboardEvent} event */
    const keydown = (event) => {
      const step = ARROWS[event.key];
      if (!step) return;
      event.preventDefault();
      nodes[clamp(index + step[0] + step[1], 0, nodes.length - 1)].focus();
    };
    const focus = () => nodes.forEach((other) => other.setAttribute("tabindex", other === node ? "0" : "-1"));
    fill(node, { tabindex: index === 0 ? 0 : -1, keydown, focus });
  });
}

/**
 * For a picture that is a grid of cells. Gives it together with the mark of the keyboard's place.
 * @param {HTMLElement} node
 * @param {import("./elements.js").Box} box
 * @param {{key: string, title: string, cells: number[], describe: Describe, pick?: (x: number, y: number, isAdded: boolean) => void, drag?: (from: number, to: number) => void}} area
 */
export function explainArea(node, box, { key, title, cells, describe, pick, drag }) {
  descriptions.set(node, describe);
  const [mark, brush] = ["cursor", "brush"].map((name) => html("div", { class: name, hidden: "" }));
  /** @param {number[]} step */
  const move = (step) => {
    const cursor = cells.map((size, way) => clamp((cursors.get(key)?.[way] ?? 0) + step[way], 0, size - 1));
    cursors.set(key, cursor);
    const [width, height] = [box.width / cells[0], box.height / cells[1]];
    fill(mark, { style: placed({ left: box.left + cursor[0] * width, top: box.top + cursor[1] * height, width, height }) }).hidden = false;
    const [x, y] = cursor.map((cell, way) => (cell + 0.5) / cells[way]);
    describeAt(node, x, y);
    return [x, y];
  };
  /** @param {KeyboardEvent} event */
  const keydown = (event) => {
    const step = ARROWS[event.key];
    if (!step && event.key !== "Enter") return;
    event.preventDefault();
    const [x, y] = move(step ?? [0, 0]);
    if (!step) pick?.(x, y, event.shiftKey);
  };
  const focus = () => node.matches(":focus-visible") && move([0, 0]);
  fill(node, { tabindex: 0, role: "application", "aria-label": title, "data-key": key, keydown, focus, blur: () => (mark.hidden = true) });

  let anchor = NaN;
  node.addEventListener("pointerdown", (event) => {
    anchor = pointIn(node, event)[0];
    node.setPointerCapture(event.pointerId);
  });
  node.addEventListener("pointermove", (event) => {
    const x = pointIn(node, event)[0];
    brush.hidden = !drag || Number.isNaN(anchor);
    if (!brush.hidden) fill(brush, { style: placed({ ...box, left: box.left + Math.min(x, anchor) * box.width, width: Math.abs(x - anchor) * box.width }) });
  });
  node.addEventListener("pointercancel", () => ([anchor, brush.hidden] = [NaN, true]));
  node.addEventListener("pointerup", (event) => {
    const [[x, y], from] = [pointIn(node, event), anchor];
    [anchor, brush.hidden] = [NaN, true];
    if (Math.abs(x - from) * box.width > 4) drag?.(Math.min(x, from), Math.max(x, from));
    // A finger has no other way to ask for a value, so a tap must not lead away from it.
    else if (!Number.isNaN(from) && (drag || event.pointerType !== "touch")) pick?.(x, y, event.shiftKey);
  });
  return [node, mark, brush];
}
