// The part of a step's form that says what to set, and how fast.

import { h } from "../core/dom.js";
import { FIELDS, capabilityOf, inOrder, isSetting, settingOf } from "../core/fields.js";
import { plain } from "../core/words.js";
import { options } from "../ui/form.js";

export const UNCHANGED = "Leave unchanged";
const OPTIONAL = { required: false, placeholder: UNCHANGED };
const WAYS = [[0, "To"], [1, "Up by"], [-1, "Down by"]];

/** For each `set`, the way that was chosen for each number, which an empty field cannot hold. */
const chosenWays = new WeakMap();

export const fades = (set) => Object.keys(set).some((field) => FIELDS[field]?.fades);

/** `saved` are the routine's saved steps: a value that they give already must not block another edit. */
function numberField(fields, field, { label, unit, whole, limit, ...setting }, thing, saved) {
  const set = fields.item;
  const value = set[field];
  if (!chosenWays.has(set)) chosenWays.set(set, {});
  const ways = chosenWays.get(set);
  if (typeof value === "number") ways[field] = 0;
  const way = (ways[field] ??= Math.sign(value?.by ?? 0));
  const amount = value?.by === undefined ? value : value.by * way;
  const write = (number) => {
    if (Number.isFinite(number)) set[field] = ways[field] ? { by: number * ways[field] } : number;
    else delete set[field];
  };
  const onchange = ({ target }) => {
    ways[field] = Number(target.value);
    write(amount);
  };

  const [min, max] = [limit.min == null ? null : setting.min, limit.max == null ? null : setting.max];
  const span = [min !== null && `from ${min}`, max !== null && `${min === null ? "up " : ""}to ${max}`].filter(Boolean).join(" ");
  const outside = !way && (value < (min ?? value) || value > (max ?? value));
  const hint = span && h("span", { class: outside && "caution warn" }, `${thing.name} takes values ${span}.`);
  const anyStep = whole ? 1 : "any";
  const inherited = value !== undefined && saved.some((each) => each.thingId === thing.id && each.set?.[field] === value);
  let bounds = { min, max, step: limit.step && min !== null ? setting.step : anyStep };
  if (way) bounds = { min: 0, step: anyStep };
  else if (inherited) bounds = { step: "any" };

  const props = { required: false, placeholder: "As it is", ...bounds, hint, value: amount, oninput: ({ target }) => write(target.valueAsNumber) };
  return h("div.amount", { key: field },
    h("select", { "aria-label": `How to change the ${label.toLowerCase()}`, value: way, onchange }, options(WAYS)),
    fields.number(field, unit ? `${label} (${unit})` : label, props));
}

/** `only` is the one thing that the step sets, whose own limits then hold. */
function setField(fields, field, things, only, saved) {
  const value = fields.item[field];
  const setting = settingOf(only ?? (field in FIELDS ? undefined : things.find((thing) => thing.fields.includes(field))), field, value);
  const { label, type, yes, no, toggles, choices, limit } = setting;
  if (type === "boolean") {
    return fields.choose(field, label, [[true, yes], [false, no], ...(toggles ? [["toggle", "Toggle"]] : [])], { none: UNCHANGED });
  }
  if (type === "number") return numberField(fields, field, only ? setting : { ...setting, limit: {} }, only, saved);
  if (only && limit.choices) {
    const own = (choice) => (choice.toLowerCase() === String(value).toLowerCase() ? value : choice);
    const listed = choices.map((choice) => [own(choice), plain(choice)]);
    const other = value === undefined || listed.some(([choice]) => choice === value) ? [] : [[value, `${plain(String(value))} (it has no such choice)`]];
    return fields.choose(field, label, [...listed, ...other], { none: UNCHANGED });
  }
  if (type === "text") {
    return fields.word(field, label, [...new Set([...choices, ...things.flatMap((thing) => thing.limits?.[field]?.choices ?? [])])], OPTIONAL);
  }
  const picked = ({ target }) => (fields.item[field] = target.value);
  const picker = h("input", { type: "color", "aria-label": "Pick a colour", value: /^#\w{6}$/.exec(value)?.[0] ?? "#ffffff", oninput: picked });
  return h("div.with-picker", fields.text(field, label, OPTIONAL), picker);
}

/** A field for everything that these things can set, and for whatever the step sets already. */
export function setForm(fields, things, only, saved = []) {
  const inner = fields.inner("set");
  const settable = things.flatMap((thing) => thing.fields).filter((field) => only || !isSetting(field));
  const offered = inOrder([...settable, ...Object.keys(inner.item)]);
  const grid = (some) => h("div.fields", some.map((field) => setField(inner, field, things, only, saved)));
  // A step is mostly about lights, and seldom about settings, so the rest starts folded unless it is in use.
  const hasLights = offered.some((field) => capabilityOf(field) === "light");
  const { true: main, false: others } = Object.groupBy(offered, (field) => (hasLights ? capabilityOf(field) === "light" : !isSetting(field)));
  const created = (details) => (details.open = others.some((field) => field in inner.item));
  const summary = others?.every(isSetting) ? "Device settings" : "Other kinds of thing";
  const fade = { required: false, min: 0, step: "any", placeholder: "The lamp's own" };
  return [
    fields.group("set", main && others ? [grid(main), h("details", { created }, h("summary", summary), grid(others))] : grid(offered)),
    fades(inner.item) && fields.number("transitionSeconds", "Fade (seconds)", fade),
  ];
}
