// A routine as it is being edited, and how it combines with a version that someone else saved.

export const BLANK = { name: "", enabled: true, when: [], only: [], do: [], urgent: false, notifyIfUnconfirmed: false, securityConsent: false };

const KEYS = Object.keys(BLANK);
const sortKeys = (_, value) => (value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value);

export const same = (one, other) => JSON.stringify(one, sortKeys) === JSON.stringify(other, sortKeys);
export const draftOf = (routine) => structuredClone(Object.fromEntries(KEYS.map((key) => [key, routine[key]])));
export const editedKeys = (base, draft) => KEYS.filter((key) => !same(base[key], draft[key]));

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
  if (same(mine, base)) return theirs;
  if (same(theirs, base) || same(theirs, mine)) return mine;
  if (!Array.isArray(base)) return undefined;
  const [first, second] = [stretch(base, mine), stretch(base, theirs)].sort((a, b) => a.start - b.start || a.end - b.end);
  if (first.end > second.start) return undefined;
  return [...base.slice(0, first.start), ...first.items, ...base.slice(first.end, second.start), ...second.items, ...base.slice(second.end)];
}

/** Their version with my edits on it, and the fields in which mine replace theirs. */
export function merge(base, mine, theirs) {
  const both = KEYS.map((key) => [key, combined(base[key], mine[key], theirs[key])]);
  return {
    draft: draftOf(Object.fromEntries(both.map(([key, value]) => [key, value ?? mine[key]]))),
    clashes: both.filter(([, value]) => value === undefined).map(([key]) => key),
  };
}
