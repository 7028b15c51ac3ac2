// The view: all that the reader has chosen. It lives in the address, so that it can be sent to a colleague.

/** @typedef {Record<string, string | number | null>} Changes `null` and "" remove a key. */
/** @typedef {{run: () => void, keys: Set<string>}} Watcher */

/** @param {string} hash A bare name, as in `#ranks`, is a place to scroll to. */
export const parseView = (hash) => new URLSearchParams(/^#[\w-]+$/.test(hash) ? `at=${hash.slice(1)}` : hash.slice(1));

let view = parseView(location.hash);
/** @type {Watcher[]} */
const watchers = [];
/** @type {Watcher | null} */
let running = null;

/** @param {string} key */
export function chosen(key) {
  running?.keys.add(key);
  return view.get(key) ?? "";
}

/** @type {(key: string, otherwise: number) => number} */
export function chosenNumber(key, otherwise) {
  const number = parseFloat(chosen(key));
  return Number.isFinite(number) ? number : otherwise;
}

/** @param {Watcher} watcher */
function rerun(watcher) {
  running = watcher;
  watcher.keys.clear();
  try {
    watcher.run();
  } finally {
    running = null;
  }
}

/**
 * Runs now, and again whenever a key that it has read changes. Within another, it becomes a part of that.
 * @param {() => void} run
 */
export function watch(run) {
  if (running) return run();
  watchers.push({ run, keys: new Set() });
  rerun(watchers[watchers.length - 1]);
}

export const redrawAll = () => watchers.forEach(rerun);

/**
 * A jump is a step that the browser's Back button undoes.
 * @type {(changes: Changes, isJump?: boolean) => void}
 */
export function choose(changes, isJump = false) {
  for (const [key, value] of Object.entries(changes)) {
    if (value === null || value === "") view.delete(key);
    else view.set(key, String(value));
  }
  history[isJump ? "pushState" : "replaceState"](null, "", `#${view}`);
  watchers.filter(({ keys }) => Object.keys(changes).some((key) => keys.has(key))).forEach(rerun);
  if (isJump) scrollToPlace();
}

/**
 * The section that the reader works in goes into the address with the next change.
 * @param {string} id
 */
export const notePlace = (id) => view.set("at", id);

export function scrollToPlace() {
  document.getElementById(chosen("at"))?.scrollIntoView();
}

export function followAddress() {
  view = parseView(location.hash);
  redrawAll();
  scrollToPlace();
}
