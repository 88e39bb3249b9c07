"""What each of Home Assistant's constructs becomes. `make compare` proves that they act alike."""

from pathlib import Path
from typing import Any

import pytest

from tests.importing.folders import LAMP_ON, automation, document, one, translated

ON = {"kind": "thing", "thingId": "light_lamp", "set": {"light.on": True}}
LOG = "{action: logbook.log, data: {message: Hi}}"
START = "{trigger: homeassistant, event: start}"
MOVING = "{trigger: state, entity_id: cover.blind, attribute: hs_color, to: opening}"


def pause(seconds: float) -> dict[str, object]:
    return {"kind": "wait", "seconds": {"template": f"{{{{ {seconds} }}}}"}}


def state(thing: str, field: str, value: object, **more: object) -> dict[str, object]:
    return {"kind": "state", "thingId": thing, "field": field, "value": value, **more}


def sets(thing: str, wanted: dict[str, object]) -> dict[str, object]:
    return {"kind": "thing", "thingId": thing, "set": wanted}


@pytest.mark.parametrize(
    ("given", "ours"),
    [
        (
            "{platform: state, entity_id: lock.door, from: locked, for: '0:05'}",
            state("lock_door", "lock.locked", False, forSeconds=300, floorSeconds=0),
        ),
        (
            "{trigger: state, entity_id: person.anna, from: home}",
            state("person_anna", "person.place", "home", op="ne", floorSeconds=0)
            | {"from": "home"},
        ),
        (
            "{trigger: state, entity_id: cover.blind, to: open}",
            state("cover_blind", "cover.position", 0, op="gt", floorSeconds=0),
        ),
        (
            "{trigger: device, domain: binary_sensor, type: not_opened, device_id: d,"
            " entity_id: binary_sensor.door}",
            state("binary_sensor_door", "sensor.on", False, floorSeconds=0),
        ),
        (
            "{trigger: light.turned_on, target: {entity_id: light.lamp}}",
            state("light_lamp", "light.on", True, floorSeconds=0),
        ),
        ("{trigger: time_pattern, hours: /2}", {"kind": "every", "cron": "0 */2 * * *"}),
        (
            "{trigger: time, at: input_datetime.alarm}",
            {"kind": "time", "variableId": "input_datetime_alarm"},
        ),
        (
            "{trigger: sun, event: sunset, offset: '-00:45:00'}",
            {"kind": "sun", "event": "sunset", "offsetMinutes": -45},
        ),
        (
            "{trigger: state, entity_id: input_button.bell}",
            {"kind": "button", "thingId": "input_button_bell", "action": "press"},
        ),
    ],
)
def test_triggers(tmp_path: Path, given: str, ours: object) -> None:
    item, routine = one(tmp_path, when=given)
    assert (item.fit, item.needs_home_assistant, routine["when"]) == ("exact", False, [ours])


@pytest.mark.parametrize(
    ("given", "ours"),
    [
        (
            "{action: light.turn_on, target: {entity_id: light.lamp},"
            " data: {brightness: 128, color_temp: 250}}",
            [
                sets(
                    "light_lamp",
                    {"light.on": True, "light.brightness": 50, "light.colorTemp": 4000},
                )
            ],
        ),
        (
            "{service: light.turn_on, data: {entity_id: light.lamp, brightness_pct: 0}}",
            [sets("light_lamp", {"light.on": False})],
        ),
        (
            "{action: homeassistant.turn_on, entity_id: group.downstairs}",
            [ON, sets("switch_plug", {"switch.on": True})],
        ),
        ("{action: lock.lock, entity_id: lock.door}", [sets("lock_door", {"lock.locked": True})]),
        (
            "{action: input_number.decrement, entity_id: input_number.level}",
            [sets("input_number_level", {"variable.value": {"by": -2}})],
        ),
        (
            "{action: notify.mobile_app_anna, data: {message: Hi}}",
            [{"kind": "notify", "text": "Hi", "recipients": ["mobile_app_anna"]}],
        ),
        ("{scene: scene.cosy}", [sets("light_lamp", {"light.on": True, "light.brightness": 20})]),
        ("{delay: 1:30}", [{"kind": "wait", "seconds": 90}]),
        ("{delay: {milliseconds: 200}}", [pause(0.2)]),
        (
            "{action: fan.turn_on, entity_id: fan.a},"
            " {action: fan.set_percentage, entity_id: fan.a, data: {percentage: 33}}",
            [sets("fan_a", {"fan.on": True, "fan.speed": 33})],
        ),
        (
            "{scene: scene.shade}",
            [sets("cover_blind", {"cover.position": 0}), sets("cover_blind", {"cover.tilt": 0})],
        ),
        ("{action: script.flash, data: {which: lamp}}", [ON]),
        (
            f"{{condition: state, entity_id: input_boolean.guests, state: 'on'}}, {LAMP_ON}",
            [
                {
                    "kind": "if",
                    "only": [state("input_boolean_guests", "variable.value", True)],
                    "then": [ON],
                }
            ],
        ),
    ],
)
def test_actions_with_a_step_of_their_own(tmp_path: Path, given: str, ours: object) -> None:
    beside = """
        scene:
          - {name: Cosy, entities: {light.lamp: {state: on, brightness: 51}}}
          - {name: Shade, entities: {cover.blind: closed}}
        script: {flash: {sequence: {action: light.turn_on, entity_id: "light.{{ which }}"}}}
    """
    item, routine = one(tmp_path, beside, do=given)
    assert (item.fit, item.needs_home_assistant, routine["do"]) == ("exact", False, ours)


