"""Reading and writing the file, for a home that needs no platform."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from hearthbeat_cli.client.routine_file import syntax, writer
from hearthbeat_model.document import Name
from hearthbeat_model.routine import Routine
from tests.client.paper import AWKWARD, faults, home_of, read, with_entry


@pytest.mark.parametrize(
    ("section", "typed", "expected"),
    [
        ("when", "time: 22:30", {"at": "22:30"}),
        ("when", "Time: 7:05:09", {"at": "07:05:09"}),
        ("when", "time: 12am", {"at": "00:00"}),
        ("when", "time: 12:15 P.M.", {"at": "12:15"}),
        ("when", "{kind: Time, at: 6:00}", {"at": "06:00"}),
        ("when", "sun: Sunset\noffset_minutes: -1h 30min", {"offsetMinutes": -90}),
        ("when", "phrase: 007", {"text": "007"}),
        ("when", "phrase: good\xa0night", {"text": "good night"}),
        ("when", "button: remote\naction: on", {"thingId": "thing_4", "action": "on"}),
        ("when", "state: Sensor\nfield: leak\nvalue: On", {"field": "sensor.leak", "value": True}),
        ("when", "state: Sensor\nfield: mode\nvalue: off", {"value": "off"}),
        ("when", "state: Sensor\nfield: sensor.x\nvalue: '5'", {"value": "5"}),
        ("when", "state: Heating\nfield: mode\nvalue: off", {"value": "off"}),
        ("when", "state: Lamp\nfield: Light.colorTemp\nvalue: '2700'", {"value": 2700}),
        ("when", "presence: vacant\nroom: hall\nforSeconds: 1.5 min", {"forSeconds": 90}),
        ("only", "days: [Mon, tuesday, Thurs, Sundays]", {"days": ["mon", "tue", "thu", "sun"]}),
        ("only", "days: Fri - Mon, wed", {"days": ["fri", "sat", "sun", "mon", "wed"]}),
        ("only", "days: Weekends", {"days": ["sat", "sun"]}),
        ("only", "time: 10pm to 6:00", {"after": "22:00", "before": "06:00"}),
        ("only", "time:\n  after: 22:00\n  before: 6:00", {"after": "22:00", "before": "06:00"}),
        ("do", "thing: KU\u0308CHE\nset: OFF", {"thingId": "thing_1", "set": {"light.on": False}}),
        ("do", "thing: Lamp\nset: {colour_temp: 2700K}", {"set": {"light.colorTemp": 2700}}),
        ("do", "thing: Heating\nset: {mode: off}", {"set": {"thermostat.mode": "off"}}),
        ("do", "room: Hall\nset: {target: -18 °C}", {"set": {"thermostat.target": -18}}),
        ("do", "set: {brightness: 080%}\nroom: Hall", {"set": {"light.brightness": 80}}),
        ("do", "room: All\nset: {light.on: 'on'}\nexcept: Lamp", {"excludeThingIds": ["thing_0"]}),
        (
            "do",
            "thing: Lamp\nset:\n  Brightness:\n    By: -10%\ntransition_seconds: 10 min",
            {"set": {"light.brightness": {"by": -10}}, "transitionSeconds": 600},
        ),
        ("do", "thing: Lamp\nset: on\ntransitionSeconds: .5 s", {"transitionSeconds": 0.5}),
        ("do", "thing: Lamp\nset: {effect: Okay}", {"set": {"light.effect": "Okay"}}),
        ("do", "room: Hall\nset: {Setting.LED: off}", {"set": {"setting.led": False}}),
        ("do", "room: Hall\nset: {setting.led: 'off'}", {"set": {"setting.led": "off"}}),
        ("do", "wait: {seconds: 5}", {"seconds": 5}),
        ("do", "room: Hall\nmusic: play\nvolume: 30%", {"kind": "music", "volume": 30}),
        ("do", "<<: {thing: Lamp, set: on}\nset: off", {"set": {"light.on": False}}),
    ],
)
def test_values_are_read_as_people_type_them(section, typed, expected):
    [wanted] = read(with_entry(section, typed)).routines
    [entry] = writer.essence(wanted.routine)[section]
    assert {key: entry[key] for key in expected} == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("start", ["", "- ", "routines:\r\n- ", "---\r\n---\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, start):
    [wanted] = read(f"{start}{{name: Küche, do: {{wait: 1}}}}\r\n".encode(encoding)).routines
    assert wanted.routine == Routine(name="Küche", do=[{"kind": "wait", "seconds": 1}])


@pytest.mark.parametrize(
    ("section", "typed", "line", "message"),
    [
        ("when", "time: 22.30", 4, "time must be the home's own time as HH:MM"),
        ("when", "buton: Remote", 4, "Did you mean “button”?"),
        ("when", "sun: sunsett", 4, "Did you mean “sunset”?"),
        ("when", "sun: sunset\noffsetMinutes: 90 s", 5, "must be whole minutes"),
        ("when", "state: Lamp\nfield: light.brigthness\nvalue: 1", 5, "“light.brightness”?"),
        ("only", "days:\n- Mon\n- Tusday", 6, "Did you mean “Tuesday”?"),
        ("do", "set: on\nthing: Lmap", 5, "No thing is called “Lmap”. Did you mean “Lamp”?"),
        ("do", "thing: Lamp\nsett: on", 5, "Did you mean “set”?"),
        ("do", "thing: Lamp", 4, "set is missing"),
        ("do", "thing: Lamp\nset:\n  color: #ff0000\n\n", 6, "starts with # or holds"),
        ("do", "thing: Lamp\nset: {brightness: 0}", 5, "from 1 to 100"),
        ("do", "thing: Lamp\nset: {brightness: +10}", 5, "up or down by a step"),
        ("do", "thing: Lamp\nset: {brightness: '-10%'}", 5, "up or down by a step"),
        ("do", "room: Hall\nset: {colorTemp: +2000 K}", 5, "up or down by a step"),
        ("do", "room: Hall\nset: {position: -0}", 5, "up or down by a step"),
        ("do", "room: Hall\nset: {target: +1.5}", 5, "up or down by a step"),
        ("do", "music: play\nroom: Hall\nvolume: +10", 6, "up or down by a step"),
        ("do", "thing: Lamp\nset: {brightness: {by: 0}}", 5, "other than 0"),
        ("do", "thing: Lamp\nset: {on: {by: 1}}", 5, "light.on must be true"),
        ("do", "thing: Heating\nset: {target: 20}\ntransitionSeconds: 5", 6, "only for a set"),
        ("do", "thing: Heating\nset: {light.on: on}", 5, "is a thermostat, not a light"),
        ("do", "room: Hall\nset: off", 5, "could be light.on, switch.on or fan.on"),
        ("do", "room:\nset: {light.on: off}", 4, "room has no value"),
        ("do", "say: Hello\nrooms: all", 5, "cannot be the whole home"),
        ("do", "wait: 1\nwait: 2", 5, "Is a dash missing?"),
        ("do", "thing: Lamp\nset: on\nthing: Küche", 6, "given twice. Is a dash missing?"),
        ("do", "wait:5", 4, "a space after the colon"),
        ("do", "notify: Note: this", 4, "needs quotes"),
        ("do", "notify: 'Open\n\n", 4, "not YAML"),
        ("do", "notify: !Fire now", 4, "starts with !"),
        ("do", "routine: test", 1, "may not run itself: “Test” → “Test”"),
    ],
)
def test_a_fault_gives_its_line_and_the_way_out(section, typed, line, message):
    [(at, text)] = faults(with_entry(section, typed))
    assert (at, message in text) == (line, True), text


LAUGHS = "- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# Nothing\n", "The file is empty"),
        ("```yaml\nroutines: []\n```", "Leave out the lines of ```"),
        ("routine: []", "Did you mean “routines”?"),
        ("- {name: A, do: {wait: 1}}\n- {name: a, do: {wait: 2}}", "on line 1 already"),
        ("name: A\ndo:\n\t- wait: 1", "no tabs"),
        ("name: Küche".encode("latin-1"), "Save it as UTF-8"),
        ('name: "\\U99999999"', "an escape"),
        ("%YAML 1.3\n---\n[]", "a directive"),
        ("&loop [*loop]", "loops"),
        pytest.param("[" * 1000, "not YAML", id="deep"),
        pytest.param(LAUGHS, "limit of 100,000 values", id="aliases"),
        pytest.param("#" * 2**21 + "\n", "limit of 2 MiB", id="large"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(text, message):
    [(_, said)] = faults(text)
    assert message in said


def test_every_faulty_entry_is_reported_at_once():
    assert [line for line, _ in faults("name: A\ndo:\n- wait: 0\n- wait: 1\n- wat: 1")] == [3, 5]


def test_an_action_or_reading_that_the_device_does_not_declare_is_a_warning():
    [warning] = read(with_entry("when", "button: Remote\naction: singel")).warnings
    assert (warning.line, "Did you mean “single”?" in str(warning)) == (5, True)


names = (
    st.sampled_from(AWKWARD)
    | st.text(st.characters(exclude_categories=("Cc", "Cs")), min_size=1, max_size=6).filter(
        str.strip
    )
).map(TypeAdapter(Name).validate_python)
values = st.booleans() | st.integers(-(2**53), 2**53) | st.floats(-1e15, 1e15)


@given(
    st.lists(names, min_size=3, max_size=3),
    st.lists(names, min_size=2, max_size=2),
    values | names.filter(str.isprintable),
)
def test_any_names_and_values_survive_being_written_and_read(things, rooms, value):
    home = home_of([(it, ("light", {})) for it in things], rooms)
    home.things["thing_2"] = home.things["thing_2"].model_copy(update={"capabilities": ("sensor",)})
    off = {"kind": "room", "set": {"light.on": False}}
    routine = Routine(
        name=rooms[0],
        when=[{"kind": "state", "thingId": "thing_2", "field": "sensor.x", "value": value}],
        do=[
            off | {"excludeThingIds": ["thing_0", "thing_1"]},
            off | {"roomId": "room_0"},
            {"kind": "say", "text": f"{things[0]}\n\t\x1b{things[1]}", "roomIds": ["room_1"]},
        ],
    )
    text = writer.as_yaml(writer.spelt(routine, syntax.ReferenceNames(home)))
    assert "\x1b" not in text
    assert read(text, home).routines[0].routine.model_dump_json() == routine.model_dump_json()
