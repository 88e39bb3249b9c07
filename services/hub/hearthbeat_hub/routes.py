"""All of the hub's routes as the core sees them: one inventory, and one route to each thing.

Each route's last listing is kept across a restart, so that a route which is down at the start
neither loses its things nor holds up the others. No I/O.
"""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from math import inf

from pydantic import TypeAdapter

from hearthbeat_hub.own_route import OwnRoute
from hearthbeat_hub.route import (
    BridgesChanged,
    Doubted,
    Heard,
    InventoryChanged,
    OwnerMark,
    PoweredUp,
    Pressed,
    Recalled,
    Reported,
    Route,
    RouteChanged,
    RouteEvent,
    Suspected,
)
from hearthbeat_hub.route_records import RouteRecords
from hearthbeat_hub.twins import without_twins
from hearthbeat_model.own_things import is_own
from hearthbeat_model.thing_messages import ThingInfo

log = logging.getLogger(__name__)

MOST_ROUTES = 16
OWN = "the hub's own things"
# An address that two routes list moves to the route that hears it, once its present route has not
# heard it for this long.
MOVED_AFTER = timedelta(seconds=60).total_seconds()

_LISTING = TypeAdapter(InventoryChanged)
_HEARD_ON = TypeAdapter(dict[str, str])
_LISTED, _MOVED = "listed/", "moved"


class Routes:
    def __init__(self, routes: Mapping[str, Route]) -> None:
        """`routes` are by name, with the one that is preferred for a shared device first."""
        self.records = RouteRecords("routes/")
        self.by_name = dict(routes)
        self.own = OwnRoute()
        """The route to variables and people. It is not in `by_name`, since it has no health, no
        listing and no part in the inventory.
        """
        self._alone = len(routes) == 1
        self._listings: dict[str, InventoryChanged] = {}
        self._former: dict[str, InventoryChanged] = {}
        self._awaited = set(routes)
        """The routes that have neither listed their things nor said why they are down."""
        self._any_listed = False
        self._told: InventoryChanged | None = None
        self._owner: dict[str, str] = {}
        self._hidden: dict[str, set[str]] = {name: set() for name in routes}
        self._heard_on: dict[str, str] = {}
        self._heard_at: dict[str, float] = {}

    def load(self, records: Mapping[str, bytes]) -> None:
        self.records.load(records)
        try:
            self._heard_on = _HEARD_ON.validate_json(self.records.recall(_MOVED) or b"{}")
            for key in self.records.names():
                if (name := key.removeprefix(_LISTED)) != key:
                    listings = self._listings if name in self.by_name else self._former
                    listings[name] = _LISTING.validate_json(self.records.recall(key))
        except ValueError:
            log.warning("Ignoring the hub's damaged record of its routes' things.")
        self._awaited -= self._listings.keys()
        self._merge()

    def things(self) -> tuple[ThingInfo, ...]:
        """The things that the routes last listed, even if that was before a restart."""
        return self._merge().things

    def shown_name(self, name: str) -> str:
        """The route's name as the platform is told it. A hub's only route needs no name."""
        return "" if self._alone else name

    def name_of(self, address: str) -> str:
        """The name of the thing's route.

        An unlisted thing may be on a route that is down, so that route is named. If all are up, the
        first route is named, and will refuse the call.
        """
        if name := self._owner.get(address):
            return name
        if is_own(address):
            return OWN
        down = (name for name, route in self.by_name.items() if not route.up)
        return next(down, next(iter(self.by_name)))

    def to(self, address: str) -> Route:
        return self.by_name.get(self.name_of(address), self.own)

    def mark_owner(self, mark: OwnerMark) -> None:
        for route in self.by_name.values():
            route.mark_owner(mark)

    def tick(self, now: float) -> list[RouteEvent]:
        routes = self.by_name.items()
        return [event for name, route in routes for event in self.take(name, route.tick(now), now)]

    def next_due(self) -> float | None:
        dues = (route.next_due() for route in self.by_name.values())
        return min((due for due in dues if due is not None), default=None)

    def take(self, name: str, events: Iterable[RouteEvent], now: float) -> list[RouteEvent]:
        """Turn one route's events into the core's.

        Every event of a route must pass through here.
        """
        taken: list[RouteEvent] = []
        for event in events:
            match event:
                case Reported() | Heard() | Pressed():
                    if event.address in self._hidden[name]:
                        taken += self._heard_elsewhere(name, event.address, now)
                    if event.address not in self._hidden[name]:
                        self._heard_at[event.address] = now
                        taken.append(event)
                case PoweredUp() | Doubted() | Recalled() | Suspected() if (
                    event.address in self._hidden[name]
                ):
                    pass
                case InventoryChanged():
                    taken += self._listed(name, event)
                case BridgesChanged():
                    own = tuple(a for a in event.cut_off if a not in self._hidden[name])
                    taken.append(BridgesChanged(own, name))
                case RouteChanged():
                    if not event.up and name in self._awaited:
                        self._awaited.remove(name)
                        taken += self._inventory_if_changed()
                    taken.append(replace(event, route=name))
                case _:
                    taken.append(event)
        return taken

    def _listed(self, name: str, listing: InventoryChanged) -> list[RouteEvent]:
        self._listings[name] = listing
        self._any_listed = True
        self._awaited.discard(name)
        self.records.keep(_LISTED + name, _LISTING.dump_json(listing, exclude_defaults=True))
        if len(self._listings) == len(self.by_name):
            for former in self._former:
                self.records.forget(_LISTED + former)
        return self._inventory_if_changed()

    def _heard_elsewhere(self, name: str, address: str, now: float) -> Sequence[RouteEvent]:
        if address not in self._owner or now - self._heard_at.get(address, -inf) < MOVED_AFTER:
            return ()
        self._heard_on = {a: r for a, r in self._heard_on.items() if a in self._owner}
        self._heard_on[address] = name
        self.records.keep(_MOVED, _HEARD_ON.dump_json(self._heard_on))
        return self._inventory_if_changed()

    def _inventory_if_changed(self) -> list[RouteEvent]:
        inventory = self._merge()
        if self._awaited or not self._any_listed or inventory == self._told:
            return []
        self._told = inventory
        return [inventory]

    def _merge(self) -> InventoryChanged:
        listings = {name: self._listings[name] for name in self.by_name if name in self._listings}
        shown = without_twins(listings, self._heard_on, self._former.values())
        self._owner = {address: name for address, (name, _) in shown.items()}
        self._heard_at = {a: at for a, at in self._heard_at.items() if a in shown}
        for name, listing in listings.items():
            addresses = (thing.address for thing in listing.things)
            self._hidden[name] = {a for a in addresses if self._owner.get(a) != name}
        things = tuple(
            thing if self._alone else thing.model_copy(update={"route": name})
            for name, thing in shown.values()
        )
        skipped = tuple(each for listing in listings.values() for each in listing.skipped)
        return InventoryChanged(things, skipped=skipped)
