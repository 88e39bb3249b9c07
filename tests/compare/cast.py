"""The entities of an automation's stories, and the values that are worth giving each.

All of it is guessed from the automation's own text. A wrong guess can only leave a branch
unreached, since both sides get the same entities.
"""

import re
from collections import defaultdict

from tests.compare.source import ENTITY, flat, listed, mappings, texts

OUTAGES = ("unavailable", "unknown")
_ON_OFF = ("on", "off")
_FIXED = {
    **dict.fromkeys(("light", "switch", "fan", "siren", "binary_sensor", "input_boolean"), _ON_OFF),
    **dict.fromkeys(("remote", "humidifier", "calendar", "schedule", "update"), _ON_OFF),
    **dict.fromkeys(("button", "input_button", "event", "scene"), ("now",)),
    **dict.fromkeys(("automation", "script"), ("on", "off")),
    "timer": ("idle", "active"),
}
_USUAL = {
    **dict.fromkeys(("cover", "valve"), ("open", "closed")),
    **dict.fromkeys(("person", "device_tracker"), ("home", "not_home", "Work")),
    "lock": ("locked", "unlocked"),
    "climate": ("heat", "off", "cool"),
    "media_player": ("playing", "paused", "off"),
    "alarm_control_panel": ("disarmed", "armed_away"),
    "vacuum": ("docked", "cleaning"),
    "weather": ("sunny", "rainy"),
    "group": _ON_OFF,
    "zone": ("0", "1", "2"),
}
_MODES = ["off", "heat", "cool", "heat_cool", "auto", "dry", "fan_only"]
_POSSIBLE = {
    **dict.fromkeys(("cover", "valve"), ("open", "closed", "opening", "closing")),
    "lock": ("locked", "unlocked", "locking", "unlocking", "jammed", "open"),
    "climate": _MODES,
}
_ABILITIES = {
    "light": {
        "supported_features": 44, "supported_color_modes": ["color_temp", "rgb"], "brightness": 102,
        "min_color_temp_kelvin": 1500, "max_color_temp_kelvin": 9000, "color_temp_kelvin": 3000,
    },
    "fan": {"supported_features": 63, "percentage": 50, "percentage_step": 1},
    "siren": {"supported_features": 31},
    "lock": {"supported_features": 1},
    "cover": {"supported_features": 255, "current_tilt_position": 50},
    "valve": {"supported_features": 15},
    "climate": {
        "supported_features": 411, "hvac_modes": _MODES, "min_temp": 0, "max_temp": 100,
        "temperature": 20, "current_temperature": 19,
    },
    "number": {"min": -100000, "max": 100000, "step": 0.01},
    "media_player": {"supported_features": 2**22 - 1, "volume_level": 0.3},
    "vacuum": {"supported_features": 2**14 - 1},
    "humidifier": {"supported_features": 1, "humidity": 50},
    "water_heater": {"supported_features": 15},
}  # fmt: skip
# The attribute that lists a domain's choices, by the key that makes one.
_CHOICES = {
    ("light", "effect"): "effect_list", ("fan", "preset_mode"): "preset_modes",
    ("climate", "preset_mode"): "preset_modes", ("climate", "fan_mode"): "fan_modes",
    ("media_player", "source"): "source_list", ("humidifier", "mode"): "available_modes",
    ("water_heater", "operation_mode"): "operation_list", ("event", "event_type"): "event_types",
}  # fmt: skip
_RANGES = {"brightness": 255, "current_position": 100, "percentage": 100, "volume_level": 1}
_DEVICE_CLASSES = {
    "motion": "motion", "occupied": "occupancy", "present": "presence", "opened": "opening",
    "open": "opening", "moist": "moisture", "smoke": "smoke", "gas": "gas", "bat_low": "battery",
    "battery_level": "battery", "temperature": "temperature", "humidity": "humidity",
    "illuminance": "illuminance", "power": "power", "vibration": "vibration",
}  # fmt: skip
_UNITS = {"temperature": "°C", "battery": "%", "humidity": "%", "illuminance": "lx", "power": "W"}
_DATED = re.compile(
    r"""as_(?:timestamp|datetime)\(\s*(?:states\.|states\(['"]|state_attr\(['"])(\w+\.\w+)"""
    r"""(?:(?:\.attributes\.|['"],\s*['"])(\w+))?(?!\w|\.last_)"""
)
_TOKEN = re.compile(
    rf"""(?:state_attr\(\s*['"](?P<of>{ENTITY.pattern})['"]\s*,\s*['"](?P<named>[^'"]+)['"])
    |['"]?(?P<entity>{ENTITY.pattern}|(?<=states\.)\w+\.\w+|(?<=\(['"])\w+\.\w+(?=['"]))['"]?
    |(?P<trigger>trigger\.(?:to|from)_state)
    |attributes(?:\.|\[['"])(?P<attribute>\w+)(?:['"]\])?
    |(?:[<>]=?|[=!]=|\s%)\s*(?P<number>-?\d+(?:\.\d+)?)
    |(?:[=!]=|(?<!\d),|\[|\bin\s*\()\s*(?P<quote>['"])(?P<text>[^'"%{{]*)(?P=quote)""",
    re.VERBOSE,
)


