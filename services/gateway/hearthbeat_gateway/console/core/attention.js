// What needs attention in a home, as the platform works it out. No event carries the list, and a
// trouble may come with time alone, so it is read after events that may change it, and on a timer.

import { get } from "./api.js";

// One service may hear of another's event a moment after this page does.
const PAUSE_MS = 1500;
const POLL_MS = 15_000;

const gist = (items) => items.map(({ subjectId, reason }) => `${subjectId} ${reason}`).join();

/**
 * A text that changes when a thing's or device's trouble does. It leaves out the explanation's times, which
 * any report changes.
 */
export const standing = (subject) => subject && `${subject.name} ${subject.status} ${subject.explanation.replace(/\d/g, "")}`;

export class Attention {
  /** The items, worst first. Null before the first read, and left as they were if a read fails. */
  items = null;
  problem = null;
  #owed = 0;
  #reading = false;

  /** `onChange` is called when a trouble has come or gone since the last read. */
  constructor(path, onChange) {
    Object.assign(this, { path, onChange });
  }

  about(id) {
    return this.items?.filter(({ subjectId }) => subjectId === id) ?? [];
  }

  /** Keep the list current until `signal` aborts. */
  watch(signal) {
    const timer = setInterval(() => this.#read(1), POLL_MS);
    signal.addEventListener("abort", () => {
      clearInterval(timer);
      this.#owed = 0;
    });
  }

  /** Call this when the list may have changed. It is read now, and once more after a pause. */
  changed() {
    this.#read(2);
  }

  async #read(times) {
    this.#owed = Math.max(this.#owed, times);
    if (this.#reading) return;
    this.#reading = true;
    while (this.#owed > 0) {
      this.#owed--;
      const before = this.items;
      Object.assign(this, await get(this.path).then(({ items }) => ({ items, problem: null }), (problem) => ({ problem })));
      if (before && gist(before) !== gist(this.items)) this.onChange();
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    }
    this.#reading = false;
  }
}
