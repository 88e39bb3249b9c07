// Accounts, for staff.

import { patch, post, remove, withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { ask } from "../ui/dialog.js";
import { Form } from "../ui/form.js";
import { downloadExport } from "../ui/own-data.js";
import { button, card, page, row, rows } from "../ui/parts.js";
import { Search } from "../ui/remote.js";
import { shownLinkCard } from "../ui/shown-link.js";
import { toast } from "../ui/toast.js";

export function usersScreen() {
  const users = new Search("/users");
  let reset = null;
  const form = new Form(async (values) => {
    await post("/users", { ...values, staff: Boolean(values.staff) });
    toast(`${values.email} can now sign in.`);
    await users.reload();
  });

  function edit(user) {
    const changes = (values) => Object.fromEntries(Object.entries({
      email: values.email, emailConfirmed: Boolean(values.emailConfirmed), staff: Boolean(values.staff), disabled: Boolean(values.disabled),
    }).filter(([name, value]) => value !== user[name]));
    ask({
      title: `Edit ${user.email}`,
      fields: (dialog) => [
        dialog.input("email", "E-mail", { inputmode: "email", autocapitalize: "off", initial: user.email }),
        dialog.tick("emailConfirmed", "The address is theirs", user.emailConfirmed, "Owners can then add them by it, and the provider can sign them in."),
        dialog.tick("staff", "Staff", user.staff, "Staff may do everything in every home."),
        dialog.tick("disabled", "Disabled", user.disabled, "Their sign-ins and API tokens end at once."),
      ],
      submit: "Save",
      action: (values) => patch(`/users/${user.id}`, changes(values)).then(() => users.reload()),
    });
  }

  const resetPassword = ({ id, email }) => ask({
    title: `Reset the password of ${email}?`,
    text: "They choose a new one by a link. Until then, the old one works.",
    submit: "Make the link",
    action: async () => {
      const made = await post(`/users/${id}/password-resets`);
      reset = made.mailed ? null : { ...made, email };
      if (made.mailed) toast(`The link was mailed to ${email}.`);
    },
  });

  const forget = ({ id, email }) => ask({
    title: `Delete ${email}?`,
    text: "This cannot be undone.",
    fields: (dialog) => dialog.tick("homes", "Also delete the homes that only they use", false),
    submit: "Delete",
    kind: "danger solid",
    action: ({ homes }) => remove(withQuery(`/users/${id}`, { homes: homes && "delete" })).then(() => users.reload()),
  });

  function userRow(user) {
    const { id, email, staff, disabled, emailConfirmed } = user;
    const standing = [staff && "Staff", disabled && "Disabled", !emailConfirmed && "Address not confirmed"].filter(Boolean).join(" · ");
    const small = (label, name, action) => button(label, action, { kind: "small", name });
    // The buttons go below the address, which would have no room beside them on a phone.
    const actions = h("div.actions",
      small("Edit", `Edit ${email}`, () => edit(user)),
      small("Reset", `Reset the password of ${email}`, () => resetPassword(user)),
      small("Export", `Export the data of ${email}`, () => downloadExport(id)),
      small("Delete", `Delete ${email}`, () => forget(user)));
    const detail = h("div.stack.close", h("div", standing), actions);
    return row({ key: id, title: email.split(/(?=@)/).map((part) => [part, h("wbr")]), detail });
  }

  return {
    view: () => page({ title: "Users", narrow: true },
      card({ title: "New user", lead: "They can make a home of their own, or be added to one by its owner." },
        form.view({ submit: "Create user" },
          form.input("email", "E-mail", { inputmode: "email", autocapitalize: "off" }),
          form.input("password", "First password", { type: "password", autocomplete: "new-password" }),
          form.tick("staff", "Staff", false, "Staff may do everything in every home."))),
      reset && shownLinkCard(`Reset link for ${reset.email}`, reset),
      users.box("Find a user", "Address or id"),
      card({ title: "Everyone" }, users.view((items) => rows(items.map(userRow), "No account matches.")))),
  };
}
