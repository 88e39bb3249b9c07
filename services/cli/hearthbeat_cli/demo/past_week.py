"""A made-up week for the demo home, so that it has graphs to show and a past to rehearse.

The week is written into the hub's journal. The hub then tells it to the platform, as it would after
an outage.
"""

import asyncio
import math
import random
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path

from hearthbeat_hub.core.clocks.clock import Trust
from hearthbeat_hub.journal.entries import Opening, Row, RowKind, Snapshot
from hearthbeat_hub.journal.writer import Writer
from hearthbeat_model.state import State

# A day more than the week that graphs and rehearsals show, so that they have no hole at the start.
DAYS = 8
_MS, _HOUR = timedelta(milliseconds=1), timedelta(hours=1)

# When, the device's name, and its report or the name of a press.
Happening = tuple[datetime, str, State | str]


def write_journal(journal: Path, addresses: Mapping[str, str], now: datetime) -> None:
    """Write the week into a hub's journal. `now` is in the home's time zone."""
    first = now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=DAYS)
    days = (_day(first + timedelta(days=number)) for number in range(DAYS + 1))
    happened = sorted((it for day in days for it in day if it[0] < now), key=lambda it: it[0])

    def ms_of(at: datetime) -> int:
        return round((at.timestamp() - first.timestamp()) * 1000)

    journal.parent.mkdir(0o700, exist_ok=True)
    writer = Writer(journal)
    writer.open(Opening(0, round(first.timestamp() * 1000), Trust.CONFIRMED, True), Snapshot())
    for hour, page in groupby(happened, lambda it: ms_of(it[0]) * _MS // _HOUR):
        rows: defaultdict[str, list[Row]] = defaultdict(list)
        for place, (at, name, what) in enumerate(page):
            kind = RowKind.PRESSED if isinstance(what, str) else RowKind.REPORTED
            rows[addresses[name]].append((place, ms_of(at), kind.value, what))
        writer.append(min((hour + 1) * _HOUR // _MS, ms_of(now)), rows)
    writer.append(ms_of(now), {})


async def backdate_hub(liveness_database: Path, home_id: str) -> None:
    """Make the hub seem to have joined long ago, by editing the liveness database.

    The platform takes no reading from before a hub joined its home, and no API can change that.
    """

    def try_once() -> int:
        with closing(sqlite3.connect(liveness_database, timeout=30)) as database, database:
            change = "UPDATE homes SET hub_since = 1 WHERE property_id = ? AND hub_since > 0"
            return database.execute(change, [home_id]).rowcount

    while not await asyncio.to_thread(try_once):
        await asyncio.sleep(0.05)  # Liveness has yet to hear of the hub.


def _day(midnight: datetime) -> Iterator[Happening]:
    chance = random.Random(midnight.toordinal())

    def at(hour: float, give_or_take: float = 0) -> datetime:
        return midnight + (hour + chance.uniform(-give_or_take, give_or_take)) * _HOUR

    aired, warmth = chance.uniform(9, 11), chance.uniform(-0.6, 0.6)
    yield at(aired), "window", {"sensor.open": True}
    yield at(aired + 0.4), "window", {"sensor.open": False}
    for hour in (half / 2 for half in range(48)):
        draught = 2.5 * math.exp(aired - hour) if hour > aired else 0
        degrees = 19 + (1.8 + warmth) * math.sin((hour - 10) * math.pi / 12) - draught
        yield at(hour), "thermostat", {"sensor.temperature": round(degrees, 1)}
    for hour in (3, 7, 8, 13, 18, 20, 22.5):
        if chance.random() < (0.3 if hour == 3 else 0.9):
            came = at(hour, 0.4)
            yield came, "motion", {"sensor.occupancy": True}
            yield came + timedelta(seconds=90), "motion", {"sensor.occupancy": False}
    for hour, on in ((19, True), (22, False)):
        yield at(hour, 0.7), "plug", {"switch.on": on, "sensor.power": 9.5 * on}
        pressed = at(hour, 0.3)
        yield pressed, "remote", "single"
        yield pressed + 300 * _MS, "hall/lamp", {"light.on": on}
