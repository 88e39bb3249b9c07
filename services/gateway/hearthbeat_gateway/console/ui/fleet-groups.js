// The fleet by model, batch or firmware version, in the server's order: what stands out comes first.

import { h } from "../core/dom.js";
import { icon } from "./icons.js";
import { button, card } from "./parts.js";

const AT_FIRST = 3;

const number = (value) => value.toLocaleString("en");

/** The share of a group that is offline. A small group gets a count, since a percentage would look surer than it is. */
export function offlineShare({ counts, offlineRate, tooFew }) {
  if (offlineRate === null) return "none heard from";
  if (tooFew) return `${counts.offline} of ${counts.online + counts.offline} offline`;
  const percent = offlineRate > 0 && offlineRate < 0.001 ? "under 0.1%" : `${(offlineRate * 100).toFixed(1)}%`;
  return `${percent} offline`;
}

export function groupSize({ total, counts }) {
  const unheard = counts.not_heard_from;
  return `${number(total)} ${total === 1 ? "device" : "devices"}${unheard && unheard < total ? `, ${number(unheard)} not heard from` : ""}`;
}

/** Gives a function that draws the card. `choose` is called with a group's value. */
export function groupsCard(title, unnamed, choose) {
  let most = AT_FIRST;

  function line(group) {
    const name = group.value === null
      ? h("span.muted", unnamed)
      : h("button.group-name", { type: "button", onclick: () => choose(group.value) }, group.value);
    const remark = group.standsOut
      ? h("span.badge.bad", icon("alert"), "Stands out")
      : group.tooFew && group.offlineRate !== null && h("small.muted", "too few to compare");
    return h("tr", { key: group.value ?? "" },
      h("th", { scope: "row" }, name, h("small.muted", groupSize(group))),
      h("td", h("span", { class: group.tooFew && "muted" }, offlineShare(group)), remark));
  }

  return ({ items, leftOut }) => items.some((group) => group.value !== null) && card({ title, key: title },
    h("table.groups", { "aria-label": title }, h("tbody", items.slice(0, most).map(line))),
    items.length > most
      ? h("div.more", button(`Show ${items.length - most} more`, () => (most = Infinity)))
      : leftOut > 0 && h("p.muted", `${number(leftOut)} more are not listed. Choose a model or a version to see fewer at once.`));
}
