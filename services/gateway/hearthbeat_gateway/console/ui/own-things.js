// What variables and people have beyond other things: their forms, and a person's phone address.

import { patch, post, remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { VARIABLE } from "../core/fields.js";
import { byName, home } from "../core/home.js";
import { ask } from "./dialog.js";
import { Form } from "./form.js";
import { button, card, copyable, note } from "./parts.js";
import { toast } from "./toast.js";

export const TYPES = { boolean: "On or off", number: "Number", text: "Text", choice: "One of a list", time: "Time of day" };

export const typeOf = ({ limits: { [VARIABLE]: limit } }) => (limit.choices ? "choice" : limit.type);
export const choicesIn = (typed = "") => typed.split("\n").map((line) => line.trim()).filter(Boolean);

/** The fields that a type of variable has of its own. */
export function limitFields(form, type, limit = {}) {
  const bound = (name, label) => form.input(name, label, { type: "number", step: "any", required: false, initial: limit[name] ?? "" });
  if (type === "choice") return form.lines("choices", "Choices", limit.choices?.join("\n") ?? "", "One on each line.");
  return type === "number" && h("div.fields", bound("min", "Lowest"), bound("max", "Highest"), form.input("unit", "Unit", { required: false, initial: limit.unit ?? "" }));
}

export function limitsFrom(type, { choices, min, max, unit }) {
  if (type === "choice") return { choices: choicesIn(choices) };
  return type === "number" ? { min: min ? Number(min) : null, max: max ? Number(max) : null, unit: unit.trim() || null } : {};
}

export function variableCard(current) {
  const form = new Form(async (values) => {
    home.keep("things", await patch(`/variables/${current().id}`, form.edited(limitsFrom(typeOf(current()), values))));
    toast("Saved.");
  });
  return (thing) => ["choice", "number"].includes(typeOf(thing)) &&
    card({ title: "What it can hold" }, form.view({ submit: "Save values" }, limitFields(form, typeOf(thing), thing.limits[VARIABLE])));
}

/** Home Assistant's persons and trackers. */
export const followable = () => byName(home.things.values()).filter((thing) => thing.capabilities.includes("person") && !thing.person && !thing.connectorId && !thing.deviceId);

export function personFields(form, members, { userId, follows } = {}) {
  const others = followable().map(({ id, name }) => [id, `${name}, in Home Assistant`]);
  const listed = (choices, value, label) => (value && !choices.some(([id]) => id === value) ? [...choices, [value, label]] : choices);
  const accounts = listed(members.map((member) => [member.userId, member.email]), userId, "(no longer a member)");
  return [
    form.select("userId", "Account", [["", "None"], ...accounts], { initial: userId ?? "" }),
    (others.length > 0 || follows) && form.select("follows", "Goes by", [["", "Their phone"], ...listed(others, follows, "(no longer here)")], { initial: follows ?? "" }),
  ];
}

export function phoneAddress(name, url) {
  const isLocal = ["localhost", "127.0.0.1", "[::1]"].includes(new URL(url).hostname);
  return h("div.stack.close",
    note("warn", h("strong", "This address is shown only now. "), `Whoever has it can say where ${name} is, and can do nothing else.`),
    copyable("the phone's address", url),
    isLocal && note("info", "A phone cannot reach this host. Put in its place the name by which the phone reaches Hearthbeat, from outside the home too."),
    h("ul.ways",
      h("li", h("strong", "OwnTracks: "), "set the mode to HTTP, with the address as its URL and no encryption key. Add a region called “Home”."),
      h("li", h("strong", "Shortcuts, Tasker and the like: "), "on arriving, POST to the address with ", h("code", "?place=home"), " added, and on leaving with ", h("code", "?place=away"), ".")));
}

export function personCard(current, members) {
  const path = () => `/people/${current().id}`;
  let address = null;
  const form = new Form(async ({ userId, follows }) => {
    home.keep("things", await patch(path(), form.edited({ userId: userId || null, follows: follows || null })));
    toast("Saved.");
  });

  async function renew() {
    const { phoneUrl, ...thing } = await post(`${path()}/phone`);
    home.keep("things", thing);
    address = phoneUrl;
  }
  const askToRenew = ({ hasPhone, follows }) => (hasPhone || follows
    ? ask({ title: "Make a new address?", text: hasPhone ? "The old one stops working." : "They will no longer go by Home Assistant.", submit: "Make a new address", action: renew })
    : renew());
  const askToEnd = () => ask({
    title: "End the address?",
    text: "The phone can no longer say where they are.",
    submit: "End the address",
    kind: "danger solid",
    action: () => remove(`${path()}/phone`).then(() => home.reread("things")),
  });

  return ({ name, person }) => card({ title: "Person" }, h("div.stack",
    form.view({ submit: "Save person" }, personFields(form, members(), person)),
    address && person.hasPhone ? phoneAddress(name, address) : h("p.muted", person.hasPhone ? "Their phone has an address. It is shown only when it is made." : "No phone has an address for them."),
    h("div.actions", button("New phone address", () => askToRenew(person)), person.hasPhone && button("End address", askToEnd, { kind: "danger" }))));
}
