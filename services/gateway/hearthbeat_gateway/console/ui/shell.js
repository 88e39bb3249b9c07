// What surrounds every screen: the navigation, and whether the page is live.

import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { session } from "../core/session.js";
import { clock } from "../core/time.js";
import { unreadCount } from "../screens/notifications.js";
import { icon } from "./icons.js";

const LINK_WORDS = { connecting: "Connecting", live: "Live", lost: "Not live" };

let menuOpen = false;
addEventListener("hashchange", () => (menuOpen = false));

export const brand = () => h("span.brand", h("img", { src: "/console/logo.svg", alt: "" }), "Hearthbeat");

function link(label, shape, href, current = location.hash.startsWith(href), extra = null) {
  return h("a", { href, "aria-current": current ? "page" : null }, icon(shape), h("span", label), extra);
}

function homeLinks() {
  const section = location.hash.startsWith(home.href()) ? (location.hash.split("/")[3] ?? "") : null;
  const at = (...sections) => sections.includes(section);
  const unread = unreadCount();
  return h("nav.tabs", { "aria-label": "This home" },
    link("Home", "home", home.href(), at("", "things")),
    link("Routines", "routine", home.href("routines"), at("routines", "runs")),
    link("Devices", "device", home.href("devices")),
    link("Notifications", "bell", home.href("notifications"), undefined,
      unread > 0 && h("span.unread", unread, h("span.unseen", " new"))),
    link("Settings", "settings", home.href("settings")));
}

function otherLinks() {
  return h("nav.menu", { id: "menu", "aria-label": "Platform", class: menuOpen && "open" },
    session.user.staff && [
      h("p.caption", "Staff"),
      link("Fleet", "fleet", "#/fleet"),
      link("Batches", "list", "#/batches"),
      link("Users", "people", "#/users"),
      link("Webhooks", "globe", "#/webhooks"),
      link("Developer apps", "code", "#/apps"),
      link("Audit log", "list", "#/audit"),
    ],
    h("div.account", link("Account", "person", "#/account")));
}

function skip(event) {
  event.preventDefault();
  document.querySelector("main").focus();
}

export function shell(key, content) {
  const menu = { "aria-label": "Menu", "aria-controls": "menu", "aria-expanded": menuOpen };
  return h("div.shell",
    h("header.side",
      h("a.skip.button", { href: "#", onclick: skip }, "Skip to content"),
      brand(),
      h("a.switcher", { href: "#/homes", title: "Switch home" },
        h("span",
          h("span.switcher-name", home?.details?.name ?? "Homes"),
          home?.ready && h(`span.link.${home.link}`, LINK_WORDS[home.link])),
        icon("swap")),
      h("button.button.bare.menu-button", { ...menu, onclick: () => (menuOpen = !menuOpen) }, icon("menu")),
      home?.ready && homeLinks(),
      otherLinks()),
    h("main", { tabindex: -1 },
      h("div.stale", { role: "status" }, home?.ready && home.link === "lost" &&
        h("p", icon("alert"), `Not live since ${clock(home.lostAt)}. What you see may be out of date. Reconnecting…`)),
      h("div", { key }, content)));
}
