// Makes elements. Users' text enters the page only as text nodes.

/** @typedef {Node | string} Child */
/** @typedef {Record<string, string | number | boolean | ((event: any) => unknown)>} Attributes A function is a listener. */
/** @typedef {[number, number, number]} Colour */
/** @typedef {{left: number, top: number, width: number, height: number}} Box */

/** @type {<T extends Element>(node: T, attributes: Attributes, children?: Child[]) => T} */
export function fill(node, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, String(value));
  }
  node.append(...children);
  return node;
}

/** @type {<K extends keyof HTMLElementTagNameMap>(tag: K, attributes?: Attributes, ...children: Child[]) => HTMLElementTagNameMap[K]} */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @type {(tag: keyof SVGElementTagNameMap, attributes?: Attributes, ...children: Child[]) => SVGElement} */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @type {(x: number, y: number, anchor: string, text: string | number) => SVGElement} */
export function label(x, y, anchor, text) {
  return svg("text", { x, y, "text-anchor": anchor, "dominant-baseline": "middle" }, String(text));
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {Child[]} children */
export const note = (...children) => html("p", { class: "note" }, ...children);
/** @param {Box} box */
export const placed = (box) => Object.entries(box).map(([side, pixels]) => `${side}: ${pixels}px`).join(";");

/**
 * One of the present theme's.
 * @param {string} name
 */
export function colour(name) {
  const hex = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  return /** @type {Colour} */ ([1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)));
}

/**
 * A canvas of one pixel for each cell, stretched over `box`.
 * @type {(columns: number, rows: number, box: Box, paint: (column: number, row: number) => number[]) => HTMLCanvasElement}
 */
export function picture(columns, rows, box, paint) {
  const canvas = html("canvas", { width: columns, height: rows, style: placed(box) });
  const image = new ImageData(columns, rows);
  for (let cell = 0; cell < columns * rows; cell++) {
    image.data.set(paint(cell % columns, Math.floor(cell / columns)), 4 * cell);
    image.data[4 * cell + 3] = 255;
  }
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas;
}
