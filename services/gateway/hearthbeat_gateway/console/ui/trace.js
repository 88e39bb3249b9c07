// A run's trace as a tree: which way each step went, and the readings that decided it.

import { h } from "../core/dom.js";
import { stateText } from "../core/fields.js";
import { home } from "../core/home.js";
import { holdsSteps, stepTitle, within } from "../core/language.js";
import { duration } from "../core/time.js";
import { actionRow, lookOf, secondsBetween, timelineStop, waitView, worst } from "./actions.js";
import { icon } from "./icons.js";
import { unfinished } from "./routines.js";
import { LOOKS } from "./status.js";

const TROUBLE = ["failed", "jammed", "unconfirmed", "differed"];
const SEQUELS = ["pass", "done", "met", "timed_out", "failed"];
const TAKEN = { then: "Then", else: "Otherwise" };
// These replace an entry's explanation above a list of its conditions, which the explanation would repeat.
const OUTCOMES = {
  then: "It took the “then” branch, since:",
  else: "It did not take the “then” branch, since:",
  entered: "It ran the routine, since:",
  skipped: "It skipped the routine, since:",
  pass: "It went round, since:",
  done: "The loop ended, since:",
  met: "The wait ended, since:",
  timed_out: "The time ran out. At the end:",
};
// The values that are not listed for each kind of step, because its explanation gives them already.
const BOOKKEEPING = { routine: ["routineId", "version"], stop: ["text"], wait_for: ["id", "kind", "thingId"] };

/**
 * A node is one visit to a step: `{ path, entries, steps, passes }`, and a pass is `{ entry, steps }`.
 * Branches that run side by side interleave their entries, so it goes by path and not by order.
 */
export function treeOf(trace) {
  const top = [];
  for (const entry of trace) {
    let steps = top;
    for (let outer; (outer = steps.findLast(({ path }) => path !== entry.path && within(entry.path, path))); ) {
      steps = outer.passes.at(-1)?.steps ?? outer.steps;
    }
    let node = SEQUELS.includes(entry.outcome) && steps.findLast(({ path }) => path === entry.path);
    if (!node) steps.push((node = { path: entry.path, entries: [], steps: [], passes: [] }));
    node.entries.push(entry);
    if (entry.outcome === "pass") node.passes.push({ entry, steps: [] });
  }
  return top;
}

function readingText({ name, thingId, thingName, field, value }) {
  const thing = home.things.get(thingId);
  const subject = (field && (thing?.name ?? thingName)) || name || "A thing that is gone";
  if (value == null) return `${subject}: no reading`;
  if (name?.startsWith("held.")) return `${subject}: unchanged for ${duration(value)}`;
  return `${subject}: ${field ? stateText(field, value, thing) : value}`;
}

/** Draw conditions, each with what it read. Those inside an `any`, `all` or `not` stand under it. */
export function testsView(tests, outer = null) {
  const parentOf = ({ path }) => tests.findLast((other) => other.path !== path && within(path, other.path)) ?? null;
  const own = tests.filter((test) => parentOf(test) === outer);
  return own.length > 0 && h("ul.tests", own.map((test) => {
    const { label, tone, shape } = LOOKS[test.held == null ? "untold" : test.held ? "held" : "not_held"];
    return h("li",
      h(`span.test-mark.${tone}`, { role: "img", "aria-label": label, title: label }, icon(shape)),
      h("div", test.description ?? test.path,
        test.seen?.length > 0 && h("p.muted", test.seen.map(readingText).join(" · ")),
        testsView(tests, test)));
  }));
}

function valuesView({ kind, values }) {
  const shown = Object.entries(values ?? {}).filter(([name, value]) => (value !== null || kind === "let") && !BOOKKEEPING[kind]?.includes(name));
  const text = (value) => (typeof value === "string" ? `“${value}”` : JSON.stringify(value));
  return shown.length > 0 && h("dl.values", shown.map(([name, value]) => h("div", h("dt", `${name}:`), h("dd", text(value)))));
}

function entryView(entry) {
  const { tests = [], outcome, explanation } = entry;
  const why = tests.length ? (outcome ? OUTCOMES[outcome] : "When the wait began:") : null;
  return [(why ?? explanation) && h("p.why", why ?? explanation), testsView(tests), valuesView(entry)];
}

/** Draws the nodes under one of the run's `steps`. `unfolded` holds the keys of what its reader has opened. */
export class Trace {
  constructor(run, step, unfolded) {
    Object.assign(this, { run, step, unfolded });
  }

  #actions = ({ entries }) => entries.flatMap(({ actions }) => actions ?? []).map((index) => this.step.actions[index]).filter(Boolean);

