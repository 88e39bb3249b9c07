"""Obedient devices behind Home Assistant's real entity services.

Whatever was called, and however it was spelled, a device is only told the values to take.
"""

from functools import cache
from importlib import import_module

_POWER = {"turn_on": {"state": "on"}, "turn_off": {"state": "off"}}
# For each method: the values that it implies, and the name of its one positional argument.
_METHODS = {
    "light": _POWER,
    "switch": _POWER,
    "siren": _POWER,
    "fan": _POWER | {
        "set_percentage": "percentage", "set_preset_mode": "preset_mode",
        "oscillate": "oscillating", "set_direction": "direction",
    },
    "lock": {"lock": {"state": "locked"}, "unlock": {"state": "unlocked"},
             "open": {"state": "open"}},
    "cover": {
        "open_cover": {"position": 100}, "close_cover": {"position": 0}, "set_cover_position": {},
        "open_cover_tilt": {"tilt_position": 100}, "close_cover_tilt": {"tilt_position": 0},
        "set_cover_tilt_position": {}, "stop_cover": {"stop": True},
        "stop_cover_tilt": {"stop": "tilt"},
    },
    "valve": {
        "open_valve": {"position": 100}, "close_valve": {"position": 0},
        "set_valve_position": "position", "stop_valve": {"stop": True},
    },
    "climate": {
        "set_temperature": {}, "set_hvac_mode": "state", "set_preset_mode": "preset_mode",
        "set_fan_mode": "fan_mode", "set_swing_mode": "swing_mode", "set_humidity": "humidity",
        "turn_on": {"power": "on"}, "turn_off": {"state": "off"},
    },
    "select": {"select_option": "state"},
    "number": {"set_native_value": "state"},
}  # fmt: skip
DOMAINS = tuple(_METHODS)
_PASSING = ("transition", "flash", "stop", "power", "code", "tone", "duration", "volume_level")
_ATTRIBUTES = {"position": "current_position", "tilt_position": "current_tilt_position"}
_PROPERTIES = {
    "current_position": ("current_cover_position", "current_valve_position"),
    "current_tilt_position": ("current_cover_tilt_position",),
    "temperature": ("native_target_temperature",),
    "current_temperature": ("native_current_temperature",),
    "min": ("native_min_value",),
    "max": ("native_max_value",),
}
_LIT = ("brightness", "color_temp_kelvin", "rgb_color", "effect")


class StandIn:
    """An entity of a domain whose services are only recorded."""

    def __init__(self, hass, entity_id, record):
        self.hass, self.entity_id, self._record = hass, entity_id, record
        self.held, self.extras = "unknown", {}

    def show(self, state, attributes):
        self.held = self.held if state is None else state
        self.extras = {k: v for k, v in (self.extras | attributes).items() if v is not None}
        shown = dict(self.extras)
        if self.entity_id.startswith("light.") and self.held != "on":
            shown |= dict.fromkeys(_LIT)
        elif kelvin := shown.get("color_temp_kelvin"):
            shown["color_temp"] = 1_000_000 // kelvin
        self.hass.states.async_set(self.entity_id, self.held, shown)


class Device(StandIn):
    _attr_should_poll = False
    _attr_reports_position = True
    _attr_preset_mode = _attr_fan_mode = None

    def show(self, state, attributes):
        domain = self.entity_id.partition(".")[0]
        if state in ("open", "closed") and domain in ("cover", "valve"):
            attributes = {"current_position": 100 * (state == "open")} | attributes
        elif "current_position" in attributes:
            state = "open" if attributes["current_position"] else "closed"
        super().show(state, attributes)
        for name, value in self.extras.items():
            if name == "supported_features":
                value = getattr(_module(domain), f"{domain.title()}EntityFeature")(value)
            elif name == "supported_color_modes":
                value = set(value)
            for each in _PROPERTIES.get(name, (name,)):
                setattr(self, f"_attr_{each}", value)
        self._attr_native_temperature_unit = self.hass.config.units.temperature_unit
        self._attr_available = self.held != "unavailable"
        self._attr_is_on, self._attr_is_closed = self.held == "on", self.held == "closed"
        self._attr_current_option = self.held
        self._attr_hvac_mode = self.held if self.held in self.extras.get("hvac_modes", ()) else None

    @property
    def is_on(self):
        return self.held == "on"

    def obey(self, values):
        values = {k: v for k, v in values.items() if v is not None and k != "entity_id"}
        if "hvac_mode" in values:
            values["state"] = values.pop("hvac_mode")
        if "brightness" in values:
            # The lamp dims in whole percents, as most lamps do.
            values["brightness"] = round(max(1, round(values["brightness"] / 2.55)) * 255 / 100)
        if "percentage" in values:
            values["state"] = "on" if values["percentage"] else "off"
            values["percentage"] or values.pop("percentage")
        values = {k: list(v) if isinstance(v, tuple) else v for k, v in values.items()}
        kept = {_ATTRIBUTES.get(k, k): v for k, v in values.items() if k not in _PASSING}
        state = kept.pop("state", None)
        if values.get("power") and self.held == "off":
            state = "heat"
        state = None if state is None else str(state)
        same = state in (None, self.held) and all(self.extras.get(k) == v for k, v in kept.items())
        self._record(self.entity_id, values, idle=same)
        if "rgb_color" in kept or "color_temp_kelvin" in kept:
            kept = {"rgb_color": None, "color_temp_kelvin": None} | kept
        self.show(state, kept)


def _module(domain):
    return import_module(f"homeassistant.components.{domain}")


def _method(meaning):
    async def method(self, *positional, **named):
        if isinstance(meaning, str):
            self.obey({meaning: (*positional, *named.values())[0]})
        else:
            self.obey(
                meaning | dict(zip(("percentage", "preset_mode"), positional, strict=False)) | named
            )

    return method


@cache
def _class_of(domain):
    base = getattr(_module(domain), f"{domain.title()}Entity")
    methods = {f"async_{name}": _method(it) for name, it in _METHODS[domain].items()}
    return type(f"StandIn{domain.title()}", (Device, base), methods)


def make(hass, entity_id, record):
    domain = entity_id.partition(".")[0]
    if domain not in DOMAINS:
        return StandIn(hass, entity_id, record)
    device = _class_of(domain)(hass, entity_id, record)
    # Adding it in the usual way would rename it, if the household's registry has its id.
    component = hass.data["entity_components"][domain]
    device.platform = component._platforms[domain]
    device.platform_data = device.platform.platform_data
    component._entities[entity_id] = device
    return device
