// The small pieces that several views draw.

import { html, svg } from "./dom.js";
import { number } from "./format.js";

/**
 * @import {Device} from "./api.js"
 * @import {Page} from "./layout.js"
 * @import {Tone} from "./states.js"
 */

/** @param {string} name */
export const icon = (name) => svg("svg", { class: "icon", "aria-hidden": "true" }, svg("use", { href: `#icon-${name}` }));

/** @type {(look: {tone: Tone, icon: string}, text: string) => Element} */
export const badge = (look, text) => html("span", { class: `badge ${look.tone}` }, icon(look.icon), html("span", {}, text));

/** @param {string} text */
export const note = (text) => html("p", { class: "note" }, text);

/**
 * Draws shares of a total, side by side. The text beside it gives the figures.
 * @type {(total: number, shares: {tone: string, amount: number}[]) => Element}
 */
export function bar(total, shares) {
  let x = 0;
  const rects = shares.filter(({ amount }) => amount > 0).map(({ tone, amount }) => {
    // One bad volume in a thousand must still show.
    const width = Math.max(1.5, (100 * amount) / Math.max(total, amount));
    x += width;
    return svg("rect", { class: tone, x: `${x - width}%`, width: `${width}%`, height: "100%" });
  });
  return svg("svg", { class: "bar", "aria-hidden": "true" }, ...rects);
}

/**
 * Adds up devices. What is taken is all that a new brick cannot have.
 * @param {Device[]} devices
 */
export function spaceOf(devices) {
  const total = devices.reduce((sum, device) => sum + device["total-size"], 0);
  const free = devices.reduce((sum, device) => sum + device["free-size"], 0);
  const taken = Math.max(0, total - free);
  const percent = total > 0 ? Math.floor((100 * taken) / total) : 0;
  return { total, free, taken, percent, nearlyFull: percent >= 90 };
}

/** @param {ReturnType<typeof spaceOf>} space */
export const spaceBar = (space) => bar(space.total, [{ tone: space.nearlyFull ? "warn" : "plain", amount: space.taken }]);

/**
 * Draws the buttons that turn a list's pages, if it has several. A button that
 * leads nowhere stays focusable, so that the keyboard keeps its place.
 * @type {(list: "volumes" | "peers", page: Page<unknown>) => Element | false}
 */
export function pager(list, page) {
  /** @type {(label: string, to: number) => Element} */
  const turn = (label, to) => html("button", {
    type: "button", id: `${list}-${label.toLowerCase()}`, "data-list": list, "data-page": to,
    "aria-disabled": String(to < 0 || to >= page.pages),
  }, label);
  return page.pages > 1 && html("nav", { class: "pager", "aria-label": `Pages of ${list}` },
    html("span", { role: "status" }, `${number(page.first + 1)}–${number(page.first + page.items.length)} of ${number(page.total)}`),
    turn("Previous", page.index - 1),
    turn("Next", page.index + 1));
}
