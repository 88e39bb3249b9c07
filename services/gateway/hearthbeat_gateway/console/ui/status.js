// Every status and result has its own words and shape, so colour is never the only sign.

import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { icon } from "./icons.js";

const look = (label, tone, shape, meaning) => ({ label, tone, shape, meaning });

export const LOOKS = {
  online: look("Online", "good", "good"),
  offline: look("Offline", "bad", "bad"),
  not_heard_from: look("Not heard from", "warn", "unknown"),
  not_checked: look("Not checked", "info", "clock"),
  disabled: look("Disabled", "quiet", "paused"),

  queued: look("Queued", "info", "clock", "It is waiting for the hub to take it."),
  running: look("Running", "info", "play", "The hub is running it."),
  succeeded: look("Succeeded", "good", "good"),
  shadowed: look("In shadow", "quiet", "info", "It recorded what it would do, and sent nothing."),
  cancelled: look("Cancelled", "quiet", "paused"),
  cancel_asked: look("Cancel asked for", "warn", "clock", "The hub has not confirmed it, so the run may go on."),
  skipped: look("Skipped", "quiet", "skipped"),

  not_reached: look("Not reached", "quiet", "clock", "An earlier step has yet to end."),
  under_way: look("Under way", "info", "clock", "No evidence yet."),
  in_wait: look("No result yet", "quiet", "clock", "This step is in a wait."),
  done: look("Done", "good", "good"),
  confirmed: look("Confirmed", "good", "good", "The device reported it."),
  already_satisfied: look("Already so", "good", "tick", "It had just reported this, so nothing was sent."),
  accepted: look("Accepted", "info", "tick", "It took the request. That does not show what came of it."),
  superseded: look("Superseded", "quiet", "skipped", "A later command took its place."),
  unconfirmed: look("Unconfirmed", "warn", "unknown", "There is no evidence either way."),
  jammed: look("Jammed", "bad", "alert", "The lock is jammed."),
  failed: look("Failed", "bad", "bad", "It did not happen."),
  not_started: look("Not started", "quiet", "paused", "The run ended before this."),
  withheld: look("Not sent", "quiet", "skipped", "The routine is in shadow."),
  watching: look("Watching", "info", "clock"),
  agreed: look("Happened anyway", "good", "tick"),
  differed: look("Did not happen", "warn", "alert"),
  unknown: look("Could not be told", "quiet", "unknown"),
  waiting: look("Waiting", "info", "hourglass"),
  timed_out: look("Time ran out", "quiet", "hourglass"),
  stopped: look("Stopped", "quiet", "stop"),

  held: look("Held", "good", "tick"),
  not_held: look("Did not hold", "quiet", "close"),
  untold: look("Could not be told", "warn", "unknown"),
};

export const SEVERITIES = {
  alarm: look("Alarm", "bad", "alert"),
  fault: look("Fault", "bad", "alert"),
  warning: look("Warning", "warn", "alert"),
};

/** How the worst of a subject's attention items looks, leaving out the one that is its status. */
export function worstOf({ id, status: name, troubles }) {
  const item = home?.attention.about(id).find(({ reason }) => reason !== name);
  // The fleet lists devices of homes that are not open, so their own `troubles` stand in for attention items.
  return item ? SEVERITIES[item.severity] : troubles?.length ? SEVERITIES.warning : null;
}

export const concern = (subject) => worstOf(subject) && badge(worstOf(subject));

export function badge({ label, tone, shape }) {
  return h(`span.badge.${tone}`, icon(shape), label);
}

export const status = (name) => badge(LOOKS[name]);

/** The explanation without its first word, for use beside a badge that shows that word. */
export const why = ({ status: name, explanation }) => explanation?.replace(`${LOOKS[name].label}. `, "");

/** A status with the reason for it, at the top of its own screen. */
export function verdict(subject) {
  const { label, tone: usual, shape } = LOOKS[subject.status];
  // Being online does not make a troubled thing green.
  const tone = usual === "good" && worstOf(subject) ? "quiet" : usual;
  return h(`div.verdict.${tone}`, { role: "status" }, icon(shape), h("div", h("strong", label), h("p", why(subject))));
}
