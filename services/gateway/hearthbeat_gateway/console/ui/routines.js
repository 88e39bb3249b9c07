// What the screens about routines share: whether the hub has one, and starting it.

import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { go } from "../core/router.js";
import { NOT_EXECUTABLE } from "../core/words.js";
import { note } from "./parts.js";
import { badge } from "./status.js";

const awaited = (routine) => routine.notExecutableReason === "awaiting_receipt";

export function installBadge(routine) {
  if (routine.executable) return badge({ label: "On the hub", tone: "good", shape: "tick" });
  if (awaited(routine)) return badge({ label: "Waiting for the hub", tone: "info", shape: "clock" });
  return badge({ label: "Cannot run", tone: "warn", shape: "alert" });
}

/** Whether the hub has the saved version, and the warnings about it. */
export function routineNotes(routine, version = "this version") {
  const stale = awaited(routine) && routine.version > 1 && " Until it does, it goes on running what it has.";
  const cloud = routine.runsIn === "cloud" ? "Some steps need the platform to be reachable." : "It runs without the internet.";
  return [
    h("div", { role: "status" }, routine.executable
      ? note("good", h("strong", `The hub has ${version}. `), cloud)
      : note(awaited(routine) ? "info" : "warn", h("strong", NOT_EXECUTABLE[routine.notExecutableReason]), stale)),
    routine.warnings.map(({ text }) => note("warn", text)),
  ];
}

export async function startRun(routine, start = {}) {
  const run = await post(`/routines/${routine.id}/run`, start);
  go(home.href("runs", run.id));
}
