// A list of entries as cards that fold to a sentence. The lists inside an entry hang below its card,
// so that depth costs a few pixels on one side only.

import { h, redraw } from "../core/dom.js";
import { home } from "../core/home.js";
import { copy } from "../core/json.js";
import { around, isOutline, pathTo, placesIn, rootOf, walk, within } from "../core/language.js";
import { ask } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { button, iconButton } from "../ui/parts.js";
import { entryForm } from "./entry-form.js";
import { beside, blankOf, destinations, hasRoom, insert, move, takeOut } from "./moving.js";
import { sentenceOf } from "./sentence.js";
import { fieldsInUse, memoryOf } from "./slot.js";
import { firstOmission } from "./unfinished.js";

const LONGEST_QUOTE = 40;
let lastId = 0;

/** An entry keeps its elements, and so the focus, when it moves within its list. */
const idOf = (holder, key) => (memoryOf(holder, key).id ??= `entry${++lastId}`);
const focus = (...selectors) => redraw(() => selectors.map((each) => document.querySelector(each)).find(Boolean)?.focus());

/** Open whatever hides the field that a refusal names. */
export function reveal(draft, path) {
  for (const place of walk(rootOf(draft)).filter((each) => within(path, each.path))) {
    const field = place.kind.fields.find(({ key }) => within(path, pathTo(place, key)));
    const memory = memoryOf(place.entry);
    memory.open ||= !(field && isOutline(field));
    // A fault of the whole entry may be in any of its fields.
    if (field?.advanced ?? !field) memory.more = true;
  }
}

/** Wrap a change to the order of entries. It clears the errors, which name entries by their position. */
const rearrange = (editing, change) => () => {
  editing.form.clearErrors();
  editing.removed = null;
  change();
};

function nameOfList(editing, { parent, field }) {
  if (!parent.parent) return field.title;
  const numbers = [parent, ...around(parent)].slice(0, -1).map(({ index }) => index + 1).reverse().join(".");
  const sentence = sentenceOf(editing, parent);
  const quoted = sentence.length > LONGEST_QUOTE ? `${sentence.slice(0, LONGEST_QUOTE)}…` : sentence;
  return parent.kind.name ? `${numbers} ${quoted} › ${field.title}` : `${numbers} ${quoted}`;
}

function tools(editing, place, name) {
  const { entry, parent, field, index } = place;
  const id = idOf(entry);
  const to = (target, tool) => rearrange(editing, () => {
    move(place, target);
    if (!isOutline(field)) reveal(editing.draft, pathTo(walk(rootOf(editing.draft)).find((each) => each.entry === entry).parent, target.field.key));
    focus(`#${id}-${tool} button`, `#${id} .entry-more`);
  });
  const step = (way, tool) => {
    const target = beside(place, way);
    return target && h("span", { id: `${id}-${tool}` }, iconButton(tool, `Move ${name} ${tool}`, to(target, tool)));
  };
  const targets = destinations(editing.draft, place);
  const moveTo = () => ask({
    title: `Move ${name}`,
    submit: "Move",
    fields: (form) => form.select("target", "To", targets.map((target, number) => [number, nameOfList(editing, target)])),
    action: ({ target }) => to(targets[target], "to")(),
  });
  const duplicate = rearrange(editing, () => {
    const twin = copy(entry);
    insert({ parent, field, index: index + 1 }, twin);
    editing.tooled = null;
    focus(`#${idOf(twin)} .entry-more`);
  });
  const discard = rearrange(editing, () => {
    editing.removed = { place, sentence: sentenceOf(editing, place) };
    editing.tooled = null;
    takeOut(place);
    focus(".removed button");
  });
  return h("div.entry-tools",
    step(-1, "up"), step(1, "down"),
    targets.length > 0 && h("span", { id: `${id}-to` }, button("Move to…", moveTo, { kind: "small", name: `Move to…, ${name}` })),
    hasRoom(parent, field) && iconButton("copy", `Copy ${name}`, duplicate),
    iconButton("bin", `Remove ${name}`, discard));
}

