"""Things that join, leave and change, as a route lists them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from hearthbeat_liveness.core.endpoint import Endpoint, Traits
from hearthbeat_liveness.core.evidence import MAX_FIELDS
from hearthbeat_model.connectors import MAX_ENDPOINTS, DeclaredEndpoint
from hearthbeat_model.document import MAX_NAME_LENGTH
from hearthbeat_model.state import SETTABLE, capability_of
from hearthbeat_model.thing_messages import ThingInfo

MAX_ACTIONS = 128
MAX_WORD = 64


@dataclass(frozen=True)
class Listing:
    address: str
    name: str
    traits: Traits
    room: str | None = None


@dataclass(frozen=True)
class Reconciled:
    joined: list[Endpoint]
    changed: list[Endpoint]
    turned_away: int
    """How many did not fit under the home's limit."""


def one_line(text: str, limit: int = MAX_NAME_LENGTH) -> str:
    """A hub's text, which nobody is there to correct, made fit to store and show."""
    return "".join(" " if c < " " or "\x7f" <= c <= "\x9f" else c for c in text[:limit]).strip()


def from_hub(thing: ThingInfo) -> Listing:
    traits = Traits(
        capabilities=tuple(dict.fromkeys(map(str, thing.capabilities))),
        fields=tuple(field for field in SETTABLE if field in thing.fields),
        readings=tuple(one_line(r, MAX_WORD) for r in thing.readings[:MAX_FIELDS]),
        actions=tuple(one_line(a, MAX_WORD) for a in thing.actions[:MAX_ACTIONS]),
        sleepy=thing.sleepy,
        vendor=one_line(thing.vendor),
        model=one_line(thing.model),
    )
    return Listing(thing.address, one_line(thing.name) or one_line(thing.address), traits)


def from_connector(declared: DeclaredEndpoint) -> Listing:
    capabilities = tuple(dict.fromkeys(map(str, declared.capabilities)))
    offered = SETTABLE if declared.fields is None else declared.fields
    fields = tuple(f for f in SETTABLE if f in offered and capability_of(f) in capabilities)
    traits = Traits(capabilities, fields, assumed_state=declared.assumed_state)
    return Listing(declared.address, declared.name, traits, declared.room)


def reconcile(
    home: Sequence[Endpoint],
    route: str,
    listings: Iterable[Listing],
    mint: Callable[[Listing], Endpoint],
    now: datetime,
) -> Reconciled:
    """Make one route's endpoints those listed. At the limit, the ones already here stay."""
    listed = {listing.address: listing for listing in listings}
    known = {endpoint.address: endpoint for endpoint in home if endpoint.route == route}
    present = [endpoint for endpoint in home if endpoint.left_at is None]
    leaving = [e for e in present if e.route == route and e.address not in listed]
    places = MAX_ENDPOINTS - len(present) + len(leaving)

    joined, turned_away = [], 0
    changed = [replace(endpoint, left_at=now, recheck_at=None) for endpoint in leaving]
    for listing in listed.values():
        before = known.get(listing.address)
        if before is None or before.left_at:
            if places <= 0:
                turned_away += 1
                continue
            places -= 1
        if before is None:
            joined.append(mint(listing))
        elif (after := _relisted(before, listing)) != before:
            changed.append(after)
    return Reconciled(joined, changed, turned_away)


def _relisted(endpoint: Endpoint, listing: Listing) -> Endpoint:
    if endpoint.left_at or listing.traits.sleepy:
        endpoint = replace(endpoint, unreachable_since=None, recheck_at=None)
    name = endpoint.name if endpoint.named_by_household else listing.name
    return replace(endpoint, name=name, traits=listing.traits, left_at=None)


def forgotten(endpoint: Endpoint, now: datetime) -> Endpoint:
    """All but its identity goes, so that routines find it again if its route lists it again."""
    identity = (endpoint.id, endpoint.property_id, endpoint.route, endpoint.address)
    return Endpoint(*identity, name="", traits=Traits(()), left_at=now)
