"""Readings on their way to being packed.

A transaction appends one row to `reading_log`, however many homes it holds, since a row for each
would dirty a page for each. The log is sorted into `new_readings`, by home, once that is worth it.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis import database, times
from hearthbeat_chassis.prepared import Prepared
from hearthbeat_liveness.core.report_readings import NotedReadings
from hearthbeat_liveness.core.spans import moment_of
from hearthbeat_liveness.tables import new_readings, reading_log

# These limits count reports. The log is sorted once it has enough for each of its homes, or is
# long.
SORT_AFTER, WORTH_A_ROW, LONGEST_LOG = 1000, 25, 20_000
# Packing costs for each field that it touches, so it waits until a home has many.
PACK_AFTER = 2000

_LOG = Prepared(reading_log.insert().inline())
_TAKE_LOG = Prepared(reading_log.delete().returning(reading_log.c.id, reading_log.c.noted))
_ADD = Prepared(new_readings.insert())
_OF_HOME = new_readings.c.home_id == bindparam("home")
_TAKE = Prepared(
    new_readings.delete().where(_OF_HOME).returning(new_readings.c.number, new_readings.c.noted)
)
_ANY = Prepared(
    select(
        select(reading_log.c.id).exists() | select(new_readings.c.number).where(_OF_HOME).exists()
    )
)


class NewReadings:
    """The log, with counts of what this replica has added to it.

    A restart loses the counts, and those readings are then packed when they are old enough.
    """

    def __init__(self) -> None:
        self.due: set[str] = set()
        """The homes that should be packed."""
        self._logged = 0
        self._logged_homes: set[str] = set()
        self._sorted: Counter[str] = Counter()
        self._number = 0

    @property
    def log_is_due(self) -> bool:
        enough = max(SORT_AFTER, WORTH_A_ROW * len(self._logged_homes))
        return self._logged >= min(enough, LONGEST_LOG)

    async def add(
        self, connection: AsyncConnection, by_home: Mapping[str, Sequence[NotedReadings]]
    ) -> None:
        self._logged += sum(map(len, by_home.values()))
        self._logged_homes.update(by_home)
        await _LOG.rows(connection, noted=_packed(by_home))

    async def sort(self, connection: AsyncConnection) -> None:
        """Sort the log into rows by home.

        This locks no home, so a transaction that holds some homes may call it.
        """
        self._logged, self._logged_homes = 0, set()
        await database.lock(connection, reading_log.name)
        by_home: defaultdict[str, list[object]] = defaultdict(list)
        for row in sorted(await _TAKE_LOG.rows(connection)):
            for home, noted in _unpacked(row.noted).items():
                by_home[home] += noted
        self._number = number = max(self._number + 1, moment_of(times.now()))
        rows = []
        for home, noted in by_home.items():
            rows.append({"home_id": home, "number": number, "noted": _packed(noted)})
            self._sorted[home] += len(noted)
            if self._sorted[home] >= PACK_AFTER:
                self.due.add(home)
        await _ADD.run_many(connection, rows)

    async def take(self, connection: AsyncConnection, home: str) -> list[NotedReadings]:
        """Remove and return all of the home's sorted readings."""
        self.forget(home)
        rows = sorted(await _TAKE.rows(connection, home=home))
        return [noted for row in rows for noted in _unpacked(row.noted)]

    def forget(self, home: str) -> None:
        self.due.discard(home)
        self._sorted.pop(home, None)


async def may_have(connection: AsyncConnection, home: str) -> bool:
    [[found]] = await _ANY.rows(connection, home=home)
    return bool(found)


def _packed(value: object) -> bytes:
    # A small compression window, since setting up the usual one costs more than compressing a few
    # reports.
    deflater = zlib.compressobj(1, wbits=-12, memLevel=4)
    return deflater.compress(to_json(value)) + deflater.flush()


def _unpacked(data: bytes) -> Any:
    return from_json(zlib.decompress(data, -12))
