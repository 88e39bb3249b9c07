// A home's own settings, and the frame that the other settings screens share.

import { get, getAll, patch, put, remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { closeHome, home } from "../core/home.js";
import { go } from "../core/router.js";
import { session } from "../core/session.js";
import { askToDelete } from "../ui/dialog.js";
import { Form, options } from "../ui/form.js";
import { homeFields, homeFrom } from "../ui/home-fields.js";
import { button, card, facts, note, page, row, rows } from "../ui/parts.js";
import { Remote } from "../ui/remote.js";
import { attempt, toast } from "../ui/toast.js";

const SECTIONS = { General: [], Rooms: ["rooms"], People: ["people"], Variables: ["variables"], Members: ["members"], Connectors: ["connectors"] };

export function settingsPage(section, ...content) {
  const tab = ([label, path]) =>
    h("a", { href: home.href("settings", ...path), "aria-current": label === section ? "page" : null }, label);
  const sections = { ...SECTIONS, ...(home.can("owner") && { "Audit log": ["audit"] }) };
  return page({ title: "Settings", narrow: true },
    h("nav.sections", { "aria-label": "Settings" }, Object.entries(sections).map(tab)), content);
}

function targetsCard() {
  const path = `${home.path}/notification-targets`;
  const targets = new Remote(() => get(path));
  const form = new Form(async ({ urls }) => {
    const mine = urls.split("\n").map((url) => url.trim()).filter(Boolean);
    // The whole list is replaced, so what others have added or removed meanwhile is carried over.
    const [shown, latest] = [targets.value.urls, (await get(path)).urls];
    const kept = mine.filter((url) => latest.includes(url) || !shown.includes(url));
    targets.set(await put(path, { urls: [...kept, ...latest.filter((url) => !shown.includes(url))] }));
    toast("Saved.");
  });
  const hint = "One on each line, such as ntfys://my-topic or tgram://TOKEN/CHAT. Saved ones are masked: leave a line to keep it.";
  const members = new Remote(() => getAll(`${home.path}/members`));

  function ownerRow(url, userId = "") {
    const onchange = ({ target: { value } }) => attempt(async () => {
      const { urls, userIds: { [url]: _, ...others } = {} } = await get(path);
      targets.set(await put(path, { urls, userIds: value ? { ...others, [url]: value } : others }));
    });
    const known = members.value.items.map((member) => [member.userId, member.email]);
    const choices = [["", "Shared"], ...known, ...(userId && !known.some(([id]) => id === userId) ? [[userId, "(no longer a member)"]] : [])];
    return row({ key: url, title: h("code", url) }, h("select", { "aria-label": `Whose is ${url}`, value: userId, onchange }, options(choices)));
  }

  return () => card({ title: "Send notifications elsewhere" }, targets.view(({ urls, failing, userIds = {} }) => [
    form.view({ submit: "Save targets" },
      form.lines("urls", "Apprise URLs", urls.join("\n"), hint),
      failing.map((url) => note("warn", `The last delivery to ${url} failed.`))),
    urls.length > 0 && members.value?.items.length > 0 && h("div.inline",
      h("p.muted", "A notification for certain members goes only to their own targets."),
      rows(urls.map((url) => ownerRow(url, userIds[url])))),
  ]));
}

function deletionCard() {
  const forget = () => askToDelete(home.details.name, "Its devices, rooms, routines and history go for good, for every member.", async () => {
    await remove(home.path);
    closeHome();
    go("#/homes");
  });
  return card({ title: "Delete this home", lead: "This cannot be undone.", actions: button("Delete home", forget, { kind: "danger" }) });
}

export function settingsScreen() {
  const targets = session.user.staff && targetsCard();
  const form = new Form(async (values) => {
    const owner = home;
    owner.details = await patch(owner.path, form.edited(homeFrom(values)));
    toast("Saved.");
  });

  function view() {
    const { name, timeZone, address, latitude, longitude } = home.details;
    return settingsPage("General",
      card({ title: "Home" }, home.can("manage")
        ? form.view({ submit: "Save" }, homeFields(form, home.details))
        : facts([["Name", name], ["Time zone", timeZone], ["Address", address], ["Location", `${latitude}, ${longitude}`]])),
      targets && targets(),
      home.can("owner") && deletionCard());
  }
  return { view };
}
