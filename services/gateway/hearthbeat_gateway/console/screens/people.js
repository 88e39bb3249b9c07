// Who lives in a home, and adding someone.

import { getAll, namedCreator } from "../core/api.js";
import { h } from "../core/dom.js";
import { byName, home } from "../core/home.js";
import { Form } from "../ui/form.js";
import { personFields, phoneAddress } from "../ui/own-things.js";
import { button, card, rows } from "../ui/parts.js";
import { Remote } from "../ui/remote.js";
import { thingRow } from "../ui/things.js";
import { settingsPage } from "./settings.js";

const TAKEN = "Another thing has this name, so a sentence or a routine file could not tell them apart.";
const LEAD = "Routines can ask who is home. A person's phone says so, or else Home Assistant. They need no account.";

const isPerson = ({ person }) => person;

export function peopleScreen() {
  const members = new Remote(() => getAll(`${home.path}/members`));
  const create = namedCreator(`${home.path}/people`);
  const addresses = new Map();
  const form = new Form(async ({ name, userId, follows }) => {
    const { phoneUrl, ...made } = await create({ name, userId: userId || null, follows: follows || null });
    if (!home.things.has(made.id)) home.keep("things", made);
    if (phoneUrl) addresses.set(made.id, [made.name, phoneUrl]);
  });

  function addressCard([id, [name, url]]) {
    const actions = button("Done", () => addresses.delete(id), { kind: "small", name: `Done with the phone of ${name}` });
    return h("div", { key: id, tabindex: -1, created: (element) => element.focus() }, card({ title: `Set up the phone of ${name}`, actions }, phoneAddress(name, url)));
  }

  function view() {
    const things = byName(home.things.values());
    return settingsPage("People",
      card({ title: "People", lead: LEAD }, rows(things.filter(isPerson).map(thingRow), "Nobody yet.")),
      [...addresses].map(addressCard),
      home.can("manage") && card({ title: "Add a person" }, form.view({ submit: "Add person" },
        h("div.fields", form.name("Name", things, TAKEN), personFields(form, members.value?.items ?? [])))));
  }
  return { view };
}
