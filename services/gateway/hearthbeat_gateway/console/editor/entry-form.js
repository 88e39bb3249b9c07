// The form of one trigger, condition or step, from its kind's fields.

import { h } from "../core/dom.js";
import { fieldOf } from "../core/language.js";
import { icon } from "../ui/icons.js";
import { draw, follow, slotOf } from "./controls.js";
import { blankValue } from "./moving.js";
import { choose, chosenIn, fieldsInUse, isSaid, memoryOf } from "./slot.js";

const MASKED = "What reads <secret:…> is kept hidden. Leave it as it is to keep the secret, or type over it.";

/** Carry a value over to another field. One thing becomes a list of one, and a list gives its first thing. */
function carried(from, to, value) {
  if (value === undefined || !to.control || from.control !== to.control || from.having !== to.having) return blankValue(to);
  return to.type === "list" ? [value].flat() : [value].flat()[0];
}

function eitherView(editing, place) {
  const { entry, kind } = place;
  const last = fieldOf(kind, chosenIn(place));
  const option = (field) => {
    const onclick = () => {
      if (field === last) return;
      choose(place, field.key, carried(last, field, entry[last.key]));
      follow(place, field);
      editing.form.clearErrors();
    };
    return h("button", { type: "button", "aria-pressed": field === last, onclick }, field.title);
  };
  return h("div.wide", h("div.either", kind.either.map((key) => option(fieldOf(kind, key)))));
}

/** An entry's form. Null for an entry that has only lists, which stand below its card. */
export function entryForm(editing, place) {
  const { entry, kind } = place;
  const memory = memoryOf(entry);
  const fields = fieldsInUse(place).filter(({ type }) => type !== "entries");
  const { true: rare = [], false: usual = [] } = Object.groupBy(fields, ({ advanced }) => Boolean(advanced));
  const controls = (some) => some.map((field) => draw(slotOf(editing, place, field)));
  memory.more ??= rare.some((field) => isSaid(entry, field));
  return (fields.length > 0 || kind.either.length > 0) && h("div.entry-form",
    h("div.fields", kind.either.length > 0 && eitherView(editing, place), controls(usual)),
    rare.length > 0 && h("button.disclosure", { type: "button", "aria-expanded": memory.more, onclick: () => (memory.more = !memory.more) }, icon("down"), "More options"),
    memory.more && rare.length > 0 && h("div.fields", controls(rare)),
    fields.some(({ key }) => JSON.stringify(entry[key])?.includes("<secret:")) && h("p.hint", MASKED));
}
