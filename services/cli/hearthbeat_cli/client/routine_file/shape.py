"""How the file spells the model's routines.

An entry's kind is a key, whose value is the kind's main field: `wait: 5`. Ids give way to names.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from hearthbeat_cli.client.homes import Home, directory
from hearthbeat_cli.client.names import Directory, Entry
from hearthbeat_model import routine as model
from hearthbeat_model.document import Document


@dataclass(frozen=True)
class Kind:
    model: type[Document]
    main: str | None


_TESTS = {"state": Kind(model.StateTest, "thingId"), "presence": Kind(model.PresenceTest, "is")}
KINDS: Mapping[str, Mapping[str, Kind]] = {
    "when": {
        "time": Kind(model.TimeTrigger, "at"),
        "sun": Kind(model.SunTrigger, "event"),
        "button": Kind(model.ButtonTrigger, "thingId"),
        "phrase": Kind(model.PhraseTrigger, "text"),
        **_TESTS,
    },
    "only": {
        "time": Kind(model.TimeCondition, None),
        "days": Kind(model.DaysCondition, "days"),
        "sun": Kind(model.SunCondition, "is"),
        **_TESTS,
    },
    # `thing` and `room` come last, since other kinds have keys of those names.
    "do": {
        "wait": Kind(model.WaitStep, "seconds"),
        "notify": Kind(model.NotifyStep, "text"),
        "say": Kind(model.SayStep, "text"),
        "music": Kind(model.MusicStep, "action"),
        "security": Kind(model.SecurityStep, "mode"),
        "routine": Kind(model.RoutineStep, "routineId"),
        "thing": Kind(model.ThingStep, "thingId"),
        "room": Kind(model.RoomStep, "roomId"),
    },
}
# The model's field: the file's key, and what it names.
REFERENCES = {
    "thingId": ("thing", "thing"),
    "roomId": ("room", "room"),
    "routineId": ("routine", "routine"),
    "excludeThingIds": ("except", "thing"),
    "roomIds": ("rooms", "room"),
    "readyRoomIds": ("readyRooms", "room"),
}
# Spelt out, so that a forgotten room does not mean every room.
WHOLE_HOME = Entry("whole home", "all")


def key_of(field: str) -> str:
    return REFERENCES[field][0] if field in REFERENCES else field


def directories(home: Home, routines: Directory) -> Mapping[str, Directory]:
    rooms = [*directory("room", home.rooms.values()).entries.values(), WHOLE_HOME]
    return {"thing": home.thing_names, "room": Directory("room", rooms), "routine": routines}
