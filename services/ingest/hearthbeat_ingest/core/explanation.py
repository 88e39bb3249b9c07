"""A status in one sentence, with times as the household reads them."""

from datetime import datetime, tzinfo
from typing import assert_never

from hearthbeat_ingest.core.status import StatusReason, StatusSubject, Verdict
from hearthbeat_model.wording import local_moment


def explain(verdict: Verdict, subject: StatusSubject, zone: tzinfo, now: float) -> str:
    today = datetime.fromtimestamp(now, zone)

    def when(time: float) -> str:
        return local_moment(datetime.fromtimestamp(time, zone), zone, today)

    if verdict.reason is StatusReason.NEVER_HEARD:
        if subject.evidence.session_start:
            return "It has connected, but has published nothing: check its topic prefix."
        return "It has never connected."

    last_seen = f"Last seen {when(subject.evidence.last_seen)}."
    match verdict.reason:
        case StatusReason.HEARD_RECENTLY:
            return f"Online. {last_seen}"
        case StatusReason.SESSION_OPEN:
            return f"Online: its connection was open at {when(verdict.since)}. {last_seen}"
        case StatusReason.DISCONNECTED:
            return f"Offline since {when(verdict.since)}: its connection ended. {last_seen}"
        case StatusReason.SILENT:
            silence = f"it was silent for {_duration(subject.grace)}"
            return f"Offline since {when(verdict.since)}: {silence}. {last_seen}"
        case StatusReason.PLATFORM_NOT_LISTENING:
            return f"No news, but it may be fine: the platform was not listening. {last_seen}"
        case StatusReason.RELAY_DOWN:
            return f"No news, but it may be fine: its relay was away. {last_seen}"
        case _:
            assert_never(verdict.reason)


def _duration(seconds: float) -> str:
    for size, unit in ((3600, "hours"), (60, "minutes")):
        if seconds > size and seconds % size == 0:
            return f"{seconds // size:.0f} {unit}"
    return f"{seconds:.0f} seconds"
