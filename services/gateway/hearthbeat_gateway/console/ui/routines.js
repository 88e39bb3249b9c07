// What the screens about routines share: whether the hub has one, and its runs.

import { creator, get } from "../core/api.js";
import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { go } from "../core/router.js";
import { attentionNotes } from "./attention.js";
import { note } from "./parts.js";
import { badge, worstOf } from "./status.js";

export const WILL_CANCEL = "A run is under way. It will be cancelled, and its remaining steps left undone.";

const awaited = (routine) => routine.notExecutableReason === "awaiting_receipt";

export const unfinished = (run) => ["queued", "running"].includes(run.status);
export const runStatus = (run) => (unfinished(run) && run.cancelRequestedAt ? "cancel_asked" : run.status);
export const isUnderWay = async (id) => (await get(`/routines/${id}/runs?pageSize=1000`)).items.some(unfinished);

/** The routine's warnings that its attention items do not already give. */
export const otherWarnings = ({ id, warnings }) =>
  warnings.filter(({ text }) => !home.attention.about(id).some(({ explanation }) => explanation.includes(text)));

export function installBadge(routine) {
  if (awaited(routine)) return badge({ label: "Waiting for the hub", tone: "info", shape: "clock" });
  if (!routine.executable) return badge({ label: "Cannot run", tone: "warn", shape: "alert" });
  const worst = worstOf(routine);
  if (worst) return badge({ ...worst, label: "Needs attention" });
  const vouched = home.attention.items && !home.attention.problem;
  return badge({ label: "On the hub", tone: vouched ? "good" : "quiet", shape: "tick" });
}

/** What needs attention, whether the hub has the saved version, and the warnings about it. */
export function routineNotes(routine, version = "this version") {
  const { executable, notExecutableExplanation: obstacle } = routine;
  const stale = awaited(routine) && routine.version > 1 && " Until it does, it goes on running what it has.";
  const cloud = routine.runsIn === "cloud" ? "Some steps need the platform to be reachable." : "It runs without the internet.";
  return [
    attentionNotes(routine),
    h("div", { role: "status" }, executable
      ? note(worstOf(routine) ? "info" : "good", h("strong", `The hub has ${version}. `), cloud)
      : note(awaited(routine) ? "info" : "warn", h("strong", obstacle), stale)),
    otherWarnings(routine).map(({ text }) => note("warn", text)),
  ];
}

// Pressing Run again this soon after a lost answer repeats the same request, and must not run the routine
// twice.
const SAME_START_MS = 60_000;
let lastStart = null;

export async function startRun({ id }, { force = false, triggerId } = {}) {
  const again = lastStart?.id === id && lastStart.force === force && lastStart.triggerId === triggerId && Date.now() - lastStart.at < SAME_START_MS;
  if (!again) lastStart = { id, force, triggerId, at: Date.now(), create: creator(`/routines/${id}/run`) };
  const { made: run } = await lastStart.create({ force, triggerId });
  lastStart = null;
  go(home.href("runs", run.id));
}
