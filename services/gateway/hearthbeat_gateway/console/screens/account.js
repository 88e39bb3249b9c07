// The signed-in user's own account.

import { patch } from "../core/api.js";
import { h } from "../core/dom.js";
import { session, signOut } from "../core/session.js";
import { Form, options } from "../ui/form.js";
import { ownDataCards } from "../ui/own-data.js";
import { button, card, page } from "../ui/parts.js";
import { chooseTheme, chosenTheme } from "../ui/theme.js";
import { toast } from "../ui/toast.js";
import { providerCard, signInsCard, tokensCard } from "../ui/ways-in.js";

const THEMES = [["system", "As the system"], ["light", "Light"], ["dark", "Dark"]];

export function accountScreen() {
  const [provider, signIns, tokens] = [providerCard(), signInsCard(), tokensCard()];
  const form = new Form(async ({ email, password, currentPassword }) => {
    const edit = { ...form.edited({ email }), password: password || undefined, currentPassword: currentPassword || undefined };
    session.user = await patch("/users/me", edit);
    toast("Saved.");
    if (password) await Promise.all([signIns.reload(), tokens.reload()]);
  });
  const secret = (name, label, autocomplete, props) => form.input(name, label, { type: "password", autocomplete, ...props });
  const theme = () =>
    h("select", { "aria-label": "Theme", value: chosenTheme(), onchange: ({ target }) => chooseTheme(target.value) }, options(THEMES));

  return {
    view: () => page({ title: "Account", lead: session.user.email, narrow: true, actions: button("Sign out", signOut) },
      card({ title: "Signing in" }, form.view({ submit: "Save" },
        form.input("email", "E-mail", { inputmode: "email", autocomplete: "username", initial: session.user.email }),
        session.user.hasPassword && secret("currentPassword", "Current password", "current-password", { hint: "Any change here needs it." }),
        secret("password", "New password", "new-password", { required: false, hint: "Changing it signs you out everywhere else, and ends your API tokens." }))),
      provider(),
      signIns(),
      tokens(),
      card({ title: "Appearance", lead: "For this browser.", actions: theme() }),
      ownDataCards()),
  };
}
