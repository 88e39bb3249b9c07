"""What can be set on entities whose domain has no capability of its own. A new one is one row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from hearthbeat_hub.home_assistant.mapping.calls import Call
from hearthbeat_hub.home_assistant.mapping.entities import Entity
from hearthbeat_hub.home_assistant.mapping.readings import SETTING, number_or_text
from hearthbeat_model.state import FieldType, Limit, Value

ACTION = "setting.action"

_FLAG, _NUMBER, _TEXT = FieldType.BOOLEAN, FieldType.NUMBER, FieldType.TEXT


@dataclass(frozen=True, slots=True)
class Setting:
    domain: str
    field: str
    type: FieldType
    service: str = ""
    """The service that sets the value. A flag has none, since it is turned on and off."""
    argument: str = "value"
    attribute: str = ""
    """The attribute that holds the value, if the entity's state does not."""
    listed_in: str = ""
    feature: int = 0
    full: int = 0
    """For a percentage, Home Assistant's value for 100%."""

    def limit(self, entity: Entity) -> Limit:
        if self.full:
            return Limit(type=self.type, min=0, max=100, unit="%")
        choices = getattr(entity.attributes, self.listed_in) if self.listed_in else None
        return Limit(type=self.type, choices=choices or None)

    def value(self, entity: Entity, attributes: Mapping[str, object]) -> Value | None:
        if self.type is _FLAG:
            return entity.state != "off"
        if (found := attributes.get(self.attribute) if self.attribute else entity.state) is None:
            return None
        if self.type is _TEXT:
            return str(found)
        if isinstance(number := number_or_text(str(found)), str | None):
            return None
        return round(min(max(number / self.full, 0), 1) * 100) if self.full else number

    def call(self, entity: Entity, value: Value) -> Call:
        if self.type is _FLAG:
            return Call(entity.entity_id, "turn_on" if value else "turn_off")
        given = float(value) * self.full / 100 if self.full else value
        return Call(entity.entity_id, self.service, {self.argument: given})


@dataclass(frozen=True, slots=True)
class Action:
    """One choice of `setting.action`."""

    domain: str
    word: str
    service: str
    feature: int = 0
    shown_by: tuple[str, ...] = ()
    """The states that confirm the action. If there are none, a successful call confirms it."""


# fmt: off
_SETTINGS = (
    Setting("text", SETTING, _TEXT, "set_value"),
    Setting("input_text", SETTING, _TEXT, "set_value"),
    Setting("counter", SETTING, _NUMBER, "set_value"),
    Setting("automation", "setting.enabled", _FLAG),
    Setting("remote", "setting.power", _FLAG),
    Setting("humidifier", "setting.power", _FLAG),
    Setting("humidifier", "setting.target_humidity", _NUMBER, "set_humidity", "humidity",
            "humidity", full=100),
    Setting("humidifier", "setting.mode", _TEXT, "set_mode", "mode", "mode", "available_modes", 1),
    Setting("water_heater", "setting.mode", _TEXT, "set_operation_mode", "operation_mode",
            "operation_mode", "operation_list", 2),
    Setting("media_player", "setting.power", _FLAG, feature=128 | 256),
    Setting("media_player", "setting.volume", _NUMBER, "volume_set", "volume_level",
            "volume_level", feature=4, full=1),
    Setting("media_player", "setting.source", _TEXT, "select_source", "source", "source",
            "source_list", 2048),
)
_ACTIONS = (
    Action("scene", "activate", "turn_on"),
    Action("script", "run", "turn_on"),
    Action("script", "stop", "turn_off"),
    Action("automation", "run", "trigger"),
    Action("button", "press", "press"),
    Action("input_button", "press", "press"),
    *(Action("counter", word, word) for word in ("increment", "decrement", "reset")),
    *(Action("timer", word, word) for word in ("start", "pause", "cancel", "finish")),
    Action("vacuum", "start", "start", 8192, ("cleaning",)),
    Action("vacuum", "pause", "pause", 4, ("paused",)),
    Action("vacuum", "stop", "stop", 8, ("idle",)),
    Action("vacuum", "dock", "return_to_base", 16, ("returning", "docked")),
    Action("lawn_mower", "start", "start_mowing", 1, ("mowing",)),
    Action("lawn_mower", "pause", "pause", 2, ("paused",)),
    Action("lawn_mower", "dock", "dock", 4, ("returning", "docked")),
    Action("media_player", "play", "media_play", 16384, ("playing",)),
    Action("media_player", "pause", "media_pause", 1, ("paused",)),
    Action("media_player", "stop", "media_stop", 4096, ("idle", "off")),
    Action("media_player", "next", "media_next_track", 32),
    Action("media_player", "previous", "media_previous_track", 16),
)
# fmt: on


def _offers(entity: Entity, row: Setting | Action) -> bool:
    return row.domain == entity.domain and (not row.feature or entity.supports(row.feature))


def of(entity: Entity) -> Iterator[Setting]:
    return (row for row in _SETTINGS if _offers(entity, row))


def actions_of(entity: Entity) -> dict[str, Action]:
    return {row.word: row for row in _ACTIONS if _offers(entity, row)}
