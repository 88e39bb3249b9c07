// The frame of the screens that come before a sign-in, and their fields.

import { h } from "../core/dom.js";
import { brand } from "./shell.js";
import { toastsView } from "./toast.js";

export function gate({ title, below }, ...content) {
  document.title = `${title} · Hearthbeat`;
  return [
    h("main.gate", { key: title }, brand(), h("div.card", h("h1", title), content), below && h("p.muted", below)),
    toastsView(),
  ];
}

export const emailInput = (form, props) =>
  form.input("email", "E-mail", { inputmode: "email", autocapitalize: "off", autocomplete: "username", ...props });

export const newPasswordInput = (form) =>
  form.input("password", "New password", { type: "password", autocomplete: "new-password", hint: "8 characters or more." });
