import { h } from "../core/dom.js";
import { session, signIn } from "../core/session.js";
import { Form } from "../ui/form.js";
import { note } from "../ui/parts.js";
import { brand } from "../ui/shell.js";

export function signInScreen(enter) {
  const form = new Form(async (credentials) => {
    await signIn("/sessions", credentials);
    await enter();
  });

  const view = () => h("main.gate",
    brand(),
    h("div.card",
      h("h1", "Sign in"),
      session.notice && note("warn", session.notice),
      form.view({ submit: "Sign in" },
        form.input("email", "E-mail", { inputmode: "email", autocapitalize: "off", autocomplete: "username" }),
        form.input("password", "Password", { type: "password", autocomplete: "current-password" }))),
    h("p.muted", "First time here? Open the link that ", h("code", "hearthbeat up"), " printed, then set a password under Account."));
  return () => {
    document.title = "Sign in · Hearthbeat";
    return view();
  };
}
