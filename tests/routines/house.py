"""A small home, and short ways to write routines for it."""

from dataclasses import replace

from hearthbeat_model.fields import SETTABLE
from hearthbeat_model.routine import Routine
from hearthbeat_model.state import capability_of
from hearthbeat_routines.core import saving
from hearthbeat_routines.core.abilities import Abilities
from hearthbeat_routines.core.compiler import compile_home
from hearthbeat_routines.core.contents import Contents
from hearthbeat_routines.core.layout import Layout, Thing
from hearthbeat_routines.core.lowering import Definition

ON, OFF = {"light.on": True}, {"light.on": False}
COFFEE = {"coffee_machine.power": True}
WAIT = {"kind": "wait", "seconds": 1}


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


def changed(layout, id, **fields):
    """With that thing changed, or with no fields, gone."""
    things = dict(layout.things)
    old = things.pop(id)
    return replace(layout, things=things | ({id: replace(old, **fields)} if fields else {}))


def without(*ids, layout=HOUSE):
    """Once those things and rooms have left."""
    rooms = {id: name for id, name in layout.rooms.items() if id not in ids}
    things = {
        id: replace(thing, room_id=None) if thing.room_id in ids else thing
        for id, thing in layout.things.items()
        if id not in ids
    }
    return Layout(layout.revision + 1, rooms, things).after(layout, lambda _: False)


def lamps(count):
    """With ids and addresses as long as real ones."""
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


def define(*do, id="r", **fields):
    return Definition(id, 1, Routine.model_validate({"name": id, "do": do or [WAIT], **fields}))


def compiled(*definitions, layout=HOUSE, after=None, **limits):
    """`after` is what was compiled before."""
    standing = after.contents if after else Contents()
    return compile_home(definitions, layout, Abilities(**limits), standing)


def save(edited, *saved, layout=HOUSE, after=None, **limits):
    standing = after.contents if after else Contents()
    return saving.save(edited, saved, layout, Abilities(**limits), standing)
