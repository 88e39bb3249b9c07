// The forms of triggers and conditions, by kind. `blank` is what a new one starts as.

import { FIELDS, describeField, inOrder } from "../core/fields.js";
import { home } from "../core/home.js";
import { plain } from "../core/words.js";
import { roomChoices, thingChoices } from "./fields.js";

const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const EQUALITY = [["eq", "is"], ["ne", "is not"]];
const ORDER = [["lt", "is below"], ["le", "is at most"], ["gt", "is above"], ["ge", "is at least"]];

/** What a thing reports or is known to be able to, with the best known first. */
function readings(thing) {
  if (!thing) return [];
  return inOrder([...thing.readings, ...thing.fields, ...Object.keys(thing.state)]);
}

const held = (fields) =>
  fields.number("forSeconds", "For at least (seconds)", { required: false, min: 0, placeholder: "At once" });

function newTest(field, thing) {
  return { field, op: "eq", value: describeField(field, thing?.state[field], thing).type === "boolean" ? true : undefined };
}

/** A test that was meant for another thing. "Off" means the same of a light and of a plug. */
function carriedOver(test, thing) {
  const own = readings(thing);
  const alike = (field) => FIELDS[field]?.type === "boolean" && FIELDS[field].yes === FIELDS[test.field]?.yes;
  const field = own.includes(test.field) ? test.field : own.find(alike);
  return field ? { ...test, field } : newTest(own[0], thing);
}

function stateForm(fields, test) {
  const thing = home.things.get(test.thingId);
  const known = [...new Set([...readings(thing), ...(test.field ? [test.field] : [])])];
  const { type, yes, no, unit, choices } = describeField(test.field ?? "", thing?.state[test.field] ?? test.value, thing);
  const refit = () => fields.refit(["field", "op", "value"], (given) => carriedOver(given, home.things.get(test.thingId)));
  const startOver = () => Object.assign(test, newTest(test.field, thing));
  const value = {
    boolean: () => fields.choose("value", "Value", [[true, yes], [false, no]]),
    number: () => fields.number("value", unit ? `Value (${unit})` : "Value", { step: "any" }),
  }[type] ?? (() => fields.word("value", "Value", thing?.limits?.[test.field]?.choices ?? choices));

  return [
    fields.choose("thingId", "Thing", thingChoices((each) => readings(each).length), { then: refit }),
    test.thingId && [
      fields.choose("field", "Reading", known.map((field) => [field, describeField(field).label]), { then: startOver }),
      fields.choose("op", "Test", type === "number" ? [...EQUALITY, ...ORDER] : EQUALITY, { unsaid: "eq" }),
      value(),
      held(fields),
    ],
  ];
}

const state = { label: "A thing's state", shape: "sensor", blank: { op: "eq" }, form: stateForm };

const presence = {
  label: "Presence",
  shape: "person",
  blank: { source: "sensors", is: "occupied" },
  form: (fields) => [
    fields.choose("roomId", "Where", roomChoices(), { none: "The whole home" }),
    fields.choose("is", "Is", [["occupied", "Occupied"], ["vacant", "Vacant"]]),
    fields.choose("source", "Going by", [["sensors", "Occupancy sensors"], ["phone", "Phones (a hub cannot run this)"]], { unsaid: "sensors" }),
    held(fields),
  ],
};

export const TRIGGERS = {
  time: { label: "Time of day", shape: "clock", blank: { at: "07:00" }, form: (fields) => fields.time("at", "At") },
  sun: {
    label: "Sunrise or sunset",
    shape: "sun",
    blank: { event: "sunset", offsetMinutes: 0 },
    form: (fields) => [
      fields.choose("event", "At", [["sunrise", "Sunrise"], ["sunset", "Sunset"]]),
      fields.number("offsetMinutes", "Minutes after", { required: false, hint: "Negative for before." }),
    ],
  },
  button: {
    label: "A button",
    shape: "button",
    blank: {},
    form: (fields, trigger) => [
      fields.choose("thingId", "Button", thingChoices((thing) => thing.capabilities.includes("button")), {
        then: () => fields.refit(["action"], ({ action }) => {
          const { actions } = home.things.get(trigger.thingId);
          if (!action) return { action: actions[0] };
          return { action: !actions.length || actions.includes(action) ? action : undefined };
        }),
      }),
      fields.word("action", "Action", home.things.get(trigger.thingId)?.actions),
    ],
  },
  state,
  presence,
  phrase: { label: "A phrase", shape: "speech", blank: {}, form: (fields) => fields.text("text", "Someone says", { placeholder: "good night" }) },
};

export const CONDITIONS = {
  time: {
    label: "Between two times",
    shape: "clock",
    blank: { after: "18:00", before: "23:00" },
    form: (fields) => [fields.time("after", "From"), fields.time("before", "Until")],
  },
  days: {
    label: "Days of the week",
    shape: "calendar",
    blank: { days: DAYS.slice(0, 5) },
    form: (fields) => fields.several("days", "On", DAYS.map((day) => [day, plain(day)])),
  },
  sun: {
    label: "Day or night",
    shape: "sun",
    blank: { is: "down" },
    form: (fields) => fields.choose("is", "The sun is", [["up", "Up"], ["down", "Down"]]),
  },
  state,
  presence,
};
