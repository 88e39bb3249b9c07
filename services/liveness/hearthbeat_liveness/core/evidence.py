"""How reports change a thing's evidence: its state, and when it was last heard or missed.

Newer evidence beats older, whichever arrives first.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from enum import Enum, auto
from operator import attrgetter
from types import MappingProxyType
from typing import NamedTuple

from hearthbeat_liveness.core.text import one_line
from hearthbeat_liveness.core.thing import Thing
from hearthbeat_model.fields import MAX_FIELDS, SETTABLE, under_present_names
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.readings import ALARMS, LOW_BATTERY_FIELDS, is_possible
from hearthbeat_model.state import Value

# The most by which a stalled connection can make a report seem newer than it is. After this long
# the connection is dropped.
LONGEST_STALL = timedelta(seconds=100)
# Reports that seem to have been made this close together are taken in the order of arrival.
USUAL_DELAY = timedelta(seconds=1)
# A report of this age may be a hub's repeat of one that was not acknowledged.
FIRST_REPEAT = timedelta(seconds=2)
# A day, less slack for the last report having been dated on arrival.
SURELY_SILENT = timedelta(hours=23)
# A repeated value causes a screen update if it follows a pause of the first length. A thing that
# never pauses causes one update in each period of the second length.
REPEAT_AFTER_PAUSE = timedelta(seconds=2)
REPEAT_EVERY = timedelta(seconds=10)
# These limits keep any one thing small enough for a screen update.
MAX_TEXT = 255
MAX_IGNORED = 8
MAX_SHORT_TEXT = 40
# Past this a number loses digits in JSON, and soon fits no float.
MAX_NUMBER = 2**53

ALWAYS_STORED = frozenset(
    {*ALARMS, *SETTABLE, "lock.jammed", "sensor.battery", *LOW_BATTERY_FIELDS}
)
_SHORT = ALWAYS_STORED - {VALUE}
_shown = attrgetter("state", "ignored", "left_out", "overdue")
# No hub calls a thing overdue after less silence than this. If the thing has reported more
# recently, the hub's message was delayed.
SURELY_OVERDUE = timedelta(minutes=20)


class KeepReadings(Enum):
    """Which of a report's values are added to the thing's readings."""

    ALL = auto()
    CHANGES = auto()
    """Only changed values: they come from an answer, and a report may hold the same ones."""
    NONE = auto()
    """None: the hub sends its readings separately, with their own dates."""


class Report(NamedTuple):
    """What a route has said of one thing's state, with the times that are needed to order it."""

    address: str
    state: Mapping[str, Value]
    arrived: datetime
    age: timedelta = timedelta()
    unknown: Sequence[str] = ()
    ignored: Mapping[str, Value] = MappingProxyType({})
    asked_at: datetime | None = None
    """For an answer, when the question was asked. The answer cannot be older than that."""
    resynced_at: datetime | None = None
    """When the hub last began a resync, in which it sends all that it knows."""
    keep: KeepReadings = KeepReadings.ALL

    @property
    def made(self) -> datetime:
        return self.arrived - self.age


def is_believable(name: str, value: Value) -> bool:
    return isinstance(value, str) or (abs(value) <= MAX_NUMBER and is_possible(name, value))


def reported(thing: Thing, report: Report) -> Thing:
    """Apply a report. Even a report with no value to store shows that the thing was alive."""
    made = report.made
    latest = max(made, thing.state_updated_at or made)
    values = vars(thing) | _merged(thing, report)
    values["state_updated_at"], values["restored"] = latest, False
    # A hub that is asked for all it knows repeats the last report, dated a little differently.
    if thing.overdue and latest - (thing.state_updated_at or latest) > SURELY_OVERDUE / 2:
        values["overdue"] = False
    thing = Thing.of(values)
    if thing.unreachable_since and thing.unreachable_since <= latest:
        thing = replace(thing, unreachable_since=None, recheck_at=None)
    if thing.silent_since and thing.silent_since <= latest:
        thing = replace(thing, silent_since=None)
    return thing


