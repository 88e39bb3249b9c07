// Registering a device, and then waiting with the user until it connects.

import { post } from "../core/api.js";
import { h, redraw } from "../core/dom.js";
import { home } from "../core/home.js";
import { KINDS } from "../ui/device-kinds.js";
import { deviceSetup } from "../ui/device-setup.js";
import { Form } from "../ui/form.js";
import { card, linkButton, page } from "../ui/parts.js";

export function addDeviceScreen({ id: suggested, signal }) {
  const initial = Object.keys(KINDS).includes(suggested) ? suggested : home.hub.deviceId ? "tasmota" : "hub";
  let added = null;

  const form = new Form(async (values) => {
    const { mqtt, ...device } = await post(`${home.path}/devices`, values);
    home.keep("devices", device);
    added = { id: device.id, setup: deviceSetup({ ...device, mqtt }, signal) };
    redraw(() => document.querySelector("main").focus());
  });

  const kindChoice = ([kind, { label, about }]) =>
    h("label.choice",
      h("input", { type: "radio", name: "kind", defaultValue: kind, defaultChecked: kind === initial }),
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
