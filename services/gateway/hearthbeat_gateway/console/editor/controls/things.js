// Controls that choose among the home's things, and among what the chosen ones report.

import { FIELDS, VARIABLE, describeField, readingsOf, takes } from "../../core/fields.js";
import { byName, home } from "../../core/home.js";
import { idsIn, isTemplate } from "../../core/language.js";
import { plain } from "../../core/words.js";
import { refit, withControl } from "../slot.js";
import { labelOf, number, select, time, word } from "./plain.js";

export const named = (items) => byName(items).map(({ id, name }) => [id, name]);
export const thingsThat = (test) => [...home.things.values()].filter(test);
export const thingsOf = (place) => idsIn(place, "thing").map((id) => home.things.get(id)).filter(Boolean);
export const awaitsThing = (place) => withControl(place.kind, "thing").length > 0 && !idsIn(place, "thing").length;

export function thingChoices(test) {
  return byName(thingsThat(test)).map(({ id, name, roomId }) => {
    const room = home.rooms.get(roomId);
    return [id, room ? `${name} (${room.name})` : name];
  });
}

/** Whether a thing is one that this slot offers. */
export const suits = ({ shape, place }) => (thing) => {
  const having = shape.having ?? (withControl(place.kind, "reading").length ? "readings" : null);
  if (having === "readings") return readingsOf(thing).length > 0;
  if (having === "fields") return thing.fields.length > 0;
  return !having || thing.capabilities.includes(having) || thing.limits?.[VARIABLE]?.type === having;
};

/** The keys under which a kind holds the parts of a test. */
const testKeys = (kind) => withControl(kind, "reading", "operator", "value").map(({ key }) => key);
const keyOf = (kind, control) => withControl(kind, control)[0]?.key;

function sharedReadings(place) {
  const [first, ...others] = thingsOf(place).map(readingsOf);
  return first?.filter((field) => others.every((own) => own.includes(field))) ?? [];
}

/** How the reading that an entry tests is shown. */
export function tested(place) {
  const [thing] = thingsOf(place);
  const field = place.entry[keyOf(place.kind, "reading")] ?? "";
  return { ...describeField(field, thing?.state[field] ?? place.entry[keyOf(place.kind, "value")], thing), field, thing };
}

function newTest({ kind }, field, thing) {
  const { type, free_text: mayBeEmpty } = describeField(field ?? "", thing?.state[field], thing);
  const first = type === "boolean" ? true : type === "text" && mayBeEmpty && !thing?.limits?.[field]?.choices ? "" : undefined;
  return { [keyOf(kind, "reading")]: field, [keyOf(kind, "operator")]: "eq", [keyOf(kind, "value")]: first };
}

/** Adapt a test to a newly chosen thing. "Off" means the same for a light as for a plug. */
function carryTestOver(place) {
  const [[thing], own, key] = [thingsOf(place), sharedReadings(place), keyOf(place.kind, "reading")];
  if (!thing) return;
  refit(place.entry, testKeys(place.kind), (test) => {
    const was = describeField(test[key] ?? "", test[keyOf(place.kind, "value")]);
    const now = (field) => describeField(field, undefined, thing);
    const alike = (field) => field in FIELDS && now(field).type === "boolean" && was.type === "boolean" && now(field).yes === was.yes;
    const keeps = own.includes(test[key]) && (test[key] !== VARIABLE || takes(thing, VARIABLE, test[keyOf(place.kind, "value")]));
    const field = keeps ? test[key] : own.find(alike);
    return field ? { ...test, [key]: field } : newTest(place, own[0], thing);
  });
}

/**
 * Reset the test for a newly chosen reading. Templates stay: they may suit any reading, and are much work to
 * type again.
 */
function startTestOver(place, field) {
  const fresh = newTest(place, field, thingsOf(place)[0]);
  for (const key of testKeys(place.kind).filter((each) => !isTemplate(place.entry[each]))) {
    if (fresh[key] === undefined) delete place.entry[key];
    else place.entry[key] = fresh[key];
  }
}

export const reading = {
  draw(slot) {
    const [thing] = thingsOf(slot.place);
    const known = [...new Set([...sharedReadings(slot.place), ...(slot.value ? [slot.value] : [])])];
    return !awaitsThing(slot.place) && select(slot, known.map((field) => [field, describeField(field, undefined, thing).label]));
  },
  say: (_, place) => tested(place).label.toLowerCase(),
  follow(place, changed) {
    if (changed.control === "thing") carryTestOver(place);
    if (changed.control === "reading") startTestOver(place, place.entry[changed.key]);
  },
};

export const operator = {
  draw(slot) {
    const words = slot.shape.enum.filter((op) => tested(slot.place).type === "number" || ["eq", "ne", slot.value].includes(op));
    return !awaitsThing(slot.place) && select(slot, words.map((op) => [op, labelOf(slot.shape, op)]));
  },
};

export const value = {
  draw(slot) {
    if (awaitsThing(slot.place)) return null;
    const { type, yes, no, unit, choices, thing, field, free_text: mayBeEmpty } = tested(slot.place);
    const own = thing?.limits?.[field]?.choices;
    if (type === "boolean") return select(slot, [[true, yes], [false, no]]);
    if (type === "number") return number(slot, { label: unit ? `${slot.shape.title} (${unit})` : slot.shape.title });
    if (type === "time") return time(slot);
    if (field === VARIABLE && own) return select(slot, own.map((choice) => [choice, choice]));
    return word(slot, own ?? choices, { empty: mayBeEmpty && slot.required ? "" : undefined });
  },
  say(given, place) {
    const { yes, no, unit } = tested(place);
    if (typeof given === "boolean") return (given ? yes : no).toLowerCase();
    return typeof given === "number" ? `${given}${unit && unit !== "%" ? " " : ""}${unit}` : given || "empty";
  },
};

export const action = {
  draw: (slot) => word(slot, thingsOf(slot.place)[0]?.actions),
  say: (given) => plain(given).toLowerCase(),
  follow(place, changed, { key }) {
    const [thing] = thingsOf(place);
    if (changed.control !== "thing" || !thing) return;
    refit(place.entry, [key], ({ [key]: given }) => {
      if (!given) return { [key]: thing.actions[0] };
      return { [key]: !thing.actions.length || thing.actions.includes(given) ? given : undefined };
    });
  },
};
