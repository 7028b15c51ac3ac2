// One rank beside the mean: its parts of time, its calls and its partners.

import { button, controls } from "./controls.js";
import { html, note } from "./elements.js";
import { bytes, count, digits, seconds, secondsMore } from "./figures.js";
import { choose, chosen } from "./state.js";
import { figuresTable } from "./tables.js";
import { piecesIn } from "./times.js";

/**
 * @typedef {object} Detail
 * @property {string} facts
 * @property {number[]} times
 * @property {number[][] | null} calls The site, calls, time and waiting.
 * @property {[string, number[]][]} partners With the bytes sent and received.
 * @property {number[][]} course For each interval, its pieces in thousandths.
 */
/**
 * @typedef {object} Details
 * @property {string[]} pieces
 * @property {number[]} mean
 * @property {string[]} slowest
 * @property {Record<number, [string, number, number]>} sites A name, and the mean rank's calls and time.
 * @property {number | null} meanPairBytes
 * @property {Record<string, Detail>} ranks
 */

/** @param {Details} details */
export const chosenDetail = ({ ranks }) => (Object.hasOwn(ranks, chosen("rank")) ? ranks[chosen("rank")] : null);

/** @type {(details: Details) => import("./elements.js").Child[]} */
export function drawRank(details) {
  const [rank, own, { pieces, mean, sites, meanPairBytes }] = [chosen("rank"), chosenDetail(details), details];
  // The address may come from anyone, and a reader may copy the command.
  if (!/^(\d+:)?\d+$/.test(rank)) return [];
  const command = html("code", {}, `mprof report --rank ${rank}`);
  const facts = [own?.facts, details.slowest.includes(rank) && "one of the slowest"].filter(Boolean).join(", ");
  const close = button("Close", "rank.close", () => choose({ rank: null, course: null }));
  const overTime = own?.course.length ? html("a", { href: "#at=when&course=1" }, "Show it over time") : "";
  const panel = html("div", { class: "panel" }, html("h3", {}, `Rank ${rank}`), controls(facts, overTime, close));
  if (!own) {
    panel.append(note("This page lacks that rank's detail. In the run's directory, ", command, " prints it."));
    return [panel];
  }
  const parts = figuresTable("rank-parts", "Parts of time", ["part", "this rank", "mean", "difference"],
    piecesIn([own.times, mean]).map((piece) => [pieces[piece], [own.times[piece], seconds], [mean[piece], seconds], [own.times[piece] - mean[piece], secondsMore]]));
  const partners = own.partners.length === 0 ? "" : figuresTable("rank-partners", "Main partners", ["partner", "sent to it", "received from it", "mean pair"],
    own.partners.map(([partner, [sent, received]]) => [partner, [sent, bytes], [received, bytes], [meanPairBytes ?? 0, bytes]]));
  const calls = !own.calls?.length ? "" : figuresTable("rank-calls", "Costliest calls", ["call", "calls", "mean calls", "time", "mean time", "waiting"],
    own.calls.map(([site, made, time, wait]) => [sites[site][0], [made, count], [sites[site][1], digits], [time, seconds], [sites[site][2], seconds], [wait, seconds]]));
  const blocks = meanPairBytes === null ? "Traffic is kept only between blocks of ranks in a job of this size. " : "";
  panel.append(html("div", { class: "pair" }, parts, partners), calls, note(blocks, "In the run's directory, ", command, " prints all its calls."));
  return [panel];
}
