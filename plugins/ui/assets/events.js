// Draws the newest events.

import { html } from "./dom.js";
import { clock } from "./format.js";
import { icon, note } from "./parts.js";
import { ICON_OF_TONE } from "./states.js";

/** @import {PoolEvent, Reading} from "./api.js" */

const EVENTS = 6;

/** These accompany other events, and would crowd them out. */
const ROUTINE = ["daemon.started", "daemon.stopped", "peer.connected.store", "peer.disconnected.store"];

/** @type {Record<string, import("./states.js").Tone>} */
const TONES = {
  "quorum.lost": "bad",
  "brick.crashed": "warn",
  "brick.deferred": "warn",
  "peer.offline": "warn",
  "repair.blocked": "warn",
  "repair.started": "busy",
  "peer.online": "good",
  "quorum.regained": "good",
  "repair.finished": "good",
};

/** @param {Reading} pool */
export function eventsView({ events }) {
  if (events instanceof Error) return note(`The events could not be read. ${events.message}`);
  const newest = events.filter(({ name }) => !ROUTINE.includes(name)).slice(-EVENTS).reverse();
  if (newest.length === 0) return note("Nothing has happened lately.");
  return html("ol", { class: "events" }, ...newest.map(eventView));
}

/** @param {PoolEvent} event */
function eventView({ name, data, timestamp }) {
  const tone = TONES[name] ?? "idle";
  return html("li", { class: tone, title: name },
    icon(ICON_OF_TONE[tone]),
    html("bdi", {}, data?.message ?? name),
    html("time", { datetime: timestamp }, clock(new Date(timestamp))));
}
