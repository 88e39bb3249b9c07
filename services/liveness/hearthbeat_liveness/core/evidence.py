"""How news changes an endpoint's evidence. Newer beats older, whichever arrives first."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from hearthbeat_liveness.core.endpoint import Endpoint
from hearthbeat_model.state import Value

# A report that stalls on its way seems this much newer at most: then its connection is dropped.
LONGEST_STALL = timedelta(seconds=100)
# A day, less slack for the last report having been dated on arrival.
SURELY_SILENT = timedelta(hours=23)
# These keep any one endpoint small enough for an event.
MAX_FIELDS = 80
MAX_TEXT = 255


@dataclass(frozen=True)
class Report:
    address: str
    state: Mapping[str, Value]
    arrived: datetime
    age: timedelta = timedelta()


def reported(endpoint: Endpoint, report: Report) -> Endpoint:
    """A route sends a field's values in order, so arrival decides unless the age rules it out."""
    state, times = dict(endpoint.state), dict(endpoint.field_times)
    dated = report.arrived - report.age
    made, arrived = dated.timestamp(), report.arrived.timestamp()
    for field, value in report.state.items():
        known_made, known_arrived = times.get(field, (made, arrived))
        newer = arrived >= known_arrived and made >= known_made - LONGEST_STALL.seconds
        if newer and (field in state or len(state) < MAX_FIELDS):
            state[field] = value[:MAX_TEXT] if isinstance(value, str) else value
            times[field] = [made, arrived]
    latest = max(dated, endpoint.state_updated_at or dated)
    endpoint = replace(endpoint, state=state, field_times=times, state_updated_at=latest)
    if endpoint.unreachable_since and endpoint.unreachable_since <= latest:
        endpoint = replace(endpoint, unreachable_since=None, recheck_at=None)
    if endpoint.silent_since and endpoint.silent_since <= latest:
        endpoint = replace(endpoint, silent_since=None)
    return endpoint


def found_silent(endpoint: Endpoint, at: datetime) -> Endpoint:
    since = at - SURELY_SILENT
    heard = endpoint.state_updated_at is not None and endpoint.state_updated_at >= since
    if heard or endpoint.silent_since or not endpoint.traits.sleepy:
        return endpoint
    return replace(endpoint, silent_since=since)


def switched(endpoint: Endpoint, enabled: bool) -> Endpoint:
    if enabled == endpoint.enabled:
        return endpoint
    if enabled:
        return replace(endpoint, enabled=True, unreachable_since=None)
    return replace(endpoint, enabled=False, recheck_at=None)
