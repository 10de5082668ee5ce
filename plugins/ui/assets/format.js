// Turns numbers, sizes and times into words.

const numbers = new Intl.NumberFormat("en");
const names = new Intl.Collator("en", { numeric: true });

/** @param {number} n */
export const number = (n) => numbers.format(n);

/** @type {(n: number, one: string, many?: string) => string} */
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;

/** @type {(a: {name: string}, b: {name: string}) => number} */
export const byName = (a, b) => names.compare(a.name, b.name);

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let unit = 0;
  for (; bytes >= 1024; bytes /= 1024) unit++;
  return `${Number(bytes.toFixed(bytes < 100 ? 1 : 0))} ${units[unit]}`;
}

/**
 * The time of day, with the date unless it is today's.
 * @param {Date} date
 */
export function clock(date) {
  const time = date.toLocaleTimeString("en-GB");
  if (date.toDateString() === new Date().toDateString()) return time;
  return `${date.toLocaleDateString("en-GB", { day: "numeric", month: "short" })} ${time}`;
}

/**
 * Lists the first few of some names.
 * @param {string[]} all
 */
export function some(all) {
  const rest = all.length - 3;
  return rest > 0 ? `${all.slice(0, 3).join(", ")} and ${number(rest)} more` : all.join(", ");
}
