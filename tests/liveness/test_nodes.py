"""The things of nodes, on the real store and a pretend clock."""

import asyncio
import json
from datetime import timedelta
from functools import partial

import pytest
from sqlalchemy import func, select

from hearthbeat.common.v1.common_pb2 import Status
from hearthbeat.gateway.v1.events_pb2 import PropertyDeleted
from hearthbeat.ingest.v1.ingest_pb2 import DEVICE_KIND_HUB, DeviceDeleted
from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat.liveness.v1.thing_events_pb2 import ThingEvent, ThingEvents
from hearthbeat_chassis.errors import UNAVAILABLE, Problem
from hearthbeat_chassis.times import to_timestamp
from hearthbeat_liveness import checkpoints, tables
from hearthbeat_liveness.core import inventory
from hearthbeat_liveness.readings import packer
from hearthbeat_liveness.store import things
from tests.liveness.peers import HOME, lamp
from tests.liveness.played_node import PlayedNode, switch
from tests.support.waiting import eventually

ON, OFF = {"switch.on": True}, {"switch.on": False}
NEXT_HOME = "prop_next"
LAMP = lamp("lamp").model_dump(mode="json")
both_databases = pytest.mark.parametrize("database_kind", ["sqlite", "postgresql"])


@pytest.fixture
def database_kind():
    return "sqlite"


@pytest.fixture
def new_node(played, monkeypatch):
    sent = []

    async def send(device_id, channel, *messages):
        sent.extend((device_id, message) for message in messages)

    monkeypatch.setattr(played.store.bus, "send", send)
    return partial(PlayedNode, played, sent)


@pytest.fixture
async def node(new_node):
    node = new_node("dev_one", HOME)
    await node.lists(switch())
    await node.reports("output", OFF)
    return node


async def things_of(played, home):
    return (await played.call("GetHome", property_id=home)).endpoints


async def values(played, thing, field):
    found = await played.call("GetReadings", id=thing.id, field=field)
    return [item["value"] for item in json.loads(found.readings_json)["items"]]


async def rows(played, *columns):
    async with played.store.read() as connection:
        return [await connection.scalar(select(func.count(column))) for column in columns]


async def answering(node, work, **answer):
    """Answers the command that `work` sends. Returns that command and the work's result."""
    before, task = len(node.got("command")), asyncio.ensure_future(work)
    [command] = await eventually(lambda: node.got("command")[before:])
    await node.says("command_answer", id=command.id, address=command.address, **answer)
    return command, await task


async def start_effect(played, id, address, operation):
    thing, deadline = await played.thing(address), played.clock.now + timedelta(seconds=15)
    request = {"endpoint_id": thing.id, "deadline": to_timestamp(deadline)}
    await played.call("StartEffect", id=id, operation_json=operation, **request)


async def restore(played):
    """A broker without the service's count shows that the database may be from a backup."""
    await played.store.bus.jetstream.delete_key_value("liveness")
    await checkpoints.take(played.store, 1)


async def effects(played):
    ended = await played.announced(pb.EffectFinished)
    return {each.id: (each.outcome.result, each.outcome.reason) for each in ended}


@both_databases
async def test_two_nodes_and_a_hub_may_all_use_one_address(played, node, new_node):
    other = new_node("dev_two", HOME)
    await played.lists(switch())
    await other.lists(switch())
    await node.deliver(
        node.message("states", reports=[{"address": "output", "state": OFF}]),
        other.message("states", reports=[{"address": "output", "state": ON}]),
    )
    things = await things_of(played, HOME)
    states = {thing.device_id: json.loads(thing.state_json) for thing in things}
    assert states == {"": {}, "dev_one": OFF, "dev_two": ON}
    assert not any(thing.HasField("connector_id") for thing in things)

    refresh = asyncio.ensure_future(played.call("RefreshProperty"))
    results = [{"address": "output", "outcome": "state", "state": ON}]
    for each in (node, other):
        [read] = await eventually(partial(each.got, "read"))
        await each.says("read_answer", id=read.id, results=results)
    [read] = [m for id, m in node.sent if (id, m.type) == ("hub_one", "read")]
    await played.hub_says("read_answer", id=read.id, results=results)
    assert [it.check.result for it in (await refresh).items] == [pb.CHECK_RESULT_ANSWERED] * 3

    await other.lists()
    assert {thing.device_id for thing in await things_of(played, HOME)} == {"", "dev_one"}


