// The forms of steps, by kind. `tidy` gives a step as it is saved.

import { FIELDS, capabilityOf, isSetting } from "../core/fields.js";
import { home } from "../core/home.js";
import { STEP_KINDS, plain } from "../core/words.js";
import { named, roomChoices, thingChoices, thingsThat } from "./fields.js";
import { UNCHANGED, fades, setForm } from "./set.js";

const having = (capability) => (thing) => thing.capabilities.includes(capability);
const membersOf = ({ roomId }) => thingsThat((thing) => !roomId || thing.roomId === roomId);
const reachedBy = (step) => (thing) => Object.keys(step.set).some((field) => (isSetting(field) ? thing.fields.includes(field) : having(capabilityOf(field))(thing)));
const withFade = ({ transitionSeconds, ...step }) => (fades(step.set) && transitionSeconds != null ? { ...step, transitionSeconds } : step);
const brews = (step) => step.set["coffee_machine.power"] === true;

const POWER_FIELDS = Object.keys(FIELDS).filter((field) => FIELDS[field].yes === "On");

/** What `thing` can take of a `set` that was meant for another. "Off" stays off, whatever the kind. */
function carriedOver(set, thing) {
  const power = thing.fields.find((field) => POWER_FIELDS.includes(field));
  const moved = Object.entries(set).map(([field, value]) => [POWER_FIELDS.includes(field) && !thing.fields.includes(field) ? power : field, value]);
  const fits = ([field, value]) =>
    thing.fields.includes(field) && (value !== "toggle" || (FIELDS[field]?.toggles ?? true)) && (thing.limits?.[field]?.choices?.includes(value) ?? true);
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
      withFade(brews(step) ? { ...step, waitForReady, ...(readyRoomIds?.length && { readyRoomIds }) } : step),
  },
  room: {
    shape: "home",
    blank: { set: {} },
    form: roomForm,
    // The list is always sent, since the platform refuses to drop exclusions without being told.
    tidy: (step) => withFade({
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
      fields.choose("mode", "Mode", FIELDS["security.mode"].choices.map((mode) => [mode, plain(mode)])),
    ],
  },
  routine: { shape: "routine", blank: {}, form: (fields) => fields.choose("routineId", "Routine", named(home.routines.values())) },
};

export const STEPS = Object.fromEntries(Object.entries(FORMS).map(([kind, form]) => [kind, { label: STEP_KINDS[kind], ...form }]));
