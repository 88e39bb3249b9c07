// One run as a timeline of steps, with the evidence for each action.

import { get, post } from "../core/api.js";
import { h, redraw } from "../core/dom.js";
import { home } from "../core/home.js";
import { stepTitle } from "../core/language.js";
import { duration, every, exactClock, moment } from "../core/time.js";
import { CAUSES, count } from "../core/words.js";
import { actionRow, secondsBetween, timelineStop, waitView, worst } from "../ui/actions.js";
import { button, card, note, page } from "../ui/parts.js";
import { Remote } from "../ui/remote.js";
import { runStatus, startRun, unfinished } from "../ui/routines.js";
import { LOOKS, verdict } from "../ui/status.js";
import { Trace, testsView, treeOf } from "../ui/trace.js";

const FORCEABLE = ["condition_failed", "routine_disabled"];
const NOTABLE_DELAY_SECONDS = 2;

const resultOf = (action, step) => action.result ?? (step.startedAt ? "under_way" : "not_reached");

/** The name of a step's look: that of its worst action, or else of how far it got. */
function progressOf(step, run) {
  const last = !run.steps[step.index + 1]?.startedAt;
  if (step.actions.length) return worst(step.actions.map((action) => resultOf(action, step)));
  if (!step.startedAt) return unfinished(run) ? "not_reached" : "not_started";
  if (step.reason || step.skipped?.length) return "skipped";
  if (step.kind === "notify" || !last) return "done";
  if (unfinished(run)) return "under_way";
  const cutShort = step.endsAt ? secondsBetween(run.finishedAt, step.endsAt) > 1 : run.status === "cancelled";
  return cutShort ? "cancelled" : "done";
}

/** A step that the trace says nothing of. In one that is waiting, an action may come before the wait or after it. */
function stepView(step, run, sentence) {
  const look = progressOf(step, run);
  const waiting = unfinished(run) && step.startedAt && step.endsAt && !run.steps[step.index + 1]?.startedAt;
  const skipped = step.skipped?.map((id) => home.routines.get(id)?.name ?? "a routine that is gone") ?? [];
  const shown = (action) => (waiting && !action.result ? "in_wait" : resultOf(action, step));
  return timelineStop({ key: `do[${step.index}]`, look, sentence: step.description ?? sentence ?? stepTitle(step.kind), at: step.startedAt },
    waiting ? waitView(step.startedAt, step.endsAt) : !step.actions.length && !skipped.length && look !== "done" && h("p.muted", LOOKS[look].label),
    skipped.map((name) => h("p.muted", `Skipped ${name}: its conditions did not hold.`)),
    step.actions.length > 0 && h("ul.rows", step.actions.map((action) => actionRow(action, step.kind, shown(action)))));
}

function summary({ cause, triggerId, triggeredAt, startedAt, finishedAt }) {
  const took = startedAt && finishedAt && `took ${duration(secondsBetween(startedAt, finishedAt))}`;
  const when = triggeredAt ?? startedAt;
  return [CAUSES[cause], triggerId && `trigger “${triggerId}”`, when && moment(when), took].filter(Boolean).join(" · ");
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

  const unfolded = new Map();

  function action(now, routine) {
    if (unfinished(now)) return button("Cancel run", () => post(`/runs/${id}/cancel`).then(() => run.reload()));
    if (!routine) return null;
    const force = FORCEABLE.includes(now.reason);
    // Its branches may go by which trigger it was.
    const triggerId = routine.when.find((trigger) => trigger.id === now.triggerId)?.id;
    return button(force ? "Run anyway" : "Run again", () => startRun(routine, { force, triggerId }), { shape: "play" });
  }

  function details(now, routine) {
    const same = routine?.version === now.routineVersion;
    const tree = treeOf(now.trace ?? []);
    const view = (step) => {
      const node = tree.find(({ path }) => path === `do[${step.index}]`);
      return node ? new Trace(now, step, unfolded).topView(node) : stepView(step, now, same ? routine.description.do[step.index] : null);
    };
    return [
      verdict({ status: runStatus(now), explanation: now.explanation ?? LOOKS[runStatus(now)].meaning }),
      delayNote(now),
      routine && !same && note("info", "The routine has been edited since this run."),
      now.traceCut > 0 && note("info", `It was too long to keep whole, so ${count(now.traceCut, "record")} from its middle ${now.traceCut > 1 ? "are" : "is"} left out.`),
      now.tests?.length > 0 && card({ title: "Only if" }, testsView(now.tests)),
      now.steps.length > 0 && card({}, h("ol.steps", now.steps.map(view))),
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
