import asyncio
from contextlib import suppress

import pytest

from hearthbeat.gateway.v1.events_pb2 import PropertyDeleted
from hearthbeat_chassis import outbox
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import UNAVAILABLE
from hearthbeat_chassis.settings import ServiceSettings
from hearthbeat_streams import event_outbox
from hearthbeat_streams.consumers import consume_events
from hearthbeat_streams.platform_bus import SET_ASIDE
from hearthbeat_streams.runtime import running
from tests.chassis.test_rpc import SETTINGS
from tests.support.waiting import eventually


@pytest.fixture
async def runtime(database_url, nats_url):
    database = Database(database_url)
    async with database.write() as connection:
        await connection.run_sync(outbox.OUTBOX.create)
    await database.close()
    urls = {"database_url": database_url, "nats_url": nats_url}
    async with running("test", ServiceSettings(**SETTINGS.model_dump() | urls)) as runtime:
        yield runtime


async def announce(runtime, *ids):
    async with runtime.database.write() as connection:
        await event_outbox.announce(connection, *(PropertyDeleted(property_id=id) for id in ids))


async def test_an_event_is_published_only_if_its_transaction_commits(runtime):
    seen = []

    async def handle(event):
        seen.append(event.property_id)

    runtime.spawn(consume_events(runtime.bus, "test", {PropertyDeleted: handle}))
    with pytest.raises(ZeroDivisionError):
        async with runtime.database.write() as connection:
            await event_outbox.announce(connection, PropertyDeleted(property_id="rolled_back"))
            raise ZeroDivisionError
    await announce(runtime, "committed")
    assert await eventually(lambda: seen) == ["committed"]


async def test_poison_is_set_aside_and_an_outage_is_waited_out(runtime):
    seen, outages = [], [UNAVAILABLE(what="database")] * 4

    async def handle(event):
        if event.property_id == "poison":
            raise ValueError
        if outages:
            raise outages.pop()
        seen.append(event.property_id)

    runtime.spawn(consume_events(runtime.bus, "test", {PropertyDeleted: handle}))
    await announce(runtime, "poison", "sound")
    assert await eventually(lambda: seen) == ["sound"]
    kept = await runtime.bus.jetstream.get_last_msg(SET_ASIDE, "set_aside.>")
    assert (kept.seq, PropertyDeleted.FromString(kept.data).property_id) == (1, "poison")


async def test_a_task_that_swallows_its_cancellation_does_not_hold_up_a_stop(runtime):
    async def stubborn():
        with suppress(asyncio.CancelledError):
            started.set()
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    started, work = asyncio.Event(), stubborn()
    runtime.spawn(work)
    await started.wait()
    await runtime.stop_tasks()
    assert work.cr_frame is None
