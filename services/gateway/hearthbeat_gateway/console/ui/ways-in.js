// The cards of the Account screen that list what opens the account.

import { creator, getAll, remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { leaveForProvider } from "../core/provider.js";
import { day, moment } from "../core/time.js";
import { signInOptions } from "../screens/sign-in.js";
import { ask } from "./dialog.js";
import { Form } from "./form.js";
import { button, card, copyable, iconButton, row, rows } from "./parts.js";
import { Pages, Remote } from "./remote.js";

// A user agent also names the browsers that it descends from, so the first match counts.
const BROWSERS = [["Edg", "Edge"], ["Firefox", "Firefox"], ["Chrome", "Chrome"], ["Safari", "Safari"]];
const SYSTEMS = [["Android", "Android"], ["iPhone", "iPhone"], ["iPad", "iPad"], ["Windows", "Windows"], ["Mac OS", "macOS"], ["Linux", "Linux"]];
const LIVES = [["30", "30 days"], ["365", "A year"], ["3650", "Ten years"]];

function programName(userAgent) {
  const [browser, system] = [BROWSERS, SYSTEMS].map((known) => known.find(([word]) => userAgent?.includes(word))?.[1]);
  return browser && system ? `${browser} on ${system}` : (userAgent?.slice(0, 60) ?? "Unknown program");
}

export function signInsCard() {
  const sessions = new Pages("/sessions");
  function sessionRow({ id, current, userAgent, createdAt }) {
    const [title, since] = [programName(userAgent), moment(createdAt)];
    const end = () => remove(`/sessions/${id}`).then(() => sessions.reload());
    return row({ key: id, shape: "globe", title, detail: current ? `${since} · this one` : since },
      !current && button("End", end, { kind: "small", name: `End the sign-in of ${title}, ${since}` }));
  }
  const view = () => card({ title: "Where you are signed in" }, sessions.view((items) => rows(items.map(sessionRow), "Nowhere else.")));
  return Object.assign(view, { reload: () => sessions.reload() });
}

export function tokensCard() {
  const tokens = new Pages("/tokens");
  const create = creator("/tokens");
  let made = null;
  const form = new Form(async ({ name, expiresInDays }) => {
    ({ made } = await create({ name, expiresInDays: Number(expiresInDays) }));
    await tokens.reload();
  });
  function tokenRow({ id, name, expiresAt }) {
    const revoke = () => ask({
      title: `Revoke ${name}?`,
      text: "Whatever uses it stops working at once.",
      submit: "Revoke",
      kind: "danger solid",
      action: () => remove(`/tokens/${id}`).then(() => tokens.reload()),
    });
    return row({ key: id, shape: "code", title: name, detail: `Until ${day(expiresAt)}` }, iconButton("close", `Revoke ${name}`, revoke));
  }
  const view = () => card({ title: "API tokens", lead: "A program that has one acts as you." },
    tokens.view((items) => [
      rows(items.map(tokenRow), "None yet."),
      items.some(({ id }) => id === made?.id) && h("div.inline.stack.close",
        h("p", "Copy ", h("strong", made.name), " now. It is shown only until you leave this page."), copyable("token", made.token)),
    ]),
    h("div.inline", form.view({ submit: "Make token" },
      form.input("name", "Token name"),
      form.select("expiresInDays", "Lasts", LIVES, { initial: "365" }))));
  return Object.assign(view, { reload: () => tokens.reload() });
}

export function providerCard() {
  const options = signInOptions();
  const identities = new Remote(() => getAll("/users/me/identities"));
  const disconnect = () => remove("/users/me/identities").then(() => identities.reload());
  return () => {
    if (!options.value?.provider || !identities.value) return null;
    const connected = identities.value.items.length > 0;
    return card({
      title: `Signing in with ${options.value.provider}`,
      lead: connected ? "It opens this account." : "Connect it within 15 minutes of signing in.",
      actions: connected ? button("Disconnect", disconnect) : button("Connect", () => leaveForProvider({ connect: true })),
    });
  };
}
