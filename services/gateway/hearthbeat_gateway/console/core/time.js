// Times as people read them. They are in the home's zone, as the platform's explanations are.

import { home } from "./home.js";

const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;

const formats = new Map();

function format(time, options) {
  const full = { ...options, hourCycle: "h23", timeZone: home?.details?.timeZone };
  const key = JSON.stringify(full);
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat("en-GB", full));
  return formats.get(key).format(new Date(time));
}

export const clock = (time) => format(time, { timeStyle: "short" });
export const exactClock = (time) => format(time, { timeStyle: "medium" });
export const weekday = (time) => format(time, { weekday: "short" });

export const dayAndMonth = (time) => format(time, { day: "numeric", month: "short" });

export function day(time) {
  const date = (instant) => format(instant, { dateStyle: "medium" });
  if (date(time) === date(Date.now())) return "Today";
  return date(time) === date(Date.now() - DAY_MS) ? "Yesterday" : date(time);
}

export const moment = (time) => `${day(time)}, ${clock(time)}`;

export function duration(seconds) {
  if (seconds < 10) return `${Number(seconds.toFixed(1))} s`;
  if (seconds < 60) return `${Math.floor(seconds)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 2 * 86400) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} days`;
}

export function ago(time) {
  if (!time) return "never";
  const seconds = (Date.now() - new Date(time)) / 1000;
  return seconds < 60 ? "just now" : `${duration(seconds)} ago`;
}

/** Call `task` now and then while the page is in view, until `signal` aborts. */
export function every(milliseconds, signal, task) {
  const timer = setInterval(() => document.hidden || task(), milliseconds);
  signal.addEventListener("abort", () => clearInterval(timer));
}