async def test_a_node_speaks_only_for_its_own_things(played, node, new_node):
    other = new_node("dev_two", HOME)
    await played.lists(lamp("lamp", route="Attic"))
    group = switch("all", members=["lamp"])
    await other.lists(switch("own", route="Attic"), switch("variable:x"), group)
    await other.reports("lamp", {"light.on": True})
    await other.says("health", troubles=[{"reason": "hot", "routeDown": True, "route": "Attic"}])
    await start_effect(played, "e1", "output", {"kind": "set", "set": ON})
    await other.says("command_answer", id="e1", address="output", result="confirmed", state=ON)

    things = await played.things()
    assert things.keys() == {"lamp", "output", "own"}
    assert (await played.state("lamp"), await played.state("output")) == ({}, OFF)
    assert not any("Out of reach" in thing.explanation for thing in things.values())
    assert await effects(played) == {}
    assert await played.listed() == [("hot", "Device dev_two")]


async def test_a_command_needs_no_hub_and_is_sent_once_with_definite_values(played, node):
    played.ingest.hub_id = None
    toggle = partial(played.command, "output", {"switch.on": "toggle"}, idempotency_key="k")
    command, outcome = await answering(node, toggle(), result="confirmed", state=ON)
    assert (command.set, outcome.result, await played.state("output")) == (ON, "confirmed", ON)
    assert (await toggle()).result == "confirmed"
    assert len(node.got("command")) == 1
    assert await values(played, await played.thing("output"), "switch.on") == [False, True]


async def test_a_success_does_not_stand_against_the_state_that_comes_with_it(played, node):
    _, outcome = await answering(node, played.command("output", ON), result="confirmed", state=OFF)
    assert (outcome.result, outcome.reason) == ("failed", "reported_other_value")


async def test_fades_and_relative_values_go_only_to_a_node_that_lists_them(played, node):
    for features, expected in (((), (60, None)), (("fades", "relative_values"), ({"by": 10}, 2))):
        await node.lists(LAMP, features=features)
        await node.reports("lamp", {"light.on": True, "light.brightness": 50})
        dim = played.command("lamp", {"light.brightness": {"by": 10}}, transition_seconds=2)
        command, _ = await answering(node, dim, result="confirmed")
        sent = command.model_dump()["set"]["light.brightness"]
        assert (sent, command.transition_seconds) == expected


async def test_an_effect_is_one_command_however_often_it_is_asked_for(played, node):
    machine = {"address": "coffee", "name": "Coffee", "capabilities": ["coffee_machine", "speaker"]}
    await node.lists(switch(), machine)
    for id in ("heard", "heard", "unheard", "unheard"):
        await start_effect(played, id, "output", {"kind": "set", "set": ON})
    await start_effect(played, "say", "coffee", {"kind": "say", "text": "Hello"})
    await start_effect(played, "ready", "coffee", {"kind": "ready"})
    await node.says("command_answer", id="heard", address="output", result="confirmed", state=ON)
    await node.reports("coffee", {"coffee_machine.status": "ready"})
    await played.passes(20)
    assert [command.id for command in node.got("command")] == ["heard", "unheard"]
    assert await effects(played) == {
        "heard": ("confirmed", ""),
        "unheard": ("unconfirmed", "node_no_reply"),
        "say": ("failed", "unsupported_operation"),
        "ready": ("confirmed", ""),
    }


async def test_its_things_follow_its_status_with_one_notice(played, node):
    await node.lists(switch(), switch("second"))
    await node.reports("second", ON)

    async def statuses():
        things = (await played.things()).values()
        return {(Status.Name(it.status), it.reason, it.connected) for it in things}

    online, offline = (
        ("STATUS_ONLINE", "node_online", True),
        ("STATUS_OFFLINE", "node_offline", False),
    )

    played.clock.advance(days=3)
    assert await statuses() == {online}
    await node.becomes("offline")
    assert await statuses() == {offline}
    outcome = await played.command("output", ON)
    assert (outcome.result, outcome.reason, node.got("command")) == ("failed", "node_offline", [])
    await played.passes(5)
    assert await played.listed() == []  # Ingest lists the device.
    await node.becomes("online")
    await played.passes(5)
    assert await statuses() == {online}
    assert await played.kinds_told() == ["offline", "recovered"]
    output = await played.thing("output")
    events = [e for each in await played.announced(ThingEvents) for e in each.events]
    reasons = [event.reason for event in events if event.endpoint_id == output.id]
    assert reasons == ["", "reported_recently", "node_offline", "node_online"]
    history = (await played.call("GetEndpointHistory", id=output.id)).history
    assert {"node_offline", "node_online"} <= {entry.reason for entry in history.items}


