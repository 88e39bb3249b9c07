// The address after `#` chooses the screen.
//
// A screen is a function of `{ id, signal }` that returns `{ view, unsaved? }`. It is called once
// per visit, so its variables are the visit's state, and `signal` aborts when the visit ends.

import { redraw } from "./dom.js";
import { home, openHome } from "./home.js";

let visit = null;

export function go(hash) {
  location.hash = hash;
}

function find(routes, hash) {
  for (const [pattern, screen] of routes) {
    const expression = new RegExp(`^#?${pattern.replace(/:(\w+)/g, "(?<$1>[a-z0-9_]+)")}/?$`);
    const match = expression.exec(hash);
    if (match) return { screen, ...match.groups };
  }
  return null;
}

export function navigate(routes, otherwise) {
  if (visit?.instance?.unsaved?.() && !confirm("Leave without saving your changes?")) {
    history.pushState(null, "", visit.hash);
    return;
  }
  const first = visit === null;
  visit?.ended.abort();
  const route = find(routes, location.hash) ?? { screen: otherwise };
  if (route.homeId) openHome(route.homeId);
  visit = { ...route, hash: location.hash, ended: new AbortController(), first };
  redraw();
}

/** The present screen's view, or null while the home that it shows is being read. */
export function screenView() {
  if (visit.homeId && !home?.ready) return null;
  if (!visit.instance) {
    visit.instance = visit.screen({ id: visit.id, signal: visit.ended.signal });
    if (!visit.first) redraw(startAtTop);
  }
  return visit.instance.view();
}

export const visitedHash = () => visit.hash;

function startAtTop() {
  scrollTo(0, 0);
  document.querySelector("main").focus({ preventScroll: true });
}

addEventListener("beforeunload", (event) => {
  if (visit?.instance?.unsaved?.()) event.preventDefault();
});
