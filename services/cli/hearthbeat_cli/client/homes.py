"""Choosing a home, reading what is in it, and the `home` commands."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from zoneinfo import ZoneInfo

from hearthbeat_cli.client.api import Api, Refused
from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.names import NameDirectory, NameEntry, listed, quoted
from hearthbeat_cli.client.resources import (
    Attention,
    DeveloperApp,
    Device,
    Hub,
    Member,
    Property,
    Room,
    Status,
    Thing,
    User,
)
from hearthbeat_cli.client.terminal import Terminal, bold, dim
from hearthbeat_model.routine import SavedRoutine
from hearthbeat_model.state import Capability

_NO_HOME = "You have no home yet. Make one with: hearthbeat home add"


class Home:
    """One home as the API shows it. Each list is read once, on first use, and is keyed by id."""

    def __init__(self, api: Api, details: Property) -> None:
        self.api, self.details = api, details
        self.path = f"/properties/{details.id}"
        self.zone = ZoneInfo(details.time_zone)

    def reread(self) -> "Home":
        return Home(self.api, self.api.get(Property, self.path))

    def with_things(self, things: dict[str, Thing]) -> "Home":
        """A copy of the home with other things, which keeps the other lists already read."""
        home = Home(self.api, self.details)
        read = vars(self).keys() & {"rooms", "routines", "members"}
        vars(home).update({it: vars(self)[it] for it in read}, things=things)
        return home

    @cached_property
    def rooms(self) -> dict[str, Room]:
        return {it.id: it for it in self.api.items(Room, f"{self.path}/rooms")}

    @cached_property
    def things(self) -> dict[str, Thing]:
        return {it.id: it for it in self.api.items(Thing, f"{self.path}/endpoints")}

    @cached_property
    def devices(self) -> dict[str, Device]:
        return {it.id: it for it in self.api.items(Device, f"{self.path}/devices")}

    @cached_property
    def routines(self) -> dict[str, SavedRoutine]:
        return {it.id: it for it in self.api.items(SavedRoutine, f"{self.path}/routines")}

    @cached_property
    def members(self) -> dict[str, Member]:
        return {it.user_id: it for it in self.api.items(Member, f"{self.path}/members")}

    @cached_property
    def hub(self) -> Hub:
        return self.api.get(Hub, f"{self.path}/hub")

    @cached_property
    def attention(self) -> list[Attention]:
        return list(self.api.items(Attention, f"{self.path}/attention"))

    def attention_to(self, id: str) -> list[Attention]:
        return [it for it in self.attention if it.subject_id == id]

    @cached_property
    def thing_names(self) -> NameDirectory:
        def qualifier(it: Thing) -> str | None:
            return "variable" if it.variable else "person" if it.person else self.room_of(it)

        entries = (NameEntry(it.id, it.name, qualifier(it)) for it in self.things.values())
        return NameDirectory("thing", entries)

    @cached_property
    def variable_names(self) -> NameDirectory:
        return directory("variable", (it for it in self.things.values() if it.variable))

    @cached_property
    def person_names(self) -> NameDirectory:
        return directory("person", (it for it in self.things.values() if it.person))

    @cached_property
    def tracker_names(self) -> NameDirectory:
        """Home Assistant's persons and trackers, which one of the home's people can follow."""
        things = (it for it in self.things.values() if Capability.PERSON in it.capabilities)
        return directory("Home Assistant person", (it for it in things if not it.person))

    @cached_property
    def member_names(self) -> NameDirectory:
        """Members by email address, or by the name of a person who is linked to the account."""

        def people(user_id: str) -> tuple[str, ...]:
            things = self.things.values()
            return tuple(it.name for it in things if it.person and it.person.user_id == user_id)

        entries = (NameEntry(id, it.email, aliases=people(id)) for id, it in self.members.items())
        return NameDirectory("member", entries)

    @cached_property
    def device_names(self) -> NameDirectory:
        return NameDirectory(
            "device", (NameEntry(it.id, it.name, it.kind) for it in self.devices.values())
        )

    @cached_property
    def routine_names(self) -> NameDirectory:
        return directory("routine", self.routines.values())

    def room_of(self, thing: Thing) -> str | None:
        room = self.rooms.get(thing.room_id or "")
        return room.name if room else None


def directory(what: str, items: Iterable[Property | Room | SavedRoutine | Thing]) -> NameDirectory:
    return NameDirectory(what, (NameEntry(it.id, it.name) for it in items))


def choose(api: Api, name: str | None) -> Property:
    """The home with this name or id. Without a name, the user's only home."""
    if name and re.fullmatch("prp_[a-z0-9]+", name):
        with suppress(Refused):  # Quicker than the list, which for staff is the whole fleet.
            return api.get(Property, f"/properties/{name}")
    homes = {it.id: it for it in api.items(Property, "/properties")}
    names = directory("home", homes.values())
    if name:
        return homes[names.find(name)]
    match _without_sandboxes(api, homes):
        case [only]:
            return only
        case []:
            raise Stop(Exit.BAD_INPUT, "no_home", _NO_HOME)
        case several:
            choices = listed(quoted(names.label(it.id)) for it in several)
            raise Stop(Exit.BAD_INPUT, "several_homes", f"Say which home with --home: {choices}.")


