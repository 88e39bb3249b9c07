"""The table of fields. Checks, tolerances, descriptions, the console and the command line read it.

Two capabilities are open, so that a route can carry what has no row: `sensor.<anyName>` is a
reading, and `setting.<any_name>` can also be set. A thing gives their type and unit in its limits,
as a variable does for `variable.value`.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from types import MappingProxyType

from hearthbeat_model.field_row import FieldRow, Prominence
from hearthbeat_model.state import Capability, FieldType, Limit, Value, capability_of

# The most that the platform keeps of one thing, so that its state fits in an event.
MAX_FIELDS = 80
MAX_SETTINGS = 64

_CONTROL, _IF_TRUE, _UNLISTED = Prominence.CONTROL, Prominence.IF_TRUE, Prominence.NONE
_LONGEST_NAME = 56
_SETTING = re.compile(rf"setting\.[a-z0-9_]{{1,{_LONGEST_NAME}}}")

_flag = partial(FieldRow, type=FieldType.BOOLEAN)
_number = partial(FieldRow, type=FieldType.NUMBER)
_text = partial(FieldRow, type=FieldType.TEXT)
_measure = partial(_number, varies=True)
_choice = partial(_text, settable=True, prominence=_UNLISTED)
_power = partial(
    _flag, settable=True, prominence=_CONTROL, states=("off", "on"), verbs=("turn off", "turn on")
)
_share = partial(
    _number, unit="%", settable=True, range=(0, 100), whole=True, usual=(0, 100, 1),
    possible=(0, 100), tolerance=2, gradual=True,
)  # fmt: skip
_setpoint = partial(
    _number, unit="°C", settable=True, range=(-50, 120), usual=(5, 35, 0.5), possible=(-50, 120),
    tolerance=0.3,
)  # fmt: skip


def _alarm(name: str, label: str, found: str = "", *, varies: bool = False) -> FieldRow:
    states, found = (f"no {label}", label), found or label
    claims = (f"detects no {label}", f"detects {found}")
    return _flag(name, label=label, alarm=found, varies=varies, states=states, claims=claims)


# fmt: off
_ROWS = (
    _power("light.on", label="light", standard=True, toggles=True, fades=True),
    _share("light.brightness", label="brightness", standard=True, range=(1, 100), usual=(1, 100, 1),
           tolerance=1, clamped=True, fades=True, level_of="light.on", prominence=_CONTROL,
           phrase="{}"),
    _number("light.colorTemp", label="colour temperature", unit="K", settable=True, standard=True,
            range=(1000, 20000), whole=True, usual=(2000, 6500, 50), possible=(500, 30_000),
            tolerance=100, clamped=True, gradual=True, fades=True, prominence=_UNLISTED,
            phrase="{}"),
    FieldRow("light.color", FieldType.COLOR, "colour", settable=True, standard=True, gradual=True,
        pattern=("#[0-9a-f]{6}", "a colour such as #ff8800"), fades=True, prominence=_UNLISTED,
        phrase="{}"),
    _choice("light.effect", label="effect"),
    _power("switch.on", label="switch", standard=True, toggles=True),
    _power("fan.on", label="fan", standard=True, toggles=True),
    _share("fan.speed", label="speed", range=(1, 100), usual=(1, 100, 1), tolerance=1,
           gradual=False, clamped=True, level_of="fan.on", prominence=_CONTROL),
    _choice("fan.preset", label="preset"),
    _power("lock.locked", label="lock", standard=True, states=("unlocked", "locked"),
           verbs=("unlock", "lock")),
    _flag("lock.jammed", label="jam", states=("not jammed", "jammed"), prominence=_IF_TRUE),
    _share("cover.position", label="position", standard=True, prominence=_CONTROL,
           phrase="{} open"),
    _share("cover.tilt", label="tilt"),
    _setpoint("thermostat.target", label="target temperature", standard=True, prominence=_CONTROL,
              phrase="target {}"),
    _setpoint("thermostat.heatTarget", label="heating target", prominence=_UNLISTED),
    _setpoint("thermostat.coolTarget", label="cooling target", prominence=_UNLISTED),
    _text("thermostat.mode", label="mode", settable=True, standard=True, phrase="{}",
          pattern=("[a-z_]{1,40}", "a mode such as heat, cool, auto or off"),
          choices=("off", "heat", "cool", "auto")),
    _choice("thermostat.preset", label="preset"),
    _choice("thermostat.fanMode", label="fan mode"),
    _power("siren.on", label="siren", states=("silent", "sounding"), verbs=("silence", "sound")),
    _power("valve.open", label="valve", gradual=True, states=("closed", "open"),
           verbs=("close", "open")),
    _share("valve.position", label="position", phrase="{} open"),
    _power("coffee_machine.power", label="coffee machine", standard=True),
    _text("coffee_machine.status", label="status", phrase="{}",
          choices=("off", "heating", "ready")),
    _alarm("sensor.smoke", "smoke"),
    _alarm("sensor.fire", "fire", "the heat of a fire", varies=True),
    _alarm("sensor.carbonMonoxide", "carbon monoxide", varies=True),
    _alarm("sensor.gas", "gas", varies=True),
    _alarm("sensor.gasAlarm", "gas", varies=True),
    _flag("sensor.leak", label="leak", alarm="a leak", states=("dry", "leak"),
          claims=("is dry", "detects a leak")),
    _flag("sensor.occupancy", label="occupancy", states=("vacant", "occupied"),
          claims=("detects nobody", "detects someone")),
    _flag("sensor.open", label="contact", states=("closed", "open")),
    # Generous, so that an oven or a fire is still a temperature.
    _number("sensor.temperature", label="temperature", unit="°C", possible=(-100, 600),
            phrase="{}"),
    _number("sensor.humidity", label="humidity", unit="%", possible=(0, 110)),
    _measure("sensor.soilMoisture", label="soil moisture", unit="%", possible=(0, 110)),
    _measure("sensor.illuminance", label="illuminance", unit="lx", possible=(0, 500_000),
             prominence=_UNLISTED),
    _measure("sensor.co2", label="carbon dioxide", unit="ppm", possible=(0, 60_000)),
    _measure("sensor.pm1", label="PM1", unit="µg/m³", possible=(0, 10_000)),
    _measure("sensor.pm25", label="PM2.5", unit="µg/m³", possible=(0, 10_000)),
    _measure("sensor.pm10", label="PM10", unit="µg/m³", possible=(0, 10_000)),
    _number("sensor.battery", label="battery", unit="%", possible=(0, 120), prominence=_UNLISTED),
    _flag("sensor.batteryLow", label="battery state", states=("battery fine", "battery low"),
          claims=("has a good battery", "has a low battery"), varies=True, prominence=_IF_TRUE),
    _flag("speaker.playing", label="playback", states=("quiet", "playing")),
    _share("speaker.volume", label="volume", settable=False, gradual=False, prominence=_UNLISTED),
    _text("security.mode", label="security", phrase="{}", choices=("home", "away", "off")),
    _flag("person.home", label="presence", states=("away", "home")),
    _text("person.place", label="place", prominence=_UNLISTED),
    _power("variable.value", type=None, label="value", toggles=True, free_text=True, phrase="{}"),
)
# fmt: on

# The Home Assistant connector names a sensor by its device class.
_ALSO_SPELLED = {
    "sensor.carbon_monoxide": "sensor.carbonMonoxide",
    "sensor.carbon_dioxide": "sensor.co2",
    "sensor.battery_low": "sensor.batteryLow",
}
# Older connectors still report these.
FORMER_NAMES: Mapping[str, str] = MappingProxyType({"thermostat.temperature": "sensor.temperature"})

_BY_NAME = {row.name: row for row in _ROWS}
FIELDS: Mapping[str, FieldRow] = MappingProxyType(
    _BY_NAME | {name: replace(_BY_NAME[usual], name=name) for name, usual in _ALSO_SPELLED.items()}
)
SETTABLE: Mapping[str, FieldRow] = MappingProxyType(
    {row.name: row for row in _ROWS if row.settable}
)
_SPELLINGS = {name.lower(): name for name in FIELDS} | dict(FORMER_NAMES)


def row_of(field: str, limit: Limit | None = None) -> FieldRow:
    """The field's row in the table, or else a row made from its name and the thing's `limit`."""
    if row := FIELDS.get(field):
        return row if row.type or limit is None else _typed(field, limit.type, limit.unit)
    if limit is None:
        return _made_up(field, None, "")
    return _made_up(field, limit.type or (FieldType.TEXT if limit.choices else None), limit.unit)


@lru_cache(maxsize=256)
def _typed(field: str, type: FieldType | None, unit: str | None) -> FieldRow:
    """Only a variable that is true or false toggles. To any other, "toggle" is just text."""
    toggles = type in (FieldType.BOOLEAN, None)
    return replace(FIELDS[field], type=type, unit=unit or "", toggles=toggles)


@lru_cache(maxsize=1024)
def _made_up(field: str, type: FieldType | None, unit: str | None) -> FieldRow:
    spaced = re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda it: f" {it[0].lower()}", field)
    label = spaced.partition(".")[2].replace("_", " ")
    return FieldRow(
        field,
        type,
        label,
        unit or "",
        settable=is_setting(field),
        prominence=_UNLISTED,
        states=("off", "on") if is_setting(field) else ("no", "yes"),
        phrase=f"{label} {{}}",
    )


def is_setting(field: str) -> bool:
    return _SETTING.fullmatch(field) is not None


def is_settable(field: str) -> bool:
    return field in SETTABLE or is_setting(field)


def is_reportable(field: str) -> bool:
    return field in FIELDS or is_setting(field) or capability_of(field) == Capability.SENSOR


def spelled(typed: str) -> str:
    """The proper spelling of a field's name that was typed in any letter case.

    A reading that has no row keeps the case in which it was typed.
    """
    capability, dot, name = typed.strip().partition(".")
    if capability.lower() == Capability.SETTING and dot:
        is_a_name = len(name) <= _LONGEST_NAME and re.search("[A-Za-z0-9]", name)
        return setting_field(name) if is_a_name else typed
    return _SPELLINGS.get(typed.strip().lower(), capability.lower() + dot + name)


def reading_field(name: str) -> str:
    """`soil_moisture` as `sensor.soilMoisture`."""
    first, *rest = re.findall("[A-Za-z0-9]+", name) or [""]
    first = first[0].lower() + first[1:] if first[:1].isalpha() else f"value{first}"
    return "sensor." + first + "".join(word[0].upper() + word[1:] for word in rest)


def setting_field(name: str) -> str:
    """`Power-on behavior` or `powerOnBehavior` as `setting.power_on_behavior`."""
    words = re.findall("[a-z0-9]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower())
    return "setting." + ("_".join(words)[:_LONGEST_NAME].rstrip("_") or "value")


def capabilities_of(fields: Iterable[str]) -> tuple[Capability, ...]:
    return tuple(dict.fromkeys(Capability(capability_of(field)) for field in fields))


def under_present_names(state: Mapping[str, Value]) -> Mapping[str, Value]:
    """The state with each of `FORMER_NAMES` replaced by the field's present name."""
    if FORMER_NAMES.keys().isdisjoint(state):
        return state
    renamed = {FORMER_NAMES[name]: value for name, value in state.items() if name in FORMER_NAMES}
    return renamed | {name: value for name, value in state.items() if name not in FORMER_NAMES}
