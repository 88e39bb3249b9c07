"""The whole connector, between a fake Home Assistant and a fake gateway."""

import asyncio
import os
import subprocess
from datetime import timedelta

import pytest

from hearthbeat_connector.client import Connector, Refused
from hearthbeat_connector.home_assistant import bridge, jobs, mirror
from hearthbeat_connector.home_assistant.mapping_file import CoffeeMachine
from hearthbeat_connector.home_assistant.things import Choices
from hearthbeat_model.readings import battery_is_low
from tests.connector.fake_home_assistant import TOKEN, FakeHomeAssistant
from tests.connector.running import running
from tests.support.platform import HEARTHBEAT
from tests.support.processes import child
from tests.support.waiting import eventually

COFFEE = CoffeeMachine(switch="switch.espresso", status="sensor.espresso")
ON = {"kind": "set", "set": {"light.on": True}}
SAY = {"kind": "say", "text": "Coffee is ready"}


@pytest.fixture(autouse=True)
def timings(monkeypatch):
    monkeypatch.setattr(bridge, "RECONNECT", timedelta(seconds=0.05))
    monkeypatch.setattr(mirror, "SETTLING", timedelta(seconds=0.05))
    monkeypatch.setattr(jobs, "PING_PATIENCE", timedelta(seconds=20))  # For a busy machine.


@pytest.fixture
def impatient(monkeypatch):
    """Jobs have 30 s to arrive, and are then watched for half a second."""
    monkeypatch.setattr(jobs, "ANSWERING", timedelta(seconds=29.5))


@pytest.fixture
def house():
    house = FakeHomeAssistant()
    house.report("light.hall", "off")
    house.report("light.infrared", "off", assumed_state=True)
    house.report("lock.door", "unlocked")
    house.report("media_player.kitchen", "idle", volume_level=0.5)
    house.report("alarm_control_panel.house", "disarmed")
    house.report("tts.piper", "unknown")
    house.report("switch.espresso", "off")
    house.report("sensor.espresso", "standby")
    return house


def connect(gateway, house, token=TOKEN):
    choices = Choices(coffee_machines=(COFFEE,), alarm_code="1234")
    return bridge.Bridge(Connector(gateway.url, "app", "secret"), house.url, token, choices).run()


@pytest.fixture
async def assistant(gateway, house):
    async with house.serving(), running(connect(gateway, house)):
        await eventually(lambda: gateway.states)
        yield house


async def test_a_change_in_home_assistant_is_pushed(gateway, assistant):
    assistant.report("switch.espresso", "on")
    assistant.report("sensor.espresso", "Ready")
    ready = {"coffee_machine.power": True, "coffee_machine.status": "ready"}
    await eventually(lambda: gateway.states["switch.espresso"] == ready)
    assert gateway.things["switch.espresso"].capabilities == ("coffee_machine",)


async def test_a_command_is_answered_with_what_the_entity_then_reports(gateway, assistant):
    job = gateway.offer("light.hall", ON)
    await eventually(lambda: assistant.calls)
    assistant.report("light.hall", "on", brightness=128)
    assert (await gateway.answer(job)).state == {"light.on": True, "light.brightness": 50}
    assert assistant.calls == [("light.turn_on", "light.hall", {})]


async def test_a_service_call_that_returns_confirms_nothing(gateway, assistant, impatient):
    answer = await gateway.ask("light.hall", **ON)
    calls = await eventually(lambda: assistant.calls)
    assert (answer.outcome, answer.state, len(calls)) == ("state", {}, 1)


async def test_an_assumed_state_confirms_nothing(gateway, assistant):
    assistant.on_call = lambda: assistant.report("light.infrared", "on", assumed_state=True)
    assert (await gateway.ask("light.infrared", **ON)).state == {}
    assert gateway.things["light.infrared"].assumed_state


@pytest.mark.parametrize(
    ("code", "outcome"),
    [("service_validation_error", "refused"), ("home_assistant_error", "provider_down")],
)
async def test_an_error_is_a_refusal_only_if_nothing_can_have_happened(
    gateway, assistant, code, outcome
):
    assistant.on_call = lambda: code
    answer = await gateway.ask("alarm_control_panel.house", kind="security", mode="away")
    assert (answer.outcome, answer.state) == (outcome, {})
    assert assistant.calls[0][::2] == ("alarm_control_panel.alarm_arm_away", {"code": "1234"})


