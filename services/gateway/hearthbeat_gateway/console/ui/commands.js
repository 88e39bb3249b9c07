// Commands and refreshes, and what came of them. A control shows what was asked for only while
// the command is on its way; after that it shows what the thing reported.

import { post } from "../core/api.js";
import { redraw } from "../core/dom.js";
import { home } from "../core/home.js";
import { count, plain } from "../core/words.js";
import { LOOKS } from "./status.js";
import { attempt, toast } from "./toast.js";

// Arrow keys move a slider in many small steps, and only the last is worth sending.
const SETTLE_MS = 200;
const AS_ASKED = new Set(["confirmed", "already_satisfied", "superseded"]);

const wishes = new Map();
const doubts = new Map();

/** The value that is being dragged or sent, if there is one. */
export const wish = (thing, field) => wishes.get(`${thing.id} ${field}`);

/** The outcome of a thing's last command, if it was not as asked. */
export const doubt = (thing) => doubts.get(thing.id);

export function outcomeText({ result, reason, advice }) {
  const telling = reason && reason !== result && reason !== "barrier_failed";
  const why = telling ? `${plain(reason).replace(/\.$/, "")}.` : LOOKS[result].meaning;
  return [why, advice].filter(Boolean).join(" ");
}

function record(outcome) {
  if (AS_ASKED.has(outcome.result)) doubts.delete(outcome.endpointId);
  else doubts.set(outcome.endpointId, outcome);
}

export function hold(thing, field, value) {
  const mine = { value };
  wishes.set(`${thing.id} ${field}`, mine);
  return mine;
}

export async function command(thing, field, value, { settle = false } = {}) {
  const mine = hold(thing, field, value);
  const latest = () => wish(thing, field) === mine;
  if (settle) await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
  if (!latest()) return;
  doubts.delete(thing.id);
  redraw();
  await attempt(async () => record(await post(`/endpoints/${thing.id}/commands`, { set: { [field]: value } })));
  if (latest()) wishes.delete(`${thing.id} ${field}`);
}

/** `path` is a room's or the home's. */
export async function commandGroup(path, set) {
  const { items } = await post(`${path}/commands`, { set });
  items.forEach(record);
  const others = items.filter(({ result }) => !AS_ASKED.has(result)).length;
  if (others) toast(`${others} of ${count(items.length, "light")} did not confirm.`, "warn");
  else toast(`${count(items.length, "light")} confirmed.`);
}

export async function refreshThing(thing) {
  const owner = home;
  const checked = await post(`/endpoints/${thing.id}/refresh`);
  owner.keep("things", checked);
  const { result, reason } = checked.check;
  const why = plain(reason ?? "unknown").toLowerCase();
  if (result === "answered") toast(`${thing.name} answered.`);
  else if (result === "no_answer") toast(`${thing.name} was asked twice and did not answer.`, "bad");
  else toast(`${thing.name} could not be asked (${why}), so its status is as it was.`, "warn");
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
