// Data that a screen reads for itself, with its waiting and failed looks.

import { get, withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { button, note } from "./parts.js";

const PAGE_SIZE = 50;

export const loading = () => h("p.loading", { role: "status" }, "Loading…");

export function failure(problem, retry) {
  return note("bad", h("p", problem.message), retry && button("Try again", retry));
}

export class Remote {
  value = null;
  problem = null;
  #reads = 0;

  constructor(read) {
    this.read = read;
    this.reload();
  }

  /** Take a value that is newer than any read under way. */
  set(value) {
    this.#reads++;
    Object.assign(this, { value, problem: null });
  }

  async reload() {
    const mine = ++this.#reads;
    const outcome = await this.read().then(
      (value) => ({ value, problem: null }),
      (problem) => ({ problem }),
    );
    if (mine === this.#reads) Object.assign(this, outcome);
  }

  view(draw) {
    return [
      this.problem && failure(this.problem, () => this.reload()),
      this.value ? draw(this.value) : !this.problem && loading(),
    ];
  }
}

/** A list that is read a page at a time. Reading it again keeps its length. */
export class Pages extends Remote {
  constructor(path, parameters = () => ({})) {
    const wanted = { pages: 1 };
    super(async () => {
      const page = (pageToken) => get(withQuery(path, { ...parameters(), pageSize: PAGE_SIZE, pageToken }));
      let list = await page();
      for (let read = 1; read < wanted.pages && list.nextPageToken; read++) {
        const next = await page(list.nextPageToken);
        list = { ...next, items: [...list.items, ...next.items] };
      }
      return list;
    });
    this.wanted = wanted;
  }

  show(pages) {
    this.wanted.pages = pages;
    return this.reload();
  }

  view(draw) {
    const more = () => h("div.more", button("Show more", () => this.show(this.wanted.pages + 1)));
    return super.view((list) => [draw(list.items, list), list.nextPageToken ? more() : null]);
  }
}
