"""`mqtt` and `event` triggers: what matches, floods, and routines that trigger themselves."""

import json

import pytest

from hearthbeat_hub.core.triggers.messages import BURST
from hearthbeat_hub.core.triggers.payloads import has, json_in, payload_is
from hearthbeat_hub.outward import (
    EventReceived,
    Interests,
    MessageReceived,
    PublishRequest,
    RequestEnded,
)
from hearthbeat_model.run import ActionResult
from tests.home_assistant import rig as assistant
from tests.hub.language import tell
from tests.hub.rig import wait
from tests.hub.watching import NOTE, Home, on

BELL = {"k": "event", "event": "bell"}
CALL = {"k": "call", "action": "script.ring"}


def mqtt(topic="door/+", **options):
    return {"k": "mqtt", "topic": topic, **options}


@pytest.mark.parametrize(
    ("wanted", "payload", "expected"),
    [
        ("on", " ON\r\n", True),
        ("on", "only", False),
        ('{"a": 1, "b": 2}', '\ufeff{"b":2,"a":1}', True),
        ('{"a": 1}', '{"a":1,"b":2}', False),
        ("null", "{}", False),
    ],
)
def test_a_payload_matches_as_people_type_it(wanted, payload, expected):
    assert payload_is(wanted, payload, json_in(payload)) is expected


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ({}, True),
        ({"command": "On", "args": {"button": 1}}, True),
        ({"args": {"button": 2}}, False),
        ({"held": 1}, False),
        ({"held": True, "steps": [1, 2.0], "none": None}, True),
        ({"steps": [1]}, False),
        ({"absent": None}, False),
        ({"id": "7"}, False),
    ],
)
def test_an_event_s_data_must_hold_what_is_asked(wanted, expected):
    data = {"command": "on", "args": {"button": "1", "more": 0}, "held": True, "steps": [1, 2]}
    assert has(data | {"none": None, "id": "007"}, wanted) is expected


def test_a_message_starts_one_run_that_can_read_it():
    says = tell("{{ trigger.id }} {{ trigger.topic }}{{ trigger.event }} {{ trigger.payload }}")
    part = tell("{{ (trigger.json or trigger.data or {}).n | default('-') }}")
    when = mqtt(payload="ring", id="ring"), mqtt(id="any"), BELL | {"data": {"n": 2}, "id": "bell"}
    home = Home(on(*when, do=[says, part]))
    home.tell(
        MessageReceived("door/a", "RING"),
        MessageReceived("door/b", '{"n":1}'),
        MessageReceived("door/a/b", "x"),
    )
    home.tell(
        EventReceived("bell", {"n": 1}),
        EventReceived("other", {"n": 2}),
        EventReceived("bell", {"n": 2}),
    )
    home.tell(MessageReceived("door/a", "late", max_age=700))
    assert home.told() == ["ring door/a RING", "-", 'any door/b {"n":1}', "1", "bell bell", "2"]
    assert home.ends()[-1] == "missed"


def test_the_hub_listens_for_enabled_triggers_and_for_every_wait():
    waits = {"k": "wait_for", "any": [mqtt("reply")], "s": 60}
    home = Home(on(mqtt(), BELL), on(mqtt("off"), do=[waits], id="off", enabled=False))
    assert home.interests == Interests(frozenset({"door/+", "reply"}), frozenset({"bell"}))
    home.install()
    assert home.interests == Interests()


@pytest.mark.parametrize(
    "text", ["[" * 150 + "]" * 150, "[" * 900 + "]" * 900, "[1e999]", '["\\ud800"]', "9" * 400]
)
def test_odd_json_in_a_message_or_an_event_survives_a_restart(text):
    do = [wait(5), tell("{{ trigger.kind }} {{ [trigger.json, trigger.data] | length }}")]
    home = Home(on(mqtt(), do=do), on(BELL, do=do, id="bell"))
    home.tell(MessageReceived("door/a", text), EventReceived("bell", {"it": json.loads(text)}))
    home.restart()
    home.run(10)
    assert sorted(home.told()) == ["event 2", "mqtt 2"]


def test_a_flood_starts_few_runs_keeps_its_last_word_and_spares_other_routines(caplog):
    home = Home(on(mqtt(), do=[tell("{{ trigger.payload }}")]), on(BELL, id="bell"))
    for number in range(2000):
        home.tell(MessageReceived("door/a", str(number)))
        home.run(0.0305)
    home.tell(EventReceived("bell", {}))
    home.run(15)
    assert home.told()[-2:] == [NOTE["text"], "1999"]
    assert len(home.runs()) == BURST + 7 + 1
    assert caplog.text.count("Messages flood the routine 'r'") == 1


@pytest.mark.parametrize(
    ("trigger", "step"),
    [(mqtt(), {"k": "publish", "topic": "door/a", "payload": [1]}), (BELL, CALL)],
)
def test_a_routine_that_triggers_itself_is_cut_and_quick_presses_are_not(trigger, step):
    def comes_back(request):
        is_message = isinstance(request, PublishRequest)
        echo = (
            MessageReceived("door/a", "[1]")
            if is_message
            else EventReceived("bell", {}, by_call=True)
        )
        home._to_hub.append(echo)
        return {"result": ActionResult.ACCEPTED}

    home = Home(on(trigger, do=[step]))
    for _ in range(8):
        home.tell(MessageReceived("door/a", "press"), EventReceived("bell", {}))
        home.run(0.2)
    assert home.ends() == ["succeeded"] * 8
    home.run(60)
    home.outside = comes_back
    home.tell(MessageReceived("door/a", "press"), EventReceived("bell", {}))
    home.run(60)
    assert sorted(home.ends()[8:]) == ["loop"] + ["succeeded"] * 5


def test_a_call_that_changes_the_thing_that_triggers_it_is_cut():
    class Toggling(assistant.Rig):
        def reach(self, token, request):
            state = "on" if self.assistant.states["switch.fan"]["state"] == "off" else "off"
            self.assistant.report("switch.fan", state, self.time)
            self._inbox.append([RequestEnded(token, ActionResult.ACCEPTED)])

    rig = Toggling()
    rig.assistant.add("switch.fan", "on")
    rig.start()
    toggle = {"k": "call", "action": "switch.toggle", "data": {"entity_id": ["switch.fan"]}}
    rig.install("switch.fan", {"k": "change", "field": "switch.on"}, toggle)
    rig.report("switch.fan", "off", wait=100)
    assert rig.ends() == ["succeeded"] * 5 + ["loop"]


@pytest.mark.parametrize(("user", "by_call"), [("abc", True), (None, False)])
def test_an_event_comes_of_a_call_if_its_context_has_a_user(user, by_call):
    rig = assistant.Rig()
    rig.start()
    rig.driver.events.want(["bell"])
    event = {"event_type": "bell", "data": {}, "context": {"id": "1", "user_id": user}}
    rig.driver.receive(json.dumps({"id": 1, "type": "event", "event": event}).encode(), rig.time)
    assert [it.by_call for it in rig.driver.events.take()] == [by_call]
