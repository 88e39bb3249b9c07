// The routine language, read from the model's JSON Schema, which the gateway serves as a module.
//
// A kind is one sort of trigger, condition or step, and an entry is one of them in a routine. A
// shape says what a value may be, and a field is a shape with a key. The model's `form.py` explains
// what both take from `x-form`.

import { SCHEMA } from "./routine-schema.js";
import { plain, spaced } from "./words.js";

const NOUNS = { when: "trigger", only: "condition", do: "step" };
const TEMPLATE = "#/$defs/Template";

const defined = (ref) => SCHEMA.$defs[ref.split("/").at(-1)];
const refsOf = (list) => String(Object.values(list.items.discriminator?.mapping ?? {}));

/**
 * Follow a schema's `$ref` and drop its null. A union of a value and a template becomes the value, marked
 * `computable`.
 */
function unwrapped({ $ref, anyOf, oneOf, ...node }) {
  if ($ref) {
    const { title, description, ...target } = defined($ref);
    return { ...unwrapped(target), ...node };
  }
  const all = anyOf ?? oneOf ?? [];
  const arms = all.filter((arm) => arm.type !== "null" && arm.$ref !== TEMPLATE);
  const computable = all.some((arm) => arm.$ref === TEMPLATE);
  return { ...(arms.length === 1 && unwrapped(arms[0])), ...(computable && { computable }), ...node };
}

/** The shape of a schema. Its `type` is entries, list, map, enum, boolean, integer, number, string or json. */
function shapeOf(given, inherited = {}) {
  const { "x-form": form = {}, ...node } = unwrapped(given);
  const shape = { hint: node.description, example: node.examples?.[0], ...node, ...inherited, ...form };
  const { control, having, literal, labels } = shape;
  const inner = (part) => shapeOf(part, { control, having, literal, labels });
  if (node.type === "array") {
    const holdsEntries = node.items.discriminator || (node.items.$ref && defined(node.items.$ref).properties);
    return holdsEntries ? entriesShape(shape) : { ...shape, type: "list", each: inner(node.items) };
  }
  if (node.type === "object" && !node.properties) {
    return { ...shape, type: "map", keyLabel: form.key, each: inner(Object.values(node.patternProperties ?? {})[0] ?? node.additionalProperties) };
  }
  if (node.enum) return { ...shape, type: "enum" };
  return node.type && !node.properties ? shape : { ...shape, type: "json", computable: !literal && (node.computable ?? !node.type) };
}

const kinds = new Map();

/** The shape of a list of entries. Kinds contain lists of themselves, so the list finds its kinds only when asked. */
function entriesShape(shape) {
  const refs = shape.items.discriminator ? shape.items.oneOf.map(({ $ref }) => $ref) : [shape.items.$ref];
  const root = Object.keys(NOUNS).find((key) => refsOf(SCHEMA.properties[key]) === refsOf(shape));
  const all = () => refs.map((ref) => kinds.get(ref) ?? kinds.set(ref, kindOf(defined(ref))).get(ref));
  return {
    ...shape,
    type: "entries",
    noun: NOUNS[root] ?? all()[0].title.toLowerCase(),
    offered: () => all().filter(({ name }) => !shape.without?.includes(name)),
    kindOf: (entry) => all().find(({ name }) => name === entry.kind),
  };
}

function kindOf({ properties: { kind, ...properties }, required = [], title, description, "x-form": form }) {
  const fields = Object.entries(properties).map(([key, node]) =>
    ({ title: spaced(key), required: required.includes(key), ...shapeOf(node), key }));
  return { name: kind?.const, title: plain(kind?.const ?? title), icon: "routine", group: "More", either: [], description, ...form, fields };
}

export const ROUTINE = kindOf(SCHEMA);
export const fieldOf = (kind, key) => kind.fields.find((field) => field.key === key);
export const listsOf = (kind) => kind.fields.filter(({ type }) => type === "entries");

/** Steps, and branches of them, are a routine's outline. Conditions and triggers are in their entry's sentence. */
export const isOutline = (field) => field.type === "entries" && !["condition", "trigger"].includes(field.noun);

const stepKind = (name) => fieldOf(ROUTINE, "do").kindOf({ kind: name });
export const stepTitle = (name) => stepKind(name)?.title ?? plain(name);
export const holdsSteps = (name) => stepKind(name)?.fields.some(isOutline);

export const isTemplate = (value) => typeof value?.template === "string" && Object.keys(value).length === 1;

/** Whether `do[2].set` is the field `do[2]` or lies within it. */
export const within = (path, outer) => Boolean(path?.startsWith(outer)) && /^($|[.[])/.test(path.slice(outer.length));
export const pathTo = ({ path }, key) => (path ? `${path}.${key}` : key);

/** A place is an entry with its kind, and where it stands: in the list `field` of the place `parent`. */
export const rootOf = (routine) => ({ entry: routine, kind: ROUTINE, path: "" });

export const placesIn = (parent, field) => (parent.entry[field.key] ?? []).map((entry, index) =>
  ({ entry, kind: field.kindOf(entry), path: `${pathTo(parent, field.key)}[${index}]`, parent, field, index }));

/** Every place inside `parent`, each before the places inside it. */
export const walk = (parent) => listsOf(parent.kind).flatMap((field) => placesIn(parent, field)).flatMap((place) => [place, ...walk(place)]);

/** The places that contain a place, from the nearest to the routine itself. */
export const around = ({ parent }) => (parent ? [parent, ...around(parent)] : []);

/** The ids that an entry's own fields give for this control, such as "thing". */
export const idsIn = ({ entry, kind }, control) =>
  kind.fields.filter((field) => field.control === control).flatMap(({ key }) => entry[key] ?? []);

/** A saved routine's sentence for one of its places. */
export const describedAs = ({ description }, { parent, field, index, path }) =>
  (parent.parent ? description.inside?.[path] : description[field.key][index]);
