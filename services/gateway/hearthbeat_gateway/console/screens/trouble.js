// What in a home needs someone's attention, worst first.

import { h } from "../core/dom.js";
import { byName, home } from "../core/home.js";
import { ago } from "../core/time.js";
import { NOT_EXECUTABLE, count, valueText } from "../core/words.js";
import { refreshThing } from "../ui/commands.js";
import { button, card, note, row, rows } from "../ui/parts.js";
import { installBadge } from "../ui/routines.js";
import { badge, status } from "../ui/status.js";
import { alarmsOf, controllable, thingShape } from "../ui/things.js";

const LOW_BATTERY_PERCENT = 10;
const FIRST_SHOWN = 6;

function thingTrouble(thing, topic, detail, ...end) {
  const room = home.rooms.get(thing.roomId)?.name;
  const title = [thing.name, room && h("span.muted", ` · ${room}`)];
  const href = home.href("things", thing.id);
  return row({ key: `${thing.id} ${topic}`, shape: thingShape(thing), title, href, detail }, end);
}

function alarm(thing, field) {
  const look = { label: valueText(field, true), tone: "bad", shape: "alert" };
  return thingTrouble(thing, field, `Last reported ${ago(thing.stateUpdatedAt)}. Go and look.`, badge(look));
}

function offlineThing(thing) {
  const recheck = controllable(thing) && !thing.sleepy &&
    button("Check now", () => refreshThing(thing), { kind: "small", name: `Check now: ${thing.name}` });
  return thingTrouble(thing, "offline", thing.explanation, recheck, status("offline"));
}

function lowBattery(thing) {
  const detail = `Its battery is at ${thing.state["sensor.battery"]}%.`;
  return thingTrouble(thing, "battery", detail, badge({ label: "Low battery", tone: "warn", shape: "alert" }));
}

function absentDevice({ id, name, explanation, status: state }) {
  const cutOff = id === home.hub.deviceId && state === "offline";
  const detail = cutOff ? `${explanation} Its things cannot be checked or controlled from here.` : explanation;
  return row({ key: id, shape: "device", title: name, href: home.href("devices", id), detail }, status(state));
}

function stuckRoutine(routine) {
  const { id, name, notExecutableReason } = routine;
  const detail = NOT_EXECUTABLE[notExecutableReason];
  return row({ key: id, shape: "routine", title: name, href: home.href("routines", id), detail },
    installBadge(routine));
}

function troubles() {
  const things = byName(home.things.values()).filter((thing) => thing.enabled);
  const devices = byName(home.devices.values());
  const stuck = ({ enabled, executable, notExecutableReason }) =>
    enabled && !executable && notExecutableReason !== "awaiting_receipt";
  return [
    things.flatMap((thing) => alarmsOf(thing).map((field) => alarm(thing, field))),
    devices.filter((device) => device.status === "offline").map(absentDevice),
    things.filter((thing) => thing.status === "offline").map(offlineThing),
    devices.filter((device) => device.status === "not_heard_from").map(absentDevice),
    byName(home.routines.values()).filter(stuck).map(stuckRoutine),
    things.filter((thing) => thing.state["sensor.battery"] <= LOW_BATTERY_PERCENT).map(lowBattery),
  ].flat();
}

function allWell() {
  const unchecked = [...home.things.values()].filter((thing) => thing.status === "not_checked").length;
  return note("good", h("strong", "Nothing needs attention."),
    unchecked > 0 && ` There is no fresh reading from ${count(unchecked, "thing")}, which is not a fault.`);
}

export function troubleCard() {
  let shown = FIRST_SHOWN;
  return () => {
    const found = troubles();
    // A page that is not live, or has not read every device, cannot vouch for the home.
    if (!found.length) return home.link !== "lost" && !home.hasMoreDevices && allWell();
    return h("div.trouble", card({ title: "Needs attention" },
      rows(found.slice(0, shown)),
      found.length > shown && h("div.more", button(`Show all ${found.length}`, () => (shown = Infinity)))));
  };
}
