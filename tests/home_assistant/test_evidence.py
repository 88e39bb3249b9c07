"""What starts a routine, what confirms a write, and what counts against a thing."""

import pytest

from tests.home_assistant.rig import LAMP, becomes, pressed
from tests.hub.rig import OFF, ON

GUESTS, DOOR = "input_boolean.guests", "binary_sensor.door"
CONFIRMED = ("confirmed", None)


@pytest.fixture
def guests(rig):
    rig.assistant.add(GUESTS, "off")
    rig.start()
    rig.install(GUESTS, becomes("switch.on", True))
    return rig


def test_a_helper_starts_a_routine_that_drives_a_lamp(guests):
    guests.report(GUESTS, "on")
    assert guests.assistant.calls == [("light.turn_on", LAMP, {})]
    assert guests.ends() == ["succeeded"]


@pytest.mark.parametrize("unseen", ["disconnected", "hub restarted", "unavailable"])
def test_a_change_that_was_not_seen_is_shown_and_is_no_edge(guests, unseen):
    if unseen == "unavailable":
        guests.report(GUESTS, "unavailable", restored=True)
    else:
        guests.disconnect()
    guests.report(GUESTS, "on")
    {"disconnected": guests.connect, "hub restarted": guests.start}.get(unseen, list)()
    guests.report(GUESTS, "on", 10, colour="blue")
    assert guests.read(GUESTS) == ("state", None)
    assert (guests.state(GUESTS)["switch.on"], guests.ends()) == (True, [])
    guests.report(GUESTS, "off")
    guests.report(GUESTS, "on")
    assert guests.ends() == ["succeeded"]


@pytest.mark.parametrize(
    ("kind", "field", "ends"),
    [("motion", "sensor.occupancy", []), ("smoke", "sensor.smoke", ["succeeded"])],
)
def test_of_what_is_found_on_connecting_only_an_alarm_starts_a_routine(rig, kind, field, ends):
    rig.assistant.add(DOOR, "unknown", device_class=kind)
    rig.start()
    rig.install(DOOR, becomes(field, True))
    rig.disconnect()
    rig.report(DOOR, "on", device_class=kind)
    rig.connect()
    assert (rig.state(DOOR), rig.ends()) == ({field: True}, ends)


@pytest.mark.parametrize(
    ("state", "attributes", "answer"),
    [
        ("unknown", {}, ("busy", "nothing_reported")),
        ("unavailable", {"restored": True}, ("busy", "briefly_unavailable")),
        ("on", {"assumed_state": True}, ("refused", "cannot_be_read")),
    ],
)
def test_what_home_assistant_does_not_know_is_no_sign_of_life(rig, state, attributes, answer):
    rig.assistant.add("switch.plug", state, **attributes)
    rig.start()
    assert rig.read("switch.plug") == answer
    rig.run(400)
    assert rig.reports("switch.plug") == []


def test_an_assumed_state_is_switched_and_toggled_and_never_confirmed(rig):
    rig.assistant.add("switch.radio", "off", assumed_state=True)
    rig.start()
    for _ in range(2):
        assert rig.command("switch.radio", {"switch.on": "toggle"}) == (
            "unconfirmed",
            "assumed_state",
        )
    assert [call[0] for call in rig.assistant.calls] == ["switch.turn_on", "switch.turn_off"]


@pytest.mark.parametrize(
    ("error", "wanted", "outcome"),
    [
        (None, OFF, CONFIRMED),
        (None, ON, ("unconfirmed", "no_report")),
        ("home_assistant_error", OFF, ("unconfirmed", "home_assistant_error")),
        ("service_validation_error", OFF, ("failed", "refused")),
    ],
)
def test_a_lamp_that_stays_off_confirms_only_a_call_that_went_well(rig, error, wanted, outcome):
    rig.start()
    rig.assistant.on_call = lambda: error
    assert rig.command(LAMP, wanted, 30) == outcome
    assert len(rig.assistant.calls) == 1


def test_a_lamp_that_settles_elsewhere_has_failed(rig):
    modes = {"supported_color_modes": ["brightness"]}
    rig.assistant.report(LAMP, "on", brightness=10, **modes)
    rig.start()
    rig.assistant.on_call = lambda: rig.assistant.report(LAMP, "on", brightness=128, **modes)
    assert rig.command(LAMP, {"light.brightness": 90}, 30) == ("failed", "reported_other_value")


def test_a_moving_cover_is_not_confirmed_by_the_position_that_it_heads_for(rig):
    rig.assistant.add("cover.blind", "open", current_position=100, supported_features=7)
    rig.start()
    heading = {"current_position": 20, "supported_features": 7}
    rig.assistant.on_call = lambda: rig.assistant.report("cover.blind", "closing", **heading)
    assert rig.command("cover.blind", {"cover.position": 20}) == ("unconfirmed", "still_moving")


def test_a_jammed_lock_is_not_driven(rig):
    rig.assistant.add("lock.door", "jammed")
    rig.start()
    assert rig.command("lock.door", {"lock.locked": True}, 15) == ("jammed", "jammed")
    assert rig.assistant.calls == []


def test_no_part_of_a_write_is_sent_on_a_later_connection(rig):
    rig.assistant.add("climate.hall", "off", hvac_modes=["off", "heat"], supported_features=1)
    rig.start()
    wanted = {"thermostat.mode": "heat", "thermostat.target": 20}
    assert rig.driver.write("ha:climate.hall", wanted, rig.time) == []
    rig.flush_route()
    rig.assistant.work()
    rig.disconnect()
    rig.connect()
    rig.run(60)
    assert [call[0] for call in rig.assistant.calls] == ["climate.set_hvac_mode"]


