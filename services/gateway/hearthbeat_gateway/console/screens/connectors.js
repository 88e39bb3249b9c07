// The connectors that a home has installed, and those that it could.

import { getAll, put, remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { byName, home } from "../core/home.js";
import { session } from "../core/session.js";
import { count } from "../core/words.js";
import { ask } from "../ui/dialog.js";
import { Form } from "../ui/form.js";
import { button, card, row, rows } from "../ui/parts.js";
import { Remote } from "../ui/remote.js";
import { settingsPage } from "./settings.js";

export function connectorsScreen() {
  const path = `${home.path}/connectors`;
  const installed = new Remote(() => getAll(path));
  const apps = session.user.staff && new Remote(() => getAll("/developer-apps"));
  const install = (id) => put(`${path}/${encodeURIComponent(id)}`).then(() => installed.reload());
  const form = new Form(({ id }) => install(id.trim().toLowerCase()));

  function installedRow({ developerAppId, name }) {
    const things = [...home.things.values()].filter((thing) => thing.connectorId === developerAppId);
    const uninstall = () => ask({
      title: `Remove ${name}?`,
      text: "Its things leave this home. Routines lose the steps that name them, and stop if they depend on them.",
      submit: "Remove",
      kind: "danger solid",
      action: () => remove(`${path}/${developerAppId}`).then(() => installed.reload()),
    });
    return row({ key: developerAppId, shape: "switch", tone: "lit", title: name, detail: count(things.length, "thing") },
      home.can("owner") && button("Remove", uninstall, { kind: "small", name: `Remove ${name}` }));
  }

  function availableRow({ id, name }) {
    return row({ key: id, shape: "switch", title: name }, button("Install", () => install(id), { kind: "small", name: `Install ${name}` }));
  }

  const available = ({ id }) => !installed.value?.items.some(({ developerAppId }) => developerAppId === id);

  return {
    view: () => settingsPage("Connectors",
      card({ title: "Installed", lead: "A connector brings things that are not on the hub, and sees only its own." },
        installed.view(({ items }) => rows(byName(items).map(installedRow), "None yet.")),
        home.can("owner") && !apps && h("div.inline", form.view({ submit: "Install" },
          form.input("id", "Connector id", { hint: "Staff find it under Developer apps. It is not the App ID." })))),
      apps && card({ title: "Available" }, apps.view(({ items }) =>
        rows(byName(items).filter(available).map(availableRow), "No others. Staff add them as developer apps.")))),
  };
}
