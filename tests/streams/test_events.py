"""Events that services depend on: published once, in order, and kept until they are read."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import timedelta
from types import SimpleNamespace

import pytest
from nats.js.api import ConsumerConfig

from hearthbeat.gateway.v1.events_pb2 import PropertyChanged, PropertyDeleted
from hearthbeat.liveness.v1.liveness_pb2 import EndpointsChanged
from hearthbeat_chassis import bus, outbox
from hearthbeat_chassis.database import Database, lock
from hearthbeat_chassis.periodic import until_available
from hearthbeat_streams import bookmark, event_outbox, event_retention, ordered_events
from hearthbeat_streams.consumers import consume_events
from hearthbeat_streams.platform_bus import EVENTS, PlatformBus, event_subject
from tests.ingest.rig import Broker
from tests.support.waiting import eventually

on_postgresql = pytest.mark.parametrize("database_kind", ["postgresql"])


@pytest.fixture
async def connect(tmp_path):
    with Broker(tmp_path) as broker:
        settings = broker.settings("sqlite:///unused", stream_megabytes=1)
        async with AsyncExitStack() as stack:
            yield lambda: stack.enter_async_context(PlatformBus.connect("test", settings))


@pytest.fixture
async def broker(connect):
    connection = await connect()
    await until_available(connection.ensure_shared_streams)
    return connection


@pytest.fixture
async def replicas(database_url):
    databases = [Database(database_url) for _ in range(3)]
    async with databases[0].write() as connection:
        await connection.run_sync(outbox.OUTBOX.create)
    yield databases
    for database in databases:
        await database.close()


@asynccontextmanager
async def beside(*work):
    tasks = [asyncio.create_task(each) for each in work]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        for task in tasks:
            with suppress(asyncio.CancelledError):
                await task


def reading(broker, service, seen, kind=PropertyDeleted):
    async def handle(event):
        seen.append(event.property_id)

    return consume_events(broker, service, {kind: handle})


async def store(broker, *events):
    for event in events:
        await broker.store(event_subject(type(event)), event.SerializeToString(), {})


async def kept_after_removal(broker):
    await event_retention.remove(broker)
    return (await broker.jetstream.stream_info(EVENTS)).state.messages


async def is_emptied(broker):
    return not await kept_after_removal(broker)


async def overheard(broker):
    """A plain subscriber also hears the repeats that a stream would drop."""
    heard = []

    async def note(message):
        event = PropertyChanged.FromString(message.data)
        heard.append((event.property_id, event.revision))

    await broker.client.subscribe("events.>", cb=note)
    await bus.until_subscribed(broker.client)
    return heard


async def announce(database, home, revision):
    async with database.write() as connection:
        await lock(connection, home)
        await event_outbox.announce(
            connection, PropertyChanged(property_id=home, revision=revision)
        )


def publishing(database, connection):
    return event_outbox.publish(database, connection)


@on_postgresql
async def test_three_publishers_publish_each_event_once_and_in_its_homes_order(
    broker, connect, replicas
):
    async def changes(home):
        for revision in range(count - 15, count):
            await announce(replicas[revision % 3], home, revision)

    homes, heard, count = "abcdef", await overheard(broker), 0
    connections = [await connect() for _ in replicas]
    async with beside(*map(publishing, replicas, connections)):
        # One publisher can lose every race for a while.
        while count < 150 and not all(c.client.stats["out_msgs"] for c in connections):
            count += 15
            await asyncio.gather(*map(changes, homes))
        await eventually(lambda: len(set(heard)) == len(homes) * count)
    await bus.until_subscribed(broker.client)
    for home in homes:
        assert [revision for id, revision in heard if id == home] == list(range(count))
    assert count and all(connection.client.stats["out_msgs"] for connection in connections)


async def test_one_homes_backlog_in_the_outbox_does_not_hold_up_anothers_event(broker, replicas):
    backlog, heard = range(2 * outbox.BATCH), await overheard(broker)
    async with replicas[0].write() as connection:
        events = (PropertyChanged(property_id="prop_a", revision=number) for number in backlog)
        await event_outbox.announce(connection, *events, PropertyChanged(property_id="prop_ab"))
    async with beside(publishing(replicas[0], broker)):
        await eventually(lambda: len(heard) > len(backlog))
    assert heard.index(("prop_ab", 0)) <= outbox.SHARE
    assert [revision for home, revision in heard if home == "prop_a"] == list(backlog)


@on_postgresql
async def test_a_stuck_publisher_holds_up_only_its_own_homes_and_only_until_it_dies(
    broker, replicas
):
    class Stuck:
        async def store(self, *_):
            holding.set()
            await asyncio.Event().wait()

    holding, heard = asyncio.Event(), await overheard(broker)
    await announce(replicas[0], "a", 1)
    dying = asyncio.create_task(publishing(replicas[0], Stuck()))
    await holding.wait()
    await announce(replicas[1], "a", 2)
    await announce(replicas[1], "b", 1)
    async with beside(publishing(replicas[1], broker)):
        assert await eventually(lambda: heard) == [("b", 1)]
        dying.cancel()
        await eventually(lambda: heard == [("b", 1), ("a", 1), ("a", 2)])


@pytest.mark.parametrize("database_kind", ["sqlite"])
async def test_an_event_that_a_power_cut_took_from_the_broker_is_published_again(
    broker, replicas, monkeypatch
):
    async def outbox_is_empty():
        async with database.read() as connection:
            return not (await connection.execute(outbox.OUTBOX.select())).all()

    monkeypatch.setattr(outbox, "BROKER_FLUSH", timedelta(hours=1))
    monkeypatch.setattr(outbox, "SWEEP_INTERVAL", timedelta(milliseconds=10))
    database, heard = replicas[0], await overheard(broker)
    async with beside(publishing(database, broker)):
        for revision in (1, 2):
            await announce(database, "a", revision)
            await eventually(lambda: ("a", revision) in heard)  # noqa: B023
    monkeypatch.setattr(outbox, "BROKER_FLUSH", timedelta())
    async with beside(publishing(database, broker)):
        await eventually(outbox_is_empty)
    await eventually(lambda: heard == [("a", 1), ("a", 2)] * 2)


async def test_events_wait_past_the_streams_limits_for_a_service_that_is_down(broker, monkeypatch):
    seen, late, unread = [], [], []
    monkeypatch.setattr(event_retention, "_unread", SimpleNamespace(set=unread.append))
    others = [reading(broker, name, seen) for name in ("gateway", "ingest")]
    async with beside(*others, reading(broker, "routines", [], PropertyChanged)):
        await store(broker, PropertyDeleted(property_id="first"))
        await eventually(lambda: len(seen) == 2)
        assert await kept_after_removal(broker) == 1
        async with beside(reading(broker, "liveness", late)):
            await eventually(lambda: is_emptied(broker))

        large = [PropertyChanged(property_id="a", name="x" * 200_000)] * 10
        await store(broker, PropertyDeleted(property_id="second"), *large)
        await eventually(lambda: len(seen) == 4)
        assert await kept_after_removal(broker) == unread[-1] == 11
        assert not (await broker.jetstream.stream_info(EVENTS)).config.max_age
        async with beside(reading(broker, "liveness", late)):
            await eventually(lambda: is_emptied(broker))
    assert (late, unread[0], unread[-1]) == (["first", "second"], 1, 0)


async def test_events_wait_for_the_reader_that_takes_them_in_order(broker, monkeypatch):
    monkeypatch.setattr(bookmark, "INTERVAL", timedelta())
    seen, in_order = [], []

    async def take(batch):
        in_order.extend(PropertyDeleted.FromString(each.payload).property_id for each in batch)

    async def has_read_through(sequence):
        return await ordered_events.stored_through(broker) == sequence

    services = ("gateway", "ingest", "liveness", "routines")
    async with beside(*(reading(broker, name, seen) for name in services)):
        async with beside(ordered_events.read(broker, take)):
            await store(broker, PropertyDeleted(property_id="first"))
            await eventually(lambda: has_read_through(1))
        await store(broker, PropertyDeleted(property_id="second"))
        await eventually(lambda: len(seen) == 8)
        assert await kept_after_removal(broker) == 1
        async with beside(ordered_events.read(broker, take)):
            await eventually(lambda: is_emptied(broker))
    assert in_order == ["first", "second"]


async def test_the_released_stream_keeps_its_unread_events_and_sheds_the_rest(connect):
    broker = await connect()
    released = {"max_age": 2 * 24 * 3600, "max_bytes": 2**20, "max_msg_size": 8 * 2**20 + 64}
    await broker.jetstream.add_stream(name=EVENTS, subjects=["events.>"], **released)
    services = {name: [] for name in ("gateway", "ingest", "liveness", "routines")}
    for name in services:
        pushed = ConsumerConfig(
            durable_name=name,
            deliver_subject=f"deliver.EVENTS.{name}",
            deliver_group=name,
            filter_subjects=[event_subject(PropertyDeleted)],
        )
        await broker.jetstream.add_consumer(EVENTS, pushed)
    update = [EndpointsChanged(property_id="x" * 200_000)] * 5
    await store(broker, PropertyDeleted(property_id="before"), *update)

    await broker.ensure_shared_streams()
    await store(broker, *update, PropertyDeleted(property_id="after"))
    assert await kept_after_removal(broker) == 12
    async with beside(*(reading(broker, name, seen) for name, seen in services.items())):
        await eventually(lambda: is_emptied(broker))
    assert [sorted(seen) for seen in services.values()] == [["after", "before"]] * 4
