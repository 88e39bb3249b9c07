// One run as a timeline of steps, with the evidence for each action.

import { get, post } from "../core/api.js";
import { redraw } from "../core/dom.js";
import { home } from "../core/home.js";
import { duration, every, exactClock, moment } from "../core/time.js";
import { CAUSES } from "../core/words.js";
import { secondsBetween } from "../ui/actions.js";
import { button, note, page } from "../ui/parts.js";
import { Remote } from "../ui/remote.js";
import { runStatus, startRun, unfinished } from "../ui/routines.js";
import { runSteps } from "../ui/run-steps.js";
import { LOOKS, verdict } from "../ui/status.js";

const FORCEABLE = ["condition_failed", "routine_disabled"];
const NOTABLE_DELAY_SECONDS = 2;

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
    // The new run gets the same trigger, since the routine's branches may depend on it.
    const triggerId = routine.when.find((trigger) => trigger.id === now.triggerId)?.id;
    return button(force ? "Run anyway" : "Run again", () => startRun(routine, { force, triggerId }), { shape: "play" });
  }

  function details(now, routine) {
    const same = routine?.version === now.routineVersion;
    return [
      verdict({ status: runStatus(now), explanation: now.explanation ?? LOOKS[runStatus(now)].meaning }),
      delayNote(now),
      routine && !same && note("info", "The routine has been edited since this run."),
      runSteps(now, unfolded, same ? routine.description.do : []),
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
