"""Which of a hub's messages cannot wait, and which can be merged when a hub sends too many."""

import re
from datetime import timedelta

from hearthbeat_liveness.core.evidence import FIRST_REPEAT, is_believable
from hearthbeat_model.readings import ALARMS, alarms_in, battery_is_low
from hearthbeat_model.thing_messages import (
    CommandAnswer,
    CommandAnswers,
    PairAnswer,
    ReadAnswer,
    Report,
    States,
    ThingsUp,
)

# The cost of a merge grows with its size, so a merged message holds at most this many reports.
MAX_MERGED_REPORTS = 40
_ALARM_NAMES = "|".join(map(re.escape, (*ALARMS, "lock.jammed")))
_RAISED_ALARM = re.compile(rf'"(?:{_ALARM_NAMES})"\s*:\s*true'.encode())


def is_urgent(message: ThingsUp) -> bool:
    if isinstance(message, States):
        return any(_raises_alarm(report) for report in message.reports)
    return isinstance(message, ReadAnswer | CommandAnswer | CommandAnswers | PairAnswer)


def looks_like_alarm(payload: bytes) -> bool:
    return b"true" in payload and _RAISED_ALARM.search(payload) is not None


def merged(older: ThingsUp, newer: ThingsUp, between: timedelta) -> States | None:
    """Merge two messages into one that is dated as the newer, or return None if that is unsafe.

    Only a number may be replaced by a later number. So a door that opened, a button's action, a low
    battery and an impossible reading are never lost.
    """
    if not (isinstance(older, States) and isinstance(newer, States)):
        return None
    if older.suspects or older.silent or older.overdue or older.searching_ms is not None:
        return None
    if len(newer.reports) > MAX_MERGED_REPORTS:
        return None
    if between < timedelta() or not all(map(_is_plain, (*older.reports, *newer.reports))):
        return None
    kept, later = [], {report.address: report for report in newer.reports}
    if len(later) < len(newer.reports):
        return None
    for report in older.reports:
        age_ms, state = report.age_ms + round(between / timedelta(milliseconds=1)), report.state
        if latest := later.get(report.address):
            may_be_repeat = latest.age_ms >= FIRST_REPEAT.seconds * 1000
            if latest.age_ms > age_ms or may_be_repeat or _has_edge(report, latest):
                return None
            state = {name: value for name, value in state.items() if name not in latest.state}
        if state or not latest:
            kept.append(report.model_copy(update={"age_ms": age_ms, "state": state}))
    if len(kept) + len(later) > MAX_MERGED_REPORTS:
        return None
    return newer.model_copy(update={"reports": (*kept, *newer.reports)})


def _raises_alarm(report: Report) -> bool:
    # Most reports hold only numbers, and are ruled out by the first test.
    return True in report.state.values() and bool(
        alarms_in(report.state) or report.state.get("lock.jammed") is True
    )


def _is_plain(report: Report) -> bool:
    """Whether the report holds only ordinary values, which a merge may replace."""
    if report.unknown or report.ignored or battery_is_low(report.state) or _raises_alarm(report):
        return False
    if report.at is not None or report.readings:
        return False  # The hub takes an acknowledgement to mean that its readings are kept.
    return all(is_believable(name, value) for name, value in report.state.items())


def _has_edge(older: Report, newer: Report) -> bool:
    """Whether a boolean or a text differs between the reports."""
    pairs = ((value, newer.state.get(name, value)) for name, value in older.state.items())
    return any(
        (old != new or type(old) is not type(new))
        and (isinstance(old, bool | str) or isinstance(new, bool | str))
        for old, new in pairs
    )
