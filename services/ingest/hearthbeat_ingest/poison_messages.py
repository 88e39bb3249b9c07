"""Commits batches around a message that cannot be stored, so that it never blocks its stream."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import Problem
from hearthbeat_ingest.broker.streams import sender_of
from hearthbeat_ingest.core.reports import UNREADABLE
from hearthbeat_ingest.store import stream_batches
from hearthbeat_ingest.store.stream_batches import StreamBatch
from hearthbeat_streams import set_aside
from hearthbeat_streams.platform_bus import PlatformBus

log = logging.getLogger(__name__)


async def commit(database: Database, bus: PlatformBus, pulled: Sequence[StreamBatch]) -> int:
    """Commit the batches, halving whatever fails until one message is left to set aside.

    An outage is raised to the caller.
    """
    try:
        async with database.write() as connection:
            return await stream_batches.commit(connection, pulled)
    except Problem:
        raise
    except Exception:
        batch, *others = pulled
        first, *rest = batch.deliveries
        if not others and not rest:
            if first.subject == batch.stream.tick_subject:
                raise  # A tick holds nothing, so the fault is in no message.
            log.exception("Could not store a message on %.200r", first.subject)

    if others:
        parts = list(pulled)
    elif rest:
        middle = len(batch.deliveries) // 2
        halves = batch.deliveries[:middle], batch.deliveries[middle:]
        parts = [replace(batch, deliveries=half) for half in halves]
    elif first.payload != UNREADABLE:
        await set_aside.keep(bus, "ingest", set_aside.original_of(first), sender_of(first.subject))
        # Without its payload, the message still shows that the device is alive.
        parts = [replace(batch, deliveries=[first._replace(payload=UNREADABLE)])]
    else:
        return 1  # The next tick takes the position past it.
    return sum([await commit(database, bus, [part]) for part in parts])
