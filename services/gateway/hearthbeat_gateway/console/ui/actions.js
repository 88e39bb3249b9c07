// A run's actions with their evidence, and a wait with the time that it has left.

import { h } from "../core/dom.js";
import { setText } from "../core/fields.js";
import { home } from "../core/home.js";
import { stepTitle } from "../core/language.js";
import { duration, exactClock, moment } from "../core/time.js";
import { outcomeText } from "./commands.js";
import { icon } from "./icons.js";
import { row } from "./parts.js";
import { LOOKS, status } from "./status.js";

const WORST_FIRST = [
  "failed", "jammed", "under_way", "waiting", "unconfirmed", "differed", "cancelled", "not_reached", "not_started", "timed_out",
  "watching", "unknown", "agreed", "withheld", "accepted", "confirmed", "done", "already_satisfied", "superseded", "stopped", "skipped",
];
const HOUR = 3600;

export const worst = (looks) => WORST_FIRST.find((look) => looks.includes(look));
/** The name of an action's look. A shadow run sends nothing, so its actions go by whether they happened anyway. */
export const lookOf = (action) => action.agreement ?? action.result;
export const secondsBetween = (start, end) => (new Date(end) - new Date(start)) / 1000;

/** `result` stands in for the action's own while it has none. */
export function actionRow(action, kind, result) {
  const thing = home.things.get(action.thingId);
  const title = thing?.name ?? action.thingName ?? action.target ?? (action.thingId ? "A thing that is gone" : stepTitle(kind));
  const evidence = action.thingId || result !== "confirmed" ? outcomeText({ ...action, result }) : null;
  const detail = [
    action.set && h("span.asked", `${action.result === "withheld" ? "Would ask for" : "Asked for"}: ${setText(action.set, thing)}. `),
    evidence,
    action.found && ` Found: ${setText(action.found, thing)}.`,
    action.detail && !evidence?.includes(action.detail.replace(/\.$/, "")) && ` (${action.detail})`,
  ];
  return row({ title, href: thing && home.href("things", thing.id), detail }, status(action.agreement ?? result));
}

/** A wait's progress. With `atMost`, something else may end the wait sooner, so `endsAt` is shown as a limit. */
export function waitView(startedAt, endsAt, { atMost = false } = {}) {
  const [max, left] = [secondsBetween(startedAt, endsAt), Math.max(Math.ceil(secondsBetween(Date.now(), endsAt)), 0)];
  const until = left < HOUR ? exactClock(endsAt) : moment(endsAt).replace(/^Today, /, "");
  return h("div.wait",
    h("progress", { "aria-label": "Time waited", max, value: Math.max(max - left, 0) }),
    h("span.muted", atMost ? `It waits until ${until} at the latest.` : `${duration(left)} left, until ${until}`));
}

/** One stop on a run's timeline. `heading` is the tag of its sentence. */
export function timelineStop({ key, look, sentence, at, heading = "h2" }, ...content) {
  const { label, tone, shape } = LOOKS[look];
  return h("li.step", { key },
    h(`span.step-mark.${tone}`, { role: "img", "aria-label": label, title: label }, icon(shape)),
    h("div.step-head", h(heading, sentence), at && h("time.muted", { datetime: at }, exactClock(at))),
    content);
}
