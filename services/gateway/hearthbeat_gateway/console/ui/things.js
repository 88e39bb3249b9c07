// A thing's picture, its state in a few words, and its controls.

import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { FIELDS, plain, settingOf, valueText } from "../core/words.js";
import { command, doubt, hold, outcomeText, release, wish } from "./commands.js";
import { options } from "./form.js";
import { icon } from "./icons.js";
import { button, toggle } from "./parts.js";
import { slider } from "./slider.js";
import { LOOKS, status, worstOf } from "./status.js";

const POWER_FIELDS = ["light.on", "switch.on", "fan.on", "coffee_machine.power"];
const MAIN_SLIDERS = ["light.brightness", "cover.position", "thermostat.target"];
const MINOR_FIELDS = new Set(["light.colorTemp", "light.color", "sensor.battery", "speaker.volume"]);
const SAID_ONLY_IF_TRUE = new Set(["lock.jammed", "sensor.batteryLow"]);

export const thingShape = ({ capabilities }) => capabilities.find((each) => each !== "sensor") ?? "sensor";
export const controllable = (thing) => thing.enabled && home.can("control");

function summary({ state, status, capabilities }) {
  const telling = (field) =>
    field in state && !MINOR_FIELDS.has(field) &&
    !(SAID_ONLY_IF_TRUE.has(field) && !state[field]) &&
    !(field === "light.brightness" && state["light.on"] === false) &&
    !(field === "coffee_machine.power" && "coffee_machine.status" in state);
  // A sensor's "No smoke · No gas" must not crowd out its "Leak".
  const raised = (field) => field.startsWith("sensor.") && state[field] === true;
  const fields = Object.keys(FIELDS).filter(telling).sort((a, b) => raised(b) - raised(a));
  const parts = fields.slice(0, 3).map((field) => valueText(field, state[field]));
  const boltUnknown = capabilities.includes("lock") && !("lock.locked" in state) && Object.keys(state).length > 0;
  if (boltUnknown) parts.unshift("Not known to be locked");
  if (!parts.length) {
    if (capabilities.includes("button")) return "Button";
    return Object.keys(state).length ? plain(capabilities[0] ?? "sensor") : "No reading yet";
  }
  const text = parts.join(" · ");
  return status === "offline" ? `Last known: ${text}` : text;
}

/** The control for one field that the thing can set. */
export function control(thing, field, name) {
  const { type, range, words } = settingOf(thing, field);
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
    const present = words.includes(value) ? [] : [[value ?? "", plain(value ?? "unknown"), true]];
    const choices = [...words.map((word) => [word, plain(word)]), ...present];
    return h("select", { ...common, value, onchange: ({ target }) => send(target.value) }, options(choices));
  }
  const move = (wanted) => hold(thing, field, wanted);
  const choose = (wanted) => wish(thing, field)?.held && send(wanted, { settle: true });
  const abandon = () => release(thing, field);
  if (type === "color") {
    const picking = { oninput: ({ target }) => move(target.value), onchange: ({ target }) => send(target.value, { settle: true }), onblur: abandon };
    return h("input", { ...common, ...picking, type, value: value ?? "#ffffff" });
  }
  return slider({ range, value, text: value === undefined ? "Unknown" : valueText(field, value), move, choose, abandon }, common);
}

export function doubtView(thing) {
  const outcome = doubt(thing);
  return h("div.doubt", { role: "status" }, outcome &&
    h(`p.${LOOKS[outcome.result].tone}`, h("strong", `${LOOKS[outcome.result].label}. `), outcomeText(outcome)));
}

function tone(thing) {
  if (!thing.enabled) return null;
  if (thing.status === "offline") return "bad";
  if (worstOf(thing)) return worstOf(thing).tone;
  return POWER_FIELDS.some((field) => thing.state[field] === true) ? "lit" : null;
}

/** A thing as its room lists it, with the controls that are used most. */
export function thingRow(thing) {
  const first = (fields) => controllable(thing) && fields.find((field) => thing.fields.includes(field));
  const main = first([...POWER_FIELDS, "lock.locked"]);
  const level = (main !== "light.on" || thing.state[main] === true) && first(MAIN_SLIDERS);
  return h("li.row.thing", { key: thing.id },
    h("span.avatar", { class: tone(thing) }, icon(thingShape(thing))),
    h("div.row-text",
      h("a.row-title", { href: home.href("things", thing.id) }, thing.name),
      h("div.thing-state", status(thing.status), h("span.muted", summary(thing)))),
    main && control(thing, main, thing.name),
    level && control(thing, level, `${FIELDS[level].label} of ${thing.name}`),
    doubtView(thing));
}