def test_a_home_assistant_that_hangs_answers_no_read_and_is_sent_no_unlock(rig):
    rig.assistant.add("lock.door", "locked")
    rig.start()
    rig.assistant.hangs = True
    assert rig.read(LAMP) == ("busy", "home_assistant_down")
    assert rig.command("lock.door", {"lock.locked": False}, 10) == ("failed", "route_stalled")
    rig.run(15)
    assert rig.driver.hangs
    assert not any("call_service" in text for text in rig.assistant.unread)


def test_a_restart_is_the_route_being_down_and_no_dead_device(rig):
    rig.start()
    rig.report(LAMP, "unavailable")
    rig.disconnect()
    assert rig.troubles().keys() == {"home_assistant_unreachable"}
    rig.assistant.phase = "NOT_RUNNING"
    rig.connect()
    rig.run(300)
    assert rig.read(LAMP) == ("provider_down", "home_assistant_starting")
    rig.assistant.phase = "RUNNING"
    rig.run(100)
    assert rig.read(LAMP) == ("busy", "briefly_unavailable")
    rig.report(LAMP, "off", 200)
    assert (rig.suspects(), rig.troubles()) == (set(), {})


def test_an_entity_that_stays_unavailable_is_found_unasked_and_a_blip_is_not(rig):
    rig.start()
    rig.report(LAMP, "unavailable", 20)
    rig.report(LAMP, "off", 60)
    assert rig.suspects() == set()
    rig.report(LAMP, "unavailable", 40)
    assert (rig.suspects(), rig.read(LAMP)) == ({LAMP}, ("no_answer", "unavailable"))
    assert (rig.command(LAMP, ON), rig.assistant.calls) == (("failed", "unavailable"), [])
    before = len(rig.reports(LAMP))
    rig.report(LAMP, "off", 6)
    assert len(rig.reports(LAMP)) > before


def test_an_integration_that_loses_every_device_is_named_and_its_devices_are_not_dead(rig):
    lamps = [f"light.zigbee_{n}" for n in range(3)]
    for lamp in lamps:
        rig.assistant.registries["device"].append({"id": f"of {lamp}"})
        entry = {"device_id": f"of {lamp}", "config_entry_id": "stick", "platform": "zha"}
        rig.assistant.add(lamp, "on", entry)
    rig.start()
    for lamp in lamps:
        rig.report(lamp, "unavailable")
    rig.run(60)
    assert rig.read(lamps[0]) == ("busy", "integration_down")
    assert "zha integration" in rig.troubles()["announcements_skipped"]
    rig.report(lamps[1], "on", 20)
    assert (rig.read(lamps[0]), rig.troubles()) == (("busy", "briefly_unavailable"), {})
    rig.run(120)
    assert rig.read(lamps[0]) == ("no_answer", "unavailable")


def test_a_quiet_thing_stays_heard_without_using_up_the_checks(rig):
    rig.start()
    rig.run(60)
    reads, read = [], rig.driver.read
    rig.driver.read = lambda *given: reads.append(given) or read(*given)
    rig.run(900)
    assert (len(rig.reports(LAMP)) >= 5, reads) == (True, [])


def test_an_event_entity_presses_each_time_and_not_when_it_is_restored(rig):
    kinds = {"event_types": ["short", "long"], "event_type": "short"}
    rig.assistant.add("event.remote", rig.date().isoformat(), **kinds)
    rig.start()
    rig.install("event.remote", pressed("short"))
    for _ in range(2):
        rig.report("event.remote", last := rig.date().isoformat(), **kinds)
    for restored in (last, rig.date(-3600).isoformat()):
        rig.report("event.remote", "unavailable", 0)
        rig.report("event.remote", restored, **kinds)
    assert rig.things()["event.remote"].actions == ("short", "long")
    assert rig.ends() == ["succeeded"] * 2


def test_a_routine_that_presses_its_own_button_runs_once(rig):
    bell = "input_button.bell"
    rig.assistant.add(bell, "unknown")
    rig.start()
    rig.install(bell, pressed("press"), {"k": "thing", "w": [[[0], {"setting.action": "press"}]]})
    rig.assistant.on_call = lambda: rig.assistant.report(bell, rig.date(1).isoformat(), rig.time)
    rig.report(bell, rig.date().isoformat(), 60)
    assert (rig.ends(), len(rig.assistant.calls)) == (["succeeded"], 1)


def test_a_remote_is_learnt_from_its_first_press_and_outlasts_a_restart(rig):
    rig.assistant.registries["device"].append({"id": "d", "name": "Dimmer"})
    entry = {"device_id": "d", "entity_category": "diagnostic"}
    rig.assistant.add("sensor.cell", "80", entry, device_class="battery")
    rig.start()
    rig.assistant.fire("zha_event", device_id="d", endpoint_id=1, command="step", args=[1, 43])
    rig.run(12)
    rig.start()
    remote = rig.things()["d"]
    assert (remote.name, remote.actions) == ("Dimmer", ("step", "step_1"))
    assert rig.state("d") == {"sensor.battery": 80}
    rig.install("d", pressed("step_1"))
    for direction in (0, 1):
        rig.assistant.fire("zha_event", device_id="d", command="step", args=[direction, 43])
        rig.run(1)
    assert rig.ends() == ["succeeded"]


def test_a_token_that_cannot_hear_remotes_is_shown(rig):
    rig.assistant.is_admin = False
    rig.assistant.add("light.zigbee", "on", {"platform": "zha"})
    rig.start()
    assert "administrator" in rig.troubles()["announcements_skipped"]
