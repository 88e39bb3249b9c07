// The devices of a home: whatever has its own connection to the platform.

import { h } from "../core/dom.js";
import { byName, home } from "../core/home.js";
import { ago } from "../core/time.js";
import { KINDS } from "../ui/device-kinds.js";
import { button, card, empty, linkButton, page, row, rows } from "../ui/parts.js";
import { status } from "../ui/status.js";

const WORST_FIRST = ["offline", "not_heard_from", "online"];
const AT_A_TIME = 100;

export function deviceRow(device) {
  const seen = device.lastSeen ? `seen ${ago(device.lastSeen)}` : "never seen";
  const href = `#/homes/${device.propertyId}/devices/${device.id}`;
  const detail = `${KINDS[device.kind].label} · ${seen}`;
  return row({ key: device.id, shape: "device", title: device.name, href, detail }, status(device.status));
}

export function devicesScreen() {
  let shown = AT_A_TIME;

  function view() {
    const rank = (device) => WORST_FIRST.indexOf(device.status);
    const devices = byName(home.devices.values()).sort((a, b) => rank(a) - rank(b));
    const actions = home.can("manage") && linkButton("Add a device", home.href("devices", "new"), { shape: "plus", kind: "primary" });
    return page({ title: "Devices", lead: "Hubs and Wi-Fi devices, each with a connection of its own.", actions, narrow: true },
      devices.length
        ? card({}, rows(devices.slice(0, shown).map(deviceRow)),
          devices.length > shown && h("div.more", button("Show more", () => (shown += AT_A_TIME))))
        : empty("device", "No devices yet", "Add one, and you will get the settings to paste into it."));
  }
  return { view };
}
