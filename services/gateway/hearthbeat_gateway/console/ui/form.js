// A form that keeps what the user has typed apart from what is saved, and shows each error, the
// browser's or the API's, beside the field that it is about.

import { Problem } from "../core/api.js";
import { h, redraw } from "../core/dom.js";
import { within } from "../core/language.js";
import { capitalised, fieldName, sameName } from "../core/words.js";
import { note } from "./parts.js";

let lastId = 0;

export class Form {
  #id = `form${++lastId}`;
  busy = false;
  #errors = [];
  #shown = new Set();
  #typed = new Map();
  #initial = new Map();

  /**
   * `action` gets every value by name. A form that `closes` when it succeeds would lose whatever
   * was typed meanwhile, so it takes no typing while it is busy.
   */
  constructor(action, { closes = false } = {}) {
    Object.assign(this, { action, closes });
  }

  get locked() {
    return this.closes && this.busy;
  }

  typed(name) {
    return this.#typed.get(name);
  }

  /** The values of the fields that the user edited. As a PATCH, it undoes nobody else's change. */
  edited(values) {
    return Object.fromEntries(Object.entries(values).filter(([name]) => this.#typed.has(name)));
  }

  clearErrors() {
    this.#errors = [];
  }

  /** Show an error that was found by something other than submitting the form. */
  showError(error) {
    this.#errors = [error];
    redraw(() => document.querySelector("form [aria-invalid=true], form .error")?.focus());
  }

  #note({ target }) {
    const value = target.type === "checkbox" ? target.checked : target.value;
    // A field that is changed back to its initial value counts as unedited, unless a save is about to change
    // that value.
    if (!this.busy && value === this.#initial.get(target.name)) this.#typed.delete(target.name);
    else this.#typed.set(target.name, value);
    this.#errors = this.#errors.filter((error) => !target.name || !within(error.field, target.name));
  }

  /** The fields that were sent, and not edited since, show what is saved again. */
  #settle(sent, element) {
    for (const [name, value] of sent) {
      if (this.#typed.get(name) !== value) continue;
      this.#typed.delete(name);
      const control = element.elements.namedItem(name);
      if (control?.dataset?.startsEmpty !== undefined) control.value = "";
    }
  }

  async #submit(event) {
    event.preventDefault();
    const element = event.currentTarget;
    if (this.busy) return;
    this.#errors = [...element.elements]
      .filter((control) => control.willValidate && !control.validity.valid)
      .map((control) => ({ field: control.name, message: control.validationMessage }));
    if (!this.#errors.length) {
      const sent = new Map(this.#typed);
      this.busy = true;
      try {
        await this.action(Object.fromEntries(new FormData(element)));
        if (!this.closes) this.#settle(sent, element);
      } catch (error) {
        if (!(error instanceof Problem)) throw error;
        this.#errors = [error];
      } finally {
        this.busy = false;
      }
    }
    redraw(() => element.querySelector("[aria-invalid=true], .error")?.focus());
  }

  /**
   * A field's element id. Spaces are escaped: a name may hold a key that the user typed, and ARIA separates
   * ids by spaces.
   */
  #idOf(name) {
    return `${this.#id}-${name.replaceAll(" ", "%20")}`;
  }

  /** An error shows once, at the first place that asks for it. So ask for fields before their group. */
  error(name) {
    const error = this.#errors.find((each) => !this.#shown.has(each) && within(each.field, name));
    if (!error) return null;
    this.#shown.add(error);
    // Beside its label, a field needs no `light.brightness` to name it.
    const message = error.message.replace(/^\w+\.\w+ (?=must )/, "");
    return h("p.error", { id: `${this.#idOf(name)}-error`, tabindex: -1 }, capitalised(message));
  }

  field(name, label, control, hint) {
    const id = this.#idOf(name);
    const error = this.error(name);
    const described = [error && `${id}-error`, hint && `${id}-hint`].filter(Boolean).join(" ");
    const states = { "aria-invalid": Boolean(error), "aria-describedby": described || null };
    Object.assign(control.props, { id, name, ...states });
    return h("div.field", { key: control.props.key ?? name.replace(/^.*\]/, "") },
      h("label", { for: id }, label), control, error, hint && h("p.hint", { id: `${id}-hint` }, hint));
  }

  /**
   * A field shows `initial`, and follows it, until the user edits it. One that starts empty is left
   * alone until then, since a password manager may fill it without an event.
   */
  #holding(name, initial, props = {}) {
    if ("value" in props) return {};
    if (initial !== undefined) this.#initial.set(name, String(initial ?? ""));
    if (this.#typed.has(name)) return { value: this.#typed.get(name), "data-starts-empty": initial === undefined };
    return initial === undefined ? { "data-starts-empty": true } : { value: initial };
  }

  input(name, label, { hint, initial, ...props } = {}) {
    const usual = { required: true, autocomplete: "off", readonly: this.locked };
    return this.field(name, label, h("input", { ...usual, ...this.#holding(name, initial, props), ...props }), hint);
  }

  /** A field for a name, which warns when one of `others` has it already. */
  name(label, others, warning, props = {}) {
    const wanted = props.value ?? this.#typed.get("name") ?? props.initial ?? "";
    const taken = !this.busy && others.some((other) => sameName(other.name, wanted));
    return this.input("name", label, { ...props, hint: taken && h("span.caution.warn", { role: "status" }, warning) });
  }

  lines(name, label, initial, hint) {
    return this.field(name, label, h("textarea", { rows: 3, spellcheck: "false", ...this.#holding(name, initial) }), hint);
  }

  /** `choices` are `[value, label]` pairs. */
  select(name, label, choices, { hint, initial = choices[0][0], ...props } = {}) {
    const control = h("select", { disabled: this.locked, ...this.#holding(name, initial, props), ...props }, options(choices));
    return this.field(name, label, control, hint);
  }

  tick(name, label, initial, hint) {
    this.#initial.set(name, initial);
    return checkbox(label, { name, checked: this.#typed.get(name) ?? initial }, hint);
  }

  /** The form, ending in its button and any error that no field showed. */
  view({ submit, kind = "primary", beside }, ...content) {
    const rest = this.#errors.find((error) => !this.#shown.has(error));
    this.#shown.clear();
    const handlers = { onsubmit: (event) => this.#submit(event), oninput: (event) => this.#note(event) };
    return h("form.form", { key: this.#id, novalidate: true, ...handlers },
      content,
      rest && h("div", { role: "alert" }, note("bad", rest.field && /^[a-z]/.test(rest.message) && `${fieldName(rest.field)}: `, rest.message)),
      h("div.actions", h("button.button", { class: kind, "aria-busy": this.busy }, submit), beside));
  }
}

export function options(choices) {
  return choices.map(([value, label, disabled]) => h("option", { key: value, defaultValue: String(value), disabled }, label));
}

export function checkbox(label, props, hint) {
  return h("label.check", { key: props.key },
    h("input", { type: "checkbox", ...props }), h("span", label, hint && h("span.hint", hint)));
}
