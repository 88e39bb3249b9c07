"""The template engine, its checks at save, and the page that describes both."""

import copy
import json
import re
from pathlib import Path

import pytest

from hearthbeat_model.jinja.expressions import UseKind
from hearthbeat_model.jinja.library import OFFERED
from hearthbeat_model.routine import Routine
from hearthbeat_model.template_checks import BUILT_IN, TemplateScope, check
from hearthbeat_model.template_engine import (
    Escape,
    TemplateFault,
    Unknown,
    holds,
    is_cheap,
    paths_read,
    render,
    spells_json,
)
from hearthbeat_model.templates import templates_in

PAGE = (Path(__file__).parents[2] / "docs/household/templates.md").read_text()
HOME = {
    "hall": {"temperature": 21.46, "name": "Hall"},
    "door": {"open": True, "name": "Front door"},
    "held": {"door": {"open": 7500}},
    "now": {
        "hour": 7,
        "weekday": "mon",
        "time": "07:30",
        "timestamp": 1_799_044_200,
        "zone": "Europe/Berlin",
    },
    "sun": {"sunset": "16:06"},
    "trigger": {"payload": '{"level": 40}', "json": {"level": 40}, "name": None},
    "count": 3,
}
KNOWN = TemplateScope(
    {"hall": ["temperature"], "attic": ["temperature"], "door": ["open"], "gone": None},
    values=["count"],
    booleans=["door.open"],
)


def gives(source, escape=Escape.NONE, **more):
    """As JSON, since Python holds 1, 1.0 and True to be equal."""
    return json.dumps(render(source, HOME | more, escape), ensure_ascii=False)


def test_every_example_in_the_docs_can_be_saved_and_gives_what_it_says():
    examples = re.findall(r"^(.+?) +→ (.+)$", PAGE, re.MULTILINE)
    assert len(examples) == PAGE.count("→") > 15
    for source, expected in examples:
        check(source, KNOWN, test=False)
        try:
            assert gives(source) == expected
        except Unknown:
            assert expected == "unknown"
    routine = Routine.model_validate_json(re.search(r"```json(.*?)```", PAGE, re.DOTALL)[1])
    assert [gives(source) for _, source in templates_in(routine)] == ["false", '"Hall is at 21 °C"']


