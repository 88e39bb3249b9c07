// The audit log: a home's for its owners, and the whole platform's for staff.

import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { clock, day } from "../core/time.js";
import { options } from "../ui/form.js";
import { card, page, row, rows, searchBox } from "../ui/parts.js";
import { Pages } from "../ui/remote.js";
import { settingsPage } from "./settings.js";

const HOME_KINDS = [["", "Everything"], ["lock", "Locks"], ["member", "Members"], ["device", "Devices"], ["thing", "Things"], ["routine", "Routines"], ["room", "Rooms"]];
const PLATFORM_KINDS = [...HOME_KINDS, ["home", "Homes"], ["user", "Accounts"], ["session", "Sign-ins"], ["batch", "Batches"], ["webhook", "Webhooks"], ["app", "Developer apps"]];
const GOOD = ["done", "confirmed", "already_satisfied", "succeeded", "started"];

function entryRow({ id, at, text, lock, result, propertyId, propertyName, runId }, namesHome) {
  const detail = [clock(at), namesHome && propertyName && ` · ${propertyName}`, runId && !namesHome && [" · ", h("a", { href: `#/homes/${propertyId}/runs/${runId}` }, "The run")]];
  return row({ key: id, shape: lock ? "lock" : "edit", tone: !GOOD.includes(result) && "warn", title: h("span.message", text), detail });
}

function logView(path, kinds, namesHome) {
  const filter = { kind: "", actor: "" };
  const log = new Pages(path, () => ({ actor: filter.actor.trim(), ...(filter.kind === "lock" ? { lock: true } : { action: filter.kind }) }));
  const choose = (name) => ({ target }) => {
    filter[name] = target.value;
    return log.show(1);
  };

  function days(items) {
    if (!items.length) return card({}, h("p.muted", "No entry matches."));
    return [...Map.groupBy(items, ({ at }) => day(at))]
      .map(([title, ofDay]) => card({ key: title, title }, rows(ofDay.map((entry) => entryRow(entry, namesHome)))));
  }

  return () => [
    h("div.audit-filters",
      h("select", { "aria-label": "Show", value: filter.kind, onchange: choose("kind") }, options(kinds)),
      searchBox("By whom", { placeholder: "E-mail address", onchange: choose("actor") })),
    log.view(days),
  ];
}

export function homeAuditScreen() {
  const log = logView(`${home.path}/audit`, HOME_KINDS, false);
  return { view: () => settingsPage("Audit log", log()) };
}

export function auditScreen() {
  const log = logView("/audit", PLATFORM_KINDS, true);
  return { view: () => page({ title: "Audit log", lead: "Who changed what, and who commanded a lock.", narrow: true }, log()) };
}
