"""One physical device that several routes see is one thing. No I/O.

The first route that lists a device has it, and other routes' things on that device are hidden. The
thing that is shown carries the address of its hidden twin, so that it keeps the twin's id on the
platform if the twin was there first. It also takes over the ids that Home Assistant knows it by.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from hearthbeat_hub.route import InventoryChanged
from hearthbeat_model.thing_messages import ThingInfo

MOST_TWINS = 4


class Shown(NamedTuple):
    route: str
    thing: ThingInfo


def without_twins(
    listings: Mapping[str, InventoryChanged],
    heard_on: Mapping[str, str],
    former: Iterable[InventoryChanged] = (),
) -> dict[str, Shown]:
    """The things to show, by address. `listings` has the preferred routes first.

    `heard_on` settles which route has an address that two list, such as a device that has moved
    between two Zigbee networks. `former` are the listings of routes that the hub no longer has.
    """
    shown: dict[str, Shown] = {}
    devices: dict[str, list[ThingInfo]] = {}
    twins: dict[str, list[str]] = defaultdict(list)
    entities: dict[str, dict[str, str]] = defaultdict(dict)
    sources: list[tuple[str | None, InventoryChanged]] = [*listings.items()]
    for route, listing in [*sources, *((None, listing) for listing in former)]:
        own: dict[str, list[ThingInfo]] = defaultdict(list)
        hidden: dict[str, list[ThingInfo]] = defaultdict(list)
        for thing in listing.things:
            identities = listing.identities.get(thing.address, ())
            if thing.address in shown:
                if route is not None and heard_on.get(thing.address) == route:
                    shown[thing.address] = Shown(route, thing)
            elif taken := next((each for each in identities if each in devices), None):
                hidden[taken].append(thing)
            elif route is not None:
                shown[thing.address] = Shown(route, thing)
                for identity in identities:
                    own[identity].append(thing)
        for identity, things in hidden.items():
            for thing, twin in _pairs(devices[identity], things):
                twins[thing.address].append(twin.address)
            for thing, twin in _holders(devices[identity], things):
                entities[thing.address] |= twin.entities
            # A third route may know the device only by another of its identities.
            for other in listing.identities[things[0].address]:
                own.setdefault(other, devices[identity])
        devices = own | devices
    for address, others in twins.items():
        route, thing = shown[address]
        also = tuple(others[:MOST_TWINS])
        shown[address] = Shown(route, thing.model_copy(update={"also": also}))
    for address, ids in entities.items():
        route, thing = shown[address]
        shown[address] = Shown(route, thing.model_copy(update={"entities": ids}))
    return shown


def _pairs(
    shown: Sequence[ThingInfo], hidden: Sequence[ThingInfo]
) -> list[tuple[ThingInfo, ThingInfo]]:
    """Pair shown things with their hidden twins, but only where the match is unambiguous: two gangs
    of one switch must never change places.
    """
    return _unmistakable([(one, other) for one in shown for other in hidden if _alike(one, other)])


def _holders(
    shown: Sequence[ThingInfo], hidden: Sequence[ThingInfo]
) -> Iterator[tuple[ThingInfo, ThingInfo]]:
    """Pair each hidden Home Assistant entity with the shown thing that has its state. One thing may
    have the states of several sensor entities.
    """
    by_field: dict[str, list[ThingInfo]] = defaultdict(list)
    for twin in hidden:
        for field in twin.entities.values():
            by_field[field].append(twin)
    others = by_field.pop("", [])
    yield from _pairs([it for it in shown if it.fields], [it for it in others if it.fields])
    remotes = [it for it in others if it.actions and not it.fields]
    yield from _unmistakable([(one, it) for one in shown if one.actions for it in remotes])
    for field, twins in by_field.items():
        yield from _unmistakable(
            [(one, it) for one in shown if field in one.readings for it in twins]
        )


def _unmistakable(alike: list[tuple[ThingInfo, ThingInfo]]) -> list[tuple[ThingInfo, ThingInfo]]:
    return [
        (one, other) for one, other in alike if sum(a is one or b is other for a, b in alike) == 1
    ]


def _alike(one: ThingInfo, other: ThingInfo) -> bool:
    if one.fields or other.fields:
        return not set(one.fields).isdisjoint(other.fields)
    return not set(one.capabilities).isdisjoint(other.capabilities)
