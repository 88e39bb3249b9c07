import asyncio
import json
from datetime import timedelta

import pytest

from hearthbeat.liveness.v1.liveness_pb2 import EffectFinished
from hearthbeat_chassis import times
from tests.liveness.peers import Connector, lamp
from tests.liveness.test_hub_route import MISS, OFF, ON, only_sqlite, refusal, verdict
from tests.support.waiting import eventually


async def start_effect(home, id, address, operation, seconds=60):
    deadline = times.to_timestamp(times.now() + timedelta(seconds=seconds))
    fields = {"endpoint_id": (await home.thing(address)).id, "operation_json": operation}
    await home.call("StartEffect", id=id, deadline=deadline, **fields)


async def outcomes(home, count):
    await eventually(lambda: len(home.events(EffectFinished)) >= count)
    return sorted((e.id, e.outcome.result, e.outcome.reason) for e in home.events(EffectFinished))


@only_sqlite
async def test_a_connectors_thing_is_marked_by_two_misses_and_cleared_by_a_push(home, connector):
    await connector.declare(a="light")
    found, _ = await connector.serve(home.refresh(), {"outcome": "provider_down"})
    assert verdict(found["a"]) == ("no_state_yet", "inconclusive", "provider_down")
    found, _ = await connector.serve(home.refresh(), MISS, MISS)
    assert verdict(found["a"]) == ("no_answer", "no_answer", "no_answer")
    await connector.push("a", ON)
    assert (await home.thing("a")).connected
    assert (await connector.push("b", ON)).unknown_addresses == ["b"]


@only_sqlite
async def test_a_connector_that_is_not_polling_marks_nothing_and_gets_nothing_later(
    home, connector
):
    await connector.declare(a="light")
    await start_effect(home, "short", "a", {"kind": "set", "set": ON}, seconds=3)
    await start_effect(home, "past", "a", {"kind": "set", "set": ON}, seconds=-1)
    found, outcome = await asyncio.gather(home.refresh(), home.command("a", ON))
    assert verdict(found["a"]) == ("no_state_yet", "inconclusive", "connector_not_polling")
    assert (outcome.result, outcome.reason) == ("unconfirmed", "connector_not_polling")
    assert await outcomes(home, 2) == [
        ("past", "unconfirmed", "expired"),
        ("short", "unconfirmed", "connector_not_polling"),
    ]
    await start_effect(home, "short", "a", {"kind": "set", "set": ON})
    assert await connector.take(wait=0) == []


async def test_an_effect_is_handed_out_once_and_ends_once_across_replicas(home, connector, replica):
    await connector.declare(a="speaker")
    async with replica() as other:
        elsewhere, stranger = Connector(other), Connector(other, "app_two")
        for n in range(10):
            say = {"kind": "say", "text": f"Number {n}"}
            await asyncio.gather(*(start_effect(h, f"e{n}", "a", say) for h in (home, other)))
        assert await stranger.take(wait=0) == []
        polls = await asyncio.gather(*(c.take(wait=0) for c in (connector, elsewhere) * 3))
        jobs = [job for poll in polls for job in poll]
        assert [job["id"] for job in jobs] == [f"e{n}" for n in range(10)]
        assert (await refusal(stranger.answer(jobs[0], played=True)))[0] == 404
        for job in jobs:
            await asyncio.gather(*(c.answer(job, played=True) for c in (connector, elsewhere)))
        assert await outcomes(home, 10) == [(f"e{n}", "confirmed", "") for n in range(10)]


async def test_a_toggle_becomes_definite_and_is_served_by_another_replica(home, connector, replica):
    await connector.declare(a="light")
    toggle = {"light.on": "toggle"}
    assert (await home.command("a", toggle)).reason == "state_unknown"
    await connector.push("a", ON)
    async with replica() as other:
        outcome, [job] = await Connector(other).serve(home.command("a", toggle), {"state": OFF})
    assert (outcome.result, job["operation"]) == ("confirmed", {"kind": "set", "set": OFF})

    await connector.push("a", ON)
    await connector.answer(job, state=OFF)
    assert json.loads((await home.thing("a")).state_json) == ON


