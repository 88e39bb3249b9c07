// The when / only / do editor. It works on a draft, which live updates never touch.

import { Problem, creator, patch } from "../core/api.js";
import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { go } from "../core/router.js";
import { Form, checkbox } from "../ui/form.js";
import { button, card, linkButton, missing, note, page } from "../ui/parts.js";
import { Remote } from "../ui/remote.js";
import { WILL_CANCEL, isUnderWay, routineNotes } from "../ui/routines.js";
import { toast } from "../ui/toast.js";
import { BLANK, draftOf, editedKeys, merge, same } from "./draft.js";
import { listCard } from "./list.js";
import { STEPS } from "./steps.js";
import { CONDITIONS, TRIGGERS } from "./when-and-only.js";

const LISTS = [
  { name: "when", title: "When", lead: "Any one of these starts it. With none, it starts only by hand.", noun: "trigger", kinds: TRIGGERS, most: 10 },
  { name: "only", title: "Only if", lead: "All of these must hold when it starts.", noun: "condition", kinds: CONDITIONS, most: 10 },
  { name: "do", title: "Do", lead: "The steps start in this order.", noun: "step", kinds: STEPS, most: 255, ordered: true },
];

const PARTS = { name: "name", when: "triggers", only: "conditions", do: "steps" };
const TAKEN = "Another routine has this name, so a sentence or a routine file could not tell them apart.";

/** Whether any step sets the alarm, in it or in a routine that it runs. */
function armsAlarm(routine, seen = new Set()) {
  if (!routine || seen.has(routine)) return false;
  seen.add(routine);
  return routine.do.some((step) => step.kind === "security" || armsAlarm(home.routines.get(step.routineId), seen));
}

function bodyOf(draft) {
  const securityConsent = draft.securityConsent && armsAlarm(draft) && home.can("owner");
  return { ...draft, do: draft.do.map((step) => STEPS[step.kind].tidy?.(step) ?? step), securityConsent };
}

/** Only what was edited. An edit that does not repeat the consent withdraws it. */
function patchOf(keys, body) {
  return Object.fromEntries((keys.length ? [...keys, "securityConsent"] : []).map((key) => [key, body[key]]));
}

/** The omissions that forms make easy, in the forms' own words. */
function refuseUnfinished(draft) {
  const refuse = (field, detail) => {
    throw new Problem({ field, detail });
  };
  if (!draft.do.length) refuse("do", "Add at least one step.");
  for (const list of ["only", "do"]) {
    draft[list].forEach((item, index) => {
      if (item.set && !Object.keys(item.set).length) refuse(`${list}[${index}].set`, "Choose at least one change.");
      for (const key of ["days", "roomIds"]) if (item[key]?.length === 0) refuse(`${list}[${index}].${key}`, "Tick at least one.");
    });
  }
}

/** A routine that was made a moment ago may reach this page after its address does. */
export function editorScreen(visit) {
  let opened = null;
  function view() {
    if (!visit.id || home.routines.has(visit.id)) opened ??= editor(visit);
    return opened?.view() ?? missing("routine", ["Routines", home.href("routines")]);
  }
  return { view, unsaved: () => opened?.unsaved() };
}