async def test_a_jammed_lock_is_driven_once_however_often_it_is_asked(gateway, assistant):
    assistant.on_call = lambda: assistant.report("lock.door", "jammed")
    for _ in range(2):
        answer = await gateway.ask("lock.door", kind="set", set={"lock.locked": True})
        assert answer.state == {"lock.jammed": True}
    assert len(assistant.calls) == 1


@pytest.mark.parametrize(("state", "jammed"), [("unlocking", False), ("jammed", True)])
async def test_a_lock_between_its_ends_is_neither_locked_nor_unlocked(
    gateway, assistant, state, jammed
):
    assistant.report("lock.door", state)
    await eventually(lambda: gateway.states["lock.door"] == {"lock.jammed": jammed})
    assistant.report("lock.door", "locked")
    await eventually(lambda: gateway.states["lock.door"].get("lock.locked"))


async def test_a_white_beyond_a_lamps_range_is_done_at_the_end_of_that_range(gateway, assistant):
    lamp = {"supported_color_modes": ["color_temp"], "min_color_temp_kelvin": 2202}
    assistant.report("light.hall", "on", color_temp_kelvin=4000, **lamp)
    await eventually(lambda: gateway.things["light.hall"].limits)
    assistant.on_call = lambda: assistant.report("light.hall", "on", color_temp_kelvin=2202, **lamp)
    answer = await gateway.ask("light.hall", 600, kind="set", set={"light.colorTemp": 2000})
    assert answer.state["light.colorTemp"] == 2202
    assert assistant.calls == [("light.turn_on", "light.hall", {"color_temp_kelvin": 2202})]


async def test_a_devices_diagnostic_battery_shows_on_its_lock(gateway, assistant):
    assistant.registries["entity"] = [
        {"id": "1", "entity_id": "lock.door", "device_id": "d"},
        {"id": "2", "entity_id": "sensor.cell", "device_id": "d", "entity_category": "diagnostic"},
    ]
    assistant.report("sensor.cell", "80", device_class="battery")
    await eventually(lambda: gateway.states.get("1", {}).get("sensor.battery") == 80)
    assistant.report("sensor.cell", "4", device_class="battery")
    await eventually(lambda: battery_is_low(gateway.states["1"]))
    assert "2" not in gateway.things


async def test_music_sets_the_volume_before_it_plays(gateway, assistant):
    job = gateway.offer(
        "media_player.kitchen", {"kind": "music", "action": "play", "media": "radio", "volume": 20}
    )
    await eventually(lambda: len(assistant.calls) == 2)
    assistant.report("media_player.kitchen", "playing", volume_level=0.2)
    assert (await gateway.answer(job)).state == {"speaker.playing": True, "speaker.volume": 20}
    assert [call[0] for call in assistant.calls] == [
        "media_player.volume_set",
        "media_player.play_media",
    ]


async def test_speech_is_played_when_the_player_starts_and_falls_idle(gateway, assistant):
    def speak():
        assistant.report("media_player.kitchen", "playing", media_content_id="/api/tts_proxy/a.mp3")
        assistant.report("media_player.kitchen", "idle")

    assistant.on_call = speak
    assert (await gateway.ask("media_player.kitchen", **SAY)).played
    data = {"media_player_entity_id": "media_player.kitchen", "message": "Coffee is ready"}
    assert assistant.calls == [("tts.speak", "tts.piper", data)]


async def test_speech_that_is_never_seen_to_start_is_not_played(gateway, assistant, monkeypatch):
    monkeypatch.setattr(jobs, "SPEECH_START", timedelta(seconds=0.1))
    answer = await gateway.ask("media_player.kitchen", seconds=600, **SAY)
    assert (answer.outcome, answer.played) == ("state", False)


async def test_speech_without_an_engine_is_refused(gateway, assistant):
    assistant.remove("tts.piper")
    assert (await gateway.ask("media_player.kitchen", **SAY)).reason == "no_speech_engine"


