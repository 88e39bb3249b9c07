"""Having a released hub forget its last home: the routines, results and journal on its own disk.

A hub that can do so names, in each heartbeat, the last release for which it did.
"""

import json

from hearthbeat_model.releases import FORGOTTEN


def stamp(released_at: float) -> int:
    return round(released_at * 1000)


def last_forgotten(telemetry: str | None) -> int | None:
    """None for firmware that does not say."""
    said = json.loads(telemetry or "{}").get(FORGOTTEN)
    return said if isinstance(said, int) else None


def is_owed(telemetry: str | None, released_at: float) -> bool:
    return last_forgotten(telemetry) not in (None, stamp(released_at))


def without_the_home(telemetry: str | None) -> str | None:
    """All that outlasts a change of owner, of a hub's heartbeat."""
    said = last_forgotten(telemetry)
    return None if said is None else json.dumps({FORGOTTEN: said})