def domain_of(entity_id):
    return entity_id.partition(".")[0]


def around(number):
    return [round(number + step, 3) for step in (-2, -0.5, 0, 0.5, 2)]


def is_number(it):
    return not isinstance(it, bool) and bool(re.fullmatch(r"-?\d+(\.\d+)?", str(it)))


def device_state(entry):
    """The state that a device trigger or condition is about."""
    kind = entry.get("type", "").removeprefix("is_")
    if entry["domain"] in ("binary_sensor", "switch", "light", "fan", "remote", "humidifier"):
        return "off" if re.match("no_|not_|turned_off|off$", kind) else "on"
    return entry.get("hvac_mode") or {"opened": "open"}.get(kind, kind)


class Cast:
    def __init__(self, source, folder):
        self._source, self._folder = source, folder
        self._degrees = folder["place"]["degrees"]
        self._classes = dict(folder["classes"])
        self._mentioned, self._dated = defaultdict(list), set()
        self._words, self._awaited = defaultdict(list), defaultdict(list)
        for mapping in mappings(list(source.parts.values())):
            self._read_entry(flat(mapping) if {"platform", "condition"} & {*mapping} else mapping)
        for key, text in texts(list(source.parts.values())):
            if "{" in text:
                self._read_template(text)
                self._words[key] += re.findall(r"""['"]([\w ]+)['"]|%}\s*([\w ]+?)\s*{%""", text)
            else:
                self._words[key].append((text,))
        self.entities = source.entities | {it for it in source.parts if self._is_helper(it)}
        self.entities |= {it for it in source.parts if domain_of(it) == "automation"}
        self.entities -= {source.entity_id}
        self.helpers = {it: self._helper(it) for it in sorted(self.entities) if self._is_helper(it)}
        keys = {(it, None) for it in self.entities} | set(self._mentioned)
        self.values = {
            key: values
            for key in sorted(keys, key=str)
            if key[0] in self.entities and (values := self._values(*key))
        }
        """By entity and attribute, which is None for the state."""
        for (entity_id, attribute), values in self.values.items():
            if not attribute and entity_id not in self.helpers:
                values += [it for it in OUTAGES if it in self._awaited[entity_id]]

    @staticmethod
    def _is_helper(entity_id):
        domain = domain_of(entity_id)
        return re.match("input_(?!button)|counter|timer", domain) is not None

    def members(self, entity_id):
        """The entity itself, unless it is a group."""
        group = self._source.parts.get(entity_id) if domain_of(entity_id) == "group" else None
        if group is None:
            return [entity_id]
        names = group.get("entities") if isinstance(group, dict) else group
        found = ENTITY.findall(" ".join(listed(names)).lower())
        return [each for it in found if it != entity_id for each in self.members(it)]

    def _mention(self, entities, attribute, values):
        for entity_id in filter(lambda it: isinstance(it, str), listed(entities)):
            for member in self.members(entity_id):
                if attribute == "color_temp":
                    self._mentioned[member, "color_temp_kelvin"] += [2500, 4000]
                else:
                    self._mentioned[member, attribute] += values

    def _read_entry(self, entry):
        kind = entry.get("platform") or entry.get("condition")
        entities, attribute = entry.get("entity_id"), entry.get("attribute")
        if kind == "state":
            keys = ("to", "from", "not_to", "not_from", "state")
            self._mention(entities, attribute, [it for k in keys for it in listed(entry.get(k))])
            for entity_id in listed(entities):
                self._awaited[entity_id] += [
                    it for k in keys[:2] + keys[4:] for it in listed(entry.get(k))
                ]
        elif kind == "zone":
            self._mention(entities, None, [self.place_of(it) for it in listed(entry["zone"])])
        elif kind == "device" and isinstance(entities, str):
            word = re.sub("^(is_)?(no_|not_)?", "", entry.get("type", ""))
            if entry["domain"].endswith("sensor") and not self._classes.get(entities):
                self._classes[entities] = _DEVICE_CLASSES.get(word)
            if entry["domain"] != "sensor":
                self._mention(entities, None, [device_state(entry)])
        if kind in ("numeric_state", "device"):
            for bound in (entry[key] for key in ("above", "below") if key in entry):
                values = around(bound) if is_number(bound) else [10, 20, 30]
                self._mention(entities, attribute, values)
                self._mention(bound, None, [15, 20, 25])
                if text := entry.get("value_template"):
                    for name in re.findall(r"state\.attributes\.(\w+)", text):
                        self._mention(entities, name, values)
                    self._read_template(text, [*values, 0, 2 * values[-1]])

    def _read_template(self, text, more=()):
        """A literal is taken to be about the reading that was named last before it."""
        entities, attribute = [], None
        for dated in _DATED.finditer(text):
            self._dated.add((dated[1], dated[2]))
        for it in _TOKEN.finditer(text):
            if it["of"] or it["entity"]:
                entities, attribute = [it["of"] or it["entity"]], it["named"]
            elif it["trigger"]:
                named = (each.get("entity_id") for each in self._source.triggers.values())
                entities, attribute = [each for some in named for each in listed(some)], None
            elif it["attribute"]:
                attribute = it["attribute"]
            values = around(float(it["number"])) if it["number"] else listed(it["text"] or None)
            self._mention(entities, attribute, [v for v in values if not ENTITY.match(str(v))])
            if it["named"] or it["attribute"] or (it["entity"] and "attributes" not in text):
                self._mention(entities, attribute, more)

    def place_of(self, zone):
        named = self._folder["parts"].get(zone, {}).get("config", {}).get("name")
        return "home" if zone == "zone.home" else named or zone.partition(".")[2]

    def _choices(self, key, more=()):
        words = (word for found in self._words[key] for word in found if word)
        return list(dict.fromkeys([*map(str, more), *words, "first", "second"]))

    def _said(self, entity_id, attribute=None):
        values = self._mentioned.get((entity_id, attribute), ())
        return [it for it in values if it not in (*OUTAGES, None) and not ENTITY.match(str(it))]

    def _helper(self, entity_id):
        """A helper's configuration, made up if the folder lacks it."""
        if entity_id in self._source.parts:
            return self._source.parts[entity_id]
        return {
            "input_number": {"min": -100000, "max": 100000},
            "input_select": {"options": self._choices("option", self._said(entity_id))},
            "input_datetime": {"has_time": True},
            "input_text": {"max": 255},
            "timer": {"duration": 90},
        }.get(domain_of(entity_id), {})

    def _values(self, entity_id, attribute):
        domain, said = domain_of(entity_id), self._said(entity_id, attribute)
        helper = self.helpers.get(entity_id)
        if (entity_id, attribute) in self._dated and domain == "sensor":
            return ["now-30", "now-2", "now+2", "now+30"]
        if domain == "climate" and "temp" in (attribute or ""):
            # Some folders are in °F without saying so, and no thermostat goes beyond these.
            low, high = (41, 95) if self._degrees == "°F" else (5, 80)
            return [
                it
                for it in self._readings(said, None)
                if is_number(it) and low <= float(it) <= high
            ] or [(low + high) // 2, high - 9]
        if attribute:
            given = attribute == "friendly_name" or helper is not None or domain == "sun"
            return [] if given else self._readings(said, attribute)
        if domain == "sun" or re.fullmatch(r"sensor\.(time|date|date_time)", entity_id):
            return []
        if domain in _FIXED:
            return list(_FIXED[domain])
        if domain == "input_datetime":
            clocks = ["06:45:00", "21:10:00"] if helper.get("has_time") else [""]
            days = ["2027-01-04", "2027-06-15"] if helper.get("has_date") else [""]
            return [f"{day} {clock}".strip() for day in days for clock in clocks]
        if domain.endswith("select"):
            return [*map(str, helper["options"] if helper else self._choices("option", said))]
        if domain in ("input_number", "counter", "number", "zone"):
            return self._numbers(domain, helper or {}, said)
        if domain in _USUAL:
            words = [it for it in said if it in _POSSIBLE.get(domain, said) and not is_number(it)]
            return [*dict.fromkeys([*map(str, words), *_USUAL[domain]])]
        if domain.endswith("text") and not said:
            return ["some words", "other words"]
        return [str(it) for it in self._readings(said, None)]

    def _readings(self, said, attribute):
        numbers = [float(it) for it in said if is_number(it) and not isinstance(it, str)]
        if any(isinstance(it, bool) for it in said):
            return [True, False]
        if words := [it for it in said if isinstance(it, str)]:
            other = "77" if all(map(is_number, words)) else "other"
            return [*dict.fromkeys([*words, *map(_whole, numbers), other])]
        if top := _RANGES.get(attribute):
            numbers = [min(max(it, 0), top) for it in (*numbers, top * 0.2, top * 0.8)]
            numbers = [round(it) if top > 1 else it for it in numbers]
            if attribute == "brightness":
                numbers = [round(max(1, round(it / 2.55)) * 255 / 100) for it in numbers]
        return [*dict.fromkeys(map(_whole, numbers or (3, 21.5, 64)))]

    def _numbers(self, domain, helper, said):
        whole = domain in ("counter", "zone")
        low, high = (helper.get(it, helper.get(f"{it}imum")) for it in ("min", "max"))
        low = float(low) if low is not None else 0 if whole else -1e5
        high = float(high) if high is not None else 1e5
        usual = (
            (low, (low + high) // 2, high) if high - low < 1e4 else (max(low, 0), max(low, 0) + 3)
        )
        numbers = [
            float(it) for it in (*filter(is_number, said), *usual) if low <= float(it) <= high
        ]
        return [*dict.fromkeys(str(int(it) if whole else it) for it in numbers)]

    def attributes(self, entity_id):
        """Those that it always has."""
        domain = domain_of(entity_id)
        found = {"friendly_name": entity_id.replace("_", " ").replace(".", " ").capitalize()}
        found |= _ABILITIES.get(domain, {})
        is_in_a_scene = any(domain_of(it) == "scene" for it in self._source.parts)
        has_slats = "tilt" in str(self._source.parts) or (is_in_a_scene and len(entity_id) % 2)
        if domain == "cover" and not has_slats:
            # A scene also moves slats that it does not name, so some of its covers have them.
            found |= {"supported_features": 15, "current_tilt_position": None}
        if kind := self._classes.get(entity_id):
            found["device_class"] = kind
            if domain == "sensor" and kind in _UNITS:
                found["unit_of_measurement"] = _UNITS[kind].replace("°C", self._degrees)
        if domain == "climate" and self._degrees == "°F":
            found |= {"temperature": 68, "current_temperature": 66}
        if domain == "select":
            found["options"] = self.values[entity_id, None]
        if domain == "zone":
            found |= {"friendly_name": self.place_of(entity_id), "radius": 100}
            found |= self.whereabouts(self.place_of(entity_id), of_zone=True)
        for (owner, key), listing in _CHOICES.items():
            if owner == domain:
                found[listing] = self._choices(key, self.values.get((entity_id, key), ()))
        return found

    def whereabouts(self, place, *, of_zone=False):
        """Zones are kilometres apart, and none overlaps another."""
        zones = ["zone.home", *sorted(it for it in self.entities if re.match("zone.(?!home$)", it))]
        inside = [it for it in zones if self.place_of(it) == place]
        north = zones.index(inside[0]) if inside else -1
        found = {"latitude": 10 + north / 10, "longitude": 10}
        return found if of_zone else found | {"gps_accuracy": 5, "in_zones": inside}


def _whole(number):
    return int(number) if float(number).is_integer() else number
