const grouped = new Intl.NumberFormat("en", { maximumSignificantDigits: 21 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const timeOfDay = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const calendar = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

/** Exact. @param {number} n */
export const number = (n) => grouped.format(n);

/** To three digits, such as "1.25M". It is for rates, never for counts. @param {number} n */
export const roughly = (n) => short.format(n);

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

/** Exact, such as "1 h 2 min 10.9 s". @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.max(0, ms)} ms`;
  return units
    .map(([unit, size], i) => ({ unit, amount: (ms % (units[i - 1]?.[1] ?? Infinity)) / size }))
    .map(({ unit, amount }) => ({ unit, amount: unit === "s" ? amount : Math.floor(amount) }))
    .filter(({ amount }) => amount > 0)
    .map(({ unit, amount }) => `${number(amount)} ${unit}`)
    .join(" ");
}

/** A time that is running out, rounded up to a second once it is long. @param {number} ms */
export const timeLeft = (ms) => duration(ms < 10_000 ? ms : Math.ceil(ms / 1000) * 1000);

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
