// Where the signed-in member has this home's notifications sent.

import { get, post, remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { Form } from "./form.js";
import { card, iconButton, row, rows } from "./parts.js";
import { Remote } from "./remote.js";

export function ownTargetsCard() {
  const path = `${home.path}/members/me/targets`;
  const targets = new Remote(() => get(path));
  const form = new Form((values) => post(path, values).then(() => targets.reload()));

  function targetRow({ id, service, failing }, index) {
    const drop = () => remove(`${path}/${id}`).then(() => targets.reload());
    return row({ key: id, shape: "bell", tone: failing && "warn", title: `${service}://…`, detail: failing && "Its last delivery failed." },
      iconButton("close", `Remove target ${index + 1}, ${service}`, drop));
  }

  return () => card({ title: "Your notifications", lead: "Have what this home tells you sent to your phone or your chat." },
    targets.view(({ items, allowed }) => [
      rows(items.map(targetRow), allowed.length ? "They go nowhere else yet." : "This platform's operator allows no service yet."),
      allowed.length > 0 && h("div.inline", form.view({ submit: "Add target" },
        form.input("url", "Target URL", { autocapitalize: "off", spellcheck: "false", hint: `Like ${allowed.join(" or ")}` }))),
    ]));
}
