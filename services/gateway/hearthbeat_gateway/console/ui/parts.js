// The pieces that screens are made of.

import { h } from "../core/dom.js";
import { icon } from "./icons.js";
import { attempt, toast } from "./toast.js";

/** A screen's frame. `back` is `[label, href]`. */
export function page({ title, lead, back, actions, narrow }, ...content) {
  document.title = `${title} · Hearthbeat`;
  return h("div.page", { class: narrow && "narrow" },
    back && h("a.back", { href: back[1] }, icon("back"), back[0]),
    h("div.page-head",
      h("div", h("h1", title), lead && h("p.lead", lead)),
      actions && h("div.actions", actions)),
    content);
}

export function card({ title, lead, actions, key }, ...content) {
  return h("section.card", { key },
    title && h("div.card-head",
      h("div", h("h2", title), lead && h("p.muted", lead)),
      actions && h("div.actions", actions)),
    content);
}

/** A line of a list: a picture, a title that may be a link, a detail, and whatever goes at the end. */
export function row({ key, shape, tone, title, href, detail }, ...end) {
  return h("li.row", { key },
    shape && h("span.avatar", { class: tone }, icon(shape)),
    h("div.row-text",
      href ? h("a.row-title", { href }, title) : h("span.row-title", title),
      detail && h("div.muted", detail)),
    h("div.actions", end));
}

export function rows(items, whenEmpty) {
  return items.length ? h("ul.rows", items) : h("p.muted", whenEmpty);
}

export function empty(shape, title, text, ...actions) {
  return h("div.card.empty",
    h("span.avatar", icon(shape)), h("h2", title), h("p.muted", text), h("div.actions", actions));
}

export function missing(what, back) {
  return page({ title: "Not found", back }, note("info", `There is no such ${what}. It may have been deleted.`));
}

export function notAllowed(right) {
  const who = right === "staff" ? "Only staff can open this page." : "Your role in this home does not allow this. An owner can change it.";
  return page({ title: "Not allowed", back: ["Home", "#/"] }, note("info", who));
}

const NOTE_SHAPES = { good: "good", bad: "bad", warn: "alert", info: "info" };

export function note(tone, ...content) {
  return h(`div.note.${tone}`, icon(NOTE_SHAPES[tone]), h("div", content));
}

/** Pairs of a label and a value. Those without a value are left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  return h("dl.facts", known.map(([label, value]) => h("div", h("dt", label), h("dd", value))));
}

export function linkButton(label, href, { shape, kind } = {}) {
  return h("a.button", { href, class: kind }, shape && icon(shape), label);
}

/**
 * A button that is busy until its action ends, and reports a failure. It is never `disabled`, which
 * would drop the keyboard's focus. `name` is its accessible name where the label is not enough.
 */
export function button(label, action, { shape, kind, name } = {}) {
  const onclick = async ({ currentTarget }) => {
    if (currentTarget.ariaBusy) return;
    currentTarget.ariaBusy = "true";
    await attempt(action);
    currentTarget.ariaBusy = null;
  };
  const props = { type: "button", class: kind, onclick, "aria-label": name, title: label ? null : name };
  return h("button.button", props, shape && icon(shape), label);
}

export const iconButton = (shape, name, action) => button(null, action, { shape, name, kind: "bare" });

export const searchBox = (label, props) => h("input.search", { type: "search", "aria-label": label, placeholder: label, ...props });

export function toggle(name, on, onclick, busy = false) {
  const state = { "aria-label": name, "aria-checked": on, "aria-busy": busy };
  return h("button.toggle", { type: "button", role: "switch", onclick, ...state });
}

/** Text to paste elsewhere. */
export function copyable(label, text) {
  // The clipboard API needs HTTPS, which a server on a home network seldom has.
  const onclick = ({ currentTarget }) => {
    getSelection().selectAllChildren(currentTarget.previousSibling);
    toast(document.execCommand("copy") ? "Copied." : "Selected. Copy it with your keyboard.");
  };
  return h("div.copyable",
    h("pre", text),
    h("button.button.bare", { type: "button", "aria-label": `Copy ${label}`, title: "Copy", onclick }, icon("copy")));
}

export const copyableFacts = (pairs) =>
  h("div.pasteable", facts(pairs.map(([label, text]) => [label, copyable(label, text)])));
