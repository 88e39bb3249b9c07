"""`call` steps and `event` triggers, against a stand-in for Home Assistant."""

import asyncio
from datetime import timedelta

import pytest

from hearthbeat_hub import host_info
from hearthbeat_hub.external import outreach
from hearthbeat_hub.home_assistant import link
from hearthbeat_hub.outward import EventReceived
from hearthbeat_hub.zigbee.link import links as zigbee_links
from hearthbeat_model.outward_values import LARGEST_HEARD
from tests.connector.fake_home_assistant import FakeHomeAssistant
from tests.external.rig import link_to, reaching, soon
from tests.home_assistant.rig import Rig
from tests.support.processes import free_port

DOOR_IEEE, LAMP_IEEE = "00:0d:6f:00:00:00:00:01", "00:0d:6f:00:00:00:00:02"


@pytest.fixture
async def assistant():
    async with FakeHomeAssistant().serving() as running:
        yield running


async def test_a_call_made_as_the_hub_starts_waits_for_the_route(assistant):
    data = {"message": 'a "b"\n', "data": {"level": 2}}
    async with reaching(link_to(assistant)) as rig:
        assert await rig.call("notify.anna", **data) == "accepted"
    assert assistant.calls == [("notify.anna", None, data)]


@pytest.mark.parametrize(
    ("code", "ended"),
    [
        ("invalid_format", "failed action_refused invalid_format: key"),
        ("home_assistant_error", "unconfirmed home_assistant_error"),
    ],
)
async def test_an_error_is_passed_on_without_home_assistants_words(assistant, code, ended):
    assistant.on_call, assistant.words = lambda: code, "'s3cret' is too short @ data['key']"
    async with reaching(link_to(assistant)) as rig:
        assert await rig.call("notify.anna", key="s3cret", other=1) == ended
    assert len(assistant.calls) == 1


async def test_what_is_computed_is_checked_before_it_leaves(assistant):
    [zigbee] = zigbee_links([f"mqtt://127.0.0.1:{free_port()}/z2m"], "hub1")
    async with reaching(zigbee, link_to(assistant)) as rig:
        for action, data, reason in [
            ("lock.unlock", {}, "guarded"),
            ("homeassistant.toggle", {"entity_id": "Lock.Door"}, "guarded"),
            ("camera.snapshot", {"filename": "{{ s3cret }}"}, "looks_like_template"),
            ("notify.anna", {"data": {"template": "{{ s3cret }}"}}, "looks_like_template"),
            ("mqtt.publish", {"topic": "z2m/door/set"}, "route_topic"),
            ("notify.anna", {"message": "\ud800"}, "invalid_value"),
            ("notify.anna", {"message": 10**400}, "invalid_value"),
        ]:
            assert await rig.call(action, **data) == f"failed {reason}"
        assert await rig.call("mqtt.publish", topic="sign") == "accepted"
    assert len(assistant.calls) == 1


async def test_a_lock_in_no_registry_still_guards_its_integration(assistant):
    assistant.report("alarm_control_panel.house", "armed_away")
    assistant.sources = {"alarm_control_panel.house": {"domain": "envisalink"}}
    async with reaching(link_to(assistant)) as rig:
        assert await rig.call("envisalink.invoke_custom_function", pgm=1) == "failed guarded"
        assert await rig.call("notify.anna") == "accepted"
    assert assistant.commands.count("entity/source") == 1


async def test_no_call_is_left_with_a_home_assistant_that_stands_still(assistant, impatient):
    async with reaching(link_to(assistant)) as rig:
        await soon(lambda: rig.links[0].route.up)
        assistant.hangs = True
        impatient("LEAVE_WITHIN")
        assert await rig.call("notify.anna") == "failed home_assistant_down"
    assert "call_service" not in assistant.commands


async def test_a_lost_connection_repeats_no_call_and_keeps_the_events(assistant, monkeypatch):
    def hang_up():
        for connection, _ in assistant._subscriptions:
            connection.transport.abort()

    monkeypatch.setattr(link, "RECONNECT", timedelta(0))
    async with reaching(link_to(assistant)) as rig:
        rig.listen(events=["bell"])
        assistant.on_call = hang_up
        assert await rig.call("notify.anna") == "unconfirmed no_reply"
        assistant.on_call = lambda: assistant.fire("bell")
        assert await rig.call("notify.ben") == "accepted"
        assert rig.of(EventReceived) == [EventReceived("bell", {})]
    assert [action for action, _, _ in assistant.calls] == ["notify.anna", "notify.ben"]


async def test_a_hub_without_home_assistant_says_so(monkeypatch):
    async with reaching() as rig:
        assert await rig.call("notify.anna") == "failed no_home_assistant"
        rig.listen(events=["bell"])
        assert "--home-assistant" in await soon(lambda: rig.unheard)
    monkeypatch.setattr(outreach, "STARTING", 0)
    async with reaching(link_to(FakeHomeAssistant())) as rig:
        assert await rig.call("notify.anna") == "failed home_assistant_down"


async def test_each_wanted_event_comes_once_and_leaves_the_routes_own_alone(assistant):
    async def heard():
        """A call's answer comes behind all that was said before it."""
        await rig.call("notify.anna")
        for kind in ("bell", "zha_event", "other"):
            assistant.fire(kind, entity_id="light.lamp")
        assistant.fire("bell", large="x" * LARGEST_HEARD)
        assistant.report("light.lamp", "on")
        rig.told.clear()
        await rig.call("notify.anna")
        assert rig.links[0].route.read("t", "ha:light.lamp", (), host_info.uptime()) == []
        return [it.event for it in rig.of(EventReceived)]

    assistant.report("light.lamp", "off")
    async with reaching(link_to(assistant)) as rig:
        rig.listen(events=["bell", "zha_event", "state_changed"])
        assert await heard() == ["bell", "zha_event", "state_changed"]
        rig.listen(events=["other"])
        assert await heard() == ["other"]
        subscribed = set(assistant._subscriptions.values())
    assert "bell" not in subscribed
    assert {"zha_event", "state_changed"} <= subscribed


