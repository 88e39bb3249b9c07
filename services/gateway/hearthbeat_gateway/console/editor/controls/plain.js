// Controls for values that know nothing of the home. Each draws one slot, and writes straight to it.

import { h } from "../../core/dom.js";
import { parseExactly } from "../../core/json.js";
import { count, plain } from "../../core/words.js";
import { checkbox, options } from "../../ui/form.js";
import { searchBox } from "../../ui/parts.js";
import { Unfinished } from "../slot.js";

const GONE = "(no longer here)";
const MOST_CHIPS = 12;
const MOST_FOUND = 5;
const UNITS = [[86400, "day"], [3600, "hour"], [60, "minute"], [1, "second"]];

const unitOf = (seconds) => UNITS.find(([size]) => seconds > 0 && seconds % size === 0) ?? UNITS.at(-1);
export const durationText = (seconds) => count(seconds / unitOf(seconds)[0], unitOf(seconds)[1]);
export const labelOf = ({ labels }, word) => labels?.[word] ?? plain(word);

/** The props of a field that is typed in. Emptying it removes the key, unless `empty` gives a value for that. */
function typing(slot, { empty, ...props }) {
  const { none, example, hint, default: usual } = slot.shape;
  const oninput = ({ target }) => slot.set(target.value || empty);
  return { key: slot.key, value: slot.value, required: slot.required && empty === undefined, placeholder: none ?? example ?? usual, hint, oninput, ...props };
}

/** A line of its own, followed by any error within the slot that its content did not show. */
export const group = (slot, ...content) => h("div.wide", content, slot.form.error(slot.path));

export const input = (slot, { label = slot.shape.title, ...props } = {}) => slot.form.input(slot.path, label, typing(slot, props));

export function lines(slot, { label = slot.shape.title, ...given } = {}) {
  const { hint, ...props } = typing(slot, given);
  return h("div.wide", slot.form.field(slot.path, label, h("textarea", { rows: 1, ...props }), hint));
}

/** A text field. A text with line breaks gets a box of several lines, since an input would drop them. */
export const text = (slot, props) => ((slot.memory.lines ||= String(slot.value).includes("\n")) ? lines : input)(slot, props);

export function number(slot, props) {
  const oninput = ({ target }) => slot.set(target.value ? target.valueAsNumber : undefined);
  return input(slot, { type: "number", step: slot.shape.type === "integer" ? 1 : "any", oninput, ...props });
}

export function time(slot, props) {
  const value = slot.value?.replace(/^(\d\d:\d\d):00$/, "$1").replace(/^\d:/, "0$&");
  return input(slot, { type: "time", value, step: value?.length > 5 ? 1 : null, ...props });
}

/** A duration in seconds, typed in any unit. Changing the unit keeps the number, so 5 seconds become 5 minutes. */
export function duration(slot) {
  const { memory, shape } = slot;
  memory.unit ??= unitOf(slot.value ?? shape.default)[0];
  const inUnit = (seconds) => (seconds == null ? undefined : Number((seconds / memory.unit).toFixed(4)));
  const amount = inUnit(slot.value);
  const write = (typed) => slot.set(Number.isFinite(typed) ? Number((typed * memory.unit).toFixed(shape.type === "integer" ? 0 : 3)) : undefined);
  const onchange = ({ target }) => {
    memory.unit = Number(target.value);
    write(amount);
  };
  const units = UNITS.filter(([size]) => size <= (shape.maximum ?? size)).map(([size, name]) => [size, `${name}s`]).reverse();
  const placeholder = shape.none ?? inUnit(shape.default);
  return h("div.measure",
    number(slot, { value: amount, step: "any", placeholder, oninput: ({ target }) => write(target.valueAsNumber) }),
    h("select", { "aria-label": `Unit of ${shape.title.toLowerCase()}`, value: memory.unit, onchange }, options(units)));
}

/** Text with suggestions, for where there may be more words than are listed. */
export function word(slot, words = [], props = {}) {
  const list = `${slot.path}-words`;
  return [input(slot, { list, autocapitalize: "off", ...props }), h("datalist", { id: list }, options(words.map((each) => [each])))];
}

