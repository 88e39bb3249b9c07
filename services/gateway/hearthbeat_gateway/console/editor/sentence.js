// An entry of the draft in one sentence, from its kind's `reads`.

import { fieldOf, isTemplate, placesIn } from "../core/language.js";
import { capitalised } from "../core/words.js";
import { controlOf } from "./controls.js";
import { labelOf } from "./controls/plain.js";
import { Unfinished, isSaid, pairsOf } from "./slot.js";

const PLACEHOLDER = /\{(\w+)\}/g;
const and = new Intl.ListFormat("en-GB");
const or = new Intl.ListFormat("en-GB", { type: "disjunction" });

/** Put the first letter in lower case. Names such as "Home Assistant" and "POST" keep their capitals. */
const lowered = (text) => text.replace(/^(\[?)([A-Z])(?![A-Z]|[a-z]* [A-Z])/, (_, bracket, first) => bracket + first.toLowerCase());

function entriesText(editing, place, field) {
  const inner = placesIn(place, field).map((each) => {
    const described = editing.described?.(each)?.replace(/\.$/, "").replace(/^(The|It|Either|Someone|Nobody) /, lowered);
    if (described) return described;
    const text = clause(editing, each);
    return each.kind.fields.some(({ type }) => type === "entries") ? `(${text})` : text;
  });
  return inner.join(place.field.noun === "condition" ? "; " : field.noun === "trigger" ? " or " : " and ");
}

function valueText(editing, place, shape, value) {
  if (isTemplate(value) && shape.computable && shape.control !== "address") return value.template;
  if (value instanceof Unfinished && shape.type !== "map") return "…";
  if (shape.type === "list") return (place.field.noun === "step" ? and : or).format(value.map((each) => valueText(editing, place, shape.each, each)));
  const { say } = controlOf(shape);
  if (say) return say(value, place, editing);
  if (shape.type === "map") return and.format(pairsOf(value).map(([name]) => name || "…"));
  if (shape.type === "enum") return lowered(labelOf(shape, value));
  return typeof value === "string" ? value : JSON.stringify(value);
}

/**
 * A field's words in the sentence, or null for none. A tick box has no words, and only decides whether its
 * part is shown.
 */
function fieldText(editing, place, field) {
  if (field.type === "entries") return entriesText(editing, place, field) || null;
  const value = place.entry[field.key] ?? field.default;
  if (field.type === "boolean") return "";
  return (value == null ? field.none && lowered(field.none) : valueText(editing, place, field, value)) || null;
}

/** The entry's clause, which is just its kind's title until the entry has all that its sentence needs. */
function clause(editing, place) {
  const { entry, kind } = place;
  let whole = true;
  const text = (key) => fieldText(editing, place, fieldOf(kind, key));
  const filled = (part) => part.replace(PLACEHOLDER, (_, key) => text(key) ?? (whole = false));
  const isThere = (part) => [...part.matchAll(PLACEHOLDER)].every(([, key]) => isSaid(entry, fieldOf(kind, key)) && text(key) !== null);
  const parts = (kind.reads ?? "").split(/(?=\[)|(?<=\])/).map((part) => lowered(part));
  const sentence = parts.map((part) => (part.startsWith("[") ? (isThere(part) ? filled(part.slice(1, -1)) : "") : filled(part))).join("");
  const chosen = !kind.either.length || kind.either.some((key) => key in entry && text(key) !== null);
  return whole && chosen && sentence ? sentence : lowered(kind.title);
}

/** Of a saved routine, `editing.described` gives the platform's own sentence for an entry inside this one. */
export const sentenceOf = (editing, place) =>
  (place.kind.name ? capitalised(clause(editing, place)) : `${place.kind.title} ${place.index + 1}`);
