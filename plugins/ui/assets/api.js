// Reads the pool from the daemon that served the page. The types name the part
// of each answer that the page uses.

/**
 * @typedef {{id: string, "peer-id": string, host: string, path: string, type: string, "root-device": string}} Brick
 * @typedef {{code: string, message: string}} Reason
 * @typedef {{
 *   id: string, name: string, state: string, capacity?: number, metadata: Record<string, string>,
 *   "replica-count": number, "arbiter-count"?: number, "disperse-data-count"?: number, "disperse-redundancy-count"?: number,
 *   subvols: {name: string, bricks: Brick[]}[],
 *   health: {status: string, reasons: Reason[], redundancy: number}, "brick-reasons": Record<string, string>,
 * }} Volume
 * @typedef {{
 *   id: string, name: string, online: boolean, version: string, maintenance: boolean, draining: boolean,
 *   metadata: Record<string, string>,
 * }} Peer
 * @typedef {{
 *   device: string, "peer-id": string, state: string, draining: boolean, failed: boolean, error: string,
 *   "total-size": number, "used-size": number, "free-size": number,
 * }} Device
 * @typedef {{"peer-id": string, name: string, role: string, status: string}} Member
 * @typedef {{type: string, status: string, message: string}} Condition
 * @typedef {{voters: number, "fault-tolerance": number, conditions: Condition[], members: Member[]}} Cluster
 * @typedef {{name: string, data?: Record<string, string>, timestamp: string}} PoolEvent
 */

/**
 * @typedef {object} Reading One round of answers.
 * @property {Cluster} cluster
 * @property {Peer[]} peers
 * @property {Device[]} devices
 * @property {Volume[]} volumes
 * @property {PoolEvent[] | Error} events Oldest first. The page is of use without them.
 * @property {boolean} stale The daemon had no quorum, and gave its last known records.
 * @property {string} self The id of the peer that answered.
 * @property {Date} at
 */

/** How long a daemon may take over an answer, in milliseconds. */
const PATIENCE = 15_000;

/** The daemon did not accept the credential. */
export class Refused extends Error {}

/** The daemon gave no answer at all. */
export class Silent extends Error {}

/**
 * @param {string} route
 * @param {string} credential
 * @returns {Promise<{body: any, headers: Headers}>}
 */
async function get(route, credential) {
  let response, text;
  try {
    response = await fetch(`../v1/${route}`, {
      headers: credential ? { Authorization: `Bearer ${credential}` } : {},
      cache: "no-store",
      redirect: "error",
      signal: AbortSignal.timeout(PATIENCE),
    });
    text = await response.text();
  } catch (error) {
    const late = error instanceof DOMException;
    throw new Silent(late ? `It gave no answer within ${PATIENCE / 1000} seconds.` : "The connection failed.");
  }
  const body = parse(text);
  if (response.ok && body !== undefined) return { body, headers: response.headers };
  const cause = body?.errors?.[0]?.message ?? "the answer is not a daemon's";
  if (response.status === 401 || response.status === 403) throw new Refused(cause);
  throw new Error(`GET /v1/${route} answered ${response.status}: ${cause}`);
}

/** @param {string} text */
function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/**
 * @param {string} credential Empty for a daemon that asks for none.
 * @returns {Promise<Reading>}
 */
export async function read(credential) {
  // One request comes first, so that a refusal or a dead daemon costs only one.
  const cluster = await get("cluster/status", credential);
  const [peers, devices, volumes, events] = await Promise.all([
    get("peers", credential),
    get("devices", credential),
    get("volumes", credential),
    get("events", credential).then(({ body }) => body ?? [], (error) => error),
  ]);
  return {
    cluster: cluster.body,
    peers: peers.body,
    devices: devices.body,
    volumes: volumes.body,
    events,
    stale: [cluster, peers, devices, volumes].some(({ headers }) => headers.get("X-Gluster-Stale") === "true"),
    self: cluster.headers.get("X-Gluster-Peer-Id") ?? "",
    at: new Date(),
  };
}
