// What a routine would have done last week, or would do in the next: a line for each day.

import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { same } from "../core/json.js";
import { DAY_MS, clock, duration, exactClock, moment } from "../core/time.js";
import { CAUSES, count } from "../core/words.js";
import { secondsBetween } from "./actions.js";
import { icon } from "./icons.js";
import { button, card, note } from "./parts.js";
import { runSteps } from "./run-steps.js";
import { LOOKS, status } from "./status.js";

const MINUTES = 1440;
const MARK_MINUTES = 12;
const FIRST_RUNS = 20;
const FIRST_HOLES = 3;
const NOTABLE_HOLE_SECONDS = 3600;

// Last week has no window of its own, so it ends at the platform's "now": this browser's clock may be wrong.
const PERIODS = [
  { label: "Last week", verb: "have run", window: () => ({}) },
  { label: "Next week", verb: "run", window: () => ({ from: new Date(), to: new Date(Date.now() + 7 * DAY_MS) }) },
];

const times = (number) => (number === 1 ? "once" : count(number, "time"));
const list = (words) => new Intl.ListFormat("en-GB").format(words);

function headline({ label, verb }, { counts, complete, holes }) {
  const { skipped = 0, succeeded = 0, ...others } = counts;
  const ran = Object.values(others).reduce((sum, each) => sum + each, succeeded);
  const said = ran ? `would ${verb} ${complete ? "" : "at least "}${times(ran)}` : `would not ${verb}`;
  const troubles = Object.entries(others).map(([name, number]) => `${number} ${name}`);
  const lacking = holes.reduce((sum, { from, to }) => sum + secondsBetween(from, to), 0);
  return [
    h("p.headline", `${label} this ${said}.`),
    h("p.muted", troubles.length > 0 && `Of those, ${list(troubles)}. `, skipped > 0 && `It would be triggered and skipped ${times(skipped)}. `,
      lacking >= NOTABLE_HOLE_SECONDS && `The journal lacks ${duration(lacking)} of the week.`),
  ];
}

/** Each day of the window by the home's clock, with its runs. `placeOf` gives a time's minute in it. */
function daysOf({ from, to, runs }) {
  const timeZone = home.details.timeZone;
  const date = new Intl.DateTimeFormat("sv-SE", { timeZone });
  const name = new Intl.DateTimeFormat("en-GB", { timeZone, weekday: "short", day: "numeric" });
  const keyOf = (time) => date.format(new Date(time));
  const days = new Map();
  const [start, end] = [Date.parse(from), Date.parse(to) - 1];
  for (let time = start; time < end + DAY_MS / 2; time += DAY_MS / 2) {
    const key = keyOf(Math.min(time, end));
    const placeOf = (at) => (keyOf(at) === key ? clock(at).split(":").reduce((hours, minutes) => hours * 60 + Number(minutes)) : keyOf(at) < key ? 0 : MINUTES);
    days.set(key, { key, label: name.format(Math.min(time, end)), placeOf, runs: [], shown: FIRST_RUNS });
  }
  for (const run of runs) days.get(keyOf(run.at))?.runs.push({ ...run, unfolded: new Map() });
  return [...days.values()];
}

function strip(day, found) {
  const span = (tone, from, to) => {
    const [x, end] = [day.placeOf(from), day.placeOf(to)];
    return end > x && h(`rect.${tone}`, { x, width: end - x, y: 3, height: 6 });
  };
  // A run stands taller than a skipped one, so the two differ without colour too.
  const mark = (run) => {
    const [y, height] = run.status === "skipped" ? [3, 6] : [0, 12];
    const tone = run.status === "cancelled" ? "good" : LOOKS[run.status].tone;
    return h(`rect.${tone}`, { x: Math.min(day.placeOf(run.at), MINUTES - MARK_MINUTES), width: MARK_MINUTES, y, height });
  };
  return h("svg", { viewBox: `0 0 ${MINUTES} 12`, preserveAspectRatio: "none", "aria-hidden": true },
    span("unknown", found.from, found.unlisted ? found.runs.at(-1)?.at ?? found.from : found.to),
    found.holes.map((hole) => span("gap", hole.from, hole.to)),
    day.runs.map(mark));
}

function opener(item, ...content) {
  return h("button.opener", { type: "button", "aria-expanded": Boolean(item.open), onclick: () => (item.open = !item.open) }, content, icon(item.open ? "up" : "down"));
}

