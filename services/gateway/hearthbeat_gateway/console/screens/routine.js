// One routine in sentences, beside its runs.

import { remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { go } from "../core/router.js";
import { moment } from "../core/time.js";
import { CAUSES } from "../core/words.js";
import { askToDelete } from "../ui/dialog.js";
import { button, card, linkButton, missing, note, page, row, rows } from "../ui/parts.js";
import { Pages } from "../ui/remote.js";
import { missingThingsCard } from "../ui/replacing.js";
import { WILL_CANCEL, isUnderWay, routineNotes, runStatus, startRun } from "../ui/routines.js";
import { status } from "../ui/status.js";

function definition({ description }) {
  const part = (title, tag, sentences, none) =>
    h("div.clause", h("h2", title), sentences.length ? h(tag, sentences.map((text) => h("li", text))) : h("p.muted", none));
  return card({},
    part("When", "ul", description.when, "Someone starts it by hand."),
    part("Only if", "ul", description.only, "No conditions."),
    part("Do", "ol", description.do));
}

function runRow(run) {
  const title = run.startedAt ? moment(run.startedAt) : run.finishedAt ? moment(run.finishedAt) : "Not started yet";
  const detail = [CAUSES[run.cause], run.status !== "succeeded" && run.explanation].filter(Boolean).join(" · ");
  return row({ key: run.id, title, href: home.href("runs", run.id), detail }, status(runStatus(run)));
}

export function routineScreen({ id, signal }) {
  const back = ["Routines", home.href("routines")];
  const runs = new Pages(`/routines/${id}/runs`);
  home.on("run", signal, (run) => run.routineId === id && runs.reload());
  home.on("resumed", signal, () => runs.reload());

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
      routineNotes(routine),
      !routine.enabled && note("info", "It is disabled, so its triggers do nothing."),
      missingThingsCard(routine),
      h("div.columns",
        definition(routine),
        card({ title: "Runs" }, runs.view((items) => rows(items.map(runRow), "It has not run yet.")))));
  }
  return { view };
}
