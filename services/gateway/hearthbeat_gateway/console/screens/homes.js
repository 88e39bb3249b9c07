// Choosing a home, and making one.

import { creator, get, patch } from "../core/api.js";
import { h } from "../core/dom.js";
import { LAST_HOME_KEY, home, withinReach } from "../core/home.js";
import { go } from "../core/router.js";
import { plain } from "../core/words.js";
import { Form } from "../ui/form.js";
import { homeFields, homeFrom } from "../ui/home-fields.js";
import { card, empty, linkButton, page, row, rows } from "../ui/parts.js";
import { Remote, Search, loading } from "../ui/remote.js";
import { badge } from "../ui/status.js";

const SEARCHED_FROM = 10;

/** Go on to the last home, or else the first, or else to making one. */
export function landingScreen({ signal }) {
  const landing = new Remote(async () => {
    const last = localStorage.getItem(LAST_HOME_KEY);
    const id = last && (await withinReach(last)) ? last : (await get("/properties?pageSize=1")).items[0]?.id;
    if (!signal.aborted) location.replace(id ? `#/homes/${id}` : "#/new-home");
  });
  return { view: () => landing.view(loading) };
}

export function homesScreen() {
  const homes = new Search("/properties", { order: "name" });
  // The search box stays while an emptied search is being answered.
  let searched = false;
  function search() {
    searched = true;
    return homes.box("Find a home", "Name, address or id");
  }
  const add = () => linkButton("New home", "#/new-home", { shape: "plus", kind: "primary" });
  const homeRow = ({ id, name, role, address, timeZone }) =>
    row({ key: id, shape: "home", title: name, href: `#/homes/${id}`, detail: address || timeZone },
      id === home?.id && badge({ label: "Current", tone: "good", shape: "tick" }),
      role && h("span.muted", plain(role)));

  return {
    view: () => page({ title: "Homes", narrow: true, actions: add() },
      (homes.filter.search !== "" || homes.value?.items.length >= SEARCHED_FROM || searched) && search(),
      homes.view((items) => items.length || searched
        ? card({}, rows(items.map(homeRow), "No home matches."))
        : empty("home", "No homes yet", "Make one, or ask an owner to add you to theirs."))),
  };
}

/** Returns the view of the form. `then` gets the home that it made. */
export function newHomeCard(then) {
  const others = new Remote(() => get("/properties?pageSize=1000"));
  const create = creator("/properties");
  const form = new Form(async (values) => {
    const body = homeFrom(values);
    const { made, from } = await create(body);
    // If an earlier try lost its answer, it made the home with what was typed then, so the home is corrected.
    return then(from === body ? made : await patch(`/properties/${made.id}`, body));
  }, { closes: true });
  const initial = { timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone, hosting: "hosted" };
  return () => card({}, form.view({ submit: "Create home" }, homeFields(form, initial, others.value?.items)));
}

export function newHomeScreen({ signal }) {
  const formCard = newHomeCard(({ id }) => signal.aborted || go(`#/homes/${id}`));
  const head = { title: "New home", lead: "A home holds your devices, rooms and routines.", narrow: true };
  return { view: () => page({ ...head, back: ["Homes", "#/homes"] }, formCard()) };
}
