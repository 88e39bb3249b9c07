// Choosing a home, and making one.

import { get, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { LAST_HOME_KEY, byName, home } from "../core/home.js";
import { go } from "../core/router.js";
import { plain } from "../core/words.js";
import { Form } from "../ui/form.js";
import { homeFields, homeFrom } from "../ui/home-fields.js";
import { card, empty, linkButton, page, row, rows } from "../ui/parts.js";
import { Pages, Remote, loading } from "../ui/remote.js";
import { badge } from "../ui/status.js";

/** Go on to the last home, or else the first, or else to making one. */
export function landingScreen({ signal }) {
  const landing = new Remote(async () => {
    const id = localStorage.getItem(LAST_HOME_KEY) ?? (await get("/properties?pageSize=1")).items[0]?.id;
    if (!signal.aborted) location.replace(id ? `#/homes/${id}` : "#/new-home");
  });
  return { view: () => landing.view(loading) };
}

export function homesScreen() {
  const homes = new Pages("/properties");
  const add = () => linkButton("New home", "#/new-home", { shape: "plus", kind: "primary" });
  const homeRow = ({ id, name, role, address, timeZone }) =>
    row({ key: id, shape: "home", title: name, href: `#/homes/${id}`, detail: address || timeZone },
      id === home?.id && badge({ label: "Current", tone: "good", shape: "tick" }),
      role && h("span.muted", plain(role)));

  return {
    view: () => page({ title: "Homes", narrow: true, actions: add() },
      homes.view((items) => items.length
        ? card({}, rows(byName(items).map(homeRow)))
        : empty("home", "No homes yet", "Make one, or ask an owner to add you to theirs."))),
  };
}

export function newHomeScreen() {
  const form = new Form(async (values) => go(`#/homes/${(await post("/properties", homeFrom(values))).id}`));
  const initial = { timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone, hosting: "hosted" };
  const head = { title: "New home", lead: "A home holds your devices, rooms and routines.", narrow: true };
  return {
    view: () => page({ ...head, back: ["Homes", "#/homes"] },
      card({}, form.view({ submit: "Create home" }, homeFields(form, initial)))),
  };
}
