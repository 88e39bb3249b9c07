// The address after `#` chooses the screen.
//
// A screen is a function of `{ id, signal }` that returns `{ view, unsaved? }`. It is called once
// per visit, so its variables are the visit's state, and `signal` aborts when the visit ends.

import { redraw } from "./dom.js";
import { home, openHome, withinReach } from "./home.js";
import { session } from "./session.js";

let visit = null;

export function go(hash) {
  location.hash = hash;
}

function find(screens, hash) {
  for (const [pattern, screen, right] of screens) {
    const expression = new RegExp(`^#?${pattern.replace(/:(\w+)/g, "(?<$1>[a-z0-9_]+)")}/?$`);
    const match = expression.exec(hash);
    if (match) return { screen, right, ...match.groups };
  }
  return null;
}

/** Whether the address leads this user anywhere. */
export async function mayOpen(screens, user) {
  const found = find(screens, location.hash);
  return found?.homeId ? withinReach(found.homeId) : found?.right !== "staff" || user.staff;
}

/** End the visit to the screen, without asking about unsaved changes. */
export function endVisit() {
  visit?.ended.abort();
  visit = null;
}

/** Keep a value with this entry of the browser's history, so that Back finds it again. */
export const remember = (name, value) => history.replaceState({ ...history.state, [name]: value }, "");
export const recall = (name) => history.state?.[name];

export function navigate(screens, otherwise) {
  if (visit?.instance?.unsaved?.() && !confirm("Leave without saving your changes?")) {
    history.pushState(null, "", visit.hash);
    return;
  }
  const first = visit === null;
  endVisit();
  const found = find(screens, location.hash) ?? { screen: otherwise };
  if (found.homeId) openHome(found.homeId);
  visit = { ...found, hash: location.hash, ended: new AbortController(), first };
  redraw();
}

/**
 * The present screen's view, or null while the home that it shows is being read. Without the right
 * to it, `refusal` is drawn instead, and the visit keeps its state in case the right comes back.
 */
export function screenView(refusal) {
  const { homeId, right } = visit;
  if (homeId && !home?.ready) return null;
  if (right && !(right === "staff" ? session.user.staff : home.can(right))) return refusal(right);
  if (!visit.instance) {
    visit.instance = visit.screen({ id: visit.id, signal: visit.ended.signal });
    if (!visit.first) redraw(startAtTop);
  }
  return visit.instance.view();
}

export const visitedHash = () => visit?.hash;

function startAtTop() {
  scrollTo(0, 0);
  document.querySelector("main")?.focus({ preventScroll: true });
}

addEventListener("beforeunload", (event) => {
  if (visit?.instance?.unsaved?.()) event.preventDefault();
});