async def test_last_words_and_things_that_never_reported_are_offline_with_it(played, node):
    await node.lists(switch(), switch("mute"))
    await node.becomes("offline")
    await node.reports("output", ON)  # A last message can be stamped just after the goodbye.
    assert {it.reason for it in (await played.things()).values()} == {"node_offline"}


async def test_the_things_of_a_node_that_is_not_heard_from_are_not_checked(played, node):
    await node.becomes("offline")
    await node.becomes("not_heard_from")
    assert (await played.thing("output")).status == Status.STATUS_NOT_CHECKED
    await node.reports("output", ON)
    assert (await played.thing("output")).status == Status.STATUS_ONLINE


async def test_nothing_is_due_for_an_idle_node_even_if_it_never_answers(played, node, new_node):
    mute = new_node("dev_mute", "")
    await played.announce(mute.claimed(HOME))
    for _ in range(8):
        await checkpoints.resync_due_nodes(played.store)
        played.clock.advance(minutes=1)
    due = (tables.nodes.c.resync_at, tables.routes.c.due_at, tables.things.c.stale_at)
    assert await rows(played, *due, tables.things.c.recheck_at) == [0, 0, 0, 0]
    assert len(mute.got("resync")) == 4
    await mute.becomes("online")
    await checkpoints.resync_due_nodes(played.store)
    assert len(mute.got("resync")) == 5


async def test_after_a_restore_its_things_are_in_doubt_until_it_has_answered(played, node):
    await restore(played)
    node.sent.clear()
    await checkpoints.resync_due_nodes(played.store)
    assert ((await played.thing("output")).reason, len(node.got("resync"))) == ("old_state", 1)
    await node.reports("output", OFF)
    assert (await played.thing("output")).reason == "reported_recently"


async def test_a_restore_does_not_give_a_sold_node_back_to_its_last_home(played, new_node):
    released, sold = new_node("dev_released", ""), new_node("dev_sold", "")
    for node in (released, sold):
        await played.announce(node.claimed(HOME))
        await node.lists(switch())
        node.released()
    sold.claimed(NEXT_HOME)
    await restore(played)
    for node in (released, sold):
        await node.lists(switch())
    assert await things_of(played, HOME) == []
    assert [thing.device_id for thing in await things_of(played, NEXT_HOME)] == [sold.id]


async def test_things_past_the_homes_limit_are_left_out_and_listed(played, node, monkeypatch):
    monkeypatch.setattr(inventory, "MAX_THINGS", 3)
    await played.lists(lamp("lamp"))
    await node.lists(switch(), switch("second"), switch("third"))
    assert (await played.things()).keys() == {"lamp", "output", "second"}
    [item] = await played.attention()
    assert (item.reason, item.subject_id) == ("things_left_out", node.id)
    assert "1 of the device's things: third" in item.explanation


async def test_an_inventory_loads_no_things_but_the_nodes_own(played, node, monkeypatch):
    await played.lists(lamp("lamp"))
    loaded, load = set(), things.from_row
    monkeypatch.setattr(things, "from_row", lambda row: loaded.add(row.address) or load(row))
    await node.lists(switch("second"))
    assert loaded == {"output"}


async def test_each_thing_is_announced_as_it_enters_a_home_and_as_it_leaves(played, new_node):
    node = new_node("dev_new", "")
    await node.lists(switch("a"))
    await played.announce(node.claimed(HOME))
    await node.lists(switch("a"), switch("b"))
    release = node.released()
    for _ in range(2):
        await played.announce(release)
    told = [(it.property_id, e) for it in await played.announced(ThingEvents) for e in it.events]
    assert {(home, event.device_id) for home, event in told} == {(HOME, node.id)}
    moves = [(event.kind, event.name) for _, event in told]
    kinds = (ThingEvent.KIND_CLAIMED, ThingEvent.KIND_RELEASED)
    assert sorted(moves) == [(kind, name) for kind in kinds for name in "ab"]


