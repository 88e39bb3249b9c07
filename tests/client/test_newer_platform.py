"""The commands read answers with fields and words that this version does not know."""

import json

from hearthbeat_cli.client import status
from hearthbeat_cli.client.resources import Thing
from hearthbeat_cli.client.terminal import Terminal
from tests.client.paper import home_of, thing

ANSWER = thing("thing_0", "Lamp", "light").model_dump(mode="json") | {
    "status": "half_asleep",
    "mood": {"since": [1, None]},
    "check": {"result": "postponed", "reason": None, "explanation": None, "tries": 2},
}


def home_with_the_answer():
    home = home_of()
    home.things = {"thing_0": Thing.model_validate_json(json.dumps(ANSWER))}
    home.devices, home.attention, home.hub = {}, [], None
    return home


def test_json_passes_on_what_a_newer_platform_adds(capsys):
    status.show(Terminal(as_json=True), home_with_the_answer())
    assert json.loads(capsys.readouterr().out)["things"] == [ANSWER]


def test_a_new_status_is_shown_and_counted(capsys):
    status.show(Terminal(as_json=False), home_with_the_answer())
    heading, *_, row = capsys.readouterr().out.splitlines()
    assert heading == "Home  1 half asleep"
    assert row.endswith("Lamp  – half asleep")
