// Short messages about what just happened. Screen readers hear them, and they take no focus.

import { Problem } from "../core/api.js";
import { h, redraw } from "../core/dom.js";

const SHOWN_MS = { good: 4000, warn: 10_000, bad: 10_000 };
const MOST_SHOWN = 3;

const toasts = new Map();
let lastKey = 0;

export function toast(text, tone = "good") {
  const key = ++lastKey;
  toasts.set(key, { text, tone });
  setTimeout(() => toasts.delete(key) && redraw(), SHOWN_MS[tone]);
  redraw();
}

/** Run an action, and show the problem if the API refuses it. */
export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    toast(error.message, "bad");
  }
}

export function toastsView() {
  const shown = [...toasts].slice(-MOST_SHOWN);
  return h("div.toasts", { "aria-live": "polite" },
    shown.map(([key, { text, tone }]) => h(`p.toast.${tone}`, { key }, text)));
}
