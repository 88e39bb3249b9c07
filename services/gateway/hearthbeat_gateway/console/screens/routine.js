// One routine in sentences, beside its runs.

import { get, remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { describedAs, isOutline, listsOf, placesIn, rootOf } from "../core/language.js";
import { go } from "../core/router.js";
import { moment } from "../core/time.js";
import { CAUSES } from "../core/words.js";
import { sentenceOf } from "../editor/sentence.js";
import { askToDelete } from "../ui/dialog.js";
import { button, card, linkButton, missing, note, page, row, rows } from "../ui/parts.js";
import { Rehearsal } from "../ui/rehearsal.js";
import { Pages } from "../ui/remote.js";
import { missingThingsCard } from "../ui/replacing.js";
import { WILL_CANCEL, isUnderWay, routineNotes, runStatus, startRun } from "../ui/routines.js";
import { shadowLookOf, shadowNote } from "../ui/shadow.js";
import { status } from "../ui/status.js";

const ON_A_NEW_START = { restart: "It starts over.", ignore: "The new start is ignored.", parallel: "Both runs go on at once." };

/**
 * The platform's sentence for a step covers all the steps inside it. Here those are listed under a short
 * sentence instead.
 */
function sentences(routine, parent, field) {
  const inside = (place) => place.kind.fields.filter((list) => isOutline(list) && place.entry[list.key]?.length);
  const described = (place) => describedAs(routine, place);
  const branch = (place, list) => (list.noun === "step"
    ? h("div.inside", h("p.branch-title", place.kind.name ? list.title : `${place.kind.title} ${place.index + 1}`), sentences(routine, place, list))
    : placesIn(place, list).map((each) => inside(each).map((steps) => branch(each, steps))));
  return h(field.noun === "step" ? "ol" : "ul", placesIn(parent, field).map((place) =>
    h("li", inside(place).length ? `${sentenceOf({ described }, place)}:` : described(place) ?? place.kind.title,
      inside(place).map((list) => branch(place, list)))));
}

function definition(routine) {
  const root = rootOf(routine);
  const clause = (title, content) => h("div.clause", h("h2", title), content);
  const none = { when: "Someone starts it by hand.", only: "No conditions." };
  const names = Object.entries(routine.names ?? {}).map(([name, id]) => h("li", h("code", name), ` is ${home.things.get(id)?.name ?? "a thing that is gone"}.`));
  return card({},
    listsOf(root.kind).map((list) => clause(list.title, routine[list.key].length ? sentences(routine, root, list) : h("p.muted", none[list.key]))),
    routine.whenRunning in ON_A_NEW_START && clause("If running", h("p", ON_A_NEW_START[routine.whenRunning])),
    names.length > 0 && clause("Names", h("ul", names)));
}

function runRow(run) {
  const title = run.startedAt ? moment(run.startedAt) : run.finishedAt ? moment(run.finishedAt) : "Not started yet";
  const detail = [CAUSES[run.cause], run.status !== "succeeded" && run.explanation].filter(Boolean).join(" · ");
  return row({ key: run.id, title, href: home.href("runs", run.id), detail }, status(shadowLookOf(run) ?? runStatus(run)));
}

/** Keep only the tally from this answer, since the rest may be older than what the page has. */
function keepTally({ id, version, tally }) {
  const routine = home.routines.get(id);
  if (routine?.version === version) home.keep("routines", { ...routine, tally });
}

export function routineScreen({ id, signal }) {
  const back = ["Routines", home.href("routines")];
  const runs = new Pages(`/routines/${id}/runs`);
  home.on("run", signal, (run) => run.routineId === id && runs.reload());
  home.on("run", signal, (run) => run.routineId === id && run.shadow && get(`/routines/${id}`).then(keepTally, () => {}));
  home.on("resumed", signal, () => runs.reload());
  const rehearsal = new Rehearsal((ask) => ask({ routineId: id }), () => home.routines.get(id)?.version);

  async function forget(routine) {
    const text = (await isUnderWay(id)) ? WILL_CANCEL : "The hub stops running it once it hears of this.";
    askToDelete(routine.name, text, async () => {
      await remove(`/routines/${id}`);
      home.routines.delete(id);
      go(back[1]);
    });
  }

  function view() {
    const routine = home.routines.get(id);
    if (!routine) return missing("routine", back);
    const actions = [
      home.can("manage") && [
        button("Delete", () => forget(routine), { kind: "danger" }),
        linkButton("Edit", home.href("routines", id, "edit"), { shape: "edit" }),
      ],
      home.can("control") && button("Run", () => startRun(routine), { shape: "play", kind: "primary" }),
    ];
    return page({ title: routine.name, back, actions },
      shadowNote(routine),
      routineNotes(routine),
      !routine.enabled && note("info", "It is disabled, so its triggers do nothing."),
      missingThingsCard(routine),
      h("div.columns",
        h("div.stack", definition(routine), routine.when.length > 0 && rehearsal.view()),
        card({ title: "Runs" }, runs.view((items) => rows(items.map(runRow), "It has not run yet.")))));
  }
  return { view };
}
