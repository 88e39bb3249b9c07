"""Durations, times of day and timestamps, as templates work them out and print them."""

import re
from datetime import UTC, datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from hearthbeat_model.jinja.conversions import NO_DEFAULT, forgiving
from hearthbeat_model.jinja.values import TemplateFault, is_number

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))
_TIME_OF_DAY = re.compile(r"(\d{1,2}):([0-5]\d)(?::([0-5]\d))?")
# The C library would pad a field to any width, and work `%s` out in the machine's zone.
_PLAIN_FORMAT = re.compile(r"(?:[^%]|%-?[aAbBdDeFGHIjklmMpPRSTuUVwWyYzZ%]){0,200}")


def duration(seconds: float, parts: int = 2) -> str:
    """Such as `2 hours 5 minutes`. What is smaller than the last part is dropped."""
    left, words = int(abs(seconds)), list[str]()
    for unit, size in [it for it in _UNITS if it[1] <= left][:parts]:
        count, left = divmod(left, size)
        words += [f"{count} {unit}{'s' * (count != 1)}"] if count else []
    return " ".join(words) or "0 seconds"


def minutes(time_of_day: str) -> float:
    if not (parts := _TIME_OF_DAY.fullmatch(str(time_of_day).strip())):
        raise TemplateFault("minutes needs a time of day, such as 07:30")
    return int(parts[1]) * 60 + int(parts[2]) + (int(parts[3]) / 60 if parts[3] else 0)


def clock(minutes: float) -> str:
    """The time of day so many minutes after midnight, on whichever day."""
    return "{:02}:{:02}".format(*divmod(round(minutes) % 1440, 60))


def as_timestamp(zone: str, /, moment: object, default: object = NO_DEFAULT) -> object:
    def converted(moment: Any) -> float:
        if not isinstance(moment, str):
            return float(moment)
        read = datetime.fromisoformat(moment.strip())
        return (read if read.tzinfo else read.replace(tzinfo=ZoneInfo(zone))).timestamp()

    return forgiving(converted)(moment, default)


def timestamp_custom(
    zone: str, /, timestamp: float, format: str = "%Y-%m-%d %H:%M:%S", local: bool = True
) -> str:
    if not _PLAIN_FORMAT.fullmatch(format):
        raise TemplateFault("timestamp_custom needs a format such as %H:%M")
    return _moment(timestamp, ZoneInfo(zone) if local else UTC).strftime(format)


def timestamp_local(zone: str, /, timestamp: float) -> str:
    return _moment(timestamp, ZoneInfo(zone)).isoformat(timespec="seconds")


def timestamp_utc(timestamp: float) -> str:
    return _moment(timestamp, UTC).isoformat(timespec="seconds")


def _moment(timestamp: float, zone: tzinfo) -> datetime:
    if not is_number(timestamp):
        raise TypeError
    return datetime.fromtimestamp(timestamp, zone)
