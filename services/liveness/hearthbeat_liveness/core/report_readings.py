"""Decides which values of a report, or of a hub's journal, are kept as readings."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from hearthbeat_liveness.core import evidence
from hearthbeat_liveness.core.clock import SKEW
from hearthbeat_liveness.core.evidence import FIRST_REPEAT, LONGEST_STALL, KeepReadings, Report
from hearthbeat_liveness.core.series import SAME_MOMENT
from hearthbeat_liveness.core.spans import moment_of
from hearthbeat_liveness.core.thing import Thing
from hearthbeat_model.fields import MAX_FIELDS
from hearthbeat_model.past_readings import PRESS
from hearthbeat_model.state import Value

Values = Mapping[str, Value | None]
_SAME_MOMENT = timedelta(microseconds=SAME_MOMENT)


class NotedReadings(NamedTuple):
    """Values of one thing at one time, in microseconds since 1970, that are yet to be stored."""

    thing_id: str
    at: int
    values: Values
    may_be_repeat: bool = False


def of_report(before: Thing, after: Thing, report: Report, place: int) -> NotedReadings | None:
    """The report's readings, dated by its age. `place` orders reports that came together."""
    made, last, age = report.made, before.state_updated_at, report.age
    values: Values = report.state
    if report.unknown:
        values = dict.fromkeys(filter(before.state.__contains__, report.unknown)) | {**values}
    # A hub that repeats itself, or is asked for all it knows, dates every field by the last report.
    repeats = age and last and -LONGEST_STALL < made - last < min(age, _SAME_MOMENT)
    if repeats or report.keep is KeepReadings.CHANGES:
        values = {name: value for name, value in values.items() if before.state.get(name) != value}
    # The usual report has just gone into the state, and so has been checked.
    if not values.items() <= after.state.items():
        values = _fit_to_keep(after, values)
    return (
        NotedReadings(before.id, moment_of(made) + place, values, age >= FIRST_REPEAT)
        if values
        else None
    )


def of_journal(
    thing: Thing, dated: Iterable[tuple[int, Values]], hub_since: datetime | None, now: datetime
) -> Iterator[NotedReadings]:
    """Readings that the hub has dated.

    Those from before the hub joined this home, or from before the thing was deleted, are left out.
    """
    began = max(filter(None, (hub_since, thing.watched_since)), default=None)
    earliest, latest = moment_of(began - SKEW) if began else 0, moment_of(now + SKEW)
    for at_ms, values in dated:
        if earliest <= at_ms * 1000 <= latest and (kept := _fit_to_keep(thing, values)):
            yield NotedReadings(thing.id, at_ms * 1000, kept)


def _fit_to_keep(thing: Thing, values: Values) -> Values:
    has_room = len(thing.field_times) < MAX_FIELDS
    return {
        name: value[: evidence.MAX_TEXT] if isinstance(value, str) else value
        for name, value in values.items()
        if (value is None or evidence.is_believable(name, value))
        and (
            has_room or name in thing.field_times or name in evidence.ALWAYS_STORED or name == PRESS
        )
    }
