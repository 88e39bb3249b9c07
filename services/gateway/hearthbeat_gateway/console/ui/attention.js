// The platform's list of what needs attention: whole on a home's page, and each subject's own
// items at the head of its page. The console decides nothing here.

import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { ago } from "../core/time.js";
import { count } from "../core/words.js";
import { refreshThing } from "./commands.js";
import { button, card, note, row, rows } from "./parts.js";
import { LOOKS, SEVERITIES, badge, verdict } from "./status.js";
import { controllable, thingShape } from "./things.js";

const FIRST_SHOWN = 6;
const SECTIONS = { endpoint: "things", device: "devices", routine: "routines" };

function itemRow({ severity, reason, subject, subjectId, name, explanation, since }) {
  const thing = home.things.get(subjectId);
  const room = home.rooms.get(thing?.roomId)?.name;
  const recheck = thing?.status === "offline" && controllable(thing) && !thing.sleepy &&
    button("Check now", () => refreshThing(thing), { kind: "small", name: `Check now: ${name}` });
  return row({
    shape: subject === "endpoint" ? (thing ? thingShape(thing) : "sensor") : subject,
    title: [name, h("span.muted", room && ` · ${room}`, since && ` · ${ago(since)}`)],
    href: home.href(SECTIONS[subject], subjectId),
    detail: explanation,
  }, recheck, badge(reason === "offline" ? LOOKS.offline : SEVERITIES[severity]));
}

function allWell() {
  const unchecked = [...home.things.values()].filter((thing) => thing.status === "not_checked").length;
  return note("good", h("strong", "Nothing needs attention."),
    unchecked > 0 && ` There is no fresh reading from ${count(unchecked, "thing")}, which is not a fault.`);
}

function unread() {
  const { problem } = home.attention;
  return problem && note("warn", h("strong", "What needs attention could not be read. "), `${problem.message} Trying again…`);
}

export function attentionCard() {
  let shown = FIRST_SHOWN;
  return () => {
    const { items, problem } = home.attention;
    // "All is well" is shown only while the page is live, since otherwise the list may be stale.
    if (!items?.length) return problem ? unread() : items && home.link === "live" && allWell();
    return [unread(), h("div.trouble", card({ title: "Needs attention" },
      rows(items.slice(0, shown).map(itemRow)),
      items.length > shown && h("div.more", button(`Show all ${items.length}`, () => (shown = Infinity)))))];
  };
}

const itemNotes = (items) => [unread(), items.map(({ severity, explanation }) => note(SEVERITIES[severity].tone, explanation))];

/** A routine's attention items, except the reason why it cannot run, which its page shows anyway. */
export function attentionNotes({ id, notExecutableExplanation: obstacle }) {
  return itemNotes(home.attention.about(id).filter(({ explanation }) => !obstacle || !explanation.includes(obstacle)));
}

/** The head of a thing's or a device's page: its items, then its status without saying them again. */
export function headline(subject) {
  const items = home.attention.about(subject.id).filter(({ reason }) => reason !== subject.status);
  const repeats = items.flatMap(({ name, explanation }) => [explanation.replace(`${name}: `, ""), explanation.replace(name, "It")]);
  const explanation = repeats.reduce((text, repeat) => text.replace(repeat, ""), subject.explanation).trim();
  return [itemNotes(items), verdict({ ...subject, explanation })];
}
