// Views describe the page with `h`, and each redraw changes only what differs. Elements therefore
// outlive live updates, and so do focus, scroll and whatever was typed. A string is always text.

const SVG_TAGS = new Set(["svg", "path", "rect", "title"]);
// In these inputs a half-typed text, such as "1.0", differs from the value that it parses to.
const PARSED = "[type=number], [type=time]";
const ATTRIBUTE_NAMES = { defaultValue: "value" };
const NOT_ATTRIBUTES = new Set(["key", "value", "checked", "created"]);

/**
 * Describe an element: `h("a.button", { href }, "Open")`. The properties may be left out.
 * `value` and `checked` hold a control to the program's state; `defaultValue` is the attribute
 * itself. `key` names a list's item, and `created` is called with the new element.
 */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const given = rest[0]?.constructor === Object && !rest[0].isNode ? rest.shift() : {};
  const className = [...classes, given.class].filter(Boolean).join(" ") || null;
  return { isNode: true, tag, props: { ...given, class: className }, children: rest };
}

/** Each child is named by its place in the nested lists, so one that appears shifts no other. */
function named(children, place = "", found = new Map()) {
  children.forEach((child, index) => {
    const key = child?.props?.key;
    if (Array.isArray(child)) named(child, `${place}${index}.`, found);
    else if (child?.isNode) found.set(`${place}${key == null ? index : `#${key}`} ${child.tag}`, child);
    else if (child != null && child !== false) found.set(`${place}${index}`, String(child));
  });
  return found;
}

const drawn = new WeakMap();
const newElements = [];

function create(node) {
  if (typeof node === "string") return document.createTextNode(node);
  const element = SVG_TAGS.has(node.tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", node.tag)
    : document.createElement(node.tag);
  if (node.props.created) newElements.push(() => node.props.created(element));
  return element;
}

function patchAttribute(element, name, value) {
  if (name.startsWith("on")) element[name] = value ? (event) => void act(value, event) : null;
  else if (name.startsWith("aria-") && value != null) element.setAttribute(name, value);
  else if (value == null || value === false) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : value);
}

function patch(element, node) {
  if (typeof node === "string") {
    if (element.data !== node) element.data = node;
    return;
  }
  const { props } = node;
  const before = drawn.get(element) ?? { props: {}, children: new Map() };
  for (const name of Object.keys({ ...before.props, ...props })) {
    if (!NOT_ATTRIBUTES.has(name) && props[name] !== before.props[name]) {
      patchAttribute(element, ATTRIBUTE_NAMES[name] ?? name, props[name]);
    }
  }
  drawn.set(element, { props, children: patchChildren(element, before.children, node.children) });

  if ("checked" in props) element.checked = props.checked;
  const typing = element === document.activeElement && element.matches(PARSED);
  const value = String(props.value ?? "");
  if ("value" in props && !typing && String(element.value) !== value) element.value = value;
}

function patchChildren(parent, before, children) {
  const wanted = named(children);
  for (const [name, element] of before) if (!wanted.has(name)) element.remove();
  const after = new Map();
  let next = parent.firstChild;
  for (const [name, node] of wanted) {
    const element = before.get(name) ?? create(node);
    patch(element, node);
    if (element === next) next = next.nextSibling;
    else parent.insertBefore(element, next);
    after.set(name, element);
  }
  return after;
}

let draw;
let scheduled = false;
const afterwards = [];

export function mount(root, view) {
  let children = new Map();
  draw = () => {
    scheduled = false;
    const focused = document.activeElement;
    children = patchChildren(root, children, [view()]);
    // Moving an element within its list takes its focus away.
    if (document.activeElement === document.body) focused?.focus({ preventScroll: true });
    for (const callback of [...newElements.splice(0), ...afterwards.splice(0)]) callback();
  };
  redraw();
}

/** Draw again before the next frame, and then call `done`. */
export function redraw(done) {
  if (done) afterwards.push(done);
  if (!scheduled) requestAnimationFrame(() => draw());
  scheduled = true;
}

/** A handler changes state, so the page is drawn when it starts and when it ends. */
async function act(handler, event) {
  redraw();
  try {
    await handler(event);
  } finally {
    redraw();
  }
}
