// How each state that the daemon reports is shown. The page judges no health itself.

/** @import {Brick, Volume} from "./api.js" */

/**
 * @typedef {"good" | "busy" | "warn" | "bad" | "idle"} Tone
 * @typedef {{label: string, icon: string, tone: Tone, rank: number}} Look A higher rank is worse.
 */

/** @satisfies {Record<string, Look>} */
export const BRICK = {
  online: { label: "Online", icon: "check", tone: "good", rank: 0 },
  stopped: { label: "Stopped", icon: "pause", tone: "idle", rank: 1 },
  healing: { label: "Healing", icon: "heal", tone: "busy", rank: 2 },
  deferred: { label: "Deferred", icon: "clock", tone: "warn", rank: 3 },
  offline: { label: "Offline", icon: "power", tone: "warn", rank: 4 },
  lost: { label: "Lost", icon: "cross", tone: "bad", rank: 5 },
};

/** @satisfies {Record<string, Look>} */
export const HEALTH = {
  Unavailable: { label: "Unavailable", icon: "stop", tone: "bad", rank: 3 },
  Degraded: { label: "Degraded", icon: "warn", tone: "warn", rank: 2 },
  Healing: { label: "Healing", icon: "heal", tone: "busy", rank: 1 },
  Healthy: { label: "Healthy", icon: "check", tone: "good", rank: 0 },
};

/** @type {Record<Tone, string>} */
export const ICON_OF_TONE = { good: "check", busy: "heal", warn: "warn", bad: "stop", idle: "dot" };

/** @type {(volume: Volume) => Look} */
export const healthOf = (volume) => HEALTH[/** @type {keyof HEALTH} */ (volume.health.status)] ?? HEALTH.Degraded;

/** @type {(volume: Volume, brick: Brick) => Look} */
export function stateOf(volume, brick) {
  switch (volume["brick-reasons"][brick.id]) {
    case undefined:
      return volume.state === "Started" ? BRICK.online : BRICK.stopped;
    case "HealPending":
    case "BrickRejoining":
    case "BrickRebuilding":
      return BRICK.healing;
    case "BrickDeferred":
      return BRICK.deferred;
    case "StorageLost":
    case "BrickStale":
      return BRICK.lost;
    default:
      return BRICK.offline;
  }
}

/** @type {(volume: Volume, code: string) => boolean} */
export const hasReason = (volume, code) => volume.health.reasons.some((reason) => reason.code === code);
