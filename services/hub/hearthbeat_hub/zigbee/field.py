"""One of a model's `exposes`, and the field that the hub makes of it."""

import builtins
from dataclasses import dataclass
from enum import IntFlag
from typing import Annotated

from pydantic import BaseModel, StringConstraints

from hearthbeat_hub.zigbee import codecs
from hearthbeat_model.state import Limit

# Zigbee2MQTT calls a valve a switch, so this is a second name for its `switch.on`.
VALVE = "valve.open"

# Short and plain enough for an address or a field's name.
Key = Annotated[str, StringConstraints(max_length=80, pattern=r"^[^\x00]*$")]


class Access(IntFlag):
    REPORTED = 1
    SETTABLE = 2
    READABLE = 4


class Expose(BaseModel):
    type: str
    name: Key | None = None
    property: Key | None = None
    endpoint: Key | None = None
    access: int | None = None
    category: str | None = None
    value_on: bool | int | str | None = None
    value_off: bool | int | str | None = None
    value_min: float | None = None
    value_max: float | None = None
    value_step: float | None = None
    unit: str | None = None
    values: list[object] | None = None
    features: list["Expose"] | None = None

    def allows(self, access: Access) -> bool:
        return bool((self.access or 0) & access)

    @builtins.property
    def by_name(self) -> dict[str | None, "Expose"]:
        return {feature.name: feature for feature in self.features or () if feature.property}

    @builtins.property
    def choices(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(str(value) for value in self.values or () if value))

    @builtins.property
    def binary(self) -> codecs.Binary:
        if self.value_on is None or self.value_off is None:
            return codecs.Binary()
        return codecs.Binary(on=self.value_on, off=self.value_off)

    def field(self, key: str, codec: codecs.Codec, *, main: bool = True) -> "Field":
        wire = str(self.property)
        settable = self.allows(Access.SETTABLE) and not key.startswith("sensor.")
        readable, limit = self.allows(Access.READABLE), codec.limit if settable else None
        return Field(key, codec, wire, wire, settable, readable, limit, main=main)


@dataclass(frozen=True, slots=True)
class Field:
    key: str
    codec: codecs.Codec
    reported_as: str
    """The Zigbee property that reports the field. Empty if the field can only be written."""
    asked_as: str
    settable: bool
    readable: bool
    limit: Limit | None = None
    also_answered_by: str | None = None
    chosen_by: str | None = None
    """The field whose value decides which of the device's properties this one stands for."""
    main: bool = True
    """A field that is not main is read only when it is named: a device may have dozens of settings.
    """

    def is_answered_by(self, message: codecs.Payload) -> bool:
        names = (self.reported_as, self.also_answered_by or self.reported_as)
        return any(message.get(name) is not None for name in names)

    @property
    def sensed(self) -> bool:
        return self.key.startswith("sensor.")

    @property
    def echoed(self) -> bool:
        """Whether Zigbee2MQTT may publish a written value as if it were this field's reading."""
        return self.settable and self.reported_as == self.asked_as
