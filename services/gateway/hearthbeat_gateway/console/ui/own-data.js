// Exporting an account's data, and erasing it.

import { Problem, remove, request, withQuery } from "../core/api.js";
import { leave } from "../core/session.js";
import { ask } from "./dialog.js";
import { button, card } from "./parts.js";

function cutShort() {
  throw new Problem({ status: 0, detail: "The export was cut short. Try again." });
}

export async function downloadExport(userId = "me") {
  const answer = await request("GET", `/users/${userId}/export`);
  const href = URL.createObjectURL(await answer.blob().catch(cutShort));
  Object.assign(document.createElement("a"), { href, download: "hearthbeat-export.json" }).click();
  URL.revokeObjectURL(href);
}

const askToErase = () => ask({
  title: "Delete your account?",
  text: "You will be signed out for good. A home that other people use needs another owner first.",
  fields: (dialog) => dialog.tick("homes", "Also delete the homes that only I use", false, "Their devices, routines and history go for good."),
  submit: "Delete",
  kind: "danger solid",
  action: ({ homes }) => remove(withQuery("/users/me", { homes: homes && "delete" })).then(() => leave({ forGood: true })),
});

export const ownDataCards = () => [
  card({ title: "Export your data", lead: "Your account and the homes that you own, as one JSON file.", actions: button("Export", () => downloadExport()) }),
  card({ title: "Delete your account", lead: "This cannot be undone.", actions: button("Delete account", askToErase, { kind: "danger" }) }),
];