def test_the_docs_list_just_the_names_that_there_are():
    def listed(*headings):
        rows = re.findall(rf"^\| (?:{'|'.join(headings)})[^|]*\|([^|]*)\|", PAGE, re.MULTILINE)
        return set(re.findall(r"`(.+?)`", "".join(rows)))

    for name, parts in BUILT_IN.items():
        assert listed(f"`{name}` ", *["`trigger` "] * (name == "wait")) == set(parts)
    assert listed("Filters") == set(OFFERED[UseKind.FILTER])
    assert listed("Filters or functions", "Functions") == set(OFFERED[UseKind.FUNCTION])
    assert listed("Tests") == set(OFFERED[UseKind.TEST])
    assert listed("Methods") == set(OFFERED[UseKind.METHOD])


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("\ufeff {{ 40 / 2 }}\r\n", "20"),
        ("{{ 21.3 - 21.2 }} {{ 0.1 + 0.2 == 0.3 }} {{ 'a' ~ 0.1 * 3 ~ none }}", '"0.1 true a0.3"'),
        ("<{{ none }}{{ 1 if false }}>{{ [1.0, 'é'] }}", '"<>[1, \\"é\\"]"'),
        ("{{ {'a': {'b': (1, 2)}} }}", '{"a": {"b": [1, 2]}}'),
        ("{{ '007' }}", '"007"'),
        ("{% for n in [1] %}{{ n }}{% endfor %}", '"1"'),
        ("a {{- 1 -}} b {# no #}{% raw %}{{ x }}{% endraw %}", '"a1b {{ x }}"'),
        ("{{ -2 ** 2 + 7 // 2 * 2 - 7 % 4 }} {{ 1 < count <= 3 and not 1 == 2 }}", '"7 true"'),
        ("{{ '%02d:%s' % (7, 1.50) }} {{ '{:.1f}{x}'.format(2, x='!') }}", '"07:1.5 2.0!"'),
        ("{{ trigger.payload.split(':')[1][1:-1] | int + 1 }}", "41"),
        ("{{ 'n/a' | float(0) }} {{ '21.5' | int }} {{ 2.26 | round(1, 'floor') }}", '"0 21 2.2"'),
        (r"{{ 'a12' | regex_replace('\d+', '\n') }}", '"a\\n"'),
        ("{{ [{'n': 2}, {'n': 5}] | map(attribute='n') | select('gt', 3) | sum }}", "5"),
        ("{{ as_timestamp('2027-01-04 07:30') == now.timestamp }}", "true"),
        ("{% macro f(a, b=2) %}<{{ a * b }}>{% endmacro %}{{ f(1.5) }}", '"<3>"'),
        ("{% set a, b = 1, 2 %}{% set c %}{{ a }}{{ b }}{% endset %}{{ c }}", '"12"'),
        ("{% if count > 5 %}{% set count = 5 %}{% endif %}{{ count }}", "3"),
        (
            "{% set ns = namespace(all=[]) %}{% for n in range(9) if n is odd %}"
            "{% set ns.all = ns.all + [n * loop.index] %}{% if n > 2 %}{% break %}{% endif %}"
            "{% endfor %}{{ ns.all }}",
            "[1, 6]",
        ),
        ("{{ 1 if door.open else attic.temperature }}", "1"),
        ("{{ iif(door.open, 1, gone.level) }}{{ door.open or gone.level }}", '"1true"'),
        ("{{ count | default(attic.temperature) }} {{ trigger.name | d('hand') }}", '"3 hand"'),
        ("{% set t = attic.temperature %}{{ t | default([] | max) | default(4) }}", "4"),
    ],
)  # fmt: skip
def test_a_template_gives_what_a_person_expects(source, expected):
    check(source, KNOWN, test=False)
    assert gives(source) == expected


def test_no_use_of_a_missing_reading_gets_by():
    uses = [
        *("X", "not X", "X or 1", "X == 1", "X != 1", "1 < X", "X + 1", "-X", "X ~ ''", "X in [1]"),
        *("1 in X", "[X]", "{'a': X}", "[X, 1] | max", "1 if X else 2", "X[0]", "X[1:]", "[1][X]"),
        *("X.upper()", "iif(X, 1, 2)", "iif(true, X)", "min(1, X)", "1 | round(X)", "none | d(X)"),
        *(f"X | {name}" for name in OFFERED[UseKind.FILTER] if name not in ("default", "d")),
        *(
            f"X is {it}"
            for it in OFFERED[UseKind.TEST]
            if it.isidentifier() and "defined" not in it
        ),
    ]
    sources = [f"{{{{ {use} }}}}" for use in uses]
    sources += ["{% if X %}{% endif %}", "{% for a in X %}{% endfor %}", "{% set a = X %}{{ a }}"]
    for source in sources:
        with pytest.raises(Unknown, match=r"attic\.temperature"):
            render(source.replace("X", "attic.temperature"), HOME)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("{{ trigger.payload > 20 }}", "“>” on text and a number"),
        ("{{ trigger.name < 20 }}", "on none and a number"),
        ("{{ ['9'] | select('gt', 20) | list }}", "on text and a number"),
        ("{{ trigger.payload | float }}", "float cannot use what it is given (text)"),
        ("{{ 'nan' | float }}", "float cannot"),
        ("{{ 1 / (count - 3) }}", "divides by zero"),
        ("{{ 9 ** 9 ** 9 }}", "out of range"),
        ("{{ '{0.__class__}'.format(1) }}", "format cannot"),
        ("{{ '%999999999d' | format(1) }}", "format"),
        ("{{ '{:999999999}'.format(1) }}", "format"),
        ("{{ 0 | timestamp_custom('%999999999Y') }}", "format"),
        ("{{ trigger.json.clear() }}", "does not have the method clear"),
        ("{{ [1] | map('indent', 99) }}", "does not have the filter indent"),
        ("{% for a in 5 %}{% endfor %}", "not iterable"),
        ("{{ {[1]: 2} }}", "cannot use"),
        ("{{ [1] | join([]) }}", "join cannot"),
        ("{{ 1 +", "cannot be read"),
    ],
)
def test_a_fault_says_what_is_wrong_and_quotes_no_value(source, words):
    home = copy.deepcopy(HOME)
    with pytest.raises(TemplateFault, match=re.escape(words)) as fault:
        render(source, home)
    assert not fault.value.runaway and "level" not in str(fault.value) and home == HOME


