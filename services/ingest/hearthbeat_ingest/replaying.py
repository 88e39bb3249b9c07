"""The messages that any service has set aside: counting them on their devices, and replaying."""

from functools import partial

from sqlalchemy import select

from hearthbeat.ingest.v1.ingest_pb2 import MessageSetAside
from hearthbeat_chassis import set_aside
from hearthbeat_chassis.bus import Bus
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import NOT_FOUND
from hearthbeat_chassis.set_aside import Kept, Original, Replay
from hearthbeat_chassis.times import from_timestamp
from hearthbeat_ingest import mishaps, streams
from hearthbeat_ingest.feed import Delivery
from hearthbeat_ingest.mishaps import Mishap
from hearthbeat_ingest.store import batches
from hearthbeat_ingest.store.recording import News, record, update_each
from hearthbeat_ingest.tables import devices

# More than storing a time with a copy can round it by.
SAME_MOMENT = 1e-5
_LONGEST_ID = 18


async def count(database: Database, event: MessageSetAside) -> None:
    at = from_timestamp(event.at).timestamp()
    async with database.write() as connection:
        await record(connection, News(mishaps={event.device_id: [(at, Mishap.SET_ASIDE)]}))


async def find(bus: Bus, message_id: str) -> Kept:
    if message_id.isdecimal() and len(message_id) <= _LONGEST_ID and int(message_id):
        kept = await set_aside.first_from(bus, int(message_id))
        if kept and kept.sequence == int(message_id):
            return kept
    raise NOT_FOUND(what="message")


async def replay(database: Database, bus: Bus, kept: Kept) -> Replay:
    result = await set_aside.offer(bus, kept)
    if result is not Replay.FAILED:
        await discard(database, bus, kept)
    return result


async def discard(database: Database, bus: Bus, kept: Kept) -> None:
    await set_aside.forget(bus, kept)
    own = select(devices.c.id, devices.c.mishaps).where(devices.c.id == kept.device_id)
    async with database.write() as connection:
        if row := (await connection.execute(own.with_for_update())).first():
            left = mishaps.one_fewer(mishaps.load(row.mishaps), Mishap.SET_ASIDE)
            await update_each(connection, {row.id: {"mishaps": mishaps.dump(left)}})


async def accept_offers(database: Database, bus: Bus) -> None:
    """Take back what ingest itself set aside, from any of its streams."""
    for stream in streams.layout(partitions=1):
        root = (stream.subjects or [stream.tick_subject])[0].partition(".")[0]
        await set_aside.accept_offers(bus, "ingest", root, partial(_take_back, database, stream))


async def _take_back(database: Database, stream: streams.Stream, original: Original) -> Replay:
    at, news = original.at.timestamp(), News()
    batches.sort_out(stream, [Delivery(original.subject, original.payload, 0, at)], news)
    heard = select(devices.c.last_seen).where(devices.c.id == streams.sender_of(original.subject))
    async with database.write() as connection:
        # A heartbeat is stored without its time, so an old one would pass for the latest.
        if (await connection.scalar(heard.with_for_update()) or 0) > at + SAME_MOMENT:
            return Replay.OUTDATED
        await record(connection, news)
    return Replay.REPLAYED
