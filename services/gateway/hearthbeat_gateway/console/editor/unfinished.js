// The omissions that forms make easy, in the forms' own words. The browser finds them only in
// fields that are drawn, and a folded card's are not.

import { isTemplate, pathTo, walk } from "../core/language.js";
import { controlOf } from "./controls.js";
import { Unfinished, fieldsInUse } from "./slot.js";

const sizeOf = (value) => Object.keys(value ?? {}).length;

function tooFew(shape) {
  const least = shape.minItems ?? shape.minProperties;
  if (shape.type === "entries") return `Add at least ${least === 1 ? `one ${shape.noun}` : least}.`;
  if (shape.control === "set") return "Choose at least one change.";
  return controlOf(shape).choices ? "Tick at least one." : "Add at least one.";
}

function* faultsIn(shape, value, path, required) {
  if (value instanceof Unfinished) yield { field: path, detail: value.why };
  else if (shape.computable && isTemplate(value)) {
    if (!value.template.trim()) yield { field: path, detail: "Write the template." };
  } else if (["entries", "list", "map"].includes(shape.type)) {
    if ((required || value) && sizeOf(value) < (shape.minItems ?? shape.minProperties)) yield { field: path, detail: tooFew(shape) };
    for (const [key, each] of shape.each ? Object.entries(value ?? {}) : []) {
      yield* faultsIn(shape.each, each, shape.type === "map" ? `${path}.${key}` : `${path}[${key}]`, true);
    }
  } else if (required && value === undefined) yield { field: path, detail: controlOf(shape).choices ? "Choose one." : "Fill this in." };
}

function faultsOf(place) {
  const isNeeded = (field) => field.required || place.kind.either.includes(field.key);
  return fieldsInUse(place).flatMap((field) => [...faultsIn(field, place.entry[field.key], pathTo(place, field.key), isNeeded(field))]);
}

/** The first omission in a place or inside it, as `{ field, detail }`. */
export const firstOmission = (place) => [place, ...walk(place)].flatMap(faultsOf)[0];
