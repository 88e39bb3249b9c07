"""What a hub's `notify` step becomes: a message for the household, and the use of a tag."""

from dataclasses import dataclass
from datetime import datetime

from hearthbeat_model.document import MAX_NAME_LENGTH
from hearthbeat_model.run import Cause
from hearthbeat_model.run_messages import Notice
from hearthbeat_routines.core.results import Notification, NotificationType

MAX_RECIPIENTS = 50

_CAUSES = {
    Cause.MANUAL: "started by hand",
    Cause.VOICE: "started by voice",
    Cause.SCREEN: "started from a screen",
    Cause.AI: "started by an assistant",
    Cause.TIME: "triggered by the time",
    Cause.SUN: "triggered by the sun",
    Cause.STATE: "triggered by a change of state",
    Cause.BUTTON: "triggered by a button",
    Cause.PRESENCE: "triggered by presence",
    Cause.EVERY: "triggered by its schedule",
    Cause.CHANGE: "triggered by a change of state",
    Cause.TEMPLATE: "triggered by a template",
    Cause.STATUS: "triggered by a thing going offline or returning",
    Cause.START: "triggered by the hub starting",
    Cause.MQTT: "triggered by an MQTT message",
    Cause.EVENT: "triggered by a Home Assistant event",
}


@dataclass(frozen=True)
class TagUse:
    """A notice used a tag, and so replaces or clears the earlier notification with that tag."""

    tag: str
    hub_id: str
    number: int
    heard_at: datetime


def message(notice: Notice, routine_name: str, thing_name: str | None) -> Notification | None:
    """The notification for a notice, or None if the notice only clears a tag."""
    if notice.clear:
        return None
    cause = f"triggered by {thing_name}" if thing_name else _CAUSES[notice.cause]
    return Notification(
        notice.id,
        NotificationType.MESSAGE,
        f"{notice.text} (“{routine_name}”, {cause})".lstrip(),
        title=_one_line(notice.title),
        priority=notice.priority,
        recipients=(notice.recipients or ())[:MAX_RECIPIENTS],
    )


def tag_use(notice: Notice, hub_id: str, heard_at: datetime) -> TagUse | None:
    if (tag := _one_line(notice.tag)) is None:
        return None
    number = int(heard_at.timestamp() * 1e6) if notice.number is None else notice.number
    return TagUse(tag, hub_id, number, heard_at)


def _one_line(text: str | None) -> str | None:
    """A template may have given anything, and a title becomes a header of an e-mail."""
    return " ".join((text or "").split())[:MAX_NAME_LENGTH].rstrip() or None
