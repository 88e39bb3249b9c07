from pathlib import Path

import pytest

from hearthbeat_connector.home_assistant.mapping_file import MappingError, parse

EXAMPLE = (Path(__file__).parents[2] / "examples/coffee.yaml").read_text()
START = "coffee_machines:\n  - switch: switch.a\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_example_reads_the_same_however_it_was_saved(encoding):
    [machine] = parse(EXAMPLE.replace("\n", "\r\n").encode(encoding))
    assert (machine.name, machine.switch) == ("Espresso machine", "switch.espresso")
    assert machine.ready == ("ready", "idle")


@pytest.mark.parametrize(
    ("typed", "ready"),
    [("on", ("on",)), ("true", ("on",)), ("[OFF, 3, ' Hot']", ("off", "3", "hot"))],
)
def test_states_need_no_quotes(typed, ready):
    [machine] = parse(f"{START}    status: Sensor.A\n    ready: {typed}".encode())
    assert (machine.status, machine.ready) == ("sensor.a", ready)


@pytest.mark.parametrize(("typed", "name"), [("Big\xa0one", "Big one"), ("2000", "2000")])
def test_a_name_is_text_with_plain_spaces(typed, name):
    [machine] = parse(f"{START}    status: a.b\n    name: {typed}".encode())
    assert machine.name == name


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: the file must list machines"),
        ("\ncoffee_machine: []", "line 2: coffee_machine is not a known key; use coffee_machines"),
        (START, "line 2: status is missing"),
        (START + "    staus: sensor.a", "line 3: staus is not a known key; use switch, status"),
        (START + "    status: my sensor", "line 3: status must be an entity id"),
        (START + "    status: sensor.a\n    ready:", "line 4: ready has no value"),
        (START + "    switch: switch.b", "line 3: found duplicate key"),
        (START + "    status:\xa0a.b\n    name: c", "no-break spaces"),
        ("%YAML 1.3\n---\n[]", "it is not YAML"),
        (START + "\tstatus: sensor.a", "line 3: "),
        (
            START.replace("switch.a", "light.a") + "    status: a.b",
            "line 2: switch must be a switch",
        ),
        (
            START + "    status: a.b\n  - {switch: switch.a, status: a.c}",
            "line 4: switch.a is another",
        ),
        pytest.param("#" * 70_000, "limit of 64 KiB", id="large"),
    ],
)
def test_an_error_gives_its_line_and_cause(text, message):
    with pytest.raises(MappingError, match=message):
        parse(text.encode())
