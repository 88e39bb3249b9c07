"""From a model's `exposes` to its things and their fields. Devices of one model share a layout."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from hearthbeat_hub.route import LOCK_BETWEEN
from hearthbeat_hub.zigbee import codecs, extra_controls, flag_names
from hearthbeat_hub.zigbee.field import Access, Expose, Field
from hearthbeat_model.fields import is_setting, reading_field, row_of
from hearthbeat_model.state import FieldType, Limit

MODE = "thermostat.mode"
TARGET = "thermostat.target"
SENSOR_NAMES = {"contact": "open", "water_leak": "leak", "presence": "occupancy"}
# These are readings whatever their access bits say.
MAIN_INPUTS = frozenset({*SENSOR_NAMES, "occupancy", "smoke", "gas", "carbon_monoxide"})
HEATING_SETPOINTS = ("occupied_heating_setpoint", "current_heating_setpoint")
COOLING_SETPOINTS = ("occupied_cooling_setpoint", "current_cooling_setpoint")
FAN_SPEEDS = ("low", "medium", "high")


@dataclass(frozen=True, slots=True)
class Setpoints:
    """The two targets of a thermostat that heats and cools."""

    heating: Field
    cooling: Field
    running_state: str | None


@dataclass(frozen=True, slots=True)
class Layout:
    """A model's fields by gang.

    The gang "" is the device itself, and `actions` is None if the model has no button.
    """

    gangs: Mapping[str, Mapping[str, Field]]
    actions: tuple[str, ...] | None
    by_property: Mapping[str, Sequence[tuple[str, Field]]]
    buttons: Mapping[str, str]
    """Each Zigbee property that holds an action, with the suffix that tells its actions apart."""
    setpoints: Mapping[str, Setpoints]
    has_settings: bool

    @property
    def is_lock(self) -> bool:
        return any("lock.locked" in fields for fields in self.gangs.values())


def lay_out(exposes: Sequence[Expose], description: str = "") -> Layout:
    gangs: dict[str, dict[str, Field]] = {}
    setpoints: dict[str, Setpoints] = {}
    for expose in exposes:
        if controls := {field.key: field for field in _controls(expose)}:
            gang = expose.endpoint or ""
            first = next(iter(controls.values())).asked_as
            is_option = "switch.on" in controls and not first.startswith("state")
            if is_option or controls.keys() & gangs.get(gang, {}).keys():
                gang = first
            if both := _setpoints(expose):
                setpoints[gang], controls[TARGET] = both, both.heating
            gangs.setdefault(gang, {}).update(controls)
    _add_readings(gangs, exposes, description)

    buttons = {
        button.property: (button.property.removeprefix("action"), button.choices)
        for button in exposes
        if button.property and "action" in (button.name, button.property)
    }
    if buttons:
        gangs.setdefault("", {})
    extra_controls.add_to(gangs, exposes, description)
    actions = tuple(action + suffix for suffix, listed in buttons.values() for action in listed)
    by_property: dict[str, list[tuple[str, Field]]] = {}
    for gang, fields in gangs.items():
        for field in (*fields.values(), *([setpoints[gang].cooling] if gang in setpoints else ())):
            flag = field.codec.sources if isinstance(field.codec, codecs.AnyFlagSource) else ()
            for name in [source.name for source in flag] or [field.reported_as]:
                by_property.setdefault(name, []).append((gang, field))
    suffixes = {name: suffix for name, (suffix, _) in buttons.items()}
    has_settings = any(is_setting(key) for fields in gangs.values() for key in fields)
    return Layout(
        gangs, actions if buttons else None, by_property, suffixes, setpoints, has_settings
    )


def _add_readings(
    gangs: dict[str, dict[str, Field]], exposes: Sequence[Expose], description: str
) -> None:
    """Add each reading under its own name, and then the standard flags that the readings raise."""
    controlled = {field.reported_as for fields in gangs.values() for field in fields.values()}
    flags: dict[tuple[str, str], list[codecs.FlagSource]] = {}
    for expose in exposes:
        if _is_reading(expose) and expose.property not in controlled:
            gang = expose.endpoint if expose.endpoint and expose.endpoint in gangs else ""
            fields = gangs.setdefault(gang, {})
            name = (expose.name if gang else expose.property) or ""
            key = reading_field(SENSOR_NAMES.get(name, name))
            key = reading_field(name) if key in fields else key
            field = fields.setdefault(key, _reading(key, expose))
            for flag, source in flag_names.given_by(
                name, field.reported_as, field.codec, description
            ):
                flags.setdefault((gang, flag), []).append(source)
    for (gang, flag), found in flags.items():
        wire, codec = found[0].name, codecs.AnyFlagSource(sources=tuple(found))
        # On one model, `gas` is a concentration.
        is_number = flag in gangs[gang] and isinstance(gangs[gang][flag].codec, codecs.Number)
        key = f"{flag}Alarm" if is_number else flag
        gangs[gang].setdefault(key, Field(key, codec, wire, wire, False, False))


def _controls(expose: Expose) -> Iterator[Field]:
    features = expose.by_name
    state = features.get("state")
    match expose.type:
        case "light" | "switch" | "fan":
            if state:
                yield state.field(f"{expose.type}.on", state.binary)
            if expose.type == "light":
                yield from _light(features)
            if expose.type == "fan":
                yield from _fan(features)
        case "binary" if expose.name == "state" and expose.value_on in ("ON", "OPEN"):
            if expose.property and expose.allows(Access.SETTABLE):
                yield expose.field("switch.on", expose.binary)
        case "lock" if state and (bolt := features.get("lock_state")):
            wire = (str(bolt.property), str(state.property))
            codec = codecs.Bolt(on=state.value_on, off=state.value_off)
            yield Field("lock.locked", codec, *wire, True, state.allows(Access.READABLE))
            yield Field(LOCK_BETWEEN, codecs.Between(), *wire, False, False)
        case "cover":
            if position := features.get("position"):
                yield position.field("cover.position", codecs.Position(low=0, high=100))
            elif state:
                yield state.field("cover.position", codecs.OpenOrClosed())
            if tilt := features.get("tilt"):
                yield tilt.field("cover.tilt", codecs.Position(low=0, high=100))
        case "climate":
            yield from _thermostat(features)


def _light(features: Mapping[str | None, Expose]) -> Iterator[Field]:
    if level := features.get("brightness"):
        yield level.field("light.brightness", codecs.Brightness(top=level.value_max or 254))
    # A lamp may answer a request for its white or its colour with the one that it shows.
    if white := features.get("color_temp"):
        suffix = f"_{white.endpoint}" if white.endpoint else ""
        low, high = max(white.value_min or 150, 1), max(white.value_max or 500, 1)
        mireds = codecs.ColourTemperature(suffix=suffix, low=low, high=high)
        yield replace(white.field("light.colorTemp", mireds), also_answered_by=f"color{suffix}")
    if tint := features.get("color_xy") or features.get("color_hs"):
        suffix = f"_{tint.endpoint}" if tint.endpoint else ""
        codec = codecs.Colour(suffix=suffix, takes_xy=tint.name == "color_xy")
        yield replace(tint.field("light.color", codec), also_answered_by=f"color_temp{suffix}")


def _fan(features: Mapping[str | None, Expose]) -> Iterator[Field]:
    if level := features.get("speed"):
        yield level.field("fan.speed", codecs.Brightness(top=level.value_max or 254))
    if mode := features.get("mode"):
        modes = [it for it in mode.choices if it not in ("on", "off")]
        speeds = tuple(it for it in modes if it in FAN_SPEEDS or it.isdecimal())
        if speeds and not level:
            yield mode.field("fan.speed", codecs.Speed(speeds))
        if set(modes) - set(speeds):
            yield mode.field("fan.preset", codecs.Codec(tuple(modes)))


def _thermostat(features: Mapping[str | None, Expose]) -> Iterator[Field]:
    if target := _target(features, (*HEATING_SETPOINTS, *COOLING_SETPOINTS)):
        yield target
    if mode := features.get("system_mode"):
        yield mode.field(MODE, codecs.Mode(mode.choices))
    heating, cooling = _target(features, HEATING_SETPOINTS), _target(features, COOLING_SETPOINTS)
    if heating and cooling:
        yield replace(heating, key="thermostat.heatTarget")
        yield replace(cooling, key="thermostat.coolTarget")
    for key, name in (("thermostat.preset", "preset"), ("thermostat.fanMode", "fan_mode")):
        if (choice := features.get(name)) and choice.choices:
            yield choice.field(key, codecs.Codec(choice.choices))
    if room := features.get("local_temperature"):
        yield room.field("sensor.temperature", codecs.Number())


def _target(features: Mapping[str | None, Expose], names: Sequence[str]) -> Field | None:
    if not (target := next((features[name] for name in names if name in features), None)):
        return None
    step = target.value_step or 0.5
    return target.field(TARGET, codecs.Setpoint((), target.value_min, target.value_max, step))


def _setpoints(expose: Expose) -> Setpoints | None:
    features = expose.by_name
    heating, cooling = _target(features, HEATING_SETPOINTS), _target(features, COOLING_SETPOINTS)
    if expose.type != "climate" or not (heating and cooling and "system_mode" in features):
        return None
    limits = [field.limit or Limit() for field in (heating, cooling)]
    # An inventory does not change with the mode, so it gives the range that either takes.
    either = Limit(
        min=min((limit.min for limit in limits if limit.min is not None), default=None),
        max=max((limit.max for limit in limits if limit.max is not None), default=None),
        step=limits[0].step,
    )
    running = features.get("running_state")
    return Setpoints(
        replace(heating, limit=either, chosen_by=MODE),
        replace(cooling, limit=either, chosen_by=MODE),
        running.property if running else None,
    )


def _is_reading(expose: Expose) -> bool:
    if expose.type == "binary" and expose.name in MAIN_INPUTS and expose.property:
        return True
    return (
        expose.type in ("binary", "numeric", "enum", "text")
        and expose.allows(Access.REPORTED)
        and not expose.allows(Access.SETTABLE)
        and expose.category != "config"
        and expose.property not in (None, "", "linkquality", "action")
        and not str(expose.property).startswith("action_")
    )


def _reading(key: str, expose: Expose) -> Field:
    """Make a reading's field. It carries a unit only if that differs from the table of fields."""
    field = expose.field(key, _reading_codec(expose))
    if expose.type != "numeric" or not expose.unit or expose.unit == row_of(key).unit:
        return field
    return replace(field, limit=Limit(type=FieldType.NUMBER, unit=expose.unit))


def _reading_codec(expose: Expose) -> codecs.Codec:
    if expose.name == "contact" and expose.value_on is True:
        # Zigbee2MQTT's `contact: true` means closed, whichever value a model calls "on".
        return codecs.Binary(on=False, off=True)
    if expose.type == "binary":
        return expose.binary
    return codecs.Number() if expose.type == "numeric" else codecs.Codec(expose.choices)
