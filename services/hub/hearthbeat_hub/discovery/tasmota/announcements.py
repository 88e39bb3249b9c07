"""From a device's two announcements to its entities."""

import re
from collections.abc import Iterator
from dataclasses import replace

from hearthbeat_hub.discovery import codecs
from hearthbeat_hub.discovery.codecs import Codec, Colour, Decoder, Percent, Words, flag
from hearthbeat_hub.discovery.entities import (
    ACTION,
    ANY_VALUE,
    Announcement,
    Entity,
    Format,
    Hardware,
    Point,
    Presence,
    point,
    reading_limit,
    shared,
    speed_limit,
)
from hearthbeat_hub.discovery.payloads import JsonPath, Keys, within
from hearthbeat_hub.discovery.tasmota.commands import ColourPart, TasmotaWriter
from hearthbeat_hub.discovery.tasmota.config import Config
from hearthbeat_hub.route import hardware_identity
from hearthbeat_model.fields import reading_field
from hearthbeat_model.state import FieldType, Limit
from hearthbeat_mqtt.message import Message

SEARCH = ("tasmota/discovery/+/config", "tasmota/discovery/+/sensors")
TOPIC = re.compile("(tasmota/discovery/[^/]+)/(config|sensors)")
MOST_READINGS = 200

_RELAY, _LIGHT, _SHUTTER = 1, 2, 3
_DIMMER, _WHITES, _RGB, _RGBW, _RGB_AND_WHITES = range(1, 6)
_SCHEMES = ("Solid", "Wake up", "Cycle up", "Cycle down", "Random")
_PRESSES = ("SINGLE", "DOUBLE", "TRIPLE", "QUAD", "PENTA", "HOLD")
# Values of `SwitchMode`, by what the switch then sends: on and off, only on, toggle, and hold.
_FOLLOWING, _ONLY_ON = (1, 2, 3, 4, 5, 6, 9, 10, 13, 14, 15, 16), (13, 14)
_TOGGLING, _HOLDING = (0, 3, 4, 5, 6, 7, 8, 11, 12), (5, 6, 8, 9, 10)
_QUANTITIES = {
    "Temperature": ("temperature", "°C"), "Humidity": ("humidity", "%"),
    "Illuminance": ("illuminance", "lx"), "CarbonDioxide": ("co2", "ppm"),
    "PM1": ("pm1", "µg/m³"), "PM2.5": ("pm25", "µg/m³"), "PM10": ("pm10", "µg/m³"),
    "Pressure": ("pressure", ""), "Power": ("power", "W"), "Voltage": ("voltage", "V"),
    "Current": ("current", "A"),
}  # fmt: skip


def parse(config: object, sensors: object) -> Announcement:
    return _Device(Config.model_validate(config)).announcement(within(sensors, "sn"))


