// The devices of a home: whatever has its own connection to the platform.

import { byName, home } from "../core/home.js";
import { ago } from "../core/time.js";
import { KINDS } from "../ui/device-kinds.js";
import { longList } from "../ui/long-list.js";
import { card, empty, linkButton, note, page, row, rows } from "../ui/parts.js";
import { concern, status } from "../ui/status.js";

const WORST_FIRST = ["offline", "not_heard_from", "online"];

export const moreDevicesNote = () => home.hasMoreDevices &&
  note("info", `This home has more devices than the ${home.devices.size.toLocaleString("en")} read here. Staff can search them all in Fleet.`);

export const seen = ({ lastSeen }) => (lastSeen ? `seen ${ago(lastSeen)}` : "never seen");

function deviceRow(device) {
  const href = `#/homes/${device.propertyId}/devices/${device.id}`;
  const detail = `${KINDS[device.kind].label} · ${seen(device)}`;
  return row({ key: device.id, shape: "device", title: device.name, href, detail }, concern(device), status(device.status));
}

export function devicesScreen() {
  const list = longList("Find a device");

  function view() {
    const rank = (device) => WORST_FIRST.indexOf(device.status);
    const devices = byName(home.devices.values()).sort((a, b) => rank(a) - rank(b));
    const actions = home.can("manage") && [
      linkButton("Claim with a code", home.href("devices", "claim")),
      linkButton("Add a device", home.href("devices", "new"), { shape: "plus", kind: "primary" }),
    ];
    return page({ title: "Devices", lead: "Hubs and Wi-Fi devices, each with a connection of its own.", actions, narrow: true },
      moreDevicesNote(),
      devices.length
        ? card({}, list(devices, (some) => rows(some.map(deviceRow))))
        : empty("device", "No devices yet", "Claim one with the code on its label, or add one and get the settings to paste into it."));
  }
  return { view };
}
