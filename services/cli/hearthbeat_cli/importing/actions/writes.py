"""The actions that set a thing or a variable: the inverse of the hub's `mapping/calls.py`."""

from dataclasses import replace
from typing import Any

from hearthbeat_cli.importing.actions import lights
from hearthbeat_cli.importing.actions.request import ActionRequest, NoStep, ours
from hearthbeat_cli.importing.directory import domain_of
from hearthbeat_cli.importing.draft import EntryJson
from hearthbeat_cli.importing.durations import number_of, time_of_day
from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.folder.contents import as_list
from hearthbeat_cli.importing.readings import Scale, reading_of, temperature_scale
from hearthbeat_cli.importing.templates import entities
from hearthbeat_cli.importing.templates.conversion import data_of, text_of
from hearthbeat_cli.importing.templates.operators import compared
from hearthbeat_cli.importing.templates.values import (
    Const,
    Moment,
    Value,
    choice,
    filtered,
    literal,
)
from hearthbeat_model.own_things import VALUE, is_variable
from hearthbeat_model.wanted_state import can_fade
from hearthbeat_routines.core.layout import Thing

FieldWrites = dict[str, Any]

SWITCHING = {"turn_on": True, "turn_off": False, "toggle": "toggle"}
_POWERS = {
    "switch": "switch.on", "input_boolean": "switch.on", "fan": "fan.on", "siren": "siren.on",
    "media_player": "setting.power", "remote": "setting.power", "humidifier": "setting.power",
    "automation": "setting.enabled",
}  # fmt: skip
_FIXED: dict[str, FieldWrites] = {
    "lock.lock": {"lock.locked": True},
    "lock.unlock": {"lock.locked": False},
    "cover.open_cover": {"cover.position": 100},
    "cover.close_cover": {"cover.position": 0},
    "cover.turn_on": {"cover.position": 100},
    "cover.turn_off": {"cover.position": 0},
    "cover.open_cover_tilt": {"cover.tilt": 100},
    "cover.close_cover_tilt": {"cover.tilt": 0},
    "valve.open_valve": {"valve.open": True},
    "valve.close_valve": {"valve.open": False},
    "climate.turn_off": {"thermostat.mode": "off"},
}
_ACTIONS = {
    "scene.turn_on": "activate", "button.press": "press", "input_button.press": "press",
    "vacuum.start": "start", "vacuum.pause": "pause", "vacuum.stop": "stop",
    "vacuum.return_to_base": "dock", "lawn_mower.start_mowing": "start",
    "lawn_mower.pause": "pause", "lawn_mower.dock": "dock", "media_player.media_play": "play",
    "media_player.media_pause": "pause", "media_player.media_stop": "stop",
    "media_player.media_next_track": "next", "media_player.media_previous_track": "previous",
    **{f"timer.{it}": it for it in ("start", "pause", "cancel", "finish")},
    **{f"counter.{it}": it for it in ("increment", "decrement", "reset")},
}  # fmt: skip
# Each action with one value: its key, and the field that takes it.
_NUMBERS = {
    "cover.set_cover_position": ("position", "cover.position"),
    "cover.set_cover_tilt_position": ("tilt_position", "cover.tilt"),
    "valve.set_valve_position": ("position", "valve.position"),
    "humidifier.set_humidity": ("humidity", "setting.target_humidity"),
    **{
        f"{it}.set_value": ("value", "setting.value")
        for it in ("number", "input_number", "counter")
    },
}
_TEXTS = {
    "climate.set_hvac_mode": ("hvac_mode", "thermostat.mode"),
    "climate.set_preset_mode": ("preset_mode", "thermostat.preset"),
    "climate.set_fan_mode": ("fan_mode", "thermostat.fanMode"),
    "fan.set_preset_mode": ("preset_mode", "fan.preset"),
    "humidifier.set_mode": ("mode", "setting.mode"),
    "water_heater.set_operation_mode": ("operation_mode", "setting.mode"),
    "media_player.select_source": ("source", "setting.source"),
    **{f"{it}.select_option": ("option", "setting.value") for it in ("select", "input_select")},
    **{f"{it}.set_value": ("value", "setting.value") for it in ("text", "input_text")},
}
_SETPOINTS = {
    "temperature": "thermostat.target",
    "target_temp_low": "thermostat.heatTarget",
    "target_temp_high": "thermostat.coolTarget",
}


def write(request: ActionRequest, entity_id: str) -> list[EntryJson]:
    """The step that sets the entity's thing or variable. Raises `NoStep` if there is none."""
    request = replace(request, domain=domain_of(entity_id))
    try:
        thing = request.draft.home.match(entity_id).thing
    except Unsupported as error:
        request.draft.keep(f"{error} Home Assistant is asked to act on it.")
        raise NoStep from None
    if is_variable(thing.address):
        return [
            {"kind": "thing", "thingId": thing.id, "set": {VALUE: _variable(request, entity_id)}}
        ]
    wanted = wanted_by(request, entity_id)
    if request.domain == "light":
        # Home Assistant too drops what a lamp cannot do.
        has_no_white = "light.colorTemp" not in thing.fields and "light.color" in thing.fields
        if has_no_white and "light.colorTemp" in wanted:
            raise NoStep
        wanted = thing.share_of(wanted)
    if not wanted or not _can(thing, wanted):
        raise NoStep
    return [{"kind": "thing", "thingId": thing.id, "set": wanted, **fade(request, wanted)}]


