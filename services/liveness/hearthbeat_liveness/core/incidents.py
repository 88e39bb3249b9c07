"""Decides when to tell a household that a device or a thing has failed, returned or turned
unstable.

A watch holds the true state of one subject and what the household was last told. A change only
makes the watch due. When one watch falls due, all of that home's watches are handled together, so
that one cause gives one notification.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum, auto

from hearthbeat_liveness.core.clock import outranks

GATHER = timedelta(seconds=2)
FLAP_WINDOW = timedelta(minutes=10)
MAX_FLIPS = 4
# While a hub searches for more dead things, the notification about those already found waits up to
# this long.
LONGEST_HOLD = timedelta(minutes=20)
LOOK_AT_HELD_EVERY = timedelta(seconds=3)


class NoticeKind(StrEnum):
    """What a notification says has happened to a watch's subject."""

    OFFLINE = auto()
    RECOVERED = auto()
    UNSTABLE = auto()


@dataclass(frozen=True)
class WatchChange:
    """An observation that a device, a thing or a route is up or down."""

    subject_id: str
    name: str
    down: bool
    explanation: str
    at: datetime


@dataclass(frozen=True)
class Watch:
    subject_id: str
    name: str = ""
    explanation: str = ""
    down: bool = False
    told_down: bool = False
    unstable: bool = False
    told_unstable: bool = False
    changed_at: datetime | None = None
    flips: tuple[float, ...] = ()
    """The latest changes between up and down, in seconds since 1970."""
    due_at: datetime | None = None


def observed(watch: Watch, change: WatchChange, now: datetime) -> Watch:
    if outranks(watch.changed_at, change.at, now):
        return watch
    watch = replace(watch, name=change.name, explanation=change.explanation, changed_at=change.at)
    if change.down == watch.down:
        return watch
    since = (change.at - FLAP_WINDOW).timestamp()
    flips = (*(flip for flip in watch.flips[-MAX_FLIPS:] if flip > since), change.at.timestamp())
    return replace(
        watch,
        down=change.down,
        flips=flips,
        unstable=watch.unstable or len(flips) > MAX_FLIPS,
        due_at=now + FLAP_WINDOW if watch.told_unstable else watch.due_at or now + GATHER,
    )


def held(watch: Watch, now: datetime) -> Watch | None:
    """The watch postponed for a moment, or None if its notification must not wait for others."""
    fresh = watch.changed_at is not None and now - watch.changed_at < LONGEST_HOLD
    waits = fresh and watch.down and not (watch.told_down or watch.unstable)
    return replace(watch, due_at=now + LOOK_AT_HELD_EVERY) if waits else None


def told(watch: Watch, now: datetime) -> tuple[Watch, NoticeKind | None]:
    """The watch after the household has been told, and what to tell them, if anything."""
    if watch.unstable and not watch.told_unstable:
        return replace(watch, told_unstable=True, due_at=now + FLAP_WINDOW), NoticeKind.UNSTABLE
    if watch.unstable and watch.due_at and now < watch.due_at:
        return watch, None
    kind = NoticeKind.OFFLINE if watch.down else NoticeKind.RECOVERED
    settled = replace(watch, told_down=watch.down, unstable=False, told_unstable=False, due_at=None)
    return settled, kind if watch.down != watch.told_down else None
