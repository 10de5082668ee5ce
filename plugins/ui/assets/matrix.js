// Draws peers against volumes. What it draws is bounded, whatever the pool's size.

import { html } from "./dom.js";
import { number, size } from "./format.js";
import { columnsOf, pageOf, userMetadata } from "./layout.js";
import { badge, icon, note, pager } from "./parts.js";
import { BRICK } from "./states.js";

/**
 * @import {Peer, Volume} from "./api.js"
 * @import {Placed, Row} from "./layout.js"
 */

const ROWS = 25;
/** How many causes a closed row shows. */
const CAUSES = 3;
/** How many bricks, causes or metadata an open row shows. */
const DETAILS = 60;
/** Widths of columns in CSS pixels, as page.css has them. */
const VOLUME_WIDTH = { roomy: 296, compact: 210, phone: 150 };
const PEER_WIDTH = { roomy: 112, compact: 44 };

/**
 * @param {Row[]} rows
 * @param {Peer[]} peers
 * @param {{page: number, open: string, width: number}} view Open is a volume's id.
 */
export function matrixView(rows, peers, view) {
  const page = pageOf(rows, view.page, ROWS);
  const space = view.width - (view.width < 520 ? VOLUME_WIDTH.phone : VOLUME_WIDTH.compact);
  const columns = columnsOf(peers, page.items, Math.max(3, Math.floor(space / PEER_WIDTH.compact)));
  const drawn = new Set(columns.map((peer) => peer.id));
  const elsewhere = (/** @type {Row} */ row) => row.bricks.filter(({ brick }) => !drawn.has(brick["peer-id"]));
  // A brick can also be on a peer that was removed by force.
  const others = columns.length < peers.length || page.items.some((row) => elsewhere(row).length > 0);
  const span = columns.length + Number(others);
  const compact = (view.width - VOLUME_WIDTH.roomy) / span < PEER_WIDTH.roomy;
  const upright = compact && columns.some((peer) => peer.name.length > space / span / 10);

  const head = html("tr", {},
    html("th", { scope: "col" }, "Volume"),
    ...columns.map(peerHeading),
    others && html("th", { scope: "col", class: "others" }, html("span", { class: "peer" }, "Others")));
  const bodies = page.items.map((row) => {
    const open = row.volume.id === view.open;
    const { reasons } = row.volume.health;
    return html("tbody", { class: row.health.tone },
      html("tr", {},
        volumeHeading(row, open),
        ...columns.map((peer) => cell(row.bricks.filter(({ brick }) => brick["peer-id"] === peer.id))),
        others && cell(elsewhere(row))),
      (open || reasons.length > 0) && html("tr", { class: "about" },
        html("td", { colspan: span + 1 },
          first(reasons, open ? DETAILS : CAUSES, "causes", (reason) => [reason.message]),
          open && details(row))));
  });
  return [
    html("table", { class: `matrix${compact ? " compact" : ""}${upright ? " upright" : ""}`, "aria-labelledby": "volumes-title" },
      html("thead", {}, head), ...bodies),
    html("footer", {}, legend(), pager("volumes", page)),
  ];
}

/** @param {number} volumes How many the pool has. */
export const emptyView = (volumes) =>
  note(volumes > 0 ? "No volume matches." : "There are no volumes yet. Make one with glustercli volume create.");

/** @param {Peer} peer */
const peerHeading = (peer) =>
  html("th", { scope: "col", class: !peer.online && "away", title: peer.name },
    html("bdi", { class: "peer" }, peer.name),
    !peer.online && badge(BRICK.offline, "offline"));

/** @type {(row: Row, open: boolean) => Element} */
function volumeHeading({ volume, health }, open) {
  const facts = [volume.state !== "Started" && "not started", shapeOf(volume), volume.capacity && size(volume.capacity)];
  return html("th", { scope: "row" },
    html("button", { type: "button", id: `volume-${volume.id}`, "data-volume": volume.id,
      "aria-expanded": String(open), title: volume.name },
      html("bdi", {}, volume.name), icon("more")),
    html("span", { class: "facts" }, badge(health, health.label), html("span", {}, facts.filter(Boolean).join(" · "))));
}

/** @param {Volume} volume */
function shapeOf(volume) {
  const sets = volume.subvols.length > 1 ? `${volume.subvols.length} × ` : "";
  if (volume["disperse-data-count"]) return `${sets}disperse ${volume["disperse-data-count"]}+${volume["disperse-redundancy-count"]}`;
  if (volume["replica-count"] > 1) return `${sets}replica ${volume["replica-count"]}${volume["arbiter-count"] ? " + arbiter" : ""}`;
  return "no redundancy";
}

/**
 * Draws one mark for each state that the bricks are in, the worst first.
 * @param {Placed[]} bricks
 */
function cell(bricks) {
  const marks = Object.values(BRICK).reverse().map((look) => {
    const alike = bricks.filter((placed) => placed.look === look);
    const where = alike.slice(0, 8).map(({ peer, brick }) => `${peer}:${brick["root-device"] || brick.path}${role(brick)}`);
    return alike.length > 0 && html("span", { class: markClass(look), title: [look.label, ...where].join("\n") },
      icon(look.icon),
      html("span", { class: "label" }, look.label),
      alike.length > 1 && html("span", { class: "times" }, `×${alike.length}`));
  });
  return html("td", {}, ...marks);
}

/** @param {import("./states.js").Look} look */
const markClass = (look) => `mark ${look.tone} ${look.label.toLowerCase()}`;

/** @param {import("./api.js").Brick} brick */
const role = (brick) => (brick.type === "Arbiter" ? " (arbiter)" : "");

/** @param {Row} row */
function details({ volume, bricks }) {
  return html("div", { class: "details" },
    first(bricks.toSorted((a, b) => b.look.rank - a.look.rank), DETAILS, "bricks", ({ brick, subvol, peer, look }) => [
      badge(look, look.label),
      html("span", {}, html("bdi", {}, peer), ":", html("bdi", {}, brick["root-device"] || brick.path), role(brick)),
      html("span", { class: "muted" }, subvol),
    ]),
    first(userMetadata(volume), DETAILS, "metadata", ([key, value]) => [html("bdi", {}, key), " = ", html("bdi", {}, value)]),
    html("code", {}, `glustercli volume status ${volume.name}`));
}

/**
 * Lists the first items, and counts the rest.
 * @template T
 * @param {T[]} items
 * @param {number} limit
 * @param {string} kind
 * @param {(item: T) => import("./dom.js").Child[]} draw
 */
function first(items, limit, kind, draw) {
  return items.length > 0 && html("ul", { class: kind },
    ...items.slice(0, limit).map((item) => html("li", {}, ...draw(item))),
    items.length > limit && html("li", { class: "muted" }, `and ${number(items.length - limit)} more`));
}

const legend = () =>
  html("ul", { class: "legend", "aria-label": "States of a brick" },
    ...Object.values(BRICK).map((look) => html("li", {}, html("span", { class: markClass(look) }, icon(look.icon)), look.label)));
