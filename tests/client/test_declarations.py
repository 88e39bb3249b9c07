"""A file's variables and people, and the changes that they come to."""

import pytest

from hearthbeat_cli.client import changes
from hearthbeat_cli.client.routine_file import writer
from tests.client.paper import faults, home_of, read, thing, variable


def planned(text, home=None, prune=False):
    home = home or home_of()
    found = changes.plan(home, read(text, home, prune), prune=prune)
    return [(it.action, it.name, [line for line in it.diff if line[0] != " "]) for it in found]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("type: Boolean", {"type": "boolean", "initial": False}),
        ("choices: [on, off, 5]", {"choices": ["on", "off", "5"], "initial": "on"}),
        ("choices: [A, B], initial: b", {"type": "choice", "initial": "B"}),
        ("type: number, min: 5, max: 30 °C, unit: °C", {"max": 30, "initial": 5}),
        ("type: text, initial: 007", {"initial": "007"}),
        ("type: time, initial: 7 pm", {"initial": "19:00"}),
    ],
)
def test_a_variable_is_read_by_its_type(typed, expected):
    [declared] = read(f"variables: {{name: New, {typed}}}").things
    made = declared.thing.variable.model_dump(mode="json")
    assert {key: made[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("variables:\n- name: New", 2, "type is missing"),
        ("variables:\n- name: New\n  type: bolean", 3, "Did you mean “boolean”?"),
        ("variables:\n- name: New\n  type: time", 2, "initial is missing"),
        ("variables:\n- name: New\n  choices: [a]\n  initial: b", 4, "initial must be one of a"),
        (
            "variables:\n- name: guests\n  type: text",
            3,
            "has the type boolean, which cannot change",
        ),
        ("varaibles: []", 1, "Did you mean “variables”?"),
        ("people:\n- Ben\n- ben", 3, "on line 2 already"),
        ("people:\n- name: Ben\n  member: b@example.com", 3, "Did you mean “b@example.org”?"),
        ("people:\n- name: Ben\n  follows: Anna", 3, "No Home Assistant person is called"),
        ("people: [" + "a, " * 26 + "]", 1, "25 people at most"),
        (
            "variables: {name: V, choices: [a]}\nroutines:\n- {name: R, do: {thing: V, set: b}}",
            3,
            "must be one of a",
        ),
    ],
)
def test_a_fault_gives_its_line_and_the_way_out(text, line, message):
    [(at, said)] = faults(text)
    assert (at, message in said) == (line, True), said


def test_an_export_changes_nothing_and_makes_the_same_in_an_empty_home():
    home = home_of()
    person = {"userId": None, "follows": "tracker", "hasPhone": False}
    more = [
        thing("tracker", "Ben", "person"),
        thing("ben", "Ben", "person", person=person),
        variable("odd", "on", {"type": "number", "min": -1.5, "max": 9, "unit": "%"}, 2.0),
        variable("braces", "{{ a }}", {"type": "text"}, "{{ b }}"),
    ]
    home.things |= {it.id: it for it in more}
    text = writer.as_yaml(writer.exported(home, ()))
    assert planned(text, home, prune=True) == []
    made = [it.thing for it in read(text, home.with_things({"tracker": more[0]})).things]
    own = [it for it in home.things.values() if it.variable or it.person]
    assert {it.name: it.variable for it in made} == {it.name: it.variable for it in own}
    links = [(it.person.user_id, it.person.follows) for it in made if it.person]
    assert links == [("usr_a", None), (None, "tracker")]


def test_naming_what_exists_neither_resets_it_nor_undoes_a_persons_setup():
    assert planned("variables: {name: Guests, type: boolean, initial: on}\npeople: Anna") == []
    unlinked = ("update", "Anna", ["- member: a@example.org"])
    assert planned("people: {name: Anna, member: null}") == [unlinked]


def test_prune_deletes_only_from_the_sections_that_the_file_has():
    assert planned("routines: []", prune=True) == []
    assert [it[:2] for it in planned("people: []", prune=True)] == [("delete", "Anna")]
    text = "variables: []\nroutines: {name: R, do: {thing: Guests, set: on}}"
    assert [it[:2] for it in planned(text)] == [("create", "R")]
    assert "No thing is called “Guests”" in faults(text, prune=True)[0][1]


def test_a_routine_may_use_what_the_same_file_declares():
    text = """
    people: {name: Ben, member: b@example.org}
    variables: {name: Visits, type: number}
    routines:
      name: Count
      names: {ben: Ben}
      when: "{{ ben.home }}"
      do: [{thing: Visits, set: {by: 1}}, {notify: Hello, to: ben}]
    """
    home = home_of()
    *things, routine = changes.plan(home, read(text, home), prune=False)
    assert routine.needs == {*(it.id for it in things), "usr_b"}