/** `choices` are `[value, label]`, of any type. `none` labels the choice of no value. */
export function select(slot, choices, { label = slot.shape.title, none = slot.shape.none, hint = slot.shape.hint } = {}) {
  const value = slot.value ?? slot.shape.default ?? "";
  const listed = value === "" || choices.some(([choice]) => choice === value);
  const optional = none || (!slot.required && slot.shape.default == null);
  const prompt = optional ? none ?? "None" : choices.length ? "Choose…" : "None in this home";
  const all = [...(optional || value === "" ? [["", prompt]] : []), ...choices, ...(listed ? [] : [[value, GONE]])];
  const onchange = ({ target }) => slot.set(target.value === "" ? undefined : all[target.selectedIndex][0]);
  return slot.form.select(slot.path, label, all, { key: slot.key, value, required: !optional, hint, onchange });
}

export function flag(slot) {
  const { title, hint, default: usual } = slot.shape;
  return group(slot, checkbox(title, { checked: slot.value ?? usual ?? false, onchange: ({ target }) => slot.set(target.checked) }, hint));
}

/**
 * Tick boxes for any number of the choices, kept in their order. A long list shows the ticked ones and a few
 * search results.
 */
export function several(slot, choices) {
  const { memory, shape } = slot;
  const chosen = slot.value ?? [];
  const gone = chosen.filter((value) => !choices.some(([choice]) => choice === value));
  const all = [...choices, ...gone.map((value) => [value, GONE])];
  const sought = (memory.sought ?? "").trim().toLowerCase();
  const found = all.filter(([, label]) => label.toLowerCase().includes(sought));
  const offered = new Set(all.length > MOST_CHIPS ? found.slice(0, MOST_FOUND) : all);
  const box = ([value, label]) => {
    const onchange = ({ target }) => {
      const ticked = all.map(([each]) => each).filter((each) => (each === value ? target.checked : slot.value?.includes(each)));
      slot.set(ticked.length || !shape.minItems ? ticked : undefined);
    };
    return checkbox(label, { key: value, checked: chosen.includes(value), onchange });
  };
  const search = { value: memory.sought, oninput: ({ target }) => (memory.sought = target.value), onkeydown: (event) => event.key === "Enter" && event.preventDefault() };
  return group(slot, h("fieldset",
    h("legend", shape.title),
    shape.hint && h("p.hint", shape.hint),
    all.length > MOST_CHIPS && searchBox(`Find among ${all.length}`, search),
    all.length ? h("div.chips", all.filter((choice) => offered.has(choice) || chosen.includes(choice[0])).map(box)) : h("p.muted", "None in this home."),
    found.length > offered.size && h("p.hint", "Search for the rest.")));
}

function parsed(typed) {
  try {
    return typed.trim() ? parseExactly(typed) : undefined;
  } catch {
    return new Unfinished(typed, 'Must be JSON, such as 21.5, true, [1, 2] or {"on": true}.');
  }
}

/** A field for any JSON value. The user chooses whether it is text, so that "5" and 5 stay apart. */
export function json(slot) {
  const { memory, shape, value } = slot;
  memory.asJson ??= value !== undefined && typeof value !== "string";
  if (memory.typed === undefined || memory.of !== value) {
    if (value instanceof Unfinished) memory.typed = value.typed;
    else memory.typed = (memory.asJson ? JSON.stringify(value, null, 2) : value) ?? "";
    memory.of = value;
  }
  const write = (typed) => {
    memory.typed = typed;
    slot.set((memory.of = memory.asJson ? parsed(typed) : typed || (slot.required ? "" : undefined)));
  };
  const onchange = ({ target }) => {
    memory.asJson = target.value === "json";
    write(memory.typed);
  };
  const code = memory.asJson && { class: "code", spellcheck: "false", autocapitalize: "off" };
  return h("div.measure.wide",
    lines(slot, { value: memory.typed, required: false, oninput: ({ target }) => write(target.value), ...code }),
    h("select", { "aria-label": `Type of ${shape.title.toLowerCase()}`, value: memory.asJson ? "json" : "text", onchange }, options([["text", "Text"], ["json", "JSON"]])));
}
