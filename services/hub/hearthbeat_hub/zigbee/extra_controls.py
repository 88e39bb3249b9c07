"""The controls that a model exposes beside its main ones: effects, sirens, valves and settings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hearthbeat_hub.zigbee import codecs
from hearthbeat_hub.zigbee.field import VALVE, Access, Expose, Field
from hearthbeat_model.fields import MAX_FIELDS, MAX_SETTINGS, is_setting, setting_field
from hearthbeat_model.state import FieldType, Limit

Gangs = dict[str, dict[str, Field]]

_MAIN_TYPES = ("light", "climate", "cover", "fan")
_A_SIREN = re.compile(r"siren|sound|^alarm$|and alarm", re.IGNORECASE)
# These are never offered as settings: secrets, and whatever would wipe a device or open a door
# without the checks that a lock's field has.
_NO_SETTING = re.compile(r"passw|(^|_)(pin|code|reset|unlock|pairing)(_|$)|^(running_)?state$")


def add_to(gangs: Gangs, exposes: Sequence[Expose], description: str) -> None:
    for expose in exposes:
        if expose.property and expose.allows(Access.SETTABLE):
            _add_effect(gangs, expose)
            _add_siren(gangs, expose, description)
    if "valve" in description.lower() and all(it.type != "climate" for it in exposes):
        for fields in gangs.values():
            if (switch := fields.get("switch.on")) and switch.asked_as.startswith("state"):
                fields[VALVE] = replace(switch, key=VALVE, main=False)
    _add_settings(gangs, exposes)


def _gang_for(gangs: Gangs, expose: Expose) -> dict[str, Field]:
    """The gang that gets this control: the one that it names, else the device, else the first."""
    names = (expose.endpoint, "", *gangs)
    return gangs.setdefault(next((name for name in names if name in gangs), "") or "", {})


def _add_effect(gangs: Gangs, expose: Expose) -> None:
    if expose.name == "effect" and expose.choices:
        own = [gangs[expose.endpoint]] if expose.endpoint in gangs else gangs.values()
        if lamp := next((fields for fields in own if "light.on" in fields), None):
            effect = expose.field("light.effect", codecs.Codec(expose.choices), main=False)
            lamp.setdefault(effect.key, _as_reported(effect, expose))


def _add_siren(gangs: Gangs, expose: Expose, description: str) -> None:
    codec: codecs.Codec
    if expose.name == "warning" and {"mode", "duration"} <= expose.by_name.keys():
        codec = codecs.WARNING
    elif expose.name == "alarm" and expose.type == "binary":
        # On a device that is no siren, `alarm` only enables an alarm, and is a setting.
        if expose.allows(Access.REPORTED) and not _A_SIREN.search(description):
            return
        codec = expose.binary
    else:
        return
    siren = _as_reported(expose.field("siren.on", codec), expose)
    fields = _gang_for(gangs, expose)
    # A model's own `alarm` knows how its maker numbers the sounds.
    if siren.key not in fields or expose.name == "alarm":
        fields[siren.key] = siren


def _as_reported(field: Field, expose: Expose) -> Field:
    return field if expose.allows(Access.REPORTED) else replace(field, reported_as="")


def _add_settings(gangs: Gangs, exposes: Sequence[Expose]) -> None:
    taken = {
        name
        for fields in gangs.values()
        for field in fields.values()
        for name in (field.reported_as, field.asked_as)
    }
    for expose in _settings(exposes):
        if expose.property in taken:
            continue
        fields = _gang_for(gangs, expose)
        key = setting_field(str(expose.name if expose.endpoint in gangs else expose.property))
        if len(fields) < MAX_FIELDS and sum(map(is_setting, fields)) < MAX_SETTINGS:
            fields.setdefault(key, _setting(key, expose))


def _settings(exposes: Sequence[Expose]) -> Iterator[Expose]:
    """The exposes that become settings.

    One that can only be written, such as `identify`, is left out because it has no value to show.
    """
    for outer in exposes:
        for expose in (outer.features or ()) if outer.type in _MAIN_TYPES else (outer,):
            if (
                (expose.type in ("binary", "numeric") or (expose.type == "enum" and expose.choices))
                and expose.allows(Access.REPORTED)
                and expose.allows(Access.SETTABLE)
                and expose.name
                and expose.property
                and not _NO_SETTING.search(expose.name)
                and not expose.name.endswith(("_heating_setpoint", "_cooling_setpoint"))
            ):
                yield expose


def _setting(key: str, expose: Expose) -> Field:
    codec: codecs.Codec
    if expose.type == "binary":
        codec, limit = expose.binary, Limit(type=FieldType.BOOLEAN)
    elif expose.type == "enum":
        codec = codecs.Choice.among(expose.values or ())
        limit = Limit(choices=codec.values)
    else:
        low, high, step = expose.value_min, expose.value_max, expose.value_step
        codec = codecs.Number(low=low, high=high, step=step)
        limit = Limit(min=low, max=high, step=step, type=FieldType.NUMBER, unit=expose.unit)
    return replace(expose.field(key, codec, main=False), limit=limit)
