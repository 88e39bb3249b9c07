// Letting new Zigbee devices join, with the time that is left and the things that have come.

import { post } from "../core/api.js";
import { h, redraw } from "../core/dom.js";
import { byName, home } from "../core/home.js";
import { button, card, note, rows } from "./parts.js";
import { thingRow } from "./things.js";

const LONGEST_SECONDS = 254;

/** The pairing in each home, by its id, so that a countdown outlasts a visit to another page. */
const sessions = new Map();

const secondsLeft = (session) => Math.max(0, Math.ceil((session.ends - Date.now()) / 1000));

async function pair(seconds) {
  const { id, path, things } = home;
  const session = sessions.get(id) ?? { before: new Set(things.keys()), ends: 0 };
  const answer = await post(`${path}/pairing`, { seconds });
  sessions.set(id, session);
  session.trouble = answer.explanation;
  // After a stop that failed, the network may still be open.
  if (answer.agreed || answer.seconds > 0) session.ends = Date.now() + answer.seconds * 1000;
  clearInterval(session.timer);
  session.timer = setInterval(() => {
    if (!secondsLeft(session)) clearInterval(session.timer);
    redraw();
  }, 1000);
}

export function pairButton(kind) {
  const offered = home.can("manage") && home.hub?.deviceId && !sessions.has(home.id);
  return offered && button("Pair a Zigbee device", () => pair(LONGEST_SECONDS), { kind });
}

export function pairingCard() {
  const session = sessions.get(home.id);
  if (!session || !home.can("manage")) return null;
  const left = secondsLeft(session);
  const joined = byName(home.things.values()).filter((thing) => !session.before.has(thing.id));
  const time = h("span", { role: "timer" }, `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`);
  const lead = left ? ["Put the device in pairing mode, as its manual says. Time left: ", time] : "Pairing is off.";
  const actions = left
    ? button("Stop pairing", () => pair(0), { kind: "small" })
    : [button("Start again", () => pair(LONGEST_SECONDS), { kind: "small" }), button("Done", () => sessions.delete(home.id), { kind: "small" })];
  return card({ key: "pairing", title: "Pairing", lead, actions },
    h("div", { role: "status" }, session.trouble && note("bad", session.trouble)),
    rows(joined.map(thingRow), left ? "Nothing has joined yet. A device can take a minute to appear." : "Nothing has joined."));
}
