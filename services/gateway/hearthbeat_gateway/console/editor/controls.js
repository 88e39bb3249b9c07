// The control for each value: the one that its field names in the schema, or else that of its type.
//
// A control has `draw(slot)`, or else `choices(slot)` to pick one or several from. `say` words a
// value for a sentence, and `follow` refits its field after another of the entry's has changed.

import { home } from "../core/home.js";
import { rootOf, walk } from "../core/language.js";
import { count } from "../core/words.js";
import { duration, durationText, flag, json, labelOf, lines, number, select, several, text, time, word } from "./controls/plain.js";
import { rows } from "./controls/rows.js";
import { exclusions, set } from "./controls/set.js";
import { orTemplate, templateBox } from "./controls/template.js";
import { action, named, operator, reading, suits, thingChoices, value } from "./controls/things.js";
import { Slot } from "./slot.js";

const nameIn = (part, what) => (id) => home[part].get(id)?.name ?? `a ${what} that is gone`;
const triggerIds = (draft) => walk(rootOf(draft)).filter(({ field }) => field.noun === "trigger").flatMap(({ entry }) => entry.id ?? []);

const NAMED = {
  thing: { choices: (slot) => thingChoices(suits(slot)), say: nameIn("things", "thing") },
  room: { choices: () => named(home.rooms.values()), say: nameIn("rooms", "room") },
  routine: { choices: () => named(home.routines.values()), say: nameIn("routines", "routine") },
  member: {
    choices: ({ editing }) => editing.members().map(({ userId, email }) => [userId, email]),
    say: (id, _, editing) => editing.members().find(({ userId }) => userId === id)?.email ?? "a member",
  },
  exclusions: { ...exclusions, say: nameIn("things", "thing") },
  set,
  reading,
  operator,
  value,
  action,
  trigger: { draw: (slot) => word(slot, [...new Set(triggerIds(slot.editing.draft))]) },
  time: { draw: time },
  duration: { draw: duration, say: durationText },
  fade: { draw: (slot) => number(slot, { min: 0 }), say: durationText },
  offset: {
    draw: (slot) => number(slot, { hint: "Negative for before." }),
    say: (minutes) => `${count(Math.abs(minutes), "minute")} ${minutes < 0 ? "before" : "after"}`,
  },
  lines: { draw: lines },
  // The rest of a web address may be a secret, so its sentence gives only the host.
  address: {
    draw: (slot) => lines(slot, { inputmode: "url", autocapitalize: "off", spellcheck: "false" }),
    say: (url) => /^\w+:\/\/(?:[^/?#]*@)?([^/?#]+)/.exec(url.template ?? url)?.[1] ?? "…",
  },
};

const eachValue = { draw: (slot) => rows(slot, draw) };
const TYPED = {
  enum: { choices: ({ shape }) => (shape.each ?? shape).enum.map((each) => [each, labelOf(shape, each)]) },
  boolean: { draw: flag },
  integer: { draw: number },
  number: { draw: number },
  string: { draw: (slot) => text(slot, slot.shape.pattern || slot.shape.example ? { autocapitalize: "off" } : {}) },
  json: { draw: json },
  list: eachValue,
  map: eachValue,
};

export const controlOf = (shape) => NAMED[shape.control] ?? TYPED[shape.each?.type === "enum" ? "enum" : shape.type];

function drawPlain(slot) {
  const { shape } = slot;
  if (shape.format === "template") return templateBox(slot, slot.value, (typed) => slot.set(typed || undefined), shape.hint);
  const control = controlOf(shape);
  if (control.draw) return control.draw(slot);
  if (shape.type === "map") return rows(slot, draw);
  return (shape.type === "list" ? several : select)(slot, control.choices(slot));
}

export const draw = (slot) => orTemplate(slot, () => drawPlain(slot));

/** Let an entry's fields refit themselves to the one that has changed. */
export function follow(place, changed) {
  for (const field of place.kind.fields) NAMED[field.control]?.follow?.(place, changed, field);
}

export const slotOf = (editing, place, field) => new Slot(editing, place, field, () => follow(place, field));
