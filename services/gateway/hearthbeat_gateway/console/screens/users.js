// Accounts, for staff.

import { post } from "../core/api.js";
import { Form } from "../ui/form.js";
import { card, page, row, rows } from "../ui/parts.js";
import { Pages } from "../ui/remote.js";
import { toast } from "../ui/toast.js";

export function usersScreen() {
  const users = new Pages("/users");
  const form = new Form(async (values) => {
    await post("/users", { ...values, staff: Boolean(values.staff) });
    toast(`${values.email} can now sign in.`);
    await users.reload();
  });
  const userRow = ({ id, email, staff }) => row({ key: id, shape: "person", title: email, detail: staff && "Staff" });

  return {
    view: () => page({ title: "Users", narrow: true },
      card({ title: "New user", lead: "They can make a home of their own, or be added to one by its owner." },
        form.view({ submit: "Create user" },
          form.input("email", "E-mail", { inputmode: "email", autocapitalize: "off" }),
          form.input("password", "First password", { type: "password", autocomplete: "new-password" }),
          form.tick("staff", "Staff", false, "Staff may do everything in every home."))),
      card({ title: "Everyone" }, users.view((items) => rows(items.map(userRow))))),
  };
}
