// The forms of steps, by kind. `tidy` gives a step as it is saved.

import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { FIELDS, STEP_KINDS, capabilityOf, plain, settingOf } from "../core/words.js";
import { named, roomChoices, thingChoices, thingsThat } from "./fields.js";

const UNCHANGED = "Leave unchanged";

const having = (capability) => (thing) => thing.capabilities.includes(capability);
const membersOf = ({ roomId }) => thingsThat((thing) => !roomId || thing.roomId === roomId);
const reachedBy = (step) => (thing) => Object.keys(step.set).some((field) => having(capabilityOf(field))(thing));
const brews = (step) => step.set["coffee_machine.power"] === true;

const POWER_FIELDS = Object.keys(FIELDS).filter((field) => FIELDS[field].yes === "On");

/**
 * `thing` is the one thing that the step sets, whose own limits then hold. `saved` are the routine's
 * saved steps: a value that they give it already must not stand in the way of another edit.
 */
function setField(fields, field, thing, saved) {
  const value = fields.item[field];
  const { label, type, yes, no, toggles, unit, range, words, limit } = settingOf(thing, field);
  const optional = { required: false, placeholder: UNCHANGED };
  if (type === "boolean") {
    return fields.choose(field, label, [[true, yes], [false, no], ...(toggles ? [["toggle", "Toggle"]] : [])], { none: UNCHANGED });
  }
  if (type === "number") {
    const [min, max] = [limit.min == null ? null : range[0], limit.max == null ? null : range[1]];
    const span = [min !== null && `from ${min}`, max !== null && `${min === null ? "up " : ""}to ${max}`].filter(Boolean).join(" ");
    const outside = value < (min ?? value) || value > (max ?? value);
    const hint = span && h("span", { class: outside && "caution warn" }, `${thing.name} takes values ${span}.`);
    const step = limit.step && min !== null ? range[2] : FIELDS[field].range[2] < 1 ? "any" : 1;
    const inherited = value !== undefined && saved.some((each) => each.thingId === thing.id && each.set?.[field] === value);
    return fields.number(field, `${label} (${unit.trim()})`, { ...optional, hint, ...(inherited ? { step: "any" } : { min, max, step }) });
  }
  if (limit.choices) {
    const other = value === undefined || words.includes(value) ? [] : [[value, `${plain(value)} (it has no such mode)`]];
    return fields.choose(field, label, [...words.map((word) => [word, plain(word)]), ...other], { none: UNCHANGED });
  }
  if (type === "string") return fields.word(field, label, words, optional);
  const picked = ({ target }) => (fields.item[field] = target.value);
  const picker = h("input", { type: "color", "aria-label": "Pick a colour", value: /^#\w{6}$/.exec(fields.item[field])?.[0] ?? "#ffffff", oninput: picked });
  return h("div.with-picker", fields.text(field, label, optional), picker);
}

/** A field for everything that these things can set, and for whatever the step sets already. */
function setForm(fields, things, only, saved = []) {
  const inner = fields.inner("set");
  const settable = new Set(things.flatMap((thing) => thing.fields));
  const offered = Object.keys(FIELDS).filter((field) => settable.has(field) || field in inner.item);
  const grid = (some) => h("div.fields", some.map((field) => setField(inner, field, only, only ? saved : [])));
  // A room's step is mostly about its lights, so the rest starts folded unless it is in use.
  const { true: lights, false: others } = Object.groupBy(offered, (field) => capabilityOf(field) === "light");
  if (!lights || !others) return fields.group("set", grid(offered));
  const created = (details) => (details.open = others.some((field) => field in inner.item));
  return fields.group("set", [grid(lights), h("details", { created }, h("summary", "Other kinds of thing"), grid(others))]);
}

/** What `thing` can take of a `set` that was meant for another. "Off" stays off, whatever the kind. */
function carriedOver(set, thing) {
  const power = thing.fields.find((field) => POWER_FIELDS.includes(field));
  const moved = Object.entries(set).map(([field, value]) => [POWER_FIELDS.includes(field) && !thing.fields.includes(field) ? power : field, value]);
  const fits = ([field, value]) =>
    thing.fields.includes(field) && (value !== "toggle" || FIELDS[field].toggles) && (thing.limits?.[field]?.choices?.includes(value) ?? true);
  return Object.fromEntries(moved.filter(fits));
}

function thingForm(fields, step, saved) {
  const chosen = () => home.things.get(step.thingId);
  const refit = () => fields.refit(["set"], ({ set }) => {
    if (Object.keys(set).length) return { set: carriedOver(set, chosen()) };
    const [main] = chosen().fields;
    return { set: FIELDS[main]?.type === "boolean" ? { [main]: true } : {} };
  });
  return [
    fields.choose("thingId", "Thing", thingChoices((thing) => thing.fields.length), { then: refit }),
    step.thingId && [
      setForm(fields, chosen() ? [chosen()] : [], chosen(), saved),
      fields.flag("waitForResult", "Go on only once it is confirmed"),
      brews(step) && [
        fields.flag("waitForReady", "Wait until it is ready and announced"),
        fields.several("readyRoomIds", "Announce in", roomChoices(), "With none ticked, the machine's own room."),
      ],
    ],
  ];
}

function roomForm(fields, step) {
  const members = new Set(membersOf(step));
  const excluded = (thing) => step.excludeThingIds?.includes(thing.id);
  const keepMembers = () => fields.refit(["excludeThingIds"], ({ excludeThingIds = [] }) =>
    ({ excludeThingIds: membersOf(step).map(({ id }) => id).filter((id) => excludeThingIds.includes(id)) }));
  const reached = thingChoices((thing) => reachedBy(step)(thing) && (members.has(thing) || excluded(thing)));
  return [
    fields.choose("roomId", "Room", roomChoices(), { none: "The whole home", then: keepMembers }),
    setForm(fields, [...members]),
    reached.length > 0 && fields.several("excludeThingIds", UNCHANGED, reached, "The step skips the things that you tick."),
  ];
}

function musicForm(fields, step) {
  return [
    fields.choose("thingId", "Speaker", thingChoices(having("speaker")), { none: "Those in a room", then: () => delete step.roomId }),
    !step.thingId && fields.choose("roomId", "Room", roomChoices()),
    fields.choose("action", "Action", [["play", "Play"], ["pause", "Pause"]]),
    step.action === "play" && fields.text("media", "What to play", { required: false, placeholder: "Whatever was playing" }),
    fields.number("volume", "Volume (%)", { required: false, placeholder: UNCHANGED }),
  ];
}

const FORMS = {
  thing: {
    shape: "light",
    blank: { set: {} },
    form: thingForm,
    tidy: ({ waitForReady, readyRoomIds, ...step }) =>
      (brews(step) ? { ...step, waitForReady, ...(readyRoomIds?.length && { readyRoomIds }) } : step),
  },
  room: {
    shape: "home",
    blank: { set: {} },
    form: roomForm,
    // The list is always sent, since the platform refuses to drop exclusions without being told.
    tidy: (step) => ({
      ...step,
      excludeThingIds: (step.excludeThingIds ?? []).filter((id) => home.things.has(id) && reachedBy(step)(home.things.get(id))),
    }),
  },
  wait: { shape: "clock", blank: { seconds: 60 }, form: (fields) => fields.number("seconds", "Seconds") },
  notify: { shape: "bell", blank: {}, form: (fields) => fields.group("text", fields.text("text", "Message")) },
  say: {
    shape: "speech",
    blank: { roomIds: [] },
    form: (fields) => [fields.group("text", fields.text("text", "Words")), fields.several("roomIds", "In", roomChoices())],
  },
  music: {
    shape: "speaker",
    blank: { action: "play" },
    form: musicForm,
    tidy: ({ media, ...step }) => (step.action === "play" ? { ...step, media } : step),
  },
  security: {
    shape: "security",
    blank: { mode: "away" },
    form: (fields) => [
      fields.choose("thingId", "Alarm", thingChoices(having("security"))),
      fields.choose("mode", "Mode", FIELDS["security.mode"].words.map((mode) => [mode, plain(mode)])),
    ],
  },
  routine: { shape: "routine", blank: {}, form: (fields) => fields.choose("routineId", "Routine", named(home.routines.values())) },
};

export const STEPS = Object.fromEntries(Object.entries(FORMS).map(([kind, form]) => [kind, { label: STEP_KINDS[kind], ...form }]));
