// The when / only / do editor. It works on a draft, which live updates never touch.

import { Problem, patch, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { go } from "../core/router.js";
import { Form, checkbox } from "../ui/form.js";
import { button, card, linkButton, missing, note, page } from "../ui/parts.js";
import { routineNotes } from "../ui/routines.js";
import { listCard } from "./list.js";
import { STEPS } from "./steps.js";
import { CONDITIONS, TRIGGERS } from "./when-and-only.js";

const BLANK = { name: "", enabled: true, when: [], only: [], do: [], urgent: false, notifyIfUnconfirmed: false, securityConsent: false };

const LISTS = [
  { name: "when", title: "When", lead: "Any one of these starts it. With none, it starts only by hand.", noun: "trigger", kinds: TRIGGERS, most: 10 },
  { name: "only", title: "Only if", lead: "All of these must hold when it starts.", noun: "condition", kinds: CONDITIONS, most: 10 },
  { name: "do", title: "Do", lead: "The steps start in this order.", noun: "step", kinds: STEPS, most: 255, ordered: true },
];

const draftOf = (routine) => structuredClone(Object.fromEntries(Object.keys(BLANK).map((key) => [key, routine[key]])));
const armsAlarm = (draft) => draft.do.some((step) => step.kind === "security");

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

export function editorScreen({ id }) {
  const saved = () => home.routines.get(id);
  const back = id ? [saved()?.name ?? "Routine", home.href("routines", id)] : ["Routines", home.href("routines")];
  if (id && !saved()) return { view: () => missing("routine", back) };
  let draft, version, untouched;

  function begin(routine) {
    draft = draftOf(routine);
    version = routine.version;
    untouched = JSON.stringify(draft);
  }
  begin(saved() ?? BLANK);

  const form = new Form(async () => {
    refuseUnfinished(draft);
    const body = {
      ...draft,
      do: draft.do.map((step) => STEPS[step.kind].tidy?.(step) ?? step),
      securityConsent: draft.securityConsent && armsAlarm(draft) && home.can("own"),
    };
    const routine = await (id ? patch(`/routines/${id}`, { ...body, version }) : post(`${home.path}/routines`, body));
    begin(routine);
    // The hub's receipt may have come already, so the answer itself is not kept.
    await home.reread("routines").catch(() => home.keep("routines", routine));
    go(home.href("routines", routine.id));
  });

  const flag = (key, label, hint) => [
    checkbox(label, { checked: draft[key], onchange: ({ target }) => (draft[key] = target.checked) }, hint),
    form.error(key),
  ];

  const optionsCard = () => card({ title: "Options" }, h("div.stack.close",
    flag("enabled", "Enabled"),
    flag("urgent", "Urgent", "It goes ahead of other routines, as a leak alarm should. It cannot hold waits."),
    flag("notifyIfUnconfirmed", "Notify if unconfirmed", "A failed run always notifies. This adds unconfirmed and missed ones."),
    armsAlarm(draft) && (home.can("own")
      ? flag("securityConsent", "Allow this version to change the alarm", "It cannot run without this.")
      : note("warn", "It changes the alarm, so it will not run until an owner allows this version."))));

  const overtaken = () => note("warn",
    h("p", "Someone has saved another version since you began."),
    h("div.actions",
      button("Load theirs", () => begin(saved()), { kind: "small" }),
      button("Keep mine", () => (version = saved().version), { kind: "small" })));

  function view() {
    const name = { value: draft.name, placeholder: "Good night", oninput: ({ target }) => (draft.name = target.value) };
    return page({ title: id ? "Edit routine" : "New routine", back, narrow: true },
      saved() && routineNotes(saved(), "the saved version"),
      form.view({ submit: "Save routine", beside: linkButton("Cancel", back[1]) },
        card({}, form.input("name", "Name", name)),
        LISTS.map((list) => listCard(form, draft[list.name], list)),
        optionsCard(),
        h("div.stack.close", { role: "status" },
          saved() && saved().version > version && !form.busy && overtaken(),
          saved() && unsaved() && note("info", "These changes are not saved, so the hub does not have them."))));
  }
  const unsaved = () => JSON.stringify(draft) !== untouched;
  return { view, unsaved };
}
