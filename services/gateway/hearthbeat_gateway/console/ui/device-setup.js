// The settings to give a device, and a live answer to "has it connected?".

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { every, moment } from "../core/time.js";
import { KINDS } from "./device-kinds.js";
import { card, copyable, copyableFacts, note } from "./parts.js";
import { Remote } from "./remote.js";

// The device is polled, because a refused connection changes no status and so sends no screen update.
const POLL_MS = 2000;
const LOOPBACK = /^(localhost|127\.|\[::1\])/;

export function refusalNote({ lastRefusal, lastSeen }) {
  const newest = lastRefusal && !lastRefusal.resolved && !(Date.parse(lastSeen) > Date.parse(lastRefusal.at));
  return newest && note("bad", h("strong", "A connection was refused. "), `${moment(lastRefusal.at)}: ${lastRefusal.explanation}`);
}

/** `issued` is the answer that carried the credentials. Returns the view. */
export function deviceSetup(issued, signal) {
  const { mqtt } = issued;
  const broker = (url) => {
    const [, scheme, host, port] = /^(\w+):\/\/(.+):(\d+)\/?$/.exec(url);
    return { ...mqtt, host, port, tls: scheme === "mqtts" };
  };
  const { host } = broker(mqtt.url);
  const steps = KINDS[issued.kind].steps(broker(mqtt.url), mqtt.plainUrl && broker(mqtt.plainUrl)).filter(Boolean);

  const device = new Remote(() => get(`/devices/${issued.id}`));
  const connected = () => device.value?.connected && device.value.lastSeen !== issued.lastSeen;
  every(POLL_MS, signal, () => connected() || device.reload());
  home.on("device", signal, (changed) => changed.id === issued.id && device.set(changed));

  function progress(now) {
    if (connected()) return note("good", h("strong", "It has connected. "), `${now.name} is online.`);
    // A refused connection from before this password was made says nothing about the new password.
    return (now.lastRefusal?.at !== issued.lastRefusal?.at && refusalNote(now)) || h("div.note.info.waiting", h("div", h("strong", "Waiting for it to connect. "), now.explanation));
  }

  return () => card({ title: `Set up ${issued.name}`, lead: "The password is shown only now. If you lose it, make a new one." },
    h("div.stack",
      steps.map(({ say, paste, fields, warn }) =>
        warn ? note("warn", warn) : h("div.stack.close", h("p", say), paste && copyable("the settings", paste), fields && copyableFacts(fields))),
      LOOPBACK.test(host) && note("warn", `Only this machine can reach ${host}. For a device elsewhere, start Hearthbeat with `,
        h("code", "--host 0.0.0.0 --advertise ADDRESS"), " and use that address."),
      h("div", { role: "status" }, progress(device.value ?? issued))));
}
