// Draws the verdict and the four cards below it.

import { html } from "./dom.js";
import { count, number, size } from "./format.js";
import { badge, bar, icon, spaceBar, spaceOf } from "./parts.js";
import { BRICK, HEALTH, ICON_OF_TONE, healthOf } from "./states.js";
import { hasQuorum } from "./verdict.js";

/**
 * @import {Member, Reading} from "./api.js"
 * @import {Child} from "./dom.js"
 * @import {Finding} from "./verdict.js"
 */

/** @param {Finding[]} findings */
export function verdictView([first, ...others]) {
  /** @type {(finding: Finding) => Child[]} */
  const advice = ({ detail, command }) => [detail, command && " ", command && html("code", {}, command)];
  return html("section", { class: `verdict ${first.tone}` },
    html("span", { class: "seal" }, icon(ICON_OF_TONE[first.tone])),
    html("div", {},
      html("h2", {}, first.title),
      html("p", {}, ...advice(first)),
      others.length > 0 && html("ul", {}, ...others.map((finding) =>
        html("li", { class: finding.tone }, icon(ICON_OF_TONE[finding.tone]),
          html("span", {}, html("strong", {}, `${finding.title}.`), " ", ...advice(finding)))))));
}

/** @param {Reading} pool */
export const cardsView = (pool) => [volumesCard(pool), peersCard(pool), storeCard(pool), capacityCard(pool)];

/** @type {(title: string, figure: string, unit: string, drawing: Element, ...notes: Child[]) => Element} */
const card = (title, figure, unit, drawing, ...notes) =>
  html("section", { class: "panel card", id: `card-${title.toLowerCase()}` },
    html("h2", {}, title),
    html("p", { class: "figure" }, html("strong", {}, figure), ` ${unit}`),
    drawing,
    html("p", { class: "notes" }, ...notes));

/** @param {Reading} pool */
function volumesCard({ volumes }) {
  const shares = Object.values(HEALTH).map((look) => ({ ...look, amount: volumes.filter((v) => healthOf(v) === look).length }));
  const healthy = volumes.filter((v) => healthOf(v) === HEALTH.Healthy).length;
  const unwell = shares.filter(({ rank, amount }) => rank > 0 && amount > 0);
  const started = volumes.filter((v) => v.state === "Started").length;
  return card("Volumes", number(healthy), `of ${number(volumes.length)} healthy`, bar(volumes.length, shares),
    ...unwell.map((share) => badge(share, `${number(share.amount)} ${share.label.toLowerCase()}`)),
    unwell.length === 0 && `${number(started)} started`);
}

/** @param {Reading} pool */
function peersCard({ peers }) {
  const offline = peers.filter((peer) => !peer.online).length;
  const online = peers.length - offline;
  const resting = peers.filter((peer) => peer.maintenance).length;
  const versions = new Set(peers.map((peer) => peer.version));
  return card("Peers", number(online), `of ${number(peers.length)} online`,
    bar(peers.length, [{ tone: "warn", amount: offline }, { tone: "good", amount: online }]),
    offline > 0 ? badge(BRICK.offline, `${number(offline)} offline`) : html("span", {}, "All answer"),
    resting > 0 && html("span", {}, `${number(resting)} in maintenance`),
    versions.size > 1 && html("span", {}, count(versions.size, "version")));
}

/** @param {Reading} pool */
function storeCard(pool) {
  const { members, voters, "fault-tolerance": tolerance } = pool.cluster;
  const ready = members.filter((member) => member.role !== "Learner" && member.status === "Ready").length;
  let margin = badge(HEALTH.Healthy, `Can lose ${count(tolerance, "voter")}`);
  if (!hasQuorum(pool)) margin = badge(HEALTH.Unavailable, "No quorum");
  else if (tolerance === 0) margin = badge(HEALTH.Degraded, "Cannot lose a voter");
  return card("Store", number(ready), `of ${count(voters, "voter")} ready`, html("ul", { class: "seats" }, ...members.map(seat)), margin);
}

/** @param {Member} member */
function seat({ name, role, status }) {
  const look = status === "Ready" ? BRICK.online : BRICK.offline;
  const standing = `${role}, ${status}`;
  return html("li", { class: look.tone, title: `${name}: ${standing}` },
    icon(look.icon), html("bdi", {}, name), html("span", { class: "unseen" }, ` ${standing}`));
}

/** @param {Reading} pool */
function capacityCard({ devices }) {
  const space = spaceOf(devices);
  const full = devices.filter((device) => spaceOf([device]).nearlyFull).length;
  return card("Capacity", size(space.free), `free of ${size(space.total)}`, spaceBar(space),
    html("span", {}, devices.length > 0 ? `${space.percent}% of ${count(devices.length, "device")} claimed` : "No devices yet"),
    full > 0 && badge(HEALTH.Degraded, `${number(full)} nearly full`));
}
