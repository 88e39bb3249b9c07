// The when / only / do editor. It works on a draft, which live updates never touch.

import { Problem, creator, getAll, patch } from "../core/api.js";
import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { copy, parseExactly, same } from "../core/json.js";
import { ROUTINE, fieldOf, listsOf, pathTo, rootOf, walk } from "../core/language.js";
import { go } from "../core/router.js";
import { Form } from "../ui/form.js";
import { button, card, linkButton, missing, note, page } from "../ui/parts.js";
import { Rehearsal } from "../ui/rehearsal.js";
import { Remote } from "../ui/remote.js";
import { WILL_CANCEL, isUnderWay, routineNotes } from "../ui/routines.js";
import { isAutomation, switchHint } from "../ui/shadow.js";
import { toast } from "../ui/toast.js";
import { isMotionLight, isOwners, needs } from "./advice.js";
import { draw, slotOf } from "./controls.js";
import { durationText } from "./controls/plain.js";
import { rows } from "./controls/rows.js";
import { draftOf, editedKeys, merge } from "./draft.js";
import { listView, reveal } from "./list.js";
import { withControl } from "./slot.js";
import { firstOmission } from "./unfinished.js";

const PARTS = { name: "name", names: "names", when: "triggers", only: "conditions", do: "steps" };
const TAKEN = "Another routine has this name, so a sentence or a routine file could not tell them apart.";
const OWNERS_ONLY = "Only an owner of this home can save this routine, because it calls Home Assistant, publishes a message or makes a web request, or runs as part of one that does.";
const OPTIONS = ROUTINE.fields.filter(({ key }) => key in draftOf() && !(key in PARTS));

const exclusionsIn = (routine) => walk(rootOf(routine)).flatMap(({ entry, kind }) => withControl(kind, "exclusions").map(({ key }) => [entry, key]));

function bodyOf(draft, base) {
  const body = copy(draft);
  // If the saved routine has exclusions, each step states its own, even if empty. The platform refuses to
  // guess whether they were dropped.
  if (exclusionsIn(base).some(([entry, key]) => entry[key]?.length)) for (const [entry, key] of exclusionsIn(body)) entry[key] ??= [];
  return { ...body, securityConsent: draft.securityConsent && needs(draft, "consent") && home.can("owner") };
}

/** Reword the limit in an error about a duration. The platform counts in seconds, whichever unit the field shows. */
function inSeconds(draft, { field, message }) {
  const isDuration = walk(rootOf(draft)).some((place) => withControl(place.kind, "duration").some(({ key }) => pathTo(place, key) === field));
  return isDuration ? message.replace(/\d+(?=\.?$)/, (seconds) => (seconds < 60 ? durationText(Number(seconds)) : `${seconds} seconds (${durationText(Number(seconds))})`)) : message;
}

