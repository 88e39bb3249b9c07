"""How the file spells the model's routines.

An entry's kind is a key, whose value is the kind's main field: `wait: 5`. Ids give way to names.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import get_args

from hearthbeat_cli.client.homes import Home, directory
from hearthbeat_cli.client.names import Directory, Entry
from hearthbeat_model import routine as model
from hearthbeat_model.document import Document
from hearthbeat_model.routine_tree import EntryRole
from hearthbeat_model.templates import Template


@dataclass(frozen=True)
class Kind:
    model: type[Document]
    main: str | None
    other: str | None = None
    """What the kind's value is instead, when it has that field's form."""
    bare: bool = False
    """The kind may stand without a value."""


KINDS: Mapping[EntryRole, Mapping[str, Kind]] = {
    # `event` comes after `sun`, which has a key of that name.
    EntryRole.TRIGGER: {
        "time": Kind(model.TimeTrigger, "at", "variableId"),
        "sun": Kind(model.SunTrigger, "event"),
        "every": Kind(model.EveryTrigger, "seconds", "cron"),
        "button": Kind(model.ButtonTrigger, "thingId"),
        "phrase": Kind(model.PhraseTrigger, "text"),
        "state": Kind(model.StateTrigger, "thingId", "thingIds"),
        "change": Kind(model.ChangeTrigger, "thingId", "thingIds"),
        "status": Kind(model.StatusTrigger, "thingId", "thingIds"),
        "presence": Kind(model.PresenceTrigger, "is"),
        "template": Kind(model.TemplateTrigger, "template"),
        "start": Kind(model.StartTrigger, None, bare=True),
        "mqtt": Kind(model.MqttTrigger, "topic"),
        "event": Kind(model.EventTrigger, "event"),
    },
    EntryRole.CONDITION: {
        "time": Kind(model.TimeCondition, None),
        "days": Kind(model.DaysCondition, "days"),
        "sun": Kind(model.SunCondition, "is"),
        "state": Kind(model.StateTest, "thingId"),
        "presence": Kind(model.PresenceTest, "is"),
        "template": Kind(model.TemplateCondition, "template"),
        "trigger": Kind(model.TriggerCondition, "id"),
        "any": Kind(model.AnyCondition, "of"),
        "all": Kind(model.AllCondition, "of"),
        "not": Kind(model.NotCondition, "of"),
    },
    # `thing` and `room` come last, since other kinds have keys of those names.
    EntryRole.STEP: {
        "wait": Kind(model.WaitStep, "seconds"),
        "notify": Kind(model.NotifyStep, "text"),
        "say": Kind(model.SayStep, "text"),
        "music": Kind(model.MusicStep, "action"),
        "security": Kind(model.SecurityStep, "mode"),
        "routine": Kind(model.RoutineStep, "routineId"),
        "if": Kind(model.IfStep, "only"),
        "wait_for": Kind(model.WaitForStep, None, bare=True),
        "repeat": Kind(model.RepeatStep, "times", bare=True),
        "let": Kind(model.LetStep, "values"),
        "stop": Kind(model.StopStep, "text", bare=True),
        "parallel": Kind(model.ParallelStep, "branches"),
        "remember": Kind(model.RememberStep, "thingIds", bare=True),
        "restore": Kind(model.RestoreStep, "name", bare=True),
        "call": Kind(model.CallStep, "action"),
        "publish": Kind(model.PublishStep, "topic"),
        "http": Kind(model.HttpStep, "url"),
        "thing": Kind(model.ThingStep, "thingId"),
        "room": Kind(model.RoomStep, "roomId"),
    },
}
# The model's field: the file's key, and what it names.
REFERENCES = {
    "thingId": ("thing", "thing"),
    "thingIds": ("things", "thing"),
    "variableId": ("variable", "variable"),
    "roomId": ("room", "room"),
    "routineId": ("routine", "routine"),
    "excludeThingIds": ("except", "thing"),
    "roomIds": ("rooms", "room"),
    "readyRoomIds": ("readyRooms", "room"),
    "recipients": ("to", "member"),
}
# Spelt out, so that a forgotten room does not mean every room.
WHOLE_HOME = Entry("whole home", "all")


@cache
def keys_of(shape: type[Document]) -> dict[str, str]:
    """The file's key for each of the model's fields."""
    fields = (field.alias or name for name, field in shape.model_fields.items())
    keys = {it: REFERENCES[it][0] if it in REFERENCES else it for it in fields if it != "kind"}
    return keys | {"seconds": "timeout"} if shape is model.WaitForStep else keys


@cache
def annotation_of(shape: type[Document], field: str) -> object:
    fields = shape.model_fields.items()
    return next(it.annotation for name, it in fields if (it.alias or name) == field)


def may_hold(annotation: object, wanted: object) -> bool:
    return annotation is wanted or any(may_hold(it, wanted) for it in get_args(annotation))


@cache
def is_computable(shape: type[Document], field: str) -> bool:
    return may_hold(annotation_of(shape, field), Template)


class Names:
    """A directory for each sort of reference. The members are read only if one is named."""

    def __init__(self, home: Home, routines: Directory | None = None) -> None:
        self._home = home
        rooms = [*directory("room", home.rooms.values()).entries.values(), WHOLE_HOME]
        self._directories = {
            "thing": home.thing_names,
            "variable": home.variable_names,
            "tracker": home.tracker_names,
            "room": Directory("room", rooms),
            "routine": routines or home.routine_names,
        }

    def __getitem__(self, sort: str) -> Directory:
        return self._home.member_names if sort == "member" else self._directories[sort]
