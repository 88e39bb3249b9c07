"""From a model's `exposes` to its things and their fields. Devices of one model share a layout."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntFlag
from typing import Annotated

from pydantic import BaseModel, StringConstraints

from hearthbeat_hub.route import LOCK_BETWEEN
from hearthbeat_hub.zigbee import codecs

SENSOR_NAMES = {"contact": "open", "water_leak": "leak", "presence": "occupancy"}
SETPOINTS = ("occupied_heating_setpoint", "current_heating_setpoint", "occupied_cooling_setpoint")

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
    values: list[object] | None = None
    features: list["Expose"] | None = None

    def allows(self, access: Access) -> bool:
        return bool((self.access or 0) & access)


@dataclass(frozen=True, slots=True)
class Field:
    key: str
    codec: codecs.Codec
    reported_as: str
    asked_as: str
    settable: bool
    readable: bool

    @property
    def sensed(self) -> bool:
        return self.key.startswith("sensor.")

    @property
    def echoed(self) -> bool:
        """Whether Zigbee2MQTT may publish a written value as if it were this field's reading."""
        return self.settable and self.reported_as == self.asked_as


@dataclass(frozen=True, slots=True)
class Layout:
    """A model's fields by gang, where "" is the device itself. `actions` is None for no button."""

    gangs: Mapping[str, Mapping[str, Field]]
    actions: tuple[str, ...] | None
    by_property: Mapping[str, Sequence[tuple[str, Field]]]

    @property
    def is_lock(self) -> bool:
        return any("lock.locked" in fields for fields in self.gangs.values())


def lay_out(exposes: Sequence[Expose]) -> Layout:
    gangs: dict[str, dict[str, Field]] = {}
    for expose in exposes:
        if controls := {field.key: field for field in _controls(expose)}:
            gang = expose.endpoint or ""
            first = next(iter(controls.values())).asked_as
            is_setting = "switch.on" in controls and not first.startswith("state")
            if is_setting or controls.keys() & gangs.get(gang, {}).keys():
                gang = first
            gangs.setdefault(gang, {}).update(controls)

    controlled = {field.reported_as for fields in gangs.values() for field in fields.values()}
    for expose in exposes:
        if _is_reading(expose) and expose.property not in controlled:
            gang = expose.endpoint if expose.endpoint and expose.endpoint in gangs else ""
            fields = gangs.setdefault(gang, {})
            name = (expose.name if gang else expose.property) or ""
            key = _sensor_key(SENSOR_NAMES.get(name, name))
            key = _sensor_key(name) if key in fields else key
            fields.setdefault(key, _field(key, expose, _reading_codec(expose)))

    action = next((e for e in exposes if "action" in (e.name, e.property)), None)
    if action:
        gangs.setdefault("", {})
    by_property: dict[str, list[tuple[str, Field]]] = {}
    for gang, fields in gangs.items():
        for field in fields.values():
            by_property.setdefault(field.reported_as, []).append((gang, field))
    return Layout(gangs, _choices(action) if action else None, by_property)


def _controls(expose: Expose) -> Iterator[Field]:
    features = {f.name: f for f in expose.features or () if f.property}
    state = features.get("state")
    match expose.type:
        case "light" | "switch" | "fan":
            if state:
                yield _field(f"{expose.type}.on", state, _binary(state))
            if expose.type == "light":
                yield from _light(features)
        case "binary" if expose.name == "state" and expose.value_on == "ON":
            if expose.property and expose.allows(Access.SETTABLE):
                yield _field("switch.on", expose, _binary(expose))
        case "lock" if state and (bolt := features.get("lock_state")):
            wire = (str(bolt.property), str(state.property))
            codec = codecs.Bolt(on=state.value_on, off=state.value_off)
            yield Field("lock.locked", codec, *wire, True, state.allows(Access.READABLE))
            yield Field(LOCK_BETWEEN, codecs.Between(), *wire, False, False)
        case "cover":
            if position := features.get("position"):
                yield _field("cover.position", position, codecs.Number(low=0, high=100))
            elif state:
                yield _field("cover.position", state, codecs.OpenOrClosed())
        case "climate":
            yield from _thermostat(features)


def _light(features: Mapping[str | None, Expose]) -> Iterator[Field]:
    def mode_property(feature: Expose) -> str:
        return f"color_mode_{feature.endpoint}" if feature.endpoint else "color_mode"

    if level := features.get("brightness"):
        yield _field("light.brightness", level, codecs.Brightness(top=level.value_max or 254))
    if white := features.get("color_temp"):
        mireds = codecs.ColourTemperature(
            mode_property=mode_property(white),
            low=white.value_min or 150,
            high=white.value_max or 500,
        )
        yield _field("light.colorTemp", white, mireds)
    if tint := features.get("color_xy") or features.get("color_hs"):
        codec = codecs.Colour(mode_property=mode_property(tint), takes_xy=tint.name == "color_xy")
        yield _field("light.color", tint, codec)


def _thermostat(features: Mapping[str | None, Expose]) -> Iterator[Field]:
    if target := next((features[name] for name in SETPOINTS if name in features), None):
        degrees = codecs.Number(
            low=-math.inf if target.value_min is None else target.value_min,
            high=math.inf if target.value_max is None else target.value_max,
            step=target.value_step or 0.5,
        )
        yield _field("thermostat.target", target, degrees)
    if mode := features.get("system_mode"):
        yield _field("thermostat.mode", mode, codecs.Codec(_choices(mode)))
    if room := features.get("local_temperature"):
        yield _field("sensor.temperature", room, codecs.Number())


def _is_reading(expose: Expose) -> bool:
    return (
        expose.type in ("binary", "numeric", "enum", "text")
        and expose.allows(Access.REPORTED)
        and not expose.allows(Access.SETTABLE)
        and expose.category != "config"
        and expose.property not in (None, "", "linkquality", "action")
        and not str(expose.property).startswith("action_")
    )


def _reading_codec(expose: Expose) -> codecs.Codec:
    if expose.type == "binary":
        return _binary(expose)
    return codecs.Number() if expose.type == "numeric" else codecs.Codec()


def _sensor_key(name: str) -> str:
    first, *rest = re.findall("[A-Za-z0-9]+", name) or [""]
    first = first[0].lower() + first[1:] if first[:1].isalpha() else f"value{first}"
    return "sensor." + first + "".join(word[0].upper() + word[1:] for word in rest)


def _binary(expose: Expose) -> codecs.Binary:
    if expose.value_on is None or expose.value_off is None:
        return codecs.Binary()
    return codecs.Binary(on=expose.value_on, off=expose.value_off)


def _choices(expose: Expose) -> tuple[str, ...]:
    return tuple(dict.fromkeys(str(value) for value in expose.values or () if value))


def _field(key: str, expose: Expose, codec: codecs.Codec) -> Field:
    wire = str(expose.property)
    settable = expose.allows(Access.SETTABLE) and not key.startswith("sensor.")
    return Field(key, codec, wire, wire, settable, expose.allows(Access.READABLE))
