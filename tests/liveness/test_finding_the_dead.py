"""What the platform makes of a hub's checks: one notification, wall switches, overdue sensors."""

import pytest

from hearthbeat_liveness.store import things
from tests.liveness.peers import HOME, lamp, sensor

ON = {"light.on": True}


@pytest.fixture
def database_kind():
    return "sqlite"


@pytest.fixture
async def house(played):
    await played.lists(lamp("a"), lamp("b"), sensor("s"))
    for address in "abs":
        await played.reports(address, {})
    await played.passes(5)
    return played


async def dies(house, address):
    thing = await house.thing(address)
    async with house.store.home(HOME) as home:
        await things.mark_unreachable(home, [thing.id], home.now)


async def test_things_found_in_one_search_are_told_as_one_when_it_ends(house):
    for address in "ab":
        await house.hub_says("states", searchingMs=200_000)
        await dies(house, address)
        await house.passes(100)
        assert (await house.thing(address)).reason == "no_answer"
    assert (await house.told(), house.rechecked) == ([], [])
    await house.hub_says("states", searchingMs=0)
    await house.passes(60)
    [(kind, text)] = await house.told()
    assert (kind, text.partition(":")[0]) == ("offline", "2 things are offline")
    assert set(house.rechecked) == {"a", "b"}


async def test_a_hub_that_falls_silent_in_a_search_holds_nothing_back_for_long(house):
    await house.hub_says("states", searchingMs=30_000)
    await dies(house, "a")
    await house.passes(40)
    assert await house.kinds_told() == ["offline"]


async def test_a_lamp_on_a_wall_switch_shows_its_status_and_tells_nobody(house):
    await house.lists(lamp("a", on_wall_switch=True), lamp("b"))
    await dies(house, "a")
    await house.passes(10)
    thing = await house.thing("a")
    assert (thing.reason, thing.on_wall_switch) == ("no_answer", True)
    assert thing.explanation.endswith("Its wall switch is probably off.")
    assert await house.listed() == []
    await house.reports("a", ON)
    await house.passes(10)
    assert await house.told() == []


async def test_the_households_word_on_a_wall_switch_outranks_the_hubs(house):
    await house.call("UpdateEndpoint", id=(await house.thing("a")).id, on_wall_switch=False)
    await house.lists(lamp("a", on_wall_switch=True))
    await dies(house, "a")
    await house.passes(10)
    assert await house.kinds_told() == ["offline"]


async def test_an_overdue_sensor_is_listed_until_it_reports(house):
    await house.hub_says("states", overdue=["s"])
    house.clock.advance(hours=3)
    assert await house.listed() == []  # It had only just reported.
    await house.hub_says("states", overdue=["s", "a"])
    assert await house.listed() == [("overdue", "s")]
    await house.reports("s", {})
    house.clock.advance(hours=1)
    assert await house.listed() == []
