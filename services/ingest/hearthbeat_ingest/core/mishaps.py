"""Faults in a device's messages or sessions, and how long each one matters."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from enum import StrEnum
from typing import NamedTuple

from pydantic import TypeAdapter


class Mishap(StrEnum):
    """A kind of fault that is counted for each device. The value is the reason that callers see."""

    TAKEOVER = "credentials_shared"
    """Six connections in a row have each cut off the one before.

    The trouble ends a minute after the last.
    """
    SET_ASIDE = "message_set_aside"
    """A service could not handle one of the device's messages.

    The trouble ends when that message is replayed or discarded, or after two days.
    """
    TOO_LARGE = "message_too_large"
    """The device sent a message of more than 256 KiB. The trouble ends after a day."""
    BAD_HEARTBEAT = "heartbeat_unreadable"
    """The device's latest heartbeat cannot be shown. The trouble ends with the next good one."""
    HELD_BACK = "held_back"
    """The hub has been past its rate for 5 s. The trouble ends within 25 s of catching up."""


class OtherTrouble(StrEnum):
    """The reasons in a home's list of troubled devices that count no mishap."""

    HUB_NOT_ASSIGNED = "hub_not_assigned"
    """The device is a hub, but not the home's. The trouble ends when it is assigned or deleted."""
    MORE_DEVICES = "more_devices"
    """The last item of a list that is cut short, which counts the other devices."""


class MishapRule(NamedTuple):
    # A tally ends this long after its last mishap.
    lasts: timedelta
    # How many mishaps it takes to be shown as a trouble.
    enough: int = 1
    notifies: bool = True


RULES = {
    Mishap.TAKEOVER: MishapRule(timedelta(seconds=60), enough=6),
    # This is as long as the broker keeps a message that was set aside.
    Mishap.SET_ASIDE: MishapRule(timedelta(days=2)),
    Mishap.TOO_LARGE: MishapRule(timedelta(days=1)),
    Mishap.BAD_HEARTBEAT: MishapRule(timedelta(days=1), notifies=False),
    # Services repeat this mishap every 10 s. It does not notify, because a hub that brings a long
    # backlog has it too, and needs no help.
    Mishap.HELD_BACK: MishapRule(timedelta(seconds=25), notifies=False),
}
# Two holders of one password take over from each other as fast as they reconnect, which a hub does
# in about 2 s and WLED in 30 s. A device on a poor link takes over its own session less steadily.
HUB_TAKEOVERS_APART = timedelta(seconds=4)
OTHER_TAKEOVERS_APART = timedelta(seconds=35)


class Tally(NamedTuple):
    """How many mishaps of one kind a device has had, and the times of the first and the last."""

    since: float
    last: float
    number: int
    # Whether the household has been notified.
    told: bool = False


Tallies = Mapping[Mishap, Tally]
_TALLIES = TypeAdapter(dict[Mishap, Tally])


def load(text: str | None) -> Tallies:
    return _TALLIES.validate_json(text) if text else {}


def dump(tallies: Tallies) -> str | None:
    return _TALLIES.dump_json(dict(tallies)).decode() if tallies else None


def unexpired(tallies: Tallies, now: float) -> Tallies:
    """Drop the tallies that have ended, and any far in the future, left by a clock put back."""
    return {
        mishap: tally
        for mishap, tally in tallies.items()
        if abs(now - tally.last) < RULES[mishap].lasts.total_seconds()
    }


def troubling(tallies: Tallies, now: float) -> Tallies:
    return {
        mishap: tally
        for mishap, tally in unexpired(tallies, now).items()
        if tally.number >= RULES[mishap].enough
    }


def untold(tallies: Tallies, now: float) -> Tallies:
    return {
        mishap: tally
        for mishap, tally in troubling(tallies, now).items()
        if RULES[mishap].notifies and not tally.told
    }


def added(tallies: Tallies, mishaps: Iterable[tuple[float, Mishap]], *, is_hub: bool) -> Tallies:
    apart = (HUB_TAKEOVERS_APART if is_hub else OTHER_TAKEOVERS_APART).total_seconds()
    for at, mishap in sorted(mishaps):
        tallies = unexpired(tallies, at)
        since, last, number, told = tallies.get(mishap, Tally(at, at, 0))
        if mishap is Mishap.TAKEOVER and number < RULES[mishap].enough and at - last > apart:
            since, number = at, 0
        tallies = {**tallies, mishap: Tally(since, max(last, at), number + 1, told)}
    return tallies


def without(tallies: Tallies, mishap: Mishap) -> Tallies:
    return {other: tally for other, tally in tallies.items() if other is not mishap}


def one_fewer(tallies: Tallies, mishap: Mishap) -> Tallies:
    if (tally := tallies.get(mishap)) and tally.number > 1:
        return {**tallies, mishap: tally._replace(number=tally.number - 1)}
    return without(tallies, mishap)
