// Decides what the page says first. Pure functions.

import { Silent } from "./api.js";
import { clock, count, some } from "./format.js";
import { HEALTH, hasReason, healthOf } from "./states.js";

/**
 * @import {Reading, Volume} from "./api.js"
 * @import {Tone} from "./states.js"
 * @typedef {{tone: Tone, title: string, detail: string, command?: string}} Finding
 */

/**
 * Lists what is wrong, the worst first. The list is never empty.
 * @param {Reading} pool
 * @returns {Finding[]}
 */
export function findings(pool) {
  const order = ["bad", "warn", "busy"];
  const found = [...ofQuorum(pool), ...ofVolumes(pool), ...ofPeers(pool), ...ofUpkeep(pool)];
  if (found.length > 0) return found.sort((a, b) => order.indexOf(a.tone) - order.indexOf(b.tone));
  const detail = pool.volumes.length > 0
    ? "Every peer is online, and every volume has all its copies."
    : "Every peer is online. There are no volumes yet.";
  return [{ tone: "good", title: "The pool is healthy", detail }];
}

/**
 * Says that the pool could not be read.
 * @param {Error} error
 * @param {Reading} [last]
 * @returns {Finding}
 */
export function failure(error, last) {
  const name = last?.peers.find((peer) => peer.id === last.self)?.name;
  const daemon = name ? `The daemon on ${name}` : "The daemon";
  const shown = last ? ` What follows is from ${clock(last.at)} and may be out of date.` : "";
  if (!(error instanceof Silent)) {
    return { tone: "bad", title: `${daemon} cannot show the pool`, detail: `${error.message}.${shown} The page keeps trying.` };
  }
  return {
    tone: "bad",
    title: `${daemon} does not answer`,
    detail: `${error.message}${shown} The page keeps trying, and every other peer serves it too.`,
    command: "systemctl status glusterd2",
  };
}

/** @type {(pool: Reading, type: string) => import("./api.js").Condition | undefined} */
const condition = (pool, type) => pool.cluster.conditions.find((c) => c.type === type);

/** @type {(pool: Reading) => boolean} */
export const hasQuorum = (pool) => !pool.stale && condition(pool, "Ready")?.status === "True";

/** @type {(pool: Reading) => Generator<Finding>} */
function* ofQuorum(pool) {
  if (hasQuorum(pool)) return;
  const ready = condition(pool, "Ready");
  const cause = ready && ready.status !== "True" ? ready.message : "this peer could not reach the store";
  yield {
    tone: "bad",
    title: "The store has no quorum",
    detail: `Nothing can be changed, and this page shows the last known records. Running bricks keep serving. Cause: ${cause}.`,
    command: "glustercli cluster status",
  };
}

/** @type {(pool: Reading) => Generator<Finding>} */
function* ofVolumes({ volumes }) {
  const split = (/** @type {Volume} */ v) => hasReason(v, "SplitBrain");
  const degraded = (/** @type {Volume} */ v) => healthOf(v) === HEALTH.Degraded && !split(v);
  /** @type {[Tone, (v: Volume) => boolean, string, string, string][]} */
  const kinds = [
    ["bad", (v) => healthOf(v) === HEALTH.Unavailable, "is unavailable", "are unavailable",
      "Too few bricks are known to be up, so files may be out of reach"],
    ["bad", split, "has files in split-brain", "have files in split-brain", "Someone must choose the copy to keep"],
    ["bad", (v) => degraded(v) && v.health.redundancy === 0, "has no copy to spare", "have no copy to spare",
      "Losing one more disk could lose data"],
    ["warn", (v) => degraded(v) && v.health.redundancy > 0, "is degraded", "are degraded",
      "Fewer working copies than were asked for, but enough to serve"],
    ["busy", (v) => healthOf(v) === HEALTH.Healing, "is healing", "are healing", "Every brick is up, and some are catching up"],
  ];
  for (const [tone, matches, one, many, meaning] of kinds) {
    const names = volumes.filter(matches).map((v) => v.name);
    if (names.length === 0) continue;
    yield { tone, title: count(names.length, `volume ${one}`, `volumes ${many}`), detail: `${meaning}: ${some(names)}.` };
  }
}

/** @type {(pool: Reading) => Generator<Finding>} */
function* ofPeers({ peers, devices }) {
  const offline = peers.filter((peer) => !peer.online).map((peer) => peer.name);
  if (offline.length > 0) {
    yield {
      tone: "warn",
      title: offline.length === 1 ? `Peer ${offline[0]} is offline` : `${count(offline.length, "peer")} are offline`,
      detail: `Bring ${some(offline)} back. A peer that returns catches up by itself.`,
    };
  }
  const failing = devices.filter((device) => device.error);
  if (failing.length > 0) {
    const where = failing.map((d) => `${d.device} on ${peers.find((peer) => peer.id === d["peer-id"])?.name ?? d["peer-id"]}`);
    yield {
      tone: "warn",
      title: count(failing.length, "device has an error", "devices have errors"),
      detail: `${some(where)}.`,
      command: "glustercli cluster check",
    };
  }
}

/** @type {(pool: Reading) => Generator<Finding>} */
function* ofUpkeep(pool) {
  // An offline peer has been named already.
  const offline = new Set(pool.peers.filter((peer) => !peer.online).map((peer) => peer.id));
  const unready = pool.cluster.members.filter((m) => m.status !== "Ready" && !offline.has(m["peer-id"])).map((m) => m.name);
  if (unready.length > 0 && hasQuorum(pool)) {
    yield {
      tone: "warn",
      title: count(unready.length, "member of the store is not ready", "members of the store are not ready"),
      detail: `${some(unready)}.`,
      command: "glustercli cluster status",
    };
  }
  const backup = condition(pool, "BackupReady");
  if (backup?.status === "False") {
    yield { tone: "warn", title: "The store has no recent backup", detail: `Cause: ${backup.message}.` };
  }
}
