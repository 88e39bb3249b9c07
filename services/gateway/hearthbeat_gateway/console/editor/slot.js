// Where one value of the draft is kept, and what else changes when it does.
//
// The draft is always just what would be saved. A value that loses its meaning is put aside, and
// comes back with its meaning, so that trying another choice costs nothing.

import { fades } from "../core/fields.js";
import { copy, isObject, same } from "../core/json.js";
import { fieldOf, pathTo } from "../core/language.js";

const GIVEN = "*";
const memories = new WeakMap();

/** What the editor knows about part of the draft and does not save, such as that a card is open. */
export function memoryOf(holder, key = "") {
  if (!memories.has(holder)) memories.set(holder, new Map());
  const known = memories.get(holder);
  return known.get(key) ?? known.set(key, {}).get(key);
}

/** Stands in the draft for typing that is not yet a value, so that it cannot be saved unnoticed. */
export class Unfinished {
  constructor(typed, why) {
    Object.assign(this, { typed, why });
  }
}

export const pairsOf = (map = {}) => (map instanceof Unfinished ? map.typed : Object.entries(map));

/** Pairs as a map, unless that would lose one of them. */
export function mapOf(pairs) {
  const keys = pairs.map(([key]) => key);
  const twice = keys.find((key, index) => keys.indexOf(key) !== index);
  if (pairs.some(([key, value]) => !key || value === undefined)) return new Unfinished(pairs, "Fill in both parts of each, or remove it.");
  return twice ? new Unfinished(pairs, `“${twice}” is given twice.`) : Object.fromEntries(pairs);
}

export const isSaid = (entry, field) => entry[field.key] !== undefined && !same(entry[field.key], field.default);
export const withControl = (kind, ...controls) => kind.fields.filter((field) => controls.includes(field.control));

function matches(wanted, value) {
  if (isObject(wanted)) return Object.entries(wanted).every(([key, part]) => matches(part, value?.[key]));
  return wanted === GIVEN ? value != null : wanted === value;
}

/** Which of its kind's alternative fields (`either`) an entry uses. */
export const chosenIn = ({ entry, kind }) => kind.either.find((key) => key in entry) ?? memoryOf(entry).chosen ?? kind.either[0];

function applies({ entry, kind }, field) {
  if (kind.either.includes(field.key)) return chosenIn({ entry, kind }) === field.key;
  if (field.control === "fade") return withControl(kind, "set").every(({ key }) => fades(entry[key] ?? {}));
  return Object.entries(field.applies ?? {}).every(([key, wanted]) => matches(wanted, entry[key] ?? fieldOf(kind, key).default));
}

/** The fields to show. A field that was saved with a value stays in sight, whether it applies or not. */
export const fieldsInUse = (place) => place.kind.fields.filter((field) => applies(place, field) || isSaid(place.entry, field));

/** Make a change to an entry, and put aside or bring back the fields whose meaning it changes. */
function change(place, make) {
  const { entry, kind } = place;
  const before = kind.fields.map((field) => applies(place, field));
  make();
  kind.fields.forEach((field, index) => {
    const memory = memoryOf(entry, field.key);
    if (applies(place, field) === before[index] || kind.either.includes(field.key)) return;
    if (before[index]) {
      memory.aside = entry[field.key];
      delete entry[field.key];
    } else if (memory.aside !== undefined) entry[field.key] ??= memory.aside;
  });
}

/** Switch an entry to the alternative field `key`. `first` is that field's value if it has had none yet. */
export function choose(place, key, first) {
  const { entry } = place;
  const last = chosenIn(place);
  if (last === key) return;
  change(place, () => {
    memoryOf(entry, last).aside = entry[last];
    delete entry[last];
    memoryOf(entry).chosen = key;
    const value = memoryOf(entry, key).aside ?? first;
    if (value !== undefined) entry[key] = value;
  });
}

/**
 * Set `keys` to what `fit` makes of the values that the user last gave them. Arrow keys choose
 * every thing on the way to the wanted one, and those must cost nothing.
 */
export function refit(entry, keys, fit) {
  const memory = memoryOf(entry, `refit ${keys}`);
  const present = () => copy(Object.fromEntries(keys.map((key) => [key, entry[key]])));
  if (!same(memory.fitted, present())) memory.given = present();
  const fitted = fit(copy(memory.given));
  for (const key of keys) {
    if (fitted[key] === undefined) delete entry[key];
    else entry[key] = fitted[key];
  }
  memory.fitted = present();
}

export class Slot {
  /** A field of an entry. `editing` is what the whole editor shares, and `after` follows each write. */
  constructor(editing, place, field, after) {
    Object.assign(this, { editing, place, after, shape: field, holder: place.entry, key: field.key, path: pathTo(place, field.key) });
    this.required = field.required || place.kind.either.includes(field.key);
  }

  /** A slot for a part of this slot's value. `after` carries a write to the part into the whole. */
  inner({ shape, holder, key, path, after, required = false }) {
    const made = new Slot(this.editing, this.place, shape, () => {
      after?.();
      this.after?.();
    });
    return Object.assign(made, { holder, key, path, required });
  }

  get form() {
    return this.editing.form;
  }

  get memory() {
    return memoryOf(this.holder, this.key);
  }

  get value() {
    return this.holder[this.key];
  }

  /** Write the value to the draft. Undefined removes the key. */
  set(value) {
    change(this.place, () => {
      if (value === undefined) delete this.holder[this.key];
      else this.holder[this.key] = value;
      this.after?.();
    });
  }
}
