// Putting a new thing in the place of one that has died or left the home.

import { post } from "../core/api.js";
import { byName, home } from "../core/home.js";
import { describedAs, idsIn, rootOf, walk } from "../core/language.js";
import { ask } from "./dialog.js";
import { button, card, row, rows } from "./parts.js";
import { toast } from "./toast.js";

/** Ask which thing replaces `old`. If `old` has left the home, it has only an `id`. */
export function askToReplace(old, afterwards) {
  const alike = (thing) => old.capabilities?.some((each) => thing.capabilities.includes(each)) ?? true;
  const others = byName(home.things.values()).filter((thing) => thing.id !== old.id);
  const label = (thing) => [thing.name, home.rooms.get(thing.roomId)?.name, thing.model].filter(Boolean).join(" · ");
  const choices = [...others.filter(alike), ...others.filter((thing) => !alike(thing))].map((thing) => [thing.id, label(thing)]);
  let refusedId = null;
  ask({
    title: `Replace ${old.name ?? "the missing thing"}?`,
    text: "Pair the new thing first. It takes this one's name, room and routines, and its history in place of its own.",
    submit: "Replace",
    fields: (form) => [
      form.select("withId", "New thing", [["", "Choose…"], ...choices], { required: true }),
      refusedId && refusedId === form.typed("withId") && form.tick("force", "Replace it anyway", false),
    ],
    async action({ withId, force }) {
      const thing = await post(`/endpoints/${old.id}/replace`, { withId, force: Boolean(force) }).catch((problem) => {
        if (problem.reason === "routines_would_break") refusedId = withId;
        throw problem;
      });
      home.keep("things", thing);
      toast(`${thing.name} is replaced.`);
      afterwards?.(thing);
    },
  });
}

/** The things that a routine names and the home no longer has, each with its first sentence. */
export function missingThingsCard(routine) {
  const missing = new Map();
  const used = [
    ...walk(rootOf(routine)).flatMap((place) => idsIn(place, "thing").map((id) => [id, describedAs(routine, place) ?? place.kind.title])),
    ...Object.entries(routine.names ?? {}).map(([name, id]) => [id, `The thing that its templates call ${name}.`]),
  ];
  for (const [id, sentence] of used) if (!home.things.has(id) && !missing.has(id)) missing.set(id, sentence);
  return missing.size > 0 && home.can("manage") && card({ title: "Missing things" },
    rows([...missing].map(([id, sentence]) =>
      row({ key: id, title: sentence }, button("Replace", () => askToReplace({ id }), { kind: "small", name: `Replace: ${sentence}` })))));
}
