// Starts the page: it draws each chart from its data, and follows the theme, the window, links and printing.

import { drawCourse } from "./course.js";
import { byId } from "./elements.js";
import { drawFlame } from "./flame.js";
import { drawMatrix } from "./matrix.js";
import { drawOverview } from "./overview.js";
import { drawSeries, drawSizes } from "./plots.js";
import { hideTooltip, listenToPointers } from "./pointing.js";
import { chosenDetail, drawRank } from "./rank.js";
import { drawSource } from "./source.js";
import { choose, chosen, followAddress, notePlace, parseView, redrawAll, scrollToPlace, watch } from "./state.js";
import { enliven } from "./tables.js";
import { drawTimes } from "./times.js";
import { drawTree } from "./tree.js";

/** By the name of its chart. @type {Record<string, any> & {rank?: import("./rank.js").Details}} */
const pageData = JSON.parse(byId("data").textContent ?? "{}");
const slowestRanks = pageData.rank?.slowest ?? [];
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const pageRoot = document.documentElement;

/** @type {Record<string, (data: any, width: number) => import("./elements.js").Child[]>} */
const CHARTS = {
  course: (data, width) => drawCourse(data, width, (pageData.rank && chosenDetail(pageData.rank)?.course) ?? []),
  times: (data, width) => drawTimes(data, width, slowestRanks),
  rank: drawRank,
  tree: drawTree,
  source: drawSource,
  flame: drawFlame,
  matrix: drawMatrix,
  overview: drawOverview,
  sizes: drawSizes,
  series: drawSeries,
};

function isDark() {
  return (chosen("theme") ? chosen("theme") === "dark" : prefersDark.matches) && !pageRoot.classList.contains("printing");
}

/** Keeps the focus, a field's caret, and how far tables have been scrolled. @type {(node: HTMLElement, children: import("./elements.js").Child[]) => void} */
function replaceContent(node, children) {
  const focused = /** @type {HTMLElement | null} */ (node.contains(document.activeElement) ? document.activeElement : null);
  const scrollers = () => [...node.querySelectorAll(".table, .flame")];
  const offsets = scrollers().map((each) => [each.scrollLeft, each.scrollTop]);
  node.replaceChildren(...children);
  offsets.forEach(([left, top], index) => (left || top) && scrollers()[index]?.scrollTo(left, top));
  if (!focused) return;
  const keyed = /** @type {HTMLElement[]} */ ([...node.querySelectorAll("[data-key]")]);
  const successor = keyed.find((each) => each.dataset.key === focused.dataset.key) ?? keyed.find((each) => each.getAttribute("tabindex") === "0");
  successor?.focus({ preventScroll: true });
  if (focused instanceof HTMLInputElement && successor instanceof HTMLInputElement) successor.setSelectionRange(focused.selectionStart, focused.selectionEnd);
}

/** A sheet of paper cannot scroll, so a wide table shrinks. @param {boolean} isPrinting */
function layOutForPaper(isPrinting) {
  pageRoot.classList.toggle("printing", isPrinting);
  hideTooltip();
  redrawAll();
  for (const table of document.querySelectorAll("table")) {
    table.style.zoom = "";
    if (isPrinting) table.style.zoom = String(Math.min(1, (table.parentElement?.clientWidth || 1) / (table.offsetWidth || 1)));
  }
}

/** A link within the page changes only the keys that it names. @param {MouseEvent} event */
function followLink(event) {
  const link = /** @type {Element} */ (event.target).closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  hideTooltip();
  choose(Object.fromEntries(parseView(link.hash)), true);
  // The keyboard goes on from where the link has led.
  const place = document.getElementById(chosen("at"));
  place?.setAttribute("tabindex", "-1");
  place?.focus({ preventScroll: true });
}

watch(() => (pageRoot.dataset.theme = isDark() ? "dark" : "light"));
document.querySelectorAll("[data-name]").forEach((frame) => enliven(/** @type {HTMLElement} */ (frame), slowestRanks));
for (const [name, data] of Object.entries(pageData)) {
  watch(() => {
    // Canvases hold the theme's colours.
    chosen("theme");
    replaceContent(byId(`${name}-chart`), CHARTS[name](data, byId(`${name}-chart`).clientWidth));
  });
}
scrollToPlace();

listenToPointers();
document.addEventListener("click", followLink);
for (const section of document.querySelectorAll("section")) {
  for (const type of ["pointerdown", "keydown"]) section.addEventListener(type, () => notePlace(section.id), true);
}
byId("theme").addEventListener("click", () => choose({ theme: isDark() ? "light" : "dark" }));
prefersDark.addEventListener("change", redrawAll);
addEventListener("popstate", followAddress);
addEventListener("beforeprint", () => layOutForPaper(true));
addEventListener("afterprint", () => layOutForPaper(false));
// A phone's keyboard changes only the height.
let drawnWidth = pageRoot.clientWidth;
addEventListener("resize", () => {
  if (pageRoot.clientWidth !== drawnWidth) redrawAll();
  drawnWidth = pageRoot.clientWidth;
});
