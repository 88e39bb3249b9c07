// Form fields that write straight into one trigger, condition or step of the draft.

import { h } from "../core/dom.js";
import { byName, home } from "../core/home.js";
import { checkbox, options } from "../ui/form.js";
import { same } from "./draft.js";

const GONE = "(no longer here)";
const refits = new WeakMap();

export const named = (items) => byName(items).map(({ id, name }) => [id, name]);
export const roomChoices = () => named(home.rooms.values());
export const thingsThat = (test) => [...home.things.values()].filter(test);

export function thingChoices(test) {
  return byName(thingsThat(test)).map(({ id, name, roomId }) => {
    const room = home.rooms.get(roomId);
    return [id, room ? `${name} (${room.name})` : name];
  });
}

export class Fields {
  /** `path` is the item's place in the routine as the API's errors name it, such as `do[2]`. */
  constructor(form, item, path) {
    Object.assign(this, { form, item, path });
  }

  /** An empty field is a key left out. */
  #write(key, value) {
    if (value === "" || value == null) delete this.item[key];
    else this.item[key] = value;
  }

  text(key, label, props = {}) {
    const oninput = ({ target }) => this.#write(key, target.value);
    return this.form.input(`${this.path}.${key}`, label, { value: this.item[key], oninput, ...props });
  }

  number(key, label, props = {}) {
    const oninput = ({ target }) => this.#write(key, target.value && target.valueAsNumber);
    return this.text(key, label, { type: "number", oninput, ...props });
  }

  time(key, label) {
    const value = this.item[key]?.replace(/^(\d\d:\d\d):00$/, "$1");
    return this.text(key, label, { type: "time", value, step: value?.length > 5 ? 1 : null });
  }

  /** Text with suggestions, for where a thing may know more words than it lists. */
  word(key, label, words = [], props = {}) {
    const list = `${this.path}.${key}-words`;
    return [this.text(key, label, { list, ...props }), h("datalist", { id: list }, options(words.map((word) => [word])))];
  }

  /**
   * `choices` are `[value, label]`, of any type. `none` labels the choice of no value, and makes it
   * optional. `unsaid` is what the platform takes when the key is absent.
   */
  choose(key, label, choices, { none, then, unsaid = "" } = {}) {
    const value = this.item[key] ?? unsaid;
    const listed = value === "" || choices.some(([choice]) => choice === value);
    const prompt = choices.length ? "Choose…" : "None in this home";
    const blank = none || value === "" ? [["", none ?? prompt]] : [];
    const all = [...blank, ...choices, ...(listed ? [] : [[value, GONE]])];
    const onchange = ({ target }) => {
      this.#write(key, all[target.selectedIndex][0]);
      then?.();
    };
    return this.form.select(`${this.path}.${key}`, label, all, { value, required: !none, onchange });
  }

  /**
   * Set `keys` to what `fit` makes of the values that the user last gave them. Arrow keys choose
   * every thing on the way to the wanted one, and those must cost nothing.
   */
  refit(keys, fit) {
    const present = () => structuredClone(Object.fromEntries(keys.map((key) => [key, this.item[key]])));
    const last = refits.get(this.item);
    const given = last && same(last.fitted, present()) ? last.given : present();
    Object.assign(this.item, fit(structuredClone(given)));
    refits.set(this.item, { given, fitted: present() });
  }

  flag(key, label, hint) {
    const onchange = ({ target }) => (this.item[key] = target.checked);
    return this.group(key, checkbox(label, { checked: Boolean(this.item[key]), onchange }, hint));
  }

  /** Any number of the choices, kept in their order. */
  several(key, label, choices, hint) {
    const chosen = this.item[key] ?? [];
    const gone = chosen.filter((value) => !choices.some(([choice]) => choice === value));
    const all = [...choices, ...gone.map((value) => [value, GONE])];
    const box = ([value, text]) => {
      const onchange = ({ target }) => {
        this.item[key] = all.map(([each]) => each).filter((each) => (each === value ? target.checked : chosen.includes(each)));
      };
      return checkbox(text, { key: value, checked: chosen.includes(value), onchange });
    };
    return this.group(key, h("fieldset", h("legend", label), hint && h("p.hint", hint), h("div.chips", all.map(box))));
  }

  /** A line of its own, followed by any error within `key` that its content did not show. */
  group(key, content) {
    return h("div.wide", content, this.form.error(`${this.path}.${key}`));
  }

  /** The fields of an object within this one. */
  inner(key) {
    return new Fields(this.form, this.item[key], `${this.path}.${key}`);
  }
}
