// What can be done with a device that came from a batch, in a home or not.

import { post } from "../core/api.js";
import { ask } from "./dialog.js";

export const askToRelease = ({ id, name }, then) => ask({
  title: `Release ${name}?`,
  text: "It leaves this home, and its history and its things go. Its next owner switches it off and on, and claims it with the code on its label.",
  submit: "Release",
  kind: "danger solid",
  action: () => post(`/devices/${id}/release`).then(then),
});

export const askToRetire = ({ id, name }, then) => ask({
  title: `Retire ${name}?`,
  text: "Its password and its claim code stop working for good.",
  submit: "Retire",
  kind: "danger solid",
  action: () => post(`/devices/${id}/retire`).then(then),
});
