"""The health of a route: the home's hub, one of that hub's several routes, a node or a connector.

A trouble is listed at once, but the household is notified only when it has lasted, so that a
restart passes quietly. While a route is down its things count as neither online nor offline. The
exception is a node's things, which are part of the node and go offline with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from hearthbeat_liveness.core.clock import outranks
from hearthbeat_liveness.core.thing import node_of

# Longer than Zigbee2MQTT takes to restart.
GRACE = timedelta(seconds=60)
# Before a delayed message is acted on, the messages queued behind it get this long to be read.
SOONEST_LOOK = timedelta(seconds=5)
# A route that refused a question does not say when it is back, so it is asked again.
PROBE_EVERY = timedelta(seconds=20)
PROBE_WHEN_LOST_EVERY = timedelta(seconds=60)
RECORD_POLLS_EVERY = timedelta(seconds=20)
POLLS_STOPPED_AFTER = timedelta(minutes=2)
TELL_OF_STOPPED_POLLS_AFTER = timedelta(minutes=5)
# A trouble that is already this old is notified on arrival. A wrong clock, for example, is over by
# the time that its hub can report it.
TELL_AT_ONCE_AFTER = timedelta(minutes=10)
MAX_LEFT_OUT_NAMED = 5

STARTING = "route_starting"
HUB_OFFLINE = "hub_offline"
NODE_OFFLINE = "node_offline"
NODE_LEFT = "node_left"
NODE_UNHEARD = "node_not_heard_from"
NOT_POLLING = "connector_not_polling"
THINGS_LEFT_OUT = "things_left_out"
"""The home is full, or an address is too long, so some of its things are not listed."""


@dataclass(frozen=True)
class Trouble:
    reason: str
    since: datetime
    route_down: bool = False
    detail: str = ""


@dataclass(frozen=True)
class LeftOut:
    """The things of an inventory that the home could not take."""

    count: int
    names: tuple[str, ...]
    since: datetime


@dataclass(frozen=True)
class Route:
    """What is known of one route's health. It is stored as JSON, under these field names."""

    id: str

    admitted: tuple[Trouble, ...] = ()
    """The troubles in the latest `health` message of a hub or a node."""
    admitted_at: datetime | None = None
    offline_since: datetime | None = None
    """A hub's or a node's own status, which ingest decides and lists."""
    unheard: bool = False
    """The route is a node whose status is `not_heard_from`."""
    status_at: datetime | None = None
    refusal: Trouble | None = None
    """The trouble inferred from `provider_down` answers, for a route that sends no `health`."""
    refused_at: datetime | None = None
    probed_at: datetime | None = None
    polled_at: datetime | None = None
    could_poll_since: datetime | None = None
    """The end of the gateway's last outage. A connector's silence counts only from then."""
    polls_stopped: bool = False
    left_out: LeftOut | None = None

    lost: bool = False
    """The route has been down for long enough to tell the household."""
    told: tuple[str, ...] = ()
    """The other troubles that the household knows of."""


def troubles(route: Route, now: datetime) -> list[Trouble]:
    """What is wrong with the route. An offline hub's last `health` is too old to show."""
    if route.offline_since:
        return []
    return [
        replace(trouble, reason="route_down") if trouble.reason == STARTING else trouble
        for trouble in _standing(route)
        if trouble.reason != STARTING or route.lost or now - trouble.since >= GRACE
    ]


def outage(route: Route, now: datetime) -> Trouble | None:
    """Why the route's things can be neither heard nor reached, if that is so."""
    if route.unheard and route.status_at:
        return Trouble(NODE_UNHEARD, route.status_at, route_down=True)
    if route.offline_since and node_of(route.id):
        return Trouble(NODE_OFFLINE, route.offline_since, route_down=True)
    if route.offline_since:
        earlier = [trouble.since for trouble in _standing(route) if trouble.route_down]
        return Trouble(HUB_OFFLINE, min([route.offline_since, *earlier]), route_down=True)
    return next((trouble for trouble in troubles(route, now) if trouble.route_down), None)


def admitting(route: Route, admitted: Sequence[Trouble], at: datetime, now: datetime) -> Route:
    """Apply the troubles of a `health` message."""
    if outranks(route.admitted_at, at, now):
        return route
    if route.lost:  # A hub that restarts counts from its start, but the outage goes on.
        since = min(trouble.since for trouble in _standing(route) if trouble.route_down)
        admitted = [replace(t, since=since) if t.route_down else t for t in admitted]
    old = [t.reason for t in admitted if not t.route_down and at - t.since >= TELL_AT_ONCE_AFTER]
    route = replace(route, told=tuple(dict.fromkeys([*route.told, *old])))
    return _settled(replace(route, admitted=tuple(admitted), admitted_at=at, refusal=None))


