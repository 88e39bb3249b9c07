// Data that a screen reads for itself, and what it shows while waiting or after a failure.

import { get, withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { recall, remember } from "../core/router.js";
import { button, note, searchBox } from "./parts.js";

const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 200;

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
  constructor(path, parameters = () => ({}), pages = 1) {
    const wanted = { pages };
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

/** A list that the server searches. Back finds it with the filter and the length that it had. */
export class Search extends Pages {
  #typing;

  constructor(path, unfiltered = {}) {
    const { filter = { search: "", ...unfiltered }, pages } = recall(path) ?? {};
    super(path, () => ({ ...filter, search: filter.search.trim() }), pages);
    Object.assign(this, { path, filter });
  }

  #remember(pages) {
    remember(this.path, { filter: this.filter, pages });
  }

  show(pages) {
    this.#remember(pages);
    return super.show(pages);
  }

  box(label, placeholder) {
    const oninput = ({ target }) => {
      this.filter.search = target.value;
      this.#remember((this.wanted.pages = 1));
      clearTimeout(this.#typing);
      this.#typing = setTimeout(() => this.reload(), TYPING_PAUSE_MS);
    };
    return searchBox(label, { placeholder, value: this.filter.search, oninput });
  }
}
