"""What readings take on disk and how fast they are read: `python -m bench.readings`.

The liveness service's code runs in this process, on a pretend clock and real databases.
"""

import json
import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import uvloop
from sqlalchemy import text

from hearthbeat.ingest.v1.ingest_pb2 import ListGapsResponse
from hearthbeat.liveness.v1.liveness_pb2 import GetReadingsRequest
from hearthbeat_chassis import schema
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.ids import new_id
from hearthbeat_chassis.times import to_timestamp
from hearthbeat_hub.core.clocks.clock import Trust
from hearthbeat_hub.journal.entries import Opening, Row, Snapshot
from hearthbeat_hub.journal.reader import Reader
from hearthbeat_hub.journal.writer import Writer
from hearthbeat_liveness import hub_route
from hearthbeat_liveness.core.report_readings import NotedReadings
from hearthbeat_liveness.core.series import SECOND, IncomingReading
from hearthbeat_liveness.core.spans import moment_of
from hearthbeat_liveness.readings import chunks, packer, queries
from hearthbeat_liveness.store import things
from hearthbeat_liveness.store.home import Store
from hearthbeat_liveness.store.new_readings import PACK_AFTER
from hearthbeat_model.thing_messages import Inventory, ThingInfo
from hearthbeat_streams.hub_batch import FromHub
from tests.support import servers

POWER = "sensor.power"
THINGS = 20
TABLES = ("reading_log", "new_readings", "reading_chunks")
DAY = 86_400
NOW = datetime(2027, 1, 1, tzinfo=UTC)
RETENTION = timedelta(days=90)
# How often each thing reports, in seconds, and how many times.
PACES = ((1, 2500), (600, 2000), (3600, 336))
# A busy home's plugs, which each report once a second, beside 100 things that do so in 10 minutes.
JOURNAL_PLUGS = 5

chance = random.Random(1)


class _Peers:
    """Stands in for the broker and for ingest."""

    async def send(self, *_: object) -> None:
        pass

    async def ListGaps(self, _: object) -> ListGapsResponse:
        return ListGapsResponse()


def _watts() -> float:
    return round(chance.uniform(0, 2000), 1)


@contextmanager
def _timed(what: str, each: int = 1, unit: str = "ms") -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    scale = {"ms": 1e3, "µs": 1e6}[unit] / each
    wall, cpu = (time.perf_counter() - wall) * scale, (time.process_time() - cpu) * scale
    print(f"  {what}: {cpu:.0f} {unit} of CPU, {wall:.0f} {unit} in all")


async def _bytes(database: Database) -> int:
    """With indexes and free space. PostgreSQL is vacuumed as it would vacuum itself."""
    query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    if not database.is_sqlite:
        query = "SELECT " + " + ".join(f"pg_total_relation_size('{name}')" for name in TABLES)
    async with database.read() as connection:
        if not database.is_sqlite:
            await connection.execute(text(f"VACUUM {', '.join(TABLES)}"))
        return int(await connection.scalar(text(query)))


async def _platform(url: str) -> None:
    database, peers = Database(url), _Peers()
    stand_in: Any = peers
    await schema.migrate(database, "liveness")
    store = Store(database, stand_in, lambda: NOW)
    infos = [ThingInfo(address=str(n), name=str(n), capabilities=["sensor"]) for n in range(THINGS)]
    inventory = Inventory(id="i", part=0, parts=1, things=infos)

    async def new_home() -> list[Any]:
        async with store.home(id := new_id("prop")) as home:
            await home.update(hub_id=id)
        await hub_route.receive(store, [FromHub(id, NOW, inventory)])
        async with store.read() as connection:
            return await things.of_home(connection, id)

    for pause, count in PACES:
        listed, before = await new_home(), await _bytes(database)
        first = moment_of(NOW) - count * pause * SECOND
        noted = [
            NotedReadings(
                it.id, first + n * pause * SECOND + chance.randrange(50_000), {POWER: _watts()}
            )
            for n in range(count)
            for it in listed
        ]
        with _timed(f"Keeping a reading, one in {pause} s", len(noted), "µs"):
            for start in range(0, len(noted), PACK_AFTER):
                async with store.home(listed[0].home_id) as home:
                    home.noted += noted[start : start + PACK_AFTER]
                await packer.catch_up(store, home.id)
                if start % (3 * PACK_AFTER) == 0:
                    await _bytes(database)
        print(f"  Its bytes on disk: {(await _bytes(database) - before) / len(noted):.1f}")

    plug, first = (await new_home())[0], moment_of(NOW) - 30 * DAY * SECOND
    day = [(n * SECOND + chance.randrange(50_000), _watts()) for n in range(DAY)]
    for start in range(first, moment_of(NOW), DAY * SECOND):
        async with store.write() as connection:
            await chunks.add(
                connection, plug.id, POWER, [IncomingReading(start + at, w) for at, w in day]
            )
    await chunks.prune(database, NOW, RETENTION)
    for days, points in ((30, 1), (30, 500), (7, 500), (1, 500)):
        since = to_timestamp(NOW - timedelta(days=days))
        request = GetReadingsRequest(field=POWER, since=since, points=points)
        with _timed(f"{days} days of a reading each second, in {points} points"):
            found = await queries.answer(store, stand_in, plug, request, RETENTION)
        assert sum(item["count"] for item in json.loads(found)["items"]) == days * DAY
    await database.close()


def _journal(folder: Path) -> None:
    writer, hours = Writer(folder), 7 * 24
    pages: list[dict[str, list[Row]]] = []
    for page in range(120):
        pages.append({f"0x{100 + (5 * page + n) % 100:016x}": [] for n in range(5)})
        for n, rows in enumerate(pages[-1].values()):
            rows.append((n, page * 30_000, 0, {"sensor.occupancy": bool(page % 40 < 20)}))
        for n in range(JOURNAL_PLUGS):
            at = (page * 30_000 + s * 1000 + chance.randrange(999) for s in range(30))
            pages[-1][f"0x{n:016x}"] = [(5 + ms % 150, ms, 0, {POWER: _watts()}) for ms in at]
    for hour in range(hours):
        writer.open(Opening(hour * 3_600_000, hour * 3_600_000, Trust.CONFIRMED, False), Snapshot())
        for page, its in enumerate(pages):
            writer.append((page + 1) * 30_000, its)
    count = hours * sum(len(rows) for its in pages for rows in its.values())
    size = sum(path.stat().st_size for path in folder.iterdir())
    print(
        f"  A week's {count:,} reports take {size / 2**20:.0f} MiB, {size / count:.1f} bytes each"
    )
    with _timed("The week of ten things"):
        found = list(Reader(folder).entries(0, 7 * DAY, [f"0x{n:016x}" for n in range(100, 110)]))
    assert len(found) == 10 * 6 * hours
    with _timed("The whole state at one moment"):
        Reader(folder).snapshot_at(3 * DAY - 1)


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="hearthbeat-bench-") as folder:
        print("The hub's journal")
        _journal(Path(folder, "journal"))
        print("SQLite")
        uvloop.run(_platform(f"sqlite:///{folder}/liveness.db"))
        print("PostgreSQL, whose own CPU is not counted")
        with servers.postgres() as url:
            uvloop.run(_platform(f"{url}/postgres"))


if __name__ == "__main__":
    main()
