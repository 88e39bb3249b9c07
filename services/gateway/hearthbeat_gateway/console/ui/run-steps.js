// A run's conditions and steps, whether it was real or rehearsed.

import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { stepTitle } from "../core/language.js";
import { count } from "../core/words.js";
import { actionRow, secondsBetween, timelineStop, waitView, worst } from "./actions.js";
import { card, note } from "./parts.js";
import { unfinished } from "./routines.js";
import { LOOKS } from "./status.js";
import { Trace, testsView, treeOf } from "./trace.js";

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

/** Draw a step that is not in the trace. In a waiting step, an action may come before the wait or after it. */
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

/**
 * Draw a run's steps. `sentences` describe those that have no sentence. `unfolded` remembers which loop
 * passes are open.
 */
export function runSteps(run, unfolded, sentences = []) {
  const tree = treeOf(run.trace ?? []);
  const view = (step) => {
    const node = tree.find(({ path }) => path === `do[${step.index}]`);
    return node ? new Trace(run, step, unfolded).topView(node) : stepView(step, run, sentences[step.index]);
  };
  return [
    run.traceCut > 0 && note("info", `It was too long to keep whole, so ${count(run.traceCut, "record")} from its middle ${run.traceCut > 1 ? "are" : "is"} left out.`),
    run.tests?.length > 0 && card({ title: "Only if" }, testsView(run.tests)),
    run.steps.length > 0 && card({}, h("ol.steps", run.steps.map(view))),
  ];
}