@pytest.mark.parametrize(
    ("source", "cheap"),
    [
        ("{{ 'a' * 10 ** 8 }}", True),
        ("{{ [1] * 50000000 }}", True),
        ("{{ range(10 ** 9) }}", True),
        ("{% set a = 'aaaa' %}" + "{% set a = a ~ a %}" * 60, True),
        ("{% set a = [1] %}" + "{% set a = [a, a] %}" * 60, True),
        ("{% set a = 'a' * 9000 %}{{ a | replace('a', a) }}", True),
        ("{{ range(3000) | join('a' * 9000) }}", True),
        ("{% set a = range(999) %}" + "{% for _ in a %}" * 3 + "{% endfor %}" * 3, False),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", False),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_runaway_costs_nothing_to_check_and_is_stopped_by_its_own_count(source, cheap):
    check(source, KNOWN, test=False)
    with pytest.raises(TemplateFault) as fault:
        render(source, {})
    assert fault.value.runaway and is_cheap(source) is cheap


def test_text_that_is_read_is_never_run_and_cannot_leave_its_place():
    text = '{{ 7 * 7 }}", "admin": true, "x": "/../?a=b&c#\n\\'
    assert render("{{ text }}", {"text": text}) == text
    assert render("/a/{{ v }}?q={{ v | urlencode }}", {"v": "x/y &é"}, Escape.URL) == (
        "/a/x%2Fy%20%26%C3%A9?q=x%2Fy%20%26%C3%A9"
    )
    for source in ("/a/{{ v }}/b", "/a/{{ v | urlencode }}/b"):
        with pytest.raises(TemplateFault, match="dots"):
            render(source, {"v": ".."}, Escape.URL)
    body = '{% set n = "21.5" %}{"in": "\\"{{ v }}", "bare": {{ v }}, "made": {{ v | tojson }}, "n": {{ n }}}'  # noqa: E501
    sent = json.loads(render(body, {"v": text}, Escape.JSON))
    assert sent == {"in": f'"{text}', "bare": text, "made": text, "n": 21.5}
    assert spells_json(body) and spells_json("[{{ a }}, 1]")
    assert not spells_json("{{ a }}") and not spells_json("[{{ a }} is open]")


def test_a_result_holds_only_if_it_says_so():
    assert all(map(holds, [True, 2, "True", "on", "yes", [0]]))
    assert not any(map(holds, [False, 0, None, "", "false", "OFF", "0", []]))
    with pytest.raises(TemplateFault, match="neither"):
        holds("unavailable")


@pytest.mark.parametrize(
    ("source", "paths"),
    [
        ("{{ max(hall.level, held.door.open) | round(n) }}", "hall.level held.door.open n"),
        ("{{ now.time[:2] }} {{ m.value.upper() }} {{ a['b'][d] }}", "now.time m.value a.b d"),
        ("{% set a = a + 1 %}{% for b in c %}{{ loop.index }}{% endfor %}{{ b }}", "a b c"),
        ("{{ 0 | timestamp_local }} {{ dict(a=1) }} {{ 'x.y' }} {# z #}", "now.zone"),
        ("{{ a b }}", ""),
    ],
)  # fmt: skip
def test_the_paths_are_all_that_it_reads_and_none_of_its_own_names(source, paths):
    assert paths_read(source) == set(paths.split())


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("{{ 1 + }}", "at character 8: expected a value, but found “}}”"),
        ("a\r\n{% if count %}", "at line 2, character 4: this “if” has no “endif”"),
        ("{{ count == ‘a’ }}", "straight quotes"),
        ("{{ count && 1 }}", "write “and”"),
        ("{{ count", "“{{” is never closed"),
        ("{{ " + "(" * 900, "never closed"),
        ("{{ " + "(" * 900 + " }}", "nested more than 24"),
        ("{{ " + "not " * 400 + "1 }}", "nested more than 24"),
        ("{% include 'x' %}", "cannot use “include”"),
        ("{% from 'x' import y %}", "cannot use “from”"),
        ("{{ Hal.temperature }}", "Did you mean hall?"),
        ("{{ hall.temprature[1:] }}", "Did you mean hall.temperature?"),
        ("{{ hall.on }}", "It has temperature, name"),
        ("{{ hall }}", "such as hall.temperature"),
        ("{{ hall[count] }}", "uses the thing hall itself"),
        ("{{ hall.temperature.x }}", "has no parts"),
        ("{{ held.door }}", "write held.NAME.reading"),
        ("{{ held.dor.open }}", "Did you mean door?"),
        ("{{ now.hours }}", "Did you mean now.hour?"),
        ("{{ trigger.thing_id }}", "Did you mean trigger.thingId?"),
        ("{{ repeat.index }}", "outside a repeat"),
        ("{{ wait.met }}", "no wait_for"),
        ("{{ count | rond }}", "Did you mean round?"),
        ("{{ [1] | map('flot') }}", "Did you mean float?"),
        ("{{ count is evn }}", "Did you mean even?"),
        ("{{ avrage(1) }}", "Did you mean average?"),
        ("{{ length([1]) }}", "write VALUE | length"),
        ("{{ count | _read }}", "does not exist"),
        ("{{ count | clamp(1) }}", "wrong arguments"),
        ("{{ states('sensor.hall') }}", "such as hall.temperature"),
        ("{{ states.sensor.hall.state }}", "such as hall.temperature"),
        ("{{ now().hour }}", "Write now.hour"),
        ("{{ trigger.to_state.state }}", "Write trigger.value"),
        ("{{ trigger.event.data.x }}", "trigger.data"),
        ("{{ door.open == 'on' }}", "write door.open, or not door.open"),
        ("{{ now.weekday < 5 }}", "mon, tue"),
        ("{{ now.time > '7:30' }}", "'07:30'"),
        ("{% if sun.up %}{% set count = 1 %}{% endif %}{{ count }}", "hides the routine's own"),
        ("hall.temperature > 20", "is only text"),
        ("{{ hall.temperature }} > 20", "whole test between one"),
        ("{% set a = 1 %}", "gives nothing"),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_is_refused_with_words_that_lead_to_the_fix(source, words):
    with pytest.raises(ValueError, match=re.escape(words)):
        check(source, KNOWN, test=True)


def test_every_built_in_part_is_accepted_in_its_place_and_so_is_any_of_a_thing_that_has_gone():
    inside = TemplateScope(KNOWN.things, in_loop=True, after_wait=True)
    paths = [f"{name}.{part}" for name, parts in BUILT_IN.items() for part in parts]
    for path in (*paths, "trigger.json.a.b", "repeat.item.a", "gone.level", "held.gone.level"):
        check(source := f"{{% if {path} %}}true{{% endif %}}", inside, test=True)
        assert paths_read(source) == {path}
    with pytest.raises(ValueError, match="before any has fired"):
        check("{{ trigger.id }}", TemplateScope(has_trigger=False), test=True)
