// A routine as it is being edited, and how it combines with a version that someone else saved.

import { copy, isObject, same } from "../core/json.js";
import { ROUTINE, rootOf, walk } from "../core/language.js";

// `origin` and `original` are set by the program that wrote the routine, so the editor leaves them out.
const FIELDS = ROUTINE.fields.filter(({ key }) => !["origin", "original"].includes(key));
const KEYS = FIELDS.map(({ key }) => key);
const EMPTY = { string: "", map: {}, entries: [] };

export const editedKeys = (base, draft) => KEYS.filter((key) => !same(base[key], draft[key]));

const isData = (shape) => !shape.control && (shape.each ?? shape).type === "json";

/** A draft of the routine, or a blank draft. Numbers keep their spelling only in data that a step passes on. */
export function draftOf(routine = {}) {
  const draft = copy(Object.fromEntries(FIELDS.map((field) => [field.key, routine[field.key] ?? field.default ?? EMPTY[field.type]])));
  for (const { entry, kind } of walk(rootOf(draft))) {
    for (const { key } of kind.fields.filter((field) => field.key in entry && field.type !== "entries" && !isData(field))) {
      entry[key] = JSON.parse(JSON.stringify(entry[key]));
    }
  }
  return draft;
}

/** The one stretch of `base` that `list` replaces, and what it puts there. */
function stretch(base, list) {
  const shorter = Math.min(base.length, list.length);
  let [start, tail] = [0, 0];
  while (start < shorter && same(base[start], list[start])) start++;
  while (start + tail < shorter && same(base.at(-1 - tail), list.at(-1 - tail))) tail++;
  return { start, end: base.length - tail, items: list.slice(start, list.length - tail) };
}

/** Both sides' changes to one field, or undefined if they clash. */
function combined(base, mine, theirs) {
  if (same(theirs, base) || same(theirs, mine)) return mine;
  if (same(mine, base)) return theirs;
  if (Array.isArray(base)) {
    const [first, second] = [stretch(base, mine), stretch(base, theirs)].sort((a, b) => a.start - b.start || a.end - b.end);
    if (first.end > second.start) return undefined;
    return copy(base).slice(0, first.start).concat(first.items, copy(base).slice(first.end, second.start), second.items, copy(base).slice(second.end));
  }
  if (![base, mine, theirs].every(isObject)) return undefined;
  // A name that one side removed is null here, since undefined means a clash.
  const [was, own, other] = [base, mine, theirs].map((names) => new Map(Object.entries(names)));
  const both = [...new Set([...other.keys(), ...own.keys()])].map((key) => [key, combined(...[was, own, other].map((side) => side.get(key) ?? null))]);
  return both.some(([, value]) => value === undefined) ? undefined : Object.fromEntries(both.filter(([, value]) => value !== null));
}

/** Their version with my edits on it, and the fields in which mine replace theirs. */
export function merge(base, mine, theirs) {
  const both = KEYS.map((key) => [key, combined(base[key], mine[key], theirs[key])]);
  return {
    draft: Object.fromEntries(both.map(([key, value]) => [key, value ?? mine[key]])),
    clashes: both.filter(([, value]) => value === undefined).map(([key]) => key),
  };
}
