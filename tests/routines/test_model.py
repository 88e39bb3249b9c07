import pytest
from pydantic import ValidationError

from hearthbeat_chassis.errors import Problem
from hearthbeat_gateway.web import request_parser
from hearthbeat_model.routine import Routine
from tests.routines.house import COFFEE, WAIT, room, state, write


def read(**fields):
    return Routine.model_validate({"name": "Test", "do": [WAIT], **fields})


def test_a_routine_as_people_type_it_reads_as_the_clean_one():
    typed = read(
        when=[
            {"kind": "Manual"},
            {"kind": " TIME ", "at": " 7:05"},
            {"kind": "time", "at": "２２：３０:00"},
            state("lamp", " Light.ColorTemp ", 2700, "GT"),
            state("heating", "thermostat.mode", " Heat"),
        ],
        only=[{"kind": "Days", "days": ["Monday", "TUES", " thurs. ", "sun"]}],
    )
    clean = read(
        when=[
            {"kind": "time", "at": "07:05"},
            {"kind": "time", "at": "22:30"},
            state("lamp", "light.colorTemp", 2700, "gt"),
            state("heating", "thermostat.mode", "heat"),
        ],
        only=[{"kind": "days", "days": ["mon", "tue", "thu", "sun"]}],
    )
    assert typed.model_dump_json() == clean.model_dump_json()
    assert clean.model_dump(mode="json")["when"][0]["at"] == "07:05"


def test_a_manual_entry_does_not_count_towards_the_ten_triggers():
    assert len(read(when=[{"kind": "manual"}, *[{"kind": "time", "at": "7:00"}] * 10]).when) == 10


@pytest.mark.parametrize(
    ("fields", "where", "says"),
    [
        *[
            ({"when": [{"kind": "time", "at": at}]}, "at", "HH:MM")
            for at in ("07:00Z", "07:00+01:00", "24:00", "7", "07:00:00.5", "7:5", 1350, True)
        ],
        ({"only": [{"kind": "days", "days": ["s"]}]}, 0, "'mon'"),
        ({"do": [{"kind": "wait", "seconds": True}]}, "seconds", "not true or false"),
        ({"do": [{"kind": "wait", "seconds": 3601}]}, "seconds", "3600"),
        ({"do": [WAIT] * 256}, "do", "255"),
        ({"do": [write("a", {"Light.Brightness": 0})]}, "light.brightness", "from 1 to 100"),
        ({"enabled": 1}, "enabled", "boolean"),
        (
            {"when": [{"kind": "sun", "event": "sunset", "offsetMinutes": True}]},
            "offsetMinutes",
            "number",
        ),
        ({"when": [state("a", "light.on", True, "gt")]}, "op", "not a number"),
        ({"when": [state("a", "light.on", 1)]}, "value", "true or false"),
        ({"when": [state("a", "sensor.temperature", True)]}, "value", "a number"),
        ({"when": [state("a", "sensor.co2", "9", "lt")]}, "value", "a number"),
        ({"when": [state("a", "sensor.co2", 10**400, "lt")]}, "value", "a number from"),
        ({"when": [state("a", "sensor.note", "a\0b")]}, "value", "one line"),
        ({"do": [{"kind": "music", "action": "play"}]}, "music", "either"),
        (
            {"do": [{"kind": "music", "action": "play", "thingId": "a", "roomId": "b"}]},
            "music",
            "either",
        ),
        ({"do": [write("a", waitForReady=True)]}, "waitForReady", "coffee_machine.power"),
        (
            {"do": [write("a", {"coffee_machine.power": False}, waitForReady=True)]},
            "waitForReady",
            "true",
        ),
        ({"do": [room("a", COFFEE, waitForReady=True)]}, "waitForReady", "Extra"),
        ({"urgent": True}, "urgent", "step 1"),
        ({"urgent": True, "do": [write("a", COFFEE, waitForReady=True)]}, "urgent", "no waits"),
    ],
)
def test_a_mistake_is_refused_at_its_field_with_what_would_be_right(fields, where, says):
    with pytest.raises(ValidationError) as raised:
        read(**fields)
    first = raised.value.errors()[0]
    assert [part for part in first["loc"] if part != "plain"][-1] == where
    assert says in first["msg"]


@pytest.mark.parametrize(
    ("step", "field", "says"),
    [
        ({"kind": "wait"}, "seconds", "is required, and must be a whole number"),
        ({"kind": "wait", "seconds": 3601}, "seconds", "must be less than or equal to 3600"),
        ({"kind": "notify", "text": 5}, "text", "must be text"),
        ({"kind": "wait", "seconds": {"template": 5}}, "seconds.template", "must be text"),
        ({"kind": "wait", "seconds": {"templat": "a"}}, "seconds.templat", "mean template?"),
        ({"kind": "let", "values": {"1st": 1}}, "values.1st", "digits and underscores"),
        (write("a", {"person.home": True}), "set", "or setting.<name>"),
    ],
)
def test_the_api_names_a_field_that_could_be_computed_and_its_plain_type(step, field, says):
    with pytest.raises(Problem) as raised:
        request_parser.document(
            Routine, {"name": "a", "do": [{"kind": "repeat", "times": 2, "do": [step]}]}
        )
    assert raised.value.field == f"do[0].do[0].{field}"
    assert raised.value.detail.endswith(says)
