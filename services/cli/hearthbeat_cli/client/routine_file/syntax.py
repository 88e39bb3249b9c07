"""How the file spells the model's routines.

An entry's kind is a key, whose value is the kind's main field: `wait: 5`. Ids give way to names.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import get_args

from hearthbeat_cli.client.homes import Home, directory
from hearthbeat_cli.client.names import NameDirectory, NameEntry
from hearthbeat_model import routine as model
from hearthbeat_model.document import Document
from hearthbeat_model.routine_tree import EntryRole
from hearthbeat_model.templates import Template


@dataclass(frozen=True)
class EntrySyntax:
    """How one kind of trigger, condition or step is written. Its value fills the field `main`."""

    model: type[Document]
    main: str | None
    other: str | None = None
    """The field that the kind's value fills instead of `main`, if it has that field's form."""
    bare: bool = False
    """The kind may stand without a value."""


KINDS: Mapping[EntryRole, Mapping[str, EntrySyntax]] = {
    # `event` comes after `sun`, which has a key of that name.
    EntryRole.TRIGGER: {
        "time": EntrySyntax(model.TimeTrigger, "at", "variableId"),
        "sun": EntrySyntax(model.SunTrigger, "event"),
        "every": EntrySyntax(model.EveryTrigger, "seconds", "cron"),
        "button": EntrySyntax(model.ButtonTrigger, "thingId"),
        "phrase": EntrySyntax(model.PhraseTrigger, "text"),
        "state": EntrySyntax(model.StateTrigger, "thingId", "thingIds"),
        "change": EntrySyntax(model.ChangeTrigger, "thingId", "thingIds"),
        "status": EntrySyntax(model.StatusTrigger, "thingId", "thingIds"),
        "presence": EntrySyntax(model.PresenceTrigger, "is"),
        "template": EntrySyntax(model.TemplateTrigger, "template"),
        "start": EntrySyntax(model.StartTrigger, None, bare=True),
        "mqtt": EntrySyntax(model.MqttTrigger, "topic"),
        "event": EntrySyntax(model.EventTrigger, "event"),
    },
    EntryRole.CONDITION: {
        "time": EntrySyntax(model.TimeCondition, None),
        "days": EntrySyntax(model.DaysCondition, "days"),
        "sun": EntrySyntax(model.SunCondition, "is"),
        "state": EntrySyntax(model.StateTest, "thingId"),
        "presence": EntrySyntax(model.PresenceTest, "is"),
        "template": EntrySyntax(model.TemplateCondition, "template"),
        "trigger": EntrySyntax(model.TriggerCondition, "id"),
        "any": EntrySyntax(model.AnyCondition, "of"),
        "all": EntrySyntax(model.AllCondition, "of"),
        "not": EntrySyntax(model.NotCondition, "of"),
    },
    # `thing` and `room` come last, since other kinds have keys of those names.
    EntryRole.STEP: {
        "wait": EntrySyntax(model.WaitStep, "seconds"),
        "notify": EntrySyntax(model.NotifyStep, "text"),
        "say": EntrySyntax(model.SayStep, "text"),
        "music": EntrySyntax(model.MusicStep, "action"),
        "security": EntrySyntax(model.SecurityStep, "mode"),
        "routine": EntrySyntax(model.RoutineStep, "routineId"),
        "if": EntrySyntax(model.IfStep, "only"),
        "wait_for": EntrySyntax(model.WaitForStep, None, bare=True),
        "repeat": EntrySyntax(model.RepeatStep, "times", bare=True),
        "let": EntrySyntax(model.LetStep, "values"),
        "stop": EntrySyntax(model.StopStep, "text", bare=True),
        "parallel": EntrySyntax(model.ParallelStep, "branches"),
        "remember": EntrySyntax(model.RememberStep, "thingIds", bare=True),
        "restore": EntrySyntax(model.RestoreStep, "name", bare=True),
        "call": EntrySyntax(model.CallStep, "action"),
        "publish": EntrySyntax(model.PublishStep, "topic"),
        "http": EntrySyntax(model.HttpStep, "url"),
        "thing": EntrySyntax(model.ThingStep, "thingId"),
        "room": EntrySyntax(model.RoomStep, "roomId"),
    },
}
# For each field of the model that holds ids: its key in the file, and the sort of item named.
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
# The whole home must be asked for by name, so that a forgotten room does not mean every room.
WHOLE_HOME = NameEntry("whole home", "all")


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


class ReferenceNames:
    """A directory for each sort of reference. The members are read only if one is named."""

    def __init__(self, home: Home, routines: NameDirectory | None = None) -> None:
        self._home = home
        rooms = [*directory("room", home.rooms.values()).entries.values(), WHOLE_HOME]
        self._directories = {
            "thing": home.thing_names,
            "variable": home.variable_names,
            "tracker": home.tracker_names,
            "room": NameDirectory("room", rooms),
            "routine": routines or home.routine_names,
        }

    def __getitem__(self, sort: str) -> NameDirectory:
        return self._home.member_names if sort == "member" else self._directories[sort]