function editor({ id, signal }) {
  const owner = home;
  const saved = () => owner.routines.get(id);
  const back = () => (saved() ? [saved().name, owner.href("routines", id)] : ["Routines", owner.href("routines")]);
  const create = creator(`${owner.path}/routines`);
  // `base` is the draft as it was when `version` was loaded or sent.
  let draft, base, version;
  let unanswered = null;

  function begin(routine, from = routine) {
    [draft, base, version] = [draftOf(from), draftOf(routine), routine.version];
    unanswered = null;
  }
  begin(saved() ?? BLANK);
  const unsaved = () => !same(draft, base);

  const disabling = () => saved()?.enabled && !draft.enabled;
  const cancels = new Remote(async () => disabling() && isUnderWay(id));
  owner.on("run", signal, (run) => run.routineId === id && cancels.reload());

  /** A save whose answer was lost may have gone through, and is then nobody else's version. */
  function recogniseOwnSave() {
    const latest = saved();
    if (!unanswered || latest?.version !== version + 1) return;
    if (Object.entries(unanswered.edit).every(([key, value]) => same(latest[key], value))) {
      [base, version, unanswered] = [unanswered.sent, latest.version, null];
    }
  }

  async function update(sent) {
    const edit = patchOf(editedKeys(base, sent), bodyOf(sent));
    try {
      return await patch(`/routines/${id}`, { ...edit, version });
    } catch (problem) {
      if (problem.inDoubt) unanswered = { sent, edit };
      else if ([404, 409].includes(problem.status)) await Promise.allSettled([owner.reread("routines")]);
      // The notes above the button explain these, and offer the way on.
      if (!saved()) throw new Problem({ detail: "Nothing was saved." });
      if (problem.reason === "edit_conflict") throw new Problem({ detail: "Nothing was saved. Choose a version first." });
      throw problem;
    }
  }

  /** An earlier try, whose answer was lost, may have made it from an earlier draft. */
  async function make(sent) {
    const body = bodyOf(sent);
    const { made, from } = await create(body);
    if (!owner.routines.has(made.id)) owner.keep("routines", made);
    [id, base, version] = [made.id, draftOf(from), made.version];
    return same(from, body) ? made : update(sent);
  }

  const form = new Form(async () => {
    refuseUnfinished(draft);
    if (unanswered) await owner.reread("routines").then(recogniseOwnSave);
    const sent = draftOf(draft);
    const routine = await (saved() ? update(sent) : make(sent));
    [base, version, unanswered] = [sent, routine.version, null];
    // The hub's receipt may have come already, so the answer itself is not kept.
    await owner.reread("routines").catch(() => owner.keep("routines", routine));
    if (unsaved()) toast("Saved, but not what you changed meanwhile. Save again to keep that.", "warn");
    else if (!signal.aborted) go(owner.href("routines", id));
  });

  const flag = (key, label, hint) => [
    checkbox(label, { checked: draft[key], onchange: ({ target }) => (draft[key] = target.checked) }, hint),
    form.error(key),
  ];

  const optionsCard = () => card({ title: "Options" }, h("div.stack.close",
    h("div", { onchange: () => cancels.reload() }, flag("enabled", "Enabled")),
    disabling() && cancels.value && note("warn", WILL_CANCEL),
    flag("urgent", "Urgent", "It goes ahead of other routines, as a leak alarm should. It cannot hold waits."),
    flag("notifyIfUnconfirmed", "Notify if unconfirmed", "A failed run always notifies. This adds unconfirmed and missed ones."),
    armsAlarm(draft) && (home.can("owner")
      ? flag("securityConsent", "Allow this version to change the alarm", "It cannot run without this.")
      : note("warn", "It changes the alarm, so it will not run until an owner allows this version."))));

  function overtaken(theirs) {
    const { draft: merged, clashes } = merge(base, draft, draftOf(theirs));
    const choose = (from) => () => {
      begin(theirs, from);
      form.clearErrors();
    };
    const replaced = new Intl.ListFormat("en-GB").format(clashes.map((key) => PARTS[key]));
    return note("warn",
      h("p", "Someone has saved another version since you began. ",
        clashes.length ? `Keeping yours replaces their ${replaced}, and keeps the rest.` : "Keeping yours keeps their changes too."),
      h("div.actions", button("Load theirs", choose(theirs), { kind: "small" }), button("Keep mine", choose(merged), { kind: "small" })));
  }

  function view() {
    recogniseOwnSave();
    const deleted = Boolean(id) && !saved();
    const name = { value: draft.name, placeholder: "Good night", oninput: ({ target }) => (draft.name = target.value) };
    const others = [...owner.routines.values()].filter((routine) => routine.id !== id);
    return page({ title: id ? "Edit routine" : "New routine", back: back(), narrow: true },
      saved() && routineNotes(saved(), "the saved version"),
      form.view({ submit: deleted ? "Save as a new routine" : "Save routine", beside: linkButton("Cancel", back()[1]) },
        card({}, form.name("Name", others, TAKEN, name)),
        LISTS.map((list) => listCard(form, draft[list.name], base[list.name], list)),
        optionsCard(),
        h("div.stack.close", { role: "status" },
          deleted && note("warn", "Someone has deleted this routine. Your draft is still here, and can be saved as a new one."),
          saved() && saved().version > version && !form.busy && overtaken(saved()),
          saved() && unsaved() && note("info", "These changes are not saved, so the hub does not have them."))));
  }
  return { view, unsaved };
}