@pytest.mark.parametrize(
    "parts",
    [
        {"do": "{action: light.turn_on, entity_id: light.lamp, data: {flash: long}}"},
        {"do": "{action: notify.phone, data: {message: Hi, data: {actions: [{action: OK}]}}}"},
        {"do": "{action: script.elsewhere}"},
        {"when": "{trigger: event, event_type: knock}"},
        {"when": "{trigger: state, entity_id: cover.blind, to: opening}"},
    ],
)
def test_the_rest_needs_home_assistant(tmp_path: Path, parts: dict[str, str]) -> None:
    item, _ = one(tmp_path, **parts)
    assert (item.fit, item.needs_home_assistant) == ("exact", True)


@pytest.mark.parametrize(
    ("parts", "fit", "word"),
    [
        ({"when": "{trigger: time, at: 22:30}"}, "changed", "22:30 is taken as a time"),
        ({"when": "{trigger: state, entity_id: light.a, to: on}"}, "changed", "no quotes"),
        ({"when": "{trigger: state, entity_id: light.a}"}, "changed", "attributes"),
        ({"when": "{trigger: state, entity_id: light.a, to: unavailable}"}, "changed", "offline"),
        ({"when": "{trigger: state, entity_id: sun.sun, to: below_horizon}"}, "changed", "minutes"),
        (
            {"when": "{trigger: state, entity_id: person.a, from: home, to: null, for: 60}"},
            "changed",
            "one new state to another",
        ),
        (
            {"do": "{action: a.b, data: {at: '{{ as_timestamp(now()) | timestamp_local }}'}}"},
            "changed",
            "whole seconds",
        ),
        ({"do": "{repeat: {count: 3, sequence: {delay: 0.1}}}"}, "changed", "apart"),
        ({"when": START}, "changed", "when the hub starts"),
        ({"when": f"{MOVING}, {MOVING.replace('opening', 'null')}", "do": LOG}, "changed", "first"),
        ({"do": "{delay: 5}", "more": "mode: queued"}, "changed", "turn"),
        ({"do": "{delay: !env_var PAUSE 5}"}, "changed", "PAUSE"),
        ({"when": "{trigger: webhook, webhook_id: a}"}, "unsupported", "webhook"),
        ({"when": "{trigger: sun, event: sunset, early: 1}"}, "unsupported", "early"),
        ({"do": "{action: lock.open, entity_id: lock.door}"}, "unsupported", "lock.open"),
        ({"more": "conditions: '{{ states.light | count > 1 }}'"}, "unsupported", "states.light"),
        ({"do": "{repeat: {count: 500, sequence: {delay: 1}}}"}, "unsupported", "refused"),
    ],
)
def test_no_difference_goes_untold(tmp_path: Path, parts: Any, fit: str, word: str) -> None:
    item, _ = one(tmp_path, **parts)
    assert item.fit == fit
    assert word in item.notes[0]


def test_after_sunset_ends_at_midnight(tmp_path: Path) -> None:
    _, routine = one(tmp_path, more="conditions: {condition: sun, after: sunset}")
    evening = {"kind": "time", "after": "12:00", "before": "00:00"}
    assert routine["only"] == [{"kind": "sun", "is": "down"}, evening]


def test_an_action_that_a_template_names_becomes_a_branch(tmp_path: Path) -> None:
    when = "{trigger: state, entity_id: switch.plug, to: ~}"
    do = "{action: 'light.turn_{{ trigger.to_state.state }}', entity_id: light.lamp}"
    [step] = one(tmp_path, when=when, do=do)[1]["do"]
    assert step["only"] == [{"kind": "template", "template": "{{ trigger.value }}"}]
    assert (step["then"], step["else"]) == ([ON], [sets("light_lamp", {"light.on": False})])


def test_branches_stay_side_by_side_when_a_script_in_one_waits(tmp_path: Path) -> None:
    do = f"{{parallel: [{{action: script.pause}}, {LAMP_ON}]}}"
    [step] = one(tmp_path, "script: {pause: {sequence: {delay: 4}}}", do=do)[1]["do"]
    assert step["branches"][1] == {"do": [ON]}


def test_a_group_is_tested_by_its_members(tmp_path: Path) -> None:
    more = "conditions: {condition: state, entity_id: group.downstairs, state: 'off'}"
    members = [state("light_lamp", "light.on", True), state("switch_plug", "switch.on", True)]
    assert one(tmp_path, more=more)[1]["only"] == [{"kind": "not", "of": members}]