def _without_sandboxes(api: Api, homes: dict[str, Property]) -> list[Property]:
    """The homes that are not a developer app's sandbox, which staff see as homes too."""
    apps = api.items(DeveloperApp, "/developer-apps") if api.get(User, "/users/me").staff else ()
    sandboxes = {app.sandbox_property_id for app in apps}
    return [home for id, home in homes.items() if id not in sandboxes]


def show_all(out: Terminal, api: Api) -> Exit:
    homes = list(api.items(Property, "/properties"))
    out.data({"items": homes})
    out.table(((bold(it.name), it.time_zone, it.role, dim(it.id)) for it in homes), indent=0)
    if not homes:
        out.line(_NO_HOME)
    return Exit.FINE


def add(out: Terminal, api: Api, name: str, zone: str, latitude: float, longitude: float) -> Exit:
    if directory("home", api.items(Property, "/properties")).matches(name):
        raise Stop(Exit.REFUSED, "name_taken", f"There is already a home called {quoted(name)}.")
    home = api.send(Property, "POST", "/properties", _body(name, zone, latitude, longitude))
    out.data(home)
    out.line("Added ", bold(home.name), ", on the clock of ", home.time_zone, ".")
    out.line(dim("Next: hearthbeat device add Hub --kind hub"))
    return Exit.FINE


def edit(
    out: Terminal,
    home: Home,
    name: str | None,
    zone: str | None,
    latitude: float | None,
    longitude: float | None,
) -> Exit:
    edited = home.api.send(Property, "PATCH", home.path, _body(name, zone, latitude, longitude))
    out.data(edited)
    out.line(bold(edited.name), " is on the clock of ", edited.time_zone, ".")
    return Exit.FINE


def _body(
    name: str | None, zone: str | None, latitude: float | None, longitude: float | None
) -> dict[str, object]:
    # Written so that NaN, which JSON cannot carry, fails too.
    if not (abs(latitude or 0) <= 90 and abs(longitude or 0) <= 180):
        raise Stop(Exit.BAD_INPUT, "usage", "A latitude is within ±90, and a longitude ±180.")
    return {"name": name, "timeZone": zone, "latitude": latitude, "longitude": longitude}


def hub_address(thing: Thing) -> str | None:
    """The thing's address on the hub, or None if a connector or a node reaches the thing."""
    return None if thing.connector_id or thing.device_id else thing.address


def new_thing(id: str, name: str, capability: Capability, **parts: object) -> Thing:
    """A variable or a person that is yet to be made."""
    blank = dict.fromkeys(("property_id", "reason", "explanation", "vendor", "model"), "")
    own = {"id": id, "name": name, "address": f"{capability}:{id}", "capabilities": [capability]}
    return Thing.model_validate(blank | own | {"status": Status.NOT_CHECKED} | parts)