async def test_an_unavailable_entity_is_suspected_and_then_a_miss(gateway, assistant):
    assistant.report("light.hall", "unavailable")
    await eventually(lambda: gateway.suspects == ["light.hall"])
    assert (await gateway.ask("light.hall", kind="read")).outcome == "no_answer"
    assert (await gateway.ask("light.hall", **ON)).outcome == "no_answer"
    assert assistant.calls == []
    assistant.report("light.hall", "unknown")
    assert (await gateway.ask("light.hall", kind="read")).outcome == "busy"


async def test_home_assistant_stopping_and_starting_is_no_miss(gateway, house):
    async def read():
        return (await gateway.ask("light.hall", kind="read")).outcome

    async with running(connect(gateway, house)):
        async with house.serving():
            await eventually(lambda: gateway.states)
            cut_short = gateway.offer("light.hall", ON)
            await eventually(lambda: house.calls)
        assert (await gateway.answer(cut_short)).outcome == "provider_down"
        assert await read() == "provider_down"

        house.phase = "STARTING"
        house.report("light.hall", "unavailable")
        house.commands.clear()
        async with house.serving():
            await eventually(lambda: len(house.commands) > 1)
            assert await read() == "provider_down"
            house.report("light.hall", "on")
            house.phase = "RUNNING"
            await eventually(lambda: gateway.states["light.hall"] == {"light.on": True})
            # One suspect has the platform ask, and so learn that Home Assistant is down.
            assert (len(gateway.suspects), len(house.calls)) == (1, 1)


async def test_a_home_assistant_that_hangs_is_sent_no_call_to_wake_up_to(
    gateway, assistant, monkeypatch
):
    monkeypatch.setattr(jobs, "PING_PATIENCE", timedelta(seconds=0.1))
    assistant.hangs = True
    assert (await gateway.ask("light.hall", **ON)).outcome == "provider_down"
    assert "call_service" not in assistant.commands


async def test_a_registered_entity_keeps_its_address_through_a_new_entity_id(gateway, assistant):
    def register(entity_id, name):
        assistant.registries["entity"] = [{"id": "abc", "entity_id": entity_id}]
        assistant.report(entity_id, "on", friendly_name=name)
        assistant.fire("entity_registry_updated")

    register("light.new", "New")
    await eventually(lambda: "abc" in gateway.states)
    assistant.remove("light.new")
    register("light.porch", "Porch")
    await eventually(lambda: gateway.things["abc"].name == "Porch")
    await gateway.ask("abc", **ON)
    assert assistant.calls == [("light.turn_on", "light.porch", {})]


async def test_a_wrong_token_is_tried_once_and_named(gateway, house):
    async with house.serving():
        with pytest.raises(Refused, match="refused the token"):
            await connect(gateway, house, token="wrong")


async def test_too_many_entities_are_refused_with_the_way_out(gateway, house):
    for number in range(2000):
        house.report(f"sensor.n{number}", "1")
    async with house.serving():
        with pytest.raises(Refused, match=r"2007 things.*2000.*--exclude"):
            await connect(gateway, house)


async def test_the_command_takes_variables_as_pasted_and_stops_on_sigterm(gateway, house):
    variables = {
        "HEARTHBEAT_URL": f"{gateway.url}/#code=abc",
        "HEARTHBEAT_APP_ID": "app",
        "HEARTHBEAT_APP_SECRET": "secret",
        "HEARTHBEAT_HOME_ASSISTANT_URL": f" {house.url.upper()}/",
        "HEARTHBEAT_HOME_ASSISTANT_TOKEN": f"{TOKEN}\r\n",
        "HEARTHBEAT_INCLUDE": "Light, lock, area: Living room",
        "HEARTHBEAT_EXCLUDE": "*.infrared",
    }
    house.registries["entity"] = [{"id": "abc", "entity_id": "sensor.espresso", "area_id": "den"}]
    house.registries["area"] = [{"area_id": "den", "name": "Living room"}]
    # A script's `&` starts it with Ctrl-C ignored.
    command = [
        "sh",
        "-c",
        'trap "" INT; exec "$@"',
        "sh",
        *HEARTHBEAT,
        "connector",
        "home-assistant",
    ]
    async with house.serving():
        with child(command, env=os.environ | variables, stderr=subprocess.DEVNULL) as process:
            await eventually(lambda: gateway.states)
            process.terminate()
            assert await asyncio.to_thread(process.wait) == 0
    assert list(gateway.things) == ["light.hall", "lock.door", "abc"]
