// Making rooms, and putting things in them.

import { namedCreator, patch, remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { byName, home } from "../core/home.js";
import { count, sameName } from "../core/words.js";
import { ask, askToDelete } from "../ui/dialog.js";
import { Form, options } from "../ui/form.js";
import { longList } from "../ui/long-list.js";
import { card, iconButton, row, rows } from "../ui/parts.js";
import { badge } from "../ui/status.js";
import { thingShape } from "../ui/things.js";
import { attempt } from "../ui/toast.js";
import { settingsPage } from "./settings.js";

const TAKEN = "Another room has this name, so a sentence or a routine file could not tell them apart.";

function roomRow({ id, name }, members = []) {
  const others = [...home.rooms.values()].filter((room) => room.id !== id);
  const rename = () => ask({
    title: "Rename room",
    fields: (form) => form.name("Name", others, TAKEN, { initial: name }),
    submit: "Save",
    action: async (values) => home.keep("rooms", await patch(`/rooms/${id}`, values)),
  });
  const forget = () => askToDelete(name, "Its things stay, without a room. Routines lose the steps that name it, and stop if a condition does.", async () => {
    await remove(`/rooms/${id}`);
    await home.reread("rooms", "things");
  });
  return row({ key: id, title: name, detail: count(members.length, "thing") },
    others.some((room) => sameName(room.name, name)) && badge({ label: "Same name", tone: "warn", shape: "alert" }),
    home.can("manage") && [iconButton("edit", `Rename ${name}`, rename), iconButton("close", `Delete ${name}`, forget)]);
}

export function roomsScreen() {
  const moving = new Map();
  const list = longList("Find a thing");
  const create = namedCreator(`${home.path}/rooms`);
  const form = new Form(async (values) => home.keep("rooms", await create(values)));

  function placeRow(thing, choices) {
    const onchange = async ({ target }) => {
      moving.set(thing.id, target.value);
      await attempt(async () => home.keep("things", await patch(`/endpoints/${thing.id}`, { roomId: target.value || null })));
      moving.delete(thing.id);
    };
    const value = moving.get(thing.id) ?? thing.roomId;
    return row({ key: thing.id, shape: thingShape(thing), title: thing.name },
      h("select", { "aria-label": `Room of ${thing.name}`, value, onchange }, options(choices)));
  }

  function view() {
    const rooms = byName(home.rooms.values());
    const things = byName(home.things.values());
    const members = Map.groupBy(things, (thing) => thing.roomId);
    const choices = [["", "No room"], ...rooms.map((room) => [room.id, room.name])];
    return settingsPage("Rooms",
      card({ title: "Rooms" },
        rows(rooms.map((room) => roomRow(room, members.get(room.id))), "No rooms yet."),
        home.can("manage") && h("div.inline", form.view({ submit: "Add room" }, form.name("New room", rooms, TAKEN)))),
      home.can("manage") && rooms.length > 0 && things.length > 0 &&
        card({ title: "Where things are" }, list(things, (some) => rows(some.map((thing) => placeRow(thing, choices))))));
  }
  return { view };
}
