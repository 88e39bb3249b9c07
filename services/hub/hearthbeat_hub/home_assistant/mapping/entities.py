"""The parts of Home Assistant's documents that are read."""

from datetime import datetime

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)
from pydantic.dataclasses import dataclass

_UNDER_WAY = frozenset(
    {"opening", "closing", "locking", "unlocking", "arming", "disarming", "pending", "buffering"}
)


class _Document(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


# A hub holds thousands of these, and a model with this many fields takes four times the memory.
@dataclass(frozen=True, slots=True, config=ConfigDict(allow_inf_nan=False))
class Attributes:
    friendly_name: str | None = None
    device_class: str | None = None
    unit_of_measurement: str | None = None
    assumed_state: bool | None = None
    supported_features: int | None = None
    supported_color_modes: frozenset[str] | None = None
    brightness: float | None = None
    color_temp_kelvin: float | None = None
    min_color_temp_kelvin: float | None = None
    max_color_temp_kelvin: float | None = None
    rgb_color: tuple[float, float, float] | None = None
    effect: str | None = None
    effect_list: tuple[str, ...] | None = None
    percentage: float | None = None
    percentage_step: float | None = None
    preset_mode: str | None = None
    preset_modes: tuple[str, ...] | None = None
    fan_mode: str | None = None
    fan_modes: tuple[str, ...] | None = None
    min: float | None = None
    max: float | None = None
    step: float | None = None
    options: tuple[str, ...] | None = None
    current_position: float | None = None
    current_tilt_position: float | None = None
    temperature: float | None = None
    target_temp_low: float | None = None
    target_temp_high: float | None = None
    target_temp_step: float | None = None
    min_temp: float | None = None
    max_temp: float | None = None
    hvac_modes: tuple[str, ...] | None = None
    current_temperature: float | None = None
    volume_level: float | None = None
    media_content_id: str | None = None
    media_duration: float | None = None
    source_list: tuple[str, ...] | None = None
    available_modes: tuple[str, ...] | None = None
    operation_list: tuple[str, ...] | None = None
    event_type: str | None = None
    event_types: tuple[str, ...] | None = None

    @field_validator("*", mode="wrap")
    @classmethod
    def _absent_if_odd(cls, value: object, validate: ValidatorFunctionWrapHandler) -> object:
        """Treat an invalid attribute as absent, since integrations put anything in attributes."""
        try:
            return validate(value)
        except ValidationError:
            return None


class Entity(_Document):
    entity_id: str
    state: str
    attributes: Attributes
    last_updated: datetime

    @property
    def domain(self) -> str:
        return self.entity_id.partition(".")[0]

    @property
    def unavailable(self) -> bool:
        return self.state == "unavailable"

    @property
    def known(self) -> bool:
        return self.state not in ("unavailable", "unknown")

    @property
    def under_way(self) -> bool:
        return self.state in _UNDER_WAY

    @property
    def outline(self) -> tuple[object, ...]:
        """The attributes that the thing's description depends on, to tell when it must be made
        anew.
        """
        it = self.attributes
        return (
            (it.friendly_name, it.device_class, it.assumed_state, it.supported_features),
            (it.supported_color_modes, it.min_color_temp_kelvin, it.max_color_temp_kelvin),
            (it.hvac_modes, it.min_temp, it.max_temp, it.target_temp_step),
            (it.effect_list, it.percentage_step, it.preset_modes, it.fan_modes),
            (it.min, it.max, it.step, it.options, it.unit_of_measurement),
            (it.source_list, it.available_modes, it.operation_list, it.event_types),
        )

    def supports(self, feature: int) -> bool:
        return bool((self.attributes.supported_features or 0) & feature)


class StateChange(_Document):
    entity_id: str
    new_state: Entity | None


@dataclass(frozen=True, slots=True)
class Registration:
    id: str
    entity_id: str
    platform: str | None = None
    area_id: str | None = None
    device_id: str | None = None
    hidden_by: str | None = None
    entity_category: str | None = None
    config_entry_id: str | None = None
    labels: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Device:
    id: str
    area_id: str | None = None
    parent_device_id: str | None = None
    labels: tuple[str, ...] = ()
    # Integrations put numbers and longer tuples in these.
    name: object = None
    name_by_user: object = None
    manufacturer: object = None
    model: object = None
    connections: tuple[tuple[object, ...], ...] = ()
    identifiers: tuple[tuple[object, ...], ...] = ()


class Area(_Document):
    area_id: str
    name: str
    floor_id: str | None = None
    labels: tuple[str, ...] = ()


class Units(_Document):
    temperature: str


class Config(_Document):
    state: str
    units: Units = Field(alias="unit_system")


class Registries(_Document):
    entities: tuple[Registration, ...] = ()
    devices: tuple[Device, ...] = ()
    areas: tuple[Area, ...] = ()
