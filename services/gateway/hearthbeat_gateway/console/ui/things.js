// A thing's picture, its state in a few words, and its controls.

import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { FIELDS, describeField, plain, valueText } from "../core/words.js";
import { command, doubt, hold, outcomeText, wish } from "./commands.js";
import { options } from "./form.js";
import { icon } from "./icons.js";
import { button, toggle } from "./parts.js";
import { LOOKS, status } from "./status.js";

const POWER_FIELDS = ["light.on", "switch.on", "fan.on", "coffee_machine.power"];
const MAIN_SLIDERS = ["light.brightness", "cover.position", "thermostat.target"];
const MINOR_FIELDS = new Set(["light.colorTemp", "light.color", "sensor.battery", "speaker.volume"]);
const ALARMS = ["sensor.leak", "sensor.smoke", "lock.jammed"];

export const thingShape = ({ capabilities }) => capabilities.find((each) => each !== "sensor") ?? "sensor";
export const alarmsOf = (thing) => ALARMS.filter((field) => thing.state[field] === true);
export const controllable = (thing) => thing.enabled && home.can("control");

function summary({ state, status, capabilities }) {
  const telling = (field) =>
    field in state && !MINOR_FIELDS.has(field) &&
    !(field === "lock.jammed" && !state[field]) &&
    !(field === "light.brightness" && state["light.on"] === false) &&
    !(field === "coffee_machine.power" && "coffee_machine.status" in state);
  const parts = Object.keys(FIELDS).filter(telling).slice(0, 3).map((field) => valueText(field, state[field]));
  if (!parts.length) {
    if (capabilities.includes("button")) return "Button";
    return Object.keys(state).length ? plain(capabilities[0] ?? "sensor") : "No reading yet";
  }
  const text = parts.join(" · ");
  return status === "offline" ? `Last known: ${text}` : text;
}

/** The control for one field that the thing can set. */
export function control(thing, field, name) {
  const { type, range, words } = describeField(field);
  const wished = wish(thing, field);
  const value = wished?.value ?? thing.state[field];
  const send = (wanted, how) => command(thing, field, wanted, how);
  const common = { "aria-label": name, "aria-busy": Boolean(wished) };

  if (field === "lock.locked") {
    const order = (label, locked) => button(label, () => send(locked), { kind: "small", name: `${label} ${thing.name}` });
    return h("div.actions", order("Lock", true), order("Unlock", false));
  }
  if (type === "boolean") {
    return toggle(name, thing.state[field] === true, () => send(!value), Boolean(wished));
  }
  if (type === "string") {
    const choices = [...new Set([...words, value ?? ""])].map((word) => [word, plain(word || "unknown")]);
    return h("select", { ...common, value, onchange: ({ target }) => send(target.value) }, options(choices));
  }
  const read = ({ target }) => (range ? target.valueAsNumber : target.value);
  const moving = {
    oninput: (event) => hold(thing, field, read(event)),
    // A slider that is dragged back to where it began fires no change.
    [range ? "onpointerup" : "onblur"]: (event) => wish(thing, field) && send(read(event), { settle: true }),
    onchange: (event) => send(read(event), { settle: true }),
  };
  if (type === "color") return h("input", { ...common, ...moving, type, value: value ?? "#ffffff" });
  const [min, max, step] = range;
  const text = value === undefined ? "Unknown" : valueText(field, value);
  return h("div.slider",
    h("input", { ...common, ...moving, type: "range", min, max, step, value: value ?? min, "aria-valuetext": text }),
    h("span.muted", { "aria-hidden": true }, text));
}

export function doubtView(thing) {
  const outcome = doubt(thing);
  return h("div.doubt", { role: "status" }, outcome &&
    h(`p.${LOOKS[outcome.result].tone}`, h("strong", `${LOOKS[outcome.result].label}. `), outcomeText(outcome)));
}

function tone(thing) {
  if (!thing.enabled) return null;
  if (thing.status === "offline" || alarmsOf(thing).length) return "bad";
  return POWER_FIELDS.some((field) => thing.state[field] === true) ? "lit" : null;
}

/** A thing as its room lists it, with the controls that are used most. */
export function thingRow(thing) {
  const first = (fields) => controllable(thing) && fields.find((field) => thing.fields.includes(field));
  const main = first([...POWER_FIELDS, "lock.locked"]);
  const slider = (main !== "light.on" || thing.state[main] === true) && first(MAIN_SLIDERS);
  return h("li.row.thing", { key: thing.id },
    h("span.avatar", { class: tone(thing) }, icon(thingShape(thing))),
    h("div.row-text",
      h("a.row-title", { href: home.href("things", thing.id) }, thing.name),
      h("div.thing-state", status(thing.status), h("span.muted", summary(thing)))),
    main && control(thing, main, thing.name),
    slider && control(thing, slider, `${FIELDS[slider].label} of ${thing.name}`),
    doubtView(thing));
}
