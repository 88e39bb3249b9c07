"""The fields that are one attribute to read and one service to call. A new one is one row here."""

from collections.abc import Iterator
from dataclasses import dataclass

from hearthbeat_hub.home_assistant.mapping.entities import Entity
from hearthbeat_model.state import Value


@dataclass(frozen=True)
class Control:
    field: str
    domain: str
    feature: int
    """The bit of `supported_features` that offers the control."""
    attribute: str
    service: str
    argument: str = ""
    """The service's name for the value, if that is not the attribute's."""
    listed_in: str = ""
    """The attribute that holds its choices."""

    def value(self, entity: Entity) -> Value | None:
        found: Value | None = getattr(entity.attributes, self.attribute)
        return round(found) if isinstance(found, float) else found

    def choices(self, entity: Entity) -> tuple[str, ...] | None:
        return getattr(entity.attributes, self.listed_in) if self.listed_in else None


# fmt: off
_CONTROLS = (
    Control("light.effect", "light", 4, "effect", "turn_on", listed_in="effect_list"),
    Control("fan.speed", "fan", 1, "percentage", "set_percentage"),
    Control("fan.preset", "fan", 8, "preset_mode", "set_preset_mode", listed_in="preset_modes"),
    Control("cover.tilt", "cover", 128, "current_tilt_position", "set_cover_tilt_position",
            "tilt_position"),
    Control("thermostat.preset", "climate", 16, "preset_mode", "set_preset_mode",
            listed_in="preset_modes"),
    Control("thermostat.fanMode", "climate", 8, "fan_mode", "set_fan_mode", listed_in="fan_modes"),
    Control("valve.position", "valve", 4, "current_position", "set_valve_position", "position"),
)
# fmt: on


def of(entity: Entity) -> Iterator[Control]:
    """The entity's controls.

    One that lists choices is offered even without its feature bit: a fan with speeds takes presets
    that way.
    """
    own = (it for it in _CONTROLS if it.domain == entity.domain)
    return (it for it in own if entity.supports(it.feature) or it.choices(entity))