def _merged(thing: Thing, report: Report) -> dict[str, object]:
    """Merge the report's values, field by field.

    A later arrival wins unless its age shows that it is older. See `is_disputed`.
    """
    state, times = dict(under_present_names(thing.state)), dict(thing.field_times)
    ignored, left_out = dict(thing.ignored), thing.left_out
    moment, resynced_at = report.made, report.resynced_at
    made, arrived = moment.timestamp(), report.arrived.timestamp()
    earliest = (report.asked_at or moment - USUAL_DELAY).timestamp()
    resynced = resynced_at.timestamp() if resynced_at else 0

    def takes_over(name: str) -> bool:
        known_earliest, known_arrived = times.get(name, (earliest, arrived))
        if known_arrived < resynced and known_earliest - LONGEST_STALL.seconds <= made:
            known_earliest = min(earliest, known_earliest)
        newer = arrived >= known_arrived and made >= known_earliest
        known = name in state or name in times or name in ALWAYS_STORED
        if newer and (known or max(len(state), len(times)) < MAX_FIELDS):
            times[name] = [max(earliest, known_earliest), arrived]
        return newer

    impossible = dict(report.ignored) if report.ignored else {}
    for name in report.unknown:
        if name in state and takes_over(name):
            del state[name]
    for name, value in report.state.items():
        if not is_believable(name, value):
            impossible[name] = value
        elif takes_over(name):
            ignored.pop(name, None)
            if name in times:
                longest = MAX_SHORT_TEXT if name in _SHORT else MAX_TEXT
                state[name] = value[:longest] if isinstance(value, str) else value
            else:
                left_out = left_out or one_line(name)
    for name, value in impossible.items():
        if takes_over(name) and (name in ignored or len(ignored) < MAX_IGNORED):
            ignored[name] = one_line(str(value), MAX_SHORT_TEXT)
            if not is_believable(name, state.get(name, "")):
                del state[name]
    if state.get("lock.jammed") is True:
        state.pop("lock.locked", None)
    return {"state": state, "field_times": times, "ignored": ignored, "left_out": left_out}


def is_disputed(thing: Thing, report: Report) -> bool:
    """Whether the times cannot show which is newer: the report, or a different stored value.

    A stall makes a report seem newer than it is, and a repeat arrives after newer reports. Only the
    hub knows the order, so a resync settles the dispute. Call this before `reported`.
    """
    arrived = report.arrived.timestamp()
    made = arrived - report.age.total_seconds()
    # `earliest` is one usual delay before the stored value seems to have been made. This margin
    # reaches to one delay after it.
    margin = 2 * USUAL_DELAY.seconds if report.age >= FIRST_REPEAT else 0
    for name in (*report.state, *report.unknown):
        if thing.state.get(name) == report.state.get(name) or name not in thing.field_times:
            continue
        earliest, known_arrived = thing.field_times[name]
        # The report was held back, and the stored value may be a repeat of an older one.
        if arrived < known_arrived and earliest <= min(made, known_arrived - FIRST_REPEAT.seconds):
            return True
        is_close = known_arrived < arrived and -margin < earliest - made <= LONGEST_STALL.seconds
        if is_close and not (report.resynced_at and known_arrived < report.resynced_at.timestamp()):
            return True
    return False


def is_worth_showing(before: Thing, after: Thing) -> bool:
    """Whether the change that reports have made deserves a screen update."""
    if _shown(before) != _shown(after):
        return True
    last, latest = before.state_updated_at, after.state_updated_at
    if last is None or latest is None:
        return last != latest
    period = REPEAT_EVERY.total_seconds()
    new_period = latest.timestamp() // period != last.timestamp() // period
    return new_period or latest - last >= REPEAT_AFTER_PAUSE


def found_silent(thing: Thing, at: datetime) -> Thing:
    """Apply a hub's claim that a sleepy thing has been silent for a day."""
    since = at - SURELY_SILENT
    heard = thing.state_updated_at is not None and thing.state_updated_at >= since
    if heard or thing.silent_since or not thing.traits.sleepy:
        return thing
    return replace(thing, silent_since=since)


def found_overdue(thing: Thing, at: datetime) -> Thing:
    """Apply a hub's claim that a sleepy thing has been silent for far longer than usual."""
    last = thing.state_updated_at
    stands = thing.traits.sleepy and last is not None and last < at - SURELY_OVERDUE
    return replace(thing, overdue=True) if stands else thing


def switched(thing: Thing, enabled: bool, now: datetime) -> Thing:
    """The thing after the household has enabled or disabled it."""
    if enabled == thing.enabled:
        return thing
    if enabled:
        return replace(thing, enabled=True, unreachable_since=None, watched_since=now)
    return replace(thing, enabled=False, recheck_at=None)
