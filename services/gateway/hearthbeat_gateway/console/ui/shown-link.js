// A one-time link that the platform did not mail, for the user to pass on.

import { h } from "../core/dom.js";
import { moment } from "../core/time.js";
import { card, copyable } from "./parts.js";

export function shownLinkCard(title, { link, expiresAt }) {
  const lead = `Pass it on yourself. It works once, until ${moment(expiresAt)}, and is shown only until you leave this page.`;
  return h("div", { key: link, created: (element) => element.scrollIntoView({ block: "nearest" }) },
    card({ title, lead }, copyable("link", new URL(link, location.href).href)));
}