async def test_an_event_that_the_token_may_not_hear_needs_attention(assistant):
    assistant.is_admin = False
    async with reaching(link_to(assistant)) as rig:
        rig.listen(events=["bell"])
        assert (await soon(lambda: rig.unheard)).startswith("bell (Home Assistant tells it only")
        rig.listen()
        await asyncio.sleep(0)
        assert rig.unheard == ""


def test_an_event_after_a_stall_has_no_known_age():
    rig = Rig()
    rig.start()
    rig.driver.events.want(["bell"])
    rig.run(10)
    for stall in (0, 60):
        rig.time += stall
        rig.assistant.fire("bell")
        rig.run(0)
    live, stalled = rig.driver.events.take()
    assert (live.max_age, stalled.max_age >= 60) == (0, True)


@pytest.fixture(scope="module")
def guarded():
    rig = Rig()
    assistant = rig.assistant
    assistant.registries["area"] += [
        {"area_id": "hall", "name": "Hall", "floor_id": "ground", "labels": ["way_in"]},
        {"area_id": "den", "name": "Den", "floor_id": "top"},
    ]
    assistant.registries["device"] += [
        {"id": "door", "area_id": "hall", "labels": ["z"], "connections": [["zigbee", DOOR_IEEE]]},
        {"id": "bolt", "parent_device_id": "door"},
        {"id": "lamp", "area_id": "hall", "connections": [["zigbee", LAMP_IEEE]]},
    ]
    left_out = {"id": "abc123", "labels": ["no_hearthbeat"]}
    assistant.add("lock.door", "locked", {"platform": "zha", "device_id": "bolt"} | left_out)
    assistant.add("sensor.door_battery", "50", {"platform": "zha", "device_id": "door"})
    assistant.add("light.hall", "on", {"platform": "zha", "device_id": "lamp"})
    assistant.add("alarm_control_panel.house", "disarmed", {"platform": "mqtt"})
    for name, entry, members in [
        ("scene.welcome", {"labels": ["arrival"]}, ["lock.door"]),
        ("scene.film", {"area_id": "den"}, ["light.hall"]),
        ("scene.edited", {}, ["light.hall"]),
        ("group.inner", {}, ["alarm_control_panel.house", "group.outer"]),
        ("group.outer", {}, ["group.inner"]),
    ]:
        assistant.add(name, "unknown", entry)
        assistant.states[name]["attributes"]["entity_id"] = members
    rig.start()
    edited = assistant.states["scene.edited"] | {"attributes": {"entity_id": ["lock.door"]}}
    assistant.fire("state_changed", entity_id="scene.edited", old_state={}, new_state=edited)
    rig.run(0)
    return rig.driver.guarded


@pytest.mark.parametrize(
    ("action", "data"),
    [
        ("homeassistant.toggle", {"entity_id": "ALL"}),
        ("homeassistant.toggle", {"entity_id": "abc123"}),
        ("homeassistant.toggle", {"entity_id": "light.hall, group.outer"}),
        ("homeassistant.toggle", {"device_id": "door"}),
        ("homeassistant.toggle", {"area_id": ["den", "hall"]}),
        ("homeassistant.toggle", {"floor_id": "ground"}),
        ("homeassistant.toggle", {"label_id": "z"}),
        ("homeassistant.toggle", {"label_id": "way_in"}),
        ("homeassistant.turn_on", {"label_id": "arrival"}),
        ("scene.turn_on", {"entity_id": "scene.welcome"}),
        ("scene.turn_on", {"entity_id": "scene.edited"}),
        ("scene.turn_on", {"entity_id": "all"}),
        ("scene.turn_on", {"label_id": "arrival"}),
        ("scene.apply", {"entities": {"group.outer": "off"}}),
        ("zha.issue_zigbee_cluster_command", {"ieee": DOOR_IEEE.upper()}),
        ("zha.issue_zigbee_group_command", {"group": 1}),
        ("zha.anything", {"entity_id": "sensor.door_battery"}),
        ("zha.anything", {"area_id": "hall"}),
        ("zha.anything", {"device_id": "lamp", "broadcast": True}),
        ("mqtt.publish", {"topic": "alarm/command"}),
    ],
)
def test_every_way_to_a_lock_or_an_alarm_is_guarded(guarded, action, data):
    assert guarded.could_be_worked_by(action, data)


@pytest.mark.parametrize(
    ("action", "data"),
    [
        ("light.turn_off", {"entity_id": "all"}),
        ("light.turn_off", {"area_id": "hall"}),
        ("homeassistant.toggle", {"area_id": "den", "entity_id": "light.hall"}),
        ("homeassistant.restart", {}),
        ("scene.turn_on", {"entity_id": "scene.film"}),
        ("scene.turn_on", {"area_id": "hall"}),
        ("zha.issue_zigbee_cluster_command", {"ieee": LAMP_IEEE.upper()}),
        ("zwave_js.multicast_set_value", {"broadcast": True}),
        ("mqtt.reload", {}),
        ("notify.anna", {"message": "lock.door"}),
    ],
)
def test_what_cannot_reach_one_is_not(guarded, action, data):
    assert not guarded.could_be_worked_by(action, data)
