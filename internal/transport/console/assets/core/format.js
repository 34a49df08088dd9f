const grouped = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const timeOfDay = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const calendar = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

/** @param {number} n */
export const number = (n) => grouped.format(n);

/** Exact below 10,000, and "1.25M" above. @param {number} n */
export const compact = (n) => (n < 10_000 ? number(n) : short.format(n));

/** @param {number} n @param {string} one */
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;

/** @param {number} part @param {number} whole */
export function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  if (share > 0 && share < 0.1) return "<0.1%";
  if (share > 99.9 && share < 100) return ">99.9%";
  return `${Number(share.toFixed(1))}%`;
}

/** @type {[string, number][]} */
const units = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1000],
];

/** In its two largest units, such as "2 min 5 s". @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 10_000) return `${number(Math.floor(ms / 10) / 100)} s`;
  const largest = units.findIndex(([, size]) => ms >= size);
  return units
    .map(([unit, size], i) => ({ unit, amount: Math.floor((ms % (units[i - 1]?.[1] ?? Infinity)) / size) }))
    .slice(largest, largest + 2)
    .filter(({ amount }) => amount > 0)
    .map(({ unit, amount }) => `${amount} ${unit}`)
    .join(" ");
}

/** @param {number} ms that have passed */
export function ago(ms) {
  const [unit, size] = units.find(([, size]) => ms >= size) ?? [];
  return size ? `${Math.floor(ms / size)} ${unit} ago` : "just now";
}

/** @param {number | string} time */
export const clock = (time) => timeOfDay.format(new Date(time));

/** @param {number | string} time */
export const date = (time) => calendar.format(new Date(time));

/** Ids are not grouped, since people copy them. @param {{min: number, max: number}} range */
export const span = ({ min, max }) => (min === max ? String(min) : `${min}–${max}`);

/** @template T @param {readonly T[]} items @param {(item: T) => number} amount */
export const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);
