"""Announcing the changes to things that outside systems act on: moves, status and alarms."""

from collections.abc import Iterator, Sequence

from hearthbeat.liveness.v1.thing_events_pb2 import ThingEvent, ThingEvents
from hearthbeat_chassis import times
from hearthbeat_liveness.core.status import Status, StatusReason
from hearthbeat_liveness.core.thing import HUB, Thing, node_of
from hearthbeat_liveness.store.home import Home
from hearthbeat_model.readings import ALARMS

# Keeps a whole inventory's first reports within the outbox's limit on one event.
MOST_IN_ONE = 100


def of_status(home: Home, thing: Thing, reason: StatusReason) -> ThingEvent:
    is_down = reason.status is Status.OFFLINE
    event = _about(home, thing, ThingEvent.KIND_OFFLINE if is_down else ThingEvent.KIND_ONLINE)
    event.reason = reason.value
    return event


def of_alarms(home: Home, before: Thing, after: Thing) -> Iterator[ThingEvent]:
    """Disabling a thing also ends its alarm's episode, but does not say that the danger is over."""
    for field in sorted((before.episodes.keys() ^ after.episodes.keys()) & ALARMS.keys()):
        is_raised = field in after.episodes
        if is_raised or after.state.get(field) is not True:
            kind = ThingEvent.KIND_ALARM_RAISED if is_raised else ThingEvent.KIND_ALARM_CLEARED
            event = _about(home, after, kind)
            event.field = field
            yield event


def announce_moves(home: Home, things: Sequence[Thing], kind: ThingEvent.Kind.ValueType) -> None:
    """Only a node's things move between homes. A hub's belong to the household."""
    announce(home, [_about(home, thing, kind) for thing in things if node_of(thing.route)])


def announce(home: Home, events: Sequence[ThingEvent]) -> None:
    for start in range(0, len(events), MOST_IN_ONE):
        some = events[start : start + MOST_IN_ONE]
        at = times.to_timestamp(home.now)
        home.events.append(ThingEvents(property_id=home.id, at=at, events=some))


def _about(home: Home, thing: Thing, kind: ThingEvent.Kind.ValueType) -> ThingEvent:
    device_id = home.row.hub_id if thing.route == HUB else node_of(thing.route)
    return ThingEvent(kind=kind, endpoint_id=thing.id, name=thing.name, device_id=device_id)
