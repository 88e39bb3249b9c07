// One run as a timeline of steps, with the evidence for each action.

import { get, post } from "../core/api.js";
import { h, redraw } from "../core/dom.js";
import { setText } from "../core/fields.js";
import { home } from "../core/home.js";
import { duration, every, exactClock, moment } from "../core/time.js";
import { CAUSES, STEP_KINDS } from "../core/words.js";
import { outcomeText } from "../ui/commands.js";
import { icon } from "../ui/icons.js";
import { button, card, note, page, row } from "../ui/parts.js";
import { Remote } from "../ui/remote.js";
import { runStatus, startRun, unfinished } from "../ui/routines.js";
import { LOOKS, status, verdict } from "../ui/status.js";

const WORST_FIRST = ["failed", "jammed", "under_way", "unconfirmed", "not_reached", "not_started", "confirmed", "already_satisfied", "superseded"];
const FORCEABLE = ["condition_failed", "routine_disabled"];
const NOTABLE_DELAY_SECONDS = 2;

const resultOf = (action, step) => action.result ?? (step.startedAt ? "under_way" : "not_reached");
const secondsBetween = (start, end) => (new Date(end) - new Date(start)) / 1000;

/** In a step that is `waiting`, an action without a result may come before the wait or after it. */
function actionRow(action, step, waiting) {
  const thing = home.things.get(action.thingId);
  const title = thing?.name ?? action.thingName ?? (action.thingId ? "A thing that is gone" : STEP_KINDS[step.kind]);
  const result = waiting && !action.result ? "in_wait" : resultOf(action, step);
  const evidence = action.thingId || result !== "confirmed" ? outcomeText({ ...action, result }) : null;
  const detail = [action.set && h("span.asked", `Asked for: ${setText(action.set)}. `), evidence];
  return row({ title, href: thing && home.href("things", thing.id), detail }, status(result));
}

/** The name of a step's look: that of its worst action, or else of how far it got. */
function progressOf(step, run) {
  const last = !run.steps[step.index + 1]?.startedAt;
  const worst = WORST_FIRST.find((result) => step.actions.some((action) => resultOf(action, step) === result));
  if (worst) return worst;
  if (!step.startedAt) return unfinished(run) ? "not_reached" : "not_started";
  if (step.reason || step.skipped?.length) return "skipped";
  if (step.kind === "notify" || !last) return "done";
  if (unfinished(run)) return "under_way";
  const cutShort = step.endsAt ? secondsBetween(run.finishedAt, step.endsAt) > 1 : run.status === "cancelled";
  return cutShort ? "cancelled" : "done";
}

function waitView({ startedAt, endsAt }) {
  const [max, left] = [secondsBetween(startedAt, endsAt), Math.max(Math.ceil(secondsBetween(Date.now(), endsAt)), 0)];
  return h("div.wait",
    h("progress", { "aria-label": "Time waited", max, value: Math.max(max - left, 0) }),
    h("span.muted", `${duration(left)} left, until ${exactClock(endsAt)}`));
}

function stepView(step, run, sentence) {
  const progress = progressOf(step, run);
  const { label, tone, shape } = LOOKS[progress];
  const waiting = unfinished(run) && step.startedAt && step.endsAt && !run.steps[step.index + 1]?.startedAt;
  const skipped = step.skipped?.map((id) => home.routines.get(id)?.name ?? "a routine that is gone") ?? [];
  return h("li.step", { key: step.index },
    h(`span.step-mark.${tone}`, { role: "img", "aria-label": label, title: label }, icon(shape)),
    h("div.step-head",
      h("h2", step.description ?? sentence ?? STEP_KINDS[step.kind]),
      step.startedAt && h("time.muted", { datetime: step.startedAt }, exactClock(step.startedAt))),
    waiting ? waitView(step) : !step.actions.length && !skipped.length && progress !== "done" && h("p.muted", label),
    skipped.map((name) => h("p.muted", `Skipped ${name}: its conditions did not hold.`)),
    step.actions.length > 0 && h("ul.rows", step.actions.map((action) => actionRow(action, step, waiting))));
}

function summary({ cause, triggeredAt, startedAt, finishedAt }) {
  const took = startedAt && finishedAt && `took ${duration(secondsBetween(startedAt, finishedAt))}`;
  const when = triggeredAt ?? startedAt;
  return [CAUSES[cause], when && moment(when), took].filter(Boolean).join(" · ");
}

function delayNote({ triggeredAt, startedAt, delaySeconds }) {
  return delaySeconds >= NOTABLE_DELAY_SECONDS &&
    note("info", `It was due at ${exactClock(triggeredAt)}, and started ${duration(delaySeconds)} late, at ${exactClock(startedAt)}.`);
}

export function runScreen({ id, signal }) {
  const run = new Remote(() => get(`/runs/${id}`));
  home.on("run", signal, (changed) => changed.id === id && run.reload());
  home.on("resumed", signal, () => run.reload());
  every(1000, signal, () => run.value?.status === "running" && redraw());

  function action(now, routine) {
    if (unfinished(now)) return button("Cancel run", () => post(`/runs/${id}/cancel`).then(() => run.reload()));
    if (!routine) return null;
    const force = FORCEABLE.includes(now.reason);
    return button(force ? "Run anyway" : "Run again", () => startRun(routine, { force }), { shape: "play" });
  }

  function details(now, routine) {
    const same = routine?.version === now.routineVersion;
    return [
      verdict({ status: runStatus(now), explanation: now.explanation ?? LOOKS[runStatus(now)].meaning }),
      delayNote(now),
      routine && !same && note("info", "The routine has been edited since this run."),
      now.steps.length > 0 && card({}, h("ol.steps",
        now.steps.map((step) => stepView(step, now, same ? routine.description.do[step.index] : null)))),
    ];
  }

  function view() {
    const now = run.value;
    const routine = home.routines.get(now?.routineId);
    const back = routine ? [routine.name, home.href("routines", routine.id)] : ["Routines", home.href("routines")];
    const actions = now && home.can("control") && action(now, routine);
    return page({ title: routine ? `Run of ${routine.name}` : "Run", lead: now && summary(now), back, actions, narrow: true },
      run.view(() => details(now, routine)));
  }
  return { view };
}
