"""A database that has gone back in time is noticed with no marker, and a restart is not one."""

import asyncio

import pytest
from nats.js.api import ConsumerConfig

from hearthbeat_liveness import checkpoints, tables
from hearthbeat_model.thing_messages import InventoryStored, Resync
from hearthbeat_model.topics import Channel
from hearthbeat_streams.platform_bus import EVENTS
from tests.liveness.peers import Hub, lamp
from tests.support.waiting import eventually

ON, OFF = {"light.on": True}, {"light.on": False}


@pytest.fixture
async def house(played):
    await played.lists(lamp("a"))
    await played.connector.declare(b="light")
    await played.connector.take(wait=0)
    await played.reports("a", ON)
    await played.connector.push("b", ON)
    await played.passes(20)
    return played


@pytest.fixture
async def resyncs_sent(house, client):
    hub = await Hub(client, "hub_one").connect()
    await client.flush()

    async def count():
        await checkpoints.resync_due(house.store)
        last = InventoryStored(id=f"after {len(hub.received)}")
        await house.store.bus.send(hub.id, Channel.THINGS, last)
        await eventually(lambda: last in hub.received)
        return len(hub.got(Resync))

    return count


async def leave_a_consumer(bus):
    await bus.ensure_shared_streams()
    config = ConsumerConfig(durable_name="liveness", deliver_subject="deliver")
    await bus.jetstream.add_consumer(EVENTS, config)


async def reasons(house):
    return [thing.reason for thing in (await house.things()).values()]


@pytest.mark.parametrize("broker", ["kept", "new"])
async def test_after_a_restore_no_state_is_fresh_until_its_route_has_spoken(
    house, resyncs_sent, broker
):
    if broker == "new":
        await house.store.bus.jetstream.delete_key_value("liveness")
    else:
        async with house.store.write() as connection:
            row = tables.checkpoint
            await connection.execute(row.update().values(number=row.c.number - 1))
    await house.passes(5)
    assert await reasons(house) == ["old_state", "old_state"]
    assert "may have changed" in (await house.thing("a")).explanation
    assert [await resyncs_sent(), await resyncs_sent()] == [1, 1]
    await house.passes(5)
    assert await resyncs_sent() == 2

    await house.lists(lamp("a"))
    await house.reports("a", OFF, ageMs=10_000)
    await house.connector.take(wait=0)
    await house.passes(10)
    assert (await house.state("a"), house.rechecked) == (OFF, ["b"])
    assert await reasons(house) == ["reported_recently", "old_state"]
    assert (await resyncs_sent(), await house.told()) == (3, [])


@pytest.mark.parametrize("database_kind", ["sqlite"])
@pytest.mark.parametrize(
    ("before", "seconds", "resyncs"),
    [("stopped", 60, 0), ("stopped", 360, 1), ("crashed", 1, 1), ("still runs", 1, 0)],
)
async def test_a_restart_doubts_nothing_and_asks_hubs_only_after_a_crash_or_a_long_pause(
    house, resyncs_sent, before, seconds, resyncs
):
    async def answer(question):
        await question.respond(b"")

    await checkpoints.take(house.store, 1, stopping=before == "stopped")
    await leave_a_consumer(house.store.bus)
    if before == "still runs":
        await house.store.bus.client.subscribe("reading.liveness", cb=answer)
    house.clock.advance(seconds=seconds)
    await checkpoints.take(house.store, 1, starting=True)
    await house.hub_is("online")
    await house.hub_says("health")
    assert (await reasons(house), await resyncs_sent()) == (["reported_recently"] * 2, resyncs)


@pytest.mark.parametrize("database_kind", ["sqlite"])
async def test_a_backup_from_the_last_moment_before_a_stop_is_noticed(house, monkeypatch):
    async def saved():
        async with house.store.read() as connection:
            return (await connection.execute(tables.checkpoint.select())).one()

    async def has_taken_one():
        return (await saved()).number > first.number

    monkeypatch.setattr(checkpoints, "INTERVAL", checkpoints.LONGEST_RETRY)
    first = await saved()
    running = asyncio.create_task(checkpoints.keep_taking(house.store, 1))
    await eventually(has_taken_one)
    backup = await saved()
    running.cancel()
    await asyncio.wait([running])

    async with house.store.write() as connection:
        await connection.execute(tables.checkpoint.update().values(backup._asdict()))
    await checkpoints.take(house.store, 1, starting=True)
    assert await reasons(house) == ["old_state", "old_state"]


@pytest.mark.parametrize("database_kind", ["sqlite"])
async def test_an_upgrade_from_a_release_without_the_count_is_no_restore(house, resyncs_sent):
    await leave_a_consumer(house.store.bus)
    await house.store.bus.jetstream.delete_key_value("liveness")
    async with house.store.write() as connection:
        await connection.execute(tables.checkpoint.delete())
    await checkpoints.take(house.store, 1, starting=True)
    assert (await reasons(house), await resyncs_sent()) == (["reported_recently"] * 2, 1)


@pytest.mark.parametrize("database_kind", ["sqlite"])
async def test_a_hub_is_asked_again_when_its_later_report_is_the_older(house, resyncs_sent):
    await house.reports("a", ON)
    await house.reports("a", OFF, ageMs=10_000)
    assert (await house.state("a"), await resyncs_sent()) == (ON, 1)
    await house.lists(lamp("a"))
    await house.reports("a", OFF, ageMs=10_000)
    assert await house.state("a") == OFF
