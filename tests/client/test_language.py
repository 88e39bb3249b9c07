"""The file's forms for branches, loops, templates and the steps that reach out."""

import pytest

from hearthbeat_cli.client.routine_file import syntax, writer
from hearthbeat_model.routine import MAX_DEPTH
from tests.client.paper import faults, home_of, read, with_entry

DARK = {"kind": "sun", "is": "down"}
PAUSE = {"kind": "wait", "seconds": 1}
COLD = {"kind": "template", "template": "{{ now.day < 5 }}"}
A = {"template": "{{ now.day }}"}


@pytest.mark.parametrize(
    ("section", "typed", "expected"),
    [
        ("when", "every: 1h 30min 5s", {"seconds": 5405}),
        ("when", "every: Hour", {"seconds": 3600}),
        ("when", "every: 0 9 * * MON", {"cron": "0 9 * * MON"}),
        ("when", "time: alarm time\noffsetMinutes: -20", {"variableId": "var_4"}),
        ("when", "Start", {"kind": "start"}),
        ("when", "start:\nid: boot", {"id": "boot"}),
        ("when", "state: [Lamp, Küche]\nfield: on\nvalue: on\nfrom: off", {"from": False}),
        ("when", "state: Mode\nvalue: off", {"field": "variable.value", "value": "off"}),
        ("when", "change: [Count]\nby: 2\nfloor_seconds: 0", {"by": 2, "floorSeconds": 0}),
        ("when", "status: Lamp\nis: Offline", {"thingId": "thing_0", "is": "offline"}),
        ("when", "mqtt: a/+\npayload: ON", {"topic": "a/+", "payload": "ON"}),
        ("when", "event: tag\ndata: {id: 007, n: 7}", {"data": {"id": "007", "n": 7}}),
        ("when", "state: Sensor\nfield: sensor.power\nop: GT\nvalue: '10'", {"value": 10}),
        ("when", "status: Lamp\nis: ｏｆｆｌｉｎｅ", {"is": "offline"}),
        ("when", "sun: {event: sunset}", {"kind": "sun"}),
        ("only", "'{{ now.day < 5 }}'", COLD),
        ("only", "template: >\n  {{ now.day\n  < 5 }}\n", COLD),
        ("only", "not: {sun: down}", {"of": [DARK]}),
        ("only", "any: {of: [{sun: down}]}", {"of": [DARK]}),
        ("only", "sun: down\nsunset offset minutes: -1 h", {"sunsetOffsetMinutes": -60}),
        ("only", "state: Alarm time\nvalue: 7 pm", {"value": "19:00"}),
        ("only", "state: Count\nop: gt\nvalue: '{{ now.day }}'", {"value": A}),
        ("do", "if: '{{ now.day < 5 }}'\nthen: stop", {"only": [COLD], "then": [{"kind": "stop"}]}),
        ("do", "if: {template: '{{ now.day < 5 }}'}\nthen: {wait: 1}", {"only": [COLD]}),
        ("do", "if:\n  only: {sun: down}\n  then: {wait: 1}", {"only": [DARK], "then": [PAUSE]}),
        (
            "do",
            "wait for: '{{ now.day < 5 }}'\ntimeout: 2 days",
            {"until": [COLD], "seconds": 172800},
        ),
        ("do", "wait_for:\nuntil: {sun: down}\nseconds: 5", {"until": [DARK], "seconds": 5}),
        ("do", "{kind: WaitFor, until: {sun: down}}", {"kind": "wait_for"}),
        ("do", "repeat: 3 times\ndo: {wait: 1}", {"times": 3, "do": [PAUSE]}),
        ("do", "repeat: {each: [on, 'on', 5]}\ndo: {wait: 1}", {"each": [True, "on", 5]}),
        ("do", "let: {values: off, b: '{{ now.day }}'}", {"values": {"values": False, "b": A}}),
        (
            "do",
            "parallel: [{wait: 1}, [{wait: 1}], {do: {wait: 1}}]",
            {"branches": [{"do": [PAUSE]}] * 3},
        ),
        ("do", "remember: Lamp", {"thingIds": ["thing_0"]}),
        ("do", "remember: {room: Hall}", {"roomId": "room_0"}),
        ("do", "wait: '{{ now.day }}'", {"seconds": A}),
        ("do", "thing: Lamp\nset: '{{ now.day }}'", {"set": {"light.on": A}}),
        ("do", "thing: Guests\nset: On", {"set": {"variable.value": True}}),
        ("do", "thing: Note\nset: 007", {"set": {"variable.value": "007"}}),
        ("do", "thing: Count\nset: {by: -1}", {"set": {"variable.value": {"by": -1}}}),
        ("do", "notify: It is {{ now.day }}", {"text": {"template": "It is {{ now.day }}"}}),
        ("do", "notify: Type {% raw %}{{ b }}{% endraw %}", {"text": "Type {{ b }}"}),
        ("do", "notify: Hi\nto: [anna, B@example.org]", {"recipients": ["usr_a", "usr_b"]}),
        ("do", "notify: {tag: door, clear: yes}", {"tag": "door", "clear": True}),
        ("do", "http: http://a.example\nbody: {template: 5}", {"body": {"template": 5}}),
        ("do", "publish: a\npayload: ON", {"payload": "ON"}),
        ("do", "publish: a\npayload: 1.10", {"payload": "1.10"}),
        ("do", "publish: a\npayload: null", {"payload": "null"}),
        (
            "do",
            "call: a.b\ndata: {c: off, d: True, e: ~}",
            {"data": {"c": "off", "d": True, "e": None}},
        ),
        ("do", "http: http://a.example\nmethod: GET\nquery: {n: 5}", {"query": {"n": "5"}}),
    ],
)
def test_each_form_is_read_as_people_type_it(section, typed, expected):
    [wanted] = read(with_entry(section, typed)).routines
    [entry] = writer.essence(wanted.routine)[section]
    assert {key: entry[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("section", "typed", "line", "message"),
    [
        ("when", "every: */5 * * * *", 4, "starts with *"),
        ("when", "every: 0 25 * * *", 4, "every must be a cron expression"),
        ("when", "every: 5 mnis", 4, "such as 90, 5 min"),
        ("when", "time: Alarm tme", 4, "Did you mean “Alarm time”?"),
        ("when", "time: Guests", 4, "“Guests” does not hold a time"),
        ("when", "time: '{{ a }}'", 4, "cannot be a template"),
        ("when", "state: Mode\nvalue: Nihgt", 5, "Did you mean “Night”?"),
        ("when", "state: Guests\nvalue: maybe", 5, "must be true"),
        ("when", "state: [Lamp, Heating]\nfield: on\nvalue: on", 5, "is a thermostat, not a light"),
        ("when", "state: Lamp\nvalue: on", 4, "field is missing"),
        ("when", "starrt", 4, "Did you mean “start”?"),
        ("only", "{{ a < 5 }}", 4, "A template needs quotes"),
        ("only", "any:\n- sun: down\n- not:\n  - sun: dwon", 7, "Did you mean “down”?"),
        ("do", "notify: {{ a }}", 4, "A template needs quotes"),
        ("do", "notify: {{ a }} degrees", 4, "A template needs quotes"),
        ("do", "notify: {% if a %}b{% endif %}", 4, "A template needs quotes"),
        ("do", "notify: It is {{ {'a': 1} }}", 4, "A template needs quotes"),
        ("do", "thing: Lamp\nset: {brightness: {{ a }}}", 5, "A template needs quotes"),
        ("do", "thing: '{{ a }}'\nset: on", 4, "takes a name, and cannot be a template"),
        ("do", "publish: a/{{ b }}", 4, "publish cannot be a template"),
        ("do", "if: {sun: down}", 4, "then is missing"),
        ("do", "if: {sun: down}\nthen:\nwait: 1", 4, "Is a dash missing?"),
        ("do", "else: {wait: 1}", 4, "takes no dash"),
        ("do", "wait_for:\n- sun: down", 5, "wait_for: {until: CONDITIONS}"),
        ("do", "wait_for: {until: {sun: down}, timeout: 8 days}", 4, "timeout must be less"),
        ("do", "wait_for: {until: {sun: down}, timout: 1}", 4, "Did you mean “timeout”?"),
        ("do", "repeat:\ndo: {wait: 1}", 4, "needs either times, while or each"),
        ("do", "remember: {room: all}", 4, "cannot be the whole home"),
        ("do", "let:\n  a: 1\n  my value: 2", 6, "“my value” will not do as a name"),
        ("do", "thing: Mode\nset: Nihgt", 5, "one of Day, Night, off"),
        ("do", "thing: Count\nset: +1", 5, "write {by: 1}"),
        ("do", "notify: Hi\nto: Ana", 5, "No member is called “Ana”. Did you mean “Anna”?"),
        ("do", "call: a.b\ndata:\n  color: #ff0000", 6, "starts with #"),
        ("do", "call: a.b\ndata: {c: 1, c: 2}", 5, "c is given twice"),
        ("do", "if: {sun: down}\nthen:\n- wait: 1\n- notify: '{{ now.huor }}'", 7, "now.hour?"),
        ("do", "if: {trigger: dusk}\nthen: stop", 4, "none has that id"),
        ("do", "if: {sun: down}\nthen: {routine: Test}", 1, "may not run itself"),
    ],
)
def test_a_fault_at_any_depth_gives_its_line_and_the_way_out(section, typed, line, message):
    [(at, text)] = faults(with_entry(section, typed))
    assert (at, message in text) == (line, True), text


def test_the_faults_of_both_branches_are_reported_at_once():
    typed = "if: {sun: dwon}\nthen:\n- wait: 0\n- wait: 1\nelse:\n- wat: 1"
    assert [line for line, _ in faults(with_entry("do", typed))] == [4, 6, 9]


def test_the_deepest_routine_can_be_written_and_one_deeper_is_refused():
    def nested(depth):
        text = "{call: a.b, data: {a: [[[[[[{template: b}]]]]]]}}"
        for _ in range(depth):
            text = f"{{repeat: {{each: [1], do: [{text}]}}}}"
        return f"routines: [{{name: Deep, do: [{text}]}}]"

    [deepest] = read(nested(MAX_DEPTH)).routines
    written = writer.as_yaml(
        {"routines": [writer.spelt(deepest.routine, syntax.ReferenceNames(home_of()))]}
    )
    assert read(written).routines[0].routine == deepest.routine
    assert faults(nested(MAX_DEPTH + 1)) == [(1, f"do must be nested at most {MAX_DEPTH} deep.")]


def test_a_path_from_the_platform_leads_to_its_line():
    text = (
        "name: A\nnames:\n  a: Lamp\ndo:\n- if: {sun: down}\n  then:\n  - thing: Lamp\n    set: on"
    )
    [wanted] = read(text).routines
    paths = "names.a", "do[0].then[0].set.light.on", "do[0].then[0].other", "do[1]", "urgent"
    assert [wanted.line_of(it) for it in paths] == [3, 8, 7, 5, 1]
