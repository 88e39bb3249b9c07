"""A thing's status, worked out from its evidence, and the words for it."""

from datetime import datetime, timedelta, tzinfo
from enum import StrEnum, auto
from typing import assert_never

from hearthbeat_liveness.core.route import GRACE, HUB_OFFLINE, NODE_OFFLINE, NODE_UNHEARD
from hearthbeat_liveness.core.thing import OF_A_NODE, OwnTraits, SyncStatus, Thing
from hearthbeat_model import reasons
from hearthbeat_model.wording import local_moment

FRESH_FOR = timedelta(minutes=15)
SLEEPY_SILENCE = timedelta(days=1)


class Status(StrEnum):
    ONLINE = auto()
    OFFLINE = auto()
    NOT_CHECKED = auto()
    DISABLED = auto()


class StatusReason(StrEnum):
    DISABLED = auto()
    """The household set `enabled` to false."""
    LEFT = auto()
    """The thing's hub, node or connector no longer lists it."""
    NODE_OFFLINE = auto()
    """The node that the thing belongs to is offline."""
    NO_ANSWER = auto()
    """The thing failed to answer twice in one refresh, and has not reported since."""
    SILENT_FOR_A_DAY = auto()
    """The thing is sleepy, and the hub listened for 24 hours and heard nothing."""
    ROUTE_DOWN = auto()
    """The thing's route has been down for over a minute, or its node is not heard from."""
    REPORTED_RECENTLY = auto()
    """The thing reported in the last 15 minutes."""
    NODE_ONLINE = auto()
    """The thing's last report is over 15 minutes old, but its node is online."""
    OLD_STATE = auto()
    """The last report is old, or may be from a backup. Nothing says that the thing has failed."""
    NO_MEMBER_HEARD = auto()
    """The thing is a group, and none of its members answers."""
    NO_STATE_YET = auto()
    """The thing has never reported."""
    HELD_BY_HUB = auto()
    """The hub has this variable or person."""
    NOT_ON_HUB = auto()
    """This variable or person has not reached a hub yet. It gets there by itself."""
    HUB_TOO_OLD = auto()
    """The home's hub is older than 0.3.0, so it cannot hold this variable or person."""

    @property
    def status(self) -> Status:
        return _STATUSES[self]


_STATUSES = {
    StatusReason.DISABLED: Status.DISABLED,
    StatusReason.LEFT: Status.NOT_CHECKED,
    StatusReason.NODE_OFFLINE: Status.OFFLINE,
    StatusReason.NO_ANSWER: Status.OFFLINE,
    StatusReason.SILENT_FOR_A_DAY: Status.OFFLINE,
    StatusReason.ROUTE_DOWN: Status.NOT_CHECKED,
    StatusReason.REPORTED_RECENTLY: Status.ONLINE,
    StatusReason.NODE_ONLINE: Status.ONLINE,
    StatusReason.OLD_STATE: Status.NOT_CHECKED,
    StatusReason.NO_MEMBER_HEARD: Status.NOT_CHECKED,
    StatusReason.NO_STATE_YET: Status.NOT_CHECKED,
    StatusReason.HELD_BY_HUB: Status.ONLINE,
    StatusReason.NOT_ON_HUB: Status.NOT_CHECKED,
    StatusReason.HUB_TOO_OLD: Status.NOT_CHECKED,
}


def judge(thing: Thing, now: datetime) -> StatusReason:
    """The reason for the thing's status. The first rule that applies wins."""
    reported = thing.state_updated_at
    if not thing.enabled:
        return StatusReason.DISABLED
    if thing.left_at:
        return StatusReason.LEFT
    if own := thing.traits.own:
        return _judge_own(thing, own, now)
    if thing.route_down == NODE_OFFLINE:
        return StatusReason.NODE_OFFLINE
    if _stands(thing.unreachable_since, thing):
        return StatusReason.NO_ANSWER
    if (silent := _silent_from(thing)) and silent <= now:
        return StatusReason.SILENT_FOR_A_DAY
    if reported is None:
        return StatusReason.NO_STATE_YET
    if (cut_off := _cut_off_from(thing)) and cut_off <= now:
        return StatusReason.ROUTE_DOWN
    if thing.traits.members and not thing.state:
        return StatusReason.NO_MEMBER_HEARD
    if now - reported < FRESH_FOR and not thing.restored:
        return StatusReason.REPORTED_RECENTLY
    return StatusReason.NODE_ONLINE if _follows_its_node(thing) else StatusReason.OLD_STATE


def _follows_its_node(thing: Thing) -> bool:
    """A node reports each change, so while it is online its things need not repeat themselves."""
    return thing.route.startswith(OF_A_NODE) and not (
        thing.route_down or thing.restored or thing.traits.sleepy
    )


def _judge_own(thing: Thing, own: OwnTraits, now: datetime) -> StatusReason:
    """A variable or a person is online while its hub is, however long ago it last changed."""
    if own.keeping is not SyncStatus.HELD:
        return (
            StatusReason.HUB_TOO_OLD
            if own.keeping is SyncStatus.HUB_TOO_OLD
            else StatusReason.NOT_ON_HUB
        )
    if (cut_off := _cut_off_from(thing)) and cut_off <= now:
        return StatusReason.ROUTE_DOWN
    if not thing.state:
        return StatusReason.NO_STATE_YET
    return StatusReason.OLD_STATE if thing.restored else StatusReason.HELD_BY_HUB


