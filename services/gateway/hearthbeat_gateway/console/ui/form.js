// A form that shows each error, the browser's or the API's, beside the field that it is about.

import { Problem } from "../core/api.js";
import { h, redraw } from "../core/dom.js";
import { capitalised } from "../core/words.js";
import { note } from "./parts.js";

let lastId = 0;

/** Whether `do[2].set` is the field `do[2]` or lies within it. */
const within = (field, name) => field?.startsWith(name) && /^($|[.[])/.test(field.slice(name.length));

export class Form {
  #id = `form${++lastId}`;
  busy = false;
  #errors = [];
  #shown = new Set();

  /** `action` gets the values by name, and the form's element. */
  constructor(action) {
    this.action = action;
  }

  clearErrors() {
    this.#errors = [];
  }

  async #submit(event) {
    event.preventDefault();
    const element = event.currentTarget;
    if (this.busy) return;
    this.#errors = [...element.elements]
      .filter((control) => control.willValidate && !control.validity.valid)
      .map((control) => ({ field: control.name, message: control.validationMessage }));
    if (!this.#errors.length) {
      this.busy = true;
      try {
        await this.action(Object.fromEntries(new FormData(element)), element);
      } catch (error) {
        if (!(error instanceof Problem)) throw error;
        this.#errors = [error];
      } finally {
        this.busy = false;
      }
    }
    redraw(() => element.querySelector("[aria-invalid=true], .error")?.focus());
  }

  /** An error shows once, at the first place that asks for it. So ask for fields before their group. */
  error(name) {
    const error = this.#errors.find((each) => !this.#shown.has(each) && within(each.field, name));
    if (!error) return null;
    this.#shown.add(error);
    // Beside its label, a field needs no `light.brightness` to name it.
    const message = error.message.replace(/^\w+\.\w+ (?=must )/, "");
    return h("p.error", { id: `${this.#id}-${name}-error`, tabindex: -1 }, capitalised(message));
  }

  field(name, label, control, hint) {
    const id = `${this.#id}-${name}`;
    const error = this.error(name);
    const described = [error && `${id}-error`, hint && `${id}-hint`].filter(Boolean).join(" ");
    const states = { "aria-invalid": Boolean(error), "aria-describedby": described || null };
    Object.assign(control.props, { id, name, ...states });
    return h("div.field", { key: name.replace(/^.*\]/, "") },
      h("label", { for: id }, label), control, error, hint && h("p.hint", { id: `${id}-hint` }, hint));
  }

  input(name, label, { hint, ...props } = {}) {
    return this.field(name, label, h("input", { required: true, autocomplete: "off", ...props }), hint);
  }

  /** `choices` are `[value, label]` pairs. */
  select(name, label, choices, { hint, initial, ...props } = {}) {
    return this.field(name, label, h("select", props, options(choices, initial)), hint);
  }

  /** The form, ending in its button and any error that no field showed. */
  view({ submit, kind = "primary", beside }, ...content) {
    const rest = this.#errors.find((error) => !this.#shown.has(error));
    this.#shown.clear();
    return h("form.form", { key: this.#id, novalidate: true, onsubmit: (event) => this.#submit(event) },
      content,
      rest && h("div", { role: "alert" }, note("bad", rest.field && /^[a-z]/.test(rest.message) && `${rest.field} `, rest.message)),
      h("div.actions", h("button.button", { class: kind, "aria-busy": this.busy }, submit), beside));
  }
}

export function options(choices, initial) {
  return choices.map(([value, label]) =>
    h("option", { key: value, defaultValue: String(value), selected: value === initial }, label));
}

export function checkbox(label, props, hint) {
  return h("label.check", { key: props.key },
    h("input", { type: "checkbox", ...props }), h("span", label, hint && h("span.hint", hint)));
}

/** The values that differ from the saved ones, as the body of a PATCH. */
export function changed(saved, values) {
  return Object.fromEntries(Object.entries(values).filter(([name, value]) => value !== saved[name]));
}
