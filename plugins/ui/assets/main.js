// Holds the page's state, and connects the daemon, the user and the views.

import { Refused, read } from "./api.js";
import { byId, show } from "./dom.js";
import { eventsView } from "./events.js";
import { clock } from "./format.js";
import { matching, rowsOf } from "./layout.js";
import { emptyView, matrixView } from "./matrix.js";
import { badge } from "./parts.js";
import { peersView } from "./peers.js";
import { poll } from "./poll.js";
import { cardsView, verdictView } from "./summary.js";
import { failure, findings } from "./verdict.js";

const CREDENTIAL_KEY = "bricklayer-credential";

const field = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (byId(id));

/** @type {{pool?: import("./api.js").Reading, rows: import("./layout.js").Row[], error?: Error}} */
let known = { rows: [] };
const pages = { volumes: 0, peers: 0 };
let openVolume = "";
/** @type {AbortController | undefined} */
let polling;

/**
 * Uses the tab's storage. Where the browser forbids it, a reload asks again.
 * @template T
 * @param {(storage: Storage) => T} use
 */
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return undefined;
  }
}

/** @param {string} credential Empty to find out whether the daemon wants one. */
function watch(credential) {
  polling?.abort();
  polling = poll(async (signal) => {
    const result = await read(credential).then((pool) => ({ pool, rows: rowsOf(pool) })).catch((/** @type {Error} */ error) => error);
    if (signal.aborted) return;
    if (result instanceof Refused) {
      askForCredential(credential && `The daemon refused this credential: ${result.message}`);
      return;
    }
    known = result instanceof Error ? { ...known, error: result } : result;
    withStorage((storage) => storage.setItem(CREDENTIAL_KEY, credential));
    field("credential").value = "";
    byId("sign-in").hidden = true;
    byId("sign-out").hidden = !credential;
    draw();
  });
}

/**
 * Forgets the credential and all that was read with it.
 * @param {string} refusal
 */
function askForCredential(refusal) {
  polling?.abort();
  withStorage((storage) => storage.removeItem(CREDENTIAL_KEY));
  known = { rows: [] };
  for (const id of ["source", "freshness", "verdict", "cards", "matrix", "peers", "events"]) show(byId(id));
  document.title = "Sign in · Bricklayer";
  byId("pool").hidden = byId("sign-out").hidden = true;
  byId("sign-in").hidden = false;
  show(byId("refusal"), refusal);
  field("credential").focus();
  field("credential").select();
}

function draw() {
  const { pool, error } = known;
  const found = error ? [failure(error, pool)] : pool && findings(pool);
  if (!found) return;
  document.title = `${found[0].title} · Bricklayer`;
  show(byId("verdict"), verdictView(found));
  if (!pool) return;

  const self = pool.peers.find((peer) => peer.id === pool.self);
  show(byId("source"), self && `as seen by ${self.name}`);
  show(byId("freshness"), freshness(pool, error));
  byId("pool").hidden = false;
  byId("pool").className = error ? "outdated" : pool.stale ? "stale" : "";
  show(byId("cards"), ...cardsView(pool));
  show(byId("peers"), ...peersView(pool, pages.peers));
  show(byId("events"), eventsView(pool));

  const rows = matching(known.rows, field("filter").value, field("unhealthy-only").checked);
  const view = { page: pages.volumes, open: openVolume, width: byId("matrix").clientWidth };
  show(byId("matrix"), ...(rows.length > 0 ? matrixView(rows, pool.peers, view) : [emptyView(pool.volumes.length)]));
}

/** @type {(pool: import("./api.js").Reading, error?: Error) => Element} */
function freshness({ at, stale }, error) {
  if (error) return badge({ tone: "bad", icon: "stop" }, `Not updated since ${clock(at)}`);
  if (stale) return badge({ tone: "warn", icon: "warn" }, `Stale · ${clock(at)}`);
  return badge({ tone: "good", icon: "dot" }, `Live · ${clock(at)}`);
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const credential = field("credential").value.trim().replace(/^(authorization:\s*)?bearer\s+/i, "");
  // The pool's secret, pasted by mistake, must not go over the network.
  if (!/^blro_[!-~]+$/.test(credential)) {
    askForCredential("That is not a read-only credential, which is one word that starts with blro_. It was not sent.");
    return;
  }
  show(byId("refusal"));
  watch(credential);
});

byId("sign-out").addEventListener("click", () => askForCredential(""));

byId("volumes").addEventListener("input", () => {
  pages.volumes = 0;
  draw();
});

byId("pool").addEventListener("click", ({ target }) => {
  const button = /** @type {Element} */ (target).closest("button");
  if (!button || button.getAttribute("aria-disabled") === "true") return;
  const { volume, list, page } = button.dataset;
  if (volume) openVolume = volume === openVolume ? "" : volume;
  if (list === "volumes" || list === "peers") pages[list] = Number(page);
  draw();
  if (list === "volumes") byId("volumes").scrollIntoView();
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  field("filter").focus();
});

window.addEventListener("resize", draw);

watch(withStorage((storage) => storage.getItem(CREDENTIAL_KEY)) ?? "");
