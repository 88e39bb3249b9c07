// One run as a timeline of steps, with the evidence for each action.

import { get, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { duration, exactClock, moment } from "../core/time.js";
import { CAUSES, STEP_KINDS, plain, setText } from "../core/words.js";
import { outcomeText } from "../ui/commands.js";
import { icon } from "../ui/icons.js";
import { button, card, note, page, row } from "../ui/parts.js";
import { Remote } from "../ui/remote.js";
import { startRun } from "../ui/routines.js";
import { LOOKS, status, verdict } from "../ui/status.js";

const WORST_FIRST = ["failed", "jammed", "under_way", "unconfirmed", "not_reached", "not_started", "confirmed", "already_satisfied", "superseded"];
const FORCEABLE = ["condition_failed", "routine_disabled"];

const UNEXPLAINED = {
  queued: "It is waiting for the hub to take it.",
  running: "The hub is running it.",
  succeeded: "Everything it asked for is confirmed.",
};

const unfinished = (run) => ["queued", "running"].includes(run.status);
const resultOf = (action, step) => action.result ?? (step.startedAt ? "under_way" : "not_reached");

function actionRow(action, step) {
  const thing = home.things.get(action.thingId);
  const title = thing?.name ?? (action.thingId ? "A thing that is gone" : STEP_KINDS[step.kind]);
  const result = resultOf(action, step);
  const evidence = action.thingId || result !== "confirmed" ? outcomeText({ ...action, result }) : null;
  const detail = [action.set && h("span.asked", `Asked for: ${setText(action.set)}. `), evidence];
  return row({ title, href: thing && home.href("things", thing.id), detail }, status(result));
}

function stepView(step, sentence) {
  const worst = WORST_FIRST.find((result) => step.actions.some((action) => resultOf(action, step) === result));
  const { tone, shape } = LOOKS[worst] ?? { tone: "quiet", shape: step.kind === "wait" ? "clock" : "skipped" };
  return h("li.step", { key: step.index },
    h(`span.step-mark.${tone}`, icon(shape)),
    h("div.step-head",
      h("h2", sentence ?? STEP_KINDS[step.kind]),
      step.startedAt && h("time.muted", { datetime: step.startedAt }, exactClock(step.startedAt))),
    step.reason && !step.actions.some(({ result }) => result === step.reason) && h("p.muted", plain(step.reason)),
    step.actions.length > 0 && h("ul.rows", step.actions.map((action) => actionRow(action, step))));
}

function summary({ cause, startedAt, finishedAt }) {
  const took = startedAt && finishedAt && `took ${duration((Date.parse(finishedAt) - Date.parse(startedAt)) / 1000)}`;
  return [CAUSES[cause], startedAt && moment(startedAt), took].filter(Boolean).join(" · ");
}

export function runScreen({ id, signal }) {
  const run = new Remote(() => get(`/runs/${id}`));
  home.on("run", signal, (changed) => changed.id === id && run.reload());
  home.on("resumed", signal, () => run.reload());

  function action(now, routine) {
    if (unfinished(now)) return button("Cancel run", async () => run.set(await post(`/runs/${id}/cancel`)));
    if (!routine) return null;
    const force = FORCEABLE.includes(now.reason);
    return button(force ? "Run anyway" : "Run again", () => startRun(routine, { force }), { shape: "play" });
  }

  function details(now, routine) {
    const same = routine?.version === now.routineVersion;
    const explanation = now.explanation ?? (now.reason ? plain(now.reason) : UNEXPLAINED[now.status]);
    return [
      verdict({ status: now.status, explanation }),
      routine && !same && note("info", "The routine has been edited since this run."),
      now.steps.length > 0 && card({}, h("ol.steps",
        now.steps.map((step) => stepView(step, same ? routine.description.do[step.index] : null)))),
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
