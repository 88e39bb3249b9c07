// A home's inbox. What has been read is remembered in this browser.

import { h } from "../core/dom.js";
import { home } from "../core/home.js";
import { session } from "../core/session.js";
import { clock, day } from "../core/time.js";
import { card, empty, page, row, rows } from "../ui/parts.js";
import { Pages } from "../ui/remote.js";
import { badge } from "../ui/status.js";

const KINDS = {
  offline: ["Offline", "bad", "bad"],
  recovered: ["Recovered", "good", "good"],
  unstable: ["Unstable", "warn", "alert"],
  alarm: ["Alarm", "bad", "alert"],
  low_battery: ["Low battery", "warn", "alert"],
  attention: ["Needs attention", "warn", "info"],
  routine_failed: ["Routine failed", "bad", "routine"],
  routine_unconfirmed: ["Routine unconfirmed", "warn", "unknown"],
  routine_message: ["From a routine", "info", "bell"],
};

const PRIORITIES = { high: { label: "High priority", tone: "warn", shape: "alert" }, low: { label: "Low priority", tone: "quiet", shape: "down" } };

const readKey = () => `hearthbeat.read.${session.user.id}.${home.id}`;
const readUntil = () => Number(localStorage.getItem(readKey()));
const created = (notification) => Date.parse(notification.createdAt);

export function unreadCount() {
  const until = readUntil();
  return [...home.notifications.values()].filter((notification) => created(notification) > until).length;
}

export function notificationsScreen({ signal }) {
  const inbox = new Pages(`${home.path}/notifications`);
  const readBefore = readUntil();
  home.on("notification", signal, () => inbox.reload());
  home.on("notification_removed", signal, () => inbox.reload());
  home.on("resumed", signal, () => inbox.reload());

  function notificationRow(notification) {
    const [label, tone, shape] = KINDS[notification.kind] ?? KINDS.attention;
    const { id, title, text, priority, recipients } = notification;
    const detail = [label, recipients?.length > 0 && (recipients.length > 1 ? "Not for everyone" : "Only for you"), clock(notification.createdAt)].filter(Boolean).join(" · ");
    // Only a routine's message takes its tone from its priority. Other kinds have a tone of their own.
    const urgency = notification.kind === "routine_message" && PRIORITIES[priority];
    return row({ key: id, shape, tone: urgency?.tone ?? tone, title: [title && h("strong.headline", title), h("span.message", text)], detail: [detail, urgency && [" ", badge(urgency)]] },
      created(notification) > readBefore && h("span.unread", "New"));
  }

  function days(items) {
    if (!items.length) return empty("bell", "Nothing to tell", "When an alarm sounds, something goes offline or a routine fails, you hear of it here, once.");
    localStorage.setItem(readKey(), Math.max(readBefore, created(items[0])));
    return [...Map.groupBy(items, (notification) => day(notification.createdAt))]
      .map(([title, ofDay]) => card({ key: title, title }, rows(ofDay.map(notificationRow))));
  }

  return { view: () => page({ title: "Notifications", narrow: true }, inbox.view(days)) };
}
