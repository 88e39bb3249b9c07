"""Each of the hub's fields in Home Assistant's words, and when the two say the same."""

import json
import math

from hearthbeat_model import colour
from hearthbeat_model.fields import row_of

# The attribute that shows a field, the service that sets it, and that service's argument.
WORDS = {
    "light.brightness": ("brightness", "turn_on", "brightness_pct"),
    "light.colorTemp": ("color_temp_kelvin", "turn_on", "color_temp_kelvin"),
    "light.color": ("xy_color", "turn_on", "hs_color"),
    "light.effect": ("effect", "turn_on", "effect"),
    "fan.speed": ("percentage", "set_percentage", "percentage"),
    "fan.preset": ("preset_mode", "set_preset_mode", "preset_mode"),
    "cover.position": ("current_position", "set_cover_position", "position"),
    "cover.tilt": ("current_tilt_position", "set_cover_tilt_position", "tilt_position"),
    "thermostat.mode": ("state", "set_hvac_mode", "hvac_mode"),
    "thermostat.preset": ("preset_mode", "set_preset_mode", "preset_mode"),
    "thermostat.fanMode": ("fan_mode", "set_fan_mode", "fan_mode"),
    "thermostat.target": ("temperature", "set_temperature", "temperature"),
    "thermostat.heatTarget": ("target_temp_low", "set_temperature", "target_temp_low"),
    "thermostat.coolTarget": ("target_temp_high", "set_temperature", "target_temp_high"),
}
CLIMATE = {"sensor.temperature": "current_temperature", "sensor.humidity": "current_humidity"}
FLAGS = {"on": True, "off": False, "locked": True, "unlocked": False, "open": True, "closed": False}


def judge_value(domain, field, ours, unit, entity):
    name = CLIMATE.get(field) if domain == "climate" else None
    theirs = entity.get(name or WORDS.get(field, ("state",))[0])
    theirs = None if theirs in ("unknown", "") else theirs
    if field == "cover.position" and theirs is None:
        theirs = {"open": 100, "closed": 0}.get(entity["state"])
    if domain == "light" and field != "light.on":
        if entity["state"] != "on":
            return "not compared: Home Assistant hides the levels of a lamp that is off"
        if entity["color_mode"] == "unknown":
            return "not compared: Home Assistant hides levels in a mode that was not announced"
        shows_white = entity["color_mode"] == "color_temp"
        if field == ("light.color" if shows_white else "light.colorTemp"):
            return "not compared: the lamp is in its other colour mode"
    if field == "fan.speed" and theirs == 0:
        return "a fan at speed 0 is off, and keeps its last speed"
    if theirs is None and str(ours).lower() in ("none", "unknown") and ours is not None:
        return 'the device says "none" or "unknown", which Home Assistant shows as no value'
    if ours is None or theirs is None:
        return "both have none" if ours is theirs else f"differ: one has none, {domain}"
    if unit and unit != entity.get("unit_of_measurement", unit):
        return "not compared: Home Assistant shows it in another unit"
    if isinstance(ours, bool):
        same = FLAGS.get(theirs) is ours
    elif field == "light.color":
        hue, saturation = colour.to_hue_saturation(ours)
        if entity["color_mode"] == "hs":
            wanted = colour.from_hue_saturation(*entity["hs_color"])
            same = colour.to_hue_saturation(wanted) == (hue, saturation)
        else:
            same = math.dist(colour.to_xy(ours), theirs) < 0.03
    elif isinstance(ours, str):
        same = ours == theirs
    else:
        theirs = float(theirs) * (100 / 255 if field == "light.brightness" else 1)
        rounded = field in WORDS and not field.startswith("thermostat")
        same = abs(ours - theirs) <= (1 if rounded else 0.051 if domain == "climate" else 1e-6)
    return "agree" if same else f"differ: {domain}"


def some_value(field, limit, chance):
    row = row_of(field, limit)
    if limit.choices:
        return chance.choice(limit.choices)
    if row.type == "boolean":
        return chance.random() < 0.5
    if row.type != "number":
        return chance.choice(["#ff0000", "#00ff80"]) if field == "light.color" else "abc"
    low, high = (limit.min, limit.max) if limit.min is not None else row.range
    value = round(low + (step := limit.step or 1) * chance.randint(0, int((high - low) / step)), 4)
    return int(value) if value == int(value) or row.whole else value


def call(domain, field, value, entity):
    if isinstance(value, bool):
        usual = {"lock": ("unlock", "lock"), "valve": ("close_valve", "open_valve")}
        return usual.get(domain, ("turn_off", "turn_on"))[value], {}
    if field.startswith("setting."):
        return (
            ("select_option", {"option": value})
            if domain == "select"
            else ("set_value", {"value": value})
        )
    if field == "cover.position" and not entity["supported_features"] & 4:
        return "open_cover" if value else "close_cover", {}
    if field == "light.color":
        modes = entity["supported_color_modes"]
        if "hs" in modes:
            return "turn_on", {"hs_color": colour.to_hue_saturation(value)}
        return "turn_on", {"xy_color": colour.to_xy(value)}
    _, service, argument = WORDS[field]
    both = {"target_temp_low": value, "target_temp_high": value}
    return service, both if argument in both else {argument: value}


def judge_write(field, ours, theirs):
    if theirs and theirs[0][0] == "peer/refused":
        refused = not isinstance(ours[0], tuple)
        return "both refuse" if refused else f"differ: only Home Assistant refuses {field}"
    if not isinstance(ours[0], tuple):
        return f"differ: only the hub refuses {field}"
    ours, theirs = ([(topic, _parsed(text)) for topic, text in each] for each in (ours, theirs))
    if field in ("thermostat.heatTarget", "thermostat.coolTarget"):
        # Home Assistant can only set both ends at once.
        theirs = [each for each in theirs if each[0] == ours[0][0]]
    if ours == theirs:
        return "agree"
    if field in ("light.brightness", "light.colorTemp") and ours[0][0] == theirs[0][0]:
        mine, other = ours[0][1], theirs[0][1]
        if mine.keys() == other.keys() and all(
            mine[key] == other[key] or abs(mine[key] - other[key]) == 1 for key in mine
        ):
            return "one step of the lamp's own scale apart, from rounding"
    return f"differ: {field.partition('.')[0]}"


def _parsed(text):
    try:
        return json.loads(text)
    except ValueError:
        return text
