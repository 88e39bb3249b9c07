// A home's variables, and making one.

import { namedCreator } from "../core/api.js";
import { h } from "../core/dom.js";
import { isVariable } from "../core/fields.js";
import { byName, home } from "../core/home.js";
import { Form } from "../ui/form.js";
import { TYPES, choicesIn, limitFields, limitsFrom } from "../ui/own-things.js";
import { card, rows } from "../ui/parts.js";
import { thingRow } from "../ui/things.js";
import { settingsPage } from "./settings.js";

const TAKEN = "Another thing has this name, so a sentence or a routine file could not tell them apart.";
const LEAD = "The hub holds these. Routines can test and set them like any other thing, as a guest mode or a wake-up time.";

/** Each type has its own field, so that what was typed for one is not taken for another. */
function initialField(form, type) {
  const [name, label] = [`initial.${type}`, "Starts as"];
  if (type === "boolean") return form.select(name, label, [["", "Off"], ["on", "On"]]);
  if (type === "choice") return h("p.hint", "It starts as the first choice.");
  return form.input(name, label, { type, required: type !== "text", step: type === "number" ? "any" : null, initial: { number: 0, time: "07:00" }[type] ?? "" });
}

function initialFrom(type, values) {
  const typed = values[`initial.${type}`];
  return { boolean: Boolean(typed), number: Number(typed), choice: choicesIn(values.choices)[0] ?? "" }[type] ?? typed;
}

export function variablesScreen() {
  const create = namedCreator(`${home.path}/variables`);
  const form = new Form(async (values) => {
    const { name, type } = values;
    const made = await create({ name, type, initial: initialFrom(type, values), ...limitsFrom(type, values) }).catch((problem) => {
      if (problem.field === "initial") problem.field = type === "choice" ? "choices" : `initial.${type}`;
      throw problem;
    });
    // The hub's first report may have come already.
    if (!home.things.has(made.id)) home.keep("things", made);
  });

  function view() {
    const type = form.typed("type") ?? "boolean";
    const things = byName(home.things.values());
    return settingsPage("Variables",
      card({ title: "Variables", lead: LEAD }, rows(things.filter(isVariable).map(thingRow), "None yet.")),
      home.can("manage") && card({ title: "Add a variable" }, form.view({ submit: "Add variable" },
        h("div.fields", form.name("Name", things, TAKEN, { placeholder: "Guest mode" }), form.select("type", "Type", Object.entries(TYPES))),
        limitFields(form, type),
        initialField(form, type))));
  }
  return { view };
}
