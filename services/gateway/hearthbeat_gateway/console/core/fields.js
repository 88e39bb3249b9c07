// Fields as the console shows them. The gateway makes field-table.js from the model's table.

import { ROWS } from "./field-table.js";
import { capitalised, plain, spaced } from "./words.js";

// On a slider with more stops than this, a user cannot hit the one that they want.
const MOST_STOPS = 500;

export const VARIABLE = "variable.value";
const PLACE = "person.place";

export const isVariable = (thing) => thing.fields.includes(VARIABLE);
export const isOwn = (thing) => isVariable(thing) || Boolean(thing.person);
export const capabilityOf = (field) => field.split(".")[0];
export const isSetting = (field) => capabilityOf(field) === "setting";

function shown(row) {
  const [no, yes] = row.states.map(capitalised);
  return { ...row, label: capitalised(row.label), yes, no };
}

export const FIELDS = Object.fromEntries(ROWS.map((row) => [row.name, shown(row)]));

/** Sort `fields` in the order of the field table. Fields that it lacks come last. */
export const inOrder = (fields) => [...new Set([...Object.keys(FIELDS).filter((field) => fields.includes(field)), ...fields])];

export const fades = (set) => Object.keys(set).some((field) => FIELDS[field]?.fades);

/** The fields that a thing reports or is known to be able to report, in the field table's order. */
export const readingsOf = (thing) => inOrder([...thing.readings, ...thing.fields, ...Object.keys(thing.state), ...(thing.person ? ["person.home", PLACE] : [])]);

/** A variable, or a field with no row, takes its type from what its thing says of it, or from a value that it has had. */
export function describeField(field, sample, thing) {
  const limit = thing?.limits?.[field] ?? {};
  const seen = sample?.by === undefined ? { boolean: "boolean", number: "number", string: "text" }[typeof sample] : "number";
  const row = FIELDS[field];
  if (field === VARIABLE) {
    const type = limit.type ?? seen ?? "text";
    return { ...row, type, unit: limit.unit ?? "", toggles: type === "boolean" };
  }
  if (row) return row.varies && seen ? { ...row, type: seen } : row;
  return shown({
    label: spaced(field.slice(field.indexOf(".") + 1)),
    type: limit.type ?? (limit.choices ? "text" : seen ?? "text"),
    unit: limit.unit ?? "",
    states: isSetting(field) ? ["off", "on"] : ["no", "yes"],
    choices: [],
    phrase: "",
  });
}

/** A field as this thing can be set. `stops` are those of its slider, if it can have one. */
export function settingOf(thing, field, sample) {
  const row = describeField(field, sample, thing);
  const limit = thing?.limits?.[field] ?? {};
  const setting = { ...row, limit, choices: limit.choices ?? row.choices };
  if (row.type !== "number") return setting;
  const [least, most, usual = 1] = row.usual ?? [];
  let [min, max, step] = [limit.min ?? least, limit.max ?? most, limit.step ?? usual];
  if (row.whole) {
    [min, max] = [Math.max(Math.ceil(min), row.range[0]), Math.min(Math.floor(max), row.range[1])];
    step = Number.isInteger(step) ? step : 1;
  }
  return { ...setting, min, max, step, stops: (row.usual || (max - min) / step <= MOST_STOPS) && [min, max, step] };
}

/** Whether a value that was meant for another thing suits this one. A template may give anything. */
export function takes(thing, field, value) {
  const { type, toggles = true } = describeField(field, value, thing);
  if (value?.template !== undefined) return true;
  if (value === "toggle") return toggles;
  if (type === "time") return /^\d?\d:\d\d/.test(value);
  const fits = field !== VARIABLE || describeField(field, value).type === type;
  return fits && value !== undefined && (thing.limits?.[field]?.choices?.includes(value) ?? true);
}

const quantity = (number, unit) => `${Number(number.toFixed(2))}${unit && unit !== "%" ? " " : ""}${unit}`;

export function valueText(field, value, thing) {
  const { yes, no, unit, phrase } = describeField(field, value, thing);
  if (typeof value === "boolean") return value ? yes : no;
  // A variable's value and a place's name are the user's own words, so they are shown unchanged.
  if (typeof value !== "number") return [VARIABLE, PLACE].includes(field) ? value || "Empty" : plain(value);
  return quantity(value, unit) + (phrase.startsWith("{}") ? phrase.slice(2) : "");
}

/** A value with its field's label, unless it is clear without: "Humidity 45%", but "21 °C". */
export function stateText(field, value, thing) {
  const { label, phrase } = describeField(field, value, thing);
  const text = valueText(field, value, thing);
  if (phrase.startsWith("{}") || (typeof value === "boolean" && field in FIELDS)) return text;
  return phrase ? capitalised(phrase).replace("{}", () => text) : `${label} ${text}`;
}

/** A `set` as a phrase: "on, brightness 80%". */
export function setText(set, thing) {
  const parts = Object.entries(set).map(([field, value]) => {
    const { type, label, unit } = describeField(field, value, thing);
    if (value.template !== undefined) return field === VARIABLE ? value.template : `${label.toLowerCase()} ${value.template}`;
    if (value.by) return `${label.toLowerCase()} ${value.by > 0 ? "up" : "down"} by ${quantity(Math.abs(value.by), unit)}`;
    const text = valueText(field, value, thing);
    if (field === VARIABLE && type !== "boolean") return text;
    return type === "boolean" && field in FIELDS ? text.toLowerCase() : `${label.toLowerCase()} ${text}`;
  });
  return parts.join(", ");
}