def _stands(failure: datetime | None, thing: Thing) -> bool:
    """Whether a failure is newer than the thing's last report."""
    reported = thing.state_updated_at
    return failure is not None and (reported is None or failure > reported)


def _silent_from(thing: Thing) -> datetime | None:
    if not thing.traits.sleepy or not _stands(thing.silent_since, thing):
        return None
    watched = thing.watched_since
    return watched + SLEEPY_SILENCE if watched else thing.silent_since


def _cut_off_from(thing: Thing) -> datetime | None:
    """When the route's outage becomes longer than a restart.

    None if the thing was heard after that.
    """
    if thing.route_down_since is None:
        return None
    # A node's own status has allowed for a reconnection, and its things are part of it.
    if thing.route_down in (NODE_OFFLINE, NODE_UNHEARD):
        return thing.route_down_since
    cut_off, reported = thing.route_down_since + GRACE, thing.state_updated_at
    # A variable or a person needs none of the hub's routes, and a phone's report does not show that
    # the hub is up.
    if thing.traits.own:
        return cut_off if thing.route_down == HUB_OFFLINE else None
    return None if reported and reported > cut_off else cut_off


def is_connected(thing: Thing, reason: StatusReason) -> bool:
    working = reason.status in (Status.ONLINE, Status.NOT_CHECKED)
    return (
        working
        and reason is not StatusReason.NO_MEMBER_HEARD
        and thing.state_updated_at is not None
    )


def stale_at(thing: Thing) -> datetime | None:
    """When the recorded status stops being true by the passing of time alone."""
    if thing.recorded_status == Status.ONLINE and thing.state_updated_at:
        if thing.traits.own or _follows_its_node(thing):
            return _cut_off_from(thing)
        ends = (thing.state_updated_at + FRESH_FOR, _cut_off_from(thing))
        return min(filter(None, ends))
    if thing.recorded_status == Status.NOT_CHECKED and not thing.left_at:
        return _silent_from(thing)
    return None


def _source_of(person: OwnTraits) -> str:
    if person.follows:
        return "They follow a person of Home Assistant's."
    if person.has_phone:
        return "Their phone reports to its own address."
    return "No phone reports for them: give them an address, or a thing to follow."


def explain(thing: Thing, reason: StatusReason, zone: tzinfo, now: datetime) -> str:
    def when(moment: datetime | None) -> str:
        return local_moment(moment or now, zone, now)

    reported = thing.state_updated_at
    last = f"Last reported {when(reported)}." if reported else "It has never reported."
    if (own := thing.traits.own) and thing.traits.is_person:
        last = f"{_source_of(own)} {last}" if reported else _source_of(own)
    watched = reason not in (StatusReason.DISABLED, StatusReason.LEFT, StatusReason.NODE_OFFLINE)
    if thing.route_down and watched and _cut_off_from(thing):
        why = reasons.explain(thing.route_down, thing.name)
        if reason.status is not Status.OFFLINE:
            return f"Out of reach since {when(thing.route_down_since)}. {why} {last}"
        last = f"{last} {why}"
    match reason:
        case StatusReason.DISABLED:
            return "Disabled by the household: it is not checked and takes no commands."
        case StatusReason.LEFT:
            return f"Its hub, node or connector no longer lists it. {last}"
        case StatusReason.NODE_OFFLINE:
            why = reasons.explain(NODE_OFFLINE, thing.name)
            return f"Offline since {when(thing.route_down_since)}. {why} {last}"
        case StatusReason.NO_ANSWER:
            since = when(thing.unreachable_since)
            cure = "Check that it has power and is in range."
            if thing.on_wall_switch:
                cure = "Its wall switch is probably off."
            return f"Offline since {since}: it was asked twice and did not answer. {last} {cure}"
        case StatusReason.SILENT_FOR_A_DAY:
            return f"Offline: the hub heard nothing from it for a day. Check its battery. {last}"
        case StatusReason.REPORTED_RECENTLY:
            return f"Online. {last}"
        case StatusReason.NODE_ONLINE:
            return f"Online, as its device is. {last}"
        case StatusReason.OLD_STATE if thing.restored:
            return f"Not heard since the platform came back, so it may have changed. {last}"
        case StatusReason.OLD_STATE | StatusReason.NO_STATE_YET if thing.traits.sleepy:
            return f"It sleeps to save its battery, and speaks only when it has news. {last}"
        case StatusReason.OLD_STATE | StatusReason.ROUTE_DOWN:
            return f"Not checked lately, and nothing says that it has failed. {last}"
        case StatusReason.NO_MEMBER_HEARD:
            return "No member of this group is answering. Each one's page says why."
        case StatusReason.HELD_BY_HUB:
            return f"Held by the hub. {last}"
        case StatusReason.NOT_ON_HUB:
            return f"No hub has it yet. The home's hub gets it as soon as it connects. {last}"
        case StatusReason.HUB_TOO_OLD:
            return f"This hub cannot hold variables or people. Upgrade the hub. {last}"
        case StatusReason.NO_STATE_YET if own:
            return (
                f"Nothing has said where they are, so no routine takes the home for empty. {last}"
            )
        case StatusReason.NO_STATE_YET:
            return "Not checked yet: refresh it, or wait for its first report."
        case _:
            assert_never(reason)
