// The row of buttons, fields and legends that goes with a chart or a table.

import { html } from "./elements.js";
import { choose, chosen, chosenNumber } from "./state.js";

/** @param {import("./elements.js").Child[]} children */
export const controls = (...children) => html("div", { class: "controls" }, ...children);

/** @type {(name: string, text?: string) => HTMLElement} */
export const swatch = (name, text = name) => html("span", {}, html("i", { style: `background: var(--${name})` }), text);

/** @type {(text: string, key: string, click: () => void) => HTMLButtonElement} */
export const button = (text, key, click) => html("button", { "data-key": key, click }, text);

/**
 * Buttons for one of `names`, and the index of the chosen one.
 * @type {(key: string, names: string[]) => [HTMLElement | string, number]}
 */
export function choice(key, names) {
  const current = names[chosenNumber(key, 0)] === undefined ? 0 : chosenNumber(key, 0);
  const buttons = names.map((name, index) => button(name, `${key}=${index}`, () => choose({ [key]: index || null })));
  buttons.forEach((each, index) => each.setAttribute("aria-pressed", String(index === current)));
  return [names.length > 1 ? html("span", {}, ...buttons) : "", current];
}

/** @type {(key: string, hint: string) => HTMLInputElement} */
export function searchField(key, hint) {
  /** Drawing again would break off a letter that is being composed. @type {(event: InputEvent) => unknown} */
  const input = (event) => event.isComposing || choose({ [key]: field.value });
  const field = html("input", { type: "search", placeholder: hint, "aria-label": hint, "data-key": key, input, compositionend: input });
  field.value = chosen(key);
  return field;
}

/**
 * Tells whether a text holds every word of what a field seeks; `null` while it is empty.
 * @param {string} key
 */
export function seeker(key) {
  const words = chosen(key).toLowerCase().split(/\s+/).filter(Boolean);
  return words.length === 0 ? null : (/** @type {string} */ text) => words.every((word) => text.toLowerCase().includes(word));
}

/** @type {(rank: string | number, isJump?: boolean) => void} */
export const showRank = (rank, isJump = true) => choose({ rank, at: "rank-chart" }, isJump);
