// A routine in shadow: how it compares with what happened, and making it live.

import { patch } from "../core/api.js";
import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { rootOf, walk } from "../core/language.js";
import { worst } from "./actions.js";
import { ask } from "./dialog.js";
import { button, note } from "./parts.js";
import { LOOKS, badge } from "./status.js";

const COUNTED = { agreed: "happened anyway", differed: "did not", unknown: "could not be told" };

const childrenOf = (routine) => walk(rootOf(routine)).map(({ entry }) => entry.routineId).filter(Boolean);
export const isAutomation = (routine) => routine.original?.startsWith("automation.");

/** The routines that run this one or are run by it, at any depth. They can only leave shadow together. */
function relativesOf(routine) {
  const found = new Set([routine]);
  for (const each of found) {
    for (const other of home.routines.values()) {
      if (childrenOf(each).includes(other.id) || childrenOf(other).includes(each.id)) found.add(other);
    }
  }
  return [...found].slice(1);
}

export const switchHint = ({ shadow }) => h("p",
  shadow ? "To make it live and switch off its original in Home Assistant, use " : "To put it in shadow and switch its original in Home Assistant on again, use ",
  h("code", `hearthbeat import ${shadow ? "go-live" : "hand-back"}`), ".");

export const shadowBadge = ({ shadow }) => shadow && badge(LOOKS.shadowed);

export function tallyText({ tally }) {
  if (!tally || !Object.values(tally).some(Boolean)) return null;
  return Object.entries(COUNTED).filter(([key]) => tally[key] || key === "agreed").map(([key, words]) => `${tally[key]} ${words}`).join(", ");
}

/** A shadow run that went to its end shows its worst comparison. */
export const shadowLookOf = (run) =>
  (run.status === "shadowed" ? worst(run.steps.flatMap((step) => step.actions).map(({ agreement }) => agreement)) : undefined);

function askToGoLive(routine, relatives) {
  const { id, name, version, securityConsent } = routine;
  const others = relatives.length ? ` So will ${new Intl.ListFormat("en-GB").format(relatives.map((it) => it.name))}, since nesting joins them.` : "";
  const edit = { shadow: false, withRelatives: relatives.length > 0, version, securityConsent: securityConsent && home.can("owner") };
  ask({
    title: `Make ${name} live?`,
    text: `It will act on your home.${others} Switch off whatever does this job now, or both will act.`,
    submit: "Make it live",
    action: () => patch(`/routines/${id}`, edit).then(() => home.reread("routines")),
  });
}

export function shadowNote(routine) {
  if (!routine.shadow) return null;
  const [tally, relatives] = [tallyText(routine), relativesOf(routine)];
  return note("info",
    h("p", h("strong", "It is in shadow. "), "It records what it would do, and sends nothing. ",
      tally ? `Of this version's actions, ${tally}.` : "This version has had nothing to compare yet."),
    [routine, ...relatives].some(isAutomation)
      ? switchHint(routine)
      : home.can("manage") && button("Make it live", () => askToGoLive(routine, relatives), { kind: "small" }));
}
