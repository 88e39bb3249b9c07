// What a step sets, and which things of a room it leaves unchanged.

import { h } from "../../core/dom.js";
import { FIELDS, VARIABLE, capabilityOf, describeField, inOrder, isSetting, setText, settingOf, takes } from "../../core/fields.js";
import { home } from "../../core/home.js";
import { idsIn, rootOf, walk } from "../../core/language.js";
import { plain } from "../../core/words.js";
import { options } from "../../ui/form.js";
import { memoryOf, refit, withControl } from "../slot.js";
import { group, input, number, select, several, time, word } from "./plain.js";
import { orTemplate } from "./template.js";
import { awaitsThing, thingChoices, thingsOf, thingsThat } from "./things.js";

const UNCHANGED = "Leave unchanged";
const WAYS = [[0, "To"], [1, "Up by"], [-1, "Down by"]];
const POWER_FIELDS = Object.keys(FIELDS).filter((field) => FIELDS[field].yes === "On");

const setOf = ({ entry, kind }) => entry[withControl(kind, "set")[0]?.key] ?? {};
const isForRoom = ({ kind }) => !withControl(kind, "thing").length;
const reachedBy = (set) => (thing) =>
  Object.keys(set).some((field) => (isSetting(field) ? thing.fields.includes(field) : thing.capabilities.includes(capabilityOf(field))));

function membersOf(place) {
  const [roomId] = idsIn(place, "room");
  return thingsThat((thing) => !roomId || thing.roomId === roomId);
}

/** Whether the saved routine already gives the thing this value. Such a value must not block another edit. */
const isInherited = ({ editing, key, value }, thing) =>
  value !== undefined && walk(rootOf(editing.base)).some((saved) => idsIn(saved, "thing").includes(thing.id) && setOf(saved)[key] === value);

function numberField(slot, { label, whole, limit, ...setting }, thing) {
  const { value, memory } = slot;
  if (typeof value === "number") memory.way = 0;
  const way = (memory.way ??= Math.sign(value?.by ?? 0));
  const amount = value?.by === undefined ? value : value.by * way;
  const write = (typed) => slot.set(Number.isFinite(typed) ? (memory.way ? { by: typed * memory.way } : typed) : undefined);
  const onchange = ({ target }) => {
    memory.way = Number(target.value);
    write(amount);
  };

  const [min, max] = [limit.min == null ? null : setting.min, limit.max == null ? null : setting.max];
  const span = [min !== null && `from ${min}`, max !== null && `${min === null ? "up " : ""}to ${max}`].filter(Boolean).join(" ");
  const outside = !way && (value < (min ?? value) || value > (max ?? value));
  const hint = span && h("span", { class: outside && "caution warn" }, `${thing.name} takes values ${span}.`);
  const anyStep = whole ? 1 : "any";
  let bounds = { min, max, step: limit.step && min !== null ? setting.step : anyStep };
  if (way) bounds = { min: 0, step: anyStep };
  else if (thing && isInherited(slot, thing)) bounds = { step: "any" };

  return h("div.amount",
    h("select", { "aria-label": `How to change the ${label.toLowerCase()}`, value: way, onchange }, options(WAYS)),
    number(slot, { placeholder: "As it is", ...bounds, hint, value: amount, oninput: ({ target }) => write(target.valueAsNumber) }));
}

