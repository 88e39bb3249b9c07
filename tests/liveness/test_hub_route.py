import asyncio
import json
from datetime import timedelta

import pytest

from hearthbeat.common.v1.common_pb2 import STATUS_OFFLINE, STATUS_ONLINE, Page, Scope
from hearthbeat.gateway.v1.events_pb2 import PropertyChanged, PropertyDeleted
from hearthbeat.ingest.v1.ingest_pb2 import HubAssigned
from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat_chassis import times
from hearthbeat_chassis.errors import Problem
from hearthbeat_model import thing_messages as things
from tests.liveness.peers import HOME, Hub, lamp, sensor
from tests.support.screen import watching
from tests.support.waiting import eventually

ON, OFF = {"light.on": True}, {"light.on": False}
MISS = {"outcome": "no_answer"}
only_sqlite = pytest.mark.parametrize("database_kind", ["sqlite"])


def verdict(thing):
    result = pb.CheckResult.Name(thing.check.result).removeprefix("CHECK_RESULT_").lower()
    return thing.reason, result, thing.check.reason


async def refusal(call):
    with pytest.raises(Problem) as raised:
        await call
    return raised.value.kind, raised.value.reason, raised.value.field


async def test_a_thing_keeps_its_id_and_the_households_name_through_renames_and_absence(home, hub):
    await hub.list_things(lamp("a", "Old"), lamp("b", "Old\x00<b>"))
    first = await home.things()
    assert first["b"].name == "Old <b>"
    await home.edit("a", name=" Reading lamp ", enabled=False)
    await hub.list_things()
    assert await home.things() == {}
    await hub.list_things(lamp("a", "New"), lamp("b", "New"))
    assert {a: (t.id, t.name, t.enabled) for a, t in (await home.things()).items()} == {
        "a": (first["a"].id, "Reading lamp", False),
        "b": (first["b"].id, "New", True),
    }
    await home.call("DeleteEndpoint", id=first["a"].id)
    assert (await refusal(home.call("GetEndpoint", id=first["a"].id)))[0] == 404
    await hub.list_things(lamp("a", "New"))
    back = await home.thing("a")
    assert (back.id, back.name, back.enabled) == (first["a"].id, "New", True)


@only_sqlite
async def test_only_the_assigned_hub_counts_and_a_new_one_is_asked_to_resync(home, hub, client):
    await hub.list_things(lamp("a"))
    before, second = await home.thing("a"), await Hub(client, "hub_two").connect()
    await home.announce(
        HubAssigned(property_id=HOME, device_id="hub_two", revision=2),
        HubAssigned(property_id=HOME, device_id="hub_one", revision=1),
    )
    await eventually(lambda: second.got(things.Resync))
    await hub.say(things.States(id="late", reports=[things.Report(address="a", state=ON)]))
    await home.drained("THINGS")
    await second.list_things(lamp("a"))
    assert await home.thing("a") == before


@only_sqlite
async def test_a_repeated_value_is_an_event_but_a_repeated_inventory_or_an_older_report_is_not(
    home, hub, client
):
    def states():
        shown = screen.shown(pb.EndpointsChanged)
        return [json.loads(event.endpoints[0].state_json) for event in shown]

    async with watching(client, HOME) as screen:
        await hub.list_things(lamp("a"))
        await hub.list_things(lamp("a"))
        for state, age in ((ON, 30), (ON, 20), ({}, 25), ({"light.brightness": 5}, 0)):
            await hub.report({"a": state, "stranger": ON}, age_ms=age * 1000)
        await eventually(lambda: ON | {"light.brightness": 5} in states())
    assert states() == [{}, ON, ON, ON | {"light.brightness": 5}]
    announced = await eventually(lambda: home.events(pb.HomeChanged))
    assert [event.revision for event in announced] == [1]


