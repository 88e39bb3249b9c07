// A factory device that no home has claimed, for staff.

import { get, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { go } from "../core/router.js";
import { ago, every, moment } from "../core/time.js";
import { KINDS } from "../ui/device-kinds.js";
import { refusalNote } from "../ui/device-setup.js";
import { ask } from "../ui/dialog.js";
import { askToRetire } from "../ui/factory-device.js";
import { button, card, copyableFacts, facts, missing, page } from "../ui/parts.js";
import { Remote } from "../ui/remote.js";
import { verdict } from "../ui/status.js";

// A device in no home has no event stream.
const POLL_MS = 5000;
const BACK = ["Fleet", "#/fleet"];

const credentialsCard = ({ url, clientId, password }) =>
  card({ title: "New password", lead: "It is shown only until you leave this page." },
    copyableFacts([["Broker", url], ["Client id and user name", clientId], ["Password", password]]));

export function stockScreen({ id, signal }) {
  const latest = new Remote(async () => {
    const device = await get(`/devices/${id}`);
    if (device.propertyId && !signal.aborted) location.replace(`#/homes/${device.propertyId}/devices/${id}`);
    return device;
  });
  let issued = null;
  every(POLL_MS, signal, () => issued || latest.reload());

  const renew = () => ask({
    title: "Make a new password?",
    text: "The device is disconnected, and stays out until you give it the new one.",
    submit: "Make a new password",
    action: async () => (issued = (await post(`/devices/${id}/credentials`)).mqtt),
  });

  const details = (device) => page({ title: device.name, lead: `${KINDS[device.kind].label}, not claimed`, back: BACK, narrow: true },
    verdict(device),
    issued ? credentialsCard(issued) : refusalNote(device),
    card({ title: "About" }, h("div.stack",
      facts([
        ["Model", device.model],
        ["Serial", device.serial],
        ["Firmware", device.firmware],
        ["Made", moment(device.createdAt)],
        ["Last seen", device.lastSeen && `${moment(device.lastSeen)} (${ago(device.lastSeen)})`],
        ["Batch", h("code", device.batchId)],
        ["Id", h("code", id)],
      ]),
      h("div.actions", button("New password", renew), button("Retire", () => askToRetire(device, () => go(BACK[1])), { kind: "danger" })))));

  return { view: () => (latest.problem?.status === 404 ? missing("device", BACK) : latest.view(details)) };
}
