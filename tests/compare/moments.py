"""The times of day that matter to an automation, and whether a condition holds at one.

This only steers stories. Home Assistant's traces say what was really reached.
"""

import re
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from astral import Observer, SunDirection, sun

from tests.compare.source import listed

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_CLOCK = re.compile(r"\b([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?\b")


class Moments:
    """Instants are timestamps. `state_of` gives an entity's present state in the story."""

    def __init__(self, place, state_of):
        self._zone, self._state_of = ZoneInfo(place["time_zone"]), state_of
        self._observer = Observer(place["latitude"], place["longitude"])

    def local(self, instant):
        return datetime.fromtimestamp(instant, self._zone)

    def clock(self, written, day):
        """`day` is any instant in it."""
        offset = 0
        if isinstance(written, dict):
            written, offset = written.get("entity_id"), written.get("offset", 0)
        if found := _CLOCK.search(str(self._state_of(written) or written)):
            at = time(*(int(it or 0) for it in found.groups()))
            return datetime.combine(self.local(day).date(), at, self._zone).timestamp() + offset
        return None

    def sun(self, event, offset, day):
        try:
            at = getattr(sun, event)(self._observer, self.local(day).date(), self._zone)
        except (ValueError, AttributeError):
            return None
        return at.timestamp() + (offset or 0)

    def _sun_at(self, elevation, way, day):
        """A little late, since Home Assistant moves its sun only every few minutes."""
        try:
            at = sun.time_at_elevation(self._observer, elevation, self.local(day), way, self._zone)
        except (ValueError, TypeError):
            return None
        return at.timestamp() + 300

    def of(self, entry, day):
        """When on that day a trigger fires, or a condition turns."""
        kind = entry.get("platform") or entry.get("condition")
        found = []
        if kind == "time":
            written = (it for key in ("at", "after", "before") for it in listed(entry.get(key)))
            found = [self.clock(it, day) for it in written]
        elif kind == "sun":
            found = [
                self.sun(entry[k], entry.get(f"{k}_offset"), day) for k in _SIDES if k in entry
            ]
            found += [self.sun(it, entry.get("offset"), day) for it in listed(entry.get("event"))]
        elif kind == "time_pattern":
            found = [self._in_pattern(entry, day)]
        elif kind == "numeric_state" and entry["entity_id"] == ["sun.sun"]:
            bounds = (entry[key] for key in ("above", "below") if key in entry)
            found = [self._sun_at(it, way, day) for it in bounds for way in SunDirection]
        elif "sun.sun" in str(entry) and kind not in ("and", "or", "not"):
            found = [self.sun(it, 0, day) for it in ("sunrise", "sunset")]
        elif kind == "template" and re.search(
            r"now\(|sensor\.time", text := entry["value_template"]
        ):
            hours = re.findall(r"hour\s*[<>=!]+\s*(\d+)", text)
            clocks = [it[0] for it in _CLOCK.finditer(text)] + [f"{it}:00" for it in hours]
            found = [self.clock(it, day) for it in clocks]
        return [it for it in found if it is not None]

    def _in_pattern(self, entry, after):
        def fits(value, key, usual):
            wanted = str(entry.get(key, usual))
            if wanted.startswith("/"):
                return value % max(1, int(wanted[1:])) == 0
            return wanted == "*" or int(wanted) == value

        at = self.local(after).replace(second=0, microsecond=0)
        for _ in range(24 * 60):
            at += timedelta(minutes=1)
            minutes = "0" if "hours" in entry else "*"
            if fits(at.hour, "hours", "*") and fits(at.minute, "minutes", minutes):
                return at.timestamp()
        return None

    def holds(self, entry, instant):
        """None if it is not about the time."""
        kind, days = entry.get("platform") or entry.get("condition"), listed(entry.get("weekday"))
        if days and _DAYS[self.local(instant).weekday()] not in days:
            return False
        if kind == "state" and entry["entity_id"] == ["sun.sun"]:
            up = sun.elevation(self._observer, self.local(instant)) > 0
            return up == ("above_horizon" in listed(entry.get("state")))
        if kind not in ("time", "sun"):
            return None
        after, before = (next(iter(self.of(_only(entry, it), instant)), None) for it in _SIDES)
        if after and before and after > before:
            return instant >= after or instant < before
        return (not after or instant >= after) and (not before or instant < before)


_SIDES = ("after", "before")


def _only(entry, side):
    return {k: v for k, v in entry.items() if k.startswith(side) or k == "condition"}


def period(entry):
    """Roughly how often a trigger fires by itself, in seconds."""
    if entry.get("platform") != "time_pattern":
        return None
    for key, unit in (("seconds", 1), ("minutes", 60), ("hours", 3600)):
        if (written := str(entry.get(key, 0))) == "*" or written.startswith("/"):
            return unit * max(1, int(written[1:] or 1))
    return 86400 if "hours" in entry else 3600 if "minutes" in entry else 60
