// Adding, moving and removing entries, in any list of the draft.

import { copy } from "../core/json.js";
import { around, listsOf, rootOf, walk } from "../core/language.js";
import { fieldsInUse } from "./slot.js";

const lengthOf = (parent, field) => parent.entry[field.key]?.length ?? 0;
export const hasRoom = (parent, field) => lengthOf(parent, field) < (field.maxItems ?? Infinity);

/** What a field starts as, where leaving it out would give its control nothing to fill. */
export function blankValue(field) {
  if (field.type === "entries") {
    const [only, other] = field.offered();
    return Array.from({ length: other ? 0 : field.minItems }, () => blankOf(only));
  }
  return field.control === "set" ? {} : undefined;
}

export function blankOf(kind) {
  const needed = kind.fields.filter((field) => field.required || field.key === kind.either[0]);
  const blanks = needed.map((field) => [field.key, blankValue(field)]).filter(([, value]) => value !== undefined);
  return { ...(kind.name && { kind: kind.name }), ...Object.fromEntries(blanks), ...copy(kind.starts) };
}

/** A target is `{ parent, field, index }`, as a place is. */
export function insert({ parent, field, index }, entry) {
  (parent.entry[field.key] ??= []).splice(index, 0, entry);
}

export function takeOut({ parent, field, index }) {
  parent.entry[field.key].splice(index, 1);
}

export function move(place, target) {
  takeOut(place);
  insert(target, place.entry);
}

const accepts = (parent, field, { kind }) => hasRoom(parent, field) && field.offered().includes(kind);

/** The target one position up (-1) or down (1). From either end of a branch, that leads out of the branch. */
export function beside(place, way) {
  const { parent, field, index } = place;
  if (index + way >= 0 && index + way < lengthOf(parent, field)) return { parent, field, index: index + way };
  const outer = around(place).find((each) => each.field?.noun === field.noun);
  return outer && accepts(outer.parent, outer.field, place) ? { ...outer, index: outer.index + (way > 0) } : null;
}

/** Every other list that could hold the entry. It would go last, or right after the entry that it comes out of. */
export function destinations(draft, place) {
  const root = rootOf(draft);
  const outside = [root, ...walk(root)].filter((each) => ![each, ...around(each)].some(({ entry }) => entry === place.entry));
  const isIn = (parent, field) => (each) => each.parent?.entry === parent.entry && each.field === field;
  return outside.flatMap((parent) => listsOf(parent.kind)
    .filter((field) => fieldsInUse(parent).includes(field) && !isIn(parent, field)(place) && accepts(parent, field, place))
    .map((field) => ({ parent, field, index: (around(place).find(isIn(parent, field))?.index ?? lengthOf(parent, field) - 1) + 1 })));
}
