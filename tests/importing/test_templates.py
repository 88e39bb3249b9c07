"""A rewritten template gives, in the hub's engine, what the original gives in Home Assistant."""

import json
from pathlib import Path
from typing import Any

import pytest

from hearthbeat_model.template_engine import render
from tests.importing.folders import one

HOME: dict[str, Any] = {
    "lamp": {"on": True, "brightness": 40, "name": "Lamp"},
    "dark": {"on": False, "brightness": 40},
    "plug": {"on": False, "name": "Plug"},
    "attic": {"value": 21.5},
    "silent": {},
    "anna": {"place": "away"},
    "mode": {"value": "Night"},
    "alarm": {"value": "06:30"},
    "held": {"lamp": {"on": 400}},
    # Monday 4 January 2027, 07:05 in Berlin.
    "now": {"timestamp": 1799042700, "zone": "Europe/Berlin", "hour": 7, "date": "2027-01-04"},
}


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("{{ states('light.lamp') }}", "on"),
        ("{{ states.switch.plug.state != 'on' }}", True),
        ("{{ states('sensor.attic') | float + 1 }}", 22.5),
        ("{{ states('sensor.attic') == '21.5' }}", True),
        ("{{ states('sensor.silent') | int(7) }}", 7),
        ("{{ states('person.anna') }}", "not_home"),
        ("{{ is_state('person.anna', ['not_home', 'Work']) }}", True),
        ("{{ is_state('input_select.mode', 'night') }}", False),
        ("{{ states('input_datetime.alarm') }}", "06:30:00"),
        ("{{ state_attr('light.lamp', 'brightness') }}", 102),
        ("{{ state_attr('light.dark', 'brightness') is none }}", True),
        ("{{ state_attr('sensor.attic', 'trend') == none }}", True),
        ("{{ now().weekday() }} at {{ now().strftime('%-H.%M') }}", "0 at 7.05"),
        ("{{ now() > today_at('7:00') + timedelta(minutes=10) }}", False),
        ("{{ (now() - states.light.lamp.last_changed).total_seconds() }}", 400),
        ("{% if now().hour < 6 %} 1 {% elif now().hour < 9 %} 2 {% else %} 3 {% endif %}", 2),
        ("{{ (states('sensor.attic') | float * 2) | round(1) }} W", "43.0 W"),
        ("{{ states('sensor.attic') | float }} W", "21.5 W"),
        ("On: {{ is_state('light.lamp', 'on') }}", "On: True"),
        ("{{ expand('group.downstairs') | selectattr('state', 'eq', 'on') | list | count }}", 1),
        (
            "{% set all = namespace(off=[]) %}{% for it in expand('group.downstairs') %}"
            "{% if it.state == 'off' %}{% set all.off = all.off + [it.name] %}{% endif %}"
            "{% endfor %}{{ all.off | join(', ') }}",
            "Plug",
        ),
        ("{% macro twice(n=2) %}{{ n * 2 }}{% endmacro %}{{ twice() }}/{{ twice(4) }}", "4/8"),
        ("{{ 10 - (now().hour - 2) }} {{ -now().hour }} {{ missing | default(3) }}", "5 -7 3"),
    ],
)
def test_it_gives_the_same(tmp_path: Path, source: str, result: object) -> None:
    item, routine = one(tmp_path, do=f"{{action: test.show, data: {{it: {json.dumps(source)}}}}}")
    assert item.fit == ("changed" if "last_changed" in source else "exact"), item.notes
    it = routine["do"][0]["data"]["it"]
    given = render(it["template"], HOME) if isinstance(it, dict) else it
    assert (given, type(given)) == (result, type(result))


def test_a_variable_keeps_the_value_that_it_had_before_a_wait(tmp_path: Path) -> None:
    do = "{delay: 5}, {action: test.show, data: {it: '{{ before }}'}}"
    more = """variables: {before: "{{ states('sensor.attic') }}", idle: "{{ now().hour }}"}"""
    let, _, call = one(tmp_path, do=do, more=more)[1]["do"]
    assert let == {"kind": "let", "values": {"before": {"template": "{{ attic.value }}"}}}
    assert call["data"] == {"it": {"template": "{{ before }}"}}
