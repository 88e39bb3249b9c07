// A list that is all in memory, and may be too long to draw on every live update.

import { h } from "../core/dom.js";
import { recall, remember } from "../core/router.js";
import { button, searchBox } from "./parts.js";

const AT_A_TIME = 100;
const SEARCHED_FROM = 30;

/**
 * Returns a view of `(items, draw)`. `draw` gets the first of the items that match the search, and
 * `textOf` gives what the search looks through.
 */
export function longList(label, textOf = (item) => item.name) {
  let typed = recall(label) ?? "";
  let shown = AT_A_TIME;

  function oninput({ target }) {
    remember(label, (typed = target.value));
    shown = AT_A_TIME;
  }

  return (items, draw) => {
    const wanted = typed.trim().toLowerCase();
    const found = items.filter((item) => textOf(item).toLowerCase().includes(wanted));
    const left = found.length - shown;
    return [
      (typed !== "" || items.length >= SEARCHED_FROM) &&
        searchBox(label, { value: typed, oninput }),
      wanted && !found.length ? h("p.muted", { role: "status" }, "Nothing matches.") : draw(found.slice(0, shown)),
      left > 0 && h("div.more", button(`Show more (${left.toLocaleString("en")} left)`, () => (shown += AT_A_TIME))),
    ];
  };
}
