// Webhooks, for staff: where the fleet's events go, and how each delivery went.

import { creator, get, patch, post, remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { ago, every, exactClock, moment } from "../core/time.js";
import { count } from "../core/words.js";
import { ask, askToDelete } from "../ui/dialog.js";
import { Form } from "../ui/form.js";
import { button, card, copyable, facts, missing, note, page, row, rows } from "../ui/parts.js";
import { Pages, Remote } from "../ui/remote.js";
import { badge } from "../ui/status.js";
import { toast } from "../ui/toast.js";

const REFRESH_MS = 5000;
const HOUR_MS = 3_600_000;
const BACK = ["Webhooks", "#/webhooks"];
const KINDS = [
  "device.online", "device.offline", "device.claimed", "device.released",
  "thing.online", "thing.offline", "thing.claimed", "thing.released",
  "alarm.raised", "alarm.cleared", "run.finished",
];
const LOOKS = {
  working: { label: "Working", tone: "good", shape: "good" },
  failing: { label: "Failing", tone: "bad", shape: "bad" },
  paused: { label: "Paused", tone: "warn", shape: "paused" },
  needs_secret: { label: "Needs a secret", tone: "bad", shape: "alert" },
  delivered: { label: "Delivered", tone: "good", shape: "good" },
  pending: { label: "Pending", tone: "warn", shape: "clock" },
  failed: { label: "Given up", tone: "bad", shape: "bad" },
};
const STATES = [["", "All"], ...["pending", "failed", "delivered"].map((state) => [state, LOOKS[state].label])];
const REPLAYS = [["failed", "Those that were given up"], ["1", "The last hour"], ["24", "The last day"], ["all", "All that are kept"]];

const fields = (form, { url, kinds = KINDS } = {}) => [
  form.input("url", "Address", { initial: url, inputmode: "url", placeholder: "https://example.org/events" }),
  h("fieldset",
    h("legend", "Events"),
    h("div.chips", KINDS.map((kind) => form.tick(kind, kind, kinds.includes(kind)))),
    form.error("kinds")),
];
const bodyOf = (values) => ({ url: values.url, kinds: KINDS.filter((kind) => kind in values) });

function secretCard({ id, url, secret }) {
  return card({ key: id, title: "Signing secret", lead: `For ${url}. It is shown only until you leave this page.` },
    copyable("the secret", secret));
}

export function webhooksScreen({ signal }) {
  const create = creator("/webhooks");
  const webhooks = new Pages("/webhooks");
  const issued = [];
  every(REFRESH_MS, signal, () => webhooks.reload());

  const add = () => ask({
    title: "New webhook",
    fields,
    submit: "Create webhook",
    action: async (values) => {
      issued.unshift((await create(bodyOf(values))).made);
      await webhooks.reload();
    },
  });
  const webhookRow = ({ id, url, kinds, status, pending }) => row(
    { key: id, shape: "globe", title: url, href: `#/webhooks/${id}`, detail: `${count(kinds.length, "kind")} of event, ${pending} pending` },
    badge(LOOKS[status]));

  return {
    view: () => page(
      { title: "Webhooks", lead: "Each sends the whole fleet's events to a system of yours.", narrow: true, actions: button("New webhook", add, { shape: "plus", kind: "primary" }) },
      issued.map(secretCard),
      card({}, webhooks.view((items) => rows(items.map(webhookRow), "No webhooks yet.")))),
  };
}

export function webhookScreen({ id, signal }) {
  const path = `/webhooks/${id}`;
  const filter = { state: "" };
  const filterForm = new Form(() => {});
  const webhook = new Remote(() => get(path));
  const deliveries = new Pages(`${path}/deliveries`, () => filter);
  let issued = null;
  const reload = () => Promise.all([webhook.reload(), deliveries.reload()]);
  every(REFRESH_MS, signal, reload);

  const change = (body) => patch(path, body).then(reload);
  const edit = () => ask({
    title: "Edit webhook",
    fields: (form) => fields(form, webhook.value),
    submit: "Save",
    action: (values) => change(bodyOf(values)),
  });
  const newSecret = () => ask({
    title: "New secret",
    text: "For a day, requests are signed with the old secret as well.",
    submit: "Make a new secret",
    action: async () => webhook.set((issued = await post(`${path}/secret`))),
  });
  const replay = () => ask({
    title: "Replay events",
    text: "They are sent again in order, with the same ids.",
    fields: (form) => form.select("which", "Which events", REPLAYS),
    submit: "Replay",
    action: async ({ which }) => {
      const selection = { failed: { state: "failed" }, all: {} }[which] ?? { since: new Date(Date.now() - which * HOUR_MS) };
      toast(`Replaying ${count((await post(`${path}/replay`, selection)).count, "event")}.`);
      await reload();
    },
  });
  const forget = () => askToDelete("this webhook", "The events that it has not delivered go with it.", async () => {
    await remove(path);
    location.hash = BACK[1];
  });

  function deliveryRow({ id: key, state, attempts, lastError, nextAttemptAt, event }) {
    const act = (label, action) => button(label, () => post(`${path}/deliveries/${key}/${action}`).then(reload), { kind: "small", name: `${label} ${event.type}` });
    const detail = [
      h("p", `${moment(event.timestamp)}, ${count(attempts, "attempt")}. `, lastError, lastError && nextAttemptAt && ` Next try at ${exactClock(nextAttemptAt)}.`),
      h("details", h("summary", "Body"), h("p", h("code", key)), copyable("the body", JSON.stringify(event, null, 2))),
    ];
    return row({ key, title: [event.type, event.data.name].filter(Boolean).join(": "), detail },
      badge(LOOKS[state]), state === "pending" ? act("Skip", "skip") : act("Replay", "replay"));
  }

  function summary({ url, kinds, enabled, status, lastError, pending, failed, createdAt }) {
    return card({},
      h("div.stack",
        status === "needs_secret"
          ? note("bad", "The platform's secret key has changed. Events wait until it is put back, or this webhook has a new secret.")
          : lastError && note("bad", lastError),
        facts([["Status", badge(LOOKS[status])], ["Address", url], ["Events", kinds.join(", ")], ["Pending", pending], ["Given up", failed], ["Created", ago(createdAt)]]),
        h("div.actions",
          button("Edit", edit),
          button(enabled ? "Pause" : "Resume", () => change({ enabled: !enabled })),
          button("New secret", newSecret),
          button("Delete", forget, { kind: "danger" }))));
  }

  const onchange = ({ target }) => {
    filter.state = target.value;
    deliveries.show(1);
  };
  return {
    view: () => webhook.problem?.status === 404 ? missing("webhook", BACK) : page({ title: "Webhook", back: BACK, narrow: true },
      issued && secretCard(issued),
      webhook.view(summary),
      card({ title: "Deliveries", actions: button("Replay…", replay) },
        h("div.stack",
          filterForm.select("state", "Show", STATES, { value: filter.state, onchange }),
          deliveries.view((items) => rows(items.map(deliveryRow), "No events here."))))),
  };
}
