// What every page has: the theme, sortable tables, the tooltip, and the helpers of the charts.
// Users' text enters the page only as text nodes.

const charts = {};

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function label(x, y, anchor, text) {
  return svg("text", { x, y, "text-anchor": anchor, "dominant-baseline": "middle" }, text);
}

const digits = (value) => (value >= 100 ? count(value) : String(Number(value.toPrecision(3))));
const count = (value) => Math.round(value).toLocaleString("en-US");
const percent = (share) => `${digits(share * 100)}%`;
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

function seconds(value) {
  if (value === 0 || value >= 0.9995) return `${digits(value)} s`;
  return value >= 0.9995e-3 ? `${digits(value * 1e3)} ms` : `${digits(value * 1e6)} us`;
}

function bytes(value) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = clamp(Math.floor(Math.log2(value) / 10), 0, units.length - 1);
  return `${digits(value / 1024 ** power)} ${units[power]}`;
}

// About `wanted` round values from `from` to `to`.
function ticks(from, to, wanted, steps = [1, 2, 5, 10]) {
  if (!(to > from)) return [from];
  const rough = (to - from) / wanted;
  const base = steps[steps.length - 1];
  const scale = base ** Math.floor(Math.log(rough) / Math.log(base));
  const step = scale * (steps.find((factor) => factor * scale >= rough) ?? base);
  const values = [];
  for (let index = Math.ceil(from / step); index * step <= to * (1 + 1e-9); index++) values.push(index * step);
  return values;
}

// Shows the lines that `describe` gives while the pointer is over `node`.
function explain(node, describe) {
  const tooltip = document.getElementById("tooltip");
  node.addEventListener("pointermove", (event) => {
    tooltip.textContent = describe(event).join("\n");
    tooltip.hidden = false;
    tooltip.style.left = "0";
    tooltip.style.left = `${clamp(event.clientX + 14, 0, innerWidth - tooltip.offsetWidth - 24)}px`;
    tooltip.style.top = `${clamp(event.clientY + 14, 0, innerHeight - tooltip.offsetHeight - 4)}px`;
  });
  node.addEventListener("pointerleave", () => (tooltip.hidden = true));
  return node;
}

// Where the pointer is within its element, from 0 to just under 1 each way.
function pointer(event) {
  const box = event.currentTarget.getBoundingClientRect();
  const share = (offset, length) => clamp(offset / length, 0, 0.999999);
  return [share(event.clientX - box.left, box.width), share(event.clientY - box.top, box.height)];
}

// A theme's colour as [red, green, blue].
function colour(name) {
  const hex = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  return [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
}

function swatch(name, text = name) {
  return html("span", {}, html("i", { style: `background: var(--${name})` }), text);
}

// Buttons that set `chart[key]` to the index of one of `names`.
function choice(chart, key, names) {
  chart[key] ??= 0;
  const button = (name, index) =>
    html("button", { "aria-pressed": chart[key] === index, click: () => chart.update({ [key]: index }) }, name);
  return names.length > 1 ? html("span", {}, ...names.map(button)) : "";
}

function controls(...children) {
  return html("div", { class: "controls" }, ...children);
}

function sortBy(table, heading) {
  const isName = heading.classList.contains("name");
  const ascending = heading.ariaSort ? heading.ariaSort === "descending" : isName;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.ariaSort = ascending ? "ascending" : "descending";
  const names = new Intl.Collator("en", { numeric: true });
  const figure = (cell) => Number(cell.dataset.n ?? -Number.MAX_VALUE);
  const compare = (a, b) => figure(a) - figure(b) || names.compare(a.textContent, b.textContent);
  const [body, column] = [table.tBodies[0], heading.cellIndex];
  const rows = [...body.rows].sort((a, b) => (ascending ? 1 : -1) * compare(a.cells[column], b.cells[column]));
  body.replaceChildren(...rows);
}

function enliven(table) {
  for (const heading of table.tHead.rows[0].cells) heading.addEventListener("click", () => sortBy(table, heading));
  const rows = table.tBodies[0].rows.length;
  if (rows <= 12) return;
  const toggle = () => (button.textContent = table.classList.toggle("folded") ? `Show ${rows} rows` : "Show 10 rows");
  const button = html("button", { class: "unfold", click: toggle });
  toggle();
  table.parentNode.after(controls(button));
}

function start() {
  const root = document.documentElement;
  const dark = matchMedia("(prefers-color-scheme: dark)");
  root.dataset.theme = dark.matches ? "dark" : "light";
  document.querySelectorAll("table").forEach(enliven);

  // A chart is a function from its data and its state to elements; `update` changes the state and redraws.
  const states = Object.entries(JSON.parse(document.getElementById("data").textContent)).map(([name, data]) => {
    const node = document.getElementById(`${name}-chart`);
    const chart = {
      update(changes) {
        Object.assign(chart, changes, { width: node.clientWidth });
        const focused = [...node.querySelectorAll(".controls button")].indexOf(document.activeElement);
        node.replaceChildren(...charts[name](data, chart));
        node.querySelectorAll(".controls button")[focused]?.focus();
        document.getElementById("tooltip").hidden = true;
      },
    };
    return chart;
  });
  const redraw = () => states.forEach((chart) => chart.update({}));
  const setTheme = (isDark) => {
    root.dataset.theme = isDark ? "dark" : "light";
    redraw();
  };
  dark.addEventListener("change", () => setTheme(dark.matches));
  document.getElementById("theme").addEventListener("click", () => setTheme(root.dataset.theme !== "dark"));
  addEventListener("resize", redraw);
  redraw();
}
