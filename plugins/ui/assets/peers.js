// Draws each peer with its devices' capacity, those in trouble first.

import { html } from "./dom.js";
import { byName, count, size } from "./format.js";
import { pageOf } from "./layout.js";
import { badge, pager, spaceBar, spaceOf } from "./parts.js";
import { BRICK, HEALTH } from "./states.js";

/** @import {Device, Member, Peer, Reading} from "./api.js" */

const PEERS = 6;
const DEVICES = 4;

/** @type {Record<string, string>} */
const ROLES = { Leader: "leader", Member: "voter", Learner: "learner" };

/** @param {Device} device */
const concern = (device) => (device.error ? 2 : Number(spaceOf([device]).nearlyFull));

/** @type {(pool: Reading, wanted: number) => import("./dom.js").Child[]} */
export function peersView(pool, wanted) {
  const entries = pool.peers.map((peer) => {
    const devices = pool.devices.filter((device) => device["peer-id"] === peer.id).sort((a, b) => concern(b) - concern(a));
    const worst = devices.length > 0 ? concern(devices[0]) : 0;
    return { peer, devices, trouble: peer.online ? worst : 3 };
  });
  const page = pageOf(entries.sort((a, b) => b.trouble - a.trouble || byName(a.peer, b.peer)), wanted, PEERS);
  const turner = pager("peers", page);
  return [
    html("ul", { class: "peers" }, ...page.items.map(({ peer, devices }) =>
      peerView(peer, devices, pool.cluster.members.find((member) => member["peer-id"] === peer.id)))),
    turner && html("footer", {}, turner),
  ];
}

/** @type {(peer: Peer, devices: Device[], member?: Member) => Element} */
function peerView(peer, devices, member) {
  const zone = peer.metadata._zone;
  const tags = [
    member && ROLES[member.role], zone && zone !== peer.id && `zone ${zone}`,
    peer.maintenance && "maintenance", peer.draining && "draining",
  ];
  const look = peer.online ? BRICK.online : BRICK.offline;
  return html("li", {},
    html("div", { class: "line" },
      html("h3", {}, html("bdi", {}, peer.name)),
      ...tags.map((tag) => tag && html("bdi", { class: "tag" }, tag)),
      badge(look, look.label)),
    ...devices.slice(0, DEVICES).map(deviceView),
    devices.length === 0 && html("p", { class: "muted" }, "No devices"),
    devices.length > DEVICES && html("p", { class: "muted" },
      `and ${count(devices.length - DEVICES, "more device")}, with ${size(spaceOf(devices.slice(DEVICES)).free)} free`));
}

/** @param {Device} device */
function deviceView(device) {
  const space = spaceOf([device]);
  const tags = [
    device.failed && "failed", device.state !== "enabled" && device.state, device.draining && "draining", space.nearlyFull && "nearly full",
  ];
  return html("div", { class: "device" },
    html("div", { class: "line" },
      html("bdi", {}, device.device),
      ...tags.map((tag) => tag && html("span", { class: "tag" }, tag)),
      html("span", { class: "amount" }, `${size(space.free)} free of ${size(space.total)}`)),
    spaceBar(space),
    device.error && badge(HEALTH.Degraded, device.error));
}
