// Figures as people read them, and the round values of axes.

/** @param {number} value */
export const count = (value) => Math.round(value).toLocaleString("en-US");
/** @param {number} value */
export const digits = (value) => (value >= 100 ? count(value) : String(Number(value.toPrecision(3))));
/** @param {number} share */
export const percent = (share) => (share > 0 && share < 0.0001 ? "<0.01%" : `${digits(share * 100)}%`);
/** @type {(value: number, least: number, most: number) => number} */
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
/** @param {number[]} values */
export const sum = (values) => values.reduce((a, b) => a + b, 0);

/** @param {number} value */
export function seconds(value) {
  if (value === 0 || value >= 0.9995) return `${digits(value)} s`;
  return value >= 0.9995e-3 ? `${digits(value * 1e3)} ms` : `${digits(value * 1e6)} us`;
}

/** @param {number} difference */
export const secondsMore = (difference) => (difference === 0 ? "" : difference > 0 ? "+" : "-") + seconds(Math.abs(difference));

/** @param {number} value */
export function bytes(value) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = clamp(Math.floor(Math.log2(value) / 10), 0, units.length - 1);
  return `${digits(value / 1024 ** power)} ${units[power]}`;
}

/**
 * Round values from `from` to `to`: about `wanted` of them, and at least two.
 * @type {(from: number, to: number, wanted: number, steps?: number[]) => number[]}
 */
export function ticks(from, to, wanted, steps = [1, 2, 5, 10]) {
  if (!(to > from)) return [from];
  const rough = (to - from) / Math.max(wanted, 1);
  const base = steps[steps.length - 1];
  const scale = base ** Math.floor(Math.log(rough) / Math.log(base));
  const step = scale * (steps.find((factor) => factor * scale >= rough) ?? base);
  const values = [];
  for (let index = Math.ceil(from / step); index * step <= to * (1 + 1e-9); index++) values.push(index * step);
  return values.length < 2 && wanted < 16 ? ticks(from, to, Math.max(wanted, 1) * 1.5, steps) : values;
}
