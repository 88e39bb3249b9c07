// Commands and refreshes, and what came of them. A control shows what was asked for only while
// the command is on its way; after that it shows what the thing reported.

import { post } from "../core/api.js";
import { redraw } from "../core/dom.js";
import { home } from "../core/home.js";
import { count } from "../core/words.js";
import { LOOKS } from "./status.js";
import { attempt, toast } from "./toast.js";

// Arrow keys move a slider in many small steps, and only the last is worth sending.
const SETTLE_MS = 200;
// The report that made a command fail may arrive this long after the command's answer.
const OWN_REPORT_MS = 2000;
const AS_ASKED = new Set(["confirmed", "already_satisfied", "superseded"]);

const wishes = new Map();
const doubts = new Map();

/** The value that is being dragged or sent, if there is one. */
export const wish = (thing, field) => wishes.get(`${thing.id} ${field}`);

/** The outcome of a thing's last command, if it was not as asked and no later report settles it. */
export function doubt(thing) {
  const found = doubts.get(thing.id);
  if (!found || !(Date.parse(thing.stateUpdatedAt) > found.reportedAt)) return found?.outcome;
  found.reportedAt = Date.parse(thing.stateUpdatedAt);
  if (settles(thing.state, found)) doubts.delete(thing.id);
  return doubts.get(thing.id)?.outcome;
}

function settles(state, { outcome, set, at }) {
  if (outcome.result === "jammed") return !state["lock.jammed"] && "lock.locked" in state;
  const asAsked = Object.entries(set).every(([field, value]) => state[field] === value);
  return asAsked || outcome.result !== "failed" || Date.now() - at > OWN_REPORT_MS;
}

export const outcomeText = ({ result, explanation, advice }) => [explanation ?? LOOKS[result].meaning, advice].filter(Boolean).join(" ");

/** The things are read again first, so that what they said in answer is not taken for a later report. */
async function record(owner, outcomes, set) {
  const doubted = outcomes.filter(({ result }) => !AS_ASKED.has(result));
  if (doubted.length) await Promise.allSettled([owner.reread("things")]);
  for (const { endpointId } of outcomes) doubts.delete(endpointId);
  for (const outcome of doubted) {
    const reportedAt = Date.parse(owner.things.get(outcome.endpointId)?.stateUpdatedAt) || 0;
    doubts.set(outcome.endpointId, { outcome, set, reportedAt, at: Date.now() });
  }
}

/** Show the value that the user is still dragging a slider to. */
export const hold = (thing, field, value) => wishes.set(`${thing.id} ${field}`, { value, held: true });

export const release = (thing, field) => wish(thing, field)?.held && wishes.delete(`${thing.id} ${field}`);

export async function command(thing, field, value, { settle = false } = {}) {
  const [owner, mine, set] = [home, { value }, { [field]: value }];
  wishes.set(`${thing.id} ${field}`, mine);
  const latest = () => wish(thing, field) === mine;
  if (settle) await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
  if (!latest()) return;
  doubts.delete(thing.id);
  redraw();
  await attempt(async () => record(owner, [await post(`/endpoints/${thing.id}/commands`, { set })], set));
  if (latest()) wishes.delete(`${thing.id} ${field}`);
}

/** Command all the things of a room or of the home, whichever `path` is. */
export async function commandGroup(path, set) {
  const owner = home;
  const { items } = await post(`${path}/commands`, { set });
  await record(owner, items, set);
  const others = items.filter(({ result }) => !AS_ASKED.has(result)).length;
  if (others) toast(`${others} of ${count(items.length, "light")} did not confirm.`, "warn");
  else toast(`${count(items.length, "light")} confirmed.`);
}

export async function refreshThing(thing) {
  const owner = home;
  const checked = await post(`/endpoints/${thing.id}/refresh`);
  owner.keep("things", checked);
  const { result, explanation } = checked.check;
  if (result === "answered") toast(`${thing.name} answered.`);
  else toast(explanation, result === "no_answer" ? "bad" : "warn");
}

export async function refreshHome() {
  const owner = home;
  const { items } = await post(`${home.path}/refresh`);
  await owner.reread("things");
  const having = (result) => items.filter(({ check }) => check?.result === result).length;
  const parts = [
    `${count(having("answered"), "thing")} answered`,
    having("no_answer") && `${having("no_answer")} did not`,
    having("inconclusive") && `${having("inconclusive")} could not be asked`,
    having("skipped") && `${having("skipped")} asleep or disabled`,
  ];
  toast(`${parts.filter(Boolean).join(", ")}.`, having("no_answer") + having("inconclusive") ? "warn" : "good");
}
