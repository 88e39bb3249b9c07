"""What needs attention in a home. The list, things' pages and notifications all come from here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from enum import Enum, StrEnum, auto

from hearthbeat_liveness.core import route as routes
from hearthbeat_liveness.core.route import LeftOut, Route
from hearthbeat_liveness.core.status import StatusReason, judge
from hearthbeat_liveness.core.thing import OF_THE_HUB, Thing, node_of
from hearthbeat_model import reasons
from hearthbeat_model.connectors import MAX_THINGS
from hearthbeat_model.fields import MAX_FIELDS
from hearthbeat_model.readings import ALARMS, LOW_BATTERY_FIELDS, alarms_in, battery_is_low

SKIPPED = "announcements_skipped"

# A weak battery recovers by day and sags by night. That counts as one episode until the battery has
# been well for this long, or reads as full as only a new battery does.
BATTERY_WELL_FOR = timedelta(days=7)
NEW_BATTERY_PERCENT = 50


class FindingReason(StrEnum):
    ALARM = auto()
    """A sensor reports smoke, fire, carbon monoxide, gas or a leak."""
    JAMMED = auto()
    """A lock is jammed. It then has no `lock.locked`."""
    OFFLINE = auto()
    """The thing's status is `offline`, and it is not on a wall switch."""
    OVERDUE = auto()
    """A sleepy thing has been silent for far longer than usual. It is `offline` after a day."""
    LOW_BATTERY = auto()
    """`sensor.battery` is 10 or less, or the thing flags a low battery."""
    READING_IGNORED = auto()
    """The thing's latest value for a field cannot be true, so it was not stored."""
    TOO_MANY_FIELDS = auto()
    """The thing reports more fields than the limit, so some are not stored."""


class Severity(Enum):
    ALARM = auto()
    FAULT = auto()
    WARNING = auto()


@dataclass(frozen=True)
class Concern:
    """One item in a home's list of what needs attention."""

    severity: Severity
    reason: str
    subject_id: str
    name: str
    explanation: str
    since: datetime | None
    of_device: bool = False


@dataclass(frozen=True)
class Finding:
    """One fault or warning that a thing has now."""

    severity: Severity
    reason: str
    words: str
    """The rest of a sentence that begins with the thing's name."""
    field: str = ""

    @property
    def episode(self) -> str:
        """The key of this finding in `Thing.episodes`."""
        return self.field or self.reason


def findings(thing: Thing, now: datetime) -> Iterator[Finding]:
    """What is wrong with the thing, worst first."""
    return _findings(thing, judge(thing, now))


def _findings(thing: Thing, status: StatusReason | None) -> Iterator[Finding]:
    if not thing.enabled:
        return
    state = dict(thing.state)
    for field in alarms_in(state):
        words = f"reports {ALARMS[field]}. Go and look now."
        yield Finding(Severity.ALARM, FindingReason.ALARM, words, field)
    if state.get("lock.jammed") is True:
        yield Finding(Severity.FAULT, FindingReason.JAMMED, "is jammed. Go and free its bolt.")
    match status:
        case None:
            pass
        case StatusReason.NO_ANSWER if not thing.on_wall_switch:
            words = "is offline: it does not answer. Check that it has power and is in range."
            yield Finding(Severity.FAULT, FindingReason.OFFLINE, words)
        case StatusReason.SILENT_FOR_A_DAY:
            words = "is offline: it has been silent for a day. Check its battery."
            yield Finding(Severity.FAULT, FindingReason.OFFLINE, words)
        case StatusReason.OLD_STATE if thing.overdue:
            words = "has been silent for far longer than usual. Check its battery and its range."
            yield Finding(Severity.WARNING, FindingReason.OVERDUE, words)
    if battery_is_low(state):
        percent = _battery_percent(thing)
        level = "" if percent is None else f" ({percent:g}%)"
        words = f"has a low battery{level}. Replace it soon."
        yield Finding(Severity.WARNING, FindingReason.LOW_BATTERY, words)
    if thing.ignored:
        readings = ", ".join(f"{value} for {field}" for field, value in thing.ignored.items())
        words = f"reported {readings}, which cannot be true and was ignored. Check its sensor."
        yield Finding(Severity.WARNING, FindingReason.READING_IGNORED, words)
    if thing.left_out:
        words = (
            f"reports more than {MAX_FIELDS} fields, so some are not stored, such as "
            f"{thing.left_out}. Have it report fewer, then delete it here to start afresh."
        )
        yield Finding(Severity.WARNING, FindingReason.TOO_MANY_FIELDS, words)


