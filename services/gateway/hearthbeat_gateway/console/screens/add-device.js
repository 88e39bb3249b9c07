// Registering a device, and then waiting with the user until it connects.

import { creator, patch, remove } from "../core/api.js";
import { h, redraw } from "../core/dom.js";
import { home } from "../core/home.js";
import { KINDS } from "../ui/device-kinds.js";
import { deviceSetup } from "../ui/device-setup.js";
import { Form } from "../ui/form.js";
import { card, linkButton, page } from "../ui/parts.js";

export function addDeviceScreen({ id: suggested, signal }) {
  const initial = Object.keys(KINDS).includes(suggested) ? suggested : home.hub.deviceId ? "tasmota" : "hub";
  const create = creator(`${home.path}/devices`);
  let added = null;

  /** Create the device. An earlier try, whose answer was lost, may have created it with another name or kind. */
  async function register(values) {
    const { made, from } = await create(values);
    if (from.kind !== values.kind) return remove(`/devices/${made.id}`).then(() => register(values));
    if (from.name === values.name) return made;
    return { ...made, ...(await patch(`/devices/${made.id}`, { name: values.name }).catch(() => made)) };
  }

  const form = new Form(async (values) => {
    const { mqtt, ...device } = await register(values);
    if (signal.aborted) return;
    home.keep("devices", device);
    added = { id: device.id, setup: deviceSetup({ ...device, mqtt }, signal) };
    redraw(() => document.querySelector("main").focus());
  }, { closes: true });

  const kindChoice = ([kind, { label, about }]) =>
    h("label.choice",
      h("input", { type: "radio", name: "kind", defaultValue: kind, checked: kind === (form.typed("kind") ?? initial), disabled: form.locked }),
      h("span", h("strong", label), h("span.hint", about)));

  const formCard = () => card({},
    form.view({ submit: "Add device" },
      h("fieldset", h("legend", "What is it?"), h("div.choices", Object.entries(KINDS).map(kindChoice))),
      form.input("name", "Name", { placeholder: "Garage plug" })));

  return {
    view: () => page({ title: "Add a device", back: ["Devices", home.href("devices")], narrow: true },
      added
        ? [added.setup(), h("div.actions", linkButton("Done", home.href("devices", added.id), { kind: "primary" }))]
        : formCard()),
  };
}