class _Device:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._command, self._stat, self._tele = (config.base(prefix) for prefix in range(3))
        # With `SetOption4` each answer has a topic of its own.
        self._result = self._stat + ("+" if config.options.get(4) else "RESULT")
        self._power = flag(config.words[1], config.words[0])

    def announcement(self, sensors: object) -> Announcement:
        it = self._config
        if not (mac := hardware_identity(it.mac)):
            raise ValueError("mac is not a hardware address")
        entities = [*self._controls(), *self._inputs(), *self._readings(sensors)]
        question = [Message(self._command + "STATE", "")]
        if any(p.topic.endswith("STATUS10") for entity in entities for p in entity.points):
            question.append(Message(self._command + "STATUS", "10"))
        hardware = Hardware(
            # Older firmware announces itself to Home Assistant by the end of its address.
            (mac, f"mqtt:{it.mac[-6:]}"),
            (it.name or it.topic)[:200],
            "Tasmota",
            it.model[:100],
            sleepy=it.deep_sleep,
            question=tuple(question),
            own_topics=(self._result, self._tele + "STATE", self._tele + "SENSOR"),
        )
        will = (Presence(self._tele + "LWT", it.online, it.offline),)
        present = tuple(replace(entity, presences=will) for entity in entities)
        return Announcement(Format.TASMOTA, hardware, present, reserved=self._reserved())

    def _reserved(self) -> tuple[str, ...]:
        """The device's own topics, with the group topic and the fallback topic that it has by
        default.
        """
        it = self._config
        group = it.model_copy(update={"topic": "tasmotas"}).base(0)
        fallback = f"{it.prefixes[0]}/DVES_{it.mac[-6:]}_fb/"
        return tuple(f"{at}#" for at in (self._command, self._stat, self._tele, group, fallback))

    def _stated(self, field: str, path: JsonPath, codec: Decoder) -> tuple[Point, ...]:
        return tuple(point(field, at, path, codec) for at in (self._result, self._tele + "STATE"))

    def _sensed(self, field: str, keys: Keys, codec: Decoder, unit: str = "") -> tuple[Point, ...]:
        """A sensor's points.

        With `unit`, they match only messages with temperatures in that unit.
        """
        points = []
        for topic, root in ((self._tele + "SENSOR", ()), (self._stat + "STATUS10", ("StatusSNS",))):
            only_if = (
                ((*root, "TempUnit"), ("F",) if unit == "F" else ("C", None)) if unit else None
            )
            points.append(point(field, topic, JsonPath((*root, *keys), only_if=only_if), codec))
        return tuple(points)

    def _control(
        self,
        key: str,
        name: str,
        points: tuple[Point, ...],
        commands: list[tuple[str, str, Codec]],
        limits: dict[str, Limit] | None = None,
    ) -> Entity:
        controls = {f: shared((limits or {}).get(f, ANY_VALUE)) for f, _, _ in reversed(commands)}
        writer = TasmotaWriter(self._command, shared(tuple(commands)))
        return Entity(key, name, points, controls=controls, writer=writer)

    def _controls(self) -> Iterator[Entity]:
        relays = self._config.relays
        for index, kind in enumerate(relays):
            if kind in (_RELAY, _LIGHT):
                yield self._output(index, kind)
        for number in range(1, relays.count(_SHUTTER) // 2 + 1):
            yield self._shutter(number)
        if self._config.is_fan:
            path, speed = JsonPath(("FanSpeed",)), Percent(0, 3, is_level=True, in_steps=True)
            running = Words((("0", False), ("2", True), ("1", True), ("3", True)))
            points = self._stated("fan.on", path, running) + self._stated("fan.speed", path, speed)
            commands: list[tuple[str, str, Codec]] = [("fan.speed", "FanSpeed", speed)]
            commands.append(("fan.on", "FanSpeed", running))
            yield self._control("fan", "Fan", points, commands, {"fan.speed": speed_limit(3)})

    def _output(self, index: int, kind: int) -> Entity:
        it, number = self._config, index + 1
        field = "light.on" if kind == _LIGHT or it.options.get(30) else "switch.on"
        points = self._stated(field, JsonPath((f"POWER{number}",)), self._power)
        points += self._stated(field, JsonPath(("POWER",)), self._power) if number == 1 else ()
        levels, commands = self._levels(index) if kind == _LIGHT else ((), [])
        commands.append((field, f"Power{number}", flag("1", "0")))
        warmest, coldest = (380, 200) if it.options.get(82) else (500, 153)
        limits = {
            "light.colorTemp": Limit(min=round(1e6 / warmest), max=round(1e6 / coldest)),
            "light.effect": Limit(choices=_SCHEMES),
        }
        name = str(within(it.names, index) or number)
        return self._control(f"power{number}", name, points + levels, commands, limits)

    def _levels(self, index: int) -> tuple[tuple[Point, ...], list[tuple[str, str, Codec]]]:
        it = self._config
        kind, said = it.light_type, "Dimmer"
        asked = "Dimmer3" if it.is_tuya else said
        if not kind or it.is_fan:
            return (), []
        if it.options.get(68):
            kind, said, asked = _DIMMER, f"Channel{index + 1}", f"Channel{index + 1}"
        elif kind >= _RGBW and not it.linked:
            first = index == it.relays.index(_LIGHT)
            kind = _RGB if first else _DIMMER if kind == _RGBW else _WHITES
            said = asked = "Dimmer1" if first else "Dimmer2"
        level = Percent(is_level=True)
        points = self._stated("light.brightness", JsonPath((said,)), level)
        commands: list[tuple[str, str, Codec]] = [("light.brightness", asked, level)]
        # A lamp with both colour and white channels shows its colour while its white is at 0.
        white, both = ("White",), kind >= _RGBW
        if kind >= _RGB:
            path = JsonPath(("HSBColor",), only_if=(white, (0, None)) if both else None)
            points += self._stated("light.color", path, Colour.HS)
            commands += [("light.color", f"HsbColor{n + 1}", ColourPart(n)) for n in range(2)]
            schemes = Words(tuple((str(number), name) for number, name in enumerate(_SCHEMES)))
            points += self._stated("light.effect", JsonPath(("Scheme",)), schemes)
            commands.append(("light.effect", "Scheme", schemes))
        if kind in (_WHITES, _RGB_AND_WHITES):
            path = JsonPath(("CT",), unless=(white, (0,)) if both else None)
            points += self._stated("light.colorTemp", path, codecs.White())
            commands.append(("light.colorTemp", "CT", codecs.White()))
        return points, commands

    def _shutter(self, number: int) -> Entity:
        it, name = self._config, f"Shutter{number}"
        inverted = number <= len(it.shutter_options) and it.shutter_options[number - 1] & 1
        parts = [("cover.position", "Position", Percent(100, 0) if inverted else Percent())]
        for low, high, duration in it.shutter_tilts[number - 1 : number]:
            parts += (
                [("cover.tilt", "Tilt", Percent(low, high))] if duration and low != high else []
            )
        points: tuple[Point, ...] = ()
        for field, key, codec in parts:
            points += (point(field, self._result, JsonPath((name, key)), codec),)
            points += self._sensed(field, (name, key), codec)
        commands: list[tuple[str, str, Codec]]
        commands = [(field, f"Shutter{key}{number}", codec) for field, key, codec in parts]
        return self._control(name.lower(), f"Shutter {number}", points, commands)

    def _inputs(self) -> Iterator[Entity]:
        it = self._config
        for number in (n for n, used in enumerate(it.buttons, 1) if used and it.options.get(73)):
            swapped = {"SINGLE": "DOUBLE", "DOUBLE": "SINGLE"} if it.options.get(11) else {}
            presses = {"SINGLE": "SINGLE"}
            if not it.options.get(13):
                presses = {word: swapped.get(word, word) for word in _PRESSES}
            yield self._button(f"Button{number}", f"button{number}", presses)
        for number, mode in enumerate(it.switch_modes, 1):
            name = str(within(it.switch_names, number - 1) or f"Switch{number}")[:60]
            presses = {it.words[2]: "toggle"} if mode in _TOGGLING else {}
            if presses := presses | ({it.words[3]: "hold"} if mode in _HOLDING else {}):
                yield self._button(name, f"switch{number}", presses)
            if mode in _FOLLOWING:
                field, path = reading_field(name), JsonPath((name, "Action"))
                points: tuple[Point, ...]
                points = (point(field, self._result, path, self._power, int(mode in _ONLY_ON)),)
                points += () if mode in _ONLY_ON else self._sensed(field, (name,), self._power)
                limit = reading_limit(FieldType.BOOLEAN)
                yield Entity(f"switch{number}", name, points, field, field, limit)

    def _button(self, name: str, key: str, presses: dict[str, str]) -> Entity:
        actions = {word: f"{key}_{press.lower()}" for word, press in presses.items()}
        said = point(
            ACTION, self._result, JsonPath((name, "Action")), Words(tuple(actions.items()))
        )
        return Entity(f"{key}.action", name, (said,), actions=tuple(actions.values()))

    def _readings(self, sensors: object) -> Iterator[Entity]:
        if self._config.has_battery:
            field = "sensor.battery"
            points = self._stated(field, JsonPath(("BatteryPercentage",)), codecs.Number())
            yield Entity("battery", "Battery", points, field, field)
        for keys in list(_leaves(sensors))[:MOST_READINGS]:
            if len(keys) < 2 or str(keys[0]).startswith("Shutter"):
                continue
            quantity = [key for key in keys if isinstance(key, str)][-1]
            usual, unit = _QUANTITIES.get(quantity, ("", ""))
            if keys[:2] == ("ENERGY", "Total"):
                usual, unit = "energy", "kWh"
            name = " ".join(key if isinstance(key, str) else str(key + 1) for key in keys)[:70]
            own = reading_field(re.sub(r"\b[A-Z][A-Z0-9]+\b", lambda word: word[0].lower(), name))
            # The chip's own temperature is not the room's.
            field = reading_field(usual) if usual and keys[0] != "ESP32" else own
            if usual == "temperature":
                points = self._sensed(field, keys, codecs.celsius("C"), "C")
                points += self._sensed(field, keys, codecs.celsius("F"), "F")
            else:
                points = self._sensed(field, keys, codecs.Number())
            limit = reading_limit(FieldType.NUMBER, unit)
            yield Entity(f"sensor.{name}", name, points, field, own, limit)


def _leaves(node: object, keys: Keys = ()) -> Iterator[Keys]:
    """The keys that lead to each number. Null counts too: a probe that is not ready gives it."""
    if isinstance(node, dict) and len(keys) < 3:
        for key, child in node.items():
            yield from _leaves(child, (*keys, key))
    elif isinstance(node, list) and 0 < len(keys) < 3:
        for index, child in enumerate(node):
            yield from _leaves(child, (*keys, index))
    elif node is None or isinstance(node, int | float):
        yield keys