def test_a_routine_whose_last_run_is_read_notes_it(tmp_path: Path) -> None:
    more = "conditions: '{{ now() - this.attributes.last_triggered > timedelta(hours=1) }}'"
    _, routine = one(tmp_path, more=more)
    assert routine["only"][0]["template"] == "{{ now.timestamp - one_last_triggered.value > 3600 }}"
    assert routine["do"][0]["set"] == {"variable.value": {"template": "{{ now.timestamp }}"}}


def test_a_lamp_that_a_script_has_just_set_is_sent_both_values_and_nothing_overtakes_it(
    tmp_path: Path,
) -> None:
    beside = f"script: {{reset: {{sequence: {LAMP_ON.replace('_on', '_off')}}}}}"
    plug = "{action: switch.turn_on, entity_id: switch.plug}"
    item, routine = one(tmp_path, beside, do=f"{{action: script.reset}}, {LAMP_ON}, {plug}")
    later = [pause(0), ON, pause(0), sets("switch_plug", {"switch.on": True})]
    assert (item.fit, routine["do"][1:]) == ("exact", later)


@pytest.mark.parametrize(
    ("when", "event"),
    [(START, "homeassistant_started"), ("{trigger: state, entity_id: light.a}", "state_changed")],
)
def test_only_a_routine_that_needs_home_assistant_anyway_takes_its_events(
    tmp_path: Path, when: str, event: str
) -> None:
    free, _ = one(tmp_path, when=when)
    bound, routine = one(tmp_path, when=when, do=LOG)
    assert (free.fit, free.needs_home_assistant) == ("changed", False)
    assert (bound.fit, routine["when"][0]["event"]) == ("exact", event)


@pytest.mark.parametrize(("before", "fit"), [("", "exact"), ("{delay: 5},", "changed")])
def test_what_no_thing_shows_is_read_from_the_event(tmp_path: Path, before: str, fit: str) -> None:
    when = "{trigger: state, entity_id: device_tracker.car, to: null}"
    do = """{action: a.b, data: {north: "{{ state_attr('device_tracker.car', 'latitude') }}"}}"""
    item, routine = one(tmp_path, when=when, do=before + do)
    template = "{{ trigger.data.new_state.attributes.get('latitude') }}"
    assert (item.fit, routine["do"][-1]["data"]) == (fit, {"north": {"template": template}})


@pytest.mark.parametrize(
    ("mode", "fit", "ours"),
    [("single", "exact", "ignore"), ("restart", "exact", "restart"), ("queued", "changed", None)],
)
def test_a_scripts_mode_holds_across_its_callers(
    tmp_path: Path, mode: str, fit: str, ours: str | None
) -> None:
    runs, script = automation(do="{action: script.nap}"), "sequence: {delay: 4}"
    files = {"automations.yaml": runs * 2, "scripts.yaml": f"nap: {{mode: {mode}, {script}}}"}
    [item, _] = (found := translated(tmp_path, files)).items
    assert (item.fit, document(found, item.routine_id)["do"][0].get("ifRunning")) == (fit, ours)


def test_a_member_of_a_group_that_has_no_step_gets_a_call(tmp_path: Path) -> None:
    beside = "group more: {guard: [light.lamp, camera.porch, sensor.attic]}"
    _, routine = one(tmp_path, beside, do="{action: homeassistant.turn_on, entity_id: group.guard}")
    call = {
        "kind": "call",
        "action": "homeassistant.turn_on",
        "data": {"entity_id": "camera.porch"},
    }
    assert routine["do"] == [ON, call]


def test_a_script_is_one_routine_for_all_that_run_it(tmp_path: Path) -> None:
    runs = automation(do="{action: script.greet}")
    files = {"automations.yaml": runs * 2, "scripts.yaml": f"greet: {{sequence: [{LAMP_ON}]}}"}
    found = translated(tmp_path, files)
    assert [it.name for it in found.routines.values()] == ["greet", "One", "One 2"]
    assert found.items[0].nested == found.items[1].nested == tuple(found.scripts)


def test_an_automation_that_another_switches_gets_a_variable(tmp_path: Path) -> None:
    off = "{action: automation.turn_off, entity_id: automation.night_light}"
    found = translated(
        tmp_path, {"automations.yaml": automation("Night light") + automation(do=off)}
    )
    switched, switching = (document(found, it.routine_id) for it in found.items)
    assert switched["only"] == [state("automation_night_light", "variable.value", True)]
    assert switching["do"] == [sets("automation_night_light", {"variable.value": False})]
    assert [it.variable.initial for it in found.variables.values()] == [True]


def test_a_target_that_is_one_of_many_stays_within_the_depth_of_a_routine(tmp_path: Path) -> None:
    lamps = ", ".join(f"light.lamp_{it}" for it in range(30))
    when = f"{{trigger: state, entity_id: [{lamps}], to: 'on', for: 60}}"
    do = "{action: light.turn_off, entity_id: '{{ trigger.entity_id }}'}"
    item, routine = one(tmp_path, when=when, do=do)
    assert (item.fit, str(routine["do"]).count("light.on")) == ("exact", 30)
