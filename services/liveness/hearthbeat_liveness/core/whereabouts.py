"""Where a person is, from what their phone has said. A doubtful position changes nothing.

Coming home may unlock a door and leaving may set an alarm, so each takes a clear sign, and there is
a band between the two in which a wandering position does neither.
"""

from dataclasses import dataclass, replace
from datetime import datetime

from hearthbeat_liveness.core.clock import SKEW
from hearthbeat_model.own_things import AT_HOME, AWAY

# In metres.
HOME_WITHIN = 100
AWAY_BEYOND = 150
# A position from a mobile mast alone is less accurate than this.
VAGUEST = 200


@dataclass(frozen=True)
class Sighting:
    """One report from a phone."""

    at: datetime
    place: str | None = None
    """The place, if the phone has worked it out. Otherwise the fields below are used."""
    distance: float | None = None
    accuracy: float = 0
    regions: tuple[str, ...] = ()
    entered: str | None = None
    left: str | None = None


@dataclass(frozen=True)
class Trail:
    """Where a person is and since when, after all the sightings so far."""

    place: str
    place_since: datetime
    home_since: datetime
    seen_at: datetime
    has_home_region: bool = False
    """The phone has a region called home, which is trusted over the distance to the house."""


def after(trail: Trail | None, sighting: Sighting, now: datetime) -> Trail | None:
    at = min(sighting.at, now)
    # Phones count whole seconds. A time in the future is from before the clock was put back.
    if trail and at < trail.seen_at.replace(microsecond=0) <= now + SKEW:
        return trail
    named = (*sighting.regions, sighting.entered, sighting.left)
    has_home_region = any(map(_is_home, named)) or bool(trail and trail.has_home_region)
    place = sighting.place or _judged(trail.place if trail else None, sighting, has_home_region)
    if place is None:
        return trail and replace(trail, has_home_region=has_home_region)
    if trail is None:
        return Trail(place, at, at, at, has_home_region)
    moved = place.casefold() != trail.place.casefold()
    return Trail(
        place=place if moved else trail.place,
        place_since=at if moved else trail.place_since,
        home_since=at if _is_home(place) != _is_home(trail.place) else trail.home_since,
        seen_at=at,
        has_home_region=has_home_region,
    )


def _is_home(place: str | None) -> bool:
    return place is not None and place.casefold() == AT_HOME


def _judged(before: str | None, seen: Sighting, has_home_region: bool) -> str | None:
    sharp = seen.accuracy <= VAGUEST
    far = seen.distance is not None and seen.distance - seen.accuracy > AWAY_BEYOND
    near = seen.distance is not None and seen.distance <= HOME_WITHIN and not has_home_region
    inside = [*filter(None, [seen.entered]), *seen.regions]
    if near or any(map(_is_home, inside)):
        return AT_HOME if sharp else None
    if _is_home(seen.left):
        if not (sharp or far):
            return None
        return before if before and not _is_home(before) else AWAY
    # A transition says nothing of the other regions, of which home may be one.
    crossing = seen.entered is not None or seen.left is not None
    if _is_home(before) and (not far or (crossing and has_home_region)):
        return None
    if inside:
        return before if before in inside and not seen.entered else inside[0]
    if seen.left is not None and not _is_home(before):
        return AWAY if before and before.casefold() == seen.left.casefold() else None
    return AWAY if sharp or (far and before in (None, AT_HOME)) else None