function runView(run) {
  const why = [CAUSES[run.trigger], run.triggerId && `“${run.triggerId}”`].filter(Boolean).join(" ");
  return h("li",
    opener(run, h("time", { datetime: run.at }, exactClock(run.at)), h("span.muted.cause", why), status(run.status)),
    run.open && h("div.stack.close",
      h("p", h("span.muted.cause", `${why}. `), run.explanation),
      run.inHole && note("warn", "The journal has a hole here, so this may not be what would have happened."),
      runSteps(run, run.unfolded)));
}

function dayView(day, found) {
  const ran = day.runs.filter((run) => run.status !== "skipped").length;
  const parts = day.parts ??= [h("span.day", day.label), strip(day, found), h("span.tally", { "aria-label": count(ran, "run") }, day.runs.length > 0 && ran)];
  return h("li", { key: day.key },
    day.runs.length ? opener(day, parts) : h("div.opener", parts, h("span")),
    day.open && h("ol.played", day.runs.slice(0, day.shown).map(runView)),
    day.open && day.runs.length > day.shown && h("div.more", button("Show more", () => (day.shown += 50), { kind: "small" })));
}

function legend({ runs, holes }) {
  const looks = { succeeded: "Runs", cancelled: "Runs", skipped: "Skipped", unconfirmed: "Unconfirmed", failed: "Failed" };
  const tones = new Map(runs.map((run) => [looks[run.status], run.status === "cancelled" ? "good" : LOOKS[run.status].tone]));
  if (holes.length) tones.set("Hole in the journal", "gap");
  return h("ul.legend", [...tones].map(([label, tone]) => h(`li.${tone}`, label)));
}

function caveats(found) {
  const hole = ({ from, to, explanation }) => h("p", `${moment(from)} to ${moment(to)}: ${explanation}`);
  const more = found.holes.length - FIRST_HOLES;
  return [
    !found.complete && note("warn", `The hub's time for this ran out, at ${moment(found.to)}.`),
    found.unlisted > 0 && note("info", `The last ${count(found.unlisted, "run")} are counted, but too many to show.`),
    found.holes.length > 0 && note("info", found.holes.slice(0, FIRST_HOLES).map(hole), more > 0 && h("p", `The journal has ${count(more, "more hole")}.`)),
    found.assumptions.length > 0 && h("div.assumed", h("h3", "It assumes"), h("ul", found.assumptions.map(({ text }) => h("li", text)))),
  ];
}

export class Rehearsal {
  #shown = null;
  #problem = null;
  #asks = 0;

  /**
   * `play` is given a function that takes the request's routine. It gives the answer, or null if it
   * has shown a fault itself. `subject` gives what an answer is about, to tell when it is out of date.
   */
  constructor(play, subject) {
    Object.assign(this, { play, subject });
  }

  async #rehearse(period) {
    const [mine, subject] = [++this.#asks, this.subject()];
    this.#problem = null;
    const outcome = await this.play((routine) => post(`${home.path}/rehearsals`, { ...routine, ...period.window() }))
      .then((found) => ({ found }), (problem) => ({ problem }));
    if (mine !== this.#asks) return;
    this.#problem = outcome.problem;
    this.#shown = outcome.found && { period, subject, found: outcome.found, days: daysOf(outcome.found) };
  }

  #result({ period, subject, found, days }) {
    const stale = !same(subject, this.subject());
    return [
      stale && note("warn", h("p", "The routine has changed since this rehearsal."), button("Rehearse again", () => this.#rehearse(period), { kind: "small" })),
      h("div", { role: "status" }, headline(period, found)),
      h("div",
        h("div.opener.hours", { "aria-hidden": true }, h("span"), h("div", ["00", "06", "12", "18"].map((hour) => h("span", `${hour}:00`)))),
        h("ol.days", days.map((day) => dayView(day, found))),
        legend(found)),
      caveats(found),
    ];
  }

  view() {
    const ask = (period) => button(period.label, () => this.#rehearse(period), { kind: "small", name: `Rehearse ${period.label.toLowerCase()}` });
    return card({ title: "Rehearsal", lead: "See what it would do. Nothing really happens.", actions: PERIODS.map(ask) },
      h("div.stack.rehearsal", this.#problem && h("div", { role: "alert" }, note("bad", this.#problem.message)), this.#shown && this.#result(this.#shown)));
  }
}