async def test_a_refresh_marks_only_what_really_missed_twice(home, hub):
    names = ["well", "dead", "once", "busy", "lost", "off"]
    await hub.list_things(*map(lamp, names), sensor("motion"))
    await hub.report({"dead": OFF}, age_ms=60_000)
    before = await home.thing("dead")
    await home.edit("off", enabled=False)
    hub.dead.add("dead")
    hub.script["once"] = [MISS]
    hub.script["busy"] = [{"outcome": "busy"}]
    hub.script["lost"] = [MISS, {"outcome": "provider_down", "reason": "route_down"}]

    found = await home.refresh()
    assert {address: verdict(thing) for address, thing in found.items()} == {
        "well": ("reported_recently", "answered", ""),
        "dead": ("no_answer", "no_answer", "no_answer"),
        "once": ("reported_recently", "answered", ""),
        "busy": ("no_state_yet", "inconclusive", "busy"),
        "lost": ("no_state_yet", "inconclusive", "route_down"),
        "off": ("disabled", "skipped", "disabled"),
        "motion": ("no_state_yet", "skipped", "sleepy"),
    }
    assert hub.reads == {"well": 1, "dead": 2, "once": 2, "busy": 1, "lost": 2}
    dead = found["dead"]
    assert (dead.state_json, dead.state_updated_at) == (before.state_json, before.state_updated_at)
    assert "The route to busy was busy" in found["busy"].explanation

    assert (await home.command("dead", ON)).result == "confirmed"
    assert not (await home.thing("dead")).HasField("unreachable_since")
    history = (await home.call("GetEndpointHistory", id=dead.id)).history
    assert [item.status for item in history.items[:3]] == [
        STATUS_ONLINE,
        STATUS_OFFLINE,
        STATUS_ONLINE,
    ]
    assert 0 < history.uptime < 1


@only_sqlite
async def test_a_report_between_the_two_misses_outweighs_them(home, hub):
    await hub.list_things(lamp("a"))
    hub.dead.add("a")
    refresh = asyncio.create_task(home.refresh())
    await eventually(lambda: hub.reads["a"])
    await hub.report({"a": ON})
    assert (await refresh)["a"].status == STATUS_ONLINE
    assert hub.reads["a"] == 2


@only_sqlite
async def test_a_hub_that_says_nothing_marks_nothing_and_confirms_nothing(home, hub):
    await hub.list_things(lamp("a"))
    hub.mute = True
    found, outcome = await asyncio.gather(home.refresh(), home.command("a", ON))
    assert verdict(found["a"]) == ("no_state_yet", "inconclusive", "hub_no_reply")
    assert (outcome.result, outcome.reason) == ("unconfirmed", "hub_no_reply")
    assert "look at the device" in outcome.advice
    assert outcome.explanation.startswith("The hub did not reply about a.")
    assert len(hub.got(things.Command)) == len(hub.got(things.Read)) == 1


@only_sqlite
async def test_a_hub_that_is_offline_or_long_unheard_is_not_asked(home, hub, ingest):
    await hub.list_things(lamp("a"))
    for reason, name, value in (
        ("hub_not_heard", "silence", timedelta(seconds=201)),
        ("hub_offline", "status", STATUS_OFFLINE),
        ("no_hub", "hub_id", None),
    ):
        setattr(ingest, name, value)
        assert verdict((await home.refresh())["a"]) == ("no_state_yet", "inconclusive", reason)
        outcome = await home.command("a", ON)
        assert (outcome.result, outcome.reason) == ("failed", reason)
    assert hub.got(things.Read | things.Command) == []


async def test_a_refresh_of_500_finds_the_50_dead_and_names_them_once(home, hub):
    await hub.list_things(*(lamp(f"{n:03}") for n in range(500)))
    hub.dead = {f"{n:03}" for n in range(0, 500, 10)}
    found = await home.refresh()
    assert {a for a, thing in found.items() if thing.status == STATUS_OFFLINE} == hub.dead
    assert sum(thing.status == STATUS_ONLINE for thing in found.values()) == 450
    [(kind, text)] = await eventually(home.notifications)
    assert kind == "offline" and all(name in text for name in hub.dead)

    listed, token = [], ""
    for _ in range(3):
        page = await home.call("ListEndpoints", page=Page(size=200, token=token))
        listed, token = listed + [thing.address for thing in page.items], page.next_page_token
    assert (listed, token) == (sorted(found), "")


