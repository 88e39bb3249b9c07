import { patch } from "../core/api.js";
import { byName, home } from "../core/home.js";
import { count } from "../core/words.js";
import { ask } from "../ui/dialog.js";
import { button, card, empty, linkButton, note, page, row, rows, toggle } from "../ui/parts.js";
import { WILL_CANCEL, installBadge, isUnderWay, otherWarnings, startRun } from "../ui/routines.js";
import { shadowBadge, tallyText } from "../ui/shadow.js";
import { badge } from "../ui/status.js";
import { attempt } from "../ui/toast.js";

function routineRow(routine) {
  const { id, name, enabled, version, description } = routine;
  const warnings = otherWarnings(routine);
  // An edit that does not repeat the consent withdraws it, and only an owner may give it.
  const edit = { enabled: !enabled, version, securityConsent: routine.securityConsent && home.can("owner") };
  const action = () => patch(`/routines/${id}`, edit).then(() => home.reread("routines"));
  const flip = () => attempt(async () => enabled && (await isUnderWay(id))
    ? ask({ title: `Disable ${name}?`, text: WILL_CANCEL, submit: "Disable", kind: "danger solid", action })
    : action());
  const starts = description.when.map((sentence) => sentence.replace(/\.$/, "")).join(" · ") || "Started by hand";
  const detail = [enabled ? starts : "Disabled", count(routine.do.length, "step"), tallyText(routine)].filter(Boolean).join(" · ");
  return row({ key: id, shape: "routine", tone: enabled && !routine.shadow && "lit", title: name, href: home.href("routines", id), detail },
    warnings.length > 0 && badge({ label: count(warnings.length, "warning"), tone: "warn", shape: "alert" }),
    shadowBadge(routine),
    installBadge(routine),
    home.can("control") && button("Run", () => startRun(routine), { shape: "play", kind: "small", name: `Run ${name}` }),
    home.can("manage") && toggle(`${name} is enabled`, enabled, flip));
}

function hubNote({ deviceId, inSync }) {
  if (!deviceId) {
    return note("info", "Routines run on a hub, and this home has none yet. ",
      home.can("manage") && linkButton("Add a hub", home.href("devices", "new", "hub"), { kind: "small" }));
  }
  return !inSync && !home.devices.get(deviceId)?.connected &&
    note("warn", "The hub is away and does not have the latest changes. It goes on running what it has, even routines that were deleted.");
}

export function routinesScreen() {
  // A run changes a shadow routine's tally without a screen update, so the routines are read again.
  if ([...home.routines.values()].some(({ shadow }) => shadow)) home.reread("routines").catch(() => {});

  function view() {
    const routines = byName(home.routines.values());
    const actions = home.can("manage") && linkButton("New routine", home.href("routines", "new"), { shape: "plus", kind: "primary" });
    return page({ title: "Routines", lead: "Your hub runs these, and reports what really happened.", actions },
      hubNote(home.hub),
      routines.length
        ? card({}, rows(routines.map(routineRow)))
        : empty("routine", "No routines yet", "A routine says when to start, what must hold, and what to do."));
  }
  return { view };
}
