// A home's members and invitations.

import { getAll, post, put, remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { closeHome, home } from "../core/home.js";
import { go } from "../core/router.js";
import { session } from "../core/session.js";
import { day } from "../core/time.js";
import { plain } from "../core/words.js";
import { ask } from "../ui/dialog.js";
import { Form } from "../ui/form.js";
import { ownTargetsCard } from "../ui/own-targets.js";
import { button, card, facts, iconButton, row, rows } from "../ui/parts.js";
import { Remote } from "../ui/remote.js";
import { shownLinkCard } from "../ui/shown-link.js";
import { toast } from "../ui/toast.js";
import { settingsPage } from "./settings.js";

const ROLES = {
  viewer: "Sees everything",
  member: "Also controls things and runs routines",
  installer: "Also edits devices, rooms and routines",
  owner: "Also manages members, the hub and connectors",
};
const CHOICES = Object.keys(ROLES).map((role) => [role, plain(role)]);

const breakable = (email) => email.split(/(?=@)/).map((part) => [part, h("wbr")]);

export function membersScreen({ signal }) {
  const path = `${home.path}/members`;
  const members = new Remote(() => getAll(path));
  home.on("home", signal, () => members.reload());
  // The change may have been to the user's own role.
  const reload = () => Promise.allSettled([members.reload(), home.reread("details")]);

  const invitationsPath = `${home.path}/invitations`;
  let invitations = null;
  let shown = null;
  home.on("home", signal, () => home.can("owner") && invitations?.reload());
  const ownTargets = ownTargetsCard();

  async function invite(values) {
    shown = await post(invitationsPath, values);
    if (shown.mailed) toast(`An invitation was mailed to ${shown.email}.`);
    await invitations.reload();
  }

  const form = new Form((values) => post(path, values).then(reload, (problem) => {
    // Only an account with a confirmed address can be added directly. Anyone else is invited.
    if (!["invalid_field", "email_unconfirmed"].includes(problem.reason)) throw problem;
    return invite(values);
  }));

  function invitationsCard() {
    invitations ??= new Remote(() => getAll(invitationsPath));
    const open = invitations.value?.items ?? [];
    const invitationRow = ({ id, email, role, expiresAt }) =>
      row({ key: id, shape: "hourglass", title: breakable(email), detail: `${plain(role)} · until ${day(expiresAt)}` },
        iconButton("close", `Withdraw the invitation of ${email}`, () => remove(`${invitationsPath}/${id}`).then(() => invitations.reload())));
    return [
      shown?.link && open.some(({ id }) => id === shown.id) && shownLinkCard(`Invitation for ${shown.email}`, shown),
      (open.length > 0 || invitations.problem) && card({ title: "Invited" }, invitations.view(() => rows(open.map(invitationRow)))),
    ];
  }

  const leave = () => ask({
    title: `Leave ${home.details.name}?`,
    text: "You will no longer see this home, until an owner adds you again.",
    submit: "Leave",
    kind: "danger solid",
    action: async () => {
      await remove(`${path}/me`);
      closeHome();
      go("#/homes");
    },
  });
  const isMember = () => members.value?.items.some(({ userId }) => userId === session.user.id);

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
    return row({ key: userId, shape: "person", title: breakable(email), detail },
      home.can("owner") && [iconButton("edit", `Change the role of ${email}`, change), iconButton("close", `Remove ${email}`, dismiss)]);
  }

  return {
    view: () => settingsPage("Members",
      card({ title: "Members", lead: home.can("owner") && "Someone who has no account yet gets an invitation." },
        members.view(({ items }) => rows(items.map(memberRow), "Only staff can see this home.")),
        home.can("owner") && h("div.inline", form.view({ submit: "Add member" },
          form.input("email", "E-mail", { inputmode: "email", autocapitalize: "off" }),
          form.select("role", "Role", CHOICES, { initial: "member" })))),
      home.can("owner") && invitationsCard(),
      isMember() && ownTargets(),
      card({ title: "Roles" }, facts(Object.entries(ROLES).map(([role, rights]) => [plain(role), rights]))),
      isMember() && card({ title: "Leave this home", lead: "It must keep an owner.", actions: button("Leave home", leave, { kind: "danger" }) })),
  };
}
