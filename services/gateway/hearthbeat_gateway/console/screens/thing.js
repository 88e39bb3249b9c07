// One thing: why it has its status, its controls, its readings, its history and its settings.

import { getAll, patch, remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { describeField, isOwn, isSetting, isVariable, valueText } from "../core/fields.js";
import { byName, home } from "../core/home.js";
import { go } from "../core/router.js";
import { ago } from "../core/time.js";
import { headline } from "../ui/attention.js";
import { refreshThing } from "../ui/commands.js";
import { askToDelete } from "../ui/dialog.js";
import { Form } from "../ui/form.js";
import { personCard, variableCard } from "../ui/own-things.js";
import { button, card, facts, missing, page } from "../ui/parts.js";
import { readingsCard } from "../ui/readings.js";
import { Remote } from "../ui/remote.js";
import { askToReplace } from "../ui/replacing.js";
import { control, controllable, doubtView } from "../ui/things.js";
import { statusHistory } from "../ui/timeline.js";
import { toast } from "../ui/toast.js";

const LOSS = "Its history and readings go. Routines lose the steps that name it, and stop if they depend on it.";

function lines(thing, belongs) {
  const settable = controllable(thing) ? thing.fields : [];
  const line = (field) => {
    const value = thing.state[field];
    const { label, type } = describeField(field, value, thing);
    const text = h("span", value === undefined ? "Unknown" : valueText(field, value, thing));
    if (!settable.includes(field)) return [label, text];
    return [label, h("div.setting", ["boolean", "color"].includes(type) && text, control(thing, field, label))];
  };
  return [...new Set([...settable, ...Object.keys(thing.state)])].filter(belongs).map(line);
}

/** A setting is a thing's state only when the thing is nothing else, or the setting is its purpose. */
const PURPOSES = ["setting.action", "setting.value"];
const isApart = (thing, field) => isSetting(field) && !PURPOSES.includes(field) && thing.capabilities.length > 1;

function stateCard(thing) {
  const lead = thing.stateUpdatedAt ? ["Reported ", h("time", { datetime: thing.stateUpdatedAt }, ago(thing.stateUpdatedAt))] : "It has not reported yet.";
  return card({ title: thing.status === "offline" ? "Last known state" : "State", lead },
    facts(lines(thing, (field) => !isApart(thing, field))), doubtView(thing));
}

function deviceSettingsCard(thing) {
  const found = lines(thing, (field) => isApart(thing, field));
  return found.length > 0 && card({ title: "Device settings", lead: "The device keeps these itself." }, facts(found));
}

function membersView({ members }) {
  const found = byName(home.things.values()).filter((thing) => !thing.connectorId && !thing.deviceId && members.includes(thing.address));
  return found.map((thing, index) => [index > 0 && ", ", h("a", { href: home.href("things", thing.id) }, thing.name)]);
}

function routeView(thing) {
  if (thing.deviceId) return h("a", { href: home.href("devices", thing.deviceId) }, home.devices.get(thing.deviceId)?.name ?? "Its device");
  if (thing.connectorId) return "A connector";
  return thing.route && !isOwn(thing) ? `The hub, through ${thing.route}` : "The hub";
}

function aboutCard(thing) {
  return card({ title: "About" }, facts([
    ["Route", routeView(thing)],
    ["Model", [thing.vendor, thing.model].filter(Boolean).join(" ")],
    ["Members", thing.members.length > 0 && membersView(thing)],
    ["Power", thing.sleepy && "Battery: it sleeps between reports"],
    ["Actions", thing.actions.join(", ")],
    ["Address", h("code", thing.address)],
    ["Id", h("code", thing.id)],
  ]));
}

export function thingScreen({ id, signal }) {
  const path = `/endpoints/${id}`;
  const back = [home.details.name, home.href()];
  const current = () => home.things.get(id);
  const history = statusHistory(path, signal, current);
  const readings = readingsCard(path, signal, current);

  let members;
  const variable = variableCard(current);
  const person = personCard(current, () => (members ??= new Remote(() => getAll(`${home.path}/members`))).value?.items ?? []);

  const form = new Form(async ({ name, roomId, enabled, onWallSwitch }) => {
    const edit = form.edited({ name, roomId: roomId || null, enabled: Boolean(enabled), onWallSwitch: Boolean(onWallSwitch) });
    home.keep("things", await patch(path, edit));
    toast("Saved.");
  });

  const forget = (thing) =>
    askToDelete(thing.name, isOwn(thing) ? LOSS : `${LOSS} If it is still paired it will come back as new: disable it instead.`, async () => {
      await remove(path);
      home.things.delete(id);
      go(home.href());
    });

  function settingsCard(thing) {
    const rooms = [["", "No room"], ...byName(home.rooms.values()).map((room) => [room.id, room.name])];
    return card({ title: "Settings" },
      form.view({ submit: "Save", beside: button("Delete", () => forget(thing), { kind: "danger" }) },
        form.input("name", "Name", { initial: thing.name }),
        form.select("roomId", "Room", rooms, { initial: thing.roomId ?? "" }),
        !thing.sleepy && !thing.members.length && !isOwn(thing) && form.tick("onWallSwitch", "On a wall switch", thing.onWallSwitch, "It still shows when it is offline, but you are not notified."),
        form.tick("enabled", "Enabled", thing.enabled, "A disabled thing raises no notices, and is left out of room actions.")));
  }

  function view() {
    const thing = current();
    if (!thing) return missing("thing", back);
    const actions = [
      home.can("manage") && !isOwn(thing) && thing.status !== "online" && button("Replace", () => askToReplace(thing, (next) => go(home.href("things", next.id)))),
      controllable(thing) && !thing.sleepy && !isOwn(thing) && button("Check now", () => refreshThing(thing), { shape: "refresh" }),
    ];
    return page({ title: thing.name, lead: home.rooms.get(thing.roomId)?.name, back, actions },
      headline(thing),
      h("div.columns",
        h("div.stack", stateCard(thing), readings(), deviceSettingsCard(thing), history()),
        h("div.stack", home.can("manage") && [isVariable(thing) && variable(thing), thing.person && person(thing), settingsCard(thing)], aboutCard(thing))));
  }
  return { view };
}
