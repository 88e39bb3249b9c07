"""Some things as the hub knows them at this moment, for a rehearsal to start from."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from hearthbeat_hub.core.observation.things import Things
from hearthbeat_hub.core.turn import Turn
from hearthbeat_hub.journal.entries import Snapshot
from hearthbeat_hub.routes import Routes
from hearthbeat_model.thing_messages import ThingInfo


@dataclass(frozen=True, slots=True)
class PresentState:
    at: float
    skew: float
    """Wall time less steady time."""
    things: dict[str, list[ThingInfo]]
    """The things by route name. Every route has an entry, even if it is empty."""
    snapshot: Snapshot


def present_of(
    turn: Turn, routes: Routes, things: Things, offline: Collection[str], wanted: Iterable[str]
) -> PresentState:
    """The present state of the wanted things, and of the members of any groups among them."""
    wall_of, snapshot = turn.clock.wall_of, Snapshot()
    by_route: dict[str, list[ThingInfo]] = {name: [] for name in routes.by_name}
    # Until a route has come up, only its listing from before the start knows its things.
    info = things.info
    if not all(route.up for route in routes.by_name.values()):
        info = {thing.address: thing for thing in routes.things()} | info
    found = [info[address] for address in wanted if address in info]
    members = [info[member] for thing in found for member in thing.members if member in info]
    for address, thing in {it.address: it for it in (*found, *members)}.items():
        by_route.setdefault(routes.name_of(address), []).append(thing)
        if known := things.known.get(address):
            snapshot.states[address] = dict(known.state)
            snapshot.changed_at[address] = {f: wall_of(at) for f, at in known.changed_at.items()}
        if address in offline:
            snapshot.offline.add(address)
    return PresentState(turn.wall, wall_of(0), by_route, snapshot)
