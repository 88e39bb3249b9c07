// A thing's picture, its state in a few words, and its controls.

import { h } from "../core/dom.js";
import { FIELDS, VARIABLE, isVariable, settingOf, stateText, valueText } from "../core/fields.js";
import { home } from "../core/home.js";
import { capitalised, plain } from "../core/words.js";
import { command, doubt, hold, outcomeText, release, wish } from "./commands.js";
import { options } from "./form.js";
import { icon } from "./icons.js";
import { button, toggle } from "./parts.js";
import { slider } from "./slider.js";
import { LOOKS, status, worstOf } from "./status.js";

const controlsOf = (type) => Object.keys(FIELDS).filter((field) => FIELDS[field].prominence === "control" && FIELDS[field].type === type);
const MAIN_SWITCHES = controlsOf("boolean");
const MAIN_SLIDERS = controlsOf("number");

export function thingShape({ capabilities }) {
  const rank = (each) => ({ valve: 0, sensor: 3, setting: 4, siren: 2 })[each] ?? 1;
  const [shape = "sensor"] = capabilities.toSorted((one, other) => rank(one) - rank(other));
  return { setting: "settings", siren: "bell" }[shape] ?? shape;
}

export const controllable = (thing) => thing.enabled && home.can("control");

function summary(thing) {
  const { state, status, capabilities } = thing;
  // A place that has a name says more than "Away".
  if (thing.person && !["home", "away", undefined].includes(state["person.place"])) return `${stateText("person.home", state["person.home"] ?? false)} · ${state["person.place"]}`;
  const isWorthShowing = (field) =>
    field in state && FIELDS[field].prominence !== "none" &&
    !(FIELDS[field].prominence === "if_true" && !state[field]) &&
    state[FIELDS[field].level_of] !== false &&
    !(field === "coffee_machine.power" && "coffee_machine.status" in state);
  // A sensor's "No smoke · No gas" must not crowd out its "Leak".
  const raised = (field) => field.startsWith("sensor.") && state[field] === true;
  const fields = Object.keys(FIELDS).filter(isWorthShowing).sort((a, b) => raised(b) - raised(a));
  const parts = fields.slice(0, 3).map((field) => stateText(field, state[field], thing));
  const boltUnknown = capabilities.includes("lock") && !("lock.locked" in state) && Object.keys(state).length > 0;
  if (boltUnknown) parts.unshift("Not known to be locked");
  if (!parts.length) {
    if (capabilities.includes("button")) return "Button";
    if (!Object.keys(state).length) return "No reading yet";
    parts.push(stateText(...Object.entries(state)[0], thing));
  }
  const text = parts.join(" · ");
  return status === "offline" ? `Last known: ${text}` : text;
}

/** The control for one field that the thing can set. */
export function control(thing, field, name) {
  const { type, stops, choices: words, min, max, limit, unit, toggles, verbs, free_text: mayBeEmpty } = settingOf(thing, field, thing.state[field]);
  const wished = wish(thing, field);
  const value = wished?.value ?? thing.state[field];
  const send = (wanted, how) => command(thing, field, wanted, how);
  const common = { "aria-label": name, "aria-busy": Boolean(wished) };

  // These get two buttons. A switch for a siren that never reports would always show off, and so could only
  // turn it on.
  if (field === "lock.locked" || (type === "boolean" && !toggles && !(field in thing.state))) {
    const order = (wanted) => {
      const verb = capitalised((verbs ?? ["turn off", "turn on"])[Number(wanted)]);
      return button(verb, () => send(wanted), { kind: "small", name: `${verb} ${verbs ? thing.name : name}` });
    };
    return h("div.actions", order(true), order(false));
  }
  if (type === "boolean") {
    return toggle(name, thing.state[field] === true, () => send(!value), Boolean(wished));
  }
  // A variable's number is wanted exactly, which a slider makes hard.
  if (type === "time" || (type === "text" ? !words.length : type === "number" && (!stops || field === VARIABLE))) {
    const bounds = type === "number" && { min, max, step: limit.step ?? "any" };
    const given = (target) => (target.value || (mayBeEmpty && type === "text")) && target.reportValidity() && send(bounds ? target.valueAsNumber : target.value);
    // A time input fires `change` for each part that is typed, so it is sent only when the user has finished.
    const sending = type === "time"
      ? { step: value?.length > 5 ? 1 : null, onblur: ({ target }) => target.value !== value && given(target), onkeydown: ({ key, target }) => key === "Enter" && target.blur() }
      : { onchange: ({ target }) => given(target) };
    // Keyed by the value, so that a redraw leaves what is being typed, and a new report replaces it.
    const props = { ...common, ...bounds, ...sending, type, key: String(value), defaultValue: value ?? "", placeholder: value === "" ? "Empty" : "Unknown" };
    return [h("input", props), unit && h("span.muted", unit)];
  }
  // A scene or a script gets buttons, since it is run repeatedly and a select sends only a change.
  if (field === "setting.action") {
    const order = (word) => button(capitalised(plain(word)), () => send(word), { kind: "small", name: `${capitalised(plain(word))} ${thing.name}` });
    return h("div.actions", words.map(order));
  }
  if (type === "text") {
    const present = words.includes(value) ? [] : [[value ?? "", plain(String(value ?? "unknown")), true]];
    const choices = [...words.map((word) => [word, valueText(field, word, thing)]), ...present];
    return h("select", { ...common, value, onchange: ({ target }) => send(target.value) }, options(choices));
  }
  const move = (wanted) => hold(thing, field, wanted);
  const choose = (wanted) => wish(thing, field)?.held && send(wanted, { settle: true });
  const abandon = () => release(thing, field);
  if (type === "color") {
    const picking = { oninput: ({ target }) => move(target.value), onchange: ({ target }) => send(target.value, { settle: true }), onblur: abandon };
    return h("input", { ...common, ...picking, type, value: value ?? "#ffffff" });
  }
  return slider({ range: stops, value, text: value === undefined ? "Unknown" : valueText(field, value, thing), move, choose, abandon }, common);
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
  return [...MAIN_SWITCHES, VARIABLE, "person.home"].some((field) => field !== "lock.locked" && thing.state[field] === true) ? "lit" : null;
}

/** A thing as its room lists it, with the controls that are used most. */
export function thingRow(thing) {
  const first = (fields) => controllable(thing) && fields.find((field) => thing.fields.includes(field));
  const main = first(MAIN_SWITCHES);
  const level = first(MAIN_SLIDERS.filter((field) => !main || FIELDS[field].level_of !== main || thing.state[main] === true));
  return h("li.row.thing", { key: thing.id },
    h("span.avatar", { class: tone(thing) }, icon(thingShape(thing))),
    h("div.row-text",
      h("a.row-title", { href: home.href("things", thing.id) }, thing.name),
      h("div.thing-state", status(thing.status), h("span.muted", summary(thing)))),
    main && control(thing, main, thing.name),
    isVariable(thing) && controllable(thing) && h("div.variable", control(thing, VARIABLE, thing.name)),
    level && control(thing, level, `${FIELDS[level].label} of ${thing.name}`),
    doubtView(thing));
}
