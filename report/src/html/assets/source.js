// The hottest source lines in their surroundings, with their times in the margin.

import { button, controls, searchField, seeker } from "./controls.js";
import { html } from "./elements.js";
import { seconds } from "./figures.js";
import { choose, chosen } from "./state.js";

/** @typedef {{name: string, key: string, first: number, lines: [text: string, times: number[]][]}} Listing */

const MARGIN = ["work", "with callees", "MPI", "files", "other waits"];
const FIRST_LISTINGS = 3;

/** @type {(all: Listing[]) => import("./elements.js").Child[]} */
export function drawSource(all) {
  const lineTimes = all.flatMap(({ lines }) => lines.map(([, times]) => times));
  const hottest = Math.max(...lineTimes.flat());
  const columns = [...MARGIN.keys()].filter((column) => lineTimes.some((times) => times[column] > (column === 1 ? times[0] : 0)));
  const isChosen = (/** @type {Listing} */ listing, /** @type {number} */ index) => `${listing.key}:${listing.first + index}` === chosen("line");
  const holdsChosen = (/** @type {Listing} */ listing) => listing.lines.some((_, index) => isChosen(listing, index));
  const isSought = seeker("source.find");
  const matching = all.filter(({ name, lines }) => isSought?.([name, ...lines.map(([text]) => text)].join(" ")) ?? true);
  const ordered = [...all.filter(holdsChosen), ...matching.filter((listing) => !holdsChosen(listing))];
  const shown = chosen("source.all") ? ordered : ordered.slice(0, FIRST_LISTINGS);

  /** @param {number} time */
  const figure = (time) => html("td", time > 0 ? { style: `background: rgb(230 159 0 / ${(0.55 * time) / hottest})` } : {}, time > 0 ? seconds(time) : "");
  const bodies = shown.map((listing) => html("tbody", {},
    html("tr", {}, ...columns.map((column) => html("th", {}, MARGIN[column])), html("th"), html("th", { class: "name" }, listing.name)),
    ...listing.lines.map(([text, times], index) => html("tr", { class: isChosen(listing, index) ? "found" : "" },
      ...columns.map((column) => figure(times[column])), html("td", { class: "number" }, String(listing.first + index)), html("td", { class: "text" }, text)))));
  const fold = () => choose({ "source.all": shown.length < ordered.length ? 1 : null });
  const more = ordered.length > FIRST_LISTINGS ? button(`Show ${shown.length < ordered.length ? ordered.length : FIRST_LISTINGS} places`, "source.all", fold) : "";
  const status = html("output", {}, `${shown.length} of ${all.length} places are shown.`);
  return [controls(searchField("source.find", "Filter places"), status, more), html("div", { class: "table source" }, html("table", {}, ...bodies))];
}
