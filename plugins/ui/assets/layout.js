// Chooses which volumes and peers the matrix draws. Pure functions.

import { byName } from "./format.js";
import { BRICK, HEALTH, healthOf, stateOf } from "./states.js";

/**
 * @import {Brick, Peer, Reading, Volume} from "./api.js"
 * @import {Look} from "./states.js"
 * @typedef {{brick: Brick, subvol: string, peer: string, look: Look}} Placed A brick with its peer's name and its state.
 * @typedef {{name: string, volume: Volume, health: Look, bricks: Placed[], worst: number, words: string}} Row
 */

/**
 * Makes a row of each volume, the worst first.
 * @param {Reading} pool
 * @returns {Row[]}
 */
export function rowsOf(pool) {
  const names = new Map(pool.peers.map((peer) => [peer.id, peer.name]));
  return pool.volumes
    .map((volume) => {
      const health = healthOf(volume);
      const bricks = volume.subvols.flatMap((subvol) =>
        subvol.bricks.map((brick) => ({
          brick,
          subvol: subvol.name,
          peer: names.get(brick["peer-id"]) ?? brick.host,
          look: stateOf(volume, brick),
        })));
      const words = [
        volume.name, volume.state, health.label,
        ...bricks.flatMap(({ peer, look }) => [peer, look.label]),
        ...volume.health.reasons.map((reason) => reason.code),
        ...userMetadata(volume).map(([key, value]) => `${key}=${value}`),
      ];
      // Being stopped is no fault, so it does not move a volume up.
      const worst = bricks.reduce((rank, { look }) => Math.max(rank, look.rank), BRICK.stopped.rank);
      return { name: volume.name, volume, health, bricks, worst, words: words.join("\n").toLowerCase() };
    })
    .sort((a, b) => b.health.rank - a.health.rank || b.worst - a.worst || byName(a, b));
}

/** @type {(volume: Volume) => [string, string][]} */
export const userMetadata = (volume) => Object.entries(volume.metadata).filter(([key]) => !key.startsWith("_"));

/**
 * Keeps the rows that have every word of the filter.
 * @type {(rows: Row[], filter: string, unhealthyOnly: boolean) => Row[]}
 */
export function matching(rows, filter, unhealthyOnly) {
  const words = filter.toLowerCase().split(/\s+/);
  return rows.filter((row) => !(unhealthyOnly && row.health === HEALTH.Healthy) && words.every((word) => row.words.includes(word)));
}

/**
 * Picks the peers that get a column. If not all fit, those with the worst
 * bricks in these rows do, and then those with bricks nearest the top.
 * @type {(peers: Peer[], rows: Row[], room: number) => Peer[]}
 */
export function columnsOf(peers, rows, room) {
  if (peers.length <= room) return peers.toSorted(byName);
  const placed = rows.flatMap((row) => row.bricks).sort((a, b) => b.look.rank - a.look.rank);
  const wanted = [...new Set([...placed.map(({ brick }) => brick["peer-id"]), ...peers.map((peer) => peer.id)])];
  return peers
    .toSorted((a, b) => wanted.indexOf(a.id) - wanted.indexOf(b.id))
    .slice(0, room - 1) // the last column is for all the others
    .sort(byName);
}

/**
 * @template T
 * @typedef {{items: T[], index: number, first: number, total: number, pages: number}} Page
 */

/**
 * Cuts out a page, or the nearest that exists.
 * @template T
 * @param {T[]} all
 * @param {number} wanted
 * @param {number} length
 * @returns {Page<T>}
 */
export function pageOf(all, wanted, length) {
  const pages = Math.max(1, Math.ceil(all.length / length));
  const index = Math.max(0, Math.min(wanted, pages - 1));
  const first = index * length;
  return { items: all.slice(first, first + length), index, first, total: all.length, pages };
}
