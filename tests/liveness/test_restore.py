"""A database that has gone back in time is noticed with no marker, and a restart is not one."""

import pytest

from hearthbeat_liveness import checkpoints, tables
from hearthbeat_model.thing_messages import InventoryStored, Resync
from hearthbeat_model.topics import Channel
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
    assert "restored" in (await house.thing("a")).explanation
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
@pytest.mark.parametrize(("minutes", "resyncs"), [(1, 0), (6, 1)])
async def test_a_restart_doubts_nothing_and_asks_hubs_only_after_a_long_pause(
    house, resyncs_sent, minutes, resyncs
):
    house.clock.advance(minutes=minutes)
    await house.passes(5)
    await house.hub_is("online")
    await house.hub_says("health")
    assert (await reasons(house), await resyncs_sent()) == (["reported_recently"] * 2, resyncs)
