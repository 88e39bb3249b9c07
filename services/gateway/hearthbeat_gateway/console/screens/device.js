// One device: why it has its status, its history, its last heartbeat and its settings.

import { get, patch, post, put, remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { byName, home } from "../core/home.js";
import { go } from "../core/router.js";
import { session } from "../core/session.js";
import { ago, duration, every, moment } from "../core/time.js";
import { plain } from "../core/words.js";
import { headline } from "../ui/attention.js";
import { KINDS } from "../ui/device-kinds.js";
import { deviceSetup, refusalNote } from "../ui/device-setup.js";
import { ask, askToDelete } from "../ui/dialog.js";
import { askToRelease, askToRetire } from "../ui/factory-device.js";
import { Form } from "../ui/form.js";
import { button, card, facts, missing, page, rows } from "../ui/parts.js";
import { Remote, loading } from "../ui/remote.js";
import { thingRow } from "../ui/things.js";
import { statusHistory } from "../ui/timeline.js";
import { toast } from "../ui/toast.js";

// The device is polled, because a heartbeat sends no screen update.
const POLL_MS = 15_000;

function size(bytes) {
  const [unit, each] = [["GiB", 2 ** 30], ["MiB", 2 ** 20]].find(([, least]) => bytes >= least) ?? ["KiB", 2 ** 10];
  return `${Number((bytes / each).toFixed(1))} ${unit}`;
}

const TELEMETRY = {
  rssi: ["Wi-Fi signal", (dbm) => `${dbm} dBm`],
  uptime_s: ["Running for", duration],
  link_s: ["Connected for", duration],
  heap_free: ["Free memory", size],
};

function telemetryLine([name, value]) {
  if (Object.hasOwn(TELEMETRY, name) && typeof value === "number") return [TELEMETRY[name][0], TELEMETRY[name][1](value)];
  return [name, value === null || typeof value === "string" ? value : JSON.stringify(value)];
}

function aboutCard(device) {
  return card({ title: "About" }, facts([
    ["Last seen", device.lastSeen && `${moment(device.lastSeen)} (${ago(device.lastSeen)})`],
    ["Voice", device.voice && plain(device.voice)],
    ["Model", device.model],
    ["Serial", device.serial],
    ["Firmware", device.firmware],
    ...Object.entries(device.telemetry ?? {}).filter(([name]) => !["firmware", "forgotten"].includes(name)).map(telemetryLine),
    ["Topic prefix", h("code", device.topicPrefix)],
    ["Id", h("code", device.id)],
  ]));
}

function thingsCard(node) {
  const things = byName(home.things.values()).filter((thing) => thing.deviceId === node.id);
  return card({ title: "Its things" }, rows(things.map(thingRow), "Its firmware has listed none."));
}

function hubCard(device) {
  const { deviceId, inSync, installedVersion } = home.hub;
  if (deviceId === device.id) {
    const behind = installedVersion === null
      ? "It has not confirmed this home's routines yet."
      : "It has not confirmed the latest routines, and goes on running those it has.";
    return card({ title: "This home's hub" }, h("p", inSync ? "It has the latest routines." : behind));
  }
  const assign = () => ask({
    title: `Hand the routines to ${device.name}?`,
    text: "It takes over once the present hub has let go of them, or has been deleted.",
    submit: "Hand over",
    action: async () => (home.hub = await put(`${home.path}/hub`, { deviceId: device.id })),
  });
  return card({ title: "A spare hub", lead: "It runs none of this home's routines." },
    home.can("owner") && h("div.actions", button("Make it this home's hub", assign)));
}

export function deviceScreen({ id, signal }) {
  const path = `/devices/${id}`;
  const back = ["Devices", home.href("devices")];
  const latest = new Remote(async () => {
    const device = await get(path);
    if (home.devices.has(id) && !signal.aborted) home.keep("devices", device);
    return device;
  });
  // In a very large home, the device may be one that `home.devices` has not read.
  const current = () => home.devices.get(id) ?? (home.hasMoreDevices && !latest.problem ? latest.value : null);
  const history = statusHistory(path, signal, current);
  every(POLL_MS, signal, () => latest.reload());
  let setup = null;

  const form = new Form(async ({ name, graceSeconds, relayId }) => {
    const values = { name, graceSeconds: graceSeconds ? Number(graceSeconds) : null, relayId: relayId || null };
    home.keep("devices", await patch(path, form.edited(values)));
    toast("Saved.");
  });

  const renew = () => ask({
    title: "Make a new password?",
    text: "The device is disconnected, and stays out until you give it the new one.",
    submit: "Make a new password",
    action: async () => {
      setup = deviceSetup(await post(`${path}/credentials`), signal);
      scrollTo(0, 0);
    },
  });

  function gone() {
    home.devices.delete(id);
    go(back[1]);
  }

  const forget = (device) => askToDelete(device.name, "It is disconnected, and its history goes with it.", () => remove(path).then(gone));

  const changes = (device) => device.serial
    ? [
      session.user.staff && button("New password", renew),
      button("Release", () => askToRelease(device, gone), { kind: "danger" }),
      session.user.staff && button("Retire", () => askToRetire(device, gone), { kind: "danger" }),
    ]
    : [button("New password", renew), button("Delete", () => forget(device), { kind: "danger" })];

  function settingsCard(device) {
    const relays = byName(home.devices.values()).filter(({ kind }) => kind === "relay").map((relay) => [relay.id, relay.name]);
    const beside = (id !== home.hub.deviceId || home.can("owner")) && changes(device);
    const grace = { type: "number", required: false, initial: device.graceSeconds, placeholder: "The usual for its kind" };
    return card({ title: "Settings" }, form.view({ submit: "Save", beside },
      form.input("name", "Name", { initial: device.name }),
      form.input("graceSeconds", "Grace in seconds", { ...grace, hint: "How long it may be silent before it reads offline." }),
      device.kind === "hub" && (relays.length > 0 || device.relayId) &&
        form.select("relayId", "Relay", [["", "None: it connects by itself"], ...relays], { initial: device.relayId ?? "" })));
  }

  function view() {
    const device = current();
    if (!device) return latest.value || latest.problem ? missing("device", back) : loading();
    return page({ title: device.name, lead: KINDS[device.kind].label, back },
      headline(device),
      setup ? setup() : refusalNote(device),
      h("div.columns",
        h("div.stack", device.kind === "node" && thingsCard(device), history(), device.kind === "hub" && hubCard(device)),
        h("div.stack", aboutCard(device), home.can("manage") && settingsCard(device))));
  }
  return { view };
}
