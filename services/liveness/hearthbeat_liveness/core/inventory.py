"""Things that join, leave and change, as a route lists them."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from hearthbeat_liveness.core.evidence import ALWAYS_STORED
from hearthbeat_liveness.core.text import one_line
from hearthbeat_liveness.core.thing import Thing, Traits, hub_route_id, is_sent_to
from hearthbeat_model.connectors import MAX_THINGS, DeclaredEndpoint
from hearthbeat_model.fields import MAX_FIELDS, MAX_SETTINGS, SETTABLE, is_setting, row_of
from hearthbeat_model.own_things import is_own
from hearthbeat_model.state import FieldLimits, capability_of
from hearthbeat_model.thing_messages import ThingInfo

MAX_ACTIONS = 128
MAX_CHOICE_BYTES = 8192
MAX_ENTITY_ID = 255
MAX_MEMBERS = 500
MAX_UNIT = 12
MAX_WORD = 64


@dataclass(frozen=True)
class Listing:
    """One thing as a hub, a node or a connector describes it."""

    address: str
    name: str
    traits: Traits
    room: str | None = None
    hub_route: str | None = None
    on_wall_switch: bool = False
    also: tuple[str, ...] = ()
    """Other addresses by which the home may know this thing, from another of the hub's routes."""


@dataclass(frozen=True)
class Reconciled:
    joined: list[Thing]
    changed: list[Thing]
    turned_away: list[str]
    """The names of the things that did not fit under the home's limit."""


def _settable(listed: Collection[str]) -> tuple[str, ...]:
    """The listed fields that can be set. A newer route may list fields unknown to this version."""
    settings = tuple(dict.fromkeys(filter(is_setting, listed)))[:MAX_SETTINGS]
    return (*(field for field in SETTABLE if field in listed), *settings)


def _limits(given: FieldLimits, fields: Iterable[str]) -> FieldLimits:
    """The limits of `fields`, with only the choices that a command could hold.

    A list of choices is kept whole or not at all, since part of a list would refuse valid values.
    """
    kept, room = {}, MAX_CHOICE_BYTES
    for field in filter(given.__contains__, fields):
        limit, row = given[field], row_of(field)
        choices = tuple(filter(row.accepts, limit.choices or ()))
        if (size := len(json.dumps(choices))) > room:
            choices, size = (), 0
        room -= size
        unit = one_line(limit.unit or "", MAX_UNIT) or None
        kept[field] = limit.model_copy(update={"choices": choices or None, "unit": unit})
    return kept


def from_hub(thing: ThingInfo, hub_id: str = "", features: tuple[str, ...] = ()) -> Listing:
    fields = _settable(thing.fields)
    readings = dict.fromkeys(
        r for index, r in enumerate(thing.readings) if index < MAX_FIELDS or r in ALWAYS_STORED
    )
    traits = Traits(
        capabilities=tuple(dict.fromkeys(map(str, thing.capabilities))),
        fields=fields,
        limits=_limits(thing.limits, (*fields, *readings)),
        readings=tuple(one_line(reading, MAX_WORD) for reading in readings),
        actions=tuple(one_line(a, MAX_WORD) for a in thing.actions[:MAX_ACTIONS]),
        sleepy=thing.sleepy,
        vendor=one_line(thing.vendor),
        model=one_line(thing.model),
        members=tuple(dict.fromkeys(thing.members))[:MAX_MEMBERS],
        entities={
            one_line(id, MAX_ENTITY_ID): one_line(field, MAX_WORD)
            for id, field in list(thing.entities.items())[:MAX_FIELDS]
        },
        listed_by=hub_id if features else "",
        features=features,
    )
    name = one_line(thing.name) or one_line(thing.address)
    route = hub_route_id(thing.route)
    room = one_line(thing.room) or None
    return Listing(thing.address, name, traits, room, route, thing.on_wall_switch, thing.also)


def from_node(thing: ThingInfo, node_id: str, features: tuple[str, ...]) -> Listing:
    """Drop the route's name and Home Assistant's ids, which could clash with the hub's."""
    return from_hub(thing.model_copy(update={"route": "", "entities": {}}), node_id, features)


def from_connector(declared: DeclaredEndpoint) -> Listing:
    capabilities = tuple(dict.fromkeys(map(str, declared.capabilities)))
    standard = [field for field, row in SETTABLE.items() if row.standard]
    offered = _settable(standard if declared.fields is None else declared.fields)
    fields = tuple(field for field in offered if capability_of(field) in capabilities)
    limits = _limits(declared.limits, fields)
    traits = Traits(capabilities, fields, limits, assumed_state=declared.assumed_state)
    return Listing(declared.address, declared.name, traits, declared.room)


def reconcile(
    on_route: Sequence[Thing],
    route: str,
    listings: Iterable[Listing],
    mint: Callable[[Listing], Thing],
    now: datetime,
    elsewhere: int = 0,
) -> Reconciled:
    """Make one route's things match its listings. At the home's limit, existing things stay.

    `elsewhere` is the number of things on the home's other routes, which count towards the limit.
    """
    listed = {it.address: it for it in listings if not (is_sent_to(route) and is_own(it.address))}
    of_route = [it for it in on_route if it.traits.own is None]
    known = {thing.address: thing for thing in of_route}
    moved = _moved(known, listed)
    staying = {thing.id for thing in moved.values()}
    known |= moved
    present = [thing for thing in on_route if thing.left_at is None]
    unlisted = (it for it in of_route if it.left_at is None and it.address not in listed)
    leaving = [thing for thing in unlisted if thing.id not in staying]
    places = MAX_THINGS - elsewhere - len(present) + len(leaving)

    joined, turned_away = [], []
    changed = [replace(thing, left_at=now, recheck_at=None) for thing in leaving]
    for listing in listed.values():
        before = known.get(listing.address)
        if before is None or before.left_at:
            if places <= 0:
                turned_away.append(listing.name)
                continue
            places -= 1
        if before is None:
            joined.append(mint(listing))
        elif (after := _relisted(before, listing, now)) != before:
            changed.append(after)
    return Reconciled(joined, changed, turned_away)


def _moved(known: Mapping[str, Thing], listed: Mapping[str, Listing]) -> dict[str, Thing]:
    """The things that another of the hub's routes now reaches, by their new address."""
    free = {address: thing for address, thing in known.items() if address not in listed}
    return {
        address: free.pop(former)
        for address, listing in listed.items()
        if address not in known and (former := next((a for a in listing.also if a in free), None))
    }


def _relisted(thing: Thing, listing: Listing, now: datetime) -> Thing:
    if thing.address != listing.address:  # The new route may not report the same fields.
        thing = replace(thing, address=listing.address, state={}, field_times={}, ignored={})
    if thing.left_at:
        thing = replace(thing, watched_since=now)
    if thing.left_at or listing.traits.sleepy:
        thing = replace(thing, unreachable_since=None, recheck_at=None)
    if listing.on_wall_switch and thing.on_wall_switch is None:
        thing = replace(thing, on_wall_switch=True)
    name = thing.name if thing.named_by_household else listing.name
    return replace(
        thing, name=name, traits=listing.traits, hub_route=listing.hub_route, left_at=None
    )


def forgotten(thing: Thing, now: datetime) -> Thing:
    """Keep only the thing's identity, so that routines find it if its route lists it again."""
    identity = (thing.id, thing.home_id, thing.route, thing.address)
    return Thing(*identity, name="", traits=Traits(()), left_at=now)
