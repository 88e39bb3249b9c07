"""Listing, replaying or discarding the messages that any service has set aside."""

import re
from functools import partial
from typing import Annotated

from pydantic import Field, TypeAdapter
from sqlalchemy import select

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat.ingest.v1.ingest_pb2 import ListSetAsideResponse
from hearthbeat_chassis import paging
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.puller import Delivery
from hearthbeat_ingest import render
from hearthbeat_ingest.broker import streams
from hearthbeat_ingest.core import mishaps
from hearthbeat_ingest.core.mishaps import Mishap
from hearthbeat_ingest.store import stream_batches
from hearthbeat_ingest.store.device_writes import DeviceInputs, record, update_each
from hearthbeat_ingest.tables import devices
from hearthbeat_streams import set_aside
from hearthbeat_streams.platform_bus import PlatformBus
from hearthbeat_streams.set_aside import OriginalMessage, ReplayResult, SetAsideMessage

# Times this close count as equal. The margin covers the rounding of a set-aside copy's time.
SAME_MOMENT = 1e-5
_ID = re.compile("[1-9][0-9]{0,17}")
_BY_SEQUENCE: TypeAdapter[int] = TypeAdapter(Annotated[int, Field(ge=0, lt=2**63)])


async def listed(bus: PlatformBus, page: Page) -> ListSetAsideResponse:
    last = paging.after(page, _BY_SEQUENCE) or 0
    found: list[SetAsideMessage] = []
    weight = 0
    while len(found) <= paging.size(page) and weight <= paging.MAX_BYTES:
        if not (kept := await set_aside.first_from(bus, last + 1)):
            break
        found.append(kept)
        last, weight = kept.sequence, weight + len(kept.original.payload)
    shown, token = paging.cut(
        page, found, lambda each: each.sequence, lambda each: len(each.original.payload)
    )
    return ListSetAsideResponse(items=map(render.kept, shown), next_page_token=token)


async def replay(database: Database, bus: PlatformBus, message_id: str) -> ReplayResult:
    if not (kept := await _find(bus, message_id)):
        return ReplayResult.GONE
    result = await set_aside.offer(bus, kept)
    if result is not ReplayResult.FAILED:
        await _forget(database, bus, kept)
    return result


async def discard(database: Database, bus: PlatformBus, message_id: str) -> None:
    if kept := await _find(bus, message_id):
        await _forget(database, bus, kept)


async def _find(bus: PlatformBus, message_id: str) -> SetAsideMessage | None:
    if not _ID.fullmatch(message_id):
        return None
    kept = await set_aside.first_from(bus, int(message_id))
    return kept if kept and kept.sequence == int(message_id) else None


async def _forget(database: Database, bus: PlatformBus, kept: SetAsideMessage) -> None:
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


async def _take_back(
    database: Database, stream: streams.Stream, original: OriginalMessage
) -> ReplayResult:
    # The copy's time may have been rounded up, and a replay must not move `lastSeen`.
    at, inputs = original.at.timestamp() - SAME_MOMENT / 2, DeviceInputs()
    stream_batches.sort_out(stream, [Delivery(original.subject, original.payload, 0, at)], inputs)
    heard = select(devices.c.last_seen).where(devices.c.id == streams.sender_of(original.subject))
    async with database.write() as connection:
        # A heartbeat is stored without its time, so an old one would pass for the latest.
        if (await connection.scalar(heard.with_for_update()) or 0) > at + SAME_MOMENT:
            return ReplayResult.OUTDATED
        await record(connection, inputs)
    return ReplayResult.REPLAYED
