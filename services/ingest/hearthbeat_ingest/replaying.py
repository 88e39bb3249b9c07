"""Replaying or discarding the messages that any service has set aside."""

import re
from functools import partial

from sqlalchemy import select

from hearthbeat_chassis.database import Database
from hearthbeat_chassis.pulling import Delivery
from hearthbeat_ingest.broker import streams
from hearthbeat_ingest.core import mishaps
from hearthbeat_ingest.core.mishaps import Mishap
from hearthbeat_ingest.store import batches
from hearthbeat_ingest.store.recording import News, record, update_each
from hearthbeat_ingest.tables import devices
from hearthbeat_streams import set_aside
from hearthbeat_streams.platform_bus import PlatformBus
from hearthbeat_streams.set_aside import Kept, Original, Replay

# More than storing a time with a copy can round it by.
SAME_MOMENT = 1e-5
_ID = re.compile("[1-9][0-9]{0,17}")


async def replay(database: Database, bus: PlatformBus, message_id: str) -> Replay:
    if not (kept := await _find(bus, message_id)):
        return Replay.GONE
    result = await set_aside.offer(bus, kept)
    if result is not Replay.FAILED:
        await _forget(database, bus, kept)
    return result


async def discard(database: Database, bus: PlatformBus, message_id: str) -> None:
    if kept := await _find(bus, message_id):
        await _forget(database, bus, kept)


async def _find(bus: PlatformBus, message_id: str) -> Kept | None:
    if not _ID.fullmatch(message_id):
        return None
    kept = await set_aside.first_from(bus, int(message_id))
    return kept if kept and kept.sequence == int(message_id) else None


async def _forget(database: Database, bus: PlatformBus, kept: Kept) -> None:
    await set_aside.forget(bus, kept)
    own = select(devices.c.id, devices.c.mishaps).where(devices.c.id == kept.device_id)
    async with database.write() as connection:
        if row := (await connection.execute(own.with_for_update())).first():
            left = mishaps.one_fewer(mishaps.load(row.mishaps), Mishap.SET_ASIDE)
            await update_each(connection, {row.id: {"mishaps": mishaps.dump(left)}})


async def accept_offers(database: Database, bus: PlatformBus) -> None:
    """Take back what ingest itself set aside, from any of its streams."""
    for stream in streams.layout(partitions=1):
        root = (stream.subjects or [stream.tick_subject])[0].partition(".")[0]
        await set_aside.accept_offers(bus, "ingest", root, partial(_take_back, database, stream))


async def _take_back(database: Database, stream: streams.Stream, original: Original) -> Replay:
    # The copy's time may have been rounded up, and a replay must not move `lastSeen`.
    at, news = original.at.timestamp() - SAME_MOMENT / 2, News()
    batches.sort_out(stream, [Delivery(original.subject, original.payload, 0, at)], news)
    heard = select(devices.c.last_seen).where(devices.c.id == streams.sender_of(original.subject))
    async with database.write() as connection:
        # A heartbeat is stored without its time, so an old one would pass for the latest.
        if (await connection.scalar(heard.with_for_update()) or 0) > at + SAME_MOMENT:
            return Replay.OUTDATED
        await record(connection, news)
    return Replay.REPLAYED