/** A patch of the edited keys. It repeats the security consent, which an edit would otherwise withdraw. */
function patchOf(keys, body) {
  return Object.fromEntries((keys.length ? [...keys, "securityConsent"] : []).map((key) => [key, body[key]]));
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
  const create = creator(`${owner.path}/routines`, { parse: parseExactly });
  // `base` is the draft as it was when `version` was loaded or sent.
  let draft, base, version, members;
  let unanswered = null;

  // What the cards share. At most one has its tools out, one list its menu, and one entry can be put back.
  const editing = {
    get form() { return form; },
    get draft() { return draft; },
    get base() { return base; },
    members: () => (members ??= new Remote(() => getAll(`${owner.path}/members`))).value?.items ?? [],
    tooled: null,
    adding: null,
    removed: null,
  };

  function begin(routine, from = draftOf(routine)) {
    [draft, base, version] = [from, draftOf(routine), routine?.version];
    unanswered = editing.removed = null;
  }
  begin(saved());
  const unsaved = () => !same(draft, base);

  const disabling = () => saved()?.enabled && !draft.enabled;
  const cancels = new Remote(async () => disabling() && isUnderWay(id));
  owner.on("run", signal, (run) => run.routineId === id && cancels.reload());

  /** A save whose answer was lost may have gone through, and is then nobody else's version. */
  function recogniseOwnSave() {
    const latest = saved();
    if (!unanswered || latest?.version !== version + 1) return;
    if (Object.entries(unanswered.edit).every(([key, value]) => same(draftOf(latest)[key], value))) {
      [base, version, unanswered] = [unanswered.sent, latest.version, null];
    }
  }

  async function update(sent) {
    const edit = patchOf(editedKeys(base, sent), bodyOf(sent, base));
    try {
      return await patch(`/routines/${id}`, { ...edit, version }, { parse: parseExactly });
    } catch (problem) {
      if (problem.inDoubt) unanswered = { sent, edit };
      else if ([404, 409].includes(problem.status)) await Promise.allSettled([owner.reread("routines")]);
      // The notes above the Save button explain these two cases, and say what to do next.
      if (!saved()) throw new Problem({ detail: "Nothing was saved." });
      if (problem.reason === "edit_conflict") throw new Problem({ detail: "Nothing was saved. Choose a version first." });
      throw problem;
    }
  }

  /** Create the routine. An earlier try, whose answer was lost, may have created it from an earlier draft. */
  async function make(sent) {
    const body = bodyOf(sent, base);
    const { made, from } = await create(body);
    if (!owner.routines.has(made.id)) owner.keep("routines", made);
    [id, base, version] = [made.id, draftOf(from), made.version];
    return same(from, body) ? made : update(sent);
  }

  async function save() {
    const omission = firstOmission(rootOf(draft));
    if (omission) throw new Problem(omission);
    if (unanswered) await owner.reread("routines").then(recogniseOwnSave);
    const sent = copy(draft);
    const routine = await (saved() ? update(sent) : make(sent));
    [base, version, unanswered] = [sent, routine.version, null];
    // The hub's receipt may have come already, so the answer itself is not kept.
    await owner.reread("routines").catch(() => owner.keep("routines", routine));
    if (unsaved()) toast("Saved, but not what you changed meanwhile. Save again to keep that.", "warn");
    else if (!signal.aborted) go(owner.href("routines", id));
  }

  function atItsField(problem) {
    if (problem.field) {
      reveal(draft, problem.field);
      problem.message = inSeconds(draft, problem);
    }
    return problem;
  }

  const form = new Form(() => save().catch((problem) => Promise.reject(atItsField(problem))));

  /** An error in the draft shows at its field, as it would on saving. */
  const rehearsal = new Rehearsal(async (ask) => {
    form.clearErrors();
    try {
      const omission = firstOmission(rootOf(draft));
      if (omission) throw new Problem(omission);
      return await ask({ routine: { ...bodyOf(draft, base), name: draft.name.trim() || "This routine" }, routineId: saved()?.id });
    } catch (problem) {
      if (!problem.field) throw problem;
      problem.field = problem.field.replace(/^routine\./, "");
      form.showError(atItsField(problem));
      return null;
    }
  }, () => copy({ ...draft, name: "" }));

  const slot = (key) => slotOf(editing, rootOf(draft), fieldOf(ROUTINE, key));

  function optionView({ key }) {
    if (key === "securityConsent") {
      return needs(draft, "consent") && (home.can("owner") ? draw(slot(key)) : note("warn", "It changes the alarm, so it will not run until an owner allows this version."));
    }
    // Switching only `shadow` would leave an imported automation running both here and in Home Assistant, or
    // in neither.
    if (key === "shadow" && saved() && isAutomation(saved())) return switchHint(saved());
    if (key !== "enabled") return draw(slot(key));
    return [h("div", { onchange: () => cancels.reload() }, draw(slot(key))), disabling() && cancels.value && note("warn", WILL_CANCEL)];
  }

  const restartProposal = () => draft.whenRunning === "queue" && isMotionLight(draft) && note("info",
    h("p", "This looks like a motion light. As it is, the light can go off while someone is still moving about. Starting over at each new motion keeps it on."),
    button("Start over at new motion", () => slot("whenRunning").set("restart"), { kind: "small" }));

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
      h("div.actions", button("Load theirs", choose(draftOf(theirs)), { kind: "small" }), button("Keep mine", choose(merged), { kind: "small" })));
  }

  function view() {
    recogniseOwnSave();
    const deleted = Boolean(id) && !saved();
    const name = { value: draft.name, placeholder: "Good night", oninput: ({ target }) => (draft.name = target.value) };
    const names = slot("names");
    const others = [...owner.routines.values()].filter((routine) => routine.id !== id);
    return page({ title: id ? "Edit routine" : "New routine", back: back(), narrow: true },
      saved() && routineNotes(saved(), "the saved version"),
      !home.can("owner") && isOwners(draft, id) && note("warn", OWNERS_ONLY),
      form.view({ submit: deleted ? "Save as a new routine" : "Save routine", beside: linkButton("Cancel", back()[1]) },
        card({}, form.name("Name", others, TAKEN, name)),
        listsOf(ROUTINE).map((list) => card({ title: list.title, lead: list.hint }, listView(editing, rootOf(draft), list))),
        h("div.stack.close", { role: "status" }, restartProposal()),
        card({ title: names.shape.title, lead: names.shape.hint }, rows(names, draw, { bare: true })),
        card({ title: "Options" }, h("div.stack.close", OPTIONS.map(optionView))),
        draft.when.length > 0 && rehearsal.view(),
        h("div.stack.close", { role: "status" },
          deleted && note("warn", "Someone has deleted this routine. Your draft is still here, and can be saved as a new one."),
          saved() && saved().version > version && !form.busy && overtaken(saved()),
          saved() && unsaved() && note("info", "These changes are not saved, so the hub does not have them."))));
  }
  return { view, unsaved };
}
