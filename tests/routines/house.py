"""A small home, and short ways to write routines for it."""

from dataclasses import replace

import pytest

from hearthbeat_model.features import Feature
from hearthbeat_model.fields import SETTABLE
from hearthbeat_model.routine import Routine
from hearthbeat_model.state import Limit, capability_of
from hearthbeat_routines.core import saving
from hearthbeat_routines.core.abilities import Abilities
from hearthbeat_routines.core.compiler import compile_home
from hearthbeat_routines.core.contents import Contents
from hearthbeat_routines.core.layout import Layout, Thing
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.refusals import Refused

ON, OFF = {"light.on": True}, {"light.on": False}
COFFEE = {"coffee_machine.power": True}
WAIT = {"kind": "wait", "seconds": 1}
DARK = {"kind": "sun", "is": "down"}
HTTP = {"kind": "http", "url": "http://printer.example/on"}
NEWEST = {"features": tuple(Feature)}
"""The limits of a hub that can do everything."""


def thing(id, capability, room=None, cloud=False, **more):
    fields = tuple(field for field in SETTABLE if capability_of(field) == capability)
    usual = {"name": id.replace("_", " ").capitalize(), "fields": fields, "room_id": room}
    address = None if cloud else f"0x{id}"
    return Thing(id, **usual | {"capabilities": (capability,), "address": address} | more)


def layout_of(*things):
    rooms = {"kitchen": "Kitchen", "hall": "Hall", "attic": "Attic"}
    return Layout(1, rooms, {each.id: each for each in things})


HOUSE = layout_of(
    thing("lamp", "light", "kitchen"),
    thing("spot", "light", "kitchen"),
    thing("bulb", "light", "kitchen", fields=("light.on",)),
    thing("porch_light", "light", "hall"),
    thing("kettle", "switch", "kitchen"),
    thing("front_door", "lock", "hall"),
    thing("blind", "cover", "kitchen"),
    thing("heating", "thermostat", "hall"),
    thing("remote", "button"),
    thing("motion", "sensor", "hall", senses_occupancy=True),
    thing("weather", "sensor", "hall", not_numbers=("sensor.trend",)),
    thing("coffee", "coffee_machine", "kitchen", cloud=True),
    thing("radio", "speaker", "kitchen", cloud=True),
    thing("alarm", "security", "hall", cloud=True),
    thing("cloud_lamp", "light", "attic", cloud=True),
)


def variable(id, **limit):
    own = {"address": f"variable:{id}", "limits": {"variable.value": Limit(**limit)}}
    return thing(id, "variable", "hall", **own)


def person(id, **more):
    return thing(id, "person", address=f"person:{id}", **more)


HOME = layout_of(
    *HOUSE.things.values(),
    thing("meter", "sensor", readings=("sensor.temperature", "sensor.power")),
    variable("mode", type="text", choices=("Day", "Night")),
    variable("guests", type="boolean"),
    variable("count", type="number", min=0, max=9),
    variable("wake", type="time"),
    person("anna"),
)
"""The house, with variables and a person."""


def changed(layout, id, **fields):
    """The layout with that thing changed, or removed if no fields are given."""
    things = dict(layout.things)
    old = things.pop(id)
    return replace(layout, things=things | ({id: replace(old, **fields)} if fields else {}))


def without(*ids, layout=HOUSE):
    """The layout after those things and rooms have left."""
    rooms = {id: name for id, name in layout.rooms.items() if id not in ids}
    things = {
        id: replace(thing, room_id=None) if thing.room_id in ids else thing
        for id, thing in layout.things.items()
        if id not in ids
    }
    return Layout(layout.revision + 1, rooms, things).after(layout, lambda _: False)


def lamps(count):
    """A layout with ids and addresses as long as real ones."""
    return layout_of(
        *(thing(f"end_{n:012}", "light", "hall", address=f"0x{n:016x}") for n in range(count))
    )


def write(id, set=ON, **more):
    return {"kind": "thing", "thingId": id, "set": set, **more}


def room(id, set=OFF, **more):
    return {"kind": "room", "roomId": id, "set": set, **more}


def call(id):
    return {"kind": "routine", "routineId": id}


def state(id, field, value, op="eq", **more):
    return {"kind": "state", "thingId": id, "field": field, "op": op, "value": value, **more}


def computed(expression):
    return {"template": "{{ " + expression + " }}"}


def holds(expression):
    """A template trigger or condition."""
    return {"kind": "template", **computed(expression)}


def tell(expression):
    return {"kind": "notify", "text": computed(expression)}


def branch(*then, only=(DARK,), otherwise=()):
    return {"kind": "if", "only": only, "then": then, "else": otherwise}


def loop(*do, **bound):
    return {"kind": "repeat", "do": do, **(bound or {"times": 2})}


def side_by_side(*branches):
    return {"kind": "parallel", "branches": [{"do": [step]} for step in branches]}


def define(*do, id="r", by_owner=True, **fields):
    routine = Routine.model_validate({"name": id, "do": do or [WAIT], **fields})
    return Definition(id, 1, routine, by_owner)


def compiled(*definitions, layout=HOUSE, after=None, **limits):
    """`after` is what was compiled before."""
    standing = after.contents if after else Contents()
    return compile_home(definitions, layout, Abilities(**limits), standing)


def save(edited, *saved, layout=HOUSE, after=None, **limits):
    standing = after.contents if after else Contents()
    return saving.save(edited, saved, layout, Abilities(**limits), standing)


def assess(*definitions, layout=HOME):
    """What a hub that can do everything would make of the first routine."""
    return compiled(*definitions, layout=layout, **NEWEST).assessments[definitions[0].id]


def refused(edited, *saved, layout=HOME):
    with pytest.raises(Refused) as raised:
        save(edited, *saved, layout=layout, **NEWEST)
    return raised.value


def accepted(edited, *saved, layout=HOME):
    """The routine's form on the hub, which must be able to run it."""
    contents = save(edited, *saved, layout=layout, **NEWEST).contents
    [routine] = [routine for routine in contents.routines if routine.id == edited.id]
    return routine, [thing.id for thing in contents.things]