/** `only` is the one thing that the step sets, whose own limits then hold. */
function setField(slot, setting, things, only) {
  const { key: field, value } = slot;
  const { type, yes, no, toggles, choices, limit } = setting;
  if (type === "boolean") return select(slot, [[true, yes], [false, no], ...(toggles ? [["toggle", "Toggle"]] : [])]);
  if (type === "number") return numberField(slot, only ? setting : { ...setting, limit: {} }, only);
  if (type === "time") return time(slot);
  if (only && limit.choices) {
    const own = (choice) => (choice.toLowerCase() === String(value).toLowerCase() ? value : choice);
    const listed = choices.map((choice) => [own(choice), field === VARIABLE ? choice : plain(choice)]);
    const other = value === undefined || listed.some(([choice]) => choice === value) ? [] : [[value, `${plain(String(value))} (it has no such choice)`]];
    return select(slot, [...listed, ...other]);
  }
  if (setting.free_text) return input(slot, { empty: "", placeholder: "Empty" });
  if (type === "text") return word(slot, [...new Set([...choices, ...things.flatMap((thing) => thing.limits?.[field]?.choices ?? [])])]);
  const picker = { type: "color", "aria-label": "Pick a colour", value: /^#\w{6}$/.exec(value)?.[0] ?? "#ffffff", oninput: ({ target }) => slot.set(target.value) };
  return h("div.with-picker", input(slot), h("input", picker));
}

/** A field for everything that the step's things can set, and for whatever it sets already. */
function setForm(slot) {
  const { place, value: set } = slot;
  if (awaitsThing(place)) return null;
  const things = isForRoom(place) ? membersOf(place) : thingsOf(place);
  const only = isForRoom(place) ? undefined : things[0];
  const settable = things.flatMap((thing) => thing.fields).filter((field) => only || !(isSetting(field) || field === VARIABLE));
  const offered = inOrder([...settable, ...Object.keys(set)]);

  function draw(field) {
    const setting = settingOf(only ?? (field in FIELDS ? undefined : things.find((thing) => thing.fields.includes(field))), field, set[field]);
    const title = setting.type === "number" && setting.unit ? `${setting.label} (${setting.unit})` : setting.label;
    const inner = slot.inner({ shape: { title, none: UNCHANGED, computable: true }, holder: set, key: field, path: `${slot.path}.${field}` });
    return orTemplate(inner, () => setField(inner, setting, things, only));
  }
  const grid = (some) => h("div.fields", some.map(draw));
  // A step is mostly about lights, and seldom about settings, so the rest starts folded unless it is in use.
  const hasLights = offered.some((field) => capabilityOf(field) === "light");
  const { true: main, false: others } = Object.groupBy(offered, (field) => (hasLights ? capabilityOf(field) === "light" : !isSetting(field)));
  if (!main || !others) return group(slot, grid(offered));
  const created = (details) => (details.open = others.some((field) => field in set));
  return group(slot, grid(main), h("details", { created }, h("summary", others.every(isSetting) ? "Device settings" : "Other kinds of thing"), grid(others)));
}

/** What `thing` can take of a `set` that was meant for another. "Off" stays off, whatever the kind. */
function carriedOver(set, thing) {
  const isPower = (field, value) => POWER_FIELDS.includes(field) && (field !== VARIABLE || typeof value === "boolean");
  const power = thing.fields.find((field) => POWER_FIELDS.includes(field));
  const moved = Object.entries(set).map(([field, value]) => [isPower(field, value) && !thing.fields.includes(field) ? power : field, value]);
  return Object.fromEntries(moved.filter(([field, value]) => thing.fields.includes(field) && takes(thing, field, value)));
}

function firstSet(thing) {
  const [main] = thing.fields;
  const { type, free_text: mayBeEmpty } = describeField(main, undefined, thing);
  if (main in FIELDS && type === "boolean") return { [main]: true };
  return mayBeEmpty && type === "text" && !thing.limits[main].choices ? { [main]: "" } : {};
}

export const set = {
  draw: setForm,
  say: (given, place) => setText(given, thingsOf(place)[0]),
  follow(place, changed, { key }) {
    const [thing] = thingsOf(place);
    if (changed.control !== "thing" || !thing) return;
    refit(place.entry, [key], ({ [key]: given }) => ({ [key]: Object.keys(given).length ? carriedOver(given, thing) : firstSet(thing) }));
  },
};

export const exclusions = {
  draw(slot) {
    const members = new Set(membersOf(slot.place));
    const reached = reachedBy(setOf(slot.place));
    const choices = thingChoices((thing) => slot.value?.includes(thing.id) || (members.has(thing) && reached(thing)));
    return (choices.length > 0 || slot.value?.length > 0) && several(slot, choices);
  },
  /** Drop the exclusions of things that the step no longer reaches, which the platform would refuse. */
  follow(place, changed, { key }) {
    if (!place.entry[key] || !["room", "set"].includes(changed.control)) return;
    const memory = memoryOf(place.entry, key);
    memory.moved ||= changed.control === "room";
    const members = new Set(membersOf(place));
    const stays = (thing) => (memory.moved ? members.has(thing) : true) && (!thing || reachedBy(setOf(place))(thing));
    refit(place.entry, [key], (given) => ({ [key]: given[key].filter((id) => stays(home.things.get(id))) }));
  },
};
