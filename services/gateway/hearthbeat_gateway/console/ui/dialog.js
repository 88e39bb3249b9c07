// One modal question at a time.

import { h, redraw } from "../core/dom.js";
import { Form } from "./form.js";

let asked = null;

const close = () => document.querySelector("dialog")?.close();

export const dropDialog = () => (asked = null);

/** Ask before `action`. `fields` draws the form's fields, if it has any. */
export function ask({ title, text, fields, submit, kind, action }) {
  const form = new Form(async (values) => {
    await action(values);
    if (asked?.form === form) close();
  }, { closes: true });
  asked = { title, text, fields, submit, kind, form };
  redraw();
}

export function askToDelete(name, text, action) {
  ask({ title: `Delete ${name}?`, text, submit: "Delete", kind: "danger solid", action });
}

export function dialogView() {
  if (!asked) return null;
  const { title, text, fields, submit, kind, form } = asked;
  // Enter must not act by accident, as it would on the first button, or on a deletion's tick box.
  const cancel = h("button.button", { type: "button", autofocus: !fields || Boolean(kind?.includes("danger")), onclick: close }, "Cancel");
  const props = {
    "aria-labelledby": "dialog-title",
    created: (dialog) => dialog.showModal(),
    onclose: dropDialog,
  };
  return h("dialog", props,
    h("h2", { id: "dialog-title" }, title),
    form.view({ submit, kind, beside: cancel }, text && h("p", text), fields?.(form)));
}

addEventListener("hashchange", close);
