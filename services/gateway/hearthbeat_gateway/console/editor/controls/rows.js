// A map or a list of any length, with a row for each of its values.

import { h, redraw } from "../../core/dom.js";
import { home } from "../../core/home.js";
import { button, iconButton } from "../../ui/parts.js";
import { Unfinished, mapOf, pairsOf } from "../slot.js";
import { group } from "./plain.js";
import { freeName, readableOf } from "./template.js";

let lastId = 0;

const listOf = (values) => (values.includes(undefined) ? new Unfinished(values, "Fill in each item, or remove it.") : values);

/** The rows of a value. They are remembered between edits, so that a row keeps its focus while its key is typed. */
function rowsOf({ memory, shape, value }) {
  if (!memory.rows || memory.of !== value) {
    const pairs = shape.type === "map" ? pairsOf(value) : (value?.typed ?? value ?? []).map((item) => [null, item]);
    Object.assign(memory, { of: value, rows: pairs.map(([name, held]) => ({ id: ++lastId, name, value: held })) });
  }
  return memory.rows;
}

/** `draw` draws the slot of one value. A `bare` one has its title and hint shown by its card. */
export function rows(slot, draw, { bare = false } = {}) {
  const { shape, memory, form } = slot;
  const [all, isMap] = [rowsOf(slot), shape.type === "map"];
  const noun = isMap ? (shape.keyLabel ?? "Name").toLowerCase() : "item";

  function write() {
    const value = isMap ? mapOf(all.map((row) => [row.name, row.value])) : listOf(all.map((row) => row.value));
    slot.set((memory.of = all.length || shape.default !== null ? value : undefined));
  }
  const rearrange = (change, focus) => () => {
    form.clearErrors();
    change();
    write();
    redraw(() => document.querySelector(focus())?.focus());
  };

  function rowView(row, index) {
    const thing = shape.control === "thing" && home.things.get(row.value);
    function after() {
      const chosen = shape.control === "thing" && home.things.get(row.value);
      if (chosen && (!row.name || row.name === row.proposed)) row.name = row.proposed = freeName(slot.editing.draft, chosen);
      write();
    }
    const path = isMap && !(slot.value instanceof Unfinished) ? `${slot.path}.${row.name}` : `${slot.path}[${index}]`;
    const title = shape.control === "thing" ? "Thing" : isMap ? "Value" : `Item ${index + 1}`;
    const hint = thing && row.name ? [...readableOf(thing), "name"].map((part) => `${row.name}.${part}`).join(", ") : undefined;
    const value = draw(slot.inner({ shape: { ...shape.each, title, hint }, holder: row, key: "value", path, after, required: true }));
    const oninput = ({ target }) => {
      row.name = target.value.trim() && target.value;
      form.clearErrors();
      write();
    };
    const name = isMap && form.input(`row${row.id}`, shape.keyLabel ?? "Name", { value: row.name, autocapitalize: "off", spellcheck: "false", oninput });
    return h("li.pair", { key: row.id, id: `row${row.id}` },
      h("div.pair-fields", shape.control === "thing" ? [value, name] : [name, value]),
      iconButton("close", `Remove ${row.name || `${noun} ${index + 1}`}`, rearrange(() => all.splice(index, 1), () => `#add-row${memory.id} button`)));
  }

  memory.id ??= ++lastId;
  const blank = () => ({ id: ++lastId, name: "", value: shape.each.type === "json" ? "" : undefined });
  const add = rearrange(() => all.push(blank()), () => `#row${all.at(-1).id} :is(input, select, textarea)`);
  return group(slot, h("fieldset",
    h("legend", { class: bare && "unseen" }, shape.title),
    !bare && shape.hint && h("p.hint", shape.hint),
    all.length > 0 && h("ul.pairs", all.map(rowView)),
    all.length < (shape.maxProperties ?? shape.maxItems ?? Infinity) &&
      h("div.adder", { id: `add-row${memory.id}` }, button(`Add ${/^[aeiou]/.test(noun) ? "an" : "a"} ${noun}`, add, { shape: "plus", kind: "small" }))));
}
