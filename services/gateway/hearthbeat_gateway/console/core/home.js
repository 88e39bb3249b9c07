// The open home: read once, then kept current by its event stream.

import { get, getAll, storedToken } from "./api.js";
import { Attention, standing } from "./attention.js";
import { redraw } from "./dom.js";
import { parseExactly } from "./json.js";
import { follow } from "./stream.js";

export const LAST_HOME_KEY = "hearthbeat.home";
// Devices are read again this often, because a heartbeat sends no screen update.
const REREAD_MS = 60_000;
const KEPT_NOTIFICATIONS = 100;
// Things and routines have limits of their own, but one home can hold a whole fleet of devices.
const KEPT_DEVICES = 2000;
// The server-sent events that carry one item, each with the part of `Home` that holds such items.
const PARTS = { endpoint: "things", device: "devices", notification: "notifications" };

const collator = new Intl.Collator(undefined, { numeric: true });
export const byName = (items) => [...items].sort((a, b) => collator.compare(a.name, b.name));

const index = (list) => new Map(list.items.map((item) => [item.id, item]));

class Home extends EventTarget {
  /** "connecting", "live" or "lost". */
  link = "connecting";
  lostAt = null;
  problem = null;
  ready = false;
  hasMoreDevices = false;
  #following = null;
  #reads = new Map();
  #arrivals = new Map();

  constructor(id) {
    super();
    this.id = id;
    this.path = `/properties/${id}`;
    // A trouble also changes explanations and warnings, which may send no screen update.
    this.attention = new Attention(`${this.path}/attention`, () => this.#catchUp("things", "devices", "routines"));
  }

  can(right) {
    return this.details?.may.includes(right);
  }

  href(...parts) {
    return ["#/homes", this.id, ...parts].join("/");
  }

  /** Call `listener` with the data of each such event, until `signal` aborts. */
  on(name, signal, listener) {
    this.addEventListener(name, (event) => listener(event.detail), { signal });
  }

  /** How each part is read. The result is stored under the same name, such as `home.details` or `home.things`. */
  #readers = {
    details: () => get(this.path),
    hub: () => get(`${this.path}/hub`),
    rooms: () => getAll(`${this.path}/rooms`).then(index),
    things: () => getAll(`${this.path}/endpoints`).then(index),
    devices: async () => {
      const list = await getAll(`${this.path}/devices`, {}, { most: KEPT_DEVICES });
      this.hasMoreDevices = list.nextPageToken !== "";
      return index(list);
    },
    routines: () => getAll(`${this.path}/routines`, {}, { parse: parseExactly }).then(index),
    notifications: () => get(`${this.path}/notifications?pageSize=${KEPT_NOTIFICATIONS}`).then(index),
  };

  /** Read these parts again, or all of them. */
  async reread(...parts) {
    await Promise.all((parts.length ? parts : Object.keys(this.#readers)).map((p) => this.#read(p)));
  }

  /** One read of a part runs at a time, and those asked for meanwhile share the next. */
  #read(part) {
    const last = this.#reads.get(part);
    if (last && !last.started) return last.done;
    const read = {};
    read.done = Promise.allSettled([last?.done]).then(async () => {
      read.started = true;
      // What the stream brings while the answer is on its way may be newer than the answer.
      this.#arrivals.set(part, []);
      try {
        this[part] = await this.#readers[part]();
        for (const item of this.#arrivals.get(part)) this[part].set(item.id, item);
      } finally {
        this.#arrivals.delete(part);
      }
    });
    this.#reads.set(part, read);
    return read.done;
  }

  /** Store an item, unless it is another home's: a slow answer may arrive after the user has changed homes. */
  keep(part, item) {
    if (item.propertyId !== this.id) return;
    if (["things", "devices"].includes(part) && standing(this[part]?.get(item.id)) !== standing(item)) this.attention.changed();
    this[part]?.set(item.id, item);
    this.#arrivals.get(part)?.push(item);
  }

  /** Read these parts again. If that fails they are stale, so the stream starts over until they can be read. */
  #catchUp(...parts) {
    this.reread(...parts).catch((problem) => {
      if (!this.#following) return;
      this.#lose(problem);
      this.connect();
    });
  }

  #hear(name, data) {
    if (name in PARTS) this.keep(PARTS[name], data);
    if (name === "notification_removed") {
      this.notifications?.delete(data.id);
      // A read that is under way may still bring the removed notification back.
      if (this.#arrivals.has("notifications")) this.#catchUp("notifications");
    }
    if (name === "home") this.#catchUp("details", "rooms", "things", "devices");
    if (name === "routines") this.#catchUp("routines", "hub");
    // Without a role the stream ends, and the next try learns whether the home or the sign-in has gone.
    if (name === "access" && data.role && this.details) Object.assign(this.details, data);
    if (["home", "routines", "notification"].includes(name)) this.attention.changed();
    this.dispatchEvent(new CustomEvent(name, { detail: data }));
    redraw();
  }

  #lose(problem) {
    if (this.link !== "lost") this.lostAt = new Date();
    this.link = "lost";
    this.problem = problem;
    if (problem?.status === 404) {
      this.ready = false;
      this.disconnect();
      localStorage.removeItem(LAST_HOME_KEY);
    }
    redraw();
  }

  connect() {
    this.disconnect();
    if (document.hidden) return;
    const { signal } = (this.#following = new AbortController());
    const timer = setInterval(() => this.#catchUp("devices"), REREAD_MS);
    signal.addEventListener("abort", () => clearInterval(timer));
    this.attention.watch(signal);
    follow(`${this.path}/events`, signal, {
      onOpen: async (connection) => {
        this.attention.changed();
        await this.reread();
        if (this.ready) this.dispatchEvent(new CustomEvent("resumed"));
        this.ready = true;
        if (!connection.aborted) this.link = "live";
      },
      onEvent: (name, data) => this.#hear(name, data),
      onLost: (problem) => this.#lose(problem),
    });
  }

  get stopped() {
    return this.#following === null;
  }

  disconnect() {
    if (this.link === "live") this.link = "connecting";
    this.#following?.abort();
    this.#following = null;
  }
}

/** The open home, or null. */
export let home = null;

/** False only if the platform says that the user has no such home. */
export const withinReach = (id) => get(`/properties/${id}`).then(() => true, (problem) => problem.status !== 404);

export function openHome(id) {
  if (home?.id === id && home.problem?.status !== 404) return;
  closeHome();
  localStorage.setItem(LAST_HOME_KEY, id);
  home = new Home(id);
  home.connect();
}

export function closeHome() {
  home?.disconnect();
  home = null;
  localStorage.removeItem(LAST_HOME_KEY);
}

// A browser allows six connections to a host, so hidden tabs must not each hold one.
document.addEventListener("visibilitychange", () => {
  if (!home || !storedToken()) return;
  if (document.hidden) home.disconnect();
  else home.connect();
  redraw();
});
