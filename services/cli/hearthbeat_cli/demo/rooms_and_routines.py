"""The demo's rooms and routines, set up through the public API as a user would."""

import asyncio
from collections.abc import Mapping

from hearthbeat_cli.operating.staff_api import Json, StaffApi

BLOWN = "garden"
# Each thing's name and room in the home, by the name that Zigbee2MQTT gives it.
THINGS = {
    "hall/lamp": ("Hall lamp", "Hall"),
    "door": ("Front door", "Hall"),
    "motion": ("Hall motion", "Hall"),
    "kitchen_lamp": ("Kitchen lamp", "Kitchen"),
    "leak": ("Leak sensor", "Kitchen"),
    "plug": ("Reading light plug", "Living room"),
    "remote": ("Remote", "Living room"),
    "window": ("Window", "Living room"),
    "blind": ("Blind", "Living room"),
    "thermostat": ("Thermostat", "Living room"),
    "porch": ("Porch light", "Outside"),
    BLOWN: ("Garden light", "Outside"),
}
APPLIANCES = ("Kitchen speaker", "Coffee machine")


async def furnish(api: StaffApi, home: str) -> None:
    """Name the things, and add rooms and routines, unless the home already has a routine."""
    if await api.by_name(f"{home}/routines"):
        return
    while len(things := await api.by_name(f"{home}/endpoints")) < len(THINGS) + len(APPLIANCES):
        await asyncio.sleep(0.1)
    ids = {name: thing["id"] for name, thing in things.items()}
    for reported, (name, room) in THINGS.items():
        ids[room] = (await api.ensure(f"{home}/rooms", {"name": room}))["id"]
        if reported in ids:
            ids[name] = ids[reported]
            await api.call("PATCH", f"/endpoints/{ids[name]}", {"name": name, "roomId": ids[room]})
    for routine in _routines(ids):
        await api.call("POST", f"{home}/routines", routine)
    while not (await api.call("GET", f"{home}/hub"))["inSync"]:
        await asyncio.sleep(0.1)


def _routines(ids: Mapping[str, str]) -> list[Json]:
    def thing(name: str, wanted: Json, **rest: object) -> Json:
        return {"kind": "thing", "thingId": ids[name], "set": wanted, **rest}

    def senses(name: str, field: str) -> Json:
        return {"kind": "state", "thingId": ids[name], "field": field, "op": "eq", "value": True}

    lights_off = {"light.on": False}
    return [
        {
            "name": "Good night",
            "when": [{"kind": "time", "at": "22:30"}, {"kind": "phrase", "text": "good night"}],
            "do": [
                {"kind": "room", "set": lights_off, "excludeThingIds": [ids["Garden light"]]},
                thing("Blind", {"cover.position": 0}),
                {"kind": "wait", "seconds": 2},
                thing("Front door", {"lock.locked": True}),
            ],
        },
        {
            "name": "Morning coffee",
            "when": [{"kind": "phrase", "text": "good morning"}],
            "do": [
                thing("Blind", {"cover.position": 100}),
                thing("Coffee machine", {"coffee_machine.power": True}, waitForReady=True),
                thing("Kitchen lamp", {"light.on": True, "light.brightness": 80}),
            ],
        },
        {
            "name": "Remote switches the hall",
            "when": [{"kind": "button", "thingId": ids["Remote"], "action": "single"}],
            "do": [thing("Hall lamp", {"light.on": "toggle"})],
        },
        {
            "name": "Porch at dusk",
            "when": [{"kind": "sun", "event": "sunset", "offsetMinutes": -15}],
            "do": [thing("Porch light", {"light.on": True, "light.brightness": 60})],
        },
        {
            "name": "Night light",
            "enabled": False,
            "when": [senses("Hall motion", "sensor.occupancy")],
            "only": [{"kind": "sun", "is": "down"}],
            "do": [
                thing("Hall lamp", {"light.on": True, "light.brightness": 10}),
                {"kind": "wait", "seconds": 180},
                thing("Hall lamp", lights_off),
            ],
        },
        {
            "name": "Leak alarm",
            "urgent": True,
            "when": [senses("Leak sensor", "sensor.leak")],
            "do": [
                thing("Kitchen lamp", {"light.on": True, "light.color": "#ff0000"}),
                {"kind": "notify", "text": "There is water on the kitchen floor."},
            ],
        },
    ]
