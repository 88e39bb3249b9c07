// Developer apps, for staff: each holds one connector's credentials.

import { namedCreator, post, remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { ask, askToDelete } from "../ui/dialog.js";
import { Form } from "../ui/form.js";
import { button, card, copyableFacts, iconButton, linkButton, page, row, rows } from "../ui/parts.js";
import { Pages } from "../ui/remote.js";

const ENVIRONMENTS = {
  live: "LIVE, for homes that installed it",
  dev: "DEV, for its sandbox home only",
};

function secretsCard([id, { name, credentials }]) {
  return card({ key: id, title: `Credentials of ${name}`, lead: "The secrets are shown only until you leave this page." },
    h("div.stack",
      h("div.stack.close", h("h3", "For an owner, to install it"), copyableFacts([["Connector id", id]])),
      Object.entries(credentials).map(([environment, { appId, secret }]) =>
        h("div.stack.close", h("h3", ENVIRONMENTS[environment]), copyableFacts([["App ID", appId], ["Secret", secret]])))));
}

const newSecret = (id, environment) => post(`/developer-apps/${id}/credentials`, { environment });

export function appsScreen() {
  const create = namedCreator("/developer-apps");
  const apps = new Pages("/developer-apps");
  const issued = new Map();
  const show = (id, name, credentials) => issued.set(id, { name, credentials: { ...issued.get(id)?.credentials, ...credentials } });

  const form = new Form(async (values) => {
    try {
      const { id, name, live, dev } = await create(values);
      show(id, name, { live, dev });
    } finally {
      await apps.reload();
    }
  });

  function appRow({ id, name, sandboxPropertyId }) {
    const rotate = () => ask({
      title: `New secret for ${name}`,
      text: "The old secret stops working at once.",
      fields: (dialog) => dialog.select("environment", "Credentials", Object.entries(ENVIRONMENTS)),
      submit: "Make a new secret",
      action: async ({ environment }) => {
        show(id, name, { [environment]: await newSecret(id, environment) });
        scrollTo(0, 0);
      },
    });
    const forget = () => askToDelete(name, "Its credentials stop working, and its sandbox goes too.", async () => {
      await remove(`/developer-apps/${id}`);
      issued.delete(id);
      await apps.reload();
    });
    return row({ key: id, shape: "code", title: name, detail: ["Connector id ", h("code", id)] },
      linkButton("Sandbox", `#/homes/${sandboxPropertyId}`, { kind: "small" }),
      button("New secret", rotate, { kind: "small", name: `New secret for ${name}` }),
      iconButton("close", `Delete ${name}`, forget));
  }

  return {
    view: () => page({ title: "Developer apps", lead: "Each app is a connector that owners can install.", narrow: true },
      [...issued].reverse().map(secretsCard),
      card({},
        apps.view((items) => rows(items.map(appRow), "No apps yet.")),
        h("div.inline", form.view({ submit: "Create app" }, form.name("New app", apps.value?.items ?? [], "An app has this name already."))))),
  };
}