def fade(request: ActionRequest, wanted: FieldWrites) -> EntryJson:
    if "transition" not in request.data or not can_fade(wanted):
        return {}
    return {"transitionSeconds": data_of(number_of(request.data["transition"]))}


def _can(thing: Thing, wanted: FieldWrites) -> bool:
    fixed = ((field, it) for field, it in wanted.items() if not isinstance(it, dict))
    return set(wanted) <= set(thing.fields) and not any(thing.misfit(*it) for it in fixed)


def wanted_by(request: ActionRequest, entity_id: str) -> FieldWrites:
    domain, service, data = request.domain, request.service, request.data
    name = f"{domain}.{service}"
    if domain == "light" and service in SWITCHING:
        return lights.wanted(request)
    if domain == "lock" and "code" in data:
        request.draft.changed(f"The code is not passed to {entity_id}. Set its default code.")
        request = replace(request, data={key: it for key, it in data.items() if key != "code"})
    if name in _FIXED or name in _ACTIONS:
        request.takes()
        return dict(_FIXED.get(name) or {"setting.action": _ACTIONS[name]})
    if name in _NUMBERS:
        return {_NUMBERS[name][1]: data_of(number_of(request.needs(_NUMBERS[name][0])))}
    if name in _TEXTS:
        if (text := request.needs(_TEXTS[name][0])) == Const(False):
            text = Const("off")
        return {_TEXTS[name][1]: text_of(text)}
    match name:
        case "media_player.volume_set":
            return {"setting.volume": data_of(ours(request.needs("volume_level"), Scale(0.01), 0))}
        case "climate.set_temperature":
            request.takes("hvac_mode", *_SETPOINTS)
            scale = temperature_scale(request.draft.home.directory.degrees)
            digits = None if scale == Scale() else 2
            mode = {"thermostat.mode": text_of(data["hvac_mode"])} if "hvac_mode" in data else {}
            points = {_SETPOINTS[key]: it for key, it in data.items() if key in _SETPOINTS}
            return mode | {field: data_of(ours(it, scale, digits)) for field, it in points.items()}
        case "fan.set_percentage" | "fan.turn_on" if list(data) == ["percentage"]:
            speed = round(float(request.known("percentage")))
            return {"fan.on": True, "fan.speed": speed} if speed else {"fan.on": False}
        case "cover.toggle" if not data:
            closed = compared(
                request.draft, entities.state(request.draft, entity_id), "==", Const("closed")
            )
            request.draft.changed(f"Toggling {entity_id} does not stop it while it moves.")
            return {"cover.position": data_of(choice(closed, Const(100), Const(0)))}
    is_plain = not data or data == {"stop_actions": Const(True)}
    if service in SWITCHING and domain in _POWERS and is_plain:
        if service == "toggle" and _POWERS[domain] not in ("switch.on", "fan.on"):
            raise NoStep
        return {_POWERS[domain]: SWITCHING[service]}
    raise NoStep


def _variable(request: ActionRequest, entity_id: str) -> Any:
    """The value to give a variable. It never raises `NoStep`, as the helper is no longer used."""
    draft, service, data = request.draft, request.service, request.data
    config = draft.home.folder.helpers.get(entity_id, {})
    options = [str(it) for it in as_list(config.get("options"))]
    match request.domain, service:
        case "input_boolean" | "automation", "turn_on" | "turn_off" | "toggle":
            return SWITCHING[service]
        case "input_number" | "counter", "set_value":
            return data_of(number_of(data["value"]))
        case "input_number" | "counter", "increment" | "decrement":
            return {"by": float(config.get("step", 1)) * (1 if service == "increment" else -1)}
        case "counter", "reset":
            return config.get("initial") or 0
        case "input_text", "set_value":
            return text_of(data["value"])
        case "input_select", "select_option":
            return text_of(data["option"])
        case "input_select", "select_first" | "select_last":
            return options[0 if service == "select_first" else -1]
        case "input_select", "select_next" | "select_previous":
            order = options if service == "select_next" else options[::-1]
            last = order[-1] if data.get("cycle") == Const(False) else order[0]
            following = dict(zip(order, [*order[1:], last], strict=True))
            path = entities.path_of(draft, reading_of(draft.home, entity_id))
            return {"template": f"{{{{ {literal(following)}[{path}] }}}}"}
        case "input_datetime", "set_datetime":
            return _time(request)
    raise Unsupported(f"{request.domain}.{service} has no match for the variable {entity_id}.")


def _time(request: ActionRequest) -> Any:
    [(key, value)] = request.data.items()
    if key == "time":
        return time_of_day(request.draft, value.value) if type(value) is Const else text_of(value)
    stamp: Value = value.timestamp if isinstance(value, Moment) else filtered(value, "as_timestamp")
    return text_of(filtered(stamp, "timestamp_custom", Const("%H:%M:%S")))
