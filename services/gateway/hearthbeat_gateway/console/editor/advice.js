// What the editor can tell from a whole draft: what it needs of an owner, and what would suit it.

import { home } from "../core/home.js";
import { idsIn, rootOf, walk } from "../core/language.js";
import { withControl } from "./slot.js";

/** Whether a step has this need, in the routine or in one that it runs. */
export function needs(routine, need, seen = new Set()) {
  if (!routine || seen.has(routine)) return false;
  seen.add(routine);
  return walk(rootOf(routine)).some((place) =>
    place.kind.needs === need || idsIn(place, "routine").some((id) => needs(home.routines.get(id), need, seen)));
}

const callersOf = (id) => [...home.routines.values()].filter((routine) => walk(rootOf(routine)).some((place) => idsIn(place, "routine").includes(id)));

/** Whether only an owner may save the draft: it reaches past the home's things, or a routine that runs it does. */
export function isOwners(draft, id) {
  const above = new Set(id ? callersOf(id) : []);
  for (const routine of above) for (const caller of callersOf(routine.id)) above.add(caller);
  return needs(draft, "owner") || [...above].some((routine) => walk(rootOf(routine)).some(({ kind }) => kind.needs === "owner"));
}

const isMotion = ({ is, source, field, op, value }) =>
  (is === "occupied" && source !== "phone") || (/^sensor\.(occupancy|motion|presence)$/.test(field) && value === (op !== "ne"));

const switchesOff = ({ entry, kind }) => withControl(kind, "set").some(({ key }) => [entry[key]["light.on"], entry[key]["switch.on"]].includes(false));

/**
 * Whether motion starts the draft, and it switches something off after a wait. If its runs queued, the first
 * would do that while someone is still there.
 */
export function isMotionLight(draft) {
  const places = walk(rootOf(draft));
  const firstWait = places.findIndex(({ kind }) => kind.waits);
  return draft.when.some(isMotion) && firstWait >= 0 && places.slice(firstWait).some(switchesOff);
}