@only_sqlite
async def test_a_blind_that_answers_on_its_way_is_confirmed_when_it_arrives(home, connector):
    await connector.declare(blind="cover")
    command = asyncio.create_task(home.command("blind", {"cover.position": 100}))
    [job] = await connector.take()
    await connector.answer(job, state={"cover.position": 20})
    await connector.push("blind", {"cover.position": 60})
    assert not command.done()
    await connector.push("blind", {"cover.position": 99})
    assert (await command).result == "confirmed"


@only_sqlite
async def test_a_jammed_lock_is_not_driven_until_it_says_where_its_bolt_is(home, connector):
    await connector.declare(door="lock")
    lock = {"lock.locked": True}
    outcome, _ = await connector.serve(home.command("door", lock), {"state": {"lock.jammed": True}})
    assert outcome.result == (await home.command("door", lock)).result == "jammed"
    assert await connector.take(wait=0) == []
    await connector.push("door", {"lock.locked": False})
    outcome, _ = await connector.serve(home.command("door", lock), {"state": lock})
    assert outcome.result == "confirmed"


async def test_ready_is_watched_for_and_never_handed_out(home, connector):
    await connector.declare(coffee="coffee_machine")
    await connector.push("coffee", {"coffee_machine.status": "heating"})
    await start_effect(home, "impatient", "coffee", {"kind": "ready"}, seconds=1)
    await start_effect(home, "patient", "coffee", {"kind": "ready"})
    assert await connector.take(wait=0) == []
    [(id, result, _)] = await outcomes(home, 1)
    assert id == "impatient" and result != "confirmed"
    await connector.push("coffee", {"coffee_machine.status": "ready"})
    await start_effect(home, "prompt", "coffee", {"kind": "ready"})
    assert (await outcomes(home, 3))[1:] == [
        ("patient", "confirmed", ""),
        ("prompt", "confirmed", ""),
    ]


@only_sqlite
async def test_an_effect_reaches_only_a_connectors_thing_in_its_own_home(home, hub, connector):
    await hub.list_things(lamp("zigbee"))
    [cloud] = (await connector.declare(cloud="light")).items
    write = {"kind": "set", "set": ON}
    await start_effect(home, "local", "zigbee", write)
    await start_effect(home, "mute", "cloud", {"kind": "say", "text": "Hello"})
    await home.call(
        "StartEffect",
        property_id="prop_other",
        id="theirs",
        endpoint_id=cloud.id,
        operation_json=write,
    )
    await start_effect(home, "open", "cloud", write)
    await connector.call("RemoveConnector")
    assert await outcomes(home, 4) == [
        ("local", "failed", "missing_thing"),
        ("mute", "failed", "unsupported_operation"),
        ("open", "unconfirmed", "connector_removed"),
        ("theirs", "failed", "missing_thing"),
    ]
    assert list(await home.things()) == ["zigbee"]


@pytest.mark.parametrize(
    ("addresses", "reason", "field"),
    [
        (range(2000), "too_many_endpoints", "endpoints"),
        ([1, 2, 1], "invalid_field", "endpoints[2].address"),
    ],
)
@only_sqlite
async def test_a_declaration_that_cannot_stand_changes_nothing(
    home, connector, addresses, reason, field
):
    await Connector(home, "app_two").declare(first="light")
    declared = [
        {"address": str(a), "name": "Lamp", "capabilities": ["light"], "room": "Hall"}
        for a in addresses
    ]
    call = connector.call("DeclareEndpoints", declaration_json={"endpoints": declared})
    assert await refusal(call) == (422, reason, field)
    after = await home.call("GetHome")
    assert (len(after.endpoints), len(after.rooms), after.revision) == (1, 0, 1)


async def test_a_declared_room_is_found_in_any_case_and_never_undoes_a_move(home, connector):
    kitchen, hall = await home.room("Kitchen"), await home.room("Hall")
    declared = [
        {"address": room, "name": "Lamp", "capabilities": ["light"], "room": room}
        for room in ("kitchen", "Attic", "ATTIC")
    ]
    await connector.call("DeclareEndpoints", declaration_json={"endpoints": declared})
    assert (await home.thing("kitchen")).room_id == kitchen.id
    await home.edit("kitchen", room_id=hall.id)
    await connector.call("DeclareEndpoints", declaration_json={"endpoints": declared})
    assert (await home.thing("kitchen")).room_id == hall.id
    assert [room.name for room in (await home.call("ListRooms")).items] == [
        "Attic",
        "Hall",
        "Kitchen",
    ]
