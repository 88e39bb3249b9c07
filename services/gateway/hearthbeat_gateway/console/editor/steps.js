// The forms of steps, by kind. `tidy` gives a step as it is saved.

import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { FIELDS, STEP_KINDS, capabilityOf, describeField, plain } from "../core/words.js";
import { named, roomChoices, thingChoices, thingsThat } from "./fields.js";

const UNCHANGED = "Leave unchanged";

const having = (capability) => (thing) => thing.capabilities.includes(capability);
const membersOf = ({ roomId }) => thingsThat((thing) => !roomId || thing.roomId === roomId);
const reachedBy = (step) => (thing) => Object.keys(step.set).some((field) => having(capabilityOf(field))(thing));
const brews = (step) => step.set["coffee_machine.power"] === true;

function setField(fields, field) {
  const { label, type, yes, no, toggles, unit, range, words } = describeField(field);
  const optional = { required: false, placeholder: UNCHANGED };
  if (type === "boolean") {
    return fields.choose(field, label, [[true, yes], [false, no], ...(toggles ? [["toggle", "Toggle"]] : [])], { none: UNCHANGED });
  }
  if (type === "number") return fields.number(field, `${label} (${unit.trim()})`, { ...optional, step: range[2] < 1 ? "any" : 1 });
  if (type === "string") return fields.word(field, label, words, optional);
  const picked = ({ target }) => (fields.item[field] = target.value);
  const picker = h("input", { type: "color", "aria-label": "Pick a colour", value: /^#\w{6}$/.exec(fields.item[field])?.[0] ?? "#ffffff", oninput: picked });
  return h("div.with-picker", fields.text(field, label, optional), picker);
}

/** A field for everything that these things can set, and for whatever the step sets already. */
function setForm(fields, things) {
  const inner = fields.inner("set");
  const settable = new Set(things.flatMap((thing) => thing.fields));
  const offered = Object.keys(FIELDS).filter((field) => settable.has(field) || field in inner.item);
  const grid = (some) => h("div.fields", some.map((field) => setField(inner, field)));
  // A room's step is mostly about its lights, so the rest starts folded unless it is in use.
  const { true: lights, false: others } = Object.groupBy(offered, (field) => capabilityOf(field) === "light");
  if (!lights || !others) return fields.group("set", grid(offered));
  const created = (details) => (details.open = others.some((field) => field in inner.item));
  return fields.group("set", [grid(lights), h("details", { created }, h("summary", "Other kinds of thing"), grid(others))]);
}

function thingForm(fields, step) {
  const chosen = () => home.things.get(step.thingId);
  const startOver = () => {
    const [first] = chosen()?.fields ?? [];
    step.set = FIELDS[first]?.type === "boolean" ? { [first]: true } : {};
  };
  return [
    fields.choose("thingId", "Thing", thingChoices((thing) => thing.fields.length), { then: startOver }),
    step.thingId && [
      setForm(fields, chosen() ? [chosen()] : []),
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
  const reached = thingChoices((thing) => reachedBy(step)(thing) && (members.has(thing) || excluded(thing)));
  return [
    fields.choose("roomId", "Room", roomChoices(), { none: "The whole home", then: () => (step.excludeThingIds = []) }),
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
