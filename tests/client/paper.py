"""A home that needs no platform, and files read against it."""

import pytest

from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.resources import Member, Property, Room, Thing
from hearthbeat_cli.client.routine_file import reader
from hearthbeat_cli.client.routine_file.faults import Faults
from hearthbeat_model.fields import SETTABLE
from hearthbeat_model.state import capability_of

THINGS = {
    "Lamp": ("light", {}),
    "Küche": ("light", {}),
    "Heating": ("thermostat", {}),
    "Sensor": ("sensor", {"sensor.leak": False, "sensor.mode": "eco"}),
    "Remote": ("button", {}),
}
VARIABLES = {
    "Guests": ({"type": "boolean"}, False),
    "Mode": ({"type": "text", "choices": ["Day", "Night", "off"]}, "Day"),
    "Count": ({"type": "number"}, 0),
    "Note": ({"type": "text"}, ""),
    "Alarm time": ({"type": "time"}, "07:00"),
}
AWKWARD = ["on", "No", "null", "~", "22:30", "1e3", "80%", "all", "All", "thing_0", "<<", "a, b"]
AWKWARD += ["# a", "a #b", "- a", "a: b", "[a]", "*a", "!a", "'a'", "a\xa0b", "a\u2028b", "=", "a?"]
BLANK_THING = dict.fromkeys(("property_id", "reason", "explanation", "vendor", "model"), "")
BLANK_THING |= {"status": "online"}
OWNED = {"name": "Home", "role": "owner", "latitude": 0, "longitude": 0}


def thing(id, name, capability, **more):
    usual = {"address": id, "fields": [it for it in SETTABLE if capability_of(it) == capability]}
    return Thing(id=id, name=name, capabilities=(capability,), **BLANK_THING | usual | more)


def variable(id, name, limit, initial):
    kind = "choice" if "choices" in limit else limit["type"]
    about = {"fields": ["variable.value"], "limits": {"variable.value": limit}}
    defined = limit | {"type": kind, "initial": initial}
    return thing(id, name, "variable", variable=defined, **about)


def home_of(things=THINGS, rooms=("Hall",)):
    home = Home(None, Property(id="prp", time_zone="UTC", **OWNED))
    home.rooms = {
        f"room_{n}": Room(id=f"room_{n}", property_id="prp", name=name)
        for n, name in enumerate(rooms)
    }
    home.members = {
        f"usr_{it}": Member(user_id=f"usr_{it}", email=f"{it}@example.org", role="member")
        for it in ("a", "b")
    }
    listed = [
        thing(f"thing_{n}", name, kind, state=state, actions=("single",))
        for n, (name, (kind, state)) in enumerate(things.items() if things is THINGS else things)
    ]
    listed += [variable(f"var_{n}", name, *it) for n, (name, it) in enumerate(VARIABLES.items())]
    person = {"userId": "usr_a", "follows": None, "hasPhone": True}
    listed.append(thing("person_0", "Anna", "person", person=person))
    home.routines, home.things = {}, {it.id: it for it in listed}
    return home


def read(text, home=None, prune=False):
    content = text if isinstance(text, bytes) else text.encode()
    return reader.read(content, home or home_of(), prune=prune)


def faults(text, **options):
    with pytest.raises(Faults) as caught:
        read(text, **options)
    return [(fault.line, str(fault)) for fault in caught.value.faults]


def with_entry(section, typed):
    """The entry is on line 4."""
    first = "when: []" if section == "do" else "do: {wait: 1}"
    return f"name: Test\n{first}\n{section}:\n  - " + typed.replace("\n", "\n    ")
