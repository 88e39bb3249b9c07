// The fields of a home, for making one and for editing it.

import { h } from "../core/dom.js";
import { options } from "./form.js";

const ZONES = Intl.supportedValuesOf("timeZone").map((zone) => [zone]);
const HOSTING = [
  ["hosted", "Hosted: the hub reports it"],
  ["self_hosted", "Self-hosted: the relay reports it"],
];

export function placeFields(form, details) {
  const degrees = (name, label, most, placeholder) =>
    form.input(name, label, { type: "number", step: "any", min: -most, max: most, placeholder, initial: details[name] });
  return [
    form.input("timeZone", "Time zone", { list: "zones", initial: details.timeZone, hint: "Routines follow this clock." }),
    h("datalist", { id: "zones" }, options(ZONES)),
    h("div",
      h("div.fields", degrees("latitude", "Latitude", 90, "51.5"), degrees("longitude", "Longitude", 180, "-0.1")),
      h("p.hint", "For sunrise and sunset, so the nearest town will do. South and west are negative.")),
  ];
}

export function homeFields(form, details, others = []) {
  return [
    form.name("Name", others, "You have a home with this name already.", { initial: details.name }),
    placeFields(form, details),
    form.input("address", "Address (optional)", { required: false, initial: details.address }),
    form.select("hosting", "Voice state", HOSTING, { initial: details.hosting, hint: "This matters only for hubs with a microphone." }),
  ];
}

export const homeFrom = (values) => ({
  ...values,
  latitude: Number(values.latitude),
  longitude: Number(values.longitude),
  address: values.address.trim() || null,
});
