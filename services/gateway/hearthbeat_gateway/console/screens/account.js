import { forgetToken, patch, remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { closeHome } from "../core/home.js";
import { session } from "../core/session.js";
import { askToDelete } from "../ui/dialog.js";
import { Form, options } from "../ui/form.js";
import { button, card, page } from "../ui/parts.js";
import { chooseTheme, chosenTheme } from "../ui/theme.js";
import { toast } from "../ui/toast.js";

const THEMES = [["system", "As the system"], ["light", "Light"], ["dark", "Dark"]];

async function leave(path) {
  await remove(path).catch((problem) => {
    // The platform's own token cannot be ended, only forgotten.
    if (problem.reason !== "lasting_token") throw problem;
  });
  closeHome();
  history.replaceState(null, "", "#/");
  forgetToken();
}

export function accountScreen() {
  const form = new Form(async (values, element) => {
    const filled = Object.fromEntries(Object.entries(values).filter(([, value]) => value));
    session.user = await patch("/users/me", filled);
    element.reset();
    toast("Saved.");
  });
  const secret = (name, label, autocomplete, hint) => form.input(name, label, { type: "password", required: false, autocomplete, hint });
  const forget = () => askToDelete("your account", "You will be signed out for good.", () => leave("/users/me"));
  const theme = () =>
    h("select", { "aria-label": "Theme", value: chosenTheme(), onchange: ({ target }) => chooseTheme(target.value) }, options(THEMES));

  return {
    view: () => page({ title: "Account", lead: session.user.email, narrow: true, actions: button("Sign out", () => leave("/sessions/current")) },
      card({ title: "Signing in" }, form.view({ submit: "Save" },
        form.input("email", "E-mail", { inputmode: "email", autocomplete: "username", defaultValue: session.user.email }),
        secret("currentPassword", "Current password", "current-password", "Leave it empty if you have only signed in by link."),
        secret("password", "New password", "new-password", "Changing it signs you out everywhere else."))),
      card({ title: "Appearance", lead: "For this browser.", actions: theme() }),
      card({ title: "Delete your account", lead: "This cannot be undone.", actions: button("Delete account", forget, { kind: "danger" }) })),
  };
}
