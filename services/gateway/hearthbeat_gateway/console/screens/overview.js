// A home at a glance: trouble first, then each room with its things.

import { h } from "../core/dom.js";
import { isOwn, isVariable } from "../core/fields.js";
import { byName, home } from "../core/home.js";
import { count } from "../core/words.js";
import { attentionCard } from "../ui/attention.js";
import { commandGroup, refreshHome } from "../ui/commands.js";
import { firstSteps } from "../ui/first-steps.js";
import { longList } from "../ui/long-list.js";
import { pairButton, pairingCard } from "../ui/pairing.js";
import { button, card, empty, linkButton, page, row, rows } from "../ui/parts.js";
import { concern, status } from "../ui/status.js";
import { controllable, thingRow } from "../ui/things.js";
import { moreDevicesNote, seen } from "./devices.js";

const DEVICES_SHOWN = 8;

const lights = (things) => things.filter((thing) => controllable(thing) && thing.fields.includes("light.on"));

function roomCard(room, things) {
  const switchAll = (label, on) =>
    button(label, () => commandGroup(`/rooms/${room.id}`, { "light.on": on }), { kind: "small", name: `${label} in ${room.name}` });
  const actions = lights(things).length > 1 && [switchAll("Lights on", true), switchAll("Lights off", false)];
  return card({ key: room.id, title: room.name, actions }, rows(things.map(thingRow)));
}

const roomOf = (thing) => home.rooms.get(thing.roomId);

/** The things room by room, and last those that are in no room. */
function inRoomOrder(things) {
  const members = Map.groupBy(byName(things), roomOf);
  return [...byName(home.rooms.values()), undefined].flatMap((room) => members.get(room) ?? []);
}

/** The things that are in no room. In a new home that is all of them, so the card has the page's whole width. */
function unplacedCard(things) {
  const actions = home.can("manage") && linkButton("Put them in rooms", home.href("settings", "rooms"), { kind: "small" });
  return h("div.spread", card({ title: "Not in a room", actions }, rows(things.map(thingRow))));
}

function cards(things) {
  const rooms = [...Map.groupBy(things.filter(roomOf), roomOf)].map(([room, members]) => roomCard(room, members));
  const { true: own = [], false: unplaced = [] } = Object.groupBy(things.filter((thing) => !roomOf(thing)), isOwn);
  const ownCard = (title, some) => some.length > 0 && card({ key: title, title }, rows(some.map(thingRow)));
  const grid = [...rooms, ownCard("People", own.filter(({ person }) => person)), ownCard("Variables", own.filter(isVariable))].filter(Boolean);
  return [
    grid.length > 0 && h("div.rooms", grid, devicesCard()),
    unplaced.length > 0 && unplacedCard(unplaced),
    !grid.length && h("div.spread", devicesCard()),
  ];
}

function deviceRow(device) {
  const detail = h("div.thing-state", status(device.status), concern(device), seen(device));
  return row({ key: device.id, shape: "device", title: device.name, href: home.href("devices", device.id), detail });
}

function devicesCard() {
  const devices = byName(home.devices.values());
  const actions = devices.length > DEVICES_SHOWN && linkButton("See all", home.href("devices"), { kind: "small" });
  return devices.length > 0 && card({ title: "Devices", actions }, rows(devices.slice(0, DEVICES_SHOWN).map(deviceRow)));
}

function welcome() {
  return empty("home", "Nothing here yet",
    "A hub brings in your things from Zigbee2MQTT, your MQTT broker or Home Assistant, and runs your routines. With no hub, a Wi-Fi device can only show whether it is alive.",
    home.can("manage") && [
      linkButton("Add a hub", home.href("devices", "new", "hub"), { kind: "primary" }),
      linkButton("Add a Wi-Fi device", home.href("devices", "new", "tasmota")),
    ]);
}

export function overviewScreen() {
  const attention = attentionCard();
  const setUp = firstSteps();
  const list = longList("Find a thing or a room", (thing) => `${thing.name} ${roomOf(thing)?.name ?? ""}`);

  function view() {
    const title = home.details.name;
    if (!home.things.size && !home.devices.size) return page({ title }, home.attention.items?.length > 0 && attention(), welcome());
    const things = inRoomOrder(home.things.values());
    const lead = [count(things.length, "thing"), count(home.rooms.size, "room"), count(home.devices.size, "device")];
    const actions = home.can("control") && [
      pairButton(!things.length && "primary"),
      lights(things).length > 0 && button("All lights off", () => commandGroup(home.path, { "light.on": false }), { shape: "light" }),
      things.length > 0 && button("Check everything", refreshHome, { shape: "refresh" }),
    ];
    return page({ title, lead: lead.join(" · "), actions }, attention(), setUp(), pairingCard(), moreDevicesNote(), list(things, cards));
  }
  return { view };
}