function entryView(editing, place) {
  const { entry, kind, path, field, index } = place;
  const [memory, id, name] = [memoryOf(entry), idOf(entry), `${field.noun} ${index + 1}`];
  const used = fieldsInUse(place);
  const isSpare = (list) => !list.required && !entry[list.key]?.length;
  const isFolded = (each) => !isOutline(each);
  const line = [icon(kind.icon), h("span", sentenceOf(editing, place))];
  const tooled = editing.tooled === entry;

  // The inner parts are drawn first, so that each shows its own errors before this card takes the rest.
  const form = memory.open && entryForm(editing, place);
  const lists = used.filter((each) => each.type === "entries" && (memory.open || !(isFolded(each) || isSpare(each))))
    .map((list) => branchView(editing, place, list));
  const error = editing.form.error(path);
  return h("li", { key: id }, h("div.entry", { id, role: "group", "aria-label": `${name}: ${kind.title}`, "data-path": path },
    h("div.entry-card", { class: error && "refused" },
      h("div.entry-head",
        h("h3", used.some(isFolded)
          ? h("button.entry-line", { type: "button", "aria-expanded": Boolean(memory.open), onclick: () => (memory.open = !memory.open) }, line, icon("down"))
          : h("span.entry-line", line)),
        h("button.button.bare.entry-more", { type: "button", "aria-label": `Move, copy or remove ${name}`, "aria-expanded": tooled, onclick: () => (editing.tooled = tooled ? null : entry) }, icon("more"))),
      tooled && tools(editing, place, name),
      form, error),
    lists));
}

function branchView(editing, parent, field) {
  const isPlain = !parent.kind.name || field.offered().length === 1;
  return h("div.branch", { key: field.key, role: "group", "aria-label": field.title },
    !isPlain && h("p.branch-title", field.title), listView(editing, parent, field));
}

function menu(kinds, add) {
  const isBarred = ({ needs }) => needs === "owner" && !home.can("owner");
  const option = (kind) => h("button.button.small", { type: "button", title: kind.description, disabled: isBarred(kind), onclick: () => add(kind) }, icon(kind.icon), kind.title);
  return h("div.kinds", [...Map.groupBy(kinds, ({ group }) => group)].map(([group, some]) => [
    h("p.branch-title", group),
    h("div.chips", some.map(option)),
    some.some(isBarred) && h("p.hint", "Only an owner of this home can add these, since they reach past its things."),
  ]));
}

function adder(editing, parent, field) {
  const id = idOf(parent.entry, field.key);
  const kinds = field.offered();
  const add = (kind) => rearrange(editing, () => {
    const siblings = placesIn(parent, field);
    for (const sibling of siblings) memoryOf(sibling.entry).open &&= Boolean(firstOmission(sibling));
    const entry = blankOf(kind);
    insert({ parent, field, index: siblings.length }, entry);
    memoryOf(entry).open = true;
    editing.adding = editing.tooled = null;
    focus(...[".entry-form :is(input, select, textarea)", ".adder button", ".entry-more"].map((inside) => `#${idOf(entry)} ${inside}`));
  })();
  // The button names its branch, because the buttons of branches that end together stand one under another.
  const whither = parent.parent && field.noun === "step" ? ` to “${parent.kind.name ? field.title : sentenceOf(editing, parent)}”` : "";
  const isOpen = editing.adding === id;
  const onclick = () => (kinds.length === 1 ? add(kinds[0]) : (editing.adding = isOpen ? null : id));
  return h("div.adder",
    h("button.button.small", { type: "button", "aria-expanded": kinds.length > 1 ? isOpen : null, onclick }, icon(isOpen ? "close" : "plus"), `Add a ${field.noun}${whither}`),
    isOpen && menu(kinds, add));
}

function removedView(editing) {
  const { place, sentence } = editing.removed;
  const undo = rearrange(editing, () => {
    insert(place, place.entry);
    focus(`#${idOf(place.entry)} .entry-more`);
  });
  return h("li.removed", { key: "removed" }, h("span.muted", `Removed: ${sentence}`), button("Undo", undo, { kind: "small" }));
}

export function listView(editing, parent, field) {
  const items = placesIn(parent, field).map((place) => entryView(editing, place));
  const gone = editing.removed?.place;
  if (gone?.parent.entry === parent.entry && gone.field === field) items.splice(gone.index, 0, removedView(editing));
  return [
    items.length > 0 && h("ol.entries", items),
    editing.form.error(pathTo(parent, field.key)),
    hasRoom(parent, field) ? adder(editing, parent, field) : h("p.muted", `This holds at most ${field.maxItems}.`),
  ];
}
