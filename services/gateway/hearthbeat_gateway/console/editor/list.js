// One of a routine's three lists, with the means to add, move and remove its items.

import { h, redraw } from "../core/dom.js";
import { icon } from "../ui/icons.js";
import { button, card, iconButton } from "../ui/parts.js";
import { Fields } from "./fields.js";

const keys = new WeakMap();
let lastKey = 0;

/** An item keeps its elements, and so the focus, when it moves. */
function keyOf(item) {
  if (!keys.has(item)) keys.set(item, `item${++lastKey}`);
  return keys.get(item);
}

/** `saved` is the same list as it was last saved. */
export function listCard(form, items, saved, { name, title, lead, noun, kinds, most, ordered }) {
  // Errors name items by their place, which is about to change.
  const rearrange = (change) => () => {
    form.clearErrors();
    change();
  };
  const focus = (selector) => redraw(() => document.querySelector(selector)?.focus());

  function add(kind) {
    items.push({ kind, ...structuredClone(kinds[kind].blank) });
    focus(`#${keyOf(items.at(-1))} :is(input, select)`);
  }

  function itemView(item, index) {
    const { label, shape, form: draw } = kinds[item.kind];
    const [path, place] = [`${name}[${index}]`, `${noun} ${index + 1}`];
    const move = (to) => rearrange(() => to in items && items.splice(to, 0, ...items.splice(index, 1)));
    const discard = rearrange(() => {
      items.splice(index, 1);
      focus(`#add-${name} button`);
    });
    return h("li", { key: keyOf(item) }, h("div.item", { id: keyOf(item), role: "group", "aria-label": `${place}: ${label}` },
      h("div.item-head",
        icon(shape),
        h("h3", ordered ? `${index + 1}. ${label}` : label),
        ordered && items.length > 1 && [iconButton("up", `Move ${place} up`, move(index - 1)), iconButton("down", `Move ${place} down`, move(index + 1))],
        iconButton("close", `Remove ${place}`, discard)),
      h("div.fields", draw(new Fields(form, item, path), item, saved)),
      form.error(path)));
  }

  return card({ title, lead },
    items.length > 0 && h("ol.items", items.map(itemView)),
    form.error(name),
    items.length < most
      ? h("div.adders", { id: `add-${name}`, role: "group", "aria-label": `Add a ${noun}` },
        Object.entries(kinds).map(([kind, { label }]) => button(label, rearrange(() => add(kind)), { shape: "plus", kind: "small" })))
      : h("p.muted", `A routine holds at most ${most} ${noun}s.`));
}
