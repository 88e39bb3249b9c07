"""A group of a hub's things: it is never dead, and no lamp is written to twice through it."""

import asyncio

import pytest

from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat_model import thing_messages as things
from tests.liveness.peers import HOME, lamp
from tests.support.waiting import eventually

ON = {"light.on": True}
THINGS = (lamp("a"), lamp("b"), lamp("c"), lamp("g", members=["a", "b"]))


@pytest.fixture
def database_kind():
    return "sqlite"


async def test_a_room_and_a_home_write_once_to_each_lamp_and_never_to_a_group(home, hub):
    await hub.list_things(*THINGS)
    room = await home.room("Hall", "g", "a")
    await home.call("CommandGroup", room_id=room.id, set_json=ON)
    assert sorted(command.address for command in hub.got(things.Command)) == ["a", "b"]
    hub.received.clear()
    await home.call("CommandGroup", property_id=HOME, set_json=ON)
    assert sorted(command.address for command in hub.got(things.Command)) == ["a", "b", "c"]


@pytest.mark.parametrize("database_kind", ["sqlite", "postgresql"])
async def test_an_outcome_names_the_members_that_did_not_confirm(home, hub):
    await hub.list_things(*THINGS)
    hub.mute = True
    asking = asyncio.create_task(home.command("g", ON, idempotency_key="k"))
    [command] = await eventually(lambda: hub.got(things.Command))
    silent = {"address": "b", "result": "unconfirmed", "reason": "no_answer"}
    verdict = {"result": "unconfirmed", "reason": "members_unconfirmed", "members": [silent]}
    await hub.say(things.CommandAnswer(id=command.id, address="g", **verdict))
    outcome, b = await asking, await home.thing("b")
    assert [(member.thing_id, member.reason) for member in outcome.members] == [(b.id, "no_answer")]
    assert f"{b.name} did not answer." in outcome.explanation
    assert await home.command("g", ON, idempotency_key="k") == outcome


async def test_a_refresh_of_a_group_asks_only_its_members(home, hub):
    await hub.list_things(*THINGS)
    found = await home.call("RefreshEndpoint", id=(await home.thing("g")).id)
    assert found.endpoint.check.result == pb.CHECK_RESULT_ANSWERED
    assert dict(hub.reads) == {"a": 1, "b": 1}


async def test_a_group_whose_members_are_gone_is_not_checked_and_nobody_is_told(played):
    await played.lists(*THINGS)
    await played.reports("g", ON)
    assert (await played.thing("g")).reason == "reported_recently"
    await played.reports("g", {}, unknown=["light.on"])
    await played.hub_says("states", suspects=["g"])
    await played.passes(60)
    assert (await played.thing("g")).reason == "no_member_heard"
    assert (played.rechecked, await played.told(), await played.listed()) == ([], [], [])
