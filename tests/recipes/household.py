"""A simulated house that lives by one of the recipes, on a pretend clock.

The recipe goes through the real file reader and the real compiler to the hub's core.
"""

import re
from pathlib import Path

from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.resources import Member, Property, Thing
from hearthbeat_cli.client.routine_file import platform_checks, reader
from hearthbeat_cli.demo import house_devices as devices
from hearthbeat_cli.demo.house import House
from hearthbeat_model import chunks, installed
from hearthbeat_model import run_messages as runs
from hearthbeat_model import thing_messages as things
from hearthbeat_model.own_things import VALUE
from hearthbeat_routines.core import saving
from hearthbeat_routines.core.abilities import FULLEST
from hearthbeat_routines.core.lowering import Definition
from tests.client.paper import BLANK_THING, OWNED
from tests.hub.rig import LONDON, Rig

PAGE = (Path(__file__).parents[2] / "docs/household/recipes.md").read_text()
RECIPES = dict(re.findall(r"^## ([^\n]+)\n.*?```yaml\n(.*?)```", PAGE, re.DOTALL | re.MULTILINE))


def climate(name):
    humidity = {"type": "numeric", "name": "humidity", "property": "humidity", "access": 1}
    return devices.Device(name, "Climate", [humidity], {"humidity": 50}, battery=True)


MAKERS = {
    **dict.fromkeys(("Hall lamp", "Porch light", "Bedroom lamp"), devices.lamp),
    **dict.fromkeys(("Washing machine", "Water heater", "Bathroom fan"), devices.plug),
    **dict.fromkeys(("Remote", "Doorbell"), devices.remote),
    **dict.fromkeys(("Bathroom climate", "Hall climate"), climate),
    **dict.fromkeys(("Window", "Freezer door"), lambda name: devices.sensor(name, "contact")),
    "Hall motion": lambda name: devices.sensor(name, "occupancy"),
    "Kitchen lamp": lambda name: devices.lamp(name, colour=True),
    "Front door": devices.lock,
    "Blind": devices.cover,
    "Thermostat": devices.thermostat,
}


class Household(Rig):
    def __init__(self, title, at="2027-01-04T12:00Z"):
        """The usual moment is noon on a Monday."""
        self._text = RECIPES[title]
        house = House([make(name) for name, make in MAKERS.items()], strict=True)
        super().__init__(house=house, at=at)

    def install(self):
        for name, device in self.house.devices.items():
            self.house.control(device=name, report=device.state.copy() if device.battery else {})
        self.run(1)
        home = self._home()
        contents = reader.read(self._text.encode(), home, prune=False)
        assert contents.warnings == []
        self.own = {it.thing.name: it.thing for it in contents.things}
        self._where = {}
        for name, thing in self.own.items():
            variable = thing.variable
            self._hold(name, limit=variable and variable.limit, value=variable and variable.initial)
            if thing.person:
                self.goes(name, "home")
        layout = platform_checks.layout_of(
            home.with_things(home.things | {it.id: it for it in self.own.values()})
        )
        saved = []
        for wanted in contents.routines:
            definition = Definition(wanted.id, 1, wanted.routine, by_owner=True)
            compiled = saving.save(definition, saved, layout, FULLEST)
            saved.append(definition)
        found = compiled.assessments.values()
        assert [(it.obstacle, it.warnings) for it in found] == [(None, ())] * len(saved)
        heading = installed.InstalledSet(
            protocol=2, version=1, property_id="home", epoch=1, **LONDON
        )
        data = compiled.contents.under(heading)
        whole = {"version": 1, "crc": chunks.checksum(data), "size": len(data)}
        self.tell(runs.Chunk(**whole, index=0, count=1, text=data.decode()))
        self.sets.clear()

    def _home(self):
        """As the platform would list what the hub has found."""
        home = Home(None, Property(id="home", time_zone=LONDON["zone"], **OWNED))
        home.rooms, home.routines = {}, {}
        home.members = {
            "usr_anna": Member(user_id="usr_anna", email="anna@example.org", role="owner")
        }
        listed = enumerate(self.of(things.Inventory)[-1].things)
        home.things = {
            f"thing_{n}": Thing(id=f"thing_{n}", **BLANK_THING | it.model_dump())
            for n, it in listed
        }
        return home

    def _hold(self, name, **parts):
        stamp = next(self._numbers)
        held = things.OwnThing(address=self.own[name].address, stamp=stamp, tenure=1, **parts)
        self.tell(things.Hold(things=(held,)))

    def goes(self, name, place):
        now = self.date()
        self._hold(name, whereabouts={"place": place, "placeSince": now, "homeSince": now})
        self.run(1)

    def set(self, name, value):
        """A variable, as from the console."""
        address, id = self.own[name].address, str(next(self._numbers))
        self.tell(
            things.Command(id=id, address=address, set={VALUE: value}, expires_at=self.date(5))
        )
        self.run(1)

    def minutes(self, count):
        self.run(60 * count)

    def state(self, name, key="state"):
        """The simulated device's own state, and not what the hub believes."""
        return self.house.devices[name].state[key]

    def notices(self):
        return list({it.id: it for it in self.of(runs.Notice)}.values())

    def texts(self):
        return [it.text for it in self.notices()]
