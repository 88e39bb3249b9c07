"""Whether a released hub has erased its last home's routines, results and journal from its disk.

A hub that can erase itself names, in each heartbeat, the last release for which it did so.
"""

import json

from hearthbeat_model.releases import FORGOTTEN


def stamp(released_at: float) -> int:
    """Give the number by which a hub knows a release: its time in milliseconds."""
    return round(released_at * 1000)


def last_forgotten(telemetry: str | None) -> int | None:
    """Give the stamp of the last release that the hub erased for, or None if it does not say."""
    said = json.loads(telemetry or "{}").get(FORGOTTEN)
    return said if isinstance(said, int) else None


def is_owed(telemetry: str | None, released_at: float) -> bool:
    """Whether a hub that can erase itself has yet to do so for this release."""
    return last_forgotten(telemetry) not in (None, stamp(released_at))


def without_the_home(telemetry: str | None) -> str | None:
    """Reduce a hub's heartbeat to the one field that is kept when its owner changes."""
    said = last_forgotten(telemetry)
    return None if said is None else json.dumps({FORGOTTEN: said})
