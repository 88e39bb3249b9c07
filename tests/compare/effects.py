"""What each side did to the world, and the first place where the two differ.

Each rule here that lets two spellings count as one is listed in docs/household/import.md.
"""

import json
from dataclasses import dataclass, replace
from itertools import islice
from urllib.parse import parse_qsl, unquote

from tests.compare.source import listed

CLOSE = 1.0
"""Seconds. Home Assistant itself fires a time pattern up to half a second late."""
SUN = 60.0
"""The two work out sunrise and sunset with different formulas."""
_NOTIFIERS = ("notify.", "persistent_notification.create", "telegram_bot.send_message")


@dataclass(frozen=True)
class Effect:
    at: float
    subject: str
    values: dict
    idle: bool = False
    """Whether the effect left the device as it was."""
    call: int = 0
    strand: tuple = ()
    """The run, and the parallel branches inside it."""

    def __str__(self):
        return f"{self.subject} {json.dumps(self.values, ensure_ascii=False, sort_keys=True)}"

    def must_precede(self, other):
        shared = min(len(self.strand), len(other.strand))
        in_line = self.strand[:shared] == other.strand[:shared] and self.call != other.call
        return in_line or self.subject == other.subject


@dataclass(frozen=True)
class Difference:
    theirs: Effect | None
    ours: Effect | None

    @property
    def at(self):
        return min(it.at for it in (self.theirs, self.ours) if it)


def plain(effect):
    """A notification, a message or a web request, however it was sent."""
    subject, values = effect.subject, dict(effect.values)
    if _notifies(effect):
        more = values.pop("data", None) or {}
        values = {k: v for k, v in values.items() if v is not None} | {
            f"data.{key}": it for key, it in (more.items() if isinstance(more, dict) else ())
        }
    elif subject == "mqtt.publish":
        payload = values.get("payload")
        values["payload"] = "" if payload is None else str(payload)
        values["retain"] = str(values.get("retain")).lower() in ("true", "1", "on", "yes")
        values.pop("qos", None)
    elif subject.startswith("automation.turn_off") and values.get("stop_actions") is True:
        del values["stop_actions"]
    elif subject.startswith("http "):
        values["headers"] = {k.lower(): v for k, v in values["headers"].items()}
        url, _, query = values["url"].partition("?")
        values["url"] = unquote(url)
        values["query"] = dict(parse_qsl(query, keep_blank_values=True)) | values.get("query", {})
    elif subject.startswith(("input_number.", "counter.")) and "state" in values:
        values["state"] = round(float(values["state"]), 9)
    return replace(effect, subject=subject, values=values)


def agree(theirs, ours):
    if ours.subject == "notification":
        return _is_notification(theirs, ours.values)
    return theirs.subject == ours.subject and _same(theirs.values, ours.values)


def _notifies(effect):
    return effect.subject.startswith(_NOTIFIERS)


def _is_notification(theirs, notice):
    if not _notifies(theirs):
        return False
    values = dict(theirs.values)
    wanted = {"text": values.pop("message", ""), "title": values.pop("title", None)}
    to_a_phone = theirs.subject.startswith("notify.mobile_app_") and not notice.get("clear")
    if notice["recipients"] or to_a_phone:
        wanted["recipients"] = [theirs.subject.removeprefix("notify.")]
    if theirs.subject.startswith("telegram_bot."):
        values.pop("config_entry_id", None)
        chats = listed(values.pop("target", None) or values.pop("chat_id", None))
        wanted["recipients"] = [f"telegram_{it}" for it in chats] or ["telegram"]
    wanted["tag"] = values.pop("data.tag", None) or values.pop("notification_id", None)
    if wanted["text"] == "clear_notification":
        wanted |= {"text": "", "clear": True}
    if values.get("data.priority") == "high":
        wanted["priority"] = values.pop("data.priority")
        values.pop("data.ttl", None)
    wanted = {key: str(it).strip() for key, it in wanted.items() if it}
    return not values and wanted == {key: str(it).strip() for key, it in notice.items() if it}


def _same(theirs, ours):
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return theirs.keys() == ours.keys() and all(_same(theirs[k], ours[k]) for k in theirs)
    if isinstance(theirs, list) and isinstance(ours, list):
        return len(theirs) == len(ours) and all(map(_same, theirs, ours))
    return theirs == ours and isinstance(theirs, bool) == isinstance(ours, bool)


def joined(effects):
    """Commands to one device at one instant are one, unless a later one takes back an earlier."""
    found = []
    for effect in map(plain, effects):
        for number in reversed(range(len(found)) if _is_device(effect) else ()):
            earlier = found[number]
            if effect.at - earlier.at > 0.01:
                break
            if earlier.subject == effect.subject:
                both = earlier.values | effect.values
                if both == effect.values | earlier.values and both != earlier.values:
                    found[number] = replace(earlier, values=both, idle=earlier.idle and effect.idle)
                    effect = None
                break
        found += [effect] if effect else []
    return found


def _is_device(effect):
    return effect.subject.startswith(("fan.", "climate.", "cover.")) and " " not in effect.subject


def first_difference(theirs, ours, *, until, close=CLOSE, may_skip=()):
    """`may_skip` are the entities to which a command that changes nothing need not be sent."""

    def needed(effect):
        return not (
            effect.idle and (effect.subject in may_skip or effect.subject.startswith("lock."))
        )

    waiting, ours = (list(filter(needed, joined(it))) for it in (theirs, ours))
    # A notification travels by way of the platform, so it keeps no order with other actions.
    extras = [
        it
        for it in ours
        if it.subject == "notification" and not _take(it, waiting, close, in_order=False)
    ]
    others = (it for it in ours if it.subject != "notification")
    extras += islice((it for it in others if not _take(it, waiting, close, in_order=True)), 1)
    extra = min(extras, key=lambda it: it.at, default=None)
    missing = next(iter(waiting), None)
    if missing and extra and abs(missing.at - extra.at) > close:
        missing, extra = (missing, None) if missing.at < extra.at else (None, extra)
    if (missing or extra) and (difference := Difference(missing, extra)).at < until - close:
        return difference
    return None


def _take(effect, waiting, close, *, in_order):
    """Remove the effect's match from Home Assistant's effects, if it has one."""
    for number, it in enumerate(waiting):
        if abs(it.at - effect.at) <= close and agree(it, effect):
            earlier = waiting[:number] if in_order else ()
            if not any(it.at - e.at > close or e.must_precede(it) for e in earlier):
                del waiting[number]
                return True
    return False
