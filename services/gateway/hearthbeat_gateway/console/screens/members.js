import { getAll, post, put, remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { session } from "../core/session.js";
import { plain } from "../core/words.js";
import { ask } from "../ui/dialog.js";
import { Form } from "../ui/form.js";
import { card, facts, iconButton, row, rows } from "../ui/parts.js";
import { Remote } from "../ui/remote.js";
import { settingsPage } from "./settings.js";

const ROLES = {
  viewer: "Sees everything",
  member: "Also controls things and runs routines",
  installer: "Also edits devices, rooms and routines",
  owner: "Also manages members, the hub and connectors",
};
const CHOICES = Object.keys(ROLES).map((role) => [role, plain(role)]);

export function membersScreen({ signal }) {
  const path = `${home.path}/members`;
  const members = new Remote(() => getAll(path));
  home.on("home", signal, () => members.reload());
  // The change may have been to the user's own role.
  const reload = () => Promise.allSettled([members.reload(), home.reread("property")]);

  const form = new Form(async (values) => {
    await post(path, values);
    await reload();
  });

  function memberRow({ userId, email, role }) {
    const change = () => ask({
      title: `Role of ${email}`,
      fields: (dialog) => dialog.select("role", "Role", CHOICES, { initial: role }),
      submit: "Save",
      action: (values) => put(`${path}/${userId}`, values).then(reload),
    });
    const dismiss = () => ask({
      title: `Remove ${email}?`,
      text: "They will no longer see this home.",
      submit: "Remove",
      kind: "danger solid",
      action: () => remove(`${path}/${userId}`).then(reload),
    });
    const detail = `${plain(role)}${userId === session.user.id ? " · you" : ""}`;
    return row({ key: userId, shape: "person", title: email.split(/(?=@)/).map((part) => [part, h("wbr")]), detail },
      home.can("owner") && [iconButton("edit", `Change the role of ${email}`, change), iconButton("close", `Remove ${email}`, dismiss)]);
  }

  return {
    view: () => settingsPage("Members",
      card({ title: "Members", lead: home.can("owner") && "They need an account first, which staff can make." },
        members.view(({ items }) => rows(items.map(memberRow), "Only staff can see this home.")),
        home.can("owner") && h("div.inline", form.view({ submit: "Add member" },
          form.input("email", "E-mail", { inputmode: "email", autocapitalize: "off" }),
          form.select("role", "Role", CHOICES, { initial: "member" })))),
      card({ title: "Roles" }, facts(Object.entries(ROLES).map(([role, rights]) => [plain(role), rights])))),
  };
}