async def test_things_that_were_listed_before_the_claim_show_at_the_claim(played, new_node):
    node = new_node("dev_new", "")
    for part, address in enumerate("ab"):
        await node.says("inventory", id="i", part=part, parts=2, things=[switch(address)])
    await node.reports("a", ON)
    assert (len(node.got("inventory_stored")), len(node.got("states_stored"))) == (1, 1)
    assert await rows(played, tables.things.c.id) == [0]
    await played.announce(node.claimed(HOME))
    await checkpoints.resync_due_nodes(played.store)
    assert ((await played.things()).keys(), len(node.got("resync"))) == ({"a", "b"}, 1)


@pytest.mark.parametrize(
    ("database_kind", "order"), [("sqlite", "in turn"), ("postgresql", "claim first")]
)
async def test_the_next_owner_sees_nothing_of_the_last(played, new_node, order):
    node = new_node("dev_new", "")
    first_claim = node.claimed(HOME)
    await played.announce(first_claim)
    await node.lists(switch(name="Bedroom heater"))
    await node.reports("output", ON)
    await start_effect(played, "pending", "output", {"kind": "set", "set": OFF})
    old = await played.thing("output")
    late = [
        node.message("inventory", part=0, parts=1, things=[switch(name="Bedroom heater")]),
        node.message("states", reports=[{"address": "output", "state": {"sensor.power": 900}}]),
    ]
    played.clock.advance(seconds=10)

    moves = [node.released()]
    with pytest.raises(Problem, match="no such thing"):  # Before any event.
        await played.command("output", OFF)
    moves.append(node.claimed(NEXT_HOME))
    for event in [*(moves if order == "in turn" else reversed(moves)), first_claim]:
        await played.announce(event)
    await node.deliver(late[0])
    assert (await things_of(played, HOME), await things_of(played, NEXT_HOME)) == ([], [])
    assert await effects(played) == {"pending": ("unconfirmed", "node_left")}
    assert len(node.got("command")) == 1
    await packer.catch_up(played.store, HOME)
    past = (tables.reading_chunks.c.field, tables.status_changes.c.at, tables.node_parts.c.at)
    assert await rows(played, *past) == [0, 0, 0]

    await node.lists(switch())
    await node.deliver(late[1])
    await node.reports("output", ON | {"button.action": "single"}, ageMs=5000)
    before_the_claim = int(played.clock.now.timestamp() * 1000) - 5000
    await node.says("recount", readings={"output": [[before_the_claim, OFF]]})
    [new] = await things_of(played, NEXT_HOME)
    assert (new.id != old.id, new.name, json.loads(new.state_json)) == (True, "output", ON)
    assert new.state_updated_at == node.device.claimed_at
    played.clock.advance(seconds=1)
    assert await values(played, new, "switch.on") == [True]


async def test_a_late_release_leaves_a_node_that_the_same_home_has_claimed_again(played, new_node):
    node = new_node("dev_new", "")
    await played.announce(node.claimed(HOME))
    release = node.released()
    await played.announce(node.claimed(HOME))
    await node.lists(switch())
    await played.announce(release)
    assert (await played.things()).keys() == {"output"}


async def test_a_deleted_node_does_not_come_back_by_a_late_message(played, node):
    await played.announce(DeviceDeleted(property_id=HOME, device_id=node.id))
    await node.lists(switch())
    assert await rows(played, tables.things.c.id) == [0]


async def test_a_node_outlives_its_deleted_home(played, new_node):
    node = new_node("dev_new", "")
    await played.announce(node.claimed(NEXT_HOME))
    await node.lists(switch())
    await played.announce(PropertyDeleted(property_id=NEXT_HOME))
    await node.lists(switch())
    await played.announce(node.released())
    await node.lists(switch("again"))
    await played.announce(node.claimed(HOME))
    assert (await played.things()).keys() == {"again"}


async def test_a_spare_hub_is_not_taken_for_a_node(played, new_node):
    spare = new_node("dev_spare", HOME)
    spare.device.kind = DEVICE_KIND_HUB
    await played.announce(spare.released())
    await spare.lists(switch())
    assert (spare.sent, await played.things()) == ([], {})


async def test_known_nodes_are_heard_while_ingest_is_away(played, node, new_node, monkeypatch):
    async def away(request, timeout):
        raise UNAVAILABLE(what="ingest")

    monkeypatch.setattr(played.ingest, "GetDevices", away)
    new = new_node("dev_new", HOME)
    await node.deliver(
        new.message("inventory", part=0, parts=1, things=[]),
        node.message("states", reports=[{"address": "output", "state": ON}]),
    )
    assert (await played.state("output"), new.got("inventory_stored")) == (ON, [])