def headline(thing: Thing, now: datetime) -> list[str]:
    """The sentences that begin a thing's explanation.

    Being offline is left out, because the status explains that.
    """
    return [
        f"It {found.words}"
        for found in findings(thing, now)
        if found.reason != FindingReason.OFFLINE
    ]


def of_thing(thing: Thing, now: datetime) -> Iterator[Concern]:
    for found in findings(thing, now):
        since = thing.state_updated_at
        if found.reason == FindingReason.OFFLINE:
            since = thing.unreachable_since or since or thing.silent_since
        elif episode := thing.episodes.get(found.episode):
            since = datetime.fromtimestamp(episode[0], UTC)
        explanation = f"{thing.name} {found.words}"
        yield Concern(found.severity, found.reason, thing.id, thing.name, explanation, since)


def reviewed(thing: Thing, now: datetime) -> tuple[Thing, list[Finding]]:
    """Update the thing's episodes, and return the findings that have just begun one.

    An episode is the time for which a finding lasts. The household is notified once for each.
    It is stored as `[began]`, or as `[began, recovered]` while a low battery reads well again.
    """
    found = {f.episode: f for f in _findings(thing, None)}
    if thing.left_at or not (found or thing.episodes):
        return thing, []
    earlier = {
        key: times
        for key, times in thing.episodes.items()
        if len(times) == 1 or now.timestamp() - times[1] < BATTERY_WELL_FOR.total_seconds()
    }
    began = [(thing.state_updated_at or now).timestamp()]
    episodes = {key: list(earlier.get(key, began)[:1]) for key in found}
    renewed = (_battery_percent(thing) or 0) >= NEW_BATTERY_PERCENT
    # If the thing has a low-battery flag, a high percentage does not prove that the battery is new.
    flagged = any(field in thing.state for field in LOW_BATTERY_FIELDS)
    low = FindingReason.LOW_BATTERY
    if low in earlier.keys() - found and (flagged or not renewed):
        episodes[low] = [*earlier[low], now.timestamp()][:2]
    return replace(thing, episodes=episodes), [f for key, f in found.items() if key not in earlier]


def of_device(route: Route, device_id: str, name: str, now: datetime) -> Iterator[Concern]:
    """The troubles of a hub or a node."""
    for trouble in routes.troubles(route, now):
        if route.left_out and trouble.reason == routes.THINGS_LEFT_OUT:
            words = _explain_left_out(route.left_out, "device" if node_of(route.id) else "hub")
        else:
            words = f"{reasons.explain(trouble.reason, name)} {trouble.detail}".strip()
        if route.id.startswith(OF_THE_HUB):
            words = f"{route.id.removeprefix(OF_THE_HUB)} is out of reach. {words}"
        severity = Severity.WARNING if trouble.reason == SKIPPED else Severity.FAULT
        yield Concern(severity, trouble.reason, device_id, name, words, trouble.since, True)


def of_connector(route: Route, home: Sequence[Thing], now: datetime) -> Iterator[Concern]:
    """A connector has no page of its own, so its trouble is listed under its first thing."""
    things = [thing for thing in home if thing.route == route.id and thing.enabled]
    if things and (trouble := routes.outage(route, now)):
        name = named(things)
        reason = "provider_down" if trouble == route.refusal else trouble.reason
        words = reasons.explain(trouble.reason, name)
        yield Concern(Severity.FAULT, reason, things[0].id, name, words, trouble.since)


def named(things: Sequence[Thing]) -> str:
    return things[0].name + (f" and {len(things) - 1} more" if things[1:] else "")


def _explain_left_out(left_out: LeftOut, lister: str) -> str:
    names = ", ".join(left_out.names) + (", …" if left_out.count > len(left_out.names) else "")
    return (
        f"The home leaves out {left_out.count:,} of the {lister}'s things: {names}. It holds "
        f"{MAX_THINGS:,} at most, each with an address of up to 255 characters. Remove things "
        f"that you do not use, then restart the {lister}."
    )


def _battery_percent(thing: Thing) -> float | None:
    percent = thing.state.get("sensor.battery")
    return None if isinstance(percent, bool | str | None) else percent