@pytest.mark.parametrize("database_kind", ["postgresql"])
async def test_two_replicas_refreshing_at_once_record_and_tell_a_failure_once(home, hub, replica):
    async with replica() as other:
        await hub.list_things(*(lamp(f"{n:02}") for n in range(12)), per_part=1)
        hub.dead = {"03", "07"}
        for found in await asyncio.gather(home.refresh(), other.refresh()):
            assert {a for a, thing in found.items() if thing.status != STATUS_ONLINE} == hub.dead
        await eventually(home.notifications)
        await hub.report({"03": ON, "07": ON})
        await eventually(lambda: len(home.notifications()) > 1)
        assert [kind for kind, _ in home.notifications()] == ["offline", "recovered"]
        history = (await other.call("GetEndpointHistory", id=found["03"].id)).history
    reasons = [item.reason for item in history.items]
    assert reasons == ["reported_recently", "no_answer", "no_state_yet"]


@only_sqlite
async def test_a_sleepy_thing_is_offline_only_after_a_silent_day(home, hub):
    await hub.list_things(sensor("quiet"), sensor("chatty"))
    await hub.report({"quiet": {"sensor.battery": 3}}, age_ms=25 * 3600 * 1000)
    assert (await home.thing("quiet")).reason == "old_state"
    await hub.report({"chatty": {}}, silent=["quiet", "chatty"], suspects=["chatty"])
    found = await home.things()
    assert (found["quiet"].reason, found["chatty"].reason) == (
        "silent_for_a_day",
        "reported_recently",
    )
    assert "battery" in found["quiet"].explanation
    await hub.report({"quiet": {}})
    assert (await home.thing("quiet")).connected


async def test_a_command_with_one_idempotency_key_is_sent_once(home, hub):
    await hub.list_things(lamp("a"))
    toggle = {"light.on": "toggle"}
    outcomes = await asyncio.gather(
        *(home.command("a", toggle, idempotency_key="k\x00") for _ in "abc")
    )
    outcomes.append(await home.command("a", toggle, idempotency_key="k\x00"))
    assert [outcome.result for outcome in outcomes] == ["confirmed"] * 4
    [sent] = hub.got(things.Command)
    assert sent.set == toggle and sent.expires_at <= times.now() + timedelta(seconds=5)
    reused = await refusal(home.command("a", OFF, idempotency_key="k\x00"))
    assert reused == (409, "idempotency_key_reused", "")


async def test_a_group_command_reaches_each_enabled_member_with_what_it_can_take(home, hub):
    plug = lamp("plug", capabilities=["switch"], fields=["switch.on"])
    await hub.list_things(
        lamp("dim"), lamp("plain", fields=["light.on"]), lamp("off"), lamp("far"), plug
    )
    room = await home.room("Hall", "dim", "plain", "off", "plug")
    await home.edit("off", enabled=False)
    wanted = ON | {"light.brightness": 40}
    answer = await home.call("CommandGroup", room_id=room.id, set_json=wanted)
    assert [item.result for item in answer.items] == ["confirmed"] * 2
    assert {c.address: c.set for c in hub.got(things.Command)} == {"dim": wanted, "plain": ON}

    await home.call("CommandGroup", property_id=HOME, set_json=OFF)
    assert {c.address for c in hub.got(things.Command)[2:]} == {"dim", "plain", "far"}
    assert (await home.command("off", ON)).reason == "disabled"
    await home.call("DeleteRoom", id=room.id)
    assert not any(thing.HasField("room_id") for thing in (await home.things()).values())


async def test_a_hub_is_sent_only_the_commands_that_its_inventory_says_it_understands(home, hub):
    up = {"light.brightness": {"by": 10}}
    await hub.list_things(lamp("a"))
    refused = await home.command("a", up), await home.command("a", ON, transition_seconds=0)
    assert [(it.result, it.reason) for it in refused] == [("failed", "hub_too_old")] * 2
    assert hub.got(things.Command) == []

    await hub.list_things(lamp("a"), features=("fades", "relative_values", "teleport"))
    assert (await home.command("a", up, transition_seconds=2)).result == "confirmed"
    [sent] = hub.got(things.Command)
    assert sent.model_dump(include={"set", "transition_seconds"}) == {
        "set": up,
        "transitionSeconds": 2,
    }


async def test_a_command_outside_a_things_own_range_is_never_sent(home, hub):
    own = {"fields": ["setting.delay"], "limits": {"setting.delay": {"min": 1, "max": 60}}}
    await hub.list_things(lamp("a", capabilities=["setting"], **own), lamp("b"))
    late = {"setting.delay": 61}
    assert await refusal(home.command("a", late)) == (422, "invalid_value", "set.setting.delay")
    [item] = (await home.call("CommandGroup", property_id=HOME, set_json=late)).items
    assert (item.reason, hub.got(things.Command)) == ("invalid_value", [])
    assert (await home.command("a", {"Setting.Delay": 60})).result == "confirmed"


