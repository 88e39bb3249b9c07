// A template in place of a value, and the names that it can read from where it stands.

import { h, redraw } from "../../core/dom.js";
import { readingsOf } from "../../core/fields.js";
import { home } from "../../core/home.js";
import { around, isTemplate, rootOf, walk } from "../../core/language.js";
import { BUILT_IN, RESERVED } from "../../core/routine-schema.js";
import { options } from "../../ui/form.js";
import { icon } from "../../ui/icons.js";
import { button } from "../../ui/parts.js";
import { mapOf, pairsOf } from "../slot.js";
import { lines } from "./plain.js";
import { thingChoices } from "./things.js";

const LONGEST_NAME = 36;
const SOURCES = { now: "The time", sun: "The sun", trigger: "The trigger", wait: "The last wait", repeat: "This pass of the loop" };

const valuesNamedIn = (places) => [...new Set(places.filter(({ kind }) => kind.name === "let").flatMap(({ entry }) => pairsOf(entry.values).map(([name]) => name)))];

/** A template name for a thing, which nothing else in the draft uses: "Hall lamp" is `hall_lamp`. */
export function freeName(draft, thing) {
  const words = thing.name.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().match(/[a-z0-9]+/g) ?? [];
  const stem = (/^[a-z]/.test(words[0] ?? "") ? words : ["thing", ...words]).join("_").slice(0, LONGEST_NAME);
  const taken = new Set([...RESERVED, ...pairsOf(draft.names).map(([name]) => name), ...valuesNamedIn(walk(rootOf(draft)))]);
  let name = stem;
  for (let number = 2; taken.has(name); number++) name = `${stem}_${number}`;
  return name;
}

/**
 * The names by which a template reads a thing: each field's last part, or `capability_part` where two fields
 * share that.
 */
export function readableOf(thing) {
  const fields = readingsOf(thing).map((field) => field.split(/\.(.*)/s));
  const isShared = (part) => part === "name" || fields.filter(([, other]) => other === part).length > 1;
  return fields.map(([capability, part]) => (isShared(part) ? `${capability}_${part}` : part)).filter((name) => /^[A-Za-z]\w*$/.test(name));
}

/** Each source is `{ id, label, paths }`, and `use` is called before one of its paths is inserted. */
function sourcesFor({ editing: { draft }, place }) {
  const all = walk(rootOf(draft));
  const earlier = all.slice(0, all.findIndex(({ entry }) => entry === place.entry));
  const known = {
    trigger: !place.path.startsWith("when"),
    wait: earlier.some(({ kind, entry }) => kind.name === "wait_for" && !around(place).some((outer) => outer.entry === entry)),
    repeat: around(place).some(({ kind }) => kind.name === "repeat"),
  };
  const builtIn = Object.entries(BUILT_IN).filter(([name]) => known[name] ?? true)
    .map(([name, parts]) => ({ id: name, label: SOURCES[name] ?? name, paths: () => parts.map((part) => `${name}.${part}`) }));
  const values = valuesNamedIn(earlier);

  const nameOf = (id) => pairsOf(draft.names).find(([name, named]) => name && named === id)?.[0];
  const things = thingChoices(() => true).map(([id, label]) => {
    const thing = home.things.get(id);
    const name = () => nameOf(id) ?? freeName(draft, thing);
    const paths = () => [...[...readableOf(thing), "name"].map((part) => `${name()}.${part}`), ...readableOf(thing).map((part) => `held.${name()}.${part}`)];
    return { id, label, paths, use: () => nameOf(id) || (draft.names = mapOf([...pairsOf(draft.names), [name(), id]])) };
  });
  const { true: named = [], false: others = [] } = Object.groupBy(things, ({ id }) => Boolean(nameOf(id)));
  return [...named, ...(values.length ? [{ id: "let", label: "Values named earlier", paths: () => values }] : []), ...builtIn, ...others];
}

function picker(slot, write) {
  const { memory } = slot;
  const sources = sourcesFor(slot);
  const source = sources.find(({ id }) => id === memory.source) ?? sources[0];
  const insert = (path) => () => {
    const area = document.getElementsByName(slot.path)[0];
    const [before, after] = [area.value.slice(0, area.selectionStart), area.value.slice(area.selectionEnd)];
    const inTag = /\{[{%](?![^]*[%}]\})/.test(before);
    const upTo = before + (inTag ? path : `{{ ${path} }}`);
    source.use?.();
    memory.source = source.id;
    write(upTo + after);
    redraw(() => {
      area.focus();
      area.setSelectionRange(upTo.length, upTo.length);
    });
  };
  const paths = source.paths();
  return h("div.picker",
    h("select", { "aria-label": "Values of", value: source.id, onchange: ({ target }) => (memory.source = target.value) }, options(sources.map(({ id, label }) => [id, label]))),
    h("div.chips", paths.map((path) => button(path, insert(path), { kind: "small code" }))),
    paths.some((path) => path.startsWith("held.")) && h("p.hint", "“held” is the seconds since that reading changed."));
}

/** `source` is the template's text, which `write` replaces. */
export function templateBox(slot, source, write, hint) {
  const { memory } = slot;
  const props = { value: source, required: true, class: "code", spellcheck: "false", autocapitalize: "off", placeholder: "{{ now.hour }}", hint };
  return h("div.wide",
    lines(slot, { ...props, oninput: ({ target }) => write(target.value) }),
    h("button.disclosure", { type: "button", "aria-expanded": Boolean(memory.picking), onclick: () => (memory.picking = !memory.picking) }, icon("down"), "Insert a value"),
    memory.picking && picker(slot, write));
}

const asSource = (value) => (typeof value === "string" ? value : ["number", "boolean"].includes(typeof value) ? `{{ ${value} }}` : "");

/** The slot's plain control, with a switch to a template if it can hold one. Switching remembers both values. */
export function orTemplate(slot, drawPlain) {
  const { memory, shape, value } = slot;
  const computed = shape.computable && isTemplate(value);
  const hint = shape.control === "duration" ? "It gives seconds." : shape.hint;
  const content = computed ? templateBox(slot, value.template, (template) => slot.set({ template }), hint) : drawPlain();
  if (!content) return null;

  function flip() {
    const was = slot.value;
    slot.set(computed ? memory.other : memory.other ?? { template: asSource(was) });
    memory.other = was;
    slot.form.clearErrors();
    if (!computed) redraw(() => document.getElementsByName(slot.path)[0]?.focus());
  }
  const name = `Template for ${shape.title.toLowerCase()}`;
  return h("div.slot", { key: slot.key },
    content,
    shape.computable && h("button.switch-form", { type: "button", "aria-label": name, title: "Work it out with a template", "aria-pressed": computed, onclick: flip }, icon("braces")));
}
