// What a home that `hearthbeat up` made still lacks: its place, its things, and a way to sign in again.

import { patch } from "../core/api.js";
import { h, redraw } from "../core/dom.js";
import { home } from "../core/home.js";
import { session } from "../core/session.js";
import { Form } from "./form.js";
import { placeFields } from "./home-fields.js";
import { button, card, linkButton } from "./parts.js";
import { toast } from "./toast.js";

function placeCard() {
  let found = {};
  const form = new Form(async ({ timeZone, latitude, longitude }) => {
    const asked = home;
    asked.details = await patch(asked.path, { timeZone, latitude: Number(latitude), longitude: Number(longitude) });
    toast("Saved.");
  });
  const locate = () => navigator.geolocation.getCurrentPosition(
    ({ coords }) => {
      found = { latitude: coords.latitude, longitude: coords.longitude };
      redraw();
    },
    () => toast("The browser did not give its position. Type it in instead."));
  const lead = "The clock and position below are guesses. Sunrise, sunset and timed routines follow them.";
  return () => {
    // A server's clock is often left at UTC. The browser's time zone is then more likely to be the
    // household's.
    const timeZone = home.details.timeZone.endsWith("UTC") ? Intl.DateTimeFormat().resolvedOptions().timeZone : home.details.timeZone;
    // A position of 0, 0 means that the server's time zone had no city to guess from.
    const unknown = home.details.latitude === 0 && home.details.longitude === 0 && { latitude: "", longitude: "" };
    return card({ key: "place", title: "Where is this home?", lead }, form.view(
      { submit: "Save place", beside: isSecureContext && button("Use where I am", locate) },
      placeFields(form, { ...home.details, timeZone, ...unknown, ...found })));
  };
}

function waitingCard() {
  const lead = "They appear here as the hub finds them. If none does, run hearthbeat doctor where the hub is.";
  return card({ key: "waiting", title: "Waiting for your things", lead });
}

function passwordCard() {
  const lead = "The link that you came by works once. With a password you can sign in again, also on a phone.";
  return card({ key: "password", title: "Choose a password", lead, actions: linkButton("Choose one", "#/account") });
}

export function firstSteps() {
  const place = placeCard();
  return () => {
    const hasHub = [...home.devices.values()].some(({ kind }) => kind === "hub");
    const cards = [
      home.details.placeGuessed && home.can("manage") && place(),
      !home.details.placeGuessed && session.user.staff && !session.user.hasPassword && passwordCard(),
      hasHub && !home.things.size && waitingCard(),
    ].filter(Boolean);
    return cards.length > 0 && h("div.spread", cards);
  };
}