  /** Whether the run has not gone past this entry's step, on its own side of any parallel step. */
  #isLatest(entry) {
    const { trace } = this.run;
    const isBeside = ({ path }) => [...entry.path.matchAll(/\.branches\[\d+\]/g)].some(({ 0: branch, index }) =>
      path.startsWith(`${entry.path.slice(0, index)}.branches[`) && !path.startsWith(entry.path.slice(0, index) + branch));
    return trace.slice(trace.indexOf(entry) + 1).every((later) => within(later.path, entry.path) || isBeside(later));
  }

  #ownLook(node) {
    const last = node.entries.at(-1);
    const live = unfinished(this.run);
    if (["failed", "stopped", "skipped", "timed_out"].includes(last.outcome)) return last.outcome;
    if (last.outcome === "pass" && this.#isLatest(last)) return live ? "under_way" : this.run.status === "cancelled" ? "cancelled" : "done";
    if (!last.outcome && last.endsAt && this.#isLatest(last)) {
      const early = secondsBetween(this.run.finishedAt ?? Date.now(), last.endsAt) > (live ? 0 : 1);
      if (early || last.kind === "wait_for") return live ? "waiting" : "cancelled";
    }
    if (this.run.shadow && last.kind === "notify") return "withheld";
    return worst(this.#actions(node).map((action) => lookOf(action) ?? "under_way")) ?? "done";
  }

  /** A step's look. The steps inside it count only if they had trouble, or are still going. */
  #lookOver(steps, own) {
    const inner = steps.map((node) => this.#look(node)).map((look) => (look === "waiting" ? "under_way" : look));
    return worst([own, ...inner.filter((look) => [...TROUBLE, "under_way", "cancelled"].includes(look))]);
  }

  #look(node) {
    return (node.look ??= this.#lookOver([...node.steps, ...node.passes.flatMap(({ steps }) => steps)], this.#ownLook(node)));
  }

  /** A fold whose content is built only while it is open, since a loop may have a thousand steps. */
  #fold(key, summary, content, usually = false) {
    const open = this.unfolded.get(key) ?? usually;
    return h("div.fold", { key },
      h("button.disclosure", { type: "button", "aria-expanded": open, onclick: () => this.unfolded.set(key, !open) }, icon("down"), summary),
      open && content());
  }

  #stepsView(steps, caption) {
    const sides = Map.groupBy(steps, ({ path }) => /\.branches\[(\d+)\]\.do\[\d+\]$/.exec(path)?.[1]);
    return [...sides].sort(([a], [b]) => a - b).map(([side, some]) => h("div.inside",
      (side ?? caption) && h("p.branch-title", side ? `Branch ${Number(side) + 1}` : caption),
      h("ol.steps", some.map((node) => this.view(node, "h3")))));
  }

  /** The last pass is open. The earlier ones are one line, unless one of them had trouble. */
  #passesView({ passes }) {
    const troubled = ({ steps }) => TROUBLE.includes(this.#lookOver(steps, "done"));
    const firstTroubled = passes.find(troubled);
    const passView = (pass) => {
      const { entry, steps } = pass;
      const look = this.#lookOver(steps, "done");
      const summary = `Pass ${entry.number}${look === "done" ? "" : `: ${LOOKS[look].label.toLowerCase()}`}`;
      const content = () => [entryView({ ...entry, explanation: null }), this.#stepsView(steps)];
      return this.#fold(`pass ${this.run.trace.indexOf(entry)}`, summary, content, pass === passes.at(-1) || pass === firstTroubled);
    };
    const earlier = passes.slice(0, -1);
    const bad = earlier.filter(troubled).length;
    const summary = `${earlier.length} earlier passes${bad ? `, ${bad} with trouble` : ""}`;
    return [
      earlier.length > 1 ? this.#fold(`passes ${this.run.trace.indexOf(passes[0].entry)}`, summary, () => h("div.passes", earlier.map(passView))) : earlier.map(passView),
      passes.length > 0 && passView(passes.at(-1)),
    ];
  }

  #rows(actions, kind) {
    return actions.length > 0 && h("ul.rows", actions.map((action) => actionRow(action, kind, action.result ?? "under_way")));
  }

  /** `spare` are actions that no entry accounts for, as when the trace was cut short. */
  view(node, heading, spare = []) {
    const [first, last] = [node.entries[0], node.entries.at(-1)];
    const own = this.#ownLook(node);
    // How a wait began matters only until it has ended.
    const told = node.entries.filter((entry) => entry.outcome !== "pass" && (entry.kind !== "wait_for" || entry === last)).map(entryView);
    const look = worst([this.#look(node), ...spare.map(({ result }) => result ?? "under_way")]);
    const described = first.description ?? (heading === "h2" ? this.step.description : null);
    // Such a step's own sentence describes all the steps inside it, which are drawn below anyway, so its
    // title is used.
    const spelledOut = holdsSteps(first.kind) && node.steps.length + node.passes.length > 0;
    const sentence = (!spelledOut && described) || stepTitle(first.kind);
    return timelineStop({ key: this.run.trace.indexOf(first), look, sentence, at: first.at, heading },
      node.passes.length ? [this.#passesView(node), told] : told,
      own === "waiting" && waitView(last.at, last.endsAt, { atMost: last.kind === "wait_for" }),
      own === "cancelled" && !node.passes.length && h("p.muted", LOOKS.cancelled.label),
      this.#rows(this.#actions(node), first.kind),
      this.#stepsView(node.steps, TAKEN[first.outcome]),
      this.#rows(spare, this.step.kind));
  }

  topView(node) {
    const told = new Set(this.run.trace.filter(({ path }) => within(path, node.path)).flatMap(({ actions }) => actions ?? []));
    return this.view(node, "h2", this.step.actions.filter((_, index) => !told.has(index)));
  }
}
