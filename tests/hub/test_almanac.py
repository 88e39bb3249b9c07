"""Daily times, sunrises and sunsets."""

from datetime import date, datetime, time, timedelta
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
import yaml

from hearthbeat_hub.core.clocks import almanac

CASES = yaml.safe_load((Path(__file__).parent / "calendar.yaml").read_text())
TROMSO = (69.6492, 18.9553)


def local_day(zone, day):
    start = datetime.combine(date.fromisoformat(day), time(), ZoneInfo(zone))
    return start.timestamp(), (start + timedelta(days=1)).timestamp()


def instants(find, start, end):
    found, after = [], start - 1
    while (after := find(after).at) < end:
        found.append(after)
    return found


@pytest.mark.parametrize("event", ["sunrise", "sunset"])
@pytest.mark.parametrize("case", CASES["sun"], ids=lambda c: f"{c['place']}-{c['date']}")
def test_sun_events_agree_with_an_ephemeris(case, event):
    place = case["latitude"], case["longitude"]
    found = instants(
        lambda after: almanac.next_sun(*place, 0, after, rising=event == "sunrise"),
        *local_day(case["zone"], case["date"]),
    )
    expected = []
    if case[event]:
        moment = datetime.fromisoformat(f"{case['date']}T{case[event]}")
        expected = [moment.replace(tzinfo=ZoneInfo(case["zone"])).timestamp()]
    assert found == pytest.approx(expected, abs=90, rel=0)


@pytest.mark.parametrize("case", CASES["daily"], ids=lambda c: c["zone"])
def test_a_skipped_or_repeated_time_fires_once(case):
    at = time.fromisoformat(case["at"])
    found = instants(
        lambda after: almanac.next_daily(case["zone"], at, after),
        *local_day(case["zone"], case["date"]),
    )
    assert found == [datetime.fromisoformat(text).timestamp() for text in case["fires"]]


@pytest.mark.parametrize("place", [TROMSO, (64.1466, -21.9426), (-77.85, 166.67), (1.87, -179.9)])
def test_sunrise_and_sunset_alternate_all_year_and_agree_with_the_condition(place):
    start, end = local_day("UTC", "2027-01-01")[0], local_day("UTC", "2027-12-31")[1]
    events = sorted(
        (instant, rising)
        for rising in (True, False)
        for instant in instants(
            lambda after, rising=rising: almanac.next_sun(*place, 0, after, rising=rising),
            start,
            end,
        )
    )
    assert len(events) > 200
    assert all(a[1] != b[1] for a, b in pairwise(events))
    assert all(almanac.sun_is_up(*place, instant) == rising for instant, rising in events)