def with_status(
    route: Route, offline: bool, at: datetime, now: datetime, *, unheard: bool = False
) -> Route:
    if outranks(route.status_at, at, now):
        return route
    return replace(route, offline_since=at if offline else None, unheard=unheard, status_at=at)


def refusing(route: Route, reason: str, at: datetime) -> Route:
    """Apply a `provider_down` answer. It is ignored if the route reports its own health."""
    if route.admitted_at:
        return route
    since = route.refusal.since if route.refusal else at
    return replace(route, refusal=Trouble(reason, since, route_down=True), refused_at=at)


def working(route: Route, at: datetime) -> Route:
    """Record that the route reached or heard a thing `at` that time."""
    if route.offline_since and at > route.offline_since + GRACE:
        route = replace(route, offline_since=None)
    if route.unheard and route.status_at and at > route.status_at:
        route = replace(route, unheard=False)
    if route.refusal and route.refusal.since <= at:
        return _settled(replace(route, refusal=None))
    return route


def poll_needs_recording(route: Route, now: datetime) -> bool:
    return route.polled_at is None or abs(now - route.polled_at) >= RECORD_POLLS_EVERY


def polling(route: Route, now: datetime) -> Route:
    return _settled(replace(route, polled_at=now, could_poll_since=None, polls_stopped=False))


def leaving_out(route: Route, names: Sequence[str], now: datetime) -> Route:
    since = route.left_out.since if route.left_out else now
    left_out = LeftOut(len(names), tuple(names[:MAX_LEFT_OUT_NAMED]), since) if names else None
    return _settled(replace(route, left_out=left_out))


def looked_at(route: Route, gateway_since: datetime, now: datetime) -> Route:
    """Apply the rules that depend on time passing. Call this only if the platform has been up."""
    if route.polled_at and route.polled_at < gateway_since:
        route = replace(route, could_poll_since=gateway_since)
    if (silent := _silent_since(route)) and now - silent >= POLLS_STOPPED_AFTER:
        route = replace(route, polls_stopped=True)
    if (probe := _next_probe(route)) and probe <= now:
        route = replace(route, probed_at=now)
    lasting = [trouble for at, trouble in _untold(route) if at <= now]
    return replace(
        route,
        lost=route.lost or any(trouble.route_down for trouble in lasting),
        told=(*route.told, *(trouble.reason for trouble in lasting if not trouble.route_down)),
    )


def next_look(route: Route, now: datetime) -> datetime | None:
    times = [at for at, _ in _untold(route)]
    if (silent := _silent_since(route)) and not route.polls_stopped:
        times.append(silent + POLLS_STOPPED_AFTER)
    if probe := _next_probe(route):
        times.append(probe)
    return max(min(times), now + SOONEST_LOOK) if times else None


def _silent_since(route: Route) -> datetime | None:
    return route.could_poll_since or route.polled_at


def _standing(route: Route) -> list[Trouble]:
    found = list(route.admitted)
    if route.polls_stopped and route.polled_at:
        found.append(Trouble(NOT_POLLING, route.polled_at, route_down=True))
    elif route.refusal:
        found.append(route.refusal)
    if route.left_out:
        found.append(Trouble(THINGS_LEFT_OUT, route.left_out.since))
    return found


def _settled(route: Route) -> Route:
    """Forget what was told of the troubles that have ended."""
    standing = _standing(route)
    reasons = {trouble.reason for trouble in standing}
    return replace(
        route,
        lost=route.lost and any(trouble.route_down for trouble in standing),
        told=tuple(reason for reason in route.told if reason in reasons),
    )


def _untold(route: Route) -> list[tuple[datetime, Trouble]]:
    """The troubles that the household has yet to hear of, each with the time to tell it."""
    untold = []
    for trouble in [] if route.offline_since else _standing(route):
        at = trouble.since + GRACE
        if trouble.reason == NOT_POLLING and (silent := _silent_since(route)):
            at = silent + TELL_OF_STOPPED_POLLS_AFTER
        known = route.lost if trouble.route_down else trouble.reason in route.told
        seen_to_last = trouble != route.refusal or (route.refused_at or trouble.since) >= at
        if seen_to_last and not known:
            untold.append((at, trouble))
    return untold


def _next_probe(route: Route) -> datetime | None:
    if route.refusal is None or route.offline_since or route.polls_stopped:
        return None
    last = max(route.refusal.since, route.probed_at or route.refusal.since)
    return last + (PROBE_WHEN_LOST_EVERY if route.lost else PROBE_EVERY)