async def test_what_a_newer_hub_lists_or_reports_voids_nothing_else(home, hub):
    limits = {"light.brightness": {"min": 5}, "mower.height": {"type": "hologram"}}
    fields = {"fields": ["mower.height", "light.brightness"], "limits": limits, "wheels": 4}
    mower = {"address": "a", "name": "a", "capabilities": ["mower", "light"], **fields}
    state = {"mower.height": 3, "mower.route": [1, 2], "light.brightness": 7}
    for message in (
        {"type": "inventory", "id": "i", "part": 0, "parts": 1, "things": [mower]},
        {"type": "states", "id": "s", "reports": [{"address": "a", "state": state}]},
    ):
        await hub.client.jetstream().publish(f"things.{hub.id}", json.dumps(message).encode())
    await eventually(lambda: things.StatesStored(id="s") in hub.received)
    thing = await home.thing("a")
    assert (thing.capabilities, thing.fields) == (["light"], ["light.brightness"])
    assert json.loads(thing.limits_json) == {"light.brightness": {"min": 5}}
    assert json.loads(thing.state_json)["light.brightness"] == 7


async def test_bad_requests_and_other_homes_are_refused_by_name(home, hub):
    await hub.list_things(lamp("a"))
    id, room = (await home.thing("a")).id, await home.room("Hall")
    theirs = (await home.call("CreateRoom", property_id="prop_other", name="Hall")).room
    assert await refusal(home.edit("a", room_id=theirs.id)) == (422, "invalid_field", "roomId")
    assert await refusal(home.edit("a", name="x\x00")) == (422, "invalid_field", "name")
    assert await refusal(home.command("a", {"light.on": 7})) == (422, "invalid_field", "set")
    assert await refusal(home.command("a", {"fan.on": True})) == (
        422,
        "unsupported_field",
        "set.fan.on",
    )
    assert (await refusal(home.call("GetEndpoint", id="\x00")))[0] == 404
    for method, fields in [
        *(
            (f"{verb}Endpoint", {"id": id})
            for verb in ("Get", "Update", "Delete", "Refresh", "Command")
        ),
        ("GetEndpointHistory", {"id": id}),
        ("UpdateRoom", {"id": room.id}),
        ("DeleteRoom", {"id": room.id}),
        ("CommandGroup", {"room_id": room.id}),
        ("CommandGroup", {"property_id": HOME}),
    ]:
        stranger, viewer = (
            Scope(permitted_property_ids=["prop_other"]),
            Scope(forbidden_property_ids=[HOME]),
        )
        assert (await refusal(home.call(method, scope=stranger, **fields)))[0] == 404
        assert (await refusal(home.call(method, scope=viewer, **fields)))[0] == 403
    await home.call("UpdateRoom", id=room.id, name="玄関")
    assert [room.name for room in (await home.call("ListRooms")).items] == ["玄関"]


@only_sqlite
async def test_explanations_use_the_newest_time_zone_of_the_home(home, hub):
    await home.announce(
        PropertyChanged(property_id=HOME, revision=2, time_zone="Asia/Kathmandu"),
        PropertyChanged(property_id=HOME, revision=1, time_zone="UTC"),
    )
    await hub.list_things(lamp("a"))
    await hub.report({"a": ON})
    thing = await home.thing("a")
    local = times.from_timestamp(thing.state_updated_at) + timedelta(hours=5, minutes=45)
    assert f"{local:%H:%M}" in thing.explanation


async def test_nothing_that_comes_late_brings_a_deleted_home_back(home, hub):
    await hub.list_things(lamp("a"))
    await home.room("Hall", "a")
    await home.announce(
        PropertyDeleted(property_id=HOME),
        PropertyDeleted(property_id=HOME),
        HubAssigned(property_id=HOME, device_id=hub.id, revision=9),
    )
    await hub.say(things.Inventory(id="late", part=0, parts=1, things=[lamp("b")]))
    await home.drained("THINGS")
    assert (await refusal(home.room("Hall")))[0] == 404
    left = await home.call("GetHome")
    assert not left.rooms and not left.endpoints
