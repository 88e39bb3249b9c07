// A device's or a thing's status over the last day and week.

import { getAll } from "../core/api.js";
import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { DAY_MS, clock, duration, every, moment, weekday } from "../core/time.js";
import { button, card } from "./parts.js";
import { Remote } from "./remote.js";
import { LOOKS, status, why } from "./status.js";

const WIDTH = 1000;
// The least width of a mark, so that a minute offline can still be seen in a week.
const NARROWEST = 3;
// The browser's clock may be this far behind the platform's.
const SKEW_MS = 120_000;
const FIRST_CHANGES = 6;
const GAP = { label: "Platform not listening", tone: "gap" };

const WINDOWS = [
  { label: "Last 24 hours", length: DAY_MS, marks: 4, mark: clock },
  { label: "Last 7 days", length: 7 * DAY_MS, marks: 7, mark: weekday },
];

/** Stretches of one status, then the gaps, which are drawn over them. */
function stretches(history, from, until) {
  const changes = history.items.map((change, index, newestFirst) => ({
    look: LOOKS[change.status],
    start: Date.parse(change.at),
    end: index ? Date.parse(newestFirst[index - 1].at) : until,
  }));
  const gaps = history.gaps.map((gap) => ({
    look: GAP,
    start: Date.parse(gap.start),
    end: gap.end ? Date.parse(gap.end) : until,
  }));
  const offlineLast = (a, b) => (a.look === LOOKS.offline) - (b.look === LOOKS.offline);
  return [...changes.reverse().sort(offlineLast), ...gaps]
    .filter(({ start, end }) => end > from && (start <= until || until >= Date.now() - SKEW_MS))
    .map((stretch) => ({ ...stretch, start: Math.max(stretch.start, from), end: Math.min(stretch.end, until) }));
}

function uptimeText({ uptime, offlineSeconds }) {
  if (uptime === null) return "No uptime to count yet";
  // Rounded down, so that 100% means no time offline at all.
  const share = `${Math.floor(uptime * 1000) / 10}% online`;
  return offlineSeconds ? `${share}, ${duration(offlineSeconds)} offline` : share;
}

/** A history's statuses in the `length` up to `until`. */
export function statusStrip(history, length, until) {
  const from = until - length;
  const rectangle = ({ look, start, end }) => {
    const width = Math.max(((end - start) / length) * WIDTH, NARROWEST);
    const x = Math.min(((start - from) / length) * WIDTH, WIDTH - width);
    // Offline stands taller than the rest, so it shows without colour too.
    const [y, height] = look === LOOKS.offline ? [0, 12] : [2, 8];
    return h(`rect.${look.tone}`, { x, y, width, height },
      h("title", `${look.label}: ${moment(start)}, for ${duration(Math.max(end - start, 0) / 1000)}`));
  };
  const picture = { viewBox: `0 0 ${WIDTH} 12`, preserveAspectRatio: "none", "aria-hidden": true };
  return h("svg", picture,
    h("rect.unknown", { y: 2, width: WIDTH, height: 8 }), stretches(history, from, until).map(rectangle));
}

function bar({ label, length, marks, mark }, history, now) {
  const from = now - length;
  return h("div.timeline",
    h("div.timeline-head", h("h3", label), h("span.muted", uptimeText(history))),
    statusStrip(history, length, now),
    h("div.marks", { "aria-hidden": true },
      Array.from({ length: marks - 1 }, (_, index) => h("span", mark(from + (length * (index + 1)) / marks))),
      h("span", "Now")));
}

export function legend(history) {
  const looks = new Set(history.items.map((change) => LOOKS[change.status]));
  if (history.gaps.length) looks.add(GAP);
  looks.add({ label: "No record", tone: "unknown" });
  return h("ul.legend", [...looks].map(({ label, tone }) => h(`li.${tone}`, label)));
}

/** The history card of the device or thing at `path`. `subject` returns it as it is now. */
export function statusHistory(path, signal, subject) {
  const since = ({ length }) => new Date(Date.now() - length).toISOString();
  const histories = new Remote(() =>
    Promise.all(WINDOWS.map((window) => getAll(`${path}/history`, { since: since(window) }))));
  let shown = FIRST_CHANGES;

  // The history lags a moment behind the status, so it is read again until the two agree.
  // A device that has never been heard has no history to wait for.
  const behind = () => subject() && subject().reason !== "never_heard" && histories.value?.[0].items[0]?.status !== subject().status;
  every(2000, signal, () => behind() && histories.reload());
  every(60_000, signal, () => histories.reload());
  home.on("resumed", signal, () => histories.reload());

  const change = (each) =>
    h("li", { key: each.at }, h("time.muted", { datetime: each.at }, moment(each.at)), status(each.status), h("span", why(each)));

  return () => card({ title: "History" }, histories.view(([day, week]) => [
    [day, week].map((history, index) => bar(WINDOWS[index], history, Date.now())),
    legend(week),
    week.items.length > 0 && h("ol.changes", week.items.slice(0, shown).map(change)),
    week.items.length > shown && h("div.more", button("Show earlier changes", () => (shown += 50))),
  ]));
}
